"""Computes the report sections that need the predictions of every run, reading each run once."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
from django.utils import timezone

from competition.evaluation.gold_cache import load_cached_gold
from competition.gold.inspection import read_stored_gold
from competition.models import Result
from leaderboard.reports.services.confusions import summarize_confusion
from leaderboard.reports.services.report import compute_report_fingerprint
from leaderboard.reports.workers.runs import BoardRuns
from leaderboard.reports.workers.similar_runs import SimilarRunFinder
from leaderboard.standings.intervals import list_ranked_teams
from scoring import Predictions, UserError, evaluate
from scoring.task_types.base import Values

ENSEMBLE_SIZES = (1, 3, 5, 7, 9)  # the numbers of top runs that vote
MAX_UNSOLVED_ITEMS = 1000


def build_report(runs: BoardRuns) -> dict[str, Any]:
    report: dict[str, Any] = {
        "basis": compute_report_fingerprint(runs.phase, runs.rows),
        "records": list_best_scores(runs),
    }
    report["teams"] = list_ranked_teams(runs.rows)
    report["built_at"] = timezone.now().isoformat(timespec="seconds")
    if runs.scoring.has_built_in_scorer:
        report["training_items"] = count_training_items(runs)
        report["split_sizes"] = count_split_items(runs)
        if any(row.rank for row in runs.rows):
            report |= compute_pooled_statistics(runs)
    return report


def list_best_scores(runs: BoardRuns) -> list[tuple[str, float]]:
    """Return the time and score of each ranked team's upload that exceeded all earlier scores."""
    teams = set(list_ranked_teams(runs.rows))
    results = Result.objects.filter(scoring=runs.scoring, split=runs.split, sort_score__isnull=False)
    uploads = results.filter(submission__phase=runs.phase, submission__is_retracted=False).order_by(
        "submission__received_at", "submission"
    )
    best_scores, best = [], -np.inf
    for team, received_at, sort_score in uploads.values_list(
        "submission__team", "submission__received_at", "sort_score"
    ):
        if team in teams and sort_score is not None and sort_score > best:
            best = sort_score
            best_scores.append(
                (received_at.isoformat(), -sort_score if runs.scoring.metrics[0].lower_is_better else sort_score)
            )
    return best_scores


def count_training_items(runs: BoardRuns) -> int | None:
    if labels := runs.phase.subtask.train_labels:
        with suppress(UserError):  # no score depends on this file, so it may be unparsable
            return read_stored_gold(labels, runs.scoring.task, allow_ambiguous=True).items
    return None


def count_split_items(runs: BoardRuns) -> dict[str, dict[str, int]]:
    """The number of scored items in each split of the subtask's phases, by scoring version id."""
    phases = runs.phase.subtask.phases.filter(scoring__program=None, scoring__items__gt=0).select_related("scoring")
    return {
        str(scoring.pk): {
            split: scoring.items if mask is None else int(mask.sum())
            for split, mask in load_cached_gold(scoring).splits.items()
        }
        for scoring in filter(None, (phase.scoring for phase in phases))
    }


def compute_pooled_statistics(runs: BoardRuns) -> dict[str, Any]:
    gold, task_type, split_mask = runs.gold, runs.gold.task_type, runs.split_mask
    finder = SimilarRunFinder(gold, lambda run: runs.load_predictions(run).values)
    min_errors = np.full(gold.items, np.inf)
    confusion: Values | None = None
    top_runs: list[Values] = []
    entries = [row for row in runs.rows if row.is_entry]
    for row in entries:
        if not (predictions := runs.load_if_valid(row.submission_id)):
            continue
        values = predictions.values
        finder.add_run(row.submission_id, values)
        if not row.rank:
            continue
        min_errors = np.minimum(min_errors, task_type.compute_item_errors(gold.values, values))
        if (run_confusion := task_type.compute_confusion(gold.values[split_mask], values[split_mask])) is not None:
            confusion = run_confusion if confusion is None else confusion + run_confusion
        if len(top_runs) < max(ENSEMBLE_SIZES):
            top_runs.append(values)
    if not top_runs:
        return {}
    teams = {row.submission_id: row.team for row in entries}
    ensembles = {
        size: task_type.compute_vote(top_runs[:size], runs.scoring.metrics[0])
        for size in ENSEMBLE_SIZES
        if size <= len(top_runs)
    }
    votes = {1: Predictions(top_runs[0], [])} | {
        size: Predictions(values, []) for size, values in ensembles.items() if values is not None
    }
    return {
        "items": int(split_mask.sum()),
        "support": {label["label"]: label["support"] for label in evaluate(gold, votes[1], runs.subset).labels},
        "confusions": None if confusion is None else summarize_confusion(confusion.tolist()),
        "votes": [[size, evaluate(gold, voted, runs.subset).scores] for size, voted in votes.items()],
        "unsolved": find_unsolved_items(runs, min_errors * split_mask, top_runs),
        "sections": list(
            map(asdict, task_type.build_report_sections(gold.values[split_mask], top_runs[0][split_mask]))
        ),
        "copies": [match | {"teams": [teams[run] for run in match["runs"]]} for match in finder.matches],
    }


def find_unsolved_items(runs: BoardRuns, min_errors: Values, top_runs: list[Values]) -> dict[str, Any]:
    """Sort by the top runs' agreement, or by their smallest error, so likely annotation errors come first."""
    gold, unsolved_indices = runs.gold, np.flatnonzero(min_errors)
    task_type, priority = gold.task_type, min_errors
    if not task_type.is_continuous:
        codes = np.stack([task_type.encode_items(gold.values, values) for values in top_runs])
        priority = np.max([(codes == row).sum(0) for row in codes], axis=0)
    indices = unsolved_indices[np.argsort(-priority[unsolved_indices], kind="stable")][:MAX_UNSOLVED_ITEMS]
    ensemble, texts = task_type.compute_vote(top_runs), runs.read_texts()
    expected = task_type.export_items(gold.schema, gold.values[indices], is_gold=True)
    voted = task_type.export_items(gold.schema, (top_runs[0] if ensemble is None else ensemble)[indices], is_gold=False)
    items = [
        {
            "item": gold.ids[index] if gold.ids else str(index + 1),
            "text": texts[index][:280] if texts else "",
            "gold": gold_value,
            "voted": voted_value,
        }
        for index, gold_value, voted_value in zip(indices.tolist(), expected, voted, strict=True)
    ]
    return {"count": len(unsolved_indices), "voters": 1 if ensemble is None else len(top_runs), "items": items}
