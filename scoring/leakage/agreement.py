"""Tests whether two sequences of search values agree so closely that one must be a copy of the other."""

import zlib

import numpy as np

from scoring.metrics import Array
from scoring.task_types.base import TaskType

MAX_MISMATCH_RATIO = 0.1  # relative to the errors of always guessing the most frequent value
MIN_EVIDENCE = 15  # values other than the most frequent one; fewer may agree by chance


def is_near_duplicate(task_type: TaskType, expected: Array, candidate: Array) -> bool:
    evidence = task_type.count_evidence(expected)
    return evidence >= MIN_EVIDENCE and task_type.count_mismatches(expected, candidate) <= MAX_MISMATCH_RATIO * evidence


def has_regular_order(task_type: TaskType, values: Array) -> bool:
    """Whether `values` is sorted or periodic, as an unrelated file may be too. Such an order compresses well."""
    groups = task_type.group_search_values(values)
    original_size, shuffled_size = (
        len(zlib.compress(np.diff(order).astype(np.uint8).tobytes(), wbits=-15))
        for order in (groups, np.random.default_rng(0).permutation(groups))
    )
    return original_size < 0.6 * shuffled_size
