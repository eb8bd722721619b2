import pytest

from competition.models import User
from tallyboard.config import parse_email_url
from tests.support.smtp import run_smtp_server


@pytest.fixture
def mailbox(fixture, settings):
    """The handler of the site's SMTP server. Each of the fixture's users has the address USERNAME@example.org."""
    for user in User.objects.all():
        User.objects.filter(pk=user.pk).update(email=f"{user.username}@example.org")
    with run_smtp_server() as server:
        settings.EMAIL_URL = f"smtp://{server.hostname}:{server.port}"
        settings.MAILERS = {"default": parse_email_url(settings.EMAIL_URL)}
        yield server.handler
