from django.urls import path

from competition.community import views
from competition.community.views import show_audit_log, show_dashboard

COMPETITION_PATH = "competitions/<slug:competition>/"
ANNOUNCEMENTS_PATH = f"{COMPETITION_PATH}manage/announcements/"

urlpatterns = [
    path(f"{COMPETITION_PATH}manage/", show_dashboard, name="dashboard"),
    path(f"{COMPETITION_PATH}manage/audit-log/", show_audit_log, name="audit_log"),
    path(f"{COMPETITION_PATH}news/", views.show_news, name="news"),
    path(ANNOUNCEMENTS_PATH, views.list_announcements, name="announcements"),
    path(f"{ANNOUNCEMENTS_PATH}new/", views.compose_announcement, name="new_announcement"),
    path(f"{ANNOUNCEMENTS_PATH}<int:pk>/edit/", views.edit_announcement, name="edit_announcement"),
    path(f"{ANNOUNCEMENTS_PATH}<int:pk>/mail/", views.list_deliveries, name="deliveries"),
    path(f"{ANNOUNCEMENTS_PATH}<int:pk>/retry/", views.retry_mailing, name="retry_announcement"),
    path(f"{ANNOUNCEMENTS_PATH}<int:pk>/delete/", views.delete_announcement, name="delete_announcement"),
    path(f"{COMPETITION_PATH}forum/", views.list_questions, name="forum"),
    path(f"{COMPETITION_PATH}forum/ask/", views.ask_question, name="ask"),
    path(f"{COMPETITION_PATH}forum/<int:pk>/", views.show_thread, name="question"),
    path(f"{COMPETITION_PATH}forum/<int:pk>/erase/", views.erase_post, name="erase_post"),
    path(f"{COMPETITION_PATH}forum/<int:pk>/moderate/", views.moderate_post, name="moderate_post"),
]
