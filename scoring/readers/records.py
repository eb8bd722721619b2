"""Items with nested or free-text values, from JSON, JSON Lines or a table."""

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scoring.errors import InvalidFile
from scoring.messages import format_count, format_examples, quote_text
from scoring.readers.alignment import align_by_id, align_by_row_number, validate_id_column
from scoring.readers.archives import is_workbook
from scoring.readers.column_names import (
    is_auxiliary_name,
    is_column_name,
    is_id_name,
    is_index_name,
    is_prediction_name,
)
from scoring.readers.formats import normalize_to_utf8, read_table
from scoring.readers.missing_tabs import restore_tabs
from scoring.readers.nested_json import is_json, read_json_table
from scoring.readers.rounded_ids import validate_repeated_id
from scoring.readers.table import ParseContext, Table
from scoring.readers.workbook import read_workbook
from scoring.task import LAST_COLUMN, Limits


@dataclass(frozen=True)
class Items[Values]:
    ids: list[str] | None  # None if items are matched by position
    values: Values


def normalize_content(content: bytes, limits: Limits) -> bytes:
    """UTF-8 with line feeds, or an unchanged workbook."""
    if is_workbook(content, limits):
        return content
    content = normalize_to_utf8(content)
    if not content or content.isspace():
        raise InvalidFile("The file is empty. Check that it was saved.", "empty file")
    return content


def split_header(content: bytes) -> tuple[list[str], str]:
    """The cells of the first line, and their delimiter."""
    line = content[:10_000].partition(b"\n")[0].decode(errors="replace")
    delimiter = max("\t,;", key=line.count)
    return [name.strip(' "') for name in line.split(delimiter)], delimiter


def is_id_column_name(name: str, context: ParseContext) -> bool:
    is_selected = bool(name) and not name.isdecimal() and name.casefold() == context.id_column.casefold()
    return is_selected or is_id_name(name) or name.casefold() in ("qid", "query")


def is_value_name(name: str, context: ParseContext, value_names: Collection[str]) -> bool:
    is_selected = bool(name) and not name.isdecimal() and name.casefold() == context.value_column.casefold()
    return is_selected or name.casefold() in value_names or (" " not in name and is_prediction_name(name))


def has_record_header(content: bytes, context: ParseContext, value_names: Collection[str]) -> bool:
    names, _ = split_header(content)
    has_id = context.id_column.casefold() == "none" or any(
        " " not in n and is_id_column_name(n, context) for n in names
    )
    return len(names) > 1 and has_id and any(is_value_name(name, context, value_names) for name in names)


def read_records(content: bytes, context: ParseContext, limits: Limits, header_names: Collection[str] = ()) -> Table:
    """The columns of normalized `content`. Cells from JSON keep their types.

    Layout detection can misclassify free text as title or comment rows. Passing `header_names` disables it:
    the first row is then a header if it has a known name, and every other row is data.
    """
    if is_json(content):
        table = read_json_table(content, context)
    elif not header_names:
        table = read_table(content, context, limits).drop_empty_rows()
    elif is_workbook(content, limits):
        table = _build_table(
            list(enumerate(read_workbook(content, context, limits).rows, 1)), "Row", context, header_names
        )
    else:
        context.validate_row_count(content.count(b"\n") // 30)  # a quoted cell may span lines
        table = _build_table(_read_csv_rows(content, context), "Line", context, header_names)
    if not len(table):
        raise InvalidFile("The file has no rows of data. Check that it was saved.", "empty file")
    return table


def _read_csv_rows(content: bytes, context: ParseContext) -> list[tuple[int, Sequence[str]]]:
    text, delimiter = content.decode(), split_header(content)[1]
    if delimiter == "\t":
        text = "\n".join(restore_tabs(text.split("\n"), context))
    rows: list[tuple[int, Sequence[str]]] = []
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
    line_number = 1
    try:
        for row in reader:
            rows.append((line_number, row))
            line_number = reader.line_num + 1
    except csv.Error as error:
        if delimiter != "\t":
            raise InvalidFile(
                f"Line {line_number} is not valid CSV ({error}). Check its quotes, or use JSON Lines.", "wrong columns"
            ) from error
        # TSV is often written without quoting, so these quotes are part of the text.
        return [(number, line.split("\t")) for number, line in enumerate(text.split("\n"), 1)]
    return rows


def _build_table(
    rows: list[tuple[int, Sequence[str]]], row_noun: str, context: ParseContext, header_names: Collection[str]
) -> Table:
    rows = [(number, row) for number, row in rows if any(map(str.strip, row))]
    names = [cell.strip() for cell in rows[0][1]] if rows else []
    for number, row in rows:
        if len(row) != len(names):
            raise InvalidFile(
                f"{row_noun} {number} has {format_count(len(row), 'column')}, but the first row has {len(names)}. "
                "Put quotes around text that contains a separator.",
                "wrong columns",
            )
    has_header = any(
        is_id_column_name(name, context) or is_value_name(name, context, header_names) or is_column_name(name)
        for name in names
        if " " not in name or name in (context.id_column, context.value_column)
    )
    if has_header and not context.is_id(names[0]):
        del rows[0]
    else:
        names = []
        context.notes.append("The first row has no known column name, so it was read as data.")
    return Table(list(zip(*(row for _, row in rows), strict=True)), [number for number, _ in rows], names, row_noun)


def find_column(table: Table, selector: str) -> int | None:
    """The index of the column with this name, or with this number from 1."""
    names = [name.casefold() for name in table.names]
    if selector and selector.casefold() in names:
        return names.index(selector.casefold())
    numbers = {str(index + 1): index for index in range(len(table.columns))} | {LAST_COLUMN: len(table.columns) - 1}
    return numbers.get(selector)


def _get_column_index(table: Table, selector: str) -> int:
    if (index := find_column(table, selector)) is None:
        names = format_examples(table.names, 10) or f"1 to {len(table.columns)}"
        raise InvalidFile(f"There is no column {quote_text(selector)}. The columns are {names}.", "wrong columns")
    return index


def find_id_column(table: Table, context: ParseContext) -> int | None:
    if table.is_keyed:
        return 0
    if context.item_count is None and context.id_column:
        return None if context.id_column.casefold() == "none" else _get_column_index(table, context.id_column)
    candidates = [index for index, name in enumerate(table.names) if is_id_column_name(name, context) or not name]
    if candidates:
        preferred = (context.id_column.casefold() or "id", "id")
        names = [name.casefold() for name in table.names]
        return min(candidates, key=lambda i: (names[i] not in preferred, is_index_name(names[i]), names[i] == "query"))
    if len(table.columns) == 1:
        return None
    first_cell = str(table.columns[0][0])
    is_id = context.is_id(first_cell) or not (table.names or re.fullmatch(r"\d*\.\d.*|\[.*", first_cell))
    return 0 if is_id else None


def validate_positional_gold(table: Table, answer_names: list[str]) -> None:
    """Reject a gold whose first column could hold ids, since a reordered run would be scored by position."""
    name, cells = table.get_name(0), list(map(str, table.columns[0]))
    if len(table.names) < 2 or name.casefold() in map(str.casefold, answer_names):
        return
    if len(set(cells)) == len(cells) > 1 and all(re.fullmatch(r"\S*\w", cell) for cell in cells):
        raise InvalidFile(
            f"The column {quote_text(name)} could hold the items' ids. Set the id column to {quote_text(name)} "
            "to match rows by it, or to 'none' to match them by position.",
            "wrong columns",
        )


def find_value_column(table: Table, context: ParseContext, id_column: int | None, value_names: Sequence[str]) -> int:
    """`value_names` are the type's usual column names, the most specific first."""
    if table.is_keyed:
        return 1
    if context.item_count is None and context.value_column:
        return _get_column_index(table, context.value_column)
    candidates = [index for index in range(len(table.columns)) if index != id_column]
    names = {table.get_name(index).casefold(): index for index in candidates}
    preferred = [context.value_column.casefold(), *value_names]
    if context.item_count is not None:  # a team may have added its column to the test data
        preferred[:0] = [name for name in names if is_prediction_name(name) and not is_auxiliary_name(name)]
    if name := next((name for name in preferred if name and name in names), None):
        return names[name]
    if len(candidates) != 1:
        raise InvalidFile(
            f"The file has {format_count(len(candidates), 'column')} that could hold the values. "
            f"Name exactly one {quote_text(value_names[0])} in a header.",
            "wrong columns",
        )
    return candidates[0]


def find_id_and_value_columns(
    table: Table, context: ParseContext, value_names: Sequence[str]
) -> tuple[int | None, int]:
    id_column = find_id_column(table, context)
    value_column = find_value_column(table, context, id_column, value_names)
    if context.item_count is None and id_column is None and not context.id_column:
        validate_positional_gold(table, [table.get_name(value_column)])
    return id_column, value_column


def convert_cells[Value](table: Table, index: int, convert: Callable[[Any], Value], reason: str) -> list[Value]:
    """The `ValueError` of `convert` becomes an `InvalidFile` with the line number."""
    values: list[Value] = []
    try:
        for cell in table.columns[index]:
            values.append(convert(cell))
    except ValueError as error:
        raise InvalidFile(f"{table.format_location(len(values))}: {error}", reason) from error
    return values


def read_ids(table: Table, id_column: int | None, *, allow_duplicates: bool = False) -> list[str] | None:
    if id_column is None:
        return None
    ids = ["" if cell is None else str(cell).strip() for cell in table.columns[id_column]]
    if not all(ids):
        raise InvalidFile(f"{table.format_location(ids.index(''))} has no id. Give every row an id.", "wrong ids")
    if not allow_duplicates and len(set(ids)) < len(ids):
        first_rows: dict[str, int] = {}
        row = next(row for row, item_id in enumerate(ids) if first_rows.setdefault(item_id, row) != row)
        validate_repeated_id(ids[row])
        raise InvalidFile(
            f"{table.format_location(row)} repeats the id {quote_text(ids[row])}. Write each once.", "wrong ids"
        )
    return ids


def align_rows(table: Table, id_column: int | None, context: ParseContext) -> Sequence[int]:
    """The row index of each gold item."""
    assert context.item_count is not None
    if id_column is not None and context.id_index is not None and table.columns[id_column] == context.id_index.ids:
        return range(len(table))
    if id_column is None:
        if context.id_index is not None and not context.id_index.is_row_sequence:
            raise InvalidFile("This task matches rows by id, but the file has no id column. Add one.", "wrong ids")
        validate_item_count(len(table), context.item_count, "row")
        return range(len(table))
    id_table = replace(table, columns=[read_ids(table, id_column, allow_duplicates=True) or []])
    if context.id_index is None:
        rows = align_by_row_number(id_table, 0, context.item_count, context.notes)
    else:
        rows = align_by_id(id_table, 0, context.id_index, context.notes)
        if rows is not None and not context.id_index.is_row_sequence:
            validate_id_column(table, id_column, context.id_column or "qid")
    return range(len(table)) if rows is None else rows.tolist()


def validate_item_count(count: int, expected_count: int, noun: str) -> None:
    if count != expected_count:
        raise InvalidFile(
            f"The file has {format_count(count, noun)}, but the test data has {expected_count:,}. "
            f"Write one {noun} for each item, in the order of the test data.",
            "wrong number of rows",
        )


def select_values[Value](
    table: Table, context: ParseContext, value_names: Sequence[str], convert: Callable[[Any], Value], reason: str
) -> Items[list[Value]]:
    """A gold's ids and values, or predicted values in the gold's order."""
    id_column, value_column = find_id_and_value_columns(table, context, value_names)
    values = convert_cells(table, value_column, convert, reason)
    if context.item_count is None:
        return Items(read_ids(table, id_column), values)
    return Items(None, [values[row] for row in align_rows(table, id_column, context)])
