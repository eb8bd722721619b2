from django.urls import path

from leaderboard.decisions.urls import MANAGE_PATH
from leaderboard.track_actions import views

urlpatterns = [path(f"{MANAGE_PATH}tracks/<slug:track>/<slug:phase>/", views.manage_track, name="manage_track")]
