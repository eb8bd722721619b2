"""Readers for training files. Records are streamed, so memory use is independent of the file size."""

import csv
import gzip
import json
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path

from scoring.errors import InvalidFile, prefix_errors

SEPARATORS = "\t,;"
MAX_HEADER_LINE_NUMBER = 20


@dataclass(slots=True)
class Row:
    """The requested cells of one row, with its location for error messages."""

    path: Path
    line: int
    cells: list[str]

    def build_error(self, message: str) -> InvalidFile:
        return InvalidFile(f"{self.path.name}, line {self.line}: {message}")

    def parse_number(self, column: int) -> float:
        try:
            value = float(self.cells[column].replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.build_error(f"'{self.cells[column][:40]}' is not a number.")
        return value


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a plain or gzipped UTF-8 file, including line ends."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            yield from file
    except UnicodeError as error:
        raise InvalidFile(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InvalidFile(f"{path.name} is not a complete gzip file: {error}") from error


def write_lines(path: Path, content: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in content)


def read_headerless_rows(path: Path, columns: Sequence[str]) -> list[Row]:
    """The first `len(columns)` cells of each row. Titles, and a header with those names, are skipped."""
    from scoring.readers.delimited import split_lines
    from scoring.readers.formats import read_lines  # imports NumPy, which the web process must not load

    with prefix_errors(path.name):
        content = read_lines(path.read_bytes())
        separator = max(SEPARATORS, key=lambda separator: sum(separator in line for line in content))
        grid = split_lines(content, separator)
    rows = [Row(path, line, list(cells)) for cells, line in zip(*grid, strict=True) if any(cells)]

    def is_title_or_header(row: Row) -> bool:
        is_title = len(columns) > 1 and not any(row.cells[1:])
        return is_title or [cell.casefold() for cell in row.cells[:2]] == list(columns[:2])

    rows = list(dropwhile(is_title_or_header, rows))
    format_message = f"expected {', '.join(columns)}, separated by tabs."
    if not rows:
        raise InvalidFile(f"{path.name}: {format_message}")
    width = len(rows[0].cells)
    for row in rows:
        # An unquoted separator would truncate a text.
        if len(row.cells) < len(columns) or (separator != "\t" and len(row.cells) != width):
            raise row.build_error(format_message)
        del row.cells[len(columns) :]
    return rows


def read_records(path: Path, fields: Sequence[str]) -> Iterator[Row]:
    """The named fields, in any letter case, of JSON Lines or of a CSV or TSV file with a header."""
    lines = read_lines(path)
    first_lines = list(islice(lines, MAX_HEADER_LINE_NUMBER))
    if "".join(first_lines).lstrip().startswith("{"):
        return _iter_json_records(path, chain(first_lines, lines), fields)
    required_names = [field.casefold() for field in fields]
    for line_number, line in enumerate(first_lines, 1):
        for separator in SEPARATORS:
            header = [cell.strip().strip('"').casefold() for cell in line.split(separator)]
            if set(required_names) <= set(header):
                body = chain(first_lines[line_number:], lines)
                return _iter_table_records(
                    path, body, line_number, separator, len(header), list(map(header.index, required_names))
                )
    raise InvalidFile(f"{path.name} must be JSON Lines, or a table whose header names {', '.join(fields)}.")


def _iter_json_records(path: Path, content: Iterable[str], fields: Sequence[str]) -> Iterator[Row]:
    for line_number, line in enumerate(content, 1):
        if not line.strip():
            continue
        row = Row(path, line_number, [])
        try:
            record = {key.casefold(): value for key, value in json.loads(line).items()}
        except (ValueError, AttributeError, RecursionError) as error:
            raise row.build_error("this is not a JSON object. Write one whole object on each line.") from error
        for field in fields:
            value = record.get(field.casefold())
            if not isinstance(value, str | int | float):
                raise row.build_error(
                    f"found no text or number in '{field}'. The fields are: {', '.join(record)[:200]}."
                )
            # A post truncated inside an emoji has a lone surrogate, which cannot be encoded.
            row.cells.append(str(value).encode(errors="ignore").decode().strip())
        yield row


def _iter_table_records(
    path: Path, content: Iterable[str], header_line: int, separator: str, width: int, columns: Sequence[int]
) -> Iterator[Row]:
    # With `strict`, an unclosed quote is an error and does not consume the following rows.
    reader = csv.reader(content, delimiter=separator, strict=True, skipinitialspace=True)
    try:
        for cells in reader:
            if not "".join(cells).strip():
                continue
            row = Row(path, header_line + reader.line_num, [])
            if len(cells) <= max(columns) or any(cells[width:]):
                raise row.build_error(f"this row has {len(cells)} columns, but the header has {width}.")
            row.cells = [cells[column].strip() for column in columns]
            yield row
    except csv.Error as error:
        message = f"{error}. Put a text with quotes in quotes, and double those inside it."
        raise Row(path, header_line + reader.line_num, []).build_error(message) from error


def encode_lines(values: Iterable[object]) -> bytes:
    return "".join(f"{value}\n" for value in values).encode()
