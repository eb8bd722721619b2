"""Scores of predicted probabilities, as scikit-learn defines them. Several classes are scored one against the rest."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from scoring.metrics.totals import (
    Array,
    Formula,
    ItemStatistics,
    Totals,
    build_mean_formula,
    build_mean_statistics,
    divide_or_nan,
    divide_or_zero,
    format_signature,
)

CALIBRATION_BIN_COUNT = 10
_EPSILON = np.finfo(float).eps


def compute_item_statistics(class_indices: Array, probabilities: Array) -> ItemStatistics:
    """`probabilities` has a column for each class, or one column for the positive one of two classes."""
    item_count, width = probabilities.shape
    targets = class_indices[:, None] == (np.arange(width) if width > 1 else 1)
    if width == 1:
        confidences, outcomes = probabilities[:, 0], targets[:, 0]
        likelihoods = np.where(outcomes, confidences, 1 - confidences)
    else:  # calibration is that of the most probable class
        confidences, outcomes = probabilities.max(1), probabilities.argmax(1) == class_indices
        likelihoods = probabilities[np.arange(item_count), class_indices]
    bins = np.linspace(0, 1, CALIBRATION_BIN_COUNT + 1)[1:-1].searchsorted(confidences)
    layout, shape = (bins, np.arange(item_count + 1)), (item_count, CALIBRATION_BIN_COUNT)
    return build_mean_statistics(
        log_loss=-np.log(likelihoods.clip(_EPSILON, 1 - _EPSILON)), brier=((probabilities - targets) ** 2).sum(1)
    ) | {
        # Sorted once here, so that a resample only counts.
        "threshold_codes": 2 * np.column_stack([np.unique_inverse(-column)[1] for column in probabilities.T]) + targets,
        "targets": targets.astype(float),
        "bin_counts": csr_array((np.ones(item_count), *layout), shape),
        "bin_confidences": csr_array((confidences.copy(), *layout), shape),
        "bin_outcomes": csr_array((outcomes.astype(float), *layout), shape),
    }


def _count_by_threshold(codes: Array, weights: Array) -> tuple[Array, Array]:
    """The weights of positive and of negative items at each distinct probability, the highest first."""
    counts = np.bincount(codes, weights, (int(codes.max()) | 1) + 1)
    return counts[1::2], counts[::2]


def _average_classes(statistics: ItemStatistics, weights: Array, compute: Callable[[Array, Array], Array]) -> Array:
    """The macro average over the classes whose score is defined. One row of `weights` at a time fits the CPU cache."""
    classes, rows = np.ascontiguousarray(statistics["threshold_codes"].T), np.atleast_2d(weights)
    scores = np.array([[compute(*_count_by_threshold(codes, row)) for row in rows] for codes in classes])
    return divide_or_nan(np.nansum(scores, axis=0), np.isfinite(scores).sum(0)).reshape(weights.shape[:-1])


def compute_roc_auc(statistics: ItemStatistics, weights: Array) -> Array:
    """`weights` has shape (..., item_count)."""

    def compute_area(positives: Array, negatives: Array) -> Array:
        area = np.vecdot(negatives, positives.cumsum(-1) - positives / 2)
        return divide_or_nan(area, positives.sum(-1) * negatives.sum(-1))

    return _average_classes(statistics, weights, compute_area)


def compute_average_precision(statistics: ItemStatistics, weights: Array) -> Array:
    def compute_area(positives: Array, negatives: Array) -> Array:
        precisions = divide_or_zero(positives.cumsum(-1), (positives + negatives).cumsum(-1))
        return divide_or_nan(np.vecdot(positives, precisions), positives.sum(-1))

    return _average_classes(statistics, weights, compute_area)


def compute_roc_curve(statistics: ItemStatistics, weights: Array, column: int = 0) -> tuple[Array, Array]:
    """False and true positive rates, for `weights` of shape (item_count,)."""
    counts = _count_by_threshold(statistics["threshold_codes"][:, column], weights)
    positives, negatives = (np.append(0, side.cumsum()) for side in counts)
    return divide_or_nan(negatives, negatives[-1]), divide_or_nan(positives, positives[-1])


def compute_calibration_curve(totals: Totals) -> tuple[Array, Array]:
    """The mean probability and the observed frequency of each bin; NaN for an empty bin."""
    counts = totals["bin_counts"]
    return divide_or_nan(totals["bin_confidences"], counts), divide_or_nan(totals["bin_outcomes"], counts)


def build_signature(class_count: int) -> str:
    return format_signature(classes=class_count, average="binary" if class_count == 2 else "macro-ovr")


FORMULAS: dict[str, Formula] = {key: build_mean_formula(key) for key in ("log_loss", "brier")}
ITEM_FORMULAS = {"roc_auc": compute_roc_auc, "average_precision": compute_average_precision}
