"""Computes a metric for several runs on the same resamples of the items.

Items that the metric treats alike form a group. Drawing items with replacement is then one multinomial draw over the
groups, and its counts are the weights of one item from each group.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np
from scipy.sparse import issparse

from scoring.metrics import Array, BuiltInMetric, ItemMetric, ItemStatistics, Totals

_MAX_BATCH_ELEMENTS = 250_000  # so that memory does not grow with the number of resamples
_GROUP_DRAW_COST = 8  # drawing one group's count takes about as long as drawing this many items


def derive_grouping_columns(statistics: ItemStatistics) -> list[Array]:
    """Columns that are equal for equal rows. A sparse statistic becomes one random projection, whatever its width."""
    return [
        column
        for values in statistics.values()
        for column in ([values @ np.random.default_rng(0).random(values.shape[1])] if issparse(values) else values.T)
    ]


def group_equal_rows(columns: Sequence[Array]) -> tuple[Array, Array]:
    """The first row index and the size of each group, in the lexicographic order of `columns`."""
    keys = reduce(_append_column, columns, np.zeros(len(columns[0]), np.int64))
    _, first_rows, sizes = np.unique(keys, return_index=True, return_counts=True)
    return first_rows, sizes


def _append_column(keys: Array, column: Array) -> Array:
    """One integer for each pair of key and value, in the order of the pairs."""
    if column.dtype.kind not in "iu" or column.min() < -1 or column.max() >= 2**22:
        column = np.unique(column, return_inverse=True)[1]
    if keys.max() >= 2**40:  # renumber before the product overflows
        keys = np.unique(keys, return_inverse=True)[1]
    return keys * (int(column.max()) + 2) + column.astype(np.int64) + 1


def resample_scores(
    metric: BuiltInMetric, runs: Sequence[ItemStatistics], constants: Totals, sizes: Array, resamples: int, seed: int
) -> Array:
    """Scores with shape (runs, resamples), NaN where undefined. `runs` has a row for each group of `sizes` items."""
    width = max(len(sizes), *(values.shape[1] for run in runs for values in run.values()))
    batches = _draw_weights(sizes, resamples, max(1, _MAX_BATCH_ELEMENTS // width), seed)
    with np.errstate(all="ignore"):
        if isinstance(metric, ItemMetric):
            return np.hstack([[metric.formula(run, weights) for run in runs] for weights in batches])
        # Sparse products are fastest with the items on the first axis of contiguous weights.
        transposed_runs = [{name: values.T for name, values in run.items()} for run in runs]
        totals: Iterable[list[Totals]] = (
            [{name: (values @ weights).T for name, values in run.items()} for run in transposed_runs]
            for weights in (np.ascontiguousarray(batch.T) for batch in batches)
        )
        if metric.has_call_overhead:
            totals = [list(map(_concatenate_totals, zip(*totals, strict=True)))]
        return np.hstack([[metric.formula({**run, **constants}) for run in batch] for batch in totals])


def _concatenate_totals(batches: Sequence[Totals]) -> Totals:
    return {name: np.vstack([batch[name] for batch in batches]) for name in batches[0]}


def _draw_weights(sizes: Array, resamples: int, max_batch_size: int, seed: int) -> Iterator[Array]:
    """Batches of the number of items drawn from each group, with shape (batch_size, groups)."""
    rng, item_count, group_count = np.random.default_rng(seed), int(sizes.sum()), len(sizes)
    item_groups = np.repeat(np.arange(group_count), sizes) if group_count * _GROUP_DRAW_COST > item_count else None
    for start in range(0, resamples, max_batch_size):
        batch_size = min(max_batch_size, resamples - start)
        if item_groups is None:
            yield rng.multinomial(item_count, sizes / item_count, batch_size).astype(float)
            continue
        weights = np.empty((batch_size, group_count))
        for row in weights:
            draws = rng.integers(item_count, size=item_count)
            row[:] = np.bincount(item_groups[draws] if group_count < item_count else draws, minlength=group_count)
        yield weights
