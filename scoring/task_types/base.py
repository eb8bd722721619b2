"""The interface of a task type. Defaults compare items by exact match of their text."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from scoring.errors import InvalidFile, UserError
from scoring.lazy_imports import np, pydantic
from scoring.messages import format_examples
from scoring.metrics import Array, BuiltInMetric, ItemStatistics, Totals
from scoring.metrics.totals import format_signature
from scoring.readers.formats import read_lines
from scoring.readers.ids import IdIndex
from scoring.readers.records import normalize_content, read_records
from scoring.readers.span import Span
from scoring.readers.table import Column, ParseContext, Table
from scoring.task import Label, Limits, Metric, Task

MIN_COPIED_VALUES = 15  # fewer values of a gold may be in a download by chance

# One entry for each item, with `len` and NumPy indexing. A reader may return a list, which becomes an object array.
type Values = Any


@dataclass(frozen=True, eq=False)
class GoldSchema:
    """The properties of a gold other than its values. Error messages and samples built from it cannot leak one."""

    task: Task  # with any labels that were inferred from the gold
    item_count: int
    id_index: IdIndex | None = None
    targets: tuple[str, ...] = ()
    column_names: tuple[str, ...] = ()  # if the gold has a column for each label or target
    layout: Any = None  # specific to the type, such as column positions or token counts

    @property
    def ids(self) -> list[str] | None:
        return self.id_index.ids if self.id_index else None


class ParsedGold(NamedTuple):
    schema: GoldSchema
    values: Values
    scored_mask: Array | None = None  # false for items with the `unscored_label`, whose values are placeholders


class ParsedPredictions(NamedTuple):
    values: Values
    ids: Table | None = None  # one column, with line numbers; None if `values` is in the gold's order


@dataclass(frozen=True)
class ReportSection:
    """A table of JSON values."""

    key: str
    title: str
    note: str
    columns: Sequence[tuple[str, str, str]]  # key, title, and a format specification if the column is numeric
    rows: Sequence[Sequence[Any]]
    x_column: int | None = None  # if set, the later columns are plotted against it; all hold proportions


class Confidence(IntEnum):
    """How well a gold matches a type. Of equal matches, the first in `TASK_TYPES` is proposed."""

    NONE = 0
    POSSIBLE = 1
    DEFAULT = 2
    LIKELY = 3
    CERTAIN = 4


type GoldReader = Callable[[str], ParsedGold | None]  # reads the file as the type with that key; None if invalid


@dataclass(frozen=True)
class Options:
    """The base of options models. A subclass is a frozen dataclass whose fields have defaults."""


class TaskType(ABC):
    title: ClassVar[str]
    metrics: ClassVar[tuple[BuiltInMetric, ...]]  # computed by default; the first is primary
    optional_metrics: ClassVar[tuple[BuiltInMetric, ...]] = ()
    options_model: ClassVar[type[Options]] = Options
    submission_hint: ClassVar[str] = ""  # a sentence for the starter kit's README
    metric_hint: ClassVar[str] = ""  # follows the list of metric keys in an error message

    has_labels: ClassVar[bool] = False  # the task has a label list
    has_single_label: ClassVar[bool] = False  # each gold item is one label, so a text classifier can be trained
    has_ranked_labels: ClassVar[bool] = False  # a prediction may order all labels
    has_targets: ClassVar[bool] = False  # `value_columns` selects several targets
    multi_target_class: ClassVar[str] = ""  # the import path of a subclass for tasks with several `value_columns`
    has_named_columns: ClassVar[bool] = False  # a gold may have a column for each label or target
    has_multifile_gold: ClassVar[bool] = False  # `read_gold` accepts a zip of several files
    has_mapping_values: ClassVar[bool] = False  # a mapping in memory is one value, and not an item's columns
    has_run_analysis: ClassVar[bool] = False  # a run's error analysis has report sections and examples
    has_spans: ClassVar[bool] = False  # values mark parts of a text, which `read_item_texts` finds in the gold's file
    is_continuous: ClassVar[bool] = False  # values are numbers, and errors are distances
    can_group_items: ClassVar[bool] = True  # equal items are common enough to group before resampling
    bytes_per_character: ClassVar[int] = 8  # of a gold in memory, with what scoring derives from it

    def __init__(self, task: Task) -> None:
        if task.value_columns and not self.has_targets:
            raise UserError(f"A {task.type} task has one target. Set value_column, not value_columns.")
        if (task.labels or task.average_over) and not self.has_labels:
            raise UserError(f"A {task.type} task has no labels. Leave them out, or choose another type.")
        self.task = task
        self.options: Any = self.parse_options(task.options) if task.options else self.options_model()
        for key in task.metrics:
            self._require_metric(self.split_score_key(key)[0])

    # Options and metrics. Class methods, `__init__` and `describe_vote` run in the web process, without NumPy.

    @classmethod
    def parse_options(cls, options: Mapping[str, Any]) -> Any:
        """An instance of `options_model`. Text values, as from the command line, are converted."""
        names = [field.name for field in fields(cls.options_model)]
        if unknown := [name for name in options if name not in names]:
            raise UserError(
                f"Unknown option {format_examples(unknown)}. The options are: {', '.join(names) or 'none'}."
            )
        try:
            return pydantic.TypeAdapter(cls.options_model).validate_python(options)
        except pydantic.ValidationError as error:
            raise UserError(" ".join(f"Option {e['loc'][0]!r}: {e['msg']}." for e in error.errors())) from error

    @classmethod
    def normalize_options(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        """The converted values that differ from their defaults, so that equivalent tasks are equal."""
        defaults = asdict(cls.options_model())
        return {name: value for name, value in asdict(cls.parse_options(options)).items() if value != defaults[name]}

    @classmethod
    def sort_labels(cls, labels: Iterable[Label]) -> tuple[Label, ...]:
        """The order of labels that were inferred from several golds."""
        return tuple(sorted(labels, key=lambda label: (len(label.id) * label.id.isdigit(), label.id)))

    @classmethod
    def find_metric(cls, key: str) -> BuiltInMetric | None:
        """Extend this for parametric keys, such as `ndcg_at_K`."""
        return next((metric for metric in (*cls.metrics, *cls.optional_metrics) if metric.key == key), None)

    @property
    def selected_metrics(self) -> tuple[BuiltInMetric, ...]:
        """Those to compute. They are not stored on the instance, because their formulas cannot be pickled."""
        keys = dict.fromkeys(self.split_score_key(key)[0] for key in self.task.metrics)
        return tuple(map(self._require_metric, keys)) or self.metrics

    @property
    def board_metrics(self) -> list[Metric]:
        """The selected scores in board order, including those of one target."""
        metrics: list[Metric] = []
        for key in self.task.metrics:
            metric_key, target = self.split_score_key(key)
            metric = self._require_metric(metric_key)
            metrics.append(replace(metric, key=key, title=f"{metric.title} of {target}") if target else metric)
        return metrics or list(self.selected_metrics)

    def split_score_key(self, key: str) -> tuple[str, str]:
        """The metric's key, and the target of `KEY:TARGET` or an empty string."""
        metric_key, _, target = key.partition(":")
        return (metric_key, target) if target and self.has_targets else (key, "")

    def get_metric(self, key: str = "") -> BuiltInMetric:
        """The first selected metric if `key` is empty."""
        return self._require_metric(key) if key else self.selected_metrics[0]

    def _require_metric(self, key: str) -> BuiltInMetric:
        if metric := self.find_metric(key):
            return metric
        keys = ", ".join(metric.key for metric in (*self.metrics, *self.optional_metrics))
        raise UserError(f"A {self.task.type} task has no metric {key!r}. Choose one of: {keys}.{self.metric_hint}")

    # Files

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        return Confidence.NONE

    @abstractmethod
    def read_gold(self, content: bytes, limits: Limits, notes: list[str]) -> ParsedGold:
        """`content` is already unpacked. Raises `InvalidFile`."""

    def read_gold_table(self, content: bytes, limits: Limits) -> Table:
        """All columns of the unpacked gold, in which `slice_columns` are looked up."""
        return read_records(normalize_content(content, limits), ParseContext(bool), limits, self.task.slice_columns)

    def validate_gold(self, gold: Values) -> None:  # noqa: B027
        """Raises `UserError` if the gold cannot be scored with the task's metrics and options."""

    def reduce_arrays(self, arrays: dict[str, Array], notes: list[str]) -> dict[str, Array]:
        """Override this to shrink the arrays of a NumPy file of predictions before they are converted to JSON."""
        return arrays

    @abstractmethod
    def read_predictions(
        self, content: bytes, schema: GoldSchema, limits: Limits, notes: list[str]
    ) -> ParsedPredictions:
        """`content` is already unpacked. Raises `InvalidFile`."""

    @abstractmethod
    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        """A valid submission of random values, for a board ranked by `metric`."""

    @abstractmethod
    def format_items(self, gold: Values) -> list[str]:
        """The canonical text of each gold value."""

    def format_predictions(self, predictions: Values) -> list[str]:
        """The text of each prediction, equal to that of `format_items` for an exact match."""
        return self.format_items(predictions)

    def serialize_gold(self, gold: Values) -> bytes:
        """The input of the gold's fingerprint. Fingerprints are stored, so this must not change."""
        return "\n".join(self.format_items(gold)).encode()

    def serialize_predictions(self, predictions: Values) -> bytes:
        """Equal for identical runs."""
        return "\0".join(self.format_predictions(predictions)).encode()

    def estimate_gold_bytes(self, gold: Values) -> int:
        """The memory that caching `gold` takes, from a sample of its items and 200 bytes for each id."""
        texts = self.format_items(gold[np.arange(0, len(gold), len(gold) // 1000 + 1)])
        return len(gold) * (200 + self.bytes_per_character * sum(map(len, texts)) // len(texts))

    def split_targets(self, values: Values) -> list[Values]:
        """The values of each target. Scoring and leak detection get one target at a time."""
        return [values]

    # Scoring

    @abstractmethod
    def compute_item_statistics(
        self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]
    ) -> ItemStatistics:
        """At least the statistics that `metrics` use."""

    def get_constants(self) -> Totals:
        """Values that additive formulas receive together with the totals."""
        return {}

    def compute_totals(self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]) -> Totals | None:
        """An optional faster way to the sums of the item statistics, for a type with only additive metrics."""
        return None

    def get_grouping_columns(self, gold: Values, predictions: Values, metric: BuiltInMetric) -> list[Array] | None:
        """Numeric columns, equal for items that `metric` treats alike. With None, the item statistics are compared."""
        return None

    def build_signature(self, gold: Values, metrics: Sequence[BuiltInMetric]) -> str:
        """The options and library versions that the scores depend on."""
        averaged = {"average_over": ",".join(self.task.average_over)} if self.task.average_over else {}
        return format_signature(type=self.task.type, **averaged)

    def explain_undefined_score(self, metric: BuiltInMetric) -> str:
        return "its values, or the gold's, are all the same"

    def list_label_scores(self, totals: Totals) -> list[dict[str, Any]]:
        """The `label`, `precision`, `recall`, `f1` and `support` of each of the task's labels."""
        return []

    def compute_confusion(self, gold: Values, predictions: Values) -> Array | None:
        """Counts by gold label and predicted label. The last column counts missing answers."""
        return None

    def expand_confusion(self, confusion: Array) -> tuple[Values, Values, Array]:
        """The gold value, prediction and count of each nonzero cell, in the order of `get_grouping_columns`."""
        raise UserError(f"A {self.task.type} task has no confusion matrix.")

    # Leak detection. A search value is a gold value in a form that compares with the cells of an arbitrary file.

    def get_search_values(self, gold: Values) -> Array:
        return hash_texts(map(str.strip, self.format_items(gold)))

    def format_search_texts(self, gold: Values) -> list[str]:
        """The cells that stand for a download that was read as a gold."""
        return self.format_items(gold)

    def iter_search_tables(self, content: bytes, limits: Limits) -> Iterator[Table]:
        """The alternative readings of a download: as a gold of this type, and as lines split at tabs."""
        for task in {self.task, replace(self.task, id_column="", value_column="")}:
            with suppress(InvalidFile):
                schema, values, _ = type(self)(task).read_gold(content, limits, [])
                texts = self.format_search_texts(convert_values(values))
                yield Table([schema.ids, texts] if schema.ids else [texts], range(len(texts)))
        lines = read_lines(content, replace(limits, upload_bytes=len(content)))
        if rows := [(line, line.partition("\t")[0], line.rpartition("\t")[2]) for line in lines]:
            yield Table(list(zip(*rows, strict=True)), range(len(rows)))

    def iter_search_candidates(self, table: Table) -> Iterator[Array]:
        """Each sequence of search values that `table` may hold."""
        return (hash_texts(map(str.strip, column)) for column in table.columns)

    def has_unaligned_copy(self, table: Table, schema: GoldSchema, gold: Values) -> bool:
        """Whether `table` holds the gold in a way that comparing its rows with the gold's items does not detect."""
        return False

    def is_gold_column_candidate(self, column: Column) -> bool:
        return all(column)

    def select_answered(self, expected: Array, candidate: Array) -> tuple[Array, Array]:
        """The search values without the rows that `candidate` leaves empty."""
        return expected, candidate

    def group_search_values(self, values: Array) -> Array:
        """An index from 0 for each distinct search value."""
        return np.unique(values, return_inverse=True)[1]

    def count_mismatches(self, expected: Array, candidate: Array) -> int:
        return int((expected != candidate).reshape(len(expected), -1).any(1).sum())

    def count_evidence(self, expected: Array) -> int:
        """The number of search values that always guessing the most frequent one would miss."""
        return len(expected) - int(np.bincount(self.group_search_values(expected)).max())

    # Audit and reports

    def count_labels(self, gold: Values) -> list[int]:
        """The number of items with each of the task's labels."""
        return []

    def list_audit_values(self, gold: Values) -> list[Any]:
        """Labels as text or tuples of text. Other values are floats, which the audit only tests for equality."""
        return list(hash_texts(self.format_items(gold)).astype(float).tolist())

    def encode_items(self, gold: Values, predictions: Values | None = None) -> Array:
        """An int64 for each prediction, or else for each gold value, equal where the answers are the same."""
        return hash_texts(self.format_items(gold) if predictions is None else self.format_predictions(predictions))

    def compute_item_errors(self, gold: Values, predictions: Values) -> Array:
        """A nonnegative number for each item, zero where the prediction is correct."""
        return (self.encode_items(gold, predictions) != self.encode_items(gold)).astype(float)

    def export_items(self, schema: GoldSchema, values: Values, *, is_gold: bool) -> list[Any]:
        """For each item, a text, a number or a list of label indices. Reports store these."""
        return self.format_items(values) if is_gold else self.format_predictions(values)

    def compute_vote(self, runs: Sequence[Values], metric: Metric | None = None) -> Values | None:
        """The ensemble of `runs`, best first, for scoring by `metric`. None if the type has no voting."""
        return None

    def describe_vote(self, metric: Metric) -> str:
        return ""

    def read_item_texts(self, content: bytes, limits: Limits) -> list[str]:
        """The text of each item in the unpacked gold, or an empty list."""
        return []

    def locate_spans(self, gold: Values, values: Values, texts: list[str]) -> list[list[Span] | None]:
        """For each of `values`, its character ranges in its text, or None if it cannot be highlighted."""
        return [None] * len(texts)

    def build_report_sections(self, gold: Values, predictions: Values) -> list[ReportSection]:
        """The type's own error analysis of one run."""
        return []


def convert_values(values: Values) -> Values:
    """Convert a list, whose entries may be ragged, to a one-dimensional object array."""
    return np.fromiter(values, object, len(values)) if isinstance(values, list) else values


def hash_texts(texts: Iterable[str]) -> Array:
    digests = (hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), np.int64)
