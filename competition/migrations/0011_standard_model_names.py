from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("competition", "0010_tracks")]
    operations = [
        migrations.AlterModelTable("mute", "competition_mute"),
        migrations.AlterModelTable("departure", "competition_departure"),
        migrations.AlterModelTable("acceptance", "competition_acceptance"),
        migrations.RenameModel("Mute", "MutedUser"),
        migrations.RenameModel("Departure", "FormerMembership"),
        migrations.RenameModel("Acceptance", "TermsAcceptance"),
        migrations.AlterField("formermembership", "at", models.DateTimeField(auto_now_add=True, db_column="at")),
        migrations.RenameField("formermembership", "at", "left_at"),
        migrations.AlterField(
            "formermembership",
            "team",
            models.ForeignKey("competition.team", models.CASCADE, related_name="former_memberships"),
        ),
        migrations.AlterField(
            "formermembership",
            "user",
            models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="former_memberships"),
        ),
        migrations.AlterField(
            "muteduser",
            "competition",
            models.ForeignKey("competition.competition", models.CASCADE, related_name="muted_users"),
        ),
    ]
