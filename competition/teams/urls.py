from django.urls import include, path

from competition.teams import views

participant_patterns = [
    path("team/", views.show_or_register_team, name="team"),
    path("team/invited/<slug:invitation>/", views.show_or_register_team, name="invited"),
    path("team/edit/", views.edit_team, name="edit_team"),
    path("team/link/", views.renew_invite_link, name="renew_invite_link"),
    path("team/leave/", views.leave_team, name="leave_team"),
    path("team/members/<int:pk>/remove/", views.remove_member, name="remove_member"),
    path("team/members/<int:pk>/captain/", views.transfer_captaincy, name="transfer_captaincy"),
    path("join/<slug:code>/", views.join_team, name="join_team"),
]
organizer_patterns = [
    path("", views.list_teams, name="manage_teams"),
    path("<int:pk>/", views.manage_team, name="manage_team"),
    path("<int:pk>/approve/", views.decide_admission, {"approve": True}, name="approve_team"),
    path("<int:pk>/reject/", views.decide_admission, {"approve": False}, name="reject_team"),
    path("invitations/", views.manage_invitations, name="invitations"),
    path("invitations/<int:pk>/withdraw/", views.withdraw_invitation, name="withdraw_invitation"),
    path("terms/", views.list_acceptances, name="acceptances"),
    path("terms/<int:pk>/", views.show_accepted_terms, name="accepted_terms"),
]
urlpatterns = [
    path("competitions/<slug:competition>/", include(participant_patterns)),
    path("competitions/<slug:competition>/manage/teams/", include(organizer_patterns)),
]
