"""The base of the types whose values are nested or free text, and whose gold is prepared once for all runs."""

import json
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from scoring.lazy_imports import np
from scoring.metrics import AdditiveMetric, Array, BuiltInMetric, ItemStatistics, Totals
from scoring.readers.ids import IdIndex
from scoring.readers.records import Items
from scoring.readers.table import LIST_SEPARATOR, ParseContext, Table
from scoring.task import Limits, Task
from scoring.task_types.base import (
    MIN_COPIED_VALUES,
    GoldSchema,
    ParsedGold,
    ParsedPredictions,
    TaskType,
    Values,
    hash_texts,
)
from scoring.task_types.tables import list_sample_ids

DETECTION_BYTES = 100_000  # the start of a file that `detect_gold` searches before it parses the file
_MIN_COPIED_SHARE = 0.9  # in a correction task, many inputs equal their references
_MAX_SEARCHED_REFERENCES = 16  # of each item


@dataclass(frozen=True, eq=False)
class ParsedFile:
    """The values of all items, as the reader returns them, and results that are derived from them."""

    values: Any
    ids: list[str] | None = None
    layout: Any = None
    _cache: dict[object, Any] = field(default_factory=dict)

    def compute_once(self, key: object, compute: Callable[[], Any]) -> Any:
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]


@dataclass(frozen=True, eq=False)
class ItemView:
    """Some items of a file. Statistics are computed for the whole file, so a subset only selects their rows."""

    file: ParsedFile
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> ItemView:
        return ItemView(self.file, self.rows[index])

    def list_values(self, values: Sequence[Any] | None = None) -> list[Any]:
        """The entries of `values`, by default the file's own, that belong to these items."""
        return list(map((self.file.values if values is None else values).__getitem__, self.rows.tolist()))


def build_metric(core: Any, key: str, title: str, statistics: Sequence[str] = (), **fields: Any) -> AdditiveMetric:
    """A metric whose formula is in the `FORMULAS` of the lazily imported module `core`."""
    return AdditiveMetric(
        key,
        title,
        formula=lambda totals: core.FORMULAS[key](totals),
        required_statistics=tuple(statistics or (key, "item_count")),
        **fields,
    )


def build_context(task: Task, notes: list[str], schema: GoldSchema | None = None) -> ParseContext:
    """For a gold, or with the gold's `schema` for predictions."""
    return ParseContext(
        bool,
        item_count=schema.item_count if schema else None,
        id_index=schema.id_index if schema else None,
        id_column=task.id_column,
        value_column=task.value_column,
        notes=notes,
    )


def format_json_sample(schema: GoldSchema, name: str, values: Iterable[Any]) -> bytes:
    """JSON Lines with `values` in the field `name`, in the order of `list_sample_ids`."""
    ids = [{"id": item_id} for item_id in list_sample_ids(schema)] or [{}] * schema.item_count
    records = (record | {name: value} for record, value in zip(ids, values, strict=True))
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


class RecordTaskType(TaskType):
    """Values are `ItemView`s. Every metric lists its `required_statistics`."""

    reader: ClassVar[Any]  # a module of `scoring.readers`, unless the type overrides both `read_` methods
    has_run_analysis = True

    def read_gold(self, content: bytes, limits: Limits, notes: list[str]) -> ParsedGold:
        return self.build_gold(self.reader.read_gold(content, build_context(self.task, notes), limits))

    def read_predictions(
        self, content: bytes, schema: GoldSchema, limits: Limits, notes: list[str]
    ) -> ParsedPredictions:
        context = build_context(self.task, notes, schema)
        return self.build_predictions(self.reader.read_predictions(content, context, limits), schema)

    def build_gold(self, items: Items[Any], layout: Any = None) -> ParsedGold:
        item_count, id_index = len(items.ids or items.values), IdIndex(items.ids) if items.ids else None
        values = ItemView(ParsedFile(items.values, items.ids, layout), np.arange(item_count))
        return ParsedGold(GoldSchema(self.task, item_count, id_index, layout=layout), values)

    def build_predictions(self, values: Any, schema: GoldSchema) -> ParsedPredictions:
        """`values` are in the gold's order."""
        return ParsedPredictions(ItemView(ParsedFile(values, schema.ids), np.arange(schema.item_count)))

    @abstractmethod
    def compute_file_statistics(self, gold: ParsedFile, predictions: ParsedFile, names: list[str]) -> ItemStatistics:
        """At least the statistics `names`, for all items."""

    def select_statistics(self, gold: ItemView, predictions: ItemView, names: Iterable[str]) -> ItemStatistics:
        statistics, names = predictions.file.compute_once(gold.file, dict), list(names)
        if missing_names := [name for name in names if name not in statistics]:
            statistics |= self.compute_file_statistics(gold.file, predictions.file, missing_names)
        return {name: statistics[name][gold.rows] for name in names}

    def compute_item_statistics(
        self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]
    ) -> ItemStatistics:
        names = dict.fromkeys(name for metric in metrics for name in metric.required_statistics)
        return self.select_statistics(gold, predictions, names)

    def encode_items(self, gold: Values, predictions: Values | None = None) -> Array:
        """All correct answers to an item have the code of its gold value."""
        codes = super().encode_items(gold)
        if predictions is None:
            return codes
        return np.where(self.compute_item_errors(gold, predictions), super().encode_items(gold, predictions), codes)

    def compute_item_errors(self, gold: Values, predictions: Values) -> Array:
        return (super().encode_items(gold) != super().encode_items(gold, predictions)).astype(float)

    def score_groups(self, gold: ItemView, predictions: ItemView, masks: dict[str, Array]) -> list[list[Any]]:
        """For each nonempty mask: its name, its item count and the selected metrics, which must be additive."""
        statistics = self.compute_item_statistics(gold, predictions, self.selected_metrics)
        rows = []
        for name, mask in masks.items():
            if mask.any():
                totals: Totals = {key: values[mask].sum(0) for key, values in statistics.items()}
                scores = (float(metric.formula(totals)) for metric in self.selected_metrics)  # type: ignore[call-arg, misc]
                rows.append([name, int(mask.sum()), *scores])
        return rows

    def list_metric_columns(self) -> list[tuple[str, str, str]]:
        return [(metric.key, metric.title, ".2%" if metric.proportion else ".4f") for metric in self.selected_metrics]


class TextTaskType(RecordTaskType):
    """A gold value is a list of references, and a prediction is one text. A copy of any reference is a leak."""

    def format_items(self, gold: Values) -> list[str]:
        return [" | ".join(dict.fromkeys(map(str.strip, references))) for references in gold.list_values()]

    def format_predictions(self, predictions: Values) -> list[str]:
        return list(map(str.strip, predictions.list_values()))

    def compute_item_errors(self, gold: Values, predictions: Values) -> Array:
        return 1 - self.select_statistics(gold, predictions, ["exact_match"])["exact_match"][:, 0]

    def get_search_values(self, gold: Values) -> Array:
        """A column for each reference. An item with fewer references repeats its first."""
        rows = [references[:_MAX_SEARCHED_REFERENCES] or [""] for references in gold.list_values()]
        width = max(map(len, rows))
        return hash_texts(text.strip() for row in rows for text in row + row[:1] * (width - len(row))).reshape(
            -1, width
        )

    def format_search_texts(self, gold: Values) -> list[str]:
        return [references[0] if references else "" for references in gold.list_values()]

    def iter_search_candidates(self, table: Table) -> Iterator[Array]:
        return (hash_texts(cell.partition(LIST_SEPARATOR)[0].strip() for cell in column) for column in table.columns)

    def group_search_values(self, values: Array) -> Array:
        return super().group_search_values(values[:, 0])

    def count_mismatches(self, expected: Array, candidate: Array) -> int:
        return int((expected != candidate[:, None]).all(1).sum())


def has_most_values(table: Table, values: Collection[tuple[str, ...]]) -> bool:
    """Whether one column holds nearly all of `values`, in any order. Each value is a tuple of equivalent texts."""
    min_count = max(MIN_COPIED_VALUES, _MIN_COPIED_SHARE * len(values))
    cell_sets = (set(map(str.strip, column)) for column in table.columns if len(column) >= min_count)
    return any(sum(not cells.isdisjoint(texts) for texts in values) >= min_count for cells in cell_sets)
