"""The definition of a task, its metrics and its input limits."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from scoring.errors import UserError

# Classes are imported on first use. Set-up forms list the types in this order.
TASK_TYPES = {
    "classification": "scoring.task_types.classification:Classification",
    "ranking": "scoring.task_types.ranking:Ranking",
    "multilabel": "scoring.task_types.multilabel:Multilabel",
    "regression": "scoring.task_types.regression:Regression",
    "sequence": "scoring.task_types.sequence:SequenceLabeling",
    "span": "scoring.task_types.span:SpanDetection",
    "generation": "scoring.task_types.generation:Generation",
    "retrieval": "scoring.task_types.retrieval:Retrieval",
    "qa": "scoring.task_types.qa:QuestionAnswering",
    "probability": "scoring.task_types.probability:Probability",
}
ITEM_SCORER_TYPE = "item_scorer"  # the type of a task with an `item_scorer`; not selectable by name
ALL_TASK_TYPES = ChainMap(TASK_TYPES, {ITEM_SCORER_TYPE: "scoring.task_types.item_scorer:ItemScoring"})
MEGABYTE = 1024 * 1024
DEFAULT_CODE_COMMAND = "python predict.py $input $output"
DEFAULT_CODE_SECONDS = 600
LAST_COLUMN = "-1"  # as `value_column`: of several candidate columns, read the last


@dataclass(frozen=True)
class Label:
    id: str
    symbol: str = ""
    name: str = ""


@dataclass(frozen=True)
class Metric:
    key: str
    title: str
    proportion: bool = True  # displayed as a percentage
    lower_is_better: bool = False
    decimals: int = field(default=4, kw_only=True)  # displayed, unless it is a proportion


@dataclass(frozen=True)
class ItemScorer(ABC):
    """An organizer's Python file. Reading a gold fills in the fields after `source`, if `scores` is empty."""

    name: str
    source: str = field(repr=False)
    scores: tuple[Metric, ...] = ()
    sample: str = ""  # a valid prediction as JSON, if one is known
    has_validator: bool = False  # it defines `validate_prediction`
    has_formula: bool = False  # it defines `compute_scores`

    @abstractmethod
    def send_request(self, request: bytes) -> bytes:
        """Run `scoring.item_scorers.driver.handle_request`. The subclass decides in which process."""

    def describe_error(self, log: str) -> str:
        """The message for whoever supplied the predictions. It omits `log`, which may quote the gold."""
        return "The organizers' scorer stopped with an error."


@dataclass(frozen=True)
class Task:
    """With no `labels`, the labels are those in the gold. Columns are given by name or by number, from 1."""

    type: str = "classification"
    labels: tuple[Label, ...] = ()
    average_over: tuple[str, ...] = ()
    id_column: str = ""
    value_column: str = ""
    value_columns: tuple[str, ...] = ()  # the targets, for a type that has several
    metrics: tuple[str, ...] = ()  # keys, in board order; if empty, the type's default metrics
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)  # fields of the type's `options_model`
    item_scorer: ItemScorer | None = None
    slice_columns: tuple[
        str, ...
    ] = ()  # names of the gold's columns, such as the language, with a score for each value

    def __post_init__(self) -> None:
        object.__setattr__(self, "metrics", tuple(self.metrics))  # a list from JSON is not hashable
        object.__setattr__(self, "slice_columns", tuple(self.slice_columns))
        object.__setattr__(self, "options", dict(self.options))
        if self.item_scorer:
            if self.type not in (Task.type, ITEM_SCORER_TYPE):
                raise UserError("Set either type or item_scorer, not both.")
            object.__setattr__(self, "type", ITEM_SCORER_TYPE)
        if self.type not in ALL_TASK_TYPES:
            raise UserError(f"There is no task type {self.type!r}. Choose one of: {', '.join(TASK_TYPES)}.")
        if len({label.id for label in self.labels}) < len(self.labels):
            raise UserError("Two labels have the same id. List each label once.")
        if self.value_columns and self.value_column:
            raise UserError("Set either value_column or value_columns, not both.")
        scored_columns = {name.casefold() for name in (self.id_column, self.value_column, *self.value_columns)}
        if any(not name or ":" in name or name.casefold() in scored_columns for name in self.slice_columns):
            raise UserError("A slice column needs a name without a colon, and cannot hold the ids or the values.")
        if len(set(self.metrics)) < len(self.metrics):
            raise UserError("A metric is listed twice. List each metric once.")


def split_names(text: str) -> tuple[str, ...]:
    """The entries of a comma-separated option."""
    return tuple(filter(None, map(str.strip, text.split(","))))


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 100 * MEGABYTE
    unpacked_bytes: int = 500 * MEGABYTE
    members: int = 1000


DEFAULT_LIMITS = Limits()
