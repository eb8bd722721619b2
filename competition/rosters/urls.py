from django.urls import path

from competition.rosters import views

urlpatterns = [
    path("competitions/<slug:competition>/manage/teams/invitations/roster/", views.import_roster, name="roster"),
]
