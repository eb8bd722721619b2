"""Serves a document's tables and figures as files."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from django.http import Http404, HttpResponse

from leaderboard.rendering.figures import draw_figure
from leaderboard.rendering.latex import render_latex
from leaderboard.rendering.markdown import render_markdown
from leaderboard.rendering.spreadsheets import build_attachment_headers, encode_csv
from leaderboard.rendering.tables import Column, Document, HighlightedText, Table, format_cell
from scoring.task import Label

CONTENT_TYPES = {
    "tex": "application/x-tex",
    "md": "text/markdown; charset=utf-8",
    "csv": "text/csv; charset=utf-8",
    "svg": "image/svg+xml",
    "pdf": "application/pdf",
}


def build_download_response(document: Document, name: str) -> HttpResponse:
    """`name` is a table's key and a format, such as "ranking.tex"."""
    key, _, suffix = name.partition(".")
    table = next((table for table in document.tables if table.key == key), None)
    if table is None or suffix not in CONTENT_TYPES or (suffix in ("svg", "pdf") and not table.figure):
        raise Http404
    table = replace(table, key=f"{document.name}-{key}", scope=document.scope)
    return HttpResponse(
        render_table(table, suffix), CONTENT_TYPES[suffix], headers=build_attachment_headers(f"{table.key}.{suffix}")
    )


def render_table(table: Table, suffix: str) -> str | bytes:
    match suffix:
        case "tex":
            return render_latex(table)
        case "md":
            return render_markdown(table)
        case "svg":
            return draw_figure(table).render_svg()
        case "pdf":
            return draw_figure(table).render_pdf()
    return render_csv(table)


def render_csv(table: Table) -> bytes:
    """Values are unrounded, as in the API. An interval takes two columns."""
    header = [
        ("interval_low", "interval_high") if column.kind == "interval" else column.key for column in table.columns
    ]
    return encode_csv(
        [part for column, cell in zip(table.columns, row, strict=True) for part in format_csv_cells(column, cell)]
        for row in (header, *table.rows)
    )


def format_csv_cells(column: Column, cell: Any) -> tuple[Any, ...]:
    if column.kind == "interval":
        return cell or (None, None)
    if isinstance(cell, datetime):
        return (cell.isoformat(),)
    return (format_cell(cell) if isinstance(cell, Label | HighlightedText | list) else cell,)
