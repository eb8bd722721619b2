"""`micro_f1` counts false positives of labels that the gold lacks. Unpublished phases must not mix two formulas."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import F
from django.utils import timezone


def compute_micro_f1(confusion: list[list[int]]) -> float:
    """Rows are gold labels. The last column counts items without an answer."""
    true_positives = sum(row[index] for index, row in enumerate(confusion))
    return 2 * true_positives / sum(sum(row) + sum(row[:-1]) for row in confusion)


def recompute_micro_f1(apps: Apps, schema_editor: object) -> None:
    Scoring, Result, Errand, Phase = (
        apps.get_model("competition", name) for name in ("Scoring", "Result", "Errand", "Phase")
    )
    for scoring in list(Scoring.objects.filter(program=None, phase__published_at=None)):
        results = Result.objects.filter(scoring=scoring, problem="")
        # A split has the same support in all of its results.
        samples = filter(None, (results.filter(split=split).first() for split in ("public", "private")))
        affected = [sample for sample in samples if any(not label["support"] for label in sample.labels)]
        if scoring.task_fields["average_over"] or not affected:
            continue
        if affected[0].confusion is None:  # only the files hold the false positives, so a worker rereads them
            Errand.objects.create(
                handler="leaderboard.corrections.micro_f1.recompute_micro_f1",
                queue="bulk",
                due=timezone.now(),
                arguments={"scoring": scoring.pk},
            )
            continue
        for pk in list(results.values_list("pk", flat=True)):
            result = results.get(pk=pk)
            result.scores["micro_f1"] = compute_micro_f1(result.confusion)
            if scoring.primary == "micro_f1":
                result.merit = round(result.scores["micro_f1"], 12)
            result.save(update_fields=["scores", "merit"])
        apps.get_model("leaderboard", "Analysis").objects.filter(scoring=scoring).delete()
        Phase.objects.filter(pk=scoring.phase_id).update(revision=F("revision") + 1)


class Migration(migrations.Migration):
    dependencies = [("leaderboard", "0001_initial"), ("competition", "0003_keep_value_column")]

    # Restoring an older backup reverses this migration, on an empty database.
    operations = [migrations.RunPython(recompute_micro_f1, migrations.RunPython.noop)]
