"""The report of a whole track. It holds only what the languages' boards show."""

from itertools import takewhile
from typing import Any

from competition.models import Phase, Split, Track
from competition.permissions.boards import require_visible
from competition.permissions.viewer import Viewer
from leaderboard.boards.services.documents import build_score_document
from leaderboard.rendering.tables import Column, Document, Table, format_cell
from leaderboard.standings.rows import Row, RowKind
from leaderboard.standings.score_tables import Board, ScoreTable, get_track_table, select_split_phase

BEST_RANK_COUNT = 3


def build_track_report(viewer: Viewer, track: Track, phases: list[Phase], requested_split: str | None) -> Document:
    """Use the final split unless an organizer sets `requested_split`."""
    requested_split = requested_split or Split.PRIVATE
    table = require_visible(get_track_table(viewer, track, phases, requested_split))
    phase = select_split_phase(phases)
    document = build_score_document(table, track, phase, viewer.get_split(phase, requested_split))
    document.tables += [
        other for other in (build_best_systems_table(table), build_baselines_table(table)) if other.rows
    ]
    return document


def build_best_systems_table(table: ScoreTable) -> Table:
    rows = []
    for board in table.boards:
        ranked_rows = (row for row in board.rows if row.rank)
        for row in takewhile(lambda row: (row.rank or 0) <= BEST_RANK_COUNT, ranked_rows):
            rows.append([board.title, row.rank, row.team, get_score_cell(table, board, row), row.system])
    columns = [Column("language", "Language"), Column("rank", "Rank", "d"), Column("team", "Team")]
    columns += [Column.from_metric(table.boards[0].metric, "score", "Score"), Column("system", "System")]
    note = f"The first {BEST_RANK_COUNT} ranks of each language, by its primary score."
    return Table("best_systems", "Best systems for each language", note, columns, rows, max_page_rows=len(rows))


def build_baselines_table(table: ScoreTable) -> Table:
    names = [row.team for row in table.rows if row.kind == RowKind.BASELINE]
    rows = []
    for board in table.boards if names else ():
        baselines = {row.team: row for row in reversed(board.rows) if row.kind == RowKind.BASELINE}
        best_row = next((row for row in board.rows if row.rank), None)
        rows.append(
            [board.title, *(get_score_cell(table, board, row) for row in (best_row, *map(baselines.get, names)))]
        )
    titles = {"best": "Best team"} | {f"baseline:{name}": name for name in names}
    columns = [Column.from_metric(table.boards[0].metric, key, title) for key, title in titles.items()]
    note = "The primary score of each baseline, beside the best team's."
    return Table(
        "baselines", "Baselines", note, [Column("language", "Language"), *columns], rows, max_page_rows=len(rows)
    )


def get_score_cell(table: ScoreTable, board: Board, row: Row | None) -> Any:
    """A column has one number format, so scores on different scales become text."""
    score = row.scores.get(board.metric.key) if row else None
    return score if table.has_mean else format_cell(score, Column.from_metric(board.metric).number_format)
