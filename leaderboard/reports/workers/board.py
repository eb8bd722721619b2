"""Computes intervals, groups and each label's best and median F1, reusing unchanged parts."""

import time
from collections import defaultdict
from statistics import median
from typing import Any

from leaderboard.reports.workers.runs import BoardRuns
from leaderboard.standings.intervals import (
    compute_board_fingerprint,
    list_ranked_runs,
    list_ranked_teams,
    list_runs_to_group,
)
from scoring.uncertainty import GROUPS_EXPLANATION, groups, interval, interval_from_confusion

TIME_SLICE_SECONDS = 5  # of computing intervals, after which other bulk jobs can run


def analyse_board(runs: BoardRuns, previous: dict[str, Any]) -> dict[str, Any]:
    grouped, fingerprint = list_runs_to_group(runs.rows), compute_board_fingerprint(runs.rows)
    intervals = compute_intervals(runs, previous.get("intervals", {}))
    slice_intervals = compute_slice_intervals(runs, previous.get("slice_intervals", {}))
    run_keys = {str(row.submission_id) for row in runs.rows}
    return {
        "basis": fingerprint,
        "intervals": intervals,
        "slice_intervals": slice_intervals,
        "complete": intervals.keys() == run_keys and (not runs.scoring.slices or slice_intervals.keys() == run_keys),
        "grouped": grouped,
        "groups": previous["groups"]
        if previous.get("grouped") == grouped
        else groups(runs.gold, grouped, runs.load_if_valid, runs.scoring.primary, subset=runs.subset),
        "explanation": GROUPS_EXPLANATION,
        "labels": previous["labels"] if previous.get("basis") == fingerprint else compute_label_statistics(runs),
        "teams": list_ranked_teams(runs.rows),
    }


def compute_intervals(runs: BoardRuns, previous: dict[str, Any]) -> dict[str, Any]:
    """Compute the intervals that `previous` lacks in board order, for at most `TIME_SLICE_SECONDS`."""
    run_ids = [row.submission_id for row in runs.rows]
    intervals = {str(run): previous[str(run)] for run in run_ids if str(run) in previous}
    metric, deadline = runs.scoring.metrics[0], time.monotonic() + TIME_SLICE_SECONDS
    for run, confusion in runs.iter_result_field("confusion", [run for run in run_ids if str(run) not in intervals]):
        bounds = interval_from_confusion(runs.gold.task, confusion, metric.key) if confusion else None
        if bounds is None:
            predictions = runs.load_if_valid(run)
            bounds = interval(runs.gold, predictions, metric.key, subset=runs.subset) if predictions else None
        intervals[str(run)] = list(bounds) if bounds else None
        if time.monotonic() > deadline:
            break
    return intervals


def compute_slice_intervals(runs: BoardRuns, previous: dict[str, Any]) -> dict[str, Any]:
    """Like `compute_intervals`, with a list for each run: its interval on each slice."""
    run_ids = [row.submission_id for row in runs.rows if runs.scoring.slices]
    intervals = {str(run): previous[str(run)] for run in run_ids if str(run) in previous}
    deadline = time.monotonic() + TIME_SLICE_SECONDS
    for run in [run for run in run_ids if str(run) not in intervals]:
        predictions = runs.load_if_valid(run)
        all_bounds = (
            interval(runs.gold, predictions, runs.scoring.primary, subset=mask) if predictions and mask.any() else None
            for mask in runs.iter_slice_masks()
        )
        intervals[str(run)] = [list(bounds) if bounds else None for bounds in all_bounds]
        if time.monotonic() > deadline:
            break
    return intervals


def compute_label_statistics(runs: BoardRuns) -> dict[str, Any]:
    ranked = list_ranked_runs(runs.rows)
    f1_scores = defaultdict(list)
    for _, labels in runs.iter_result_field("labels", ranked):
        for label in labels:
            f1_scores[label["label"]].append(label["f1"])
    return {
        label: {"best": max(scores), "run": ranked[scores.index(max(scores))], "median": median(scores)}
        for label, scores in f1_scores.items()
    }
