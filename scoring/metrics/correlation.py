"""Correlation and ranks of weighted items. `weights` has shape (..., item_count), and counts each item's copies.

A single weight vector, as for a reported score, takes the most accurate formula. Batches take faster ones.
"""

from scoring.lazy_imports import np
from scoring.metrics import Array

_MIN_VARIANCE_RATIO = 0.1  # of a resample's second moment; below it, subtracting the squared mean loses precision


def compute_correlation(x: Array, y: Array, weights: Array) -> Array:
    """For one weight vector."""
    x, y = _center_values(x, weights), _center_values(y, weights)
    return ((weights * x * y).sum() / ((weights * x * x).sum() * (weights * y * y).sum()) ** 0.5).clip(-1, 1)


def _center_values(values: Array, weights: Array) -> Array:
    # Subtracting an included value makes a constant exactly zero, and scaling keeps the squares within range.
    is_included = weights > 0
    shifted = (values - values[is_included.argmax()]) * is_included
    scaled = shifted / abs(shifted).max()
    return scaled - (weights * scaled).sum() / weights.sum()


def compute_moments(x: Array, y: Array) -> Array:
    """Each item's terms of the sums in `compute_pearson`, with shape (item_count, 6)."""
    ones = np.ones(len(x))
    with np.errstate(invalid="ignore"):
        x, y = _center_values(x, ones), _center_values(y, ones)
    return np.stack([ones, x, y, x * x, y * y, x * y]).T


def compute_pearson(x: Array, y: Array, moments: Array, weights: Array) -> Array:
    if weights.ndim == 1:
        return compute_correlation(x, y, weights)
    # `einsum` does not start BLAS threads, which would compete with the other workers.
    count, sum_x, sum_y, sum_xx, sum_yy, sum_xy = np.einsum("bi,ik->kb", weights, moments)
    variance_x, variance_y = sum_xx - sum_x**2 / count, sum_yy - sum_y**2 / count
    scores = ((sum_xy - sum_x * sum_y / count) / (variance_x * variance_y) ** 0.5).clip(-1, 1)
    is_stable = (variance_x > _MIN_VARIANCE_RATIO * sum_xx) & (variance_y > _MIN_VARIANCE_RATIO * sum_yy)
    scores[~is_stable] = [compute_correlation(x, y, row) for row in weights[~is_stable]]
    return scores


def compute_spearman(x_dense_ranks: Array, y_dense_ranks: Array, weights: Array) -> Array:
    x, y = compute_ranks(x_dense_ranks, weights), compute_ranks(y_dense_ranks, weights)
    if weights.ndim == 1:
        return compute_correlation(x, y, weights)
    mean_rank = (weights.sum(1, keepdims=True) + 1) / 2
    x -= mean_rank
    y -= mean_rank
    sum_xx, sum_yy, sum_xy = (np.einsum("bi,bi,bi->b", weights, a, b) for a, b in ((x, x), (y, y), (x, y)))
    return (sum_xy / (sum_xx * sum_yy) ** 0.5).clip(-1, 1)


def compute_ranks(dense_ranks: Array, weights: Array) -> Array:
    """Ranks from 1, by counting. `dense_ranks` numbers the distinct values from 0, and ties get their mean rank."""
    ranks, dense_ranks = np.empty(weights.shape), np.ascontiguousarray(dense_ranks)
    for weight_row, rank_row in zip(np.atleast_2d(weights), np.atleast_2d(ranks), strict=True):
        counts = np.bincount(dense_ranks, weight_row)
        (counts.cumsum() - (counts - 1) / 2).take(dense_ranks, out=rank_row, mode="clip")  # "clip" avoids a buffer
    return ranks
