"""The selectable metrics of classification, multi-label classification and regression."""

from scoring.lazy_imports import np
from scoring.metrics.totals import Array, ItemStatistics, Totals, build_mean_statistics, divide_or_nan, divide_or_zero


def compute_mcc(true_positives: Array, predicted: Array, support: Array) -> Array:
    """From counts of shape (..., label_count). Items without an answer are one more predicted class."""
    true_positives, predicted, support = (np.asarray(row, float) for row in (true_positives, predicted, support))
    item_count = support.sum(-1)
    covariance = true_positives.sum(-1) * item_count - np.vecdot(predicted, support)
    predicted_variance = item_count**2 - np.vecdot(predicted, predicted) - (item_count - predicted.sum(-1)) ** 2
    return divide_or_zero(covariance, np.sqrt(predicted_variance * (item_count**2 - np.vecdot(support, support))))


def compute_cohen_kappa(true_positives: Array, predicted: Array, support: Array) -> Array:
    item_count, expected_matches = support.sum(-1), np.vecdot(predicted, support)
    return divide_or_nan(true_positives.sum(-1) * item_count - expected_matches, item_count**2 - expected_matches)


def compute_ordinal_statistics(gold_indices: Array, predicted_indices: Array) -> ItemStatistics:
    """The indices are positions in the ordered list of labels."""
    gold, predicted = np.asarray(gold_indices, float), np.asarray(predicted_indices, float)
    moments = [np.ones_like(gold), gold, predicted, gold**2 + predicted**2, (gold - predicted) ** 2]
    return {"ordinal_moments": np.column_stack(moments)}


def compute_quadratic_kappa(totals: Totals) -> Array:
    item_count, gold, predicted, squares, squared_errors = np.moveaxis(totals["ordinal_moments"], -1, 0)
    return 1 - divide_or_nan(item_count * squared_errors, item_count * squares - 2 * gold * predicted)


def compute_multilabel_statistics(gold: Array, predicted: Array) -> ItemStatistics:
    """`sample_f1` and `exact_match`, from 0/1 arrays (item_count, label_count). Two empty sets have an F1 of 0."""
    overlaps, sizes = (gold * predicted).sum(1), gold.sum(1) + predicted.sum(1)
    return build_mean_statistics(sample_f1=divide_or_zero(2 * overlaps, sizes), exact_match=2 * overlaps == sizes)


def compute_kendall(gold: Array, predicted: Array, weights: Array) -> Array:
    """Tau-b of two vectors. `weights` are whole numbers, with shape (..., item_count)."""
    from scipy.stats import kendalltau  # slow to import

    def compute_tau(counts: Array) -> float:
        if counts.sum() < 2:
            return np.nan
        return float(kendalltau(gold.repeat(counts), predicted.repeat(counts)).statistic)

    return np.apply_along_axis(compute_tau, -1, weights.astype(np.intp))


def compute_r2(gold: Array, predicted: Array, weights: Array) -> Array:
    """Of two vectors, with `weights` of shape (..., item_count); NaN for a constant gold."""
    shifted = gold - gold[weights.argmax(-1)][..., None]  # a constant becomes exactly zero
    deviations = shifted - divide_or_nan(np.vecdot(weights, shifted), weights.sum(-1))[..., None]
    return 1 - divide_or_nan(weights @ (gold - predicted) ** 2, np.vecdot(weights, deviations**2))
