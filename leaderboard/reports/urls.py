from django.urls import path

from leaderboard.boards.urls import BOARD_PATH, TRACK_BOARD_PATH
from leaderboard.reports import views

urlpatterns = [
    path("competitions/<slug:competition>/manage/reports/", views.list_reports, name="reports"),
    path(f"{BOARD_PATH}report/", views.show_report, name="report"),
    path(f"{BOARD_PATH}report/audience/", views.set_report_audience, name="report_audience"),
    path(f"{TRACK_BOARD_PATH}report/", views.show_track_report, name="track_report"),
    path(f"{BOARD_PATH}compare/", views.compare_runs, name="compare"),
    path("submissions/<int:pk>/analysis/", views.show_error_analysis, name="analysis"),
]
