"""Matching labelled intervals, for the sequence and span task types."""

from dataclasses import dataclass

import numpy as np

from scoring.metrics.totals import Array, ItemStatistics, Totals, count_pairs, divide_or_zero

OFFSET_BITS = 30  # the readers' limits keep (item, label, offset) within an int64


@dataclass(frozen=True)
class Entities:
    """Parallel int64 arrays. `ends` are exclusive."""

    items: Array
    starts: Array
    ends: Array
    labels: Array

    def encode_bounds(self, label_count: int = 0) -> tuple[Array, Array]:
        """Starts and ends on one axis, where each item (and each label, given `label_count`) has its own range."""
        groups = self.items * label_count + self.labels if label_count else self.items
        return groups << OFFSET_BITS | self.starts, groups << OFFSET_BITS | self.ends


def _find_equal(entities: Entities, others: Entities, label_count: int = 0) -> Array:
    starts = np.concatenate([entities.encode_bounds(label_count)[0], others.encode_bounds(label_count)[0]])
    keys = np.unique(starts, return_inverse=True)[1] << OFFSET_BITS | np.concatenate([entities.ends, others.ends])
    other_keys = np.append(np.sort(keys[len(entities.items) :]), np.iinfo(np.int64).max)
    keys = keys[: len(entities.items)]
    return other_keys[other_keys.searchsorted(keys)] == keys


def _find_overlapping(entities: Entities, others: Entities, label_count: int = 0) -> Array:
    (starts, ends), (other_starts, other_ends) = entities.encode_bounds(label_count), others.encode_bounds(label_count)
    order = other_starts.argsort()
    max_ends = np.append(-1, np.maximum.accumulate(other_ends[order]))
    return max_ends[other_starts[order].searchsorted(ends)] > starts


def compute_entity_statistics(gold: Entities, predicted: Entities, item_count: int, label_count: int) -> ItemStatistics:
    """Counts by label. Each gold entity is in `true_positives` or in the first error category that applies."""
    shape = item_count, label_count
    categories = {
        "true_positives": _find_equal(gold, predicted, label_count),
        "type_errors": _find_equal(gold, predicted),
        "boundary_errors": _find_overlapping(gold, predicted, label_count),
        "boundary_and_type_errors": _find_overlapping(gold, predicted),
        "missed": np.ones(len(gold.items), bool),
    }
    category_indices = np.argmax(list(categories.values()), axis=0)
    is_spurious = ~_find_overlapping(predicted, gold)
    return {
        name: count_pairs(gold.items[category_indices == index], gold.labels[category_indices == index], shape)
        for index, name in enumerate(categories)
    } | {
        "support": count_pairs(gold.items, gold.labels, shape),
        "predicted": count_pairs(predicted.items, predicted.labels, shape),
        "spurious": count_pairs(predicted.items[is_spurious], predicted.labels[is_spurious], shape),
    }


def compute_precision(totals: Totals) -> Array:
    return divide_or_zero(totals["true_positives"].sum(-1), totals["predicted"].sum(-1))


def compute_recall(totals: Totals) -> Array:
    return divide_or_zero(totals["true_positives"].sum(-1), totals["support"].sum(-1))


def compute_micro_f1(totals: Totals) -> Array:
    return divide_or_zero(2 * totals["true_positives"].sum(-1), (totals["predicted"] + totals["support"]).sum(-1))


def compute_label_f1(totals: Totals) -> Array:
    return divide_or_zero(2 * totals["true_positives"], totals["predicted"] + totals["support"])


def compute_macro_f1(totals: Totals) -> Array:
    """Over the labels that occur on either side, as in seqeval."""
    return divide_or_zero(compute_label_f1(totals).sum(-1), (totals["predicted"] + totals["support"] > 0).sum(-1))
