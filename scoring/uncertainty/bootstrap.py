"""Percentile intervals for one run, and the paired test between two."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scoring.errors import UserError
from scoring.evaluation import compute_scores, restrict_to_scored, select_items, sum_statistics
from scoring.gold import Gold
from scoring.metrics import Array, ItemMetric, ItemStatistics, has_required_statistics
from scoring.predictions import Predictions
from scoring.task import Task
from scoring.task_types import create_task_type
from scoring.task_types.base import Values
from scoring.uncertainty.resampling import derive_grouping_columns, group_equal_rows, resample_scores

LEVEL = 0.05
RESAMPLES = 2000
_RELATIVE_TOLERANCE = 1e-12  # a smaller difference is floating-point error

type Interval = tuple[float, float]


@dataclass(frozen=True)
class Comparison:
    """The difference and its interval are the first run's score minus the second's."""

    metric: str
    scores: tuple[float, float]
    difference: float
    interval: Interval
    p_value: float

    @property
    def significant(self) -> bool:
        return self.p_value < LEVEL


@dataclass(frozen=True)
class Run:
    """A run on the selected items and targets."""

    score: float
    statistics: list[ItemStatistics]  # one for each target
    grouping_columns: list[Array]
    sort_key: bytes


class Bootstrap:
    """Resamples runs for one gold, metric and subset of items."""

    def __init__(self, gold: Gold, metric: str, subset: ArrayLike | None, resamples: int, seed: int) -> None:
        self.task_type, self.resamples, self.seed = gold.task_type, resamples, seed
        self.subset = restrict_to_scored(gold, subset)
        key, target = self.task_type.split_score_key(metric or self.task_type.board_metrics[0].key)
        self.metric = self.task_type.get_metric(key)
        gold.validate_target(target)
        self.target_index = gold.targets.index(target) if target else None
        self.score_key = f"{self.metric.key}:{target}" if target else self.metric.key
        self.gold_values = self._select_values(gold.values)

    def _select_values(self, values: Values) -> Values:
        values = select_items(values, self.subset)
        return values if self.target_index is None else self.task_type.split_targets(values)[self.target_index]

    def prepare_run(self, predictions: Predictions) -> Run | None:
        """None if the run's score is missing or undefined."""
        task_type, metric, values = self.task_type, self.metric, self._select_values(predictions.values)
        scores, statistics, columns = [], [], []
        for pair in zip(task_type.split_targets(self.gold_values), task_type.split_targets(values), strict=True):
            target = task_type.compute_item_statistics(*pair, [metric])
            if not has_required_statistics(metric, target):
                return None
            totals = task_type.compute_totals(*pair, [metric]) or sum_statistics(target)
            scores.append(compute_scores(task_type, [metric], target, totals)[metric.key])
            statistics.append(target)
            columns += task_type.get_grouping_columns(*pair, metric) or derive_grouping_columns(target)
        score = float(np.mean(scores))
        return (
            Run(score, statistics, columns, task_type.serialize_predictions(values)) if math.isfinite(score) else None
        )

    def resample_runs(self, *runs: Run) -> Array:
        """Scores with shape (runs, resamples), without the resamples on which a score is undefined."""
        statistics, sizes = [target for run in runs for target in run.statistics], np.ones(len(self.gold_values), int)
        if self.task_type.can_group_items:
            rows, sizes = group_equal_rows([column for run in runs for column in run.grouping_columns])
            statistics = [{name: values[rows] for name, values in target.items()} for target in statistics]
        constants = self.task_type.get_constants()
        scores = resample_scores(self.metric, statistics, constants, sizes, self.resamples, self.seed)
        scores = scores.reshape(len(runs), -1, self.resamples).mean(1)
        return scores[:, np.isfinite(scores).all(0)]

    def resample_differences(self, first: Run, second: Run) -> Array:
        if first.sort_key > second.sort_key:  # the draws must not depend on the order of the arguments
            return 0.0 - self.resample_differences(second, first)
        a, b = self.resample_runs(first, second)
        return np.where(abs(a - b) <= _RELATIVE_TOLERANCE * abs(a), 0.0, a - b)


def compute_min_p_value(first: Run, second: Run) -> float:
    """The probability that all items on which the runs differ favor one run. With few, a bootstrap's p is too low."""
    is_different = np.any([a != b for a, b in zip(first.grouping_columns, second.grouping_columns, strict=True)], 0)
    return min(1.0, 2.0 ** (1 - int(is_different.sum())))


def interval(
    gold: Gold,
    predictions: Predictions,
    metric: str = "",
    *,
    subset: ArrayLike | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Interval | None:
    """The 95% interval of a score, or None if the run has no such score."""
    bootstrap = Bootstrap(gold, metric, subset, resamples, seed)
    run = bootstrap.prepare_run(predictions)
    return None if run is None else _compute_percentile_interval(bootstrap.resample_runs(run)[0], run.score)


def interval_from_confusion(
    task: Task, confusion: ArrayLike, metric: str = "", *, resamples: int = RESAMPLES, seed: int = 0
) -> Interval | None:
    """The same interval from `Evaluation.confusion` and the gold's task. None if the matrix lacks `metric`'s inputs."""
    task_type = create_task_type(task)
    selected = task_type.get_metric(task_type.split_score_key(metric)[0])  # only one target has a matrix
    gold, predictions, sizes = task_type.expand_confusion(np.asarray(confusion))
    statistics = task_type.compute_item_statistics(gold, predictions, [selected])
    if isinstance(selected, ItemMetric) or not has_required_statistics(selected, statistics):
        return None
    totals = {name: values.T @ sizes for name, values in statistics.items()}
    score = compute_scores(task_type, [selected], statistics, totals)[selected.key]
    scores = resample_scores(selected, [statistics], task_type.get_constants(), sizes, resamples, seed)[0]
    return _compute_percentile_interval(scores[np.isfinite(scores)], score)


def compare(
    gold: Gold,
    first: Predictions,
    second: Predictions,
    metric: str = "",
    *,
    subset: ArrayLike | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Comparison:
    """A two-sided paired bootstrap test."""
    bootstrap = Bootstrap(gold, metric, subset, resamples, seed)
    a, b, selected = bootstrap.prepare_run(first), bootstrap.prepare_run(second), bootstrap.metric
    if a is None or b is None:
        cause = gold.task_type.explain_undefined_score(selected)
        raise UserError(
            f"{selected.title} is undefined for the {'first' if a is None else 'second'} run: {cause}. "
            "Compare them on another metric."
        )
    difference, differences = a.score - b.score, bootstrap.resample_differences(a, b)
    if (bounds := _compute_percentile_interval(differences, difference)) is None:
        raise UserError(f"There are too few items to compare runs on {selected.title}. Compare them on another metric.")
    opposite_sign_count = int((differences * np.sign(difference) <= 0).sum())
    p_value = max(2 * (opposite_sign_count + 1) / (len(differences) + 1), compute_min_p_value(a, b))
    return Comparison(bootstrap.score_key, (a.score, b.score), difference, bounds, min(1.0, p_value))


def _compute_percentile_interval(scores: Array, observed: float) -> Interval | None:
    """Extended to include `observed`: with many rare labels, nearly every resample has a lower macro F1."""
    if not len(scores):
        return None
    low, high = np.quantile(scores, [LEVEL / 2, 1 - LEVEL / 2]).tolist()
    return min(low, observed), max(high, observed)
