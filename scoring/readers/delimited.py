"""Text with one item per line: plain, or separated by commas, tabs, semicolons, bars or spaces."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, repeat

from scoring.errors import InvalidFile
from scoring.messages import quote_text
from scoring.readers.blocks import sample_lines, split_text, split_uniform_columns
from scoring.readers.column_names import is_column_name
from scoring.readers.grid import Grid, build_table, build_table_from_columns
from scoring.readers.headers import Row
from scoring.readers.ids import parse_row_numbers
from scoring.readers.label_matching import NUMBER
from scoring.readers.missing_tabs import restore_tabs
from scoring.readers.table import ParseContext, Table, matches_majority, validate_cell_count

_SEPARATOR = re.compile(r"[;,| ]")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_BRACKETED = re.compile(r"\[[^\[\]\t\"]*\]|\{[^{}\t\"]*\}|\([^()\t\"]*\)|set\(\)")
_EXCEL_HINT = re.compile(r'"?sep=.\W*\n')
_MAX_COLUMNS = 100_000
_SMALL_ROW_COUNT = 10


def read_delimited(text: str, context: ParseContext) -> Table:
    if _EXCEL_HINT.match(text):
        text = "# " + text[text.index("\n") :]
    if any(map(text.__contains__, "\t;,| ")) and (separator := _find_separator(text, context)):
        return replace(_read_separated(text, separator, context), separator=separator)
    lines = split_text(text)
    context.validate_row_count(len(lines))
    cells = list(map(str.strip, lines)) if _can_have_padding(text) else lines
    if '"' in text:
        cells = list(map(_unquote_cell, cells))
    return build_table_from_columns([cells], context, has_comments="#" in text)


def _can_have_padding(text: str, separator: str = "") -> bool:
    return not text.isascii() or " " in text or (separator != "\t" and "\t" in text)


def _read_separated(text: str, separator: str, context: ParseContext) -> Table:
    validate_cell_count(text.count(separator))
    width = text.count(separator, 0, text.find("\n") + 1 or None) + 1
    is_plain = separator != " " and '"' not in text and "#" not in text and width <= _MAX_COLUMNS
    if is_plain and (
        columns := split_uniform_columns(text, separator, width, is_padded=_can_have_padding(text, separator))
    ):
        return build_table_from_columns(columns, context)
    lines = split_text(text)
    if max(map(str.count, lines, repeat(separator))) >= _MAX_COLUMNS:
        raise InvalidFile(f"A line has more than {_MAX_COLUMNS:,} columns. Write one item a line.", "wrong columns")
    if separator == "\t":
        lines = restore_tabs(lines, context)
    return build_table(split_lines(lines, separator), context)


def split_lines(lines: list[str], separator: str) -> Grid:
    """The cells of each row, with its line number."""
    numbers = range(1, len(lines) + 1)
    if separator == " ":
        lines = list(map(str.strip, lines))
    if not any('"' in line for line in lines):
        if separator == " ":
            return Grid([tuple(line.split()) for line in lines], numbers)
        return Grid([_split_cells(line, separator) for line in lines], numbers)
    # TSV is rarely quoted, and a cell that starts with a quote must not consume the following lines.
    if separator != "\t" or len({line.count("\t") for line in lines if "\t" in line}) > 1:
        reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True)
        grid, starts = Grid([], []), [1]
        try:
            for row in reader:
                grid.rows.append(tuple(map(str.strip, row)))
                starts.append(reader.line_num + 1)
            return Grid(grid.rows, starts[:-1])
        except csv.Error:
            pass  # the quotes are part of the text
    return Grid([_split_cells(line, separator) for line in lines], numbers)


def _split_cells(line: str, separator: str) -> Row:
    cells = map(str.strip, line.split(separator))
    return tuple(map(_unquote_cell, cells) if '"' in line else cells)


def _unquote_cell(cell: str) -> str:
    match = _QUOTED_CELL.fullmatch(cell)
    return match[1].replace('""', '"').strip() if match else cell


def _find_separator(text: str, context: ParseContext) -> str:
    """The column separator, or "" if there is only one column."""
    line_count = text.count("\n") + (not text.endswith("\n"))
    context.validate_row_count(line_count)
    sample = [line[:10_000] for line in sample_lines(text, line_count) if line.strip() and not line.startswith("# ")]
    if (any if context.is_labels_file else _is_majority)(["\t" in line for line in sample]):
        return "\t"
    sample = [line.strip() for line in sample]
    if matches_majority(_BRACKETED.fullmatch, sample):
        return ""
    if _has_one_value_per_line(sample, context):
        return "," if _has_ids_before_commas(text, sample, context) else ""
    separators = ";,|" if any(_is_label_with_space(line, context) for line in sample) else ";,| "
    scores = {separator: _score_separator(sample, separator, context) for separator in separators}
    best = max(scores, key=scores.__getitem__)
    if scores[best]:
        return best
    # If most label lists are empty, few lines have a separator after the id.
    return "\t" if context.allows_lists and any("\t" in line for line in sample) else ""


def _is_majority(results: list[bool]) -> bool:
    return 2 * sum(results) > len(results)


def _has_one_value_per_line(sample: list[str], context: ParseContext) -> bool:
    if context.id_index is not None or context.allows_any_label or context.allows_lists:
        return False
    return matches_majority(context.is_value, sample)


def _is_label_with_space(line: str, context: ParseContext) -> bool:
    """Whether `line` is one label that contains a space, such as "very good"."""
    return " " in line and context.is_value(line) and not all(map(context.is_value, line.split()))


def _has_ids_before_commas(text: str, sample: list[str], context: ParseContext) -> bool:
    """Whether `1,5` is an id and a value, rather than the number 1.5."""
    if not matches_majority(lambda line: "," in line and NUMBER.fullmatch(line), sample):
        return False
    lines = [line.strip() for line in split_text(text) if line.strip() and not line.startswith("#")]
    start = next((row for row, line in enumerate(lines) if NUMBER.fullmatch(line) and line != ",0"), 0)
    header = [name.strip(' "') for name in lines[start - 1].split(",")] if start else []
    data = list(filter(NUMBER.fullmatch, lines[start:]))
    first_cells = [line.partition(",")[0] for line in data]
    if len(header) == 2 and (not header[0] or any(map(is_column_name, header))):
        return True
    has_two_names = len(header) == 2 and all(re.fullmatch(r"\w+", name) for name in header)
    if has_two_names and context.is_numeric and not context.value_column and all("," in line for line in data):
        return True  # two targets
    if not all("," in line for line in data) or not _can_be_ids(first_cells):
        return False
    is_certain = len(data) > _SMALL_ROW_COUNT or not context.is_numeric
    if context.id_column or len(header) == 2 or (is_certain and parse_row_numbers(first_cells)):
        return context.id_column.casefold() != "none"
    if len(header) == 1 and is_column_name(header[0]):
        return False
    raise InvalidFile(
        f"{quote_text(data[0])} could be one number, or an id and a number. Add a header line, or use decimal points.",
        "ambiguous file",
    )


def _can_be_ids(first_cells: list[str]) -> bool:
    """Tolerates duplicate ids and restarted numbering, so that such a table is not parsed as decimals."""
    numbers = [int(lead[-18:]) for lead in first_cells[:1000] if lead.isdecimal()]
    increment_count = sum(after == before + 1 for before, after in pairwise(numbers))
    return len(set(first_cells)) >= 0.9 * len(first_cells) or increment_count > 0.7 * len(first_cells[:1000])


def _score_separator(sample: list[str], separator: str, context: ParseContext) -> float:
    """How closely `sample` resembles a table when split at `separator`. 0 rules the separator out."""
    if not _is_majority([separator in line for line in sample]):
        return 0
    try:
        rows: Sequence[list[str]] = [
            next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in sample
        ]
    except csv.Error:
        return 0
    split_rows = [[cell.strip() for cell in row] for row in rows if len(row) > 1]
    if 2 * len(split_rows) <= len(rows):
        return 0
    first_cells = {row[0] for row in split_rows if not _SEPARATOR.search(row[0])}
    has_ids = len(first_cells) > 0.8 * len(split_rows) or matches_majority(
        context.is_id, [row[0] for row in split_rows]
    )
    if separator == " " and context.allows_any_label and not (has_ids and len(split_rows) >= 0.8 * len(rows)):
        return 0
    if separator == " " and context.is_labels_file and not matches_majority(str.isdecimal, list(first_cells)):
        return 0  # "very good" is one label
    value_row_count = sum(any(map(context.is_value, row[:3] + row[-3:])) for row in split_rows)
    uniform_row_count = max(Counter(map(len, split_rows)).values())
    return has_ids + (2 * value_row_count + uniform_row_count) / len(rows)
