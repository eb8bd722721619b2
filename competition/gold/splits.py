"""Computes the masks of the public and private items, without the excluded items."""

import hashlib
import re

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from competition.models import ScoringVersion, Split, StoredFile
from scoring import Gold
from scoring.errors import UserError, prefix_errors
from scoring.readers.archives import unpack_file
from scoring.readers.formats import read_table
from scoring.readers.ids import IdIndex
from scoring.readers.table import ParseContext
from scoring.slices import Slices, find_revealing_slices, read_slices

ID_LIKE = re.compile(r"[^\s\d]*\d\S*")


type Splits = dict[Split, NDArray[np.bool_] | None]  # each split's item mask; None selects all items


def compute_splits(scoring: ScoringVersion, gold: Gold) -> Splits:
    """The private items are drawn from the whole gold, so an exclusion moves no item to the other split."""
    if not (scoring.split_rule or scoring.excluded_items) and gold.scored_mask is None:
        return {Split.PUBLIC: None}
    included = np.ones(gold.items, bool) if gold.scored_mask is None else gold.scored_mask.copy()
    included[find_excluded_rows(scoring, gold)] = False
    masks = {Split.PUBLIC: included}
    if scoring.split_rule:
        private = compute_private_mask(scoring, gold)
        masks = {Split.PUBLIC: included & ~private, Split.PRIVATE: included & private}
    for split, mask in masks.items():
        if not mask.any():
            raise UserError(f"The excluded items leave no {f'{split} ' if scoring.split_rule else ''}item to score.")
    return {**masks}


def read_stored_slices(file: StoredFile, gold: Gold) -> Slices:
    if not gold.task.slice_columns:
        return {}
    with prefix_errors(file.name):
        return read_slices(file.read(), gold, settings.FILE_LIMITS)


def describe_slices(scoring: ScoringVersion, gold: Gold) -> list[tuple[str, dict[Split, tuple[int, bool]]]]:
    """Return the value of `ScoringVersion.slices`."""
    slices, splits = read_stored_slices(scoring.gold, gold), compute_splits(scoring, gold)
    masks = {split: np.ones(gold.items, bool) if mask is None else mask for split, mask in splits.items()}
    revealing_names = {split: find_revealing_slices(slices, mask) for split, mask in masks.items()}
    return [
        (name, {split: (int(mask[rows].sum()), name in revealing_names[split]) for split, mask in masks.items()})
        for name, rows in slices.items()
    ]


def get_item_ids(gold: Gold) -> list[str]:
    return gold.ids or [str(row) for row in range(1, gold.items + 1)]


def find_excluded_rows(scoring: ScoringVersion, gold: Gold) -> list[int]:
    """Row indices, ascending and without duplicates."""
    id_index, rows = IdIndex(get_item_ids(gold)), set()
    for item_id in scoring.excluded_items:
        if (row := id_index.find_index(item_id)) is None:
            expected = "one of its ids" if gold.ids else f"a row number from 1 to {gold.items}"
            raise UserError(
                f"The excluded item {item_id[:40]!r} is not in {scoring.gold}. "
                f"Each line of the excluded items must be {expected}."
            )
        rows.add(row)
    return sorted(rows)


def normalize_excluded_items(scoring: ScoringVersion, gold: Gold) -> list[str]:
    """In the gold's spelling and order, so that equal exclusions compare equal and their length is the item count."""
    if not scoring.excluded_items:
        return []
    ids = get_item_ids(gold)
    return [ids[row] for row in find_excluded_rows(scoring, gold)]


def compute_private_mask(scoring: ScoringVersion, gold: Gold) -> NDArray[np.bool_]:
    ids = get_item_ids(gold)
    mask = np.zeros(gold.items, bool)
    mask[read_private_rows(scoring, ids) if scoring.private_file else sample_private_rows(scoring, ids)] = True
    if mask.all() or not mask.any():
        raise UserError("The split must leave at least one public item and one private item.")
    return mask


def sample_private_rows(scoring: ScoringVersion, ids: list[str]) -> list[int]:
    """Sort by a hash of seed and id, so that the sample is independent of library versions and gold order."""
    hashes = [hashlib.sha256(f"{scoring.private_seed} {id_}".encode()).digest() for id_ in ids]
    return sorted(range(len(ids)), key=hashes.__getitem__)[: round((scoring.private_share or 0) * len(ids))]


def read_private_rows(scoring: ScoringVersion, ids: list[str]) -> list[int]:
    assert scoring.private_file
    id_index, limits = IdIndex(ids), settings.FILE_LIMITS
    context = ParseContext(lambda cell: id_index.find_index(cell) is not None, id_column="none")
    content = unpack_file(scoring.private_file.read(), limits, context.notes)
    table = read_table(content, context, limits).drop_empty_rows()
    advice = "List one private item a line: its id or, for a gold without ids, its row number from 1."
    if len(table.columns) > 1:
        raise UserError(f"{scoring.private_file} has several columns. {advice}")
    # A first line of 0 must not be skipped as a title: every other row would be off by one.
    cells = [text for _, text in table.skipped_lines if ID_LIKE.fullmatch(text)] + list(table.columns[0])
    rows = [row for cell in cells if (row := id_index.find_index(cell)) is not None]
    if len(rows) < len(cells):
        unknown = next(cell for cell in cells if id_index.find_index(cell) is None)
        raise UserError(f"{scoring.private_file} lists {unknown[:40]!r}, which is not in the gold. {advice}")
    return rows
