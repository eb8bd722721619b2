"""Any number of labels for each item. Values are booleans with shape (items, labels)."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from scoring.errors import InvalidFile
from scoring.lazy_imports import np, sparse
from scoring.messages import format_count, format_examples, quote_text
from scoring.metrics import AdditiveMetric, Array, BuiltInMetric, ItemStatistics, Totals
from scoring.metrics.agreement import compute_multilabel_statistics
from scoring.metrics.labels import MACRO_METRICS, POOLED_METRICS, compute_item_mean
from scoring.metrics.totals import build_mean_formula
from scoring.readers.column_names import is_column_name
from scoring.readers.label_matching import NUMBER, infer_labels_from_texts, split_id_and_label
from scoring.readers.table import (
    BOOLEAN_LITERALS,
    LIST_SEPARATOR,
    Column,
    Table,
    is_flag_or_probability,
    matches_majority,
)
from scoring.task import Label, Metric
from scoring.task_types.base import Confidence, GoldReader, GoldSchema, Values
from scoring.task_types.labels import CellCache, LabelTaskType, UnknownLabelError

_MAX_CELLS = 500_000_000
_NON_ASCII_LIST_SEPARATORS = frozenset("，、；｜،؛")


class Multilabel(LabelTaskType):
    title = "Multilabel: several labels an item"
    metrics = (
        *MACRO_METRICS,
        *POOLED_METRICS,
        AdditiveMetric("jaccard", "Jaccard", formula=lambda totals: compute_item_mean(totals, "jaccard")),
    )
    optional_metrics = (
        AdditiveMetric("sample_f1", "Sample F1", formula=build_mean_formula("sample_f1")),
        AdditiveMetric("exact_match", "Exact match", formula=build_mean_formula("exact_match")),
    )
    has_named_columns = True
    has_gold_lists = True
    has_prediction_lists = True

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        if not (gold := read_as("multilabel")):
            return Confidence.NONE
        if len(gold.schema.layout.values) > 1 and gold.schema.layout.value_name:  # a named column for each label
            return Confidence.LIKELY
        if gold.values.sum(1).max() <= 1:
            return Confidence.NONE
        if read_as("regression"):  # decimal commas
            return Confidence.POSSIBLE
        # A list of two labels may instead be an id and one label.
        single = read_as("classification")
        if single and single.schema.ids and not gold.schema.ids:
            has_separator = any(set(label.id) & {",", ";", "|", LIST_SEPARATOR} for label in single.schema.task.labels)
            return Confidence.LIKELY if has_separator else Confidence.POSSIBLE
        return Confidence.LIKELY

    def is_value(self, cell: str) -> bool:
        return self.is_labels_file(cell) or (
            bool(cell) and all(part.lower() in BOOLEAN_LITERALS for part in self.split_cell(cell))
        )

    def find_unscored_cells(self, name: str, cells: Column) -> set[str]:
        if name and self.is_unscored(name):
            return {cell for cell in set(cells) if BOOLEAN_LITERALS.get(cell.lower())}
        return {cell for cell in set(cells) if any(map(self.is_unscored, self.split_cell(cell)))}

    def infer_labels(self, table: Table) -> tuple[Label, ...]:
        if self._has_named_flags(table):
            return infer_labels_from_texts(table.names, keep_order=True)
        if self._find_unnamed_flags(table):
            raise InvalidFile("The columns of 0 and 1 have no names. Add a header with the labels.", "wrong columns")
        labels_by_cell = CellCache(self.split_cell)
        labels = [label for column in table.columns for cell in column for label in labels_by_cell[cell]]
        # "joy love" or "joy+love" is two labels if they also occur separately, and "very good" is one.
        distinct_labels = set(labels)
        has_lists = len(table.columns) > 1 or any(len(parts) > 1 for parts in labels_by_cell.values())
        is_list = distinct_labels.issuperset if has_lists else distinct_labels.intersection
        for label in sorted(distinct_labels):
            if len(words := _split_words(label)) > 1 and (is_list(words) or _NON_ASCII_LIST_SEPARATORS & set(label)):
                message = f"{quote_text(label)} could be one label or several. Give a label list, or use commas (,)."
                raise InvalidFile(message, "ambiguous file")
        return infer_labels_from_texts(labels)

    def parse_gold(self, table: Table, notes: list[str]) -> Values:
        return self._parse_values(table, (), notes)

    def parse_predictions(self, table: Table, schema: GoldSchema, notes: list[str]) -> Values:
        return self._parse_values(table, schema.column_names, notes)

    def _parse_values(self, table: Table, gold_columns: tuple[str, ...], notes: list[str]) -> Values:
        if len(table) * self.label_count > _MAX_CELLS:
            raise InvalidFile(f"Items times labels may be at most {_MAX_CELLS:,}. Use fewer labels.", "too large")
        if self._has_named_flags(table):
            return self._parse_flags(table, table.columns, self._get_flag_order(table))
        if columns := self._find_unnamed_flags(table):
            if len(columns) != self.label_count:
                raise InvalidFile(
                    f"The file has {len(columns)} columns of 0 and 1 for {format_count(self.label_count, 'label')}. "
                    "Give one column a label, under a header that names them.",
                    "wrong columns",
                )
            self._validate_vector_order(gold_columns)
            notes.append(
                f"Read the columns of 0 and 1 in the labels' order: {format_examples(list(self.matcher.index_by_id))}."
            )
            return self._parse_flags(table, columns, range(self.label_count))
        labels, lengths = self.parse_label_lists(table, notes)
        values = np.zeros((len(table), self.label_count), bool)
        values[np.repeat(np.arange(len(table)), lengths), labels] = True
        if empty_count := np.count_nonzero(lengths == 0):
            notes.append(f"Read {format_count(int(empty_count), 'empty row')} as having no labels.")
        return values

    def _validate_vector_order(self, gold_columns: tuple[str, ...]) -> None:
        """An unnamed 0/1 vector is ambiguous if the gold's columns and the label list differ in order."""
        if not all(map(self.matcher.find_matches, gold_columns)):
            return
        if (order := list(map(self.get_label_index, gold_columns))) != sorted(order):
            raise InvalidFile(
                f"The values of 0 and 1 could follow the gold's columns ({format_examples(gold_columns, 10)}) "
                f"or the label list ({format_examples(list(self.matcher.index_by_id), 10)}). "
                "Name each column in a header, or write the labels.",
                "ambiguous file",
            )

    def _has_named_flags(self, table: Table) -> bool:
        if len(table.names) < 2 or not any(matches_majority(is_flag_or_probability, cells) for cells in table.columns):
            return False
        if self.label_count:
            return any(map(self.matcher.find_matches, table.names))
        return not all(map(is_column_name, table.names))

    def _find_unnamed_flags(self, table: Table) -> list[Column]:
        """The columns, if all rows have the same number of 0s and 1s, which rules out lists of labels."""
        rows = []
        for cells in zip(*table.columns, strict=True):
            row = [part for cell in cells for word in self.split_cell(cell) for part in word.split()]
            if not all(part.lower() in BOOLEAN_LITERALS for part in row):
                return []
            rows.append(row)
        widths = set(map(len, rows)) - {0}
        if len(widths) != 1 or (width := widths.pop()) < 2:
            return []
        can_be_labels = not self.label_count or all(map(self.matcher.find_matches, "01"))
        if can_be_labels and all(len(set(row)) == len(row) for row in rows):
            if self.label_count != 2:
                return []
            raise InvalidFile("'0,1' could be two labels, or a 0 or 1 for each. Add a header.", "ambiguous file")
        return list(zip(*(row or ["0"] * width for row in rows), strict=True))

    def _get_flag_order(self, table: Table) -> list[int]:
        try:
            order = [self.get_label_index(name or "''") for name in table.names]
        except UnknownLabelError as error:
            text = error.args[0]
            message = f"The column {quote_text(text)} is no label. {self.matcher.format_hint(text)}"
            raise InvalidFile(message, "unknown label") from None
        invalid_ids = [label.id for index, label in enumerate(self.task.labels) if order.count(index) != 1]
        if invalid_ids:
            raise InvalidFile(
                f"Give exactly one column of 0 and 1 for {format_examples(invalid_ids)}.", "wrong columns"
            )
        return order

    def _parse_flags(self, table: Table, columns: list[Column], order: Iterable[int]) -> Values:
        values = np.zeros((len(table), self.label_count), bool)
        flags = CellCache(lambda cell: BOOLEAN_LITERALS[cell.lower()])
        row_texts = table.join_row_cells() if not all(map(all, columns)) else ()
        for label, column in zip(order, columns, strict=True):
            cells = [cell if row else "0" for cell, row in zip(column, row_texts, strict=True)] if row_texts else column
            try:
                values[:, label] = np.fromiter(map(flags.__getitem__, cells), bool, len(cells))
            except KeyError:
                row = next(row for row, cell in enumerate(cells) if cell.lower() not in BOOLEAN_LITERALS)
                raise InvalidFile(
                    f"{table.format_location(row)}: {quote_text(cells[row])} is neither 0 nor 1. "
                    "Write a decision for each label.",
                    "invalid number",
                ) from None
        return values

    def format_items(self, gold: Values) -> list[str]:
        ids = list(self.matcher.index_by_id)
        return [", ".join(sorted(compress(ids, row.tolist()))) for row in gold]

    def serialize_gold(self, gold: Values) -> bytes:
        """Independent of the names and the order of the labels."""
        return b"".join(sorted(np.packbits(column).tobytes() for column in gold.T if column.any()))

    def compute_item_statistics(
        self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]
    ) -> ItemStatistics:
        statistics = _compute_dense_statistics(gold, predictions, metrics).items()
        return {
            name: sparse.csr_array(values, dtype=float) if values.dtype == bool else values
            for name, values in statistics
        }

    def compute_totals(self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]) -> Totals:
        return {name: values.sum(0) for name, values in _compute_dense_statistics(gold, predictions, metrics).items()}

    def get_grouping_columns(self, gold: Values, predictions: Values, metric: BuiltInMetric) -> list[Array]:
        return [*np.packbits(gold, axis=1).T, *np.packbits(predictions, axis=1).T]

    def group_search_values(self, values: Array) -> Array:
        packed = np.packbits(values, axis=1)
        return super().group_search_values(packed.view(f"V{packed.shape[1]}").ravel())

    def count_labels(self, gold: Values) -> list[int]:
        return list(gold.sum(0).tolist())

    def list_audit_values(self, gold: Values) -> list[Any]:
        names = self.list_label_names()
        return [tuple(sorted(compress(names, row.tolist()))) for row in gold]

    def encode_items(self, gold: Values, predictions: Values | None = None) -> Array:
        packed = np.packbits(gold if predictions is None else predictions, axis=1)
        return packed @ np.random.default_rng(0).integers(2**63, size=packed.shape[1])

    def export_items(self, schema: GoldSchema, values: Values, *, is_gold: bool) -> list[Any]:
        return [np.flatnonzero(row).tolist() for row in values]

    def compute_vote(self, runs: Sequence[Values], metric: Metric | None = None) -> Values:
        return 2 * np.sum(runs, axis=0, dtype=np.int8) > len(runs)

    def describe_vote(self, metric: Metric) -> str:
        return "Each item gets the labels that most of them chose."


def _split_words(label: str) -> list[str]:
    """Split at whitespace, punctuation and operators, but not at underscores, combining marks or emojis."""
    if NUMBER.fullmatch(label) or split_id_and_label(label):  # `t1:pos` gets its own error
        return [label]
    is_separator = (unicodedata.category(character) in ("Pd", "Po", "Sm") for character in label)
    return "".join(" " if flag else character for character, flag in zip(label, is_separator, strict=True)).split()


def _compute_dense_statistics(gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]) -> ItemStatistics:
    intersection, union_sizes = gold & predictions, (gold | predictions).sum(1)
    return {
        "support": gold,
        "predicted": predictions,
        "true_positives": intersection,
        "jaccard": np.where(union_sizes, intersection.sum(1) / np.maximum(union_sizes, 1), 1.0)[:, None],
        "item_count": np.ones((len(gold), 1)),
        **(compute_multilabel_statistics(gold, predictions) if set(metrics) & set(Multilabel.optional_metrics) else {}),
    }
