import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.text import slugify

from competition.models import Division, Phase, ResultVisibility, Track
from competition.permissions.boards import (
    find_division,
    find_slice,
    list_visible_slices,
    require_board_access,
    require_visible,
)
from competition.permissions.viewer import Viewer
from competition.web.pages import paginate_rows, resolve_competition
from leaderboard.boards.services.documents import build_score_document
from leaderboard.boards.services.navigation import (
    Scope,
    build_navigation,
    get_first_page_url,
    list_division_links,
    list_slice_links,
)
from leaderboard.rendering.downloads import build_download_response
from leaderboard.rendering.spreadsheets import build_csv_response
from leaderboard.standings.rows import Row, list_signatures
from leaderboard.standings.score_tables import (
    ScoreTable,
    get_overall_table,
    get_track_table,
    list_overall_phases,
    select_split_phase,
)
from leaderboard.standings.slices import get_slice_standings
from leaderboard.standings.sorting import build_csv_rows, filter_rows, sort_rows
from scoring.task import Metric


@resolve_competition
def redirect_to_board(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """Redirect to the most relevant board: a published one, or else the latest that has rows."""
    phases = [phase for phase in viewer.phases if phase.scoring_id]
    if not phases:
        return TemplateResponse(request, "boards/empty.html")

    def get_priority(phase: Phase) -> tuple[object, ...]:
        has_opened = phase.state != "upcoming"
        has_rows = phase.revision > 0 and viewer.can_view_board(phase)
        return bool(phase.published_at), has_rows, has_opened, phase.position if has_opened else -phase.position

    return redirect(get_first_page_url(max(phases, key=get_priority)))


@resolve_competition
def show_board(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    if phase.scoring is None:
        raise Http404
    version = get_board_version(viewer, [phase])
    if request.headers.get("X-Board-Version") == version:
        return HttpResponse(status=204)  # the polled board is unchanged
    split = viewer.get_split(phase, request.GET.get("split"))
    context: dict[str, Any] = {
        "phase": phase,
        "navigation": build_navigation(viewer, phase, Scope.SUBTASK),
        "version": version,
        "split": split,
        "visibility": viewer.get_visibility(phase),
    }
    if viewer.can_view_board(phase):
        item_slice = find_slice(viewer, phase, split, request.GET.get("slice", ""))
        context |= build_division_context(request, viewer)
        rows = get_slice_standings(phase, split, item_slice, context["division"])
        context |= build_table_context(
            request, viewer, rows, phase.scoring.metrics if item_slice else phase.board_metrics
        )
        slices = list_visible_slices(viewer, phase, split)
        context |= {"slice": item_slice, "slice_links": list_slice_links(slices, item_slice, request.GET)}
        context["versions"] = phase.publications.defer("document") if phase.published_at else []
    return TemplateResponse(request, "boards/board.html", context)


@resolve_competition
def show_overall_board(request: HttpRequest, viewer: Viewer, slug: str) -> HttpResponse:
    if not (phases := list_overall_phases(viewer, slug)):
        raise Http404
    get_table = partial(get_overall_table, viewer, phases)
    return render_score_table(request, viewer, None, phases, get_table)


@resolve_competition
def show_track_board(request: HttpRequest, viewer: Viewer, track: Track, phases: list[Phase]) -> HttpResponse:
    if not (scored_phases := [phase for phase in phases if phase.scoring_id]):
        raise Http404
    return render_score_table(request, viewer, track, scored_phases, partial(get_track_table, viewer, track, phases))


def render_score_table(
    request: HttpRequest,
    viewer: Viewer,
    track: Track | None,
    phases: list[Phase],
    get_table: Callable[[str | None, Division | None], ScoreTable | None],
) -> HttpResponse:
    """Return the page of `track`, or else of the overall board, or the download that `?file=` names."""
    version = get_board_version(viewer, phases)
    if request.headers.get("X-Board-Version") == version:
        return HttpResponse(status=204)
    table = get_table(request.GET.get("split"), find_division(viewer.competition, request.GET.get("division", "")))
    split_phase = select_split_phase(phases)
    split = viewer.get_split(split_phase, request.GET.get("split"))
    if name := request.GET.get("file"):
        return build_download_response(build_score_document(require_visible(table), track, split_phase, split), name)
    states = {phase.state for phase in phases}
    context = {
        "title": f"{track or 'Overall'} · {phases[0].title}",
        "track": track,
        "phase": split_phase,
        "split": split,
        "state": states.pop() if len(states) == 1 else "",
        "navigation": build_navigation(viewer, phases[0], Scope.TRACK if track else Scope.OVERALL),
        "version": version,
        "score_table": table,
        "is_public": all(viewer.get_visibility(phase) == ResultVisibility.PUBLIC for phase in phases),
    }
    if table:
        context |= build_table_context(request, viewer, table.rows, table.metrics)
        context |= build_division_context(request, viewer)
    return TemplateResponse(request, "boards/score_table.html", context)


def get_board_version(viewer: Viewer, phases: list[Phase]) -> str:
    """A hash, since it is sent in a header and a track may have hundreds of boards."""
    states = [(phase.revision if viewer.can_view_board(phase) else None, phase.state) for phase in phases]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:16]


def build_division_context(request: HttpRequest, viewer: Viewer) -> dict[str, Any]:
    division = find_division(viewer.competition, request.GET.get("division", ""))
    links = list_division_links(viewer.competition.divisions, division, request.GET)
    return {"division": division, "division_links": links}


def build_table_context(request: HttpRequest, viewer: Viewer, rows: list[Row], metrics: list[Metric]) -> dict[str, Any]:
    """Return the context of boards/table.html."""
    sort, team_id = request.GET.get("sort") or metrics[0].key, viewer.team and viewer.team.pk
    page = paginate_rows(request, sort_rows(filter_rows(rows, request.GET.get("q", "")), metrics, sort))
    viewer_row = next((row for row in rows if row.team_id == team_id and row.is_entry), None) if team_id else None
    has_pseudonyms = viewer.is_organizer and viewer.competition.pseudonyms
    teams = viewer.competition.teams.filter(pk__in=[row.team_id for row in page]) if has_pseudonyms else ()
    team_names = {team.pk: team.name for team in teams}
    return {
        "visible": True,
        "named_rows": [(row, team_names.get(row.team_id or 0)) for row in page],
        "page": page,
        "metrics": metrics,
        "signatures": list_signatures(page),
        "sort": sort,
        "viewer_row": viewer_row,
        "has_rows": bool(rows),
    }


@resolve_competition
def download_board_csv(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    require_board_access(viewer, phase)
    split = viewer.get_split(phase, request.GET.get("split"))
    item_slice = find_slice(viewer, phase, split, request.GET.get("slice", ""))
    division = find_division(viewer.competition, request.GET.get("division", ""))
    filters = [item_slice and f"{item_slice.column} {item_slice.value}", division and division.name]
    name = "-".join([*phase.slugs, *(slugify(str(text)) for text in filters if text)])
    rows = get_slice_standings(phase, split, item_slice, division)
    return build_csv_response(name, build_csv_rows(rows, phase.board_metrics))
