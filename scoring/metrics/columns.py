"""The columns of a board whose scores come from an organizer's own program."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from statistics import mean

from scoring.task import Metric

SCORE_AGGREGATIONS: dict[str, Callable[[list[float]], float]] = {"mean": mean, "sum": sum, "min": min, "max": max}
RANK_AGGREGATIONS: dict[str, Callable[[float], float]] = {
    "mean_fractional_rank": float,
    "mean_rank": float,
    "mean_reciprocal_rank": lambda rank: 1 / rank,
}


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    lower_is_better: bool = False
    decimals: int = 4
    hidden: bool = False
    compute: str | None = None
    of: Sequence[str] = ()
    weights: Sequence[float] = ()

    @property
    def metric(self) -> Metric:
        return Metric(self.key, self.title, False, self.lower_is_better, decimals=self.decimals)

    @property
    def needs_board(self) -> bool:
        return self.compute in RANK_AGGREGATIONS


def compute_column_values(columns: Iterable[Column], scores: Mapping[str, float | None]) -> dict[str, float | None]:
    """One run's value for each column. Score aggregations skip missing scores, and rank aggregations are None."""
    values = {}
    for column in columns:
        value = None if column.compute else scores.get(column.key)
        operands = [score for key in column.of if (score := scores.get(key)) is not None]
        if column.compute in SCORE_AGGREGATIONS and operands:
            value = SCORE_AGGREGATIONS[column.compute](operands)
        values[column.key] = value if value is not None and isfinite(value) else None
    return values
