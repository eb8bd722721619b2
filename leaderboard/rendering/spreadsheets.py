"""Writes CSV and XLSX files that are safe from formula injection."""

import csv
import io
from collections.abc import Iterable, Sequence

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from xlsxwriter import Workbook

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def escape_formula(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_PREFIXES) else cell


def encode_csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([escape_formula(cell) for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel detects UTF-8 by the BOM


def build_csv_response(name: str, rows: Iterable[Sequence[object]]) -> HttpResponse:
    return HttpResponse(encode_csv(rows), "text/csv; charset=utf-8", headers=build_attachment_headers(f"{name}.csv"))


def build_xlsx_response(name: str, rows: Iterable[Sequence[object]]) -> HttpResponse:
    content = io.BytesIO()
    with Workbook(
        content, {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    ) as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate(rows):
            for column_index, cell in enumerate(row):
                write = sheet.write_string if isinstance(cell, str) else sheet.write  # `write` would evaluate "{=...}"
                write(row_index, column_index, cell)
    content_type = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    return HttpResponse(content.getvalue(), content_type, headers=build_attachment_headers(f"{name}.xlsx"))


def build_attachment_headers(name: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, name) or ""}
