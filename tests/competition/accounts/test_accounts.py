import re
from smtplib import SMTPException
from unittest.mock import Mock

import pytest
from django.test import Client

from competition.accounts.services import add_user, build_password_link, grant_administrator_role
from competition.community.services import create_question
from competition.models import Token, User
from competition.teams.services.administration import grant_organizer_role
from leaderboard.standings.cache import clear_caches
from scoring.errors import UserError
from tests.support.factories import PASSWORD, UserClient, get_phase_api_path

SIGNUP_FIELDS = {"username": "ada", "email": "ada@example.org", "password1": PASSWORD}


def can_sign_in(login, password):
    client = Client()
    client.post("/accounts/login/", {"login": login, "password": password})
    return client.get("/account/").status_code == 200


def set_password(link, password):
    client = Client()
    return client.post(client.get(link).get("Location", link), {"password1": password, "password2": password})


def test_sign_in_accepts_username_or_email(db, client):
    client.post("/accounts/signup/", SIGNUP_FIELDS)
    assert can_sign_in("ada", PASSWORD)
    assert can_sign_in("Ada@example.org", PASSWORD)
    assert not can_sign_in("ada", "a wrong password")


def test_password_is_reset_by_email(db, mailoutbox, settings):
    settings.EMAIL_URL = "memorymail://"
    Client().post("/accounts/signup/", SIGNUP_FIELDS)
    Client().post("/accounts/password/reset/", {"email": "ada@example.org"})
    set_password(re.search(r"/accounts/password/reset/key/\S+", mailoutbox[-1].body)[0], "a new long password")
    assert can_sign_in("ada", "a new long password")
    assert not can_sign_in("ada", PASSWORD)


def test_password_link_is_single_use(db):
    link = build_password_link(add_user("ada"))
    set_password(link, "the first password")
    set_password(link, "the second password")
    assert can_sign_in("ada", "the first password")


def test_token_is_shown_once_stored_hashed_and_revocable(fixture):
    secret = re.search(r"tb_[\w-]+", fixture.captain.page.post("/account/", {"name": "laptop"}).text)[0]
    assert secret not in fixture.captain.page.get("/account/").text
    assert secret not in str(list(Token.objects.values()))
    token_client = Client(headers={"Authorization": f"Bearer {secret}"})
    assert token_client.get(f"{get_phase_api_path()}/leaderboard").status_code == 200
    fixture.captain.page.post(f"/account/tokens/{Token.objects.get().pk}/revoke/")
    assert token_client.get(f"{get_phase_api_path()}/leaderboard").status_code == 401


def test_api_ignores_session_cookie(fixture):
    assert fixture.organizer.page.post(f"{get_phase_api_path('test')}/publish").status_code == 401
    assert not fixture.organizer.page.get(f"{get_phase_api_path('test')}/leaderboard").json()["visible"]


@pytest.mark.parametrize("name", ["ADA", "two words", ""])
def test_duplicate_or_malformed_username_is_rejected(db, name):
    add_user("ada")
    with pytest.raises(UserError):
        add_user(name)


@pytest.fixture
def mandatory_verification(db, settings):
    settings.EMAIL_URL, settings.ACCOUNT_EMAIL_VERIFICATION = "memorymail://", "mandatory"


def extract_confirmation_link(mail):
    return re.search(r"/accounts/confirm-email/\S+", mail.body)[0]


def change_permission(administrator, name, value):
    return administrator.page.post(f"/administration/{User.objects.get(username=name).pk}/", {"change": value})


def post_account_deletion(user_client):
    return user_client.page.post("/account/delete/", {"username": user_client.user.username})


@pytest.fixture
def administrator(db):
    user_client = UserClient("root")
    grant_administrator_role("root")
    return user_client


def test_sign_in_requires_verified_email_and_confirmation_can_be_resent(mandatory_verification, client, mailoutbox):
    client.post("/accounts/signup/", SIGNUP_FIELDS)
    assert not can_sign_in("ada", PASSWORD)
    mailoutbox.clear()
    responses = [client.post("/account/resend/", {"email": email}) for email in ("Ada@example.org", "no@example.org")]
    assert [response.status_code for response in responses] == [302, 302]
    (mail,) = mailoutbox
    client.post(extract_confirmation_link(mail))
    assert can_sign_in("ada", PASSWORD)


def test_resending_confirmation_is_rate_limited(mandatory_verification, client, mailoutbox):
    client.post("/accounts/signup/", SIGNUP_FIELDS)
    pages = [client.post("/account/resend/", {"email": "ada@example.org"}).text for _ in range(8)]
    assert "Too many" in pages[-1]
    assert len(mailoutbox) < 8


def test_user_without_email_skips_verification(mandatory_verification, mailoutbox):
    ada = UserClient("ada")
    assert can_sign_in("ada", PASSWORD)
    ada.page.post("/accounts/email/", {"email": "ada@example.org", "action_add": ""})
    assert can_sign_in("ada", PASSWORD)
    ada.page.post(extract_confirmation_link(mailoutbox[0]))
    assert User.objects.get().email == "ada@example.org"


def test_administrator_activates_account_after_smtp_failure(mandatory_verification, administrator, client, monkeypatch):
    monkeypatch.setattr("django.core.mail.backends.locmem.EmailBackend.open", Mock(side_effect=SMTPException))
    assert "could not send" in client.post("/accounts/signup/", SIGNUP_FIELDS, follow=True).text
    assert administrator.page.get("/administration/").text.count("Address not confirmed") == 1
    change_permission(administrator, "ada", "is_active-on")
    assert can_sign_in("ada", PASSWORD)


def test_email_changes_immediately_without_email_url(db, client):
    client.post("/accounts/signup/", SIGNUP_FIELDS)
    client.post("/accounts/email/", {"email": "new@example.org", "action_add": ""})
    assert User.objects.get().email == "new@example.org"
    assert not can_sign_in("ada@example.org", PASSWORD)


def test_administrator_changes_permissions_but_cannot_revoke_own_role(fixture, administrator):
    change_permission(administrator, "rival", "may_organize-on")
    assert User.objects.get(username="rival").may_organize
    change_permission(administrator, "rival", "is_active-off")
    assert not can_sign_in("rival", PASSWORD)
    assert fixture.rival.api.get(f"{get_phase_api_path()}/leaderboard").status_code == 401
    assert change_permission(administrator, "root", "is_superuser-off").status_code == 409
    assert not fixture.get_board(administrator, "test")["visible"]


def test_account_deletion_preserves_published_results(fixture):
    User.objects.filter(username="captain").update(email="captain@example.org", first_name="Ada")
    fixture.submit_run(fixture.captain, 1, "test")
    fixture.submit_run(fixture.rival, 2, "test")
    assert fixture.organizer.api.post(f"{get_phase_api_path('test')}/publish").status_code == 200
    published = fixture.get_board(fixture.captain, "test")["rows"]
    other_session = Client()
    other_session.force_login(fixture.captain.user)
    post_account_deletion(fixture.captain)
    post_account_deletion(fixture.rival)
    clear_caches()
    assert fixture.get_board(fixture.visitor, "test")["rows"] == published
    assert fixture.get_viewer(fixture.teammate).membership.is_captain
    assert not re.search("captain|Ada", str(list(User.objects.values())))
    assert other_session.get("/account/").status_code == 302
    assert fixture.captain.api.get(f"{get_phase_api_path()}/leaderboard").status_code == 401
    assert add_user("captain").memberships.count() == 0


def test_last_organizer_or_administrator_cannot_delete_account(fixture, administrator):
    assert "only administrator" in post_account_deletion(administrator).text
    assert "only organizer of Emoji" in post_account_deletion(fixture.organizer).text
    grant_organizer_role(fixture.competition, fixture.stranger.user)
    post_account_deletion(fixture.organizer)
    assert list(fixture.competition.organizers.all()) == [fixture.stranger.user]
    assert str(fixture.competition.audit_entries.first().actor).startswith("deleted user")


def test_account_lists_are_paginated(fixture):
    user, page = fixture.captain.user, fixture.captain.page
    for number in range(51):
        user.tokens.create(name=f"token {number}.", digest=number)
        competition = type(fixture.competition).objects.create(slug=f"task{number}")
        user.memberships.create(competition=competition, team=competition.teams.create(name="Moles"))
    first_page = page.get("/account/").text
    assert "All your teams" in first_page
    assert "token 0." not in first_page and "Otters" not in first_page
    assert "token 0." in page.get("/account/?page=2").text
    assert "Otters" in page.get("/account/teams/?page=2").text


def test_repeated_token_request_creates_one_token(fixture):
    responses = [fixture.captain.page.post("/account/", {"name": "laptop"}) for _ in range(2)]
    assert "already have a token" in responses[1].context["form"].errors["name"][0]
    assert Token.objects.count() == 1


@pytest.mark.parametrize(
    ("username", "expected"), [("ada", "ada"), ("Captain", "Captain"), ("RIVAL", "captain"), ("a b", "captain")]
)
def test_username_changes_only_to_valid_and_unused_name(fixture, username, expected):
    fixture.captain.page.post("/account/username/", {"username": username})
    assert User.objects.get(pk=fixture.captain.user.pk).username == expected
    assert can_sign_in(expected, PASSWORD)


def test_administration_log_lists_changes_without_deleted_usernames(fixture, administrator):
    change_permission(administrator, "rival", "may_organize-on")
    post_account_deletion(fixture.rival)
    entries = administrator.page.get("/administration/log/").context["page"]
    assert [(str(entry.actor), str(entry)) for entry in entries] == [
        ("root", f"deleted user {fixture.rival.user.pk}: Allowed to organize."),
        ("None", "root: Made an administrator."),
    ]


@pytest.mark.parametrize(
    ("username", "has_uploads", "expected_text", "is_kept"),
    [
        ("rival", False, "It is erased", False),
        ("rival", True, "It keeps its name", True),
        ("captain", False, "It stays", True),
    ],
)
def test_deletion_page_states_the_actual_outcome(fixture, username, has_uploads, expected_text, is_kept):
    user_client = getattr(fixture, username)
    team, post = (
        fixture.get_viewer(user_client).team,
        create_question(fixture.get_viewer(user_client), "When?", "Soon?"),
    )
    if has_uploads:
        fixture.submit_run(user_client)
    html = user_client.page.get("/account/delete/").text
    post_account_deletion(user_client)
    post.refresh_from_db()
    post.author.refresh_from_db()
    assert expected_text in html and f"posts stay, under “{post.author_name}”" in html
    assert fixture.competition.teams.contains(team) == is_kept


@pytest.mark.parametrize("new_name", ["kim", "KIM"])
def test_username_that_lowercases_to_another_users_cannot_take_it(fixture, new_name):
    User.objects.create_user("kim")
    User.objects.filter(pk=fixture.captain.user.pk).update(username="\N{KELVIN SIGN}im")
    assert fixture.captain.page.post("/account/username/", {"username": new_name}).context["form"].errors
    assert User.objects.filter(username__in=["kim", "KIM"]).count() == 1


def test_email_address_is_not_accepted_as_username(fixture, mandatory_verification):
    data = SIGNUP_FIELDS | {"username": "chair@example.org"}
    for client, path in ((fixture.captain.page, "/account/username/"), (Client(), "/accounts/signup/")):
        assert "cannot contain @" in client.post(path, data).context["form"].errors["username"][0]
