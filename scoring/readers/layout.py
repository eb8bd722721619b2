"""A table's id and value columns, and the column tests shared by golds and predictions."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from scoring.errors import InvalidFile
from scoring.messages import format_examples, quote_text
from scoring.readers.column_names import (
    is_auxiliary_name,
    is_id_name,
    is_id_or_measure_name,
    is_index_name,
    is_label_name,
)
from scoring.readers.ids import parse_row_numbers
from scoring.readers.label_matching import NUMBER
from scoring.readers.table import Column, ParseContext, Table, matches_majority, sample_cells

_DECIMAL_COMMA = re.compile(r"[+−-]?\d+,\d+([eE][+-]?\d+)?")


class Layout(NamedTuple):
    width: int
    id: int | None
    values: list[int]
    value_name: str
    column_names: tuple[str, ...] = ()  # of a gold with a column for each target or label
    id_name: str = ""
    ambiguities: tuple[str, ...] = ()  # see `ParseContext.ambiguities`


def is_id_or_index(table: Table, column: int) -> bool:
    name, cells = table.get_name(column), table.columns[column]
    if name:
        return (
            is_id_name(name) and not is_id_or_measure_name(name) and not (is_index_name(name) and is_fractional(cells))
        )
    return bool(table.names) and are_row_numbers(cells)


def describe_decimal_comma(table: Table, column: int) -> str:
    """Without a header, `t1,0,25` is either two numbers or 0.25. Returns the error message, or "" if unambiguous."""
    if table.names or table.separator != ",":
        return ""
    joined = [f"{left},{right}" for left, right in zip(*table.columns[column - 1 : column + 1], strict=True) if right]
    if not joined or not all(map(_DECIMAL_COMMA.fullmatch, joined)):
        return ""
    return (
        f"{quote_text(joined[0])} in the columns {column} and {column + 1} could be two numbers, or one with a "
        "decimal comma. Add a header line, or use decimal points."
    )


def validate_decimal_comma(table: Table, column: int) -> None:
    if message := describe_decimal_comma(table, column):
        raise InvalidFile(message, "ambiguous file")


def list_named_id_columns(table: Table, columns: Sequence[int]) -> list[int]:
    """The columns named like an id, with `id` first and a data frame's index last."""
    named_columns = filter_by_name(table, columns, is_id_name)
    return sorted(
        named_columns,
        key=lambda column: (table.get_name(column).casefold() != "id", is_index_name(table.get_name(column))),
    )


def can_hold_values(table: Table, column: int, context: ParseContext) -> bool:
    """Whether a gold's column can hold its values. Undeclared labels differ from free text in that they repeat."""
    cells = sample_cells(table.columns[column])
    if is_auxiliary_name(table.get_name(column)) or _is_confidence(table, column, context):
        return False
    if not context.allows_any_label:
        return matches_majority(context.is_value, cells)
    is_text = (
        len(set(cells)) > 0.9 * len(cells)
        and matches_majority(lambda cell: " " in cell, cells)
        and not context.allows_lists
    )
    return bool(cells) and not is_text


def _is_confidence(table: Table, column: int, context: ParseContext) -> bool:
    """Whether `column` is the `score` beside a `label`, as in the output of Hugging Face's pipelines."""
    has_label_column = not context.is_numeric and any(map(is_label_name, table.names))
    return table.get_name(column) == "score" and has_label_column and is_fractional(table.columns[column])


def are_row_numbers(cells: Column) -> bool:
    return bool(parse_row_numbers(list(filter(None, cells))))


def is_fractional(cells: Column) -> bool:
    return matches_majority(lambda cell: NUMBER.fullmatch(cell) and float(cell.replace(",", ".")) % 1, cells)


def filter_by_name(table: Table, columns: Sequence[int], predicate: Callable[[str], bool]) -> list[int]:
    return [column for column in columns if predicate(table.get_name(column))]


def find_named_columns(table: Table, columns: Sequence[int], name: str) -> list[int]:
    return [column for column in columns if name and table.get_name(column).casefold() == name.casefold()]


def resolve_column(table: Table, selector: str) -> int:
    width = len(table.columns)
    if named_columns := find_named_columns(table, range(width), selector):
        return named_columns[0]
    if selector.isdecimal() and 1 <= int(selector[:9]) <= width:
        return int(selector) - 1
    names = f", or one of {format_examples(table.names, 10)}" if table.names else ""
    raise InvalidFile(
        f"There is no column {quote_text(selector)}. Give a number from 1 to {width}{names}.", "wrong columns"
    )


def format_column(table: Table, column: int) -> str:
    return quote_text(table.get_name(column)) if table.get_name(column) else str(column + 1)


def build_ambiguity_error(table: Table, columns: list[int], remedy: str) -> InvalidFile:
    titles = " and ".join(format_column(table, column) for column in columns[:10])
    return InvalidFile(f"The columns {titles} could each hold the values. {remedy}", "ambiguous file")
