"""One number for each item and target. Values have shape (items,), or (items, targets) for several targets."""

import random
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from scoring.errors import InvalidFile
from scoring.lazy_imports import np
from scoring.messages import quote_text
from scoring.metrics import AdditiveMetric, Array, BuiltInMetric, ItemMetric, ItemStatistics
from scoring.metrics.agreement import compute_kendall, compute_r2
from scoring.metrics.correlation import compute_moments, compute_pearson, compute_spearman
from scoring.metrics.labels import compute_item_mean
from scoring.readers.label_matching import NUMBER, strip_quotes
from scoring.readers.table import Column, Table, matches_majority
from scoring.task import Metric
from scoring.task_types.base import Confidence, GoldReader, GoldSchema, Values
from scoring.task_types.labels import MAX_SINGLETON_LABELS
from scoring.task_types.tables import TableTaskType, format_sample, format_target_sample

_MAX_MAGNITUDE = 1e100  # squared differences stay finite
_MAX_NUMBERED_CLASSES = 100
_BINS_PER_DEVIATION = 20  # numbers in one bin of the gold's standard deviation count as the same answer
_NON_FINITE = re.compile(r"[+-]?(nan|inf|infinity)|n/?a|null|none", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def _normalize_number(cell: str) -> str:
    return strip_quotes(cell.removeprefix("[").removesuffix("]").strip()).replace("−", "-")


def _compute_pearson(statistics: ItemStatistics, weights: Array) -> Array:
    return compute_pearson(statistics["gold"][:, 0], statistics["predicted"][:, 0], statistics["moments"], weights)


def _compute_spearman(statistics: ItemStatistics, weights: Array) -> Array:
    return compute_spearman(statistics["gold_rank"][:, 0], statistics["predicted_rank"][:, 0], weights)


def _apply_to_values(compute: Callable[..., Array], statistics: ItemStatistics, weights: Array) -> Array:
    return compute(statistics["gold"][:, 0], statistics["predicted"][:, 0], weights)


class Regression(TableTaskType):
    title = "Regression: one or more numbers an item"
    metrics = (
        ItemMetric("pearson", "Pearson", proportion=False, formula=_compute_pearson, required_statistics=("moments",)),
        ItemMetric(
            "spearman", "Spearman", proportion=False, formula=_compute_spearman, required_statistics=("gold_rank",)
        ),
        AdditiveMetric(
            "rmse",
            "RMSE",
            proportion=False,
            lower_is_better=True,
            formula=lambda totals: np.sqrt(compute_item_mean(totals, "squared_error")),
        ),
        AdditiveMetric(
            "mae",
            "MAE",
            proportion=False,
            lower_is_better=True,
            formula=lambda totals: compute_item_mean(totals, "absolute_error"),
        ),
    )
    optional_metrics = (
        ItemMetric("kendall", "Kendall's tau", proportion=False, formula=partial(_apply_to_values, compute_kendall)),
        ItemMetric("r2", "R²", proportion=False, formula=partial(_apply_to_values, compute_r2)),
    )
    has_targets = True
    has_named_columns = True
    is_continuous = True
    can_group_items = False

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        if not (gold := read_as("regression")):
            return Confidence.NONE
        item_count = gold.schema.item_count
        max_class_count = min(max(_MAX_NUMBERED_CLASSES, item_count // 10), max(MAX_SINGLETON_LABELS, item_count // 2))
        if (gold.values % 1).any() or len(np.unique(gold.values)) > max_class_count:
            return Confidence.LIKELY
        return Confidence.POSSIBLE if gold.schema.targets else Confidence.NONE

    def is_value(self, cell: str) -> bool:
        return bool(NUMBER.fullmatch(_normalize_number(cell)) or _NON_FINITE.fullmatch(cell))

    def parse_gold(self, table: Table, notes: list[str]) -> Values:
        columns = [self._parse_column(table, cells, notes) for cells in table.columns]
        return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)

    def parse_predictions(self, table: Table, schema: GoldSchema, notes: list[str]) -> Values:
        values = self.parse_gold(table, notes)
        for index in np.flatnonzero(np.ptp(values, axis=0) == 0):
            target = f" for {quote_text(schema.targets[index])}" if values.ndim > 1 else ""
            notes.append(f"All predictions{target} are the same, so they have no correlation with anything.")
        return values

    def _parse_column(self, table: Table, cells: Column, notes: list[str]) -> Values:
        try:
            if "_" in "".join(cells):  # float() parses 1_0 as 10
                raise ValueError
            values = np.fromiter(map(float, cells), float, len(cells))
        except ValueError:
            texts = _replace_decimal_commas(table, list(map(_normalize_number, cells)), notes)
            values = np.array([float(cell) if NUMBER.fullmatch(cell) else np.nan for cell in texts])
        if not (is_valid := abs(values) <= _MAX_MAGNITUDE).all():
            row = int(is_valid.argmin())
            problem = f": {quote_text(cells[row])} is no usable number" if cells[row] else " is empty"
            raise InvalidFile(
                f"{table.format_location(row)}{problem}. Every item needs a finite number, such as 0.25.",
                "invalid number",
            )
        values += 0.0  # no negative zero
        return values

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        rng = random.Random(seed)
        columns = [[f"{rng.random():.3f}" for _ in range(schema.item_count)] for _ in schema.targets or [""]]
        return format_sample(schema, columns[0]) if len(columns) == 1 else format_target_sample(schema, columns)

    def format_items(self, gold: Values) -> list[str]:
        if gold.ndim > 1:
            return list(map(", ".join, zip(*map(self.format_items, gold.T), strict=True)))
        return [f"{value:.15g}" for value in gold.tolist()]

    def serialize_gold(self, gold: Values) -> bytes:
        """Independent of the order of the targets."""
        return b"\t".join(sorted(map(super().serialize_gold, self.split_targets(gold))))

    def split_targets(self, values: Values) -> list[Values]:
        return list(np.atleast_2d(values.T))

    def compute_item_statistics(
        self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]
    ) -> ItemStatistics:
        columns = {"gold": gold, "predicted": predictions}
        required_names = {name for metric in metrics for name in metric.required_statistics}
        if "gold_rank" in required_names:
            columns |= {f"{name}_rank": np.unique(values, return_inverse=True)[1] for name, values in columns.items()}
        errors = gold - predictions
        columns |= {"squared_error": errors**2, "absolute_error": abs(errors), "item_count": np.ones(len(gold))}
        statistics = {name: values[:, None] for name, values in columns.items()}
        if "moments" in required_names:
            statistics["moments"] = compute_moments(gold, predictions)
        return statistics

    def get_grouping_columns(self, gold: Values, predictions: Values, metric: BuiltInMetric) -> list[Array]:
        return [gold, predictions]

    def is_gold_column_candidate(self, column: Column) -> bool:
        return all(column) and matches_majority(NUMBER.fullmatch, column)

    def count_mismatches(self, expected: Array, candidate: Array) -> int:
        """A copy may be rounded, so the tolerance is 2% of the interquartile range."""
        return int((abs(expected - candidate) > np.ptp(np.quantile(expected, [0.25, 0.75])) / 50).sum())

    def list_audit_values(self, gold: Values) -> list[Any]:
        return list(gold.tolist() if gold.ndim == 1 else map(tuple, gold.tolist()))

    def encode_items(self, gold: Values, predictions: Values | None = None) -> Array:
        deviation = gold.std(0)
        bin_width = np.where(deviation, deviation / _BINS_PER_DEVIATION, 1)
        bins = np.rint((gold if predictions is None else predictions) / bin_width) + 0.0  # no negative zero
        return bins.view(np.int64) if bins.ndim == 1 else np.array([hash(row.tobytes()) for row in bins], np.int64)

    def compute_item_errors(self, gold: Values, predictions: Values) -> Array:
        """The absolute error, averaged over targets."""
        return abs(predictions - gold).reshape(len(gold), -1).mean(1)

    def export_items(self, schema: GoldSchema, values: Values, *, is_gold: bool) -> list[Any]:
        if values.ndim == 1:
            return list(values.tolist())
        return [", ".join(map("{} {:.4f}".format, schema.targets, row, strict=True)) for row in values]

    def compute_vote(self, runs: Sequence[Values], metric: Metric | None = None) -> Values:
        return np.mean(runs, axis=0)

    def describe_vote(self, metric: Metric) -> str:
        return "Each item gets the mean of their numbers."


def _replace_decimal_commas(table: Table, cells: Column, notes: list[str]) -> Column:
    comma_rows = [row for row, cell in enumerate(cells) if "," in cell and NUMBER.fullmatch(cell)]
    if not comma_rows:
        return cells
    ambiguous_rows = [row for row in comma_rows if _THOUSANDS.fullmatch(cells[row])]
    has_points = any("." in cell for cell in cells)
    if len(ambiguous_rows) == len(comma_rows) or has_points:
        row = (ambiguous_rows or comma_rows)[0]
        problem = "has a comma, but other numbers have a point" if has_points else "could be a decimal or thousands"
        raise InvalidFile(
            f"{table.format_location(row)}: {quote_text(cells[row])} {problem}. "
            "Write decimal points, and no thousands separators.",
            "ambiguous file",
        )
    if (note := "Read commas in numbers as decimal points.") not in notes:
        notes.append(note)
    return [cell.replace(",", ".") for cell in cells]
