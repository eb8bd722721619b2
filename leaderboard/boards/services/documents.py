"""The table of teams by languages, or by a competition's parts, as a download."""

from typing import Any

from django.utils.text import slugify

from competition.models import Phase, Track
from leaderboard.rendering.tables import Column, Document, LazySequence, Table
from leaderboard.standings.rows import Row, RowKind, format_row_name
from leaderboard.standings.score_tables import ScoreTable


def build_score_document(table: ScoreTable, track: Track | None, phase: Phase, split: str) -> Document:
    """Without `track`, `table` is the overall board. `phase` is one that has private items, if any has."""
    name = "-".join((phase.subtask.competition.slug, track.slug if track else "overall", phase.slug, split))
    items = split if phase.scoring and phase.scoring.split_rule else "all"
    scope = f"{track or 'Overall'}, {phase.title}, {items} items"
    if table.division:
        name, scope = f"{name}-{slugify(table.division.name)}", f"{scope}, {table.division.name}"
    return Document(name, [build_ranking_table(table, track)], metadata={"split": split}, scope=scope)


def build_ranking_table(table: ScoreTable, track: Track | None) -> Table:
    """A language's column has its code as the title, which keeps a printed table narrow."""
    columns = [Column("rank", "Rank", "d"), Column("team", "Team"), Column.from_metric(table.mean_metric)]
    for board in table.boards:
        code = board.phase.subtask.language if track else ""
        columns.append(Column.from_metric(board.column, key=code, title=code))

    def build_cells(row: Row) -> list[Any]:
        return [row.rank, format_row_name(row), *(row.scores.get(metric.key) for metric in table.metrics)]

    return Table(
        "ranking",
        "Teams by languages" if track else "Overall ranking",
        table.explanation,
        columns,
        LazySequence(build_cells, table.rows),
        name_column=1,
        baseline_indices={index for index, row in enumerate(table.rows) if row.kind == RowKind.BASELINE},
    )
