"""The base of the types whose files are tables with a detected layout."""

import csv
import io
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import compress
from typing import ClassVar

from scoring.errors import InvalidFile
from scoring.lazy_imports import np
from scoring.messages import format_count, quote_text
from scoring.metrics import Array
from scoring.readers.alignment import (
    RowIndices,
    align_by_id,
    align_by_position,
    align_by_row_number,
    validate_id_column,
)
from scoring.readers.formats import read_lines, read_table
from scoring.readers.gold_layout import detect_gold_layout
from scoring.readers.ids import IdIndex, parse_row_numbers
from scoring.readers.label_matching import LabelMatcher
from scoring.readers.layout import Layout
from scoring.readers.prediction_layout import detect_prediction_layout
from scoring.readers.rounded_ids import validate_repeated_id
from scoring.readers.table import Column, ParseContext, Table, matches_majority
from scoring.task import LAST_COLUMN, Label, Limits, Task
from scoring.task_types.base import GoldSchema, Options, ParsedGold, ParsedPredictions, TaskType, Values

_SEPARATORS_TO_SPACES = str.maketrans(",;", "  ")

_MIN_TEXT_WORDS = 3

type TableReader = Callable[[bytes, ParseContext, Limits], Table]


@dataclass(frozen=True)
class TableOptions(Options):
    unscored_label: str = field(
        default="", metadata={"description": "A gold label, such as “tie”, whose items no score counts."}
    )


class TableTaskType(TaskType):
    """Values are NumPy arrays of numbers or booleans, and are their own search values."""

    options_model = TableOptions
    has_gold_lists: ClassVar[bool] = False  # a gold value may be several labels, or a 0 or 1 for each label
    has_prediction_lists: ClassVar[bool] = False

    @abstractmethod
    def is_value(self, cell: str) -> bool:
        """Whether `cell` is a value, rather than a title, a header or an id."""

    @abstractmethod
    def parse_gold(self, table: Table, notes: list[str]) -> Values:
        """The value of each row of `table`, which has only the value columns."""

    @abstractmethod
    def parse_predictions(self, table: Table, schema: GoldSchema, notes: list[str]) -> Values:
        """The value of each row of `table`, which has only the value columns."""

    def parse_gold_and_task(self, table: Table, layout: Layout, notes: list[str]) -> tuple[Values, Task]:
        """Override this to complete the task from the gold."""
        return self.parse_gold(table, notes), self.task

    @cached_property
    def _unscored_matcher(self) -> tuple[LabelMatcher, set[int]]:
        """A matcher that includes the `unscored_label`, and that label's index in it."""
        label, matcher = self.options.unscored_label, LabelMatcher(self.task.labels)
        if not matcher.find_matches(label):
            matcher = LabelMatcher((*self.task.labels, Label(label)))
        return matcher, matcher.find_matches(label)

    def is_unscored(self, cell: str) -> bool:
        if not self.options.unscored_label:
            return False
        matcher, indices = self._unscored_matcher
        return matcher.find_matches(cell) == indices

    def find_unscored_cells(self, name: str, cells: Column) -> set[str]:
        """The distinct cells of the gold column `name` that mark their item as unscored."""
        return set(filter(self.is_unscored, set(cells)))

    def _mask_unscored_rows(self, table: Table, notes: list[str]) -> tuple[Table, Array | None]:
        """Replace the unscored rows by a scored one, which is chosen independently of the row order."""
        if not (label := self.options.unscored_label):
            return table, None
        mask = np.ones(len(table), bool)
        for index, cells in enumerate(table.columns):
            mask &= ~np.fromiter(map(self.find_unscored_cells(table.get_name(index), cells).__contains__, cells), bool)
        validate_scored_mask(mask, label, notes)
        placeholder = min(compress(zip(*table.columns, strict=True), mask))
        columns: list[Column] = [
            [cell if is_scored else default for cell, is_scored in zip(cells, mask.tolist(), strict=True)]
            for cells, default in zip(table.columns, placeholder, strict=True)
        ]
        return replace(table, columns=columns), mask

    def _clear_unscored_predictions(self, table: Table) -> Table:
        """A system that was trained on the `unscored_label` may predict it, which counts as no answer."""
        if not (self.options.unscored_label and self.has_labels):
            return table
        unscored = {cell for cell in set().union(*table.columns) if self.is_unscored(cell) and not self.is_value(cell)}
        return replace(table, columns=[["" if cell in unscored else cell for cell in cells] for cells in table.columns])

    def build_gold_context(self) -> ParseContext:
        allows_any_label = self.has_labels and not self.task.labels
        return ParseContext(
            bool if allows_any_label else lambda cell: self.is_value(cell) or self.is_unscored(cell),
            allows_any_label=allows_any_label,
            is_numeric=self.is_continuous,
            allows_lists=self.has_gold_lists,
            allows_multi_hot=self.has_gold_lists,
            id_column=self.task.id_column,
            value_column=self.task.value_column,
            value_columns=self.task.value_columns,
            slice_columns=self.task.slice_columns,
        )

    def read_gold_table(self, content: bytes, limits: Limits) -> Table:
        return read_table(content, self.build_gold_context(), limits).drop_empty_rows()

    def read_gold(self, content: bytes, limits: Limits, notes: list[str], read: TableReader = read_table) -> ParsedGold:
        context = replace(self.build_gold_context(), notes=notes)
        table = read(content, context, limits)
        layout = detect_gold_layout(table, context)
        table = _drop_empty_rows(table, notes, allows_empty_items=self.has_gold_lists and layout.id is None)
        id_index = None if layout.id is None else _read_gold_ids(table, layout.id)
        table, scored_mask = self._mask_unscored_rows(table.select_columns(layout.values), notes)
        values, task = self.parse_gold_and_task(table, layout, notes)
        targets = layout.column_names if self.has_targets else ()
        return ParsedGold(
            GoldSchema(task, len(values), id_index, targets, layout.column_names, layout), values, scored_mask
        )

    def read_predictions(
        self, content: bytes, schema: GoldSchema, limits: Limits, notes: list[str]
    ) -> ParsedPredictions:
        try:
            return self.read_prediction_table(content, schema, limits, notes)
        except InvalidFile as error:
            if error.reason == "too large" or not self._has_only_texts(content):
                raise
            raise InvalidFile(
                f"The file seems to hold texts, such as the test data, and no predictions. {error}", error.reason
            ) from error

    def _has_only_texts(self, content: bytes) -> bool:
        """Whether most lines are sentences with no value at either end, apart from a leading id."""

        def is_text(line: str) -> bool:
            words = line.translate(_SEPARATORS_TO_SPACES).split()
            is_prose = sum(map(str.isalpha, words)) >= _MIN_TEXT_WORDS and line.count(" ") >= _MIN_TEXT_WORDS
            return is_prose and not line.startswith(("{", "[")) and not any(map(self.is_value, (words[1], words[-1])))

        return matches_majority(is_text, content[:100_000].decode(errors="replace").split("\n"))

    def read_prediction_table(
        self, content: bytes, schema: GoldSchema, limits: Limits, notes: list[str], read: TableReader = read_table
    ) -> ParsedPredictions:
        """Aligns the rows itself, because a failed alignment selects another reading of the columns."""
        note_count = len(notes)
        try:
            table, rows = self._align_rows(*self._read_table(content, schema, limits, notes, read), schema, notes)
        except InvalidFile as error:
            # Only ids that equal the gold's row numbers may be omitted: otherwise the test data can have another order.
            if not (
                error.reason in ("wrong ids", "wrong columns") and schema.id_index and schema.id_index.is_row_sequence
            ):
                raise
            notes[note_count:] = ["The file has no ids, so its rows were taken in the order of the ids."]
            table, layout = self._read_table(content, replace(schema, id_index=None), limits, notes, read)
            if _can_have_ids(table, layout):
                raise
            table, rows = self._align_rows(table, layout, schema, notes)
        values = self.parse_predictions(self._clear_unscored_predictions(table), schema, notes)
        return ParsedPredictions(values if rows is None else values.take(rows, axis=0))

    def _read_table(
        self, content: bytes, schema: GoldSchema, limits: Limits, notes: list[str], read: TableReader
    ) -> tuple[Table, Layout]:
        context = ParseContext(
            lru_cache(lambda cell: self.is_value(cell) or self.is_unscored(cell)),  # sampled cells repeat
            is_numeric=self.is_continuous,
            allows_lists=self.has_prediction_lists,
            allows_multi_hot=self.has_gold_lists,
            item_count=schema.item_count,
            id_index=schema.id_index,
            id_column=self.task.id_column,
            value_column=schema.targets[0] if len(schema.targets) == 1 else self.task.value_column,
            value_columns=self.task.value_columns or schema.targets,
            slice_columns=self.task.slice_columns,
            notes=notes,
        )
        table = read(content, context, limits)
        if 0 < len(slice_columns := context.list_slice_columns(table)) < len(table.columns):
            table = table.select_columns([index for index in range(len(table.columns)) if index not in slice_columns])
        is_transposed = len(table) == 1 and len(table.columns) == schema.item_count > 1
        if is_transposed and schema.id_index is None and not self.has_prediction_lists:
            notes.append("Read the file's one line as a prediction for each item.")
            table = Table([[cell for (cell,) in table.columns]], range(1, schema.item_count + 1), row_noun="Item")
        return table, detect_prediction_layout(table, context, schema.layout)

    def _align_rows(
        self, table: Table, layout: Layout, schema: GoldSchema, notes: list[str]
    ) -> tuple[Table, RowIndices | None]:
        """The value columns, and the row index of each gold item unless the orders are equal."""
        self._validate_value_columns(table, layout)
        if layout.id is None:
            return align_by_position(table, schema.item_count, notes).select_columns(layout.values), None
        table = table.drop_empty_rows()
        if not schema.id_index:
            return table.select_columns(layout.values), align_by_row_number(table, layout.id, schema.item_count, notes)
        rows = align_by_id(table, layout.id, schema.id_index, notes)
        if rows is not None and not schema.id_index.is_row_sequence:
            validate_id_column(table, layout.id, schema.layout.id_name)
        return table.select_columns(layout.values), rows

    def _validate_value_columns(self, table: Table, layout: Layout) -> None:
        """A list of labels may leave its later columns empty, but every target needs values."""
        empty_columns = [column for column in layout.values if not any(table.columns[column])]
        if empty_columns and (empty_columns == layout.values or self.has_targets):
            name = table.get_name(empty_columns[0])
            hint = ", with [] for an item without labels" if self.has_gold_lists else ""
            raise InvalidFile(
                f"The column {quote_text(name) if name else empty_columns[0] + 1} is empty or null in every row. "
                f"Write the predictions in it{hint}.",
                "missing value",
            )

    def serialize_predictions(self, predictions: Values) -> bytes:
        return bytes(predictions.tobytes())

    def get_search_values(self, gold: Values) -> Array:
        return gold

    def iter_search_tables(self, content: bytes, limits: Limits) -> Iterator[Table]:
        """Accepts any labels. If free text breaks the columns, each line's first and last word replace them."""
        context = type(self)(Task(self.task.type, value_column=LAST_COLUMN)).build_gold_context()
        try:
            table = read_table(content, context, limits)
            yield table if self.has_gold_lists else table.drop_empty_rows()
            if len(table.columns) > 1:
                return
        except InvalidFile as error:
            if error.reason == "too large":
                raise
        lines = read_lines(content, replace(limits, upload_bytes=len(content)))
        rows = [(words[0], words[-1]) for line in lines if (words := line.translate(_SEPARATORS_TO_SPACES).split())]
        if rows:
            yield Table(list(zip(*rows, strict=True)), range(len(rows)))

    def iter_search_candidates(self, table: Table) -> Iterator[Array]:
        selections = [[index] for index, cells in enumerate(table.columns) if matches_majority(self.is_value, cells)]
        with suppress(InvalidFile):
            if self.has_gold_lists and len(columns := detect_gold_layout(table, self.build_gold_context()).values) > 1:
                selections.append(columns)
        for columns in selections:
            with suppress(InvalidFile):
                yield self.parse_gold(table.select_columns(columns), [])


def validate_scored_mask(mask: Array, label: str, notes: list[str]) -> None:
    if not mask.any():
        raise InvalidFile(f"Every item has the unscored label {quote_text(label)}. Choose another.", "missing value")
    notes.append(f"Not scored: {format_count(int((~mask).sum()), 'item')} with the label {quote_text(label)}.")


def list_sample_ids(schema: GoldSchema) -> list[str]:
    """Sorted, because the gold's own order may follow its labels."""
    return sorted(schema.ids or (), key=lambda item_id: (len(item_id), item_id))


def format_tsv(rows: Iterable[Sequence[str]]) -> bytes:
    output = io.StringIO()
    csv.writer(output, delimiter="\t", lineterminator="\n").writerows(rows)
    return output.getvalue().encode()


def format_sample(schema: GoldSchema, values: Sequence[str]) -> bytes:
    if not (ids := list_sample_ids(schema)):
        return "".join(f"{value}\n" for value in values).encode()
    header = (
        [("id", "prediction")] if parse_row_numbers(ids) else []
    )  # without it, the ids could be a data frame's index
    return format_tsv([*header, *zip(ids, values, strict=True)])


def format_target_sample(schema: GoldSchema, columns: list[list[str]]) -> bytes:
    # A header of column numbers would be read as data.
    header = [target if schema.layout.value_name else f"column_{target}" for target in schema.targets]
    if ids := list_sample_ids(schema):
        header, columns = ["id", *header], [ids, *columns]
    return format_tsv([header, *zip(*columns, strict=True)])


def _drop_empty_rows(table: Table, notes: list[str], *, allows_empty_items: bool) -> Table:
    nonempty = table.drop_empty_rows()
    if len(nonempty) == len(table):
        return nonempty
    trailing_count = next(index for index, cell in enumerate(reversed(table.join_row_cells())) if cell)
    if interior_count := len(table) - len(nonempty) - trailing_count:
        if allows_empty_items:
            return table
        notes.append(f"Skipped {format_count(interior_count, 'empty line')}.")
    elif allows_empty_items:
        notes.append("Skipped the empty lines at the end. Write [] for a last item with no labels.")
    return nonempty


def _read_gold_ids(table: Table, column: int) -> IdIndex:
    cells = table.columns[column]
    ids = IdIndex(cells)
    if "" in ids.index_by_id:
        raise InvalidFile(f"{table.format_location(cells.index(''))} has no id. Give every item one.", "wrong ids")
    if cells[-1].casefold() in ("total", "sum", "mean", "average") and not any(map(str.isalpha, cells[:-1])):
        raise InvalidFile(
            f"{table.format_location(-1)}: {quote_text(cells[-1])} sums the items up. Remove the row.", "wrong ids"
        )
    if len(ids.index_by_id) < len(cells):
        row = next(row for row, cell in enumerate(cells) if ids.index_by_id[cell] != row)
        validate_repeated_id(cells[row])
        raise InvalidFile(
            f"{table.format_location(ids.index_by_id[cells[row]])} repeats the id {quote_text(cells[row])} "
            f"of {table.format_location(row).lower()}. "
            "Give every item its own id, choose another id column, or set it to 'none' to match rows by position.",
            "wrong ids",
        )
    return ids


def _can_have_ids(table: Table, layout: Layout) -> bool:
    """In a list of numeric labels, an incorrect id would be read as the first label."""
    is_unnamed_list = len(layout.values) > 1 and not table.names
    return layout.id is not None or (is_unnamed_list and matches_majority(str.isdecimal, table.columns[0]))
