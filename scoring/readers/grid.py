"""Conversion of rows of cells to a `Table`, without comments, titles and header."""

from collections.abc import Sequence
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

from scoring.errors import InvalidFile
from scoring.messages import format_count
from scoring.readers.column_names import is_id_name
from scoring.readers.headers import MAX_PREAMBLE_SCAN_ROWS, Row, detect_preamble, get_most_common_value, is_comment
from scoring.readers.table import LIST_SEPARATOR, Column, ParseContext, Table, validate_cell_count


class Grid(NamedTuple):
    rows: list[Row]
    line_numbers: Sequence[int]


def build_table_from_columns(columns: list[Column], context: ParseContext, has_comments: bool = False) -> Table:
    """The fast path for rows of equal length, with no Python code run per row."""
    line_numbers: Sequence[int] = range(1, len(columns[0]) + 1)
    skipped = []
    if has_comments:
        (cells,) = columns
        comments = {cell for cell in set(cells) if is_comment([cell], context, 1)}
        skipped = [(line, cell) for line, cell in zip(line_numbers, cells, strict=True) if cell in comments]
        is_data = [cell not in comments for cell in cells]
        columns, line_numbers = [list(compress(cells, is_data))], list(compress(line_numbers, is_data))
        _add_comment_note(len(skipped), context)
    first_rows: list[Row] = list(zip(*(column[:MAX_PREAMBLE_SCAN_ROWS] for column in columns), strict=True))
    start, names, ambiguous_row_indices = detect_preamble(
        first_rows, len(columns), context, lambda cell: sum(column.count(cell) for column in columns)
    )
    skipped += [(line_numbers[index], " ".join(first_rows[index]).strip()) for index in ambiguous_row_indices]
    data = [column[start:] for column in columns] if start else columns
    return _drop_empty_columns(Table(data, line_numbers[start:], names, skipped_lines=tuple(skipped)), context)


def build_table(grid: Grid, context: ParseContext, row_noun: str = "Line") -> Table:
    width = get_most_common_value([len(row) for row in grid.rows[:: len(grid.rows) // 500 + 1] if any(row)])
    rows, line_numbers = _drop_comments(grid, context, width)
    start, names, ambiguous_row_indices = detect_preamble(
        rows[:MAX_PREAMBLE_SCAN_ROWS], width, context, lambda cell: sum(cell in row for row in rows)
    )
    skipped = tuple((line_numbers[index], " ".join(rows[index]).strip()) for index in ambiguous_row_indices)
    rows, line_numbers = rows[start:], line_numbers[start:]
    if len(names) == width - 1 and _has_row_names(rows, names, context):
        names = ["", *names]
    has_extra_cells = context.allows_lists and _is_ragged(rows, names)
    if has_extra_cells:
        width = max(len(names), 2)
        rows = [(*row[: width - 1], LIST_SEPARATOR.join(row[width - 1 :])) if len(row) > width else row for row in rows]
    elif context.is_labels_file:
        width = max(width, len(names), *set(map(len, rows)))
        names += [""] * (width - len(names)) if names else []
    elif names:
        width = len(names)
    columns = _transpose_rows(
        Grid(rows, line_numbers),
        width,
        row_noun,
        allows_short_rows=has_extra_cells or context.is_labels_file or width == 2,
    )
    names += [""] * (width - len(names)) if names else []
    return _drop_empty_columns(
        Table(columns, line_numbers, names, row_noun, has_extra_cells=has_extra_cells, skipped_lines=skipped), context
    )


def _drop_comments(grid: Grid, context: ParseContext, width: int) -> Grid:
    is_data = [not (row and row[0][:1] == "#" and is_comment(row, context, width)) for row in grid.rows]
    if all(is_data):
        return grid
    _add_comment_note(is_data.count(False), context)
    return Grid(list(compress(grid.rows, is_data)), list(compress(grid.line_numbers, is_data)))


def _add_comment_note(count: int, context: ParseContext) -> None:
    if count:
        context.notes.append(f"Skipped {format_count(count, 'comment line')}.")


def _has_row_names(rows: list[Row], names: list[str], context: ParseContext) -> bool:
    """R's `write.table` numbers the rows, and leaves that column out of the header."""
    nonempty_rows = [row for row in rows if any(row)]
    if not names or not all(len(row) == len(names) + 1 and row[0].isdecimal() for row in nonempty_rows):
        return False
    # Under `id,labels` or `id,score`, the extra cell may be a second label or the digits after a decimal comma.
    ids = [row[1] for row in nonempty_rows]
    if is_id_name(names[0]) and (len(set(ids)) < len(ids) or (context.allows_lists and all(map(str.isalpha, ids)))):
        return False
    return any(row[-1] for row in nonempty_rows) and len({row[0] for row in nonempty_rows}) == len(nonempty_rows)


def _is_ragged(rows: list[Row], names: list[str]) -> bool:
    widths = {len(row) for row in rows if any(row)}
    return len(widths | {len(names)} if names else widths) > 1


def _transpose_rows(grid: Grid, width: int, row_noun: str, allows_short_rows: bool) -> list[Column]:
    rows = grid.rows
    validate_cell_count(len(rows) * width)
    if set(map(len, rows)) != {width}:
        for row, line in zip(*grid, strict=True):
            if any(row[width:]) or (len(row) < width and any(row) and not allows_short_rows):
                raise InvalidFile(
                    f"{row_noun} {line} has {format_count(len(row), 'column')}, not {width}. "
                    "Give every row the same columns, and put quotes around text that holds a separator.",
                    "wrong columns",
                )
        rows = [row if len(row) >= width else (*row, *[""] * (width - len(row))) for row in rows]
    return [list(map(itemgetter(index), rows)) for index in range(width)]


def _drop_empty_columns(table: Table, context: ParseContext) -> Table:
    """An empty column beside the ids is kept, because it holds missing predictions."""
    used_columns = [index for index, column in enumerate(table.columns) if any(column) or table.get_name(index)]
    return table.select_columns(used_columns) if len(used_columns) > (context.id_index is not None) else table
