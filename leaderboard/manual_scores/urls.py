from django.urls import path

from leaderboard.decisions.urls import PHASE_RANKING_PATH
from leaderboard.manual_scores import views

urlpatterns = [
    path(f"{PHASE_RANKING_PATH}manual/", views.manage_manual_scores, name="manual_scores"),
    path(f"{PHASE_RANKING_PATH}manual/runs/", views.download_runs, name="manual_runs"),
]
