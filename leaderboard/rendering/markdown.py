"""Renders tables as Markdown, escaping user-supplied text."""

import re

from leaderboard.rendering.tables import Table, format_cell


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))


def render_markdown(table: Table) -> str:
    lines = [
        [escape_markdown(format_cell(column.title)) for column in table.columns],
        ["--:" if column.number_format else ":--" for column in table.columns],
    ]
    for index, row in enumerate(table.rows):
        cells = [
            escape_markdown(format_cell(cell, column.number_format))
            for cell, column in zip(row, table.columns, strict=True)
        ]
        lines.append([f"*{cell}*" for cell in cells] if index in table.baseline_indices else cells)
    return f"**{escape_markdown(table.heading)}.** {escape_markdown(table.note)}\n\n" + "".join(
        f"| {' | '.join(row)} |\n" for row in lines
    )
