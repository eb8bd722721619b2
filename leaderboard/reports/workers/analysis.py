"""The handler of every `Analysis`."""

import time
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from competition.evaluation.runner import get_splits
from competition.jobs.leases import finish_job
from competition.models import Phase
from leaderboard.models import BOARD, REPORT, RUN, Analysis
from leaderboard.reports.workers.board import analyse_board
from leaderboard.reports.workers.report import build_report
from leaderboard.reports.workers.runs import BoardRuns
from scoring.examples import list_error_examples
from scoring.uncertainty import compare

COOLDOWN_FACTOR = 4  # the cooldown as a multiple of the analysis's CPU time


def run_analysis(analysis: Analysis) -> None:
    started_at, scoring = time.process_time(), analysis.scoring
    phase = Phase.objects.select_related("subtask", "scoring").get(pk=scoring.phase_id)
    kind, *arguments = analysis.subject.split()

    def store_result(result: dict[str, Any], cooldown_factor: float = COOLDOWN_FACTOR, **fields: Any) -> None:
        cooldown_until = timezone.now() + timedelta(seconds=cooldown_factor * (time.process_time() - started_at))
        finish_job(analysis, result=result, cooldown_until=cooldown_until, **fields)

    if phase.scoring_id != scoring.pk:  # superseded by a correction, which gets new analyses
        store_result({})
    elif kind == BOARD:
        boards = (
            [BoardRuns(phase, scoring, split) for split in get_splits(scoring)] if scoring.has_built_in_scorer else []
        )
        result = {runs.split: analyse_board(runs, analysis.result.get(runs.split, {})) for runs in boards}
        is_complete = all(board["complete"] for board in result.values())
        with transaction.atomic():
            revision = increment_analysed_revision(phase) if result != analysis.result else phase.revision
            store_result(result, COOLDOWN_FACTOR if is_complete else 0, revision=revision if is_complete else 0)
    elif kind == REPORT:
        store_result(build_report(BoardRuns(phase, scoring, arguments[0])))
    elif kind == RUN:
        store_result(analyse_run(BoardRuns(phase, scoring, arguments[0]), int(arguments[1])))
    else:
        runs = BoardRuns(phase, scoring, arguments[0])
        first, second = (runs.load_predictions(int(run)) for run in arguments[1:])
        comparison = compare(runs.gold, first, second, scoring.primary, subset=runs.subset)
        store_result(asdict(comparison) | {"significant": comparison.significant})


def increment_analysed_revision(phase: Phase) -> int:
    """Make boards reload. Return the analysed revision: the new one, or the old one after a concurrent change."""
    is_unchanged = phase.lock().revision == phase.revision
    phase.increment_revision()
    return phase.revision + is_unchanged


def analyse_run(runs: BoardRuns, run: int) -> dict[str, Any]:
    gold, predictions, mask = runs.gold, runs.load_predictions(run), runs.split_mask
    sections = gold.task_type.build_report_sections(gold.values[mask], predictions.values[mask])
    return {
        "sections": list(map(asdict, sections)),
        "examples": list_error_examples(gold, predictions, mask, runs.read_texts()),
    }
