"""Detection of a gold's id column and value columns."""

import re

from scoring.errors import InvalidFile
from scoring.messages import format_count, format_examples, quote_text
from scoring.readers.column_names import (
    is_column_name,
    is_id_name,
    is_id_or_measure_name,
    is_index_name,
    is_label_name,
    is_value_name,
)
from scoring.readers.ids import parse_row_numbers
from scoring.readers.label_matching import NUMBER, split_id_and_label
from scoring.readers.layout import (
    Layout,
    are_row_numbers,
    build_ambiguity_error,
    can_hold_values,
    describe_decimal_comma,
    filter_by_name,
    format_column,
    is_fractional,
    is_id_or_index,
    list_named_id_columns,
    resolve_column,
    validate_decimal_comma,
)
from scoring.readers.list_columns import find_list_columns, has_leading_ids
from scoring.readers.table import Column, ParseContext, Table, matches_majority
from scoring.task import LAST_COLUMN

_DECIMAL_ID = re.compile(r"\d+(\.\d+)?")
_SMALL_ROW_COUNT = 10
_MAX_PLACEHOLDERS = 3  # distinct non-numeric cells in a target column, such as "-" and "?"


def detect_gold_layout(table: Table, context: ParseContext) -> Layout:
    """The first column is the id and the others are candidates for the value, unless options or names decide."""
    width, slice_columns = len(table.columns), context.list_slice_columns(table)
    columns = [column for column in range(width) if column not in slice_columns]
    if not columns:
        raise InvalidFile("The gold has only slice columns. Add a column with the values.", "wrong columns")
    if len(columns) == 1 and not context.value_columns:
        return Layout(width, None, columns, table.get_name(columns[0]))
    selected = _get_selected_columns(table, context)
    id_column = _find_gold_id_column(table, context, selected + slice_columns)
    other_columns = [column for column in columns if column != id_column]
    value_columns = (
        selected
        or find_list_columns(table, other_columns, context)
        or _find_value_columns(table, other_columns, context)
    )
    if id_column in value_columns:
        raise InvalidFile("The id column and the value column are the same. Choose two columns.", "wrong columns")
    if not set(slice_columns).isdisjoint(value_columns):
        raise InvalidFile("A slice column cannot hold the values. Choose another column.", "wrong columns")
    if len(columns) > 2 and len(value_columns) == 1:
        context.notes.append(f"Read the values from column {format_column(table, value_columns[0])}.")
    if id_column is not None and not (context.id_column or context.value_column):
        _validate_gold_id_column(table, id_column, value_columns, context)
    names = tuple(table.select_columns(value_columns).names) if len(value_columns) > 1 else ()
    if context.value_columns or (context.is_numeric and len(value_columns) > 1):
        names = tuple(table.get_name(column) or str(column + 1) for column in value_columns)
        if len(set(map(str.casefold, names))) < len(names):
            raise InvalidFile(
                f"The targets {format_examples(names, 10)} repeat a name. Give each target once.", "wrong columns"
            )
        context.notes.append(
            f"Each score is the mean over {format_count(len(names), 'target')}: {format_examples(names, 20)}."
        )
    if id_column == 0 and context.allows_lists and not table.names:
        _detect_labels_in_ids(table, context)
    id_name = "" if id_column is None else table.get_name(id_column)
    value_name = table.get_name(value_columns[0])
    return Layout(width, id_column, value_columns, value_name, names, id_name, tuple(context.ambiguities))


def _detect_labels_in_ids(table: Table, context: ParseContext) -> None:
    """In `t1:joy,love`, the first cell is either an id, or an id and the first label."""
    if not matches_majority(split_id_and_label, table.columns[0]):
        return
    labels = {word for column in table.columns[1:] for cell in set(column) for word in re.split(r"[\s,;|]", cell)}
    for cell in filter(split_id_and_label, table.columns[0]):
        label = split_id_and_label(cell)[1]
        if not label.isdecimal() and (label in labels if context.allows_any_label else context.is_value(label)):
            context.ambiguities.append(
                f"{quote_text(cell)} could be an id, or an id and a label. "
                "Separate ids from labels with a tab, or add a header line."
            )
            return


def _get_selected_columns(table: Table, context: ParseContext) -> list[int]:
    if context.value_column in ("", LAST_COLUMN):
        return sorted(resolve_column(table, selector) for selector in context.value_columns)
    return [resolve_column(table, context.value_column)]


def _find_value_columns(table: Table, other_columns: list[int], context: ParseContext) -> list[int]:
    if context.value_column == LAST_COLUMN:
        value = _find_gold_value_column(table, other_columns, context)
        if context.is_numeric and value - 1 in other_columns and (message := describe_decimal_comma(table, value)):
            context.ambiguities.append(f"{message} For two numbers, you can also set the value column to {value + 1}.")
        return [value]
    candidates = [column for column in other_columns if not is_id_or_index(table, column)]
    if context.is_numeric:
        return _find_targets(table, candidates, context) or [_find_gold_value_column(table, other_columns, context)]
    value = _find_gold_value_column(table, other_columns, context)
    alternatives = [column for column in candidates if column != value and _can_hold_labels(table, column, context)]
    if is_label_name(table.get_name(value)):
        alternatives = filter_by_name(table, alternatives, is_label_name)
    if alternatives:
        raise build_ambiguity_error(table, sorted([*alternatives, value]), "Set the value column.")
    return [value]


def _find_targets(table: Table, candidates: list[int], context: ParseContext) -> list[int]:
    """Every numeric column, unless one is named like a value."""
    numeric_columns = [column for column in candidates if _is_target(table.columns[column], context)]
    named_columns = filter_by_name(table, numeric_columns, is_value_name)
    if len(named_columns) > 1:
        raise build_ambiguity_error(
            table, named_columns, "Set the value column, or the value columns for several targets."
        )
    if named_columns:
        return named_columns
    for column in numeric_columns[1:]:
        validate_decimal_comma(table, column)
    for column in filter_by_name(table, numeric_columns, is_id_or_measure_name):
        if _is_unique(table.columns[column]) and not is_fractional(table.columns[column]):
            raise InvalidFile(
                f"The column {format_column(table, column)} could hold ids or a target. Set the value columns.",
                "ambiguous file",
            )
    return numeric_columns


def _is_target(cells: Column, context: ParseContext) -> bool:
    """Includes numbers among placeholders such as "-", so that the column is rejected and not ignored."""
    if matches_majority(context.is_value, cells):
        return True
    distinct_cells = set(cells) - {""}
    number_count = sum(map(bool, map(NUMBER.fullmatch, distinct_cells)))
    placeholders = (cell for cell in distinct_cells if not NUMBER.fullmatch(cell))
    return 0 < number_count >= len(distinct_cells) - _MAX_PLACEHOLDERS and not any(" " in cell for cell in placeholders)


def _is_unique(cells: Column) -> bool:
    nonempty_cells = list(filter(None, cells))
    return len(set(nonempty_cells)) == len(nonempty_cells)


def _can_hold_labels(table: Table, column: int, context: ParseContext) -> bool:
    """False for free text, for a constant such as the language, and for unique values such as timestamps."""
    cells = list(filter(None, table.columns[column]))
    distinct_count = len(set(cells))
    is_unique = distinct_count > 0.9 * len(cells) and (
        len(cells) > _SMALL_ROW_COUNT or matches_majority(lambda cell: " " in cell, cells)
    )
    return distinct_count > 1 and not is_unique and can_hold_values(table, column, context)


def _can_be_target(table: Table, id_column: int, value_columns: list[int]) -> bool:
    name, cells = table.get_name(id_column), table.columns[id_column]
    if not name:
        return is_fractional(cells)
    is_named = is_column_name(name) or is_value_name(table.get_name(value_columns[0]))
    return not is_named and matches_majority(NUMBER.fullmatch, cells) and not are_row_numbers(cells)


def _validate_gold_id_column(table: Table, id_column: int, value_columns: list[int], context: ParseContext) -> None:
    if context.is_numeric and not context.value_columns and _can_be_target(table, id_column, value_columns):
        raise _build_id_or_target_error(table, id_column)
    if not (
        table.names
        and is_index_name(table.get_name(id_column))
        and (index := parse_row_numbers(table.columns[id_column]))
    ):
        return
    for column in sorted(set(range(len(table.columns))) - {id_column, *value_columns}):
        if parse_row_numbers(table.columns[column]) not in (None, index) and not is_index_name(table.get_name(column)):
            titles = f"{format_column(table, id_column)} and {format_column(table, column)}"
            raise InvalidFile(f"The columns {titles} could each hold the ids. Set the id column.", "ambiguous file")


def _list_regression_id_candidates(table: Table, columns: list[int]) -> list[int]:
    """Exclude from `columns` those that are targets. A first column like `2101.00123` may be either."""
    has_leading_id = bool(table.get_name(0)) and not is_column_name(table.get_name(0))
    candidates = []
    for column in columns:
        name, cells = table.get_name(column), table.columns[column]
        if is_id_or_measure_name(name) or is_index_name(name):
            is_target = is_fractional(cells) or (column > 0 and has_leading_id and is_id_or_measure_name(name))
        else:
            is_target = not is_id_name(name) and is_fractional(cells)
        if not is_target:
            candidates.append(column)
    if 0 in candidates or 0 not in columns or list_named_id_columns(table, candidates):
        return candidates
    if has_leading_id and _can_be_decimal_ids(table.columns[0]):
        if not (table.has_positional_columns and is_value_name(table.names[-1])):
            raise _build_id_or_target_error(table, 0)
        return [0]
    return candidates


def _can_be_decimal_ids(cells: Column) -> bool:
    """False for repeated or signed numbers, and for numbers from 0 to 1."""
    ids = list(filter(None, cells))
    return _is_unique(ids) and all(map(_DECIMAL_ID.fullmatch, ids)) and max(map(float, ids)) > 1


def _build_id_or_target_error(table: Table, column: int) -> InvalidFile:
    return InvalidFile(
        f"The column {format_column(table, column)} could hold ids or a target. "
        f"Set the id column to {column + 1} or 'none'.",
        "ambiguous file",
    )


def _find_gold_id_column(table: Table, context: ParseContext, selected: list[int]) -> int | None:
    if context.id_column.casefold() == "none":
        return None
    if context.id_column:
        return resolve_column(table, context.id_column)
    columns = [column for column in range(len(table.columns)) if column not in selected]
    if context.is_numeric and not context.value_column and table.names:
        columns = _list_regression_id_candidates(table, columns)
    if named_columns := list_named_id_columns(table, columns):
        return named_columns[0]
    if not columns or (table.has_positional_columns and 0 not in (*columns, *selected)):  # the first column is a target
        return None
    if context.allows_lists and not has_leading_ids(table, context):
        return None
    if table.has_positional_columns and (not table.names or is_column_name(table.names[-1])):
        return columns[0]
    non_label_columns = [column for column in columns if not is_label_name(table.get_name(column))]
    if not table.has_positional_columns:  # skip fractional columns, such as a confidence
        return next((column for column in non_label_columns if not is_fractional(table.columns[column])), None)
    return (non_label_columns or columns)[0]


def _find_gold_value_column(table: Table, other_columns: list[int], context: ParseContext) -> int:
    """The last column, unless it cannot hold values. Another column named like "label" makes the choice ambiguous."""
    last = other_columns[-1]
    valid_columns = [column for column in other_columns if can_hold_values(table, column, context)]
    label_columns = filter_by_name(table, valid_columns, is_label_name)
    if table.has_positional_columns and last in valid_columns:
        candidates = [last] if last in label_columns else [*label_columns, last]
    else:
        candidates = (
            label_columns
            or filter_by_name(table, valid_columns, is_column_name)
            or ([] if table.has_positional_columns else valid_columns)
        )
    if len(candidates) > 1:
        raise build_ambiguity_error(table, candidates, "Set the value column.")
    return candidates[0] if candidates else last
