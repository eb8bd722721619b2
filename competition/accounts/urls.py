from django.urls import path

from competition.accounts import views

urlpatterns = [
    path("account/", views.show_account, name="account"),
    path("account/username/", views.change_username, name="change_username"),
    path("account/teams/", views.list_user_teams, name="user_teams"),
    path("account/tokens/<int:pk>/revoke/", views.revoke_token, name="revoke_token"),
    path("account/resend/", views.resend_confirmation, name="resend_confirmation"),
    path("account/delete/", views.confirm_account_deletion, name="delete_account"),
    path("administration/", views.list_accounts, name="administration"),
    path("administration/log/", views.show_administration_log, name="administration_log"),
    path("administration/<int:pk>/", views.change_permission, name="change_permission"),
]
