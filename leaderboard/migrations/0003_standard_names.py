from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("leaderboard", "0002_recompute_micro_f1"), ("competition", "0007_standard_names")]
    operations = [
        migrations.RenameField("analysis", "claims", "claim_count"),
        migrations.RenameField("analysis", "rests_until", "cooldown_until"),
    ]
