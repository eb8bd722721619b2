"""Finds an inexact copy of a gold in a table: reordered, truncated, partly corrected, or among other data."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from scoring.gold import Gold
from scoring.leakage.agreement import has_regular_order, is_near_duplicate
from scoring.metrics import Array
from scoring.readers.table import Table

WINDOW_COUNT = 4  # a quarter of the gold counts as a leak
MIN_WINDOW_SIZE = 60
MAX_KEY_COLUMNS = 3  # a data frame's index, the ids and the texts


class Alignment(NamedTuple):
    item_indices: Array
    row_indices: Array
    is_certain: bool = False  # false if the rows may be other items, such as training data with the same numbering


class GoldMatcher:
    """A gold with the keys that identify its items: its ids, and the test texts if they are available."""

    def __init__(self, gold: Gold, texts: Sequence[str] = ()) -> None:
        self.gold, self.texts = gold, texts
        item_count = len(gold.scored_values)
        self.window_size = max(item_count // WINDOW_COUNT, min(item_count * 3 // 4, MIN_WINDOW_SIZE), 1)
        self.index_by_key = {key.strip(): index for keys in (texts, gold.ids or ()) for index, key in enumerate(keys)}
        self.targets = list(map(gold.task_type.get_search_values, gold.values_by_target))

    @cached_property
    def has_sequential_ids(self) -> bool:
        """Whether the ids are consecutive, such as 0, 1, 2 or t1, t2, t3."""
        ids = self.gold.ids or ()
        numbers = [int(match[1]) for item_id in ids if (match := re.fullmatch(r"\D*(\d{1,9})", item_id))]
        return bool(numbers) and len(numbers) == len(ids) > max(numbers) - min(numbers)

    def matches_table(self, table: Table) -> bool:
        if self.gold.task_type.has_unaligned_copy(table, self.gold.schema, self.gold.values):
            return True
        if len(table) < self.window_size:
            return False
        alignments = [*self._align_by_key(table), *self._align_by_position(table)]
        if (mask := self.gold.scored_mask) is not None:
            alignments = [
                Alignment(items[mask[items]], rows[mask[items]], is_certain) for items, rows, is_certain in alignments
            ]
        return any(
            self._matches_values(expected[item_indices], candidate[row_indices], is_certain)
            for candidate in self.gold.task_type.iter_search_candidates(table)
            for expected in self.targets
            for item_indices, row_indices, is_certain in alignments
        )

    def _align_by_position(self, table: Table) -> Iterator[Alignment]:
        """From the first row, with an offset of one for a header, and from the last row."""
        for offset in {-1, 0, 1, len(table) - self.gold.items}:
            item_indices = np.arange(max(0, -offset), min(self.gold.items, len(table) - offset))
            yield Alignment(item_indices, item_indices + offset)

    def _align_by_key(self, table: Table) -> Iterator[Alignment]:
        key_counts = [len(self.index_by_key.keys() & cells) for cells in table.columns] if self.index_by_key else []
        for column in np.argsort(key_counts)[-MAX_KEY_COLUMNS:]:
            if key_counts[column] >= self.window_size:
                indices = np.fromiter(
                    map(self.index_by_key.get, table.columns[column], repeat(-1)), np.intp, len(table)
                )
                rows = np.flatnonzero(indices >= 0)
                rows = rows[indices[rows].argsort()]
                yield Alignment(indices[rows], rows, len(rows) > 0.9 * len(table) and not self.has_sequential_ids)

    def _matches_values(self, expected: Array, candidate: Array, is_certain: bool) -> bool:
        task_type, size = self.gold.task_type, self.window_size
        expected, candidate = task_type.select_answered(expected, candidate)
        if len(expected) < size:
            return False
        if is_certain and is_near_duplicate(task_type, expected, candidate):
            return True
        # Windows are compared too, because a missing line shifts all later rows.
        starts = {*range(0, len(expected) - size, size), len(expected) - size}
        return any(
            is_near_duplicate(task_type, expected[window], candidate[window])
            and not has_regular_order(task_type, expected[window])
            for window in [slice(None), *(slice(start, start + size) for start in starts)]
        )
