from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from competition.mail.services import send_due_emails
from competition.models import BackgroundJob, Delivery
from competition.teams.services.administration import decide_admission
from competition.teams.services.invitations import create_invitations, withdraw_invitation
from tests.support.factories import CompetitionFixture
from tests.support.smtp import retry_waiting_emails

MANAGE_PATH = "/competitions/emoji/manage"


def invite_users(fixture, *names):
    addresses = [f"{name}@example.org" for name in names]
    return create_invitations(fixture.get_viewer(fixture.organizer), addresses, site_url="")


def test_temporary_error_is_retried_with_back_off_and_permanent_error_is_not(fixture, mailbox):
    mailbox.replies = {"busy@example.org": "451 Greylisted", "unknown@example.org": "550 No such user"}
    invite_users(fixture, "busy", "unknown", "ada")
    assert (send_due_emails(), send_due_emails(), mailbox.recipients) == (3, 0, ["ada"])
    for path in ("teams/invitations", "outbox"):
        html = fixture.organizer.page.get(f"{MANAGE_PATH}/{path}/").text
        assert all(text in html for text in (">Waiting<", "451 Greylisted", ">Refused<", "550 No such user", ">Sent<"))
    assert "2 mails could not be sent" in fixture.organizer.page.get(f"{MANAGE_PATH}/").text
    for expected_seconds in (4, 8, 16):
        start = timezone.now()
        retry_waiting_emails()
        next_attempt_at = Delivery.objects.get(outcome="waiting").next_attempt_at
        assert start <= next_attempt_at - timedelta(seconds=expected_seconds) <= timezone.now()
    mailbox.replies = {}
    retry_waiting_emails()
    assert (mailbox.recipients, mailbox.attempts.count("unknown@example.org")) == (["ada", "busy"], 1)
    fixture.organizer.page.post(f"{MANAGE_PATH}/outbox/{Delivery.objects.get(outcome='refused').pk}/retry/")
    send_due_emails()
    assert mailbox.recipients == ["ada", "busy", "unknown"]


def test_obsolete_emails_are_cancelled(fixture, mailbox):
    viewer = fixture.get_viewer(fixture.organizer)
    mailbox.replies = dict.fromkeys(["rival@example.org", "ada@example.org"], "451 Greylisted")
    (invitation,) = invite_users(fixture, "ada")
    decide_admission(viewer, fixture.wrens.pk, approve=False, site_url="")
    send_due_emails()
    assert "451 Greylisted" in fixture.organizer.page.get(f"{MANAGE_PATH}/teams/{fixture.wrens.pk}/").text
    decide_admission(viewer, fixture.wrens.pk, approve=True, site_url="")
    withdraw_invitation(viewer, invitation.pk)
    mailbox.replies = {}
    retry_waiting_emails()
    (envelope,) = mailbox.envelopes
    assert b"Your team is approved" in envelope.content


@pytest.mark.django_db(transaction=True)
def test_migration_moves_unsent_email_of_unfinished_jobs_only(mailoutbox):
    fixture = CompetitionFixture()
    competition, user = fixture.competition, fixture.captain.user
    user.email = "captain@example.org"
    user.save()
    for status in ("queued", "failed"):
        announcement = competition.announcements.create(title=status, by_email=True)
        announcement.deliveries.create(user=user)
        arguments = {"announcement": announcement.pk}
        competition.background_jobs.create(handler="community.send_announcement", status=status, arguments=arguments)
    arguments = {"recipient_list": ["ada@example.org"], "subject": "An invitation", "message": "Hello"}
    competition.background_jobs.create(handler="teams.send_email", arguments=arguments)
    call_command("migrate", "competition", "0012", verbosity=0)
    call_command("migrate", verbosity=0)
    send_due_emails()
    assert [email.subject for email in mailoutbox] == ["An invitation", "[emoji] queued"]
    assert competition.deliveries.get(outcome="failed").announcement.title == "failed"
    assert not BackgroundJob.objects.filter(status="queued").exists()
