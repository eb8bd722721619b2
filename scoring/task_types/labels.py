"""The base of the table types whose values are labels."""

import random
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any

from scoring.errors import InvalidFile, UserError
from scoring.lazy_imports import np
from scoring.messages import format_count, quote_text
from scoring.metrics import Array, Totals
from scoring.metrics.labels import compute_f1, compute_precision, compute_recall
from scoring.readers.label_matching import (
    NUMBER,
    LabelMatcher,
    split_id_and_label,
    strip_quotes,
    validate_inferred_labels,
)
from scoring.readers.layout import Layout
from scoring.readers.table import LIST_SEPARATOR, Column, Table
from scoring.task import Label, Metric, Task
from scoring.task_types.base import GoldSchema, Values
from scoring.task_types.tables import TableTaskType, format_sample

NO_ANSWER = -1
MAX_LABELS = 5000
MAX_SINGLETON_LABELS = 10  # a gold of up to this many items is accepted even if no label repeats
_MAX_SMALL_LABEL_SET = 20  # a larger set of inferred labels needs more than `_MIN_ITEMS_PER_LABEL` items for each
_MIN_ITEMS_PER_LABEL = 4

_BRACKETS = re.compile(r"\[(.*)\]|(?:set)?\((.*)\)|\{(.*)\}", re.DOTALL)
_ARRAY_ELEMENT = re.compile(r"""b?'[^']*'|b?"[^"]*"|-?\d+\.?\d*""")
_ARRAY = re.compile(rf"(?:(?>{_ARRAY_ELEMENT.pattern})(?:\s++|$))++")  # NumPy prints no commas


class CellCache(dict[str, Any]):
    """Calls `parse` once for each distinct cell."""

    def __init__(self, parse: Callable[[str], Any]) -> None:
        self.parse = parse

    def __missing__(self, cell: str) -> Any:
        self[cell] = self.parse(cell)
        return self[cell]


class UnknownLabelError(Exception):
    pass


class LabelTaskType(TableTaskType):
    has_labels = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.matcher = LabelMatcher(task.labels)
        self.label_count = len(task.labels)
        self.selected_indices = []
        for text in task.average_over if task.labels else ():
            try:
                self.selected_indices.append(self.get_label_index(text.strip() or "''"))
            except UnknownLabelError:
                raise UserError(f"Cannot average over {quote_text(text)}. {self.matcher.format_hint(text)}") from None

    def get_constants(self) -> Totals:
        is_selected = np.zeros(self.label_count, bool)
        is_selected[self.selected_indices] = True
        return {"is_selected": is_selected}

    @abstractmethod
    def infer_labels(self, table: Table) -> tuple[Label, ...]:
        """The labels of a gold whose task declares none."""

    def parse_gold_and_task(self, table: Table, layout: Layout, notes: list[str]) -> tuple[Values, Task]:
        if self.task.labels:
            _validate_label_count(self.task.labels)
            return self.parse_gold(table, notes), self.task
        if not (labels := self.infer_labels(table)):
            raise InvalidFile("The gold has no labels. Check its value column.", "missing value")
        if not self.has_gold_lists and layout.width == 1:
            _validate_first_cell(table, notes)
        _validate_label_count(labels)
        validate_inferred_labels(labels)
        task_type = type(self)(replace(self.task, labels=labels))
        values = task_type.parse_gold(table, notes)
        if layout.column_names != tuple(label.id for label in labels):
            _reject_mostly_unique_labels(values.ravel() if self.task.value_columns else values)
            _reject_id_prefixed_labels(labels, len(values))
        return values, task_type.task

    def is_value(self, cell: str) -> bool:
        return bool(self.matcher.find_matches(cell))

    def is_labels_file(self, cell: str) -> bool:
        return bool(cell) and all(map(self.matcher.find_matches, self.split_cell(cell)))

    def get_label_index(self, text: str) -> int:
        if not text:
            return NO_ANSWER
        matches = self.matcher.find_matches(text)
        if len(matches) != 1:
            raise UnknownLabelError(text)
        return next(iter(matches))

    def split_cell(self, cell: str) -> list[str]:
        """The labels in a cell that may hold a list. A label may itself contain a space or a comma."""
        if LIST_SEPARATOR in cell:
            return [label for part in cell.split(LIST_SEPARATOR) if part for label in self.split_cell(part)]
        if cell in self.matcher.index_by_id or ("," not in cell and self.matcher.find_matches(cell)):
            return [cell]
        if brackets := _BRACKETS.fullmatch(cell):
            cell = brackets[brackets.lastindex or 0]
        parts = [part for part in map(str.strip, re.split(r"[,;|\t]", cell)) if part]
        if brackets and len(parts) == 1 and _ARRAY.fullmatch(parts[0]) and not self.matcher.find_matches(parts[0]):
            parts = _ARRAY_ELEMENT.findall(parts[0])
        if not self.label_count:
            return [word for part in parts for word in (part.split() if "__label__" in part else [strip_quotes(part)])]
        return [word for part in parts for word in ([part] if self.matcher.find_matches(part) else part.split())]

    def parse_label_columns(self, table: Table, notes: list[str]) -> Array:
        """The label index of each cell, with shape (rows, columns)."""
        indices = CellCache(self.get_label_index)
        try:
            columns = [np.fromiter(map(indices.__getitem__, cells), np.int32, len(cells)) for cells in table.columns]
        except UnknownLabelError as error:
            raise self._build_unknown_label_error(table, error.args[0], lambda cell: [cell]) from None
        self._validate_spellings(indices, notes)
        return np.stack(columns, axis=1)

    def parse_label_lists(self, table: Table, notes: list[str]) -> tuple[Array, Array]:
        """The concatenated label indices of all rows, and the length of each row."""
        indices = CellCache(self.get_label_index)
        cells = (
            table.columns[0] if len(table.columns) == 1 else map(LIST_SEPARATOR.join, zip(*table.columns, strict=True))
        )

        def parse_cell(cell: str) -> list[int]:
            if LIST_SEPARATOR in cell and all(map(indices.__contains__, parts := cell.split(LIST_SEPARATOR))):
                return list(map(indices.__getitem__, parts))
            return [indices[label] for label in self.split_cell(cell)]

        try:
            rows = list(map(CellCache(parse_cell).__getitem__, cells))
        except UnknownLabelError as error:
            raise self._build_unknown_label_error(table, error.args[0], self.split_cell) from None
        self._validate_spellings(indices, notes)
        return np.fromiter(chain.from_iterable(rows), np.int32), np.fromiter(map(len, rows), np.intp)

    def _validate_spellings(self, indices: CellCache, notes: list[str]) -> None:
        """Add a note if labels are not written as their ids, and reject a text that then matches two labels."""
        variants = [text for text in indices if text and text not in self.matcher.index_by_id]
        if not variants:
            return
        if ambiguous := next(filter(self.matcher.is_ambiguous, indices), None):
            raise InvalidFile(
                f"{quote_text(ambiguous)} is one label's id and another's name. Write every label by its id.",
                "ambiguous file",
            )
        example = f"{quote_text(variants[0])} as {quote_text(self.task.labels[indices[variants[0]]].id)}"
        suffix = f", and {format_count(len(variants) - 1, 'other spelling')} likewise" if len(variants) > 1 else ""
        notes.append(f"Read the label {example}{suffix}.")

    def _build_unknown_label_error(self, table: Table, text: str, split: Callable[[str], list[str]]) -> InvalidFile:
        rows = [
            row
            for row, cells in enumerate(zip(*table.columns, strict=True))
            if any(text in cell and text in split(cell) for cell in cells)
        ]
        suffix = f" (and on {format_count(len(rows) - 1, 'more ' + table.row_noun.lower())})" if len(rows) > 1 else ""
        return InvalidFile(
            f"{table.format_location(rows[0])}: unknown label {quote_text(text)}{suffix}. "
            f"{self.matcher.format_hint(text)}",
            "unknown label",
        )

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        rng, labels = random.Random(seed), sorted(self.matcher.index_by_id)
        return format_sample(schema, [rng.choice(labels) for _ in range(schema.item_count)])

    def list_label_scores(self, totals: Totals) -> list[dict[str, Any]]:
        columns = compute_precision(totals), compute_recall(totals), compute_f1(totals), totals["support"]
        rows = zip((label.id for label in self.task.labels), *(column.tolist() for column in columns), strict=True)
        return [dict(zip(("label", "precision", "recall", "f1", "support"), row, strict=True)) for row in rows]

    def list_label_names(self) -> list[str]:
        """Each label's id, followed by its symbol if it has one."""
        return [
            label.id if label.symbol in ("", label.id) else f"{label.id} {label.symbol}" for label in self.task.labels
        ]

    def is_gold_column_candidate(self, column: Column) -> bool:
        return len(set(column)) < len(column) and (self.has_gold_lists or all(column))


def _validate_label_count(labels: tuple[Label, ...]) -> None:
    if len(labels) > MAX_LABELS:
        raise InvalidFile(
            f"The gold has {len(labels):,} labels, and at most {MAX_LABELS:,} are supported. "
            "Check the task's type and its value column.",
            "too large",
        )


def _reject_mostly_unique_labels(values: Values) -> None:
    """The label list is public, so parsing `id:label` lines as labels would leak the gold through it."""
    is_unique = (np.bincount(values) if values.ndim == 1 else values.sum(0)) == 1
    unique_count = int((is_unique[values] if values.ndim == 1 else values[:, is_unique].any(1)).sum())
    # The second condition detects a gold of which only a part is misread.
    if unique_count > MAX_SINGLETON_LABELS and (unique_count > len(values) / 2 or is_unique.mean() > 0.9):
        raise InvalidFile(
            f"The labels are nearly all distinct: {unique_count:,} of {format_count(len(values), 'item')} have a label "
            "that no other item has. Are these the texts or the ids? Separate ids from labels with a tab or comma, "
            "and check the type and the value column. If these are the labels, give a label list.",
            "ambiguous file",
        )


def _reject_id_prefixed_labels(labels: tuple[Label, ...], item_count: int) -> None:
    """Detects `id:label` lines that repeat, such as once per annotator: there are far more prefixes than suffixes."""
    pairs = [pair for label in labels if (pair := split_id_and_label(label.id))]
    id_count, suffix_count = len({pair[0] for pair in pairs}), len({pair[1] for pair in pairs})
    has_ids = id_count > max(MAX_SINGLETON_LABELS, 2 * suffix_count)
    if has_ids or len(labels) > max(_MAX_SMALL_LABEL_SET, item_count // _MIN_ITEMS_PER_LABEL - 1):
        example = next(label for label in labels if not has_ids or split_id_and_label(label.id))
        raise InvalidFile(
            f"The gold has {len(labels):,} labels for {format_count(item_count, 'item')}, and {quote_text(example.id)} "
            "could be a label, or an id and a label. Separate ids from labels with a tab or comma. "
            "If these are the labels, give a label list.",
            "ambiguous file",
        )


def _validate_first_cell(table: Table, notes: list[str]) -> None:
    """A header with an unrecognized name would become a label and an item."""
    cells = table.columns[0]
    if len(cells) < 5 or table.names or table.row_noun == "Item" or cells.count(cells[0]) > 1:
        return
    prefix = f"{table.format_location(0)}: {quote_text(cells[0])} occurs only there"
    if len(cells) >= 20 and list(Counter(cells).values()).count(1) == 1 and not NUMBER.fullmatch(cells[0]):
        raise InvalidFile(f"{prefix}. If it is a header, remove it. If not, give a label list.", "ambiguous file")
    notes.append(f"{prefix}, and was read as a label. If it is a header, remove it.")
