"""Detection of a file's titles, header and comments."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scoring.messages import format_count, quote_text
from scoring.readers.column_names import is_column_name, is_id_name
from scoring.readers.label_matching import NUMBER
from scoring.readers.table import ParseContext, is_flag_or_probability, matches_majority

type Row = Sequence[str]

MAX_PREAMBLE_SCAN_ROWS = 60  # including the data rows that a header is compared with
_MAX_TITLE_ROWS = 12
_R_VECTOR_HEADER = ["x"]  # R's default column name for a vector


class Preamble(NamedTuple):
    start: int  # the index of the first row of data
    names: list[str]  # the column names, if there is a header
    ambiguous_row_indices: list[int]  # the indices of skipped rows that may be mistyped data


@dataclass(frozen=True)
class _Line:
    """A non-empty row near the start of the file, with its context."""

    row: Row
    following: list[Row]  # the non-empty rows after it
    typical_cell_count: int  # the most frequent number of non-empty cells in a row
    previous_row: Row  # the non-empty row before it, if any
    precedes_empty_line: bool  # always false in a double-spaced file
    count_occurrences: Callable[[str], int]  # of a cell's text in the whole file

    @property
    def cells(self) -> list[str]:
        return list(filter(None, self.row))

    @property
    def follows_header(self) -> bool:
        return _is_header(self.previous_row, self.typical_cell_count)

    @property
    def data_rows(self) -> list[Row]:
        """The last scanned rows, which are assumed to be data."""
        return self.following[-20:]

    def list_column_cells(self, column: int) -> list[str]:
        return [row[column] for row in self.data_rows if len(row) > column and row[column]]


def detect_preamble(
    rows: list[Row], width: int, context: ParseContext, count_occurrences: Callable[[str], int]
) -> Preamble:
    nonempty_indices = [index for index, row in enumerate(rows) if any(row)]
    typical_cell_count = get_most_common_value([_count_nonempty_cells(rows[index]) for index in nonempty_indices])
    is_double_spaced = not any(index + 1 in nonempty_indices for index in nonempty_indices)
    is_data = (
        _is_listed_label if context.is_labels_file else _is_undeclared_data if context.allows_any_label else _is_data
    )
    lines = []
    for position, index in enumerate(nonempty_indices[: _MAX_TITLE_ROWS + 1]):
        following = [rows[next_index] for next_index in nonempty_indices[position + 1 :]]
        previous_row = rows[nonempty_indices[position - 1]] if position else ()
        precedes_empty_line = bool(following) and index + 1 not in nonempty_indices and not is_double_spaced
        lines.append(
            _Line(rows[index], following, typical_cell_count, previous_row, precedes_empty_line, count_occurrences)
        )
    if title_count := _count_titles_above_flag_header(lines, context):
        context.notes.append(f"Skipped {format_count(title_count, 'title line')}.")
        return Preamble(nonempty_indices[title_count] + 1, list(lines[title_count].row), [])
    data_position = next((position for position, line in enumerate(lines) if is_data(line, context)), None)
    if data_position is None:
        # No row is valid data. Skip only a header, so that the value parser reports the error.
        preamble = [index for index in nonempty_indices[: len(lines)] if _has_column_names(rows[index])][:1]
    else:
        preamble = nonempty_indices[:data_position]
    if not preamble:
        return Preamble(0, [], [])
    first = quote_text(" ".join(rows[preamble[0]]).strip())
    context.notes.append(f"Skipped {format_count(len(preamble), 'line')} of title or header, from {first}.")
    start = preamble[-1] + 1
    if not _is_header(rows[preamble[-1]], typical_cell_count):  # empty lines after a title are not empty predictions
        start = next((index for index in nonempty_indices if index >= start), len(rows))
    names = _select_header_names([rows[index] for index in preamble], width, typical_cell_count)
    return Preamble(start, names, [index for index in preamble if not _has_column_names(rows[index])])


def _count_titles_above_flag_header(lines: list[_Line], context: ParseContext) -> int:
    """Labels are not recognized column names, so their header is identified by the 0s and 1s below it."""
    for position, line in enumerate(lines):
        if _is_flag_header(line, context):
            max_cell_count = max(1, len(line.cells) - 2)
            titles = lines[:position]
            are_titles = all(len(title.cells) <= max_cell_count or len(title.row) != len(line.row) for title in titles)
            return position if are_titles else 0
    return 0


def is_comment(row: Row, context: ParseContext, width: int) -> bool:
    """`#tag` can be a label or an id, `#N/A` is a spreadsheet's error, and `# id,label` is a header."""
    first = row[0]
    if not first.startswith("#") or context.is_id(first) or (first.endswith(("!", "?", "N/A")) and first.isupper()):
        return False
    if len(row) == width > 1 and any(row[1:]):
        is_data = first[1:2] not in ("", " ") or (
            context.is_value(row[-1]) and first != "#" and not context.allows_any_label
        )
        return not is_data and not all(map(is_column_name, row[1:]))
    return first[1:2] in ("", " ", "#") if context.allows_any_label else not context.is_value(first)


def get_most_common_value(lengths: list[int]) -> int:
    counts = Counter(lengths)
    return max(counts, key=lambda length: (counts[length], length), default=1)


def _select_header_names(preamble: list[Row], width: int, typical_cell_count: int) -> list[str]:
    """The last row of `preamble` that spans the table, preferring one with recognized column names."""
    headers = [
        row
        for row in preamble
        if _is_header(row, typical_cell_count) or (len(row) >= width - 1 and (width == 1 or any(row[1:])))
    ]
    names = [name.removeprefix("# ") for name in max(reversed(headers), key=_has_column_names, default=())]
    while len(names) > width and not names[-1]:
        names.pop()
    return names if _has_column_names(names) or len(names) == width or names == _R_VECTOR_HEADER else []


def _count_nonempty_cells(row: Row) -> int:
    return len(row) - row.count("")


def _has_column_names(row: Row) -> bool:
    return any(map(is_column_name, row))


def _is_header(row: Row, typical_cell_count: int) -> bool:
    return _has_column_names(row) and _count_nonempty_cells(row) >= typical_cell_count - 1


def _is_data(line: _Line, context: ParseContext) -> bool:
    """The test for a file whose valid values are known."""
    row, cells = line.row, line.cells
    if context.is_id(row[0]):
        return True
    if _is_flag_header(line, context) or _is_frame_header(line):
        return False
    if _is_numbered_header(row) and not any(map(context.is_value, row)) and line.count_occurrences("0") == 1:
        return False
    if is_id_name(row[0]) and not context.is_value(row[0]):
        return False
    if _has_common_id_prefix(line) or (len(row) > 1 and row[0].isdecimal() and len(cells) == line.typical_cell_count):
        return True
    if not all(map(context.is_value, filter(is_column_name, cells))):
        # A text such as "gold" beside a real value does not make its row a header.
        return len(row) > 1 and context.is_value(row[-1]) and any(len(other) == len(row) for other in line.data_rows)
    if all(map(NUMBER.fullmatch, cells)) or (len(cells) == 1 and context.is_value(cells[0])):
        return True
    # A title such as "run 3" may hold a label, but does not have the shape of the rows below it.
    has_same_shape = (
        not line.following or context.allows_lists or len(cells) in map(_count_nonempty_cells, line.data_rows)
    )
    return has_same_shape and any(context.is_value(cell) or context.is_id(cell) for cell in cells)


def _is_undeclared_data(line: _Line, context: ParseContext) -> bool:
    """The test for a gold without declared labels: a row is data unless it has a feature of a title or header."""
    row, cells, last = line.row, line.cells, line.cells[-1]
    if _is_flag_header(line, context) or _is_frame_header(line) or (len(row) > 1 and is_id_name(row[0])):
        return line.follows_header and not all(map(is_column_name, cells))
    if (
        not line.following
        or _has_common_id_prefix(line)
        or (line.follows_header and not all(map(is_column_name, cells)))
    ):
        return True
    if NUMBER.fullmatch(last) and (len(cells) >= line.typical_cell_count or len(cells) == 1):
        return not (cells == ["0"] and line.count_occurrences("0") == 1 and _are_words(line.list_column_cells(0)))
    if (line.count_occurrences(last) > 1 and not NUMBER.fullmatch(last)) or _is_single_letter_label(line):
        return True
    is_title = " " in " ".join(cells) and (
        (line.precedes_empty_line and not context.allows_lists) or _is_only_phrase(line)
    )
    return not (
        is_column_name(last)
        or cells == _R_VECTOR_HEADER
        or is_title
        or _has_header_below(line)
        or _is_word_above_numbers(line)
    )


def _is_listed_label(line: _Line, context: ParseContext) -> bool:
    """The test for a label list. "gold" or "score" may be a label, so only unambiguous headers and titles fail."""
    if not line.following or _is_single_letter_label(line):
        return True
    if _is_frame_header(line) or any(map(_is_label_list_header, (line.row, *line.following[:5]))):
        return False
    is_phrase = len(line.cells) == 1 and " " in line.row[0]
    precedes_table = all(_count_nonempty_cells(row) > 1 for row in line.following[2:] or line.following)
    return not (is_phrase and (line.precedes_empty_line or precedes_table))


def _is_label_list_header(row: Row) -> bool:
    names = [cell.casefold() for cell in row if cell]
    if len(names) == 1:
        return names[0] in ("label", "labels") or list(row) == _R_VECTOR_HEADER
    return bool({"id", "label", "index"}.intersection(names)) and not any(map(NUMBER.fullmatch, names))


def _has_common_id_prefix(line: _Line) -> bool:
    """Whether the first cell has the prefix of those below it, as `t1` and `t2` do. The row is then data."""
    prefix = line.row[0].rstrip("0123456789")
    others = [row[0] for row in line.following if len(row) > 1 or len(line.row) == 1]
    return prefix != line.row[0] and matches_majority(
        lambda cell: cell != prefix and cell.rstrip("0123456789") == prefix, others
    )


def _is_numbered_header(row: Row) -> bool:
    """Whether `row` is pandas' default header, `0,1,2`."""
    return list(row) == [str(number) for number in range(len(row))]


def _is_frame_header(line: _Line) -> bool:
    """Whether the row has an unnamed index column, as in pandas' `,0` and R's `"","x"`."""
    row = line.row
    if row[0] or not all(other[0] for other in line.following):
        return False
    return _is_numbered_header(row[1:]) or not NUMBER.fullmatch(row[1])


def _is_flag_header(line: _Line, context: ParseContext) -> bool:
    """Whether the row names several columns that contain only flags or probabilities."""
    if not (
        context.allows_multi_hot and line.following and all(len(other) == len(line.row) for other in line.following)
    ):
        return False
    columns = zip(line.row, *line.following, strict=True)
    names = [name for name, *cells in columns if all(map(is_flag_or_probability, set(cells)))]
    return len(names) > 1 and all(names) and not all(map(is_flag_or_probability, names))


def _are_words(cells: list[str]) -> bool:
    return len(cells) > 2 and not any(map(NUMBER.fullmatch, cells))


def _is_single_letter_label(line: _Line) -> bool:
    """`x` and `y` are column names, except among single-letter labels such as `n` and `z`."""
    return all(len(row) == 1 and len(row[0]) == 1 and row[0].isalpha() for row in (line.row, *line.following))


def _is_only_phrase(line: _Line) -> bool:
    return len(line.cells) == 1 and len(line.following) > 5 and not any(" " in row[0] for row in line.following[3:])


def _has_header_below(line: _Line) -> bool:
    return any(
        _is_header(row, line.typical_cell_count)
        and is_column_name(row[-1])
        and line.count_occurrences(row[-1]) == 1
        and len(row[-1]) > 1
        for row in line.following[:5]
    )


def _is_word_above_numbers(line: _Line) -> bool:
    """Whether a word is above a numeric last column, or above a first column of ids with digits."""
    first, last = line.row[0], line.row[-1]
    ids = line.list_column_cells(0) if len(line.row) > 1 else []
    if first and not _has_digit(first) and len(ids) > 2 and all(map(_has_digit, ids)):
        return True
    is_list = bool(set(last) & set(",;|")) and " " not in last
    numbers = line.list_column_cells(len(line.row) - 1)
    is_word = bool(last) and not is_list and not NUMBER.fullmatch(last)
    return is_word and len(numbers) > 3 and all(map(NUMBER.fullmatch, numbers))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
