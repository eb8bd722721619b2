"""Computes the scores of parsed predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scoring.errors import UserError
from scoring.gold import Gold
from scoring.metrics import BuiltInMetric, ItemMetric, ItemStatistics, Totals, has_required_statistics
from scoring.predictions import Predictions
from scoring.task_types.base import TaskType, Values

MAX_CONFUSION_LABELS = 1000  # the matrix is quadratic in the labels, and a site stores one for each upload


@dataclass(frozen=True)
class Evaluation:
    items: int
    scores: dict[str, float | None]  # None where a score is undefined
    labels: list[dict[str, Any]] = field(repr=False)
    notes: list[str]
    confusion: list[list[int]] | None = field(repr=False)  # gold by predicted; the last column is "no answer"
    signature: str = ""  # the options and library versions that the scores depend on


def evaluate(
    gold: Gold, predictions: Predictions, subset: ArrayLike | None = None, *, metrics: Sequence[str] = ()
) -> Evaluation:
    """Score all items, or those for which `subset` is true. `metrics` are keys, by default those of the task."""
    task_type = gold.task_type
    selected_metrics = list(map(task_type.get_metric, metrics)) or task_type.selected_metrics
    subset = restrict_to_scored(gold, subset)
    expected, predicted = select_items(gold.values, subset), select_items(predictions.values, subset)
    target_scores = []
    for pair in zip(task_type.split_targets(expected), task_type.split_targets(predicted), strict=True):
        statistics: ItemStatistics = {}
        if (totals := task_type.compute_totals(*pair, selected_metrics)) is None:
            statistics = task_type.compute_item_statistics(*pair, selected_metrics)
            totals = sum_statistics(statistics)
        target_scores.append(compute_scores(task_type, selected_metrics, statistics, totals))
    scores = {key: float(np.mean([target[key] for target in target_scores])) for key in target_scores[0]}
    for name, target in zip(gold.targets, target_scores, strict=False):
        scores |= {f"{key}:{name}": score for key, score in target.items()}
    has_confusion = len(gold.task.labels) <= MAX_CONFUSION_LABELS
    confusion = task_type.compute_confusion(expected, predicted) if has_confusion else None
    return Evaluation(
        items=len(expected),
        scores={key: score if math.isfinite(score) else None for key, score in scores.items()},
        labels=task_type.list_label_scores(totals) if totals and len(target_scores) == 1 else [],
        notes=list(predictions.notes),
        confusion=None if confusion is None else confusion.tolist(),
        signature=task_type.build_signature(gold.values, selected_metrics),
    )


def restrict_to_scored(gold: Gold, subset: ArrayLike | None) -> ArrayLike | None:
    """Remove the items with the task's `unscored_label` from `subset`. None selects all items."""
    if gold.scored_mask is None or subset is None:
        return gold.scored_mask if subset is None else subset
    select_items(gold.scored_mask, subset)  # validates `subset`
    return np.where(gold.scored_mask, subset, False)


def select_items(values: Values, subset: ArrayLike | None) -> Values:
    if subset is None:
        return values
    mask = np.asarray(subset)
    if mask.dtype != bool or mask.shape != (len(values),) or not mask.any():
        raise UserError(f"A subset needs true or false for each of the {len(values):,} items, and one true at least.")
    return values[mask]


def sum_statistics(statistics: ItemStatistics) -> Totals:
    return {name: values.sum(0) for name, values in statistics.items()}


def compute_scores(
    task_type: TaskType, metrics: Sequence[BuiltInMetric], statistics: ItemStatistics, totals: Totals
) -> dict[str, float]:
    """The scores of one target, without the metrics whose required statistics are missing."""
    totals = {**totals, **task_type.get_constants()}
    weights = np.ones(next((values.shape[0] for values in statistics.values()), 0))
    with np.errstate(all="ignore"):
        return {
            metric.key: float(
                metric.formula(statistics, weights) if isinstance(metric, ItemMetric) else metric.formula(totals)
            )
            for metric in metrics
            if has_required_statistics(metric, totals)
        }
