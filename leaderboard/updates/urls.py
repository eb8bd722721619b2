from django.urls import path

from competition.setup.urls import SETUP_PATH
from leaderboard.updates import views

urlpatterns = [
    path(f"{SETUP_PATH}update/", views.upload_update, name="setup_update"),
    path(f"{SETUP_PATH}update/<int:pk>/", views.show_update_report, name="setup_update_report"),
]
