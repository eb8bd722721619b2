"""Stored tasks keep the column that they were scored on, since the default no longer picks the last one."""

from django.apps.registry import Apps
from django.db import migrations


def set_value_column(apps: Apps, schema_editor: object) -> None:
    subtasks = apps.get_model("competition", "Subtask").objects
    scorings = apps.get_model("competition", "Scoring").objects
    subtasks_with_gold = set(scorings.values_list("phase__subtask", flat=True))
    for manager in (subtasks, scorings):
        for pk, fields in list(manager.values_list("pk", "task_fields")):
            if not fields.get("value_column") and (manager is scorings or pk in subtasks_with_gold):
                fields["value_column"] = "-1"
            manager.filter(pk=pk).update(task_fields=fields | {"value_columns": []})


def delete_samples(apps: Apps, schema_editor: object) -> None:
    """Starting kits write them again on demand, with the header that numbered ids need."""
    apps.get_model("competition", "Errand").objects.filter(handler="competition.kits.samples.write_sample").delete()


class Migration(migrations.Migration):
    dependencies = [("competition", "0002_excluded_items")]

    # Restoring an older backup reverses this migration, on an empty database.
    operations = [
        migrations.RunPython(set_value_column, migrations.RunPython.noop),
        migrations.RunPython(delete_samples, migrations.RunPython.noop),
    ]
