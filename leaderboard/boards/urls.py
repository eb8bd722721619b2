from django.urls import path

from leaderboard.boards import views

BOARD_PATH = "competitions/<slug:competition>/leaderboard/<slug:subtask>/<slug:phase>/"
TRACK_BOARD_PATH = "competitions/<slug:competition>/leaderboards/<slug:track>/<slug:phase>/"

urlpatterns = [
    path(BOARD_PATH, views.show_board, name="board"),
    path(f"{BOARD_PATH}csv/", views.download_board_csv, name="board_csv"),
    path(TRACK_BOARD_PATH, views.show_track_board, name="track_board"),
    path("competitions/<slug:competition>/overall/<slug:slug>/", views.show_overall_board, name="overall"),
    path("competitions/<slug:competition>/leaderboard/", views.redirect_to_board, name="results"),
]
