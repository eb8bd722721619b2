"""Filters, sorts and exports a board's rows without changing their ranks."""

from collections.abc import Iterable

from competition.core.text import fold_accents
from leaderboard.standings.rows import Row
from scoring.task import Metric


def filter_rows(rows: list[Row], search: str) -> list[Row]:
    substring = fold_accents(search.strip())
    return [row for row in rows if substring in fold_accents(row.team)] if substring else rows


def sort_rows(rows: list[Row], metrics: list[Metric], sort: str) -> list[Row]:
    """`sort` is "team", or a metric key for best first. A leading minus reverses the order."""
    key, is_reversed = sort.removeprefix("-"), sort.startswith("-")
    if key == "team":
        return sorted(rows, key=lambda row: fold_accents(row.team), reverse=is_reversed)
    metric = next((metric for metric in metrics if metric.key == key), None)
    if metric is None or (metric == metrics[0] and not is_reversed):
        return rows
    sign = 1 if metric.lower_is_better != is_reversed else -1
    return sorted(rows, key=lambda row: (row.scores.get(key) is None, sign * (row.scores.get(key) or 0)))


def build_csv_rows(rows: list[Row], metrics: list[Metric]) -> list[list[object]]:
    keys = [metric.key for metric in metrics]
    cells: Iterable[list[object]] = (
        [row.rank, row.team, *map(row.scores.get, keys), row.kind, row.system] for row in rows
    )
    return [["rank", "team", *keys, "kind", "system"], *cells]
