"""Job handlers that rescore a phase. Results are saved in batches, so a retry resumes after a crash."""

from contextlib import suppress
from itertools import batched

from django.db import transaction

from competition.evaluation.program_runner import ScorerFailed
from competition.evaluation.runner import compute_results
from competition.gold.inspection import inspect_scoring_version, validate_excluded_rows
from competition.jobs.leases import LeaseLost, filter_leased_job, finish_job, finish_job_atomically
from competition.models import (
    BackgroundJob,
    Correction,
    Result,
    ScoringVersion,
    Split,
    Status,
    Submission,
    mark_entry_changed,
)
from leaderboard.corrections.services import (
    allocate_attempts,
    apply_correction,
    count_dropped_teams,
    preview_correction,
)
from leaderboard.models import Analysis
from scoring.errors import InvalidFile

BATCH_SIZE = 50


def rescore_phase(correction: Correction) -> None:
    scoring = correction.scoring
    if not scoring.fingerprint:
        inspect_scoring_version(scoring)
    validate_excluded_rows(correction.phase.scoring, scoring)
    while True:
        remaining = list(correction.list_remaining_submissions().select_related("file"))
        for batch in batched(remaining, BATCH_SIZE, strict=False):
            results = [result for submission in batch for result in rescore_submission(submission, correction)]
            with transaction.atomic():
                if not filter_leased_job(correction).update(claim_count=correction.claim_count):
                    raise LeaseLost  # the correction was discarded, or claimed by another worker
                Result.objects.bulk_create(results)
        with transaction.atomic():
            correction.phase.lock()
            if correction.is_complete():
                finish_job(correction)
                allocate_attempts(correction)  # for the preview
                if correction.switch_when_ready:
                    switch_if_confirmed(correction)
                return


def switch_if_confirmed(correction: Correction) -> None:
    """Uploads that arrived after the organizer's decision may drop further teams, which needs a new confirmation."""
    if count_dropped_teams(preview_correction(correction)) <= correction.confirmed_drop_count:
        apply_correction(correction)
    else:
        correction.switch_when_ready = False
        correction.save(update_fields=["switch_when_ready"])


def rescore_submission(submission: Submission, correction: Correction) -> list[Result]:
    scoring, submission.phase = correction.scoring, correction.phase
    try:
        return compute_results(submission, scoring)[0]
    except InvalidFile as error:
        is_scorer_error = scoring.program_id or isinstance(error, ScorerFailed)
        outcome = "got no score after the correction" if is_scorer_error else "does not fit the corrected gold"
        problem = str(error) if submission.status == Status.INVALID else f"This file {outcome}. {error}"
        return [
            Result(submission=submission, scoring=scoring, split=split, scores={}, problem=problem) for split in Split
        ]


def recompute_micro_f1(job: BackgroundJob) -> None:
    for scoring in ScoringVersion.objects.filter(pk=job.arguments["scoring"]):
        for submission in Submission.objects.filter(results__scoring=scoring, results__problem="").distinct():
            with suppress(InvalidFile):  # a file that is now ambiguous keeps its scores until a correction
                update_results(submission, scoring, compute_results(submission, scoring)[0])
    with finish_job_atomically(job):
        Analysis.objects.filter(scoring=job.arguments["scoring"]).delete()


@transaction.atomic
def update_results(submission: Submission, scoring: ScoringVersion, results: list[Result]) -> None:
    if submission.phase.lock().published_at:
        return
    for result in results:
        stored = Result.objects.filter(submission=submission, scoring=scoring, split=result.split)
        stored.update(scores=result.scores, sort_score=result.sort_score, labels=result.labels)
    mark_entry_changed(submission.phase, submission.team_id)
