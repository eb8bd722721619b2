from collections.abc import Mapping

import orjson
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.cache import get_conditional_response
from ninja import Query, Router, Schema

from competition.permissions.boards import find_division, find_slice, list_visible_slices
from competition.permissions.viewer import Viewer, find_phase, find_track_phases
from competition.web.api import OPTIONAL_AUTH, PHASE_PATH, TRACK_PATH, PaginationParams
from leaderboard.standings.intervals import Uncertainty, get_slice_uncertainty
from leaderboard.standings.rows import Row, RowKind, list_signatures
from leaderboard.standings.score_tables import MEAN, get_overall_table, get_track_table, list_overall_phases
from leaderboard.standings.slices import get_slice_standings

router = Router(tags=["Leaderboards"])


class RowOut(Schema):
    rank: int | None
    team: str
    kind: RowKind
    system: str
    scores: dict[str, float | None]
    run: int | None = None  # the submission id, which the comparison endpoint takes
    interval: tuple[float, float] | None = None  # 95%, of the primary score; computed asynchronously, like `group`
    group: str | None = None


class BoardOut(Schema):
    visible: bool
    count: int
    rows: list[RowOut]
    signatures: list[str] = []  # the options and library versions of these rows' scores; omitted if there are none
    divisions: list[str] = []  # the values that `division` takes; omitted if there are none
    slices: list[str] = []  # the values that `slice` takes; omitted if there are none


class TrackRowOut(Schema):
    rank: int | None
    team: str
    kind: RowKind
    mean: float | None
    scores: dict[str, float | None]  # the primary score of each language that the team entered


class TrackBoardOut(Schema):
    visible: bool
    count: int
    languages: list[str]
    rows: list[TrackRowOut]


@router.get(f"{PHASE_PATH}/leaderboard", auth=OPTIONAL_AUTH, response=BoardOut)
def get_leaderboard(
    request: HttpRequest,
    competition: str,
    subtask: str,
    phase: str,
    pagination: Query[PaginationParams],
    split: str = "",
    slice: str = "",
    division: str = "",
) -> HttpResponse:
    """A board that is hidden from the caller has `visible` false and no rows. Poll it with `If-None-Match`.

    Baselines, contrastive runs and unranked entries have no rank. Organizers may ask for `split=private`.
    `slice=COLUMN:VALUE` ranks the same runs on one slice of the items.
    `division=NAME` ranks one division, without intervals.
    """
    viewer, target = find_phase(request.user, competition, subtask, phase)
    visible, split = viewer.can_view_board(target), viewer.get_split(target, split)
    item_slice = find_slice(viewer, target, split, slice) if visible else None
    etag = f'"{target.revision}-{split}"' if visible else '"hidden"'
    if not_modified := get_conditional_response(request, etag):
        return not_modified
    if visible:
        rows = get_slice_standings(target, split, item_slice, find_division(viewer.competition, division))
        uncertainty = Uncertainty() if division else get_slice_uncertainty(target, split, item_slice)
        division_names = [division.name for division in viewer.competition.divisions]
        slice_names = [other.name for other in list_visible_slices(viewer, target, split)]
        response = build_board_response(rows, pagination, uncertainty, slices=slice_names, divisions=division_names)
    else:
        response = build_board_response(None, pagination)
    response["ETag"] = etag
    return response


@router.get("/competitions/{slug:competition}/overall/{slug:phase}", auth=OPTIONAL_AUTH, response=BoardOut)
def get_overall(
    request: HttpRequest, competition: str, phase: str, pagination: Query[PaginationParams], division: str = ""
) -> HttpResponse:
    """Teams ranked by the `mean` of their primary scores in this phase of every track and other subtask.

    A missing score never improves the mean.
    """
    viewer = Viewer.from_slug(request.user, competition)
    if not (phases := list_overall_phases(viewer, phase)):
        raise Http404
    table = get_overall_table(viewer, phases, division=find_division(viewer.competition, division))
    return build_board_response(table.rows if table else None, pagination)


@router.get(f"{TRACK_PATH}/leaderboard", auth=OPTIONAL_AUTH, response=TrackBoardOut)
def get_track_leaderboard(
    request: HttpRequest,
    competition: str,
    track: str,
    phase: str,
    pagination: Query[PaginationParams],
    split: str = "",
    division: str = "",
) -> HttpResponse:
    """Teams by languages, ranked by the `mean` primary score. It is hidden while any language's board is."""
    viewer, target, phases = find_track_phases(request.user, competition, track, phase)
    table = get_track_table(viewer, target, phases, split, find_division(viewer.competition, division))
    rows = table.rows if table else []
    languages = {board.key: board.phase.subtask.language for board in table.boards} if table else {}
    page_rows = [
        {"rank": row.rank, "team": row.team, "kind": row.kind, "mean": row.scores[MEAN]}
        | {"scores": {languages[key]: score for key, score in row.scores.items() if key != MEAN}}
        for row in rows[pagination.row_slice]
    ]
    codes = [other.subtask.language for other in phases if other.scoring_id]
    return build_json_response({"visible": bool(table), "count": len(rows), "languages": codes, "rows": page_rows})


def build_board_response(
    rows: list[Row] | None, pagination: PaginationParams, uncertainty: Uncertainty | None = None, **lists: list[str]
) -> HttpResponse:
    page = (rows or [])[pagination.row_slice]
    page_rows = [
        {"rank": row.rank, "team": row.team, "kind": row.kind, "system": row.system, "scores": row.scores}
        | (uncertainty.serialize_row(row) if uncertainty else {})
        for row in page
    ]
    nonempty_lists = {key: values for key, values in (lists | {"signatures": list_signatures(page)}).items() if values}
    return build_json_response(
        {"visible": rows is not None, "count": len(rows or []), "rows": page_rows} | nonempty_lists
    )


def build_json_response(body: Mapping[str, object]) -> HttpResponse:
    return HttpResponse(orjson.dumps(body), "application/json", headers={"Cache-Control": "private, no-cache"})
