"""One gold label for each item, and predicted labels in order. Predictions have shape (items, 1) or (items, labels)."""

import json
import random
from collections.abc import Sequence

from scoring.errors import InvalidFile
from scoring.lazy_imports import np
from scoring.messages import quote_text
from scoring.metrics import AdditiveMetric, Array, BuiltInMetric, ItemStatistics, Totals
from scoring.readers.class_scores import validate_not_one_hot
from scoring.readers.table import Table, sample_cells
from scoring.task import Metric
from scoring.task_types.base import Confidence, GoldReader, GoldSchema, Values
from scoring.task_types.classification import Classification, encode_one_hot, validate_answer_count
from scoring.task_types.labels import NO_ANSWER
from scoring.task_types.tables import list_sample_ids

MAX_SAMPLE_LABELS = 2_000_000  # in a sample of full rankings


def _compute_coverage_error(totals: Totals) -> Array:
    """The mean position of the gold label. An item with no answer counts as the last position."""
    remaining_counts = totals["item_count"] - totals["position_counts"].cumsum(-1)
    return 1 + remaining_counts[..., :-1].sum(-1) / totals["item_count"][..., 0]


def _build_top_k_accuracy(k: int) -> AdditiveMetric:
    return AdditiveMetric(
        f"accuracy_at_{k}",
        f"Accuracy at {k}",
        formula=lambda totals: totals["position_counts"][..., :k].sum(-1) / totals["item_count"][..., 0],
        required_statistics=("position_counts",),
    )


_FULL_RANKING_METRICS = (
    AdditiveMetric(
        "coverage_error",
        "Coverage error",
        proportion=False,
        lower_is_better=True,
        formula=_compute_coverage_error,
        required_statistics=("position_counts",),
    ),
    *map(_build_top_k_accuracy, (5, 10, 15, 20, 25)),
)


class Ranking(Classification):
    title = "Ranking: teams order the labels"
    metrics = (*Classification.metrics, *_FULL_RANKING_METRICS)
    submission_hint = "A full ranking lists every label, best first."
    has_targets = False
    has_ranked_labels = True
    has_prediction_lists = True

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        return Confidence.NONE  # its gold is that of a classification

    def is_value(self, cell: str) -> bool:
        return self.is_labels_file(cell)

    def parse_predictions(self, table: Table, schema: GoldSchema, notes: list[str]) -> Values:
        validate_not_one_hot(table, self.matcher)
        has_lists = any(self.split_cell(cell) != [cell] for column in table.columns for cell in sample_cells(column))
        parse = self._parse_padded_lists if has_lists or table.has_extra_cells else self.parse_label_columns
        rankings = parse(table, notes)
        self._validate_distinct_labels(table, rankings)
        lengths = (rankings != NO_ANSWER).sum(1)
        validate_answer_count(rankings[:, 0], notes)
        if (has_gap := (rankings[:, 0] == NO_ANSWER) & (lengths > 0)).any():
            location = table.format_location(int(has_gap.argmax()))
            raise InvalidFile(f"{location} has no first label. Start the ranking with one.", "invalid ranking")
        label_count = self.label_count
        if lengths.max() < label_count:
            if lengths.max() > 1:
                notes.append(
                    f"Scored the first label alone: the ranking metrics need all {label_count} labels in order."
                )
            return rankings[:, :1].copy()
        is_partial = (lengths > 0) & (lengths < label_count)
        if is_partial.any() or (rankings[:, label_count:] != NO_ANSWER).any():
            row = int(is_partial.argmax())
            raise InvalidFile(
                f"{table.format_location(row)} ranks {lengths[row]} of the {label_count} labels. "
                "Rank all of them for every item, or give only the first.",
                "invalid ranking",
            )
        return rankings[:, :label_count]

    def _parse_padded_lists(self, table: Table, notes: list[str]) -> Array:
        labels, lengths = self.parse_label_lists(table, notes)
        if lengths.max() > self.label_count:
            raise InvalidFile(
                f"{table.format_location(int(lengths.argmax()))} ranks more than the {self.label_count} labels. "
                "Give each once.",
                "invalid ranking",
            )
        rankings = np.full((len(table), max(lengths.max(), 1)), NO_ANSWER, np.int32)
        rankings[np.arange(rankings.shape[1]) < lengths[:, None]] = labels
        return rankings

    def _validate_distinct_labels(self, table: Table, rankings: Array) -> None:
        ordered = np.sort(rankings, axis=1)
        is_duplicate = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != NO_ANSWER)
        if is_duplicate.any():
            row, column = np.argwhere(is_duplicate)[0]
            label = quote_text(self.task.labels[ordered[row, column]].id)
            raise InvalidFile(
                f"{table.format_location(int(row))} ranks {label} twice. Give each label once.", "invalid ranking"
            )

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        if metric not in _FULL_RANKING_METRICS or schema.item_count * self.label_count > MAX_SAMPLE_LABELS:
            return super().write_sample(schema, metric, seed)
        rng, labels, ids = random.Random(seed), sorted(self.matcher.index_by_id), list_sample_ids(schema)
        rankings = [rng.sample(labels, len(labels)) for _ in range(schema.item_count)]
        rows = [{"id": id_, "label": ranking} for id_, ranking in zip(ids, rankings, strict=True)] if ids else rankings
        return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode()

    def _is_full_ranking(self, predictions: Values) -> bool:
        return bool(predictions.shape[1:] == (self.label_count,))

    def compute_item_statistics(
        self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]
    ) -> ItemStatistics:
        statistics = dict(super().compute_item_statistics(gold, predictions, metrics))
        if self._is_full_ranking(predictions) and any(metric in _FULL_RANKING_METRICS for metric in metrics):
            statistics["position_counts"] = encode_one_hot(_find_gold_positions(gold, predictions), self.label_count)
        return statistics

    def compute_totals(self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]) -> Totals:
        totals = dict(super().compute_totals(gold, predictions, metrics))
        if self._is_full_ranking(predictions):
            totals["position_counts"] = (predictions == gold[:, None]).sum(0)
        return totals

    def get_grouping_columns(self, gold: Values, predictions: Values, metric: BuiltInMetric) -> list[Array]:
        columns = super().get_grouping_columns(gold, predictions, metric)
        return [*columns, _find_gold_positions(gold, predictions)] if metric in _FULL_RANKING_METRICS else columns

    def explain_undefined_score(self, metric: BuiltInMetric) -> str:
        return "it does not rank all labels"

    def compute_vote(self, runs: Sequence[Values], metric: Metric | None = None) -> Values:
        if metric not in _FULL_RANKING_METRICS:
            return super().compute_vote(runs, metric)[:, None]
        positions = [run.argsort(1) * (run[:, :1] != NO_ANSWER) for run in runs]
        return np.lexsort((positions[0], sum(positions[1:], positions[0])))

    def describe_vote(self, metric: Metric) -> str:
        if metric in _FULL_RANKING_METRICS:
            return "Labels are ordered by their mean position."
        return super().describe_vote(metric)


def _find_gold_positions(gold: Values, rankings: Values) -> Array:
    return np.where(rankings[:, 0] == NO_ANSWER, NO_ANSWER, (rankings == gold[:, None]).argmax(1))
