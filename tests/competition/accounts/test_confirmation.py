"""Sign-up with mandatory confirmation, against an SMTP server that fails."""

import re
from datetime import timedelta
from email import message_from_bytes, policy
from html import unescape

import pytest
from django.test import Client
from django.utils import timezone

from competition.models import Delivery, User
from tests.competition.accounts.test_accounts import SIGNUP_FIELDS, can_sign_in
from tests.support.factories import PASSWORD
from tests.support.smtp import retry_waiting_emails


@pytest.fixture(autouse=True)
def mandatory_verification(mailbox, settings):
    settings.ACCOUNT_EMAIL_VERIFICATION = "mandatory"


def sign_up(**fields):
    return Client().post("/accounts/signup/", SIGNUP_FIELDS | fields, follow=True).text


def get_last_link(mailbox):
    body = message_from_bytes(mailbox.envelopes[-1].content, policy=policy.default).get_content()
    return re.search(r"/accounts/\S+", body)[0]


def test_sign_up_during_outage_is_repeatable_and_link_arrives_later(mailbox):
    mailbox.replies = {"ada@example.org": "451 Try again"}
    first_html, second_html = sign_up(), sign_up()
    assert "retries by itself" in first_html and "No new link was sent" in second_html
    assert "have sent" not in first_html + second_html
    mailbox.replies = {}
    retry_waiting_emails()
    Client().post(get_last_link(mailbox))
    assert can_sign_in("ada", PASSWORD)
    assert Delivery.objects.get().body == ""


def test_owner_corrects_mistyped_address_and_keeps_username(mailbox):
    mailbox.replies = {"ada@exmaple.org": "550 No such domain"}
    assert "refused it" in sign_up(email="ada@exmaple.org")
    assert Delivery.objects.get().body == ""
    assert "already exists" in sign_up(password1="a different password")
    assert "We have sent an e-mail to ada@example.org" in sign_up()
    Client().post(get_last_link(mailbox))
    assert can_sign_in("ada@example.org", PASSWORD)
    assert "already exists" in sign_up(email="other@example.org")


@pytest.mark.parametrize(("is_confirmed", "expected_email"), [(False, "bo@example.org"), (True, "ada@example.org")])
def test_only_unconfirmed_username_expires(mailbox, is_confirmed, expected_email):
    sign_up()
    if is_confirmed:
        Client().post(get_last_link(mailbox))
    User.objects.update(date_joined=timezone.now() - timedelta(days=4))
    sign_up(email="bo@example.org", password1="a different password")
    assert User.objects.get(username="ada").email == expected_email


def test_password_reset_reports_refusal(mailbox, client):
    mailbox.replies = {"captain@example.org": "550 No such user"}
    html = client.post("/accounts/password/reset/", {"email": "captain@example.org"}, follow=True).text
    assert "refused it" in html and "have sent" not in html


def test_join_link_survives_header_sign_up_and_confirmation_in_another_browser(fixture, mailbox, client):
    join_path = f"/competitions/emoji/join/{fixture.otters.invite_code}/"
    sign_up_link = re.search(r'class="button small" href="(.*?)"', client.get(join_path, follow=True).text)[1]
    client.post(unescape(sign_up_link), SIGNUP_FIELDS)
    second_browser = Client()
    login_url, _ = second_browser.post(get_last_link(mailbox), follow=True).redirect_chain[-1]
    assert second_browser.post(login_url, {"login": "ada", "password": PASSWORD}).url == join_path
