from django.urls import path

from leaderboard.boards.urls import BOARD_PATH, TRACK_BOARD_PATH
from leaderboard.publication import views

urlpatterns = [
    path(f"{BOARD_PATH}publish/", views.publish_phase, name="publish"),
    path(f"{TRACK_BOARD_PATH}publish/", views.publish_track, name="publish_track"),
    path(f"{BOARD_PATH}versions/<int:version>/", views.show_version, name="version"),
]
