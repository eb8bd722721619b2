"""Precision, recall and F1 from counts for each label."""

from collections.abc import Callable

from scoring.metrics import AdditiveMetric, Array, Totals
from scoring.metrics.totals import divide_or_zero


def compute_precision(totals: Totals) -> Array:
    return divide_or_zero(totals["true_positives"], totals["predicted"])


def compute_recall(totals: Totals) -> Array:
    return divide_or_zero(totals["true_positives"], totals["support"])


def compute_f1(totals: Totals) -> Array:
    return divide_or_zero(2 * totals["true_positives"], totals["predicted"] + totals["support"])


def compute_item_mean(totals: Totals, name: str) -> Array:
    """The mean over items of the row sums of the statistic `name`."""
    return totals[name].sum(-1) / totals["item_count"][..., 0]


def _average_labels(compute: Callable[[Totals], Array], totals: Totals, weights: Array = 1) -> Array:
    """Average over the labels of `average_over`, or else over those that occur in the gold."""
    mask = totals["is_selected"] if totals["is_selected"].any() else totals["support"] > 0
    return divide_or_zero((compute(totals) * weights * mask).sum(-1), (weights * mask).sum(-1))


def _compute_micro_f1(totals: Totals) -> Array:
    mask = totals["is_selected"] | ~totals["is_selected"].any()
    return compute_f1({name: (totals[name] * mask).sum(-1) for name in ("true_positives", "predicted", "support")})


MACRO_METRICS = (
    AdditiveMetric("macro_f1", "Macro F1", formula=lambda totals: _average_labels(compute_f1, totals)),
    AdditiveMetric(
        "macro_precision", "Macro precision", formula=lambda totals: _average_labels(compute_precision, totals)
    ),
    AdditiveMetric("macro_recall", "Macro recall", formula=lambda totals: _average_labels(compute_recall, totals)),
)
POOLED_METRICS = (
    AdditiveMetric("micro_f1", "Micro F1", formula=_compute_micro_f1),
    AdditiveMetric(
        "weighted_f1", "Weighted F1", formula=lambda totals: _average_labels(compute_f1, totals, totals["support"])
    ),
)
