"""Renders tables, gauges and charts as HTML in Python, since template loops would dominate the response time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from competition.models import Phase, Slice
from competition.permissions.reports import can_view_report
from competition.permissions.viewer import Viewer
from competition.templatetags.display import format_datetime, format_label_name, format_score, format_symbol
from leaderboard.rendering.figures import compute_opacity, draw_figure
from leaderboard.rendering.tables import Column, Figure, Gauge, HighlightedText, Scale, Table, format_cell
from leaderboard.reports.services.report import is_report_public
from leaderboard.standings.intervals import Uncertainty, get_slice_uncertainty
from leaderboard.standings.rows import Row
from scoring.task import Label, Metric

register = template.Library()


@register.simple_tag
def can_open_report(viewer: Viewer, phase: Phase) -> bool:
    return can_view_report(viewer, phase, is_public=is_report_public(phase))


def render_gauge(gauge: Gauge, scale: Scale, is_bar: bool = False) -> str:
    def format_position(value: float) -> str:
        return f"{100 * min(max(scale.normalize_value(value), 0), 1):.1f}%"

    if gauge.value is not None and not -0.001 <= (position := scale.normalize_value(gauge.value)) <= 1.001:
        return f'<span class="gauge {"below" if position < 0 else "above"}" aria-hidden="true"></span>'

    parts = [
        f'<i class="mark-{index}" style="left:{format_position(mark)}"></i>'
        for index, mark in enumerate(gauge.marks, 1)
    ]
    if gauge.interval:
        low, high = map(format_position, gauge.interval)
        parts.append(f'<i class="range" style="left:{low};width:calc({high} - {low})"></i>')
    if gauge.value is not None:
        kind, css_property = ("bar", "width") if is_bar else ("point", "left")
        parts.insert(0, f'<i class="{kind}" style="{css_property}:{format_position(gauge.value)}"></i>')
    return f'<span class="gauge" aria-hidden="true">{"".join(parts)}</span>'


@dataclass
class IntervalDisplay:
    """The uncertainty, scale and comparison link for one page of a board."""

    uncertainty: Uncertainty
    scale: Scale
    compare_url: str


@register.simple_tag
def get_interval_display(
    phase: Phase, split: str, item_slice: Slice | None, rows: Iterable[Row], metric: Metric
) -> IntervalDisplay | None:
    uncertainty = get_slice_uncertainty(phase, split, item_slice)
    if not uncertainty.has_intervals:
        return None
    gauges = [Gauge(row.scores.get(metric.key), uncertainty.get_interval(row)) for row in rows]
    query = f"?split={split}&amp;" if phase.scoring and phase.scoring.split_rule else "?"
    return IntervalDisplay(
        uncertainty, Scale.fit_leaders(gauges, metric.lower_is_better), reverse("compare", args=phase.slugs) + query
    )


@register.simple_tag
def render_board_cells(row: Row, metrics: list[Metric], display: IntervalDisplay | None) -> SafeString:
    """The cells contain only numbers and group letters, so they need no escaping."""
    primary, *others = metrics
    cells = f'<td class="number primary">{format_score(row.scores, primary)}</td>'
    if display:
        run, interval_html, has_groups = row.submission_id, "", display.uncertainty.has_groups
        if interval := display.uncertainty.get_interval(row):
            bounds_text = " – ".join(format_score({primary.key: end}, primary) for end in interval)
            gauge = render_gauge(Gauge(row.scores.get(primary.key), interval), display.scale)
            link = f'href="{display.compare_url}a={run}" rel="nofollow" title="Compare this run"'
            interval_html = f"<a {link if has_groups else ''}><span>{bounds_text}</span>{gauge}</a>"
        cells += f'<td class="interval">{interval_html}</td>'
        cells += render_group_cell(display.uncertainty.get_group(row)) if has_groups else ""
    return mark_safe(
        cells + "".join(f'<td class="number">{format_score(row.scores, metric)}</td>' for metric in others)
    )


def render_group_cell(group: str | None) -> str:
    """Adjacent groups alternate between two background colours."""
    return f'<td class="group shade-{ord(group[-1]) % 2}">{group}</td>' if group else "<td></td>"


@register.filter
def render_value(value: Any, number_format: str = "") -> str:
    match value:
        case Label() if value.symbol:
            return format_html(
                '{} <span class="desktop-only">{}</span>',
                render_short_label(value),
                format_label_name(value) if value.name else "",
            )
        case [_, *_] if isinstance(value, list):
            return format_html_join(", ", "{}", ((render_value(label),) for label in value))
        case HighlightedText():
            parts = (
                escape(text) if label is None else format_html("<mark>{}<small>{}</small></mark>", text, label)
                for text, label in value.segments
            )
            return format_html('<span class="cell-text" dir="auto">{}</span>', mark_safe("".join(parts)))
        case datetime():
            return format_datetime(value)
    return escape(format_cell(value, number_format)) if number_format else render_short_label(format_cell(value))


@register.filter
def render_short_label(title: Label | str) -> str:
    """Render a label's emoji if it has one, and otherwise its text."""
    if isinstance(title, Label) and title.symbol:
        return format_html(
            '<span class="emoji" role="img" aria-label="{0}" title="{0}">{1}</span>',
            format_label_name(title),
            format_symbol(title),
        )
    return format_html('<span class="cell-text">{}</span>', format_cell(title))


@register.simple_tag
def render_table_body(table: Table) -> SafeString:
    is_bar_chart = table.figure == Figure.BARS
    gauges = table.gauges[: table.max_page_rows]
    scale = Scale.fit_gauges(gauges, 0, 0.1) if is_bar_chart else Scale.fit_leaders(gauges, table.lower_is_better)
    lines = []
    for index, row in enumerate(table.rows[: table.max_page_rows]):
        cells = [render_table_cell(value, column) for value, column in zip(row, table.columns, strict=True)]
        cells[table.name_column] = f'<th scope="row">{render_value(row[table.name_column])}</th>'
        if table.gauges:
            score_index = table.name_column + 1
            cells[score_index] = render_table_cell(row[score_index], table.columns[score_index], "primary")
            cells.insert(
                score_index + 1, f'<td class="gauge-cell">{render_gauge(gauges[index], scale, is_bar_chart)}</td>'
            )
        lines.append(f'<tr class="{"baseline" if index in table.baseline_indices else ""}">{"".join(cells)}</tr>')
    return mark_safe("".join(lines))


def render_table_cell(value: Any, column: Column, css_class: str = "") -> str:
    if column.kind == "group":
        return render_group_cell(value)
    kind = "number" if column.number_format else column.kind
    return f'<td class="{kind} {css_class}">{render_value(value, column.number_format)}</td>'


@register.simple_tag
def render_matrix_body(table: Table) -> SafeString:
    lines = []
    for gold, *shares in table.rows:
        cells, name = [], escape(format_cell(gold))
        for share, column in zip(shares, table.columns[1:], strict=True):
            css_class = "correct" if column.title == gold else "incorrect"
            tooltip = f"{name} as {escape(format_cell(column.title))}: {share:.1%}"
            text = format_cell(share, ".0%") if share > 0.005 else ""
            opacity = 0.48 * compute_opacity(share)  # a higher opacity makes the text hard to read
            cells.append(f'<td class="{css_class}" style="--shade:{opacity:.0%}" title="{tooltip}">{text}</td>')
        lines.append(f'<tr><th scope="row">{render_short_label(gold)}</th>{"".join(cells)}</tr>')
    return mark_safe("".join(lines))


@register.simple_tag
def render_chart(table: Table, width: int) -> SafeString:
    return mark_safe(draw_figure(table, width).render_svg())
