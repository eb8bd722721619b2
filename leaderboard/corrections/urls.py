from django.urls import path

from leaderboard.corrections import views
from leaderboard.decisions.urls import PHASE_RANKING_PATH

urlpatterns = [
    path(f"{PHASE_RANKING_PATH}correction/", views.edit_correction, name="correction"),
    path(f"{PHASE_RANKING_PATH}correction/decide/", views.resolve_correction, name="decide_correction"),
]
