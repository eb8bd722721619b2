"""Token revocation on password changes, email uniqueness, and email erasure on account deletion."""

import re

import pytest
from allauth.account.models import EmailAddress
from django.test import Client

from competition.accounts.services import add_user, build_password_link, create_token
from competition.models import AuditEntry, BackgroundJob, Delivery, Invitation, User
from competition.teams.services.invitations import create_invitations, withdraw_invitation
from tests.competition.accounts.test_accounts import (
    SIGNUP_FIELDS,
    extract_confirmation_link,
    post_account_deletion,
    set_password,
)
from tests.competition.accounts.test_oauth import complete_oauth_flow
from tests.support.factories import PASSWORD, UserClient
from tests.support.migrations import rerun_migrations_after

NEW_PASSWORD = "a new long password"
NEW_PASSWORD_FIELDS = {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD}


def change_email(user_client, email):
    return user_client.page.post("/accounts/email/", {"email": email, "action_add": ""})


@pytest.mark.parametrize("method", ["link", "mail", "change"])
def test_password_change_or_reset_revokes_only_that_users_tokens(fixture, mailoutbox, settings, method):
    user = fixture.captain.user
    user.email = "captain@example.org"
    user.save()
    clients = [fixture.captain.api, fixture.rival.api]
    match method:
        case "link":
            set_password(build_password_link(user), NEW_PASSWORD)
        case "mail":
            settings.EMAIL_URL = "memorymail://"
            Client().post("/accounts/password/reset/", {"email": user.email})
            assert user.tokens.exists()
            set_password(re.search(r"/accounts/password/reset/key/\S+", mailoutbox[-1].body)[0], NEW_PASSWORD)
        case _:
            fixture.captain.page.post("/accounts/password/change/", {"oldpassword": PASSWORD, **NEW_PASSWORD_FIELDS})
    assert [client.get("/api/v1/competitions/emoji/submissions").status_code for client in clients] == [401, 200]


@pytest.mark.parametrize("method", ["link", "form"])
def test_first_password_keeps_tokens_and_later_reset_revokes_them(db, client, method):
    user = add_user("ada")
    api = Client(headers={"Authorization": f"Bearer {create_token(user, 'laptop')}"})
    if method == "link":
        set_password(build_password_link(user), NEW_PASSWORD)
    else:
        client.force_login(user)
        client.post("/accounts/password/set/", NEW_PASSWORD_FIELDS)
    user.refresh_from_db()
    assert user.check_password(NEW_PASSWORD)
    assert api.get("/api/v1/me").status_code == 200
    set_password(build_password_link(user), PASSWORD)
    assert api.get("/api/v1/me").status_code == 401


def test_rejected_password_change_keeps_tokens(db):
    ada = UserClient("ada")
    create_token(ada.user, "laptop")
    ada.page.post("/accounts/password/change/", {"oldpassword": "wrong", **NEW_PASSWORD_FIELDS})
    assert ada.user.tokens.count() == 1


@pytest.mark.parametrize("email", ["ada@example.org", " ADA@Example.org "])
@pytest.mark.parametrize("owner", ["signed up", "mixed case"])
def test_duplicate_email_is_rejected_without_email_url(db, owner, email):
    if owner == "signed up":
        Client().post("/accounts/signup/", SIGNUP_FIELDS)
    else:
        User.objects.create_user("ada", "Ada@example.org")
    assert "already registered" in change_email(UserClient("bob"), email).text
    assert (
        "already registered"
        in Client().post("/accounts/signup/", SIGNUP_FIELDS | {"username": "eve", "email": email}).text
    )
    Client().post("/accounts/signup/", SIGNUP_FIELDS | {"username": email, "email": "other@example.org"})
    assert dict(User.objects.exclude(username="ada").values_list("username", "email")) == {"bob": ""}


@pytest.mark.usefixtures("providers")
@pytest.mark.parametrize("email", ["ADA@example.org", "eve@example.org"])
def test_duplicate_provider_email_is_rejected_without_email_url(settings, client, email):
    settings.EMAIL_URL, settings.ACCOUNT_EMAIL_VERIFICATION = "", "none"
    Client().post("/accounts/signup/", SIGNUP_FIELDS)
    complete_oauth_flow(client, "Campus")
    client.post("/accounts/3rdparty/signup/", {"username": "eve", "email": email})
    assert User.objects.filter(username="eve").exists() == (email == "eve@example.org")
    assert User.objects.get(email="ada@example.org") == EmailAddress.objects.get(email="ada@example.org").user


def test_account_deletion_erases_current_and_former_emails(fixture, settings, mailoutbox):
    for email in ("first@example.org", "second@example.org"):
        change_email(fixture.captain, email)
    settings.EMAIL_URL = "memorymail://"
    change_email(fixture.captain, "ada@example.org")
    fixture.captain.page.post(extract_confirmation_link(mailoutbox[-1]))
    assert User.objects.get(username="captain").email == "ada@example.org"
    unrelated_emails = ["nada@example.org", "ada@example.org.uk"]
    recipients = [
        "first@example.org",
        "second@example.org",
        "Lovelace <ADA@example.org>",
        "ada@example.org",
        *unrelated_emails,
    ]
    invitations = create_invitations(fixture.get_viewer(fixture.organizer), recipients, site_url="")
    withdraw_invitation(fixture.get_viewer(fixture.organizer), invitations[0].pk)
    Delivery.objects.filter(address="second@example.org").update(outcome="failed")
    post_account_deletion(fixture.captain)
    for model in (User, Invitation, AuditEntry, Delivery):
        stored = str(list(model.objects.values()))
        assert not re.search(r"first@|second@|Lovelace|\bada@example\.org(?!\.uk)", stored, re.IGNORECASE)
        assert model is User or all(email in stored for email in unrelated_emails)


def test_account_deletion_keeps_pending_email_of_another_user(fixture, settings):
    change_email(fixture.rival, "rival@example.org")
    settings.EMAIL_URL = "memorymail://"
    change_email(fixture.captain, "rival@example.org")
    create_invitations(fixture.get_viewer(fixture.organizer), ["rival@example.org"], site_url="")
    post_account_deletion(fixture.captain)
    assert Invitation.objects.get().recipient == "rival@example.org"


@pytest.mark.django_db(transaction=True)
def test_migration_erases_recipients_of_failed_mail_jobs_only(db):
    mail_arguments = {"recipient_list": ["ada@example.org"]}
    for status, arguments in (("failed", mail_arguments), ("queued", mail_arguments), ("failed", {"file": 1})):
        BackgroundJob.objects.create(status=status, arguments=arguments)
    rerun_migrations_after("competition", "0003")
    assert [job.arguments for job in BackgroundJob.objects.order_by("pk")] == [{}, mail_arguments, {"file": 1}]
