"""The job handler that scores a submission."""

from django.conf import settings
from django.db import transaction

from competition.evaluation.diagnosis import explain_refusal
from competition.evaluation.gold_cache import load_cached_gold
from competition.evaluation.program_runner import ScorerFailed, build_failure_fields, score_with_program
from competition.gold.splits import Splits
from competition.jobs.leases import build_invalid_fields, finish_job
from competition.models import (
    Output,
    Phase,
    Result,
    ScoringVersion,
    Status,
    StoredFile,
    Submission,
    Subtask,
    compute_sort_score,
    mark_entry_changed,
)
from scoring import Gold, Predictions, evaluate, read_predictions
from scoring.errors import InvalidFile
from scoring.item_scorers.execution import ItemScorerFailed
from scoring.sandbox import SandboxUnavailable
from scoring.slices import evaluate_slices

INVALID_OUTPUT_MESSAGE = (
    "The program's output is not a valid predictions file for the hidden input. Compare its format with the task's "
    "description. Details are withheld, because they could reveal that input."
)


def score_submission(submission: Submission) -> None:
    while True:
        phase = submission.phase
        assert phase.scoring
        try:
            results, notes = compute_results(submission, phase.scoring)
            job_fields: dict[str, object] = {"notes": notes}
        except (ScorerFailed, SandboxUnavailable) as error:
            results, job_fields = [], {"status": Status.FAILED, **build_failure_fields(error)}
        except InvalidFile as error:
            explained_error = error if submission.is_program else explain_refusal(error, submission.file, phase)
            results, job_fields = [], build_invalid_fields(explained_error)
        with transaction.atomic():
            submission.phase = phase.lock()
            if submission.phase.scoring_id == phase.scoring_id:  # otherwise a correction was applied, so score again
                finish_job(submission, **job_fields)
                if results:
                    Result.objects.bulk_create(results)
                    mark_entry_changed(phase, submission.team_id)
                return


def compute_results(submission: Submission, scoring: ScoringVersion) -> tuple[list[Result], list[str]]:
    """Return one unsaved result per split, and the reader's notes for the team. Raises `InvalidFile`."""
    if not submission.is_program:
        return score_predictions(submission, scoring)
    submission.get_predictions_file()  # repeats the failure of a program that wrote none
    execution = submission.execution
    try:  # the reader's errors and notes may quote the hidden input
        results, _ = score_predictions(submission, scoring)
    except InvalidFile as error:
        execution.error = str(build_invalid_fields(error)["detail"])
        execution.save(update_fields=["error"])
        raise InvalidFile(INVALID_OUTPUT_MESSAGE, "program: invalid predictions") from error
    for result in results:
        result.scores |= execution.scores
        result.slice_scores = [scores and scores | execution.scores for scores in result.slice_scores]
    return results, []


def score_predictions(submission: Submission, scoring: ScoringVersion) -> tuple[list[Result], list[str]]:
    if scoring.is_collection:
        if not submission.get_predictions_file().size:
            raise InvalidFile("The upload is empty. Send the file again.", "empty file")
        return [Result(submission=submission, scoring=scoring, scores={})], []
    if scoring.program_id:
        return [score_with_program(submission, scoring)], []
    if scoring.task.item_scorer:  # a retry must not keep the traceback of the previous run
        Output.objects.filter(submission=submission, scoring=scoring).delete()
    try:
        return evaluate_submission(submission, scoring)
    except ItemScorerFailed as error:
        Output.objects.update_or_create(submission=submission, scoring=scoring, defaults={"log": error.log})
        raise ScorerFailed(str(error), error.reason) from error


def evaluate_submission(submission: Submission, scoring: ScoringVersion) -> tuple[list[Result], list[str]]:
    predictions = read_stored_predictions(submission.get_predictions_file(), scoring, submission.phase)
    results = []
    gold, splits, slices = load_cached_gold(scoring)
    for split, mask in splits.items():
        evaluation = evaluate(gold, predictions, mask)
        fields = {name: getattr(evaluation, name) for name in ("scores", "labels", "confusion", "signature")}
        slice_scores = evaluate_slices(gold, predictions, slices, mask)
        fields["slice_scores"] = [slice_scores.get(name, {}) for name in slices]
        sort_score = compute_sort_score(evaluation.scores.get(scoring.primary), scoring.metrics[0])
        results.append(Result(submission=submission, scoring=scoring, split=split, sort_score=sort_score, **fields))
    return results, list(predictions.notes)


def read_stored_predictions(file: StoredFile, scoring: ScoringVersion, phase: Phase) -> Predictions:
    subtask = phase.subtask
    other_subtasks = Subtask.objects.filter(competition=subtask.competition_id).exclude(file__in=["", subtask.file])
    return read_predictions(
        file.read(),
        get_gold(scoring),
        member=subtask.file,
        other_members=other_subtasks.values_list("file", flat=True),
        limits=settings.FILE_LIMITS,
    )


def get_gold(scoring: ScoringVersion) -> Gold:
    return load_cached_gold(scoring).gold


def get_splits(scoring: ScoringVersion) -> Splits:
    return load_cached_gold(scoring).splits
