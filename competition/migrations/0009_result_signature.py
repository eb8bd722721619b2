from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("competition", "0008_standard_field_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="result",
            name="signature",
            field=models.TextField(blank=True),
        ),
    ]
