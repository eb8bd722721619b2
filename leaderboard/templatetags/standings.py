from collections.abc import Iterable
from itertools import chain
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from competition.models import Entry, Result, Slice, Submission
from competition.permissions.boards import can_view_counted_run, list_visible_slices
from competition.permissions.submissions import get_retraction_error
from competition.permissions.viewer import Viewer
from competition.templatetags.display import format_score
from leaderboard.standings.cache import get_entry_run_ids
from leaderboard.standings.rows import Row, RowKind
from leaderboard.standings.score_tables import ScoreTable

MAX_HEAT_LEVEL = 7  # boards.css has a class for each level from 0
TIE_TOLERANCE = 1e-12

register = template.Library()


@register.simple_tag
def get_counted_run_ids(submissions: Iterable[Submission], viewer: Viewer) -> set[int]:
    """Return the ids of the team's counted runs in the phases of `submissions`, where the viewer may know them."""
    phases = {submission.phase for submission in submissions if submission.team_id}
    visible_phases = [phase for phase in phases if can_view_counted_run(viewer, phase)]
    if not (team := viewer.team):
        return set()
    divisions = [None, *(division for division in viewer.competition.divisions if division.is_per_upload)]
    return {run for division in divisions for run in get_entry_run_ids(visible_phases, team, division)}


@register.simple_tag
def can_retract(viewer: Viewer, submission: Submission) -> bool:
    entry = Entry.get_for_team(viewer.team, submission.phase) if viewer.team else None
    return entry is not None and not get_retraction_error(entry, submission)


@register.simple_tag(takes_context=True)
def render_sort_header(
    context: template.Context, key: str, title: str, is_ascending: bool = True, css_class: str = ""
) -> SafeString:
    """Render a column header that sorts by `key`, or reverses the order if the table is already sorted by it."""
    sort, query = context["sort"], context["request"].GET.copy()
    query["sort"] = f"-{key}" if sort == key else key
    query.pop("page", None)
    order = "none" if sort.removeprefix("-") != key else "ascending" if is_ascending == (sort == key) else "descending"
    return format_html(
        '<th class="{}" aria-sort="{}"><a href="?{}">{}</a></th>', css_class, order, query.urlencode(), title
    )


@register.simple_tag
def list_slice_scores(viewer: Viewer, submission: Submission, result: Result) -> list[tuple[Slice, dict[str, Any]]]:
    slices = list_visible_slices(viewer, submission.phase, result.split)
    return [(item_slice, result.slice_scores[item_slice.position]) for item_slice in slices]


class HeatMap:
    """Shades all cells on one scale if the columns' metrics are comparable, and otherwise each column on its own."""

    def __init__(self, table: ScoreTable) -> None:
        ranges = [board.score_range or () for board in table.boards]
        all_ends = list(chain.from_iterable(ranges))
        self.columns = []
        for board, ends in zip(table.boards, ranges, strict=True):
            scale_ends = sorted((all_ends if table.has_mean else ends) or [0], reverse=board.metric.lower_is_better)
            self.columns.append(
                (board.column, ends[0] if ends else None, scale_ends[0], scale_ends[-1] - scale_ends[0])
            )

    def render_cells(self, row: Row) -> str:
        cells = []
        for metric, best, worst, span in self.columns:
            if (score := row.scores.get(metric.key)) is None:
                cells.append("<td>–</td>")
            elif row.kind != RowKind.RANKED:
                cells.append(f"<td>{format_score(row.scores, metric)}</td>")
            else:
                level = min(max(round(MAX_HEAT_LEVEL * (score - worst) / span), 0), MAX_HEAT_LEVEL) if span else 0
                text = format_score(row.scores, metric)
                is_best = best is not None and abs(score - best) < TIE_TOLERANCE
                cells.append(f'<td class="heat-{level}">{f"<strong>{text}</strong>" if is_best else text}</td>')
        return "".join(cells)


@register.simple_tag
def build_heat_map(table: ScoreTable) -> HeatMap:
    return HeatMap(table)


@register.simple_tag
def render_heat_cells(heat_map: HeatMap, row: Row) -> SafeString:
    """The cells contain only numbers, so they need no escaping."""
    return mark_safe(heat_map.render_cells(row))
