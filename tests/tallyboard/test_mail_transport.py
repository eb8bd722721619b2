"""EMAIL_URL, against a real SMTP server that requires TLS and a login."""

import re
from email import message_from_bytes, policy

import pytest
from django.core.mail import send_mail

from competition.mail.services import send_account_email
from tallyboard.config import parse_email_url
from tests.support.factories import PASSWORD, build_competition_files
from tests.support.live_site import LiveSite, wait_until
from tests.support.smtp import retry_waiting_emails, run_tls_server

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")  # inside aiosmtpd
SECURE_SESSION = {"encrypted": True, "authenticated": True}


@pytest.mark.parametrize("scheme", ["smtps", "smtp+ssl", "smtp+tls"])
def test_mail_requires_trusted_certificate_and_correct_login(db, settings, monkeypatch, tmp_path, scheme):
    with run_tls_server(scheme, tmp_path / "authority.pem") as (mailbox, url):
        settings.MAILERS = {"default": parse_email_url(url)}
        delivery = send_account_email("jo@example.org", "Subject", "Body")
        assert (delivery.outcome, mailbox.attempts) == ("waiting", [])
        assert "CERTIFICATE_VERIFY_FAILED" in delivery.error
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        retry_waiting_emails()
        settings.MAILERS = {"default": parse_email_url(url.replace("p%40ss", "wrong"))}
        delivery = send_account_email("bo@example.org", "Subject", "Body")
        assert delivery.outcome == "refused" and "535" in delivery.error
    assert (mailbox.recipients, mailbox.sessions) == (["jo"], [SECURE_SESSION])


@pytest.mark.parametrize("scheme", ["smtps", "smtp+tls"])
def test_running_site_sends_confirmation_and_retries_invitation(tmp_path, scheme):
    authority_path, invitations_path = tmp_path / "authority.pem", "/api/v1/competitions/emoji/invitations"
    with (
        run_tls_server(scheme, authority_path) as (mailbox, url),
        LiveSite(tmp_path, EMAIL_URL=url, SSL_CERT_FILE=str(authority_path)) as site,
    ):
        headers = site.import_competition(build_competition_files())
        mailbox.replies = {"busy@example.org": "451 Try again", "unknown@example.org": "550 No such user"}
        site.http.post(invitations_path, headers=headers, json={"recipients": [*mailbox.replies]})
        wait_until(lambda: len(mailbox.attempts) >= 2)
        mailbox.replies = {}

        site.http.get("/accounts/signup/")
        fields = {"username": "jo", "email": "jo@example.org", "password1": PASSWORD}
        site.http.post("/accounts/signup/", data=fields | {"csrfmiddlewaretoken": site.http.cookies["csrftoken"]})
        (envelope,) = (envelope for envelope in mailbox.envelopes if envelope.rcpt_tos == ["jo@example.org"])
        link = re.search(r"http\S+", message_from_bytes(envelope.content, policy=policy.default).get_content())[0]
        site.http.post(link, data={"csrfmiddlewaretoken": site.http.cookies["csrftoken"]})
        assert site.http.get("/account/").status_code == 200

        def list_outcomes():
            return [row["mail"]["outcome"] for row in site.http.get(invitations_path, headers=headers).json()["rows"]]

        wait_until(lambda: list_outcomes() == ["refused", "sent"])
    assert (mailbox.recipients, mailbox.sessions) == (["busy", "jo"], [SECURE_SESSION] * 2)


def test_filemail_url_writes_to_its_directory(settings, tmp_path):
    settings.MAILERS = {"default": parse_email_url(f"filemail:///{tmp_path}")}
    send_mail("Subject", "Body", None, ["jo@example.org"])
    assert "To: jo@example.org" in next(tmp_path.iterdir()).read_text()
