"""Detection of the id column and value columns of a predictions file."""

from collections.abc import Sequence

from scoring.errors import InvalidFile
from scoring.messages import format_count, format_examples, quote_text
from scoring.readers.column_names import (
    is_auxiliary_name,
    is_column_name,
    is_id_name,
    is_index_name,
    is_label_name,
    is_prediction_name,
)
from scoring.readers.layout import (
    Layout,
    are_row_numbers,
    build_ambiguity_error,
    can_hold_values,
    filter_by_name,
    find_named_columns,
    format_column,
    is_fractional,
    is_id_or_index,
    list_named_id_columns,
    resolve_column,
    validate_decimal_comma,
)
from scoring.readers.list_columns import find_list_columns, has_leading_ids
from scoring.readers.table import Column, ParseContext, Table, matches_majority, sample_cells


def detect_prediction_layout(table: Table, context: ParseContext, gold: Layout) -> Layout:
    """Select columns by their content, and by their names if several match."""
    width = len(table.columns)
    if (context.is_numeric or context.value_columns) and len(gold.values) > 1:
        return _match_targets(table, context, gold)
    if width == 1 and context.id_index is None:
        return Layout(1, None, [0], "")
    if width == 1:
        raise InvalidFile(
            "This task matches rows by id, but the file has only one column. Write each id, then its prediction.",
            "wrong ids",
        )
    id_column = _find_prediction_id_column(table, context, range(width))
    other_columns = [column for column in range(width) if column != id_column]
    value_columns = find_list_columns(table, other_columns, context) or [
        _find_prediction_value_column(table, other_columns, context, gold)
    ]
    if context.is_numeric and value_columns[0] - 1 in other_columns:
        validate_decimal_comma(table, value_columns[0])
    return _complete_layout(table, context, id_column, value_columns)


def _match_targets(table: Table, context: ParseContext, gold: Layout) -> Layout:
    """Find each target's column by name or, if either file has no header, by position."""
    columns, targets = range(len(table.columns)), gold.column_names
    remedy = f"Give one column for each target, under a header that names them: {format_examples(targets, 20)}."
    if table.names and gold.value_name:
        for target in targets:
            if len(matches := find_named_columns(table, columns, target)) != 1:
                raise InvalidFile(
                    f"The file has {format_count(len(matches), 'column')} named {quote_text(target)}. {remedy}",
                    "wrong columns",
                )
        value_columns = [find_named_columns(table, columns, target)[0] for target in targets]
        other_columns = [column for column in columns if column not in value_columns]
        if prediction_columns := filter_by_name(
            table, other_columns, lambda name: is_prediction_name(name) and not is_auxiliary_name(name)
        ):
            raise build_ambiguity_error(table, [value_columns[0], prediction_columns[0]], remedy)
        id_column = _find_prediction_id_column(table, context, other_columns) if other_columns else None
    else:
        id_column = _find_prediction_id_column(table, context, columns) if len(columns) > len(targets) else None
        numeric_columns = [
            column
            for column in columns
            if column != id_column and matches_majority(context.is_value, table.columns[column])
        ]
        value_columns = [column for column in numeric_columns if not is_id_or_index(table, column)]
        if len(columns) == gold.width and len(value_columns) > len(targets) and not table.names:
            value_columns = gold.values
        # With `value_columns` in another order than the gold's columns, a team could have followed either.
        option_names = [name.casefold() for name in context.value_columns]
        is_reordered = option_names not in (
            [name.casefold() for name in targets],
            [str(column + 1) for column in gold.values],
        )
        if len(value_columns) != len(targets) or (is_reordered and gold.value_name):
            raise InvalidFile(f"The file's columns cannot be matched to the targets. {remedy}", "wrong columns")
        context.notes.append(f"Read the columns in the targets' order: {format_examples(targets, 20)}.")
    if id_column is None and context.id_index is not None:
        raise InvalidFile("This task matches rows by id, but the file has no id column. Add one.", "wrong ids")
    return _complete_layout(table, context, id_column, value_columns)


def _complete_layout(table: Table, context: ParseContext, id_column: int | None, value_columns: list[int]) -> Layout:
    width = len(table.columns)
    ignored_columns = [column for column in range(width) if column != id_column and column not in value_columns]
    if id_column is None:
        # Ids other than row numbers may be in any order, so alignment must reject them and not ignore them.
        id_column = next((column for column in ignored_columns if _can_hold_ids(table, column)), None)
    if ignored_columns and id_column not in ignored_columns:
        context.notes.append(
            f"Ignored the columns {', '.join(format_column(table, column) for column in ignored_columns[:5])}."
        )
    return Layout(width, id_column, value_columns, "")


def _find_prediction_id_column(table: Table, context: ParseContext, columns: Sequence[int]) -> int | None:
    named_columns = find_named_columns(table, columns, context.id_column) or list_named_id_columns(table, columns)
    name = table.get_name(named_columns[0]) if named_columns else ""
    if name.casefold() == "id" or (context.id_index is None and not is_index_name(name)):
        return named_columns[0]
    if context.id_index is not None:
        candidates = [
            column for column in (*named_columns, *columns) if matches_majority(context.is_id, table.columns[column])
        ]
    elif context.allows_lists and not table.names:
        candidates = [0] if has_leading_ids(table, context) and are_row_numbers(table.columns[0]) else []
    else:
        unnamed_columns = [column for column in columns if not is_column_name(table.get_name(column))]
        candidates = named_columns + [column for column in unnamed_columns if are_row_numbers(table.columns[column])]
    if not candidates:
        return None if context.id_index is None else (*named_columns, *columns)[0]
    return _skip_index_column(table, candidates, context)


def _skip_index_column(table: Table, candidates: list[int], context: ParseContext) -> int:
    """Prefer an id column to a data frame's index before it, because their orders may differ."""
    first = candidates[0]
    if not table.names or not is_index_name(table.get_name(first)):
        return first
    for column in candidates:
        name, cells = table.get_name(column), table.columns[column]
        can_be_values = column == len(table.columns) - 1 or (is_column_name(name) and not is_id_name(name))
        if column != first and not can_be_values and are_row_numbers(cells) and not _are_labels(cells, context):
            return column
    return first


def _are_labels(cells: Column, context: ParseContext) -> bool:
    return not context.is_numeric and all(map(context.is_value, sample_cells(cells)))


def _can_hold_ids(table: Table, column: int) -> bool:
    cells = table.columns[column]
    if is_column_name(table.get_name(column)) or is_auxiliary_name(table.get_name(column)):
        return False
    if is_fractional(cells) or matches_majority(lambda cell: " " in cell, cells):
        return False
    sample = sample_cells(cells)
    return not column or len(set(sample)) > max(0.9 * len(sample), 1)


def _find_prediction_value_column(table: Table, other_columns: list[int], context: ParseContext, gold: Layout) -> int:
    prediction_columns = filter_by_name(
        table, other_columns, lambda name: is_prediction_name(name) and not is_auxiliary_name(name)
    )
    if (selected := find_named_columns(table, other_columns, context.value_column)) and (
        gold.width == 1 or not prediction_columns
    ):
        return selected[0]
    if (
        context.value_column.isdecimal()
        and gold.width == 1
        and resolve_column(table, context.value_column) in other_columns
    ):
        return resolve_column(table, context.value_column)
    valid_columns = [column for column in other_columns if matches_majority(context.is_value, table.columns[column])]
    valid_columns = [column for column in valid_columns if can_hold_values(table, column, context)] or valid_columns
    if prediction_columns:
        candidates = [column for column in prediction_columns if column in valid_columns] or prediction_columns
    elif named_columns := find_named_columns(table, other_columns, gold.value_name) or filter_by_name(
        table, valid_columns, is_label_name
    ):
        # "label" may be a column of the test data, with the prediction appended after it.
        candidates = named_columns + [
            column for column in valid_columns if column > named_columns[0] and column not in named_columns
        ]
    else:
        candidates = valid_columns or other_columns[-1:]
    if len(candidates) == 1 or all(table.columns[column] == table.columns[candidates[0]] for column in candidates):
        return candidates[0]
    if not table.names and len(table.columns) == gold.width and gold.values[0] in candidates:
        return gold.values[0]
    raise build_ambiguity_error(table, candidates, "Keep one of them, or name it 'prediction' in a header.")
