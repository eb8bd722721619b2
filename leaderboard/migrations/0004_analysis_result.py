from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("leaderboard", "0003_standard_names")]
    operations = [migrations.RenameField("analysis", "answer", "result")]
