from django.urls import path

from competition.team_actions import views

TEAM_PATH = "competitions/<slug:competition>/manage/teams/<int:pk>/"

urlpatterns = [
    path(f"{TEAM_PATH}merge/", views.merge_team, name="merge_team"),
    path(f"{TEAM_PATH}upload/", views.upload_for_team, name="upload_for_team"),
]
