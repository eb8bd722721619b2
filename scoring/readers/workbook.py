"""Excel workbooks."""

import io
import re
import warnings
from typing import Any

from scoring.errors import InvalidFile
from scoring.messages import format_examples, quote_text
from scoring.readers.archives import iter_member_chunks
from scoring.readers.grid import Grid
from scoring.readers.headers import Row
from scoring.readers.table import ParseContext, validate_cell_count
from scoring.task import Limits

_DOCUMENTATION_SHEET = re.compile(r"read ?me|notes?|info|about|instructions|description", re.IGNORECASE)
_MAX_XML_TAGS = 8_000_000  # a non-empty cell has four


def read_workbook(content: bytes, context: ParseContext, limits: Limits) -> Grid:
    from openpyxl import load_workbook  # slow to import

    _validate_tag_count(content, limits)
    try:
        with warnings.catch_warnings(action="ignore"):
            workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = {
                sheet.title: _read_sheet_rows(sheet, context) for sheet in workbook if sheet.sheet_state == "visible"
            }
    except InvalidFile:
        raise
    except Exception as error:  # openpyxl raises no specific exception for a corrupt file
        raise InvalidFile("The workbook is damaged. Save it again, or as CSV.", "unreadable file") from error
    sheet_names = [name for name, rows in sheets.items() if any(map(any, rows))]
    if (
        len(sheet_names) > 1
        and (data_names := [name for name in sheet_names if not _DOCUMENTATION_SHEET.fullmatch(name)]) != sheet_names
        and data_names
    ):
        context.notes.append(f"Read the sheet {quote_text(data_names[0])} and ignored the others.")
        sheet_names = data_names
    if len(sheet_names) > 1:
        raise InvalidFile(
            f"The workbook has several sheets with data: {format_examples(sheet_names)}. Keep one.", "ambiguous file"
        )
    rows = sheets[sheet_names[0]] if sheet_names else []
    # A sheet does not store the empty cells at the end of a row.
    width = max(map(len, rows), default=0)
    validate_cell_count(len(rows) * width)
    return Grid([(*row, *[""] * (width - len(row))) for row in rows], range(1, len(rows) + 1))


def _read_sheet_rows(sheet: Any, context: ParseContext) -> list[Row]:
    sheet.reset_dimensions()  # some programs write incorrect dimensions
    rows: list[Row] = []
    cell_count = 0
    for values in sheet.values:
        rows.append(tuple("" if value is None else str(value).strip() for value in values))
        cell_count += len(values)
        context.validate_row_count(len(rows))
        validate_cell_count(cell_count)
    return rows


def _validate_tag_count(content: bytes, limits: Limits) -> None:
    """Counting tags is much faster than parsing, and also detects members with an incorrect declared size."""
    tag_count = 0
    for chunk in iter_member_chunks(content, limits):
        tag_count += chunk.count(b"<")
        if tag_count > _MAX_XML_TAGS:
            raise InvalidFile(f"The workbook has more than {_MAX_XML_TAGS // 4:,} cells. Save it as CSV.", "too large")
