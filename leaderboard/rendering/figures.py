"""Draws a table's figure. The number of shapes is bounded, so figures are drawn on request."""

import math
from datetime import UTC, datetime
from itertools import accumulate, cycle
from typing import Any

from leaderboard.rendering.drawing import (
    ACCENT_COLOUR,
    BACKGROUND_COLOUR,
    FONT_SIZE,
    GRID_COLOUR,
    MUTED_COLOUR,
    SECONDARY_COLOUR,
    TEXT_COLOUR,
    Box,
    Drawing,
    Line,
    Point,
    Text,
    build_dot,
)
from leaderboard.rendering.tables import Figure, Gauge, Scale, Table, format_cell
from leaderboard.rendering.typesetting import PAGE_WIDTH, estimate_width, spell_for_print, wrap_text

ROW_HEIGHT, LINE_HEIGHT, PLOT_WIDTH, MAX_NAME_WIDTH = 12, 9, 260, 160
MIN_CELL_SIZE, MAX_CELL_SIZE = 11, 18
MEASURED_FONT_SIZE = 1.15 * FONT_SIZE  # the SVG's fonts are wider than those that `estimate_width` assumes
MAX_ROWS = 60
MARK_COLOURS = (TEXT_COLOUR, SECONDARY_COLOUR)
CURVE_COLOURS = (ACCENT_COLOUR, SECONDARY_COLOUR, "#3b6fd4", "#b03a9c", "#8a8a16", "#d33c52", "#2aa5c4", "#8b6b4a")


def draw_figure(table: Table, width: float = 400) -> Drawing:
    """`width` is the maximum width of a line chart."""
    if table.figure == Figure.MATRIX:
        return draw_matrix(table)
    if table.figure == Figure.CURVES:
        return draw_curves(table, width)
    return draw_gauges(table) if table.gauges else draw_time_series(table, width)


def format_figure_label(cell: Any) -> str:
    return spell_for_print(format_cell(cell, emojis=False))


def estimate_text_width(names: list[str]) -> float:
    return max(estimate_width(name, MEASURED_FONT_SIZE) for name in names) + 10


def compute_axis(scale: Scale, number_format: str) -> tuple[Scale, dict[float, str]]:
    """Widen `scale` to round bounds, and return it with about five labelled ticks."""
    low, high = scale
    if high - low <= 1e-9 * abs(high):
        low, high = low - (abs(low) / 50 or 0.01), high + (abs(high) / 50 or 0.01)
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * multiple for multiple in (1, 2, 5, 10, 20) if unit * multiple * 6 >= high - low)
    ticks = [step * index for index in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]
    factor = 100 if number_format.endswith("%") else 1
    return Scale(ticks[0], ticks[-1]), {tick: f"{tick * factor:g}" for tick in ticks}


def draw_gauges(table: Table) -> Drawing:
    gauges, has_bars = table.gauges[:MAX_ROWS], table.figure == Figure.BARS
    names = [format_figure_label(row[table.name_column]) for row in table.rows[:MAX_ROWS]]
    name_lines = [wrap_text(name, MAX_NAME_WIDTH, MEASURED_FONT_SIZE) for name in names]
    row_edges = list(accumulate((ROW_HEIGHT + LINE_HEIGHT * (len(lines) - 1) for lines in name_lines), initial=6))
    number_format = table.columns[table.name_column + 1].number_format
    scale, ticks = compute_axis(Scale.fit_gauges(gauges, *((0, 0.1) if has_bars else ())), number_format)
    left, bottom = estimate_text_width([line for lines in name_lines for line in lines]), row_edges[-1]
    legend = list(map(format_figure_label, table.legend))
    if not has_bars and any(gauge.interval for gauge in gauges):
        legend[0] += ", with its 95% interval"
    if len(table.rows) > MAX_ROWS:
        legend[0] += f" (first {MAX_ROWS} rows)"
    drawing = Drawing(table.heading, left + PLOT_WIDTH + 16, bottom + 22 + ROW_HEIGHT * (len(legend) + has_bars))
    shapes = drawing.shapes

    def compute_x(value: float) -> float:
        return left + PLOT_WIDTH * scale.normalize_value(value)

    for tick, text in ticks.items():
        x = compute_x(tick)
        shapes += [Line([(x, 4), (x, bottom)], GRID_COLOUR), Text(x, bottom + 8, text, "middle", MUTED_COLOUR)]
    if has_bars:
        shapes.append(Text(left + PLOT_WIDTH / 2, bottom + 20, f"{table.title} (%)", "middle", MUTED_COLOUR))
    for index, (lines, gauge) in enumerate(zip(name_lines, gauges, strict=True)):
        y = (row_edges[index] + row_edges[index + 1]) / 2
        colour = SECONDARY_COLOUR if index in table.baseline_indices else ACCENT_COLOUR
        shapes += [
            Text(left - 6, row_edges[index] + ROW_HEIGHT / 2 + LINE_HEIGHT * line_index, line, "end")
            for line_index, line in enumerate(lines)
        ]
        if gauge.value is None:
            continue
        x = compute_x(gauge.value)
        if has_bars:
            shapes.append(Box(left, y - 4, x - left, 8, colour, 0.7))
        else:
            shapes += [Line([(left, y), (left + PLOT_WIDTH, y)], GRID_COLOUR, 0.3), build_dot(x, y, colour, 1.7)]
        if index in table.baseline_indices:
            shapes.append(Line([(x, 4), (x, bottom)], SECONDARY_COLOUR))
        if gauge.interval:
            low, high = map(compute_x, gauge.interval)
            shapes.append(Box(low, y - 3, high - low, 6, colour, 0.35))
        shapes += [
            build_dot(compute_x(mark), y, mark_colour)
            for mark, mark_colour in zip(gauge.marks, MARK_COLOURS, strict=False)
        ]
    for index, (name, colour) in enumerate(zip(legend, (ACCENT_COLOUR, *MARK_COLOURS), strict=False)):
        y = bottom + 24 + ROW_HEIGHT * (index + has_bars)
        shapes += [Box(left, y - 3, 6, 6, colour, 0.7) if has_bars and not index else build_dot(left + 3, y, colour)]
        shapes.append(Text(left + 10, y, name))
    return drawing


def compute_opacity(share: float) -> float:
    """Nonlinear, since most shares are small and would be indistinguishable on a linear scale."""
    return float(share**0.6)


def draw_matrix(table: Table) -> Drawing:
    gold_names = [format_figure_label(row[0]) for row in table.rows]
    predicted_names = [format_figure_label(column.title) for column in table.columns[1:]]
    left, top = estimate_text_width(gold_names) + 12, estimate_text_width(predicted_names) + 12
    cell_size = max(MIN_CELL_SIZE, min(MAX_CELL_SIZE, (PAGE_WIDTH - left - 8) / len(predicted_names)))
    width, height = cell_size * len(predicted_names), cell_size * len(gold_names)
    drawing = Drawing(table.heading, left + width + 8, top + height + 8)
    shapes = drawing.shapes
    shapes += [Text(left + width / 2, 7, "Predicted (%)", "middle", MUTED_COLOUR)]
    shapes += [Text(7, top + height / 2, "Gold", "middle", MUTED_COLOUR, is_vertical=True)]
    shapes += [
        Text(left + cell_size * (index + 0.5), top - 4, name, is_vertical=True)
        for index, name in enumerate(predicted_names)
    ]
    for row_index, (name, row) in enumerate(zip(gold_names, table.rows, strict=True)):
        y = top + cell_size * row_index
        shapes.append(Text(left - 4, y + cell_size / 2, name, "end"))
        for column_index, share in enumerate(row[1:]):
            x, opacity = left + cell_size * column_index, compute_opacity(share)
            shapes.append(Box(x + 0.5, y + 0.5, cell_size - 1, cell_size - 1, ACCENT_COLOUR, max(0.03, opacity)))
            if share > 0.005:
                colour = BACKGROUND_COLOUR if opacity > 0.7 else TEXT_COLOUR
                shapes.append(Text(x + cell_size / 2, y + cell_size / 2, format_cell(share, ".0%"), "middle", colour))
    return drawing


def draw_time_series(table: Table, width: float) -> Drawing:
    times, scores = [row[0].timestamp() for row in table.rows], [row[-1] for row in table.rows]
    scale, ticks = compute_axis(Scale.fit_gauges(list(map(Gauge, scores))), table.columns[-1].number_format)
    time_scale, title = Scale(times[0], times[-1]), format_figure_label(table.columns[-1].title)
    left, right, top, bottom = estimate_text_width(list(ticks.values())), width - 8, 22, 140
    drawing = Drawing(table.heading, width, bottom + 20, [Text(2, 7, title, colour=MUTED_COLOUR)])
    shapes = drawing.shapes

    def compute_y(score: float) -> float:
        return bottom - (bottom - top) * scale.normalize_value(score)

    for tick, text in ticks.items():
        y = compute_y(tick)
        shapes += [Line([(left, y), (right, y)], GRID_COLOUR), Text(left - 5, y, text, "end", MUTED_COLOUR)]
    seconds = time_scale.high - time_scale.low
    time_format = "%d %b %Y" if seconds > 3 * 86400 else "%H:%M:%S UTC" if 0 < seconds < 180 else "%d %b %H:%M UTC"
    for fraction, anchor in ((0, "start"), (0.5, "middle"), (1, "end")) if seconds > 0 else ((0.5, "middle"),):
        text = datetime.fromtimestamp(time_scale.low + fraction * seconds, UTC).strftime(time_format).removeprefix("0")
        shapes.append(Text(left + fraction * (right - left), bottom + 11, text, anchor, MUTED_COLOUR))
    points = [
        (left + (right - left) * time_scale.normalize_value(timestamp), compute_y(score))
        for timestamp, score in zip(times, scores, strict=True)
    ]
    path = points[:1]
    for point in points[1:]:
        path += [(point[0], path[-1][1]), point] if table.figure == Figure.STEPS else [point]
    shapes += [Line(path, ACCENT_COLOUR, 1.3), *(build_dot(*point, ACCENT_COLOUR) for point in points)]
    return drawing


def draw_curves(table: Table, width: float) -> Drawing:
    """A square plot with its diagonal, which is chance for ROC curves and perfect calibration."""
    x_column, *y_columns = table.columns[table.x_column :]
    size = min(width - 40, 220)
    left, top = 28 + (width - size - 40) / 2, 6
    drawing = Drawing(table.heading, width, top + size + 34 + ROW_HEIGHT * len(y_columns))
    shapes, bottom = drawing.shapes, top + size

    def compute_point(x: float, y: float) -> Point:
        return left + size * x, bottom - size * y

    for tick in (0, 0.25, 0.5, 0.75, 1):
        (x, y), text = compute_point(tick, tick), format_cell(tick, ".0%")
        shapes += [Line([(left, y), (left + size, y)], GRID_COLOUR), Text(left - 5, y, text, "end", MUTED_COLOUR)]
        shapes += [Line([(x, top), (x, bottom)], GRID_COLOUR), Text(x, bottom + 9, text, "middle", MUTED_COLOUR)]
    shapes.append(Line([compute_point(0, 0), compute_point(1, 1)], GRID_COLOUR, 1.3))
    shapes.append(
        Text(left + size / 2, bottom + 21, f"{format_figure_label(x_column.title)} (%)", "middle", MUTED_COLOUR)
    )
    for index, (column, colour) in enumerate(zip(y_columns, cycle(CURVE_COLOURS)), 1):
        points = [compute_point(row[table.x_column], row[table.x_column + index]) for row in table.rows]
        y = bottom + 24 + ROW_HEIGHT * index
        shapes += [Line(points, colour, 1.3), *(build_dot(*point, colour, 1.3) for point in points)]
        shapes += [build_dot(left + 3, y, colour), Text(left + 10, y, format_figure_label(column.title))]
    return drawing
