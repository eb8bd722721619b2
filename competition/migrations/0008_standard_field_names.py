from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("competition", "0007_standard_names")]
    operations = [
        migrations.RenameField("backgroundjob", "answer", "result"),
        migrations.RenameField("correction", "by", "actor"),
        migrations.RenameField("scoringversion", "parts", "part_fingerprints"),
    ]
