"""Background jobs sent email. The outbox takes over the messages that they had not sent."""

from django.db import migrations
from django.db.migrations.state import StateApps
from django.utils import timezone


def move_mail_jobs(apps: StateApps, schema_editor: object) -> None:
    deliveries = apps.get_model("competition", "Delivery").objects
    jobs = apps.get_model("competition", "BackgroundJob").objects.filter(status__in=["queued", "running"])
    announcement_jobs = jobs.filter(handler="community.send_announcement")
    email_jobs = jobs.filter(handler="teams.send_email")
    for announcement in apps.get_model("competition", "Announcement").objects.filter(by_email=True):
        rows = deliveries.filter(announcement=announcement)
        rows.update(competition=announcement.competition_id, created_at=announcement.created_at)
        if not announcement_jobs.filter(arguments__announcement=announcement.pk).exists():
            rows.filter(outcome="waiting").update(outcome="failed")  # only an organizer retries these
    for job in email_jobs.order_by("pk"):
        fields = {"subject": job.arguments["subject"], "body": job.arguments["message"], "created_at": job.received_at}
        deliveries.create(competition_id=job.competition_id, address=job.arguments["recipient_list"][0], **fields)
    (announcement_jobs | email_jobs).update(status="done", finished_at=timezone.now(), arguments={})


def delete_other_deliveries(apps: StateApps, schema_editor: object) -> None:
    apps.get_model("competition", "Delivery").objects.filter(announcement=None).delete()


class Migration(migrations.Migration):
    dependencies = [("competition", "0012_outbox")]
    operations = [migrations.RunPython(move_mail_jobs, delete_other_deliveries)]
