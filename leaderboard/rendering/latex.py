"""Renders a table for a two-column A4 paper. A table that exceeds the page is split, and never scaled down."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

from leaderboard.rendering.tables import Figure, Table, format_cell
from leaderboard.rendering.typesetting import (
    COLUMN_WIDTH,
    CYRILLIC_DECLARATION,
    CYRILLIC_FONT,
    PAGE_WIDTH,
    estimate_width,
    get_latex_command,
    spell_for_print,
    wrap_text,
)

FONT_SIZE, LINE_HEIGHT, COLUMN_GAP = 9, 11, 8  # in points; \footnotesize in an 11 pt article
MAX_FLOAT_HEIGHT = 550  # without the rules
CAPTION_FONT_SIZE, CAPTION_LINE_HEIGHT, MAX_CAPTION_LENGTH = 11, 14, 1500
WRAP_WIDTHS = (320, 260, 210, 170, 140, 115, 95)  # a text column gets the first at which the table fits the page
SPLIT_WRAP_WIDTH = 140  # if there is none
ROTATED_TITLE_WIDTH = 170
MAX_PENDING_FLOATS = 16  # LaTeX fails if too many floats wait for a page
PREAMBLE = r"""\documentclass[11pt,a4paper,twocolumn]{article}
\usepackage{booktabs,graphicx} % a paper needs these for the table
\begin{document}
"""


@dataclass
class PrintedColumn:
    title: str
    cells: list[str]
    is_numeric: bool
    is_rotated: bool
    width: float = 0

    def __post_init__(self) -> None:
        """A title wraps at its spaces, into about two lines."""
        texts = {*self.cells, *([] if self.is_rotated else self.title.split())}
        min_width = LINE_HEIGHT if self.is_rotated else 0.6 * estimate_width(self.title, FONT_SIZE)
        self.width = ceil(max([min_width, *(estimate_width(text, FONT_SIZE) for text in texts)]))

    @property
    def title_height(self) -> float:
        if self.is_rotated:
            return min(estimate_width(self.title, FONT_SIZE), ROTATED_TITLE_WIDTH)
        return compute_text_height(self.title, self.width)

    def format_title(self) -> str:
        if self.is_rotated:
            return rf"\rotatebox{{90}}{{{format_box(self.title, ROTATED_TITLE_WIDTH, 'b', is_numeric=False)}}}"
        return format_box(self.title, self.width, "b", is_numeric=self.is_numeric)


def escape_latex(text: str) -> str:
    """`text` comes from `spell_for_print`."""
    escaped = "".join(get_latex_command(character) or "" for character in text)
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)  # doubled, these would form ligatures


def format_paragraph(text: str, width: float, font_size: float) -> str:
    """Escape `text`, and allow line breaks inside the words that exceed `width`."""
    return " ".join(
        r"\allowbreak{}".join(map(escape_latex, wrap_text(word, width, font_size))) for word in text.split()
    )


def format_box(text: str, width: float, vertical_alignment: str, *, is_numeric: bool) -> str:
    """Escape `text`, and wrap it if it exceeds `width`."""
    if estimate_width(text, FONT_SIZE) <= width:
        return escape_latex(text)
    alignment = r"\raggedleft" if is_numeric else r"\raggedright"
    paragraph = format_paragraph(text, width, FONT_SIZE)
    return rf"\parbox[{vertical_alignment}]{{{width}pt}}{{{alignment}\strut {paragraph}\strut}}"


def compute_text_height(text: str, width: float) -> float:
    return LINE_HEIGHT * len(wrap_text(text, width, FONT_SIZE))


def compute_table_width(columns: Sequence[PrintedColumn], wrap_width: float = PAGE_WIDTH) -> float:
    return sum(min(column.width, wrap_width) + COLUMN_GAP for column in columns) - COLUMN_GAP


def build_printed_columns(table: Table) -> list[PrintedColumn]:
    rows = list(table.rows)
    columns = [
        PrintedColumn(
            spell_for_print(format_cell(column.title, emojis=False)),
            [spell_for_print(format_cell(row[index], column.number_format, emojis=False)) for row in rows],
            is_numeric=bool(column.number_format),
            is_rotated=table.figure == Figure.MATRIX and index > 0,
        )
        for index, column in enumerate(table.columns)
    ]
    fitting_widths = (width for width in WRAP_WIDTHS if compute_table_width(columns, width) <= PAGE_WIDTH)
    wrap_width = next(fitting_widths, SPLIT_WRAP_WIDTH)
    for column in columns:
        column.width = min(column.width, wrap_width)
        if column.is_rotated:
            column.width = max(column.width, compute_text_height(column.title, ROTATED_TITLE_WIDTH))
    return columns


def split_evenly(sizes: Sequence[float], capacity: float) -> list[range]:
    """Split the indices into the fewest ranges whose `sizes` fit `capacity`, without a short last range."""

    def list_starts(limit: float) -> list[int]:
        starts, total = [0], 0.0
        for index, size in enumerate(sizes):
            total += size
            if total > limit and index:
                starts.append(index)
                total = size
        return starts

    range_count, limits = len(list_starts(capacity)), range(int(capacity) + 1)
    starts = list_starts(bisect_left(limits, True, key=lambda limit: len(list_starts(limit)) <= range_count))
    return [range(start, end) for start, end in zip(starts, [*starts[1:], len(sizes)], strict=True)]


def split_table(table: Table, caption: str) -> Iterator[tuple[list[PrintedColumn], range]]:
    """Yield the columns and row indices of each float. Each repeats the columns up to `table.name_column`."""
    columns = build_printed_columns(table)
    name_columns, value_columns = columns[: table.name_column + 1], columns[table.name_column + 1 :]
    widths = [column.width + COLUMN_GAP for column in value_columns]
    for indices in split_evenly(widths, PAGE_WIDTH - compute_table_width(name_columns)):
        part = name_columns + [value_columns[index] for index in indices]
        caption_width = COLUMN_WIDTH if compute_table_width(part) <= COLUMN_WIDTH else PAGE_WIDTH
        caption_lines = wrap_text(f"Table 100: {caption} Part 10 of 10.", caption_width, CAPTION_FONT_SIZE)
        header_height = CAPTION_LINE_HEIGHT * len(caption_lines) + max(column.title_height for column in part)
        heights = [
            max(compute_text_height(column.cells[index], column.width) for column in part)
            + LINE_HEIGHT * (index in table.baseline_indices)
            for index in range(len(table.rows))
        ]
        for row_indices in split_evenly(heights, MAX_FLOAT_HEIGHT - header_height):
            yield part, row_indices


def render_tabular(columns: list[PrintedColumn], row_indices: range, baseline_indices: set[int]) -> list[str]:
    alignments = "".join("r" if column.is_numeric else "l" for column in columns)
    lines = [rf"\begin{{tabular}}{{@{{}}{alignments}@{{}}}}", r"\toprule"]
    lines.append(" & ".join(column.format_title() for column in columns) + r" \\")
    for index in row_indices:
        if index == row_indices.start or {index - 1, index} & baseline_indices:
            lines.append(r"\midrule")
        cells = (format_box(column.cells[index], column.width, "t", is_numeric=column.is_numeric) for column in columns)
        lines.append(" & ".join(cells) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def render_latex(table: Table) -> str:
    """Return a standalone document whose floats can be pasted into a paper."""
    caption = spell_for_print(f"{table.heading}. {table.note}", MAX_CAPTION_LENGTH)
    parts, lines = list(split_table(table, caption)), [PREAMBLE]
    for number, (columns, row_indices) in enumerate(parts, 1):
        environment = "table" if compute_table_width(columns) <= COLUMN_WIDTH else "table*"
        part_caption = caption if number == 1 else spell_for_print(f"{table.heading}, continued.")
        part_caption += f" Part {number} of {len(parts)}." if len(parts) > 1 else ""
        label = table.key if number == 1 else f"{table.key}-part-{number}"
        body = [
            rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{COLUMN_GAP // 2}pt}}",
            *render_tabular(columns, row_indices, table.baseline_indices),
            rf"\caption{{{format_paragraph(part_caption, COLUMN_WIDTH, CAPTION_FONT_SIZE)}}}\label{{tab:{label}}}",
        ]
        lines += [
            rf"\begin{{{environment}}}[tp]",
            *([CYRILLIC_DECLARATION] if any(CYRILLIC_FONT in line for line in body) else []),
            *body,
            rf"\end{{{environment}}}",
            "" if number % MAX_PENDING_FLOATS else r"\clearpage",
        ]
    return "\n".join([*lines, r"\end{document}", ""])
