"""The table model from which pages, API responses, downloads and figures are rendered."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from statistics import median
from typing import Any, Literal, NamedTuple

from competition.models import Phase
from competition.templatetags.display import format_label_name, format_symbol
from scoring.task import Label, Metric

MAX_SPAN_IN_INTERVALS = 20
RESERVED_KEYS = {"rank", "team", "run", "system", "received_at"}  # a custom scorer's metric may have any key


class Column(NamedTuple):
    key: str
    title: str | Label
    number_format: str = ""  # a format spec, such as ".2%" or ","; empty for text
    kind: Literal["", "interval", "group", "prose"] = ""

    @classmethod
    def from_metric(cls, metric: Metric, key: str = "", title: str = "") -> Column:
        key = key or (f"{metric.key}_score" if metric.key in RESERVED_KEYS else metric.key)
        return cls(key, title or metric.title, ".2%" if metric.proportion else f".{metric.decimals}f")


class Gauge(NamedTuple):
    """An inline plot of a row's score: a bar, or a point in its interval. `marks` are reference scores."""

    value: float | None
    interval: Sequence[float] | None = None
    marks: Sequence[float] = ()


class Figure(StrEnum):
    BARS = "bars"  # BARS and INTERVALS plot the gauges
    INTERVALS = "intervals"
    MATRIX = "matrix"  # each row is a label followed by shares
    LINE = "line"  # LINE and STEPS plot the last column against the first, a datetime
    STEPS = "steps"
    CURVES = "curves"  # plots each column after `x_column` against it; all values are from 0 to 1


@dataclass(frozen=True)
class HighlightedText:
    segments: list[list[Any]]  # each is a substring and its label: "" if it has none, or None outside a span


@dataclass
class LazySequence(Sequence[Any]):
    """Builds each item on access, since a page renders only the first rows of a long table."""

    build_item: Callable[[Any], Any]
    sources: Sequence[Any]

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[Any]:
        """`Sequence.__iter__` would treat an `IndexError` in `build_item` as the end of the sequence."""
        return map(self.build_item, self.sources)

    def __getitem__(self, index: int | slice) -> Any:
        selection = self.sources[index]
        return list(map(self.build_item, selection)) if isinstance(index, slice) else self.build_item(selection)


@dataclass
class Table:
    """A cell is text, a number, a time, a label, a list of labels, an interval tuple, highlighted text or None."""

    key: str
    title: str
    note: str
    columns: list[Column]
    rows: Sequence[list[Any]]
    name_column: int = 0  # the index of the row header; the next column holds the main value
    figure: Figure | None = None
    gauges: Sequence[Gauge] = ()
    legend: Sequence[str] = ()  # the names of the gauges' value and marks
    lower_is_better: bool = False
    baseline_indices: set[int] = field(default_factory=set)  # the rows set off by horizontal lines
    x_column: int = 0  # for `Figure.CURVES`
    max_page_rows: int = 60
    organizers_only: bool = False
    page_note: str = ""  # appended to `note` on the page, but not in an exported caption
    scope: str = ""  # set from `Document.scope` for a download

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.scope})" if self.scope else self.title

    def serialize_table(self) -> dict[str, Any]:
        keys = [column.key for column in self.columns]
        rows = [dict(zip(keys, map(serialize_cell, row), strict=True)) for row in self.rows]
        return {"title": self.title, "note": self.note, "figure": self.figure is not None, "rows": rows}


@dataclass
class Document:
    """A report, an error analysis or a comparison, with only what its viewer may see."""

    name: str  # the prefix of download file names and LaTeX labels
    tables: list[Table]
    is_ready: bool = True
    metadata: dict[str, Any] = field(default_factory=dict)
    scope: str = ""  # names the subtask, phase and split in the captions of downloads


def format_document_name(phase: Phase, split: str, *suffixes: object) -> str:
    return "-".join(map(str, (*phase.slugs, split, *suffixes)))


def describe_scope(phase: Phase, split: str) -> str:
    items = split if phase.scoring and phase.scoring.split_rule else "all"
    return f"{phase.subtask}, {phase.title}, {items} items"


def serialize_cell(cell: Any) -> Any:
    if isinstance(cell, list):
        return list(map(serialize_cell, cell))
    return asdict(cell) if isinstance(cell, Label | HighlightedText) else cell


def format_cell(cell: Any, number_format: str = "", *, emojis: bool = True) -> str:
    """Format `cell` as text. As on every page, a proportion becomes a percentage without the % sign."""
    match cell:
        case None:
            return "–"
        case Label() if cell.symbol and (emojis or not cell.name):
            return f"{format_symbol(cell)} {format_label_name(cell)}" if cell.name else format_symbol(cell)
        case Label():
            return format_label_name(cell)
        case list():
            return ", ".join(format_cell(label, emojis=emojis) for label in cell) or "none"
        case HighlightedText():
            return "".join(text if label is None else f"[{text}]{label}" for text, label in cell.segments)
        case tuple():
            return f"[{format_cell(cell[0], number_format)}, {format_cell(cell[1], number_format)}]"
        case datetime():
            return f"{cell.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        case str():
            return cell
    return format(cell, number_format).removesuffix("%").replace("-", "−")


class Scale(NamedTuple):
    low: float
    high: float

    @classmethod
    def fit_gauges(cls, gauges: Sequence[Gauge], *extra_values: float) -> Scale:
        points = ((gauge.value, *(gauge.interval or ()), *gauge.marks) for gauge in gauges)
        values = [value for group in (extra_values, *points) for value in group if value is not None]
        return cls(min(values, default=0), max(values, default=1))

    @classmethod
    def fit_leaders(cls, gauges: Sequence[Gauge], lower_is_better: bool) -> Scale:
        """Limit the range to the best scores, so that distant runs do not make the intervals too narrow to see."""
        low, high = cls.fit_gauges(gauges)
        median_width = median([gauge.interval[1] - gauge.interval[0] for gauge in gauges if gauge.interval] or [0])
        span = min(high - low, MAX_SPAN_IN_INTERVALS * median_width) or high - low
        return cls(low, low + span) if lower_is_better else cls(high - span, high)

    def normalize_value(self, value: float) -> float:
        """Map `low` to 0 and `high` to 1."""
        return (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
