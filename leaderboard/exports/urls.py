from django.urls import path

from leaderboard.exports import views

urlpatterns = [
    path("competitions/<slug:competition>/manage/exports/", views.list_exports, name="exports"),
    path("competitions/<slug:competition>/manage/exports/<str:name>", views.download_export, name="export"),
]
