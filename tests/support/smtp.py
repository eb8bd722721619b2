"""A local SMTP server, and helpers for the outbox."""

import ssl
from contextlib import contextmanager

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from django.utils import timezone

from competition.mail.services import send_due_emails
from competition.models import Delivery
from tests.support.live_site import find_free_port


class RecordingSmtpHandler:
    """Records messages. Answers the addresses in `replies` with their error, and disconnects at `capacity` messages."""

    def __init__(self):
        self.envelopes, self.sessions, self.attempts, self.replies, self.capacity = [], [], [], {}, None

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.attempts.append(address)
        if len(self.envelopes) == self.capacity:
            server.transport.close()
        if address in self.replies:
            return self.replies[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        is_encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.sessions.append({"encrypted": is_encrypted, "authenticated": bool(session.authenticated)})
        self.envelopes.append(envelope)
        return "250 OK"

    @property
    def recipients(self):
        return sorted(address.split("@")[0] for envelope in self.envelopes for address in envelope.rcpt_tos)


@contextmanager
def run_smtp_server(**options):
    server = Controller(RecordingSmtpHandler(), "127.0.0.1", find_free_port(), server_hostname="localhost", **options)
    server.start()
    try:
        yield server
    finally:
        server.stop()


def authenticate_client(server, session, envelope, mechanism, credentials):
    return AuthResult(success=credentials == (b"ada", b"p@ss"), handled=False)


@contextmanager
def run_tls_server(scheme, authority_path):
    """Yield the handler and the EMAIL_URL of a server with a login. `authority_path` gets its CA certificate."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(authority_path)
    starttls = {"tls_context": context, "require_starttls": True, "auth_required": True}
    options = starttls if scheme == "smtp+tls" else {"ssl_context": context, "auth_require_tls": False}
    with run_smtp_server(authenticator=authenticate_client, **options) as server:
        yield server.handler, f"{scheme}://ada:p%40ss@127.0.0.1:{server.port}"


def retry_waiting_emails():
    """Skip the back-off delay."""
    Delivery.objects.update(next_attempt_at=timezone.now())
    send_due_emails()
