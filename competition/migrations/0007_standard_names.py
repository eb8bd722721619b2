import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("competition", "0006_handler_keys"), ("leaderboard", "0002_recompute_micro_f1")]
    operations = [
        migrations.AlterModelTable("errand", "competition_errand"),
        migrations.AlterModelTable("scoring", "competition_scoring"),
        migrations.RemoveIndex("errand", "errand_overdue"),
        migrations.RenameModel("Errand", "BackgroundJob"),
        migrations.RenameModel("Scoring", "ScoringVersion"),
        migrations.AddIndex(
            "backgroundjob",
            models.Index(
                fields=["due"], condition=models.Q(status__in=["queued", "running"]), name="backgroundjob_overdue"
            ),
        ),
        migrations.AlterField(
            "backgroundjob",
            "competition",
            models.ForeignKey(
                "competition.competition", django.db.models.deletion.CASCADE, null=True, related_name="background_jobs"
            ),
        ),
        migrations.AlterField(
            "backgroundjob",
            "user",
            models.ForeignKey(
                settings.AUTH_USER_MODEL, django.db.models.deletion.SET_NULL, null=True, related_name="background_jobs"
            ),
        ),
        migrations.RenameField("backgroundjob", "claims", "claim_count"),
        migrations.RenameField("submission", "claims", "claim_count"),
        migrations.RenameField("correction", "claims", "claim_count"),
        migrations.RenameField("correction", "also_twins", "propagate_gold"),
        migrations.RenameField("result", "merit", "sort_score"),
    ]
