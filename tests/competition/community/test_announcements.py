from email import message_from_bytes, policy

import pytest

from competition.community import services
from competition.mail import services as outbox
from competition.models import Announcement, Delivery, User
from tests.routes.table import API, COMPETITION_PATH
from tests.support.factories import run_queued_jobs
from tests.support.smtp import retry_waiting_emails

ANNOUNCEMENTS_PATH = f"{API}/announcements"
ADMITTED_USERNAMES = ["captain", "rival", "teammate"]


def post_announcement(fixture, **fields):
    body = {"title": "Deadline moved", "body": "By **one** day."} | fields
    return fixture.organizer.api.post(ANNOUNCEMENTS_PATH, body, content_type="application/json")


def get_mailing_path():
    return f"{ANNOUNCEMENTS_PATH}/{Announcement.objects.get().pk}/mail"


@pytest.mark.parametrize(
    ("audience", "phase", "expected"),
    [
        ("everyone", "", ["captain", "captain2", "rival", "teammate"]),
        ("admitted", "", ADMITTED_USERNAMES),
        ("pending", "", ["captain2"]),
        ("uploaded", "", ["captain", "teammate"]),
        ("idle", "", ["rival"]),
        ("uploaded", "spanish/trial", []),
        ("idle", "spanish/trial", ADMITTED_USERNAMES),
    ],
)
def test_preview_page_and_email_use_same_audience(fixture, mailbox, audience, phase, expected):
    user_clients = [fixture.captain, fixture.teammate, fixture.rival, fixture.stranger]
    for admission in ("pending", "rejected"):
        user_clients.append(user_client := fixture.add_team(admission))
        fixture.competition.teams.filter(name=admission).update(admission=admission)
        User.objects.filter(pk=user_client.user.pk).update(email=f"{user_client.user.username}@example.org")
    fixture.submit_run(fixture.captain)
    fixture.upload(fixture.rival, b"not a label\n")
    run_queued_jobs()

    preview = fixture.organizer.api.get(
        f"{ANNOUNCEMENTS_PATH}/recipients", {"audience": audience, "phase": phase}
    ).json()
    assert post_announcement(fixture, audience=audience, phase=phase, by_email=True).status_code == 201
    run_queued_jobs()

    assert sorted(row["user"] for row in preview["rows"]) == mailbox.recipients == expected
    for user_client in [*user_clients, fixture.visitor]:
        is_in_audience = audience == "everyone" or (
            user_client is not fixture.visitor and user_client.user.username in expected
        )
        assert user_client.api.get(ANNOUNCEMENTS_PATH).json()["count"] == is_in_audience
        for page in ("/", "/news/"):
            assert (
                "By <strong>one</strong> day." in user_client.page.get(COMPETITION_PATH + page).text
            ) == is_in_audience


def test_email_has_one_recipient_and_no_injected_headers(fixture, mailbox, settings):
    settings.SITE_URL = "https://tasks.example.org"
    post_announcement(
        fixture, title="Olé 🔥\r\nBcc: extra@example.org", body="One\r\n.\r\n" + "long " * 400, by_email=True
    )
    assert mailbox.recipients == []  # the request sends nothing
    run_queued_jobs()
    assert mailbox.recipients == ADMITTED_USERNAMES
    for envelope in mailbox.envelopes:
        mail = message_from_bytes(envelope.content, policy=policy.default)
        assert [mail["To"]] == envelope.rcpt_tos
        assert (mail["Subject"], mail["Bcc"], mail["Cc"]) == ("[emoji] Olé 🔥 Bcc: extra@example.org", None, None)
        assert mail.get_content().split()[:3] == ["One", ".", "long"]
        assert "https://tasks.example.org/competitions/emoji/news/" in mail.get_content()
        assert sum(f"{name}@".encode() in envelope.content for name in [*ADMITTED_USERNAMES, "organizer"]) == 1


def test_retry_resumes_after_smtp_disconnect(fixture, mailbox):
    mailbox.capacity = 2
    post_announcement(fixture, by_email=True)
    run_queued_jobs()
    assert len(mailbox.recipients) == 2
    assert fixture.organizer.api.post(get_mailing_path()).status_code == 409
    mailbox.capacity = None
    retry_waiting_emails()
    assert mailbox.recipients == ADMITTED_USERNAMES


def test_organizer_retries_unsent_emails_after_last_attempt(fixture, mailbox):
    mailbox.capacity = 1
    post_announcement(fixture, by_email=True)
    for _ in range(outbox.MAX_ATTEMPTS):
        retry_waiting_emails()
    assert "2 not sent" in fixture.organizer.page.get(f"{COMPETITION_PATH}/manage/announcements/").text
    mailbox.capacity = None
    fixture.organizer.api.post(get_mailing_path())
    run_queued_jobs()
    assert mailbox.recipients == ADMITTED_USERNAMES


def test_invalid_address_does_not_stop_mailing(fixture, mailbox):
    mailbox.replies = {"captain@example.org": "550 No such user"}
    User.objects.filter(username="teammate").update(email="teammate@example.org\nBcc: extra@example.org")
    post_announcement(fixture, by_email=True)
    run_queued_jobs()
    assert fixture.organizer.api.get(get_mailing_path()).json() == {
        "being_mailed": False,
        "waiting": 0,
        "sent": 1,
        "refused": 2,
        "failed": 0,
    }
    mailbox.replies = {}
    fixture.organizer.api.post(get_mailing_path())
    run_queued_jobs()
    assert mailbox.recipients == ["captain", "rival"]


@pytest.mark.parametrize(("deleted", "expected_count"), [(False, 3), (True, 1)])
def test_batches_continue_until_announcement_is_deleted(fixture, mailbox, monkeypatch, deleted, expected_count):
    monkeypatch.setattr(outbox, "BATCH_SIZE", 1)
    pk = post_announcement(fixture, by_email=True).json()["id"]
    outbox.send_due_emails()
    if deleted:
        fixture.organizer.api.delete(f"{ANNOUNCEMENTS_PATH}/{pk}")
    run_queued_jobs()
    assert len(mailbox.recipients) == expected_count


def test_concurrent_senders_send_each_email_once(fixture, mailbox):
    post_announcement(fixture, by_email=True)
    stale_batch = list(Delivery.objects.all())
    outbox.send_due_emails()
    outbox.send_deliveries(stale_batch)
    assert mailbox.recipients == ADMITTED_USERNAMES


def test_announcement_is_edited_without_repeating_email(fixture, mailbox):
    pk = post_announcement(fixture, by_email=True).json()["id"]
    run_queued_jobs()
    path = f"{COMPETITION_PATH}/manage/announcements/{pk}/edit/"
    assert "By **one** day." in fixture.organizer.page.get(path).text
    fixture.organizer.page.post(path, {"title": "Deadline moved", "body": "By two days."})
    run_queued_jobs()
    news = fixture.visitor.page.get(f"{COMPETITION_PATH}/news/").text
    assert "By two days." in news and "Edited" in news
    assert mailbox.recipients == ADMITTED_USERNAMES
    assert fixture.competition.audit_entries.first().action == "Edited the announcement “Deadline moved”."


def test_form_previews_then_posts_once(fixture, mailbox):
    User.objects.filter(username="rival").update(email="")
    path = f"{COMPETITION_PATH}/manage/announcements/new/"
    form = {"title": "Hello", "body": "<script>alert(1)</script>", "audience": "admitted", "by_email": "on"}
    preview = fixture.organizer.page.post(path, form).text
    assert "2 people will get a mail" in preview and "No address" in preview and "<script>alert" not in preview
    assert not Announcement.objects.exists()
    assert fixture.organizer.page.post(path, form | {"post": ""}).status_code == 302
    assert "posted a moment ago" in fixture.organizer.page.post(path, form | {"post": ""}).text
    run_queued_jobs()
    assert mailbox.recipients == ["captain", "teammate"]


def test_mailings_are_rate_limited(fixture, mailbox, monkeypatch):
    monkeypatch.setattr(services, "MAX_MAILINGS_PER_DAY", 1)
    fixture.organizer.api.delete(f"{ANNOUNCEMENTS_PATH}/{post_announcement(fixture, by_email=True).json()['id']}")
    assert post_announcement(fixture, by_email=True).status_code == 429
    assert not Announcement.objects.exists()
    assert post_announcement(fixture).status_code == 201


def test_mailing_without_email_url_is_rejected(fixture, settings):
    settings.EMAIL_URL = ""
    assert "EMAIL_URL" in post_announcement(fixture, by_email=True).json()["detail"]
    assert "EMAIL_URL" in fixture.organizer.page.get(f"{COMPETITION_PATH}/manage/announcements/new/").text
    assert not Announcement.objects.exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"title": " \x00\n"}, "title is empty"),
        ({"body": "x" * 10_001}, "limit is 10,000"),
        ({"audiance": "pending"}, "audiance"),
        ({"audience": "idle", "phase": "test"}, "english/test"),
        ({"phase": "english/test"}, "narrows only"),
    ],
)
def test_invalid_announcement_is_rejected(fixture, fields, message):
    assert message in post_announcement(fixture, **fields).json()["detail"]
    assert not Announcement.objects.exists()


def test_audit_log_lists_actor_and_action(fixture):
    fixture.import_competition(fixture.stranger, slug="other")
    fixture.organizer.api.delete(f"{ANNOUNCEMENTS_PATH}/{post_announcement(fixture).json()['id']}")
    log = fixture.organizer.api.get(f"{API}/audit-log").json()["rows"]
    assert [(row["actor"], row["action"].split()[0]) for row in log] == [
        ("organizer", verb) for verb in ("Deleted", "Announced", "Imported")
    ]
    page = fixture.organizer.page.get(f"{COMPETITION_PATH}/manage/audit-log/?q=organizer+deleted").text
    assert "Deleted the announcement" in page and "Imported" not in page
    fixture.competition.audit_entries.update(actor=None)
    assert fixture.organizer.api.get(f"{API}/audit-log?limit=1&offset=2").json()["rows"] == [log[2] | {"actor": None}]
