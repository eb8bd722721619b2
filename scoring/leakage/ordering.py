"""Golds whose order follows their labels. Such an order identifies no gold, and it reveals the labels."""

import hashlib
from collections.abc import Sequence

import numpy as np

from scoring.gold import Gold
from scoring.leakage.agreement import has_regular_order
from scoring.readers.ids import get_natural_sort_key
from scoring.readers.table import matches_majority
from scoring.task_types.base import TaskType, Values

MAX_CHANGE_RATIO = 0.2  # label changes between adjacent rows, relative to those of a random order
MIN_EXPECTED_CHANGES = 4  # with fewer, a random order is often sorted
MIN_RANK_CORRELATION = 0.9


def is_sorted_by_label(task_type: TaskType, values: Values) -> bool:
    """A few rows may be out of order. Numeric values count as sorted if one target rises or falls throughout."""
    if task_type.is_continuous:
        return len(values) >= 10 and any(map(is_monotonic, task_type.split_targets(values)))
    groups = task_type.group_search_values(task_type.get_search_values(values))
    counts = np.bincount(groups)
    min_changes = len(counts) - 1
    expected = len(groups) - (counts**2).sum() / len(groups) - min_changes
    changes = np.count_nonzero(np.diff(groups)) - min_changes
    return bool(expected >= MIN_EXPECTED_CHANGES and changes <= MAX_CHANGE_RATIO * expected)


def is_monotonic(values: Values) -> bool:
    ranks = np.unique(values, return_inverse=True)[1]
    return bool(ranks.any() and abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > MIN_RANK_CORRELATION)


def is_predictable(task_type: TaskType, values: Values) -> bool:
    """Whether an unrelated data set could have the same sequence of labels."""
    if task_type.is_continuous:
        return False
    return is_sorted_by_label(task_type, values) or has_regular_order(task_type, task_type.get_search_values(values))


def are_identifiers(cells: Sequence[str]) -> bool:
    """Whether `cells` are unique single words. Unique texts do not count: they cannot be compared with a gold's ids."""
    return (
        bool(cells) and len(set(cells)) == len(cells) and matches_majority(lambda cell: len(cell.split()) == 1, cells)
    )


def find_ambiguous_fingerprints(gold: Gold) -> set[str]:
    """Those of `gold.fingerprints` that a data set with other ids may share, since they leave the ids out."""
    if not (gold.ids and are_identifiers(gold.ids)):
        return set()
    by_id = {gold.fingerprint} if is_predictable(gold.task_type, gold.values_sorted_by_id) else set()
    return by_id | (gold.fingerprints - {gold.fingerprint} if is_predictable(gold.task_type, gold.values) else set())


def compute_fingerprint(gold: Gold) -> str:
    """`gold.fingerprint`, extended by the ids where it is ambiguous without them."""
    if gold.fingerprint not in find_ambiguous_fingerprints(gold):
        return gold.fingerprint
    return hashlib.sha256(
        "\n".join([gold.fingerprint, *sorted(map(get_natural_sort_key, gold.ids or ()))]).encode()
    ).hexdigest()


def have_distinct_items(first: Gold, second: Gold) -> bool:
    """Whether the ids differ, and equal labels in equal rows would be explained by the order alone."""
    if not (find_ambiguous_fingerprints(first) and find_ambiguous_fingerprints(second)):
        return False
    first_ids, second_ids = (set(map(get_natural_sort_key, gold.ids or ())) for gold in (first, second))
    return 2 * len(first_ids & second_ids) < min(first.items, second.items)
