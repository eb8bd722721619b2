from django.urls import path

from competition.submissions import views

urlpatterns = [
    path("competitions/<slug:competition>/submit/", views.show_submit_page, name="submit"),
    path("submissions/<int:pk>/", views.show_submission, name="submission"),
    path("submissions/<int:pk>/file/", views.serve_submission_file, name="submission_file"),
    path("submissions/<int:pk>/output/", views.serve_submission_output, name="submission_output"),
    path("submissions/<int:pk>/cancel/", views.cancel_submission, name="cancel_submission"),
    path("submissions/<int:pk>/report/", views.show_program_report, name="scorer_report"),
    path("checks/<int:pk>/", views.show_check, name="check"),
]
