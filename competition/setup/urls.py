from django.urls import path

from competition.setup.views import code, competitions, subtasks, tracks

SETUP_PATH = "competitions/<slug:competition>/manage/setup/"

urlpatterns = [
    path("new/", competitions.create_competition, name="new_competition"),
    path("new/golds/", tracks.upload_golds, name="upload_golds"),
    path("new/golds/<int:pk>/", tracks.confirm_tracks, name="confirm_tracks"),
    path(SETUP_PATH, competitions.show_checklist, name="setup"),
    path(f"{SETUP_PATH}audit/", competitions.show_audits, name="setup_audits"),
    path(f"{SETUP_PATH}audit/<int:pk>/<int:index>/", competitions.download_finding_items, name="setup_audit_items"),
    path(f"{SETUP_PATH}details/", competitions.edit_details, name="setup_details"),
    path(f"{SETUP_PATH}pages/", competitions.list_pages, name="setup_pages"),
    path(f"{SETUP_PATH}pages/new/", competitions.edit_page, name="setup_page"),
    path(f"{SETUP_PATH}pages/<int:pk>/", competitions.edit_page, name="setup_page"),
    path(f"{SETUP_PATH}pages/terms/", competitions.edit_terms, name="setup_terms"),
    path(f"{SETUP_PATH}pages/preview/", competitions.preview_markdown, name="setup_preview"),
    path(f"{SETUP_PATH}registration/", competitions.edit_registration, name="setup_registration"),
    path(f"{SETUP_PATH}organizers/", competitions.manage_organizers, name="setup_organizers"),
    path(f"{SETUP_PATH}subtasks/", subtasks.list_subtasks, name="setup_subtasks"),
    path(f"{SETUP_PATH}subtasks/<slug:subtask>/", subtasks.edit_subtask, name="setup_subtask"),
    path(f"{SETUP_PATH}gold/<int:pk>/", subtasks.show_gold_preview, name="setup_gold_preview"),
    path(f"{SETUP_PATH}schedule/", subtasks.show_schedule, name="setup_schedule"),
    path(f"{SETUP_PATH}schedule/new/", subtasks.add_phase, name="setup_new_phase"),
    path(f"{SETUP_PATH}schedule/<slug:subtask>/<slug:phase>/", subtasks.edit_phase, name="setup_phase"),
    path(f"{SETUP_PATH}schedule/<slug:subtask>/<slug:phase>/code/", code.edit_code_setup, name="setup_code"),
]
