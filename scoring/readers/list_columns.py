"""Values that span several columns: one label in each, or a 0 or 1 for each label."""

import re

from scoring.errors import InvalidFile
from scoring.messages import quote_text
from scoring.readers.column_names import is_auxiliary_name
from scoring.readers.ids import parse_row_numbers
from scoring.readers.label_matching import NUMBER
from scoring.readers.table import BOOLEAN_LITERALS, Column, ParseContext, Table, matches_majority, sample_cells

_NUMBERED_NAME = re.compile(r"(\D*?)[ _.-]?(\d{0,6})")
_LABEL_SEPARATOR = re.compile(r"[\x1f,;| ]")
_SMALL_ROW_COUNT = 20


def has_leading_ids(table: Table, context: ParseContext) -> bool:
    """Whether the first column contains ids, rather than the first label of each list."""
    first, other_columns = table.columns[0], table.columns[1:]
    if table.names and not table.get_name(0):
        return True
    if context.allows_multi_hot and _are_flags(first):
        return False
    nonempty_cells = list(filter(None, first))
    if table.separator != "," and any("," in cell for column in other_columns for cell in sample_cells(column)):
        return not any("," in cell for cell in nonempty_cells)  # the commas separate labels, not columns
    if not context.allows_any_label:
        return not all(map(context.is_value, sample_cells(first)))
    distinct = set(nonempty_cells)
    if len(distinct) < 0.9 * len(nonempty_cells) or not any(map(any, other_columns)):
        return False
    labels = {label for column in other_columns for cell in set(column) for label in _LABEL_SEPARATOR.split(cell)}
    if 2 * len(distinct & labels) >= len(distinct):
        return bool(parse_row_numbers(nonempty_cells)) and len(nonempty_cells) > _SMALL_ROW_COUNT
    return (
        bool(table.names)
        or len(nonempty_cells) > _SMALL_ROW_COUNT
        or all(re.search(r"\d", cell) for cell in nonempty_cells)
    )


def find_list_columns(table: Table, candidates: list[int], context: ParseContext) -> list[int]:
    """The indices of the value columns in order, or [] if the value is in one column."""
    if len(candidates) < 2 or not context.allows_lists:
        return []
    if context.allows_multi_hot and (flags := _find_flag_columns(table, candidates, context)):
        return flags
    if table.names:
        return _find_numbered_columns(table, candidates, context)
    if table.has_extra_cells or (context.allows_any_label and candidates[0] == 0):
        return candidates
    if context.allows_any_label:  # `t1,joy,love` is an id and a list, and `t1<tab>en<tab>joy` is a table
        is_list = table.separator in (",", " ")
        return [column for column in candidates if is_list and not _is_text(table.columns[column])]
    first = next((column for column in candidates if _can_hold_labels(table.columns[column], context)), candidates[-1])
    if not context.allows_multi_hot and table.columns[first][0].startswith("__label__"):  # fastText output
        return [
            column for column in candidates if matches_majority(lambda cell: "__label__" in cell, table.columns[column])
        ]
    return [column for column in candidates if column >= first]


def _find_flag_columns(table: Table, candidates: list[int], context: ParseContext) -> list[int]:
    """Includes columns with invalid cells, so that they are rejected and not ignored."""
    numeric = [column for column in candidates if matches_majority(NUMBER.fullmatch, table.columns[column])]
    flags = [column for column in candidates if _are_flags(table.columns[column])]
    if len(flags) < 2 and not context.allows_any_label:
        flags = [column for column in numeric if context.is_value(table.get_name(column))]
    if len(flags) < 2:
        return []
    return [column for column in candidates if flags[0] <= column <= flags[-1] or column in numeric]


def _find_numbered_columns(table: Table, candidates: list[int], context: ParseContext) -> list[int]:
    """The columns `label_1`, `label_2`, ... sorted by number. An unnumbered `label` is first."""
    numbers_by_prefix: dict[str, dict[int, int]] = {}
    for column in candidates:
        match = _NUMBERED_NAME.fullmatch(table.get_name(column))
        if match and not is_auxiliary_name(match[1]) and _can_hold_labels(table.columns[column], context):
            numbers_by_prefix.setdefault(match[1].casefold(), {})[column] = int(match[2] or -1)
    numbers = max(numbers_by_prefix.values(), key=len, default={})
    columns = sorted(numbers, key=numbers.__getitem__)
    if len(columns) > 1 and numbers[columns[0]] > 1:
        name = quote_text(table.get_name(columns[0]))
        raise InvalidFile(f"The labels start in the column {name}. Put valid labels in the first.", "wrong columns")
    if len(columns) > 1 and numbers[columns[0]] < 0 and numbers[columns[1]] < 2 and not context.allows_multi_hot:
        return columns[1:]  # `label` beside `label_1` is not part of the ranking
    return columns if len(columns) > 1 else []


def _is_text(cells: Column) -> bool:
    return matches_majority(lambda cell: " " in cell, cells) and len(set(sample_cells(cells))) > 0.9 * len(
        sample_cells(cells)
    )


def _can_hold_labels(cells: Column, context: ParseContext) -> bool:
    return not any(cells) or matches_majority(context.is_value, cells)


def _are_flags(cells: Column) -> bool:
    sample = sample_cells(cells)
    return bool(sample) and sum(cell.lower() in BOOLEAN_LITERALS for cell in sample) >= 0.9 * len(sample)
