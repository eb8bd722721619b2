from django.urls import path

from leaderboard.boards.urls import BOARD_PATH
from leaderboard.decisions import views

MANAGE_PATH = "competitions/<slug:competition>/manage/"
PHASE_RANKING_PATH = f"{MANAGE_PATH}rankings/<slug:subtask>/<slug:phase>/"

urlpatterns = [
    path(f"{MANAGE_PATH}rankings/", views.list_rankings, name="rankings"),
    path(f"{MANAGE_PATH}submissions/", views.list_submissions, name="all_submissions"),
    path(PHASE_RANKING_PATH, views.manage_ranking, name="control"),
    path(f"{PHASE_RANKING_PATH}carry/", views.carry_previous_entries, name="carry"),
    path(f"{BOARD_PATH}withdraw/", views.withdraw_entry, name="withdraw"),
    path("submissions/<int:pk>/change/", views.change_run, name="change_run"),
]
