"""Groups a gold's items by their values in the task's `slice_columns`, and scores each group."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from scoring.errors import InvalidFile
from scoring.evaluation import evaluate
from scoring.gold import Gold
from scoring.messages import format_examples, quote_text
from scoring.predictions import Predictions
from scoring.readers.archives import unpack_file
from scoring.readers.layout import find_named_columns
from scoring.readers.table import Table
from scoring.task import DEFAULT_LIMITS, Limits

MAX_SLICES = 500
MAX_VALUE_LENGTH = 100
MIN_SLICE_ITEMS = 30  # a score on fewer items reveals their labels

type Mask = NDArray[np.bool_]
type Indices = NDArray[np.int64]
type Slices = dict[str, Indices]  # `COLUMN:VALUE` to the indices of its items


def read_slices(content: bytes, gold: Gold, limits: Limits = DEFAULT_LIMITS) -> Slices:
    """`content` is the file of `gold`. Letter case is ignored, and an empty cell is in no slice of its column."""
    if not gold.task.slice_columns:
        return {}
    table = gold.task_type.read_gold_table(unpack_file(content, limits, []), limits)
    slices: Slices = {}
    rows = _find_item_rows(table, gold)
    for name in gold.task.slice_columns:
        if not (columns := find_named_columns(table, range(len(table.columns)), name)):
            header = f"Its columns are {format_examples(table.names, 10)}." if table.names else "It has no header."
            raise InvalidFile(f"The gold has no slice column {quote_text(name)}. {header}", "wrong columns")
        cells, spellings, groups = table.columns[columns[0]], dict[str, str](), defaultdict(list)
        for index, row in enumerate(rows):
            if value := "" if cells[row] is None else str(cells[row]).strip()[:MAX_VALUE_LENGTH]:
                groups[spellings.setdefault(value.casefold(), value)].append(index)
        if len(slices) + len(groups) > MAX_SLICES:
            raise InvalidFile(
                f"The slice column {quote_text(name)} has {len(groups):,} different values, and a gold can have "
                f"{MAX_SLICES} slices. Choose a column such as the language or the domain.",
                "wrong columns",
            )
        slices |= {f"{name}:{value}": np.array(groups[value]) for value in sorted(groups, key=str.casefold)}
    return slices


def _find_item_rows(table: Table, gold: Gold) -> Sequence[int]:
    """An item may have several rows, such as one for each reference. Its first row counts."""
    if gold.ids:
        for column in table.columns:
            first_rows = {str(cell).strip(): row for row, cell in reversed(list(enumerate(column)))}
            if first_rows.keys() == set(gold.ids):
                return [first_rows[item_id] for item_id in gold.ids]
    elif len(table) == gold.items:
        return range(gold.items)
    raise InvalidFile("Slices need a gold that is a table or JSON Lines, with a row for each item.", "wrong columns")


def build_slice_mask(gold: Gold, indices: Indices, subset: Mask | None = None) -> Mask:
    mask = np.zeros(gold.items, bool)
    mask[indices] = True if subset is None else subset[indices]
    return mask if gold.scored_mask is None else mask & gold.scored_mask


def evaluate_slices(
    gold: Gold, predictions: Predictions, slices: Slices, subset: Mask | None = None
) -> dict[str, dict[str, float | None]]:
    """Return the scores of each slice that has items in `subset`."""
    masks = ((name, build_slice_mask(gold, indices, subset)) for name, indices in slices.items())
    return {name: evaluate(gold, predictions, mask).scores for name, mask in masks if mask.any()}


def find_revealing_slices(slices: Slices, subset: Mask) -> set[str]:
    """Return the slices to hide, so that a difference of scores in `subset` isolates no small group of items."""
    columns: dict[str, Slices] = defaultdict(dict)
    for name, indices in slices.items():
        if len(included_indices := indices[subset[indices]]):
            columns[name.partition(":")[0]][name] = included_indices
    item_count, revealing_names = int(subset.sum()), set[str]()
    for column in columns.values():
        revealing_names |= _extend_hidden_slices(column, (), item_count)
    partitions = {key: _build_partition(column, revealing_names, subset) for key, column in columns.items()}
    for key, column in columns.items():
        overlapping_names = {
            name
            for other_key in partitions.keys() - {key}
            for name, indices in column.items()
            if 0 < _count_differing_items(indices, *partitions[other_key]) < MIN_SLICE_ITEMS
        }
        revealing_names |= _extend_hidden_slices(column, overlapping_names | revealing_names, item_count)
    return revealing_names


def _extend_hidden_slices(column: Slices, hidden_names: Collection[str], item_count: int) -> set[str]:
    """The whole score minus the visible slices' is the score of the remaining items, which must not be few either."""
    visible_names = [name for name in column if name not in hidden_names and len(column[name]) >= MIN_SLICE_ITEMS]
    visible_names.sort(key=lambda name: len(column[name]))
    if 0 < item_count - sum(len(column[name]) for name in visible_names) < MIN_SLICE_ITEMS:
        visible_names = visible_names[1:]
    return column.keys() - visible_names


def _build_partition(column: Slices, hidden_names: Collection[str], subset: Mask) -> tuple[Indices, Indices]:
    """Return each item's group and each group's size. Group 0 has the items that are in no visible slice."""
    groups = np.zeros(len(subset), np.int64)
    for group, name in enumerate(column.keys() - hidden_names, 1):
        groups[column[name]] = group
    return groups, np.bincount(groups[subset])


def _count_differing_items(indices: Indices, groups: Indices, group_sizes: Indices) -> int:
    """Return the number of items in which `indices` differs from the most similar union of groups."""
    overlaps = np.bincount(groups[indices], minlength=len(group_sizes))
    return int(np.minimum(overlaps, group_sizes - overlaps).sum())
