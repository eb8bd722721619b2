"""One label for each item. Values are indices into the task's labels, or `NO_ANSWER`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from operator import itemgetter
from typing import Any, ClassVar

from scoring.errors import InvalidFile
from scoring.lazy_imports import np, sparse
from scoring.messages import format_count
from scoring.metrics import AdditiveMetric, Array, BuiltInMetric, ItemStatistics, Totals
from scoring.metrics.agreement import (
    compute_cohen_kappa,
    compute_mcc,
    compute_ordinal_statistics,
    compute_quadratic_kappa,
)
from scoring.metrics.labels import MACRO_METRICS, POOLED_METRICS, compute_item_mean
from scoring.readers.class_scores import find_top_columns, read_class_scores, reduce_score_matrix
from scoring.readers.formats import read_table
from scoring.readers.label_matching import infer_labels_from_texts, normalize_label
from scoring.readers.table import ParseContext, Table
from scoring.task import Label, Limits, Metric
from scoring.task_types.base import Confidence, GoldReader, GoldSchema, ParsedGold, ParsedPredictions, Values
from scoring.task_types.labels import NO_ANSWER, LabelTaskType
from scoring.task_types.tables import TableReader

_get_counts = itemgetter("true_positives", "predicted", "support")
_QUADRATIC_KAPPA = AdditiveMetric(
    "quadratic_kappa", "Quadratic kappa", proportion=False, formula=compute_quadratic_kappa
)


class Classification(LabelTaskType):
    title = "Classification: one label an item"
    metrics: ClassVar[tuple[BuiltInMetric, ...]] = (
        *MACRO_METRICS,
        AdditiveMetric("accuracy", "Accuracy", formula=lambda totals: compute_item_mean(totals, "true_positives")),
        *POOLED_METRICS,
    )
    optional_metrics: ClassVar[tuple[BuiltInMetric, ...]] = (
        AdditiveMetric("mcc", "MCC", proportion=False, formula=lambda totals: compute_mcc(*_get_counts(totals))),
        AdditiveMetric(
            "cohen_kappa",
            "Cohen's kappa",
            proportion=False,
            formula=lambda totals: compute_cohen_kappa(*_get_counts(totals)),
        ),
        _QUADRATIC_KAPPA,
    )
    has_single_label = True
    has_targets = True
    multi_target_class = "scoring.task_types.multi_target:MultiTargetClassification"

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        return Confidence.DEFAULT if read_as("classification") else Confidence.NONE

    def read_gold(self, content: bytes, limits: Limits, notes: list[str], read: TableReader = read_table) -> ParsedGold:
        return self._retry_with_class_scores(partial(super().read_gold, content, limits, notes), read, notes)

    def reduce_arrays(self, arrays: dict[str, Array], notes: list[str]) -> dict[str, Array]:
        if not self.has_single_label or self.task.value_columns:
            return arrays
        labels = list(self.matcher.index_by_id)
        return reduce_score_matrix(arrays, labels, notes, is_full_ranking=self.has_prediction_lists)

    def read_prediction_table(
        self, content: bytes, schema: GoldSchema, limits: Limits, notes: list[str], read: TableReader = read_table
    ) -> ParsedPredictions:
        parse = partial(super().read_prediction_table, content, schema, limits, notes)
        return self._retry_with_class_scores(parse, read, notes)

    def _retry_with_class_scores[Parsed](
        self, parse: Callable[[TableReader], Parsed], read: TableReader, notes: list[str]
    ) -> Parsed:
        """A file that has no valid column of labels may have a number for each class."""
        note_count = len(notes)
        try:
            return parse(read)
        except InvalidFile as error:
            if error.reason in ("too large", "empty file", "unreadable file") or self.task.value_columns:
                raise
            label_error = error

        def read_scores(content: bytes, context: ParseContext, limits: Limits) -> Table:
            is_selected = context.item_count is None and context.value_column
            if is_selected or (table := read_class_scores(content, context, limits, self.matcher)) is None:
                raise label_error
            return table

        del notes[note_count:]
        return parse(read_scores)

    def infer_labels(self, table: Table) -> tuple[Label, ...]:
        return infer_labels_from_texts(table.columns[0])

    def parse_gold(self, table: Table, notes: list[str]) -> Values:
        values = self.parse_label_columns(table, notes)[:, 0]
        if values.min() == NO_ANSWER:
            location = table.format_location(int(values.argmin()))
            raise InvalidFile(f"{location} has no label. Every item of a gold needs one.", "missing value")
        return values

    def parse_predictions(self, table: Table, schema: GoldSchema, notes: list[str]) -> Values:
        values = self.parse_label_columns(table, notes)[:, 0]
        validate_answer_count(values, notes)
        return values

    def format_items(self, gold: Values) -> list[str]:
        ids = [*(label.id for label in self.task.labels), ""]  # `NO_ANSWER` selects the last
        return [ids[index] for index in get_first_labels(gold).tolist()]

    def serialize_gold(self, gold: Values) -> bytes:
        """Independent of the names of the labels."""
        _, first_rows, groups = np.unique(gold, return_index=True, return_inverse=True)
        if len(first_rows) in (1, len(gold)):  # all constant golds, and all golds without repeats, would be equal
            return "\n".join(map(normalize_label, self.format_items(gold))).encode()
        return bytes(first_rows[groups].astype("<i8"))

    def compute_item_statistics(
        self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]
    ) -> ItemStatistics:
        predicted = get_first_labels(predictions)
        return {
            "support": encode_one_hot(gold, self.label_count),
            "predicted": encode_one_hot(predicted, self.label_count),
            "true_positives": encode_one_hot(np.where(gold == predicted, gold, NO_ANSWER), self.label_count),
            "item_count": np.ones((len(gold), 1)),
            **self._compute_ordinal_statistics(gold, predicted, metrics),
        }

    def _compute_ordinal_statistics(
        self, gold: Array, predicted: Array, metrics: Sequence[BuiltInMetric]
    ) -> ItemStatistics:
        """A missing answer counts as the label that is farthest from the gold's."""
        if _QUADRATIC_KAPPA not in metrics:
            return {}
        farthest = np.where(2 * gold < self.label_count, self.label_count - 1, 0)
        return compute_ordinal_statistics(gold, np.where(predicted == NO_ANSWER, farthest, predicted))

    def compute_totals(self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]) -> Totals:
        confusion = self.compute_confusion(gold, predictions)
        ordinal_statistics = self._compute_ordinal_statistics(gold, get_first_labels(predictions), metrics)
        return {
            "support": confusion.sum(1),
            "predicted": confusion.sum(0)[:-1],
            "true_positives": confusion.diagonal(),
            "item_count": np.array([len(gold)]),
            **{name: values.sum(0) for name, values in ordinal_statistics.items()},
        }

    def get_grouping_columns(self, gold: Values, predictions: Values, metric: BuiltInMetric) -> list[Array]:
        return [gold, get_first_labels(predictions)]

    def compute_confusion(self, gold: Values, predictions: Values) -> Array:
        width, predicted = self.label_count + 1, get_first_labels(predictions)
        cells = gold.astype(np.intp) * width + np.where(predicted == NO_ANSWER, self.label_count, predicted)
        return np.bincount(cells, minlength=self.label_count * width).reshape(self.label_count, width)

    def expand_confusion(self, confusion: Array) -> tuple[Values, Values, Array]:
        counts = np.roll(confusion, 1, axis=1)  # `NO_ANSWER` sorts first
        gold, columns = np.nonzero(counts)
        return gold, columns + NO_ANSWER, counts[gold, columns]

    def iter_search_candidates(self, table: Table) -> Iterator[Array]:
        """Every column, because a copy may use other names for the labels."""
        for cells in table.columns:
            codes = dict(zip(dict.fromkeys(cells), count())) | {"": NO_ANSWER}
            yield np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))
        yield from find_top_columns(table, self.label_count)

    def select_answered(self, expected: Array, candidate: Array) -> tuple[Array, Array]:
        return expected[candidate != NO_ANSWER], candidate[candidate != NO_ANSWER]

    def count_mismatches(self, expected: Array, candidate: Array) -> int:
        return max(_count_mapping_errors(expected, candidate), _count_mapping_errors(candidate, expected))

    def count_evidence(self, expected: Array) -> int:
        """The first item of each label only determines that label's name in the copy."""
        counts = np.bincount(expected)
        return int(len(expected) - counts.max() - (np.count_nonzero(counts) - 1))

    def count_labels(self, gold: Values) -> list[int]:
        return list(np.bincount(gold, minlength=self.label_count).tolist())

    def list_audit_values(self, gold: Values) -> list[Any]:
        return list(map(self.list_label_names().__getitem__, gold.tolist()))

    def encode_items(self, gold: Values, predictions: Values | None = None) -> Array:
        return get_first_labels(gold if predictions is None else predictions).astype(np.int64)

    def export_items(self, schema: GoldSchema, values: Values, *, is_gold: bool) -> list[Any]:
        return [[] if index == NO_ANSWER else [index] for index in get_first_labels(values).tolist()]

    def compute_vote(self, runs: Sequence[Values], metric: Metric | None = None) -> Values:
        labels = np.stack([get_first_labels(run) for run in runs])
        vote_counts = np.stack([(labels == row).sum(0) for row in labels]) * (labels != NO_ANSWER)
        return labels[vote_counts.argmax(0), np.arange(labels.shape[1])]

    def describe_vote(self, metric: Metric) -> str:
        return "Each item gets the label that most of them chose; a tie goes to the better run."


def get_first_labels(values: Values) -> Array:
    """The first column of rankings. Single labels are returned unchanged."""
    return values if values.ndim == 1 else values[:, 0]


def encode_one_hot(indices: Array, width: int) -> Array:
    """A sparse matrix, whose row is empty for `NO_ANSWER`."""
    has_answer = indices != NO_ANSWER
    row_offsets = np.append(0, has_answer.cumsum())
    return sparse.csr_array((np.ones(row_offsets[-1]), indices[has_answer], row_offsets), (len(indices), width))


def validate_answer_count(values: Values, notes: list[str]) -> None:
    if (missing_count := int(np.count_nonzero(values == NO_ANSWER))) == len(values):
        raise InvalidFile("Every prediction is an empty list. Write a label for each item.", "missing value")
    if missing_count:
        notes.append(f"Counted {format_count(missing_count, 'empty prediction')} as no answer, which is a miss.")


def _count_mapping_errors(source: Array, target: Array) -> int:
    """The number of rows whose `target` is not the most frequent one for their `source`."""
    pairs, counts = np.unique(source.astype(np.int64) << 32 | target, return_counts=True)
    _, starts = np.unique(pairs >> 32, return_index=True)
    return len(source) - int(np.maximum.reduceat(counts, starts).sum())
