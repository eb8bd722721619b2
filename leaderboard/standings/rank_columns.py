"""Columns such as the mean rank, whose values depend on the whole board."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from math import fsum

from competition.models import ScoringVersion, compute_sort_score
from leaderboard.standings.rows import Row, RowKind, get_sort_key
from scoring.metrics.columns import RANK_AGGREGATIONS, Column


class RankColumns:
    def __init__(self, scoring: ScoringVersion) -> None:
        self.scoring = scoring
        self.columns = [column for column in self.scoring.program_columns if column.needs_board]

    def fill_rows(self, source_rows: Iterable[Row]) -> list[Row]:
        rows = list(source_rows)
        for column in self.columns:
            ranks = zip(
                *(self.compute_ranks(rows, key, column.compute == "mean_fractional_rank") for key in column.of),
                strict=True,
            )
            rows = [self.fill_row(row, column, row_ranks) for row, row_ranks in zip(rows, ranks, strict=True)]
        return rows

    def compute_ranks(self, rows: list[Row], key: str, is_fractional: bool) -> list[float]:
        """Rank by metric `key` as 1, 2, 2, 3, or fractionally as 1, 2.5, 2.5, 4. Only ranked rows affect others."""
        metric = next(metric for metric in self.scoring.metrics if metric.key == key)
        sort_keys = [get_sort_key(compute_sort_score(row.scores.get(key), metric)) for row in rows]
        ranked_keys = [sort_key for sort_key, row in zip(sort_keys, rows, strict=True) if row.kind == RowKind.RANKED]
        ranked_keys = sorted(ranked_keys if is_fractional else set(ranked_keys))
        bounds = ((bisect_left(ranked_keys, value) + 1, bisect_right(ranked_keys, value)) for value in sort_keys)
        return [(first + max(first, last)) / 2 for first, last in bounds]

    def fill_row(self, row: Row, column: Column, ranks: tuple[float, ...]) -> Row:
        weights = column.weights or [1 / len(ranks)] * len(ranks)
        transform = RANK_AGGREGATIONS[column.compute or ""]
        value = fsum(weight * transform(rank) for weight, rank in zip(weights, ranks, strict=True))
        if column.key == self.scoring.primary:
            row = row._replace(order=(get_sort_key(compute_sort_score(value, self.scoring.metrics[0])), *row.order[1:]))
        return row._replace(scores=row.scores | {column.key: value})
