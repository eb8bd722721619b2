"""The board of one slice: the counted runs of the whole board, ranked by their scores on the slice."""

from collections.abc import Iterator
from itertools import batched
from typing import Any

from competition.models import Division, Phase, Result, ScoringVersion, Slice
from leaderboard.standings.cache import CachedBoard, build_board_key, get_cached_board, get_standings, store_rows
from leaderboard.standings.rows import MAX_QUERY_PARAMETERS, Row, order_by_metric, rank_rows


def get_slice_standings(
    phase: Phase, split: str, item_slice: Slice | None, division: Division | None = None
) -> list[Row]:
    """Without `item_slice`, return the whole board."""
    rows = get_standings(phase, split, division)
    if item_slice is None or phase.scoring is None:
        return rows
    key = build_board_key(phase, split, division), item_slice.position
    board, metric = get_cached_board(key, CachedBoard), phase.scoring.metrics[0]
    with board.lock:
        if board.revision < phase.revision:
            scores = dict(iter_slice_scores(phase.scoring, split, rows, f"slice_scores__{item_slice.position}"))
            slice_rows = (
                order_by_metric(row._replace(scores=scores.get(row.submission_id) or {}), metric) for row in rows
            )
            store_rows(key, board, rank_rows(slice_rows), phase.revision)
        return board.rows


def iter_slice_scores(
    scoring: ScoringVersion, split: str, rows: list[Row], lookup: str = "slice_scores"
) -> Iterator[tuple[int, Any]]:
    """Yield the submission id of each of `rows`, with the value of `lookup` in its result."""
    results = Result.objects.filter(scoring=scoring, split=split)
    for batch in batched((row.submission_id for row in rows), MAX_QUERY_PARAMETERS, strict=False):
        yield from results.filter(submission__in=batch).values_list("submission", lookup)
