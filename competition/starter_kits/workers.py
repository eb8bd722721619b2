"""Job handlers that write sample submissions and train baselines."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from django.conf import settings
from django.core.files.base import ContentFile
from django.db import Error as DatabaseError
from django.db import transaction
from django.utils import timezone

from baselines.text import BASELINES
from baselines.text.run import make_submission
from competition.core.subprocesses import run_in_subprocess
from competition.evaluation.runner import compute_results, get_gold
from competition.jobs.leases import filter_leased_job, finish_job
from competition.models import (
    BackgroundJob,
    Phase,
    Result,
    ScoringVersion,
    Status,
    StoredFile,
    Submission,
    mark_entry_changed,
    record_audit_entry,
)
from competition.starter_kits.services import require_trainable
from scoring import read_predictions
from scoring.errors import UserError
from scoring.readers.ids import IdIndex

CRASH_MESSAGE = "Training stopped, perhaps for lack of memory. Try a lighter baseline, or see the site's log."
PUBLISHED_MESSAGE = (
    "The phase is published, so its board is unchanged. To add the run, mark it as a baseline with a note."
)
ID_PLACEHOLDER = "ITEM_ID"  # as in starter_kits/predict.py.txt


def write_sample(job: BackgroundJob) -> None:
    """The sample uses the gold's ids and size, never its values."""
    scoring = ScoringVersion.objects.filter(pk=job.arguments["scoring"]).first()
    if scoring is None:
        raise UserError("The gold has been replaced.")
    gold = get_gold(scoring)
    sample = gold.task_type.write_sample(gold.schema, scoring.metrics[0])
    # Fails the job, so that the kit omits an invalid sample.
    read_predictions(sample, gold, limits=settings.FILE_LIMITS)
    if job.arguments.get("for_code") and gold.ids:  # the ids are part of the hidden input
        schema = replace(gold.schema, item_count=1, id_index=IdIndex([ID_PLACEHOLDER]))
        sample = gold.task_type.write_sample(schema, scoring.metrics[0])
    finish_job(job, result={"sample": sample.decode()})


def train_baseline(job: BackgroundJob) -> None:
    try:
        content = generate_predictions(job, get_trainable_phase(job))
    except ChildProcessError:  # no retry: it would exhaust the memory again
        finish_job(job, status=Status.FAILED, detail=CRASH_MESSAGE)
        return
    file = StoredFile.write_content(ContentFile(content, name=f"{job.arguments['name']}.txt"))
    try:
        while not score_and_save_run(job, file):
            pass
    except UserError:
        file.content.delete(save=False)
        raise


def get_trainable_phase(job: BackgroundJob) -> Phase:
    phase = Phase.objects.select_related("subtask", "scoring__gold").filter(pk=job.arguments["phase"]).first()
    if phase is None:
        raise UserError("The phase has been deleted.")
    require_trainable(phase)
    return phase


def generate_predictions(job: BackgroundJob, phase: Phase) -> bytes:
    def report_progress(progress: float, step: str) -> None:
        with suppress(DatabaseError):  # a failed progress update must not abort training
            BackgroundJob.objects.filter(pk__in=filter_leased_job(job)).update(progress=progress, detail=step)

    subtask = phase.subtask
    assert phase.scoring and phase.test_text and subtask.train_text and subtask.train_labels
    train = partial(
        make_submission,
        job.arguments["name"],
        train_text=subtask.train_text.read(),
        train_labels=subtask.train_labels.read(),
        test_text=phase.test_text.read(),
        task=phase.scoring.task,
        gold=get_gold(phase.scoring),
        limits=settings.FILE_LIMITS,
    )
    return run_in_subprocess(train, report_progress)


def score_and_save_run(job: BackgroundJob, file: StoredFile) -> bool:
    """Return False if a correction took effect concurrently, so that the caller retries.

    The run is scored here, not queued, because it must be saved under the lock that checks that the phase is
    unpublished.
    """
    phase, name = get_trainable_phase(job), job.arguments["name"]
    assert phase.scoring
    run = Submission(phase=phase, uploader=job.user, file=file, system=name, description=BASELINES[name].description)
    results, run.notes = compute_results(run, phase.scoring)
    with transaction.atomic():
        locked = phase.lock()
        if locked.scoring_id != phase.scoring_id:
            return False
        run.status, run.finished_at, run.is_baseline = Status.SCORED, timezone.now(), not locked.published_at
        if run.is_baseline:  # replaces the run of an earlier training job
            phase.submissions.filter(is_baseline=True, team=None, system=name).update(is_baseline=False)
            record_audit_entry(phase.subtask.competition, job.user, f"Put the baseline {name} on the board of {phase}.")
        file.save()
        run.save()
        Result.objects.bulk_create(results)
        mark_entry_changed(phase, None)
        finish_job(job, progress=1, result={"submission": run.pk}, detail="" if run.is_baseline else PUBLISHED_MESSAGE)
    return True
