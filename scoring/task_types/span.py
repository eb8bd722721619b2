"""Character spans in a text. A value is a sorted list of (start, end, label)."""

import json
import random
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from scoring.lazy_imports import LazyModule
from scoring.metrics import Array, BuiltInMetric, ItemStatistics
from scoring.readers import span as reader
from scoring.task import Limits, Metric
from scoring.task_types.base import Confidence, GoldReader, GoldSchema, Values
from scoring.task_types.entities import MATCH_STATISTICS, EntityTaskType
from scoring.task_types.records import (
    DETECTION_BYTES,
    ItemView,
    ParsedFile,
    build_context,
    build_metric,
    format_json_sample,
)

if TYPE_CHECKING:
    from scoring.metrics import span as core
else:
    core = LazyModule("scoring.metrics.span")

_SPAN_SYNTAX = re.compile(rb"""["']start(_offset)?["']\s*:|\[\s*[\[(]\s*\d+,\s*\d+\s*(,[^\]\d]+)?[\])]""")
_SPAN_COLUMN_NAME = re.compile(rb"\b(spans|offsets|hard_labels)\b")


class SpanDetection(EntityTaskType):
    title = "Spans: character ranges in a text"
    metrics = (
        build_metric(core, "character_f1", "Character F1"),
        build_metric(core, "character_iou", "Character IoU"),
        build_metric(core, "span_f1", "Span F1", MATCH_STATISTICS),
        build_metric(core, "span_precision", "Span precision", MATCH_STATISTICS),
        build_metric(core, "span_recall", "Span recall", MATCH_STATISTICS),
    )
    reader: ClassVar[Any] = reader
    submission_hint = "A span is [start, end]: offsets count from 0, and the end is excluded. Write [] for no span."

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        start = content[:DETECTION_BYTES]
        has_spans = _SPAN_SYNTAX.search(start) or _SPAN_COLUMN_NAME.search(start.partition(b"\n")[0])
        gold = read_as("span") if has_spans else None
        return Confidence.CERTAIN if gold and any(gold.values.list_values()) else Confidence.NONE

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        rng = random.Random(seed)
        return format_json_sample(schema, "spans", ([[0, rng.randint(1, 5)]] for _ in range(schema.item_count)))

    def format_items(self, gold: Values) -> list[str]:
        """JSON: a list of [start, end] or [start, end, label]."""
        rows = ([span if span[2] else span[:2] for span in spans] for spans in gold.list_values())
        return list(map(json.JSONEncoder(ensure_ascii=False).encode, rows))

    def _prepare_gold(self, gold: ParsedFile) -> Any:
        return gold.compute_once("prepared", lambda: core.prepare_gold(gold.values))

    def compute_file_statistics(self, gold: ParsedFile, predictions: ParsedFile, names: list[str]) -> ItemStatistics:
        return core.compute_item_statistics(self._prepare_gold(gold), predictions.values)

    def compute_item_errors(self, gold: Values, predictions: Values) -> Array:
        counts = self.select_statistics(gold, predictions, MATCH_STATISTICS)
        return (counts["predicted"] + counts["support"] - 2 * counts["true_positives"]).sum(1)

    def list_entity_types(self, gold: ItemView, predictions: ItemView) -> list[str]:
        return core.list_labels(self._prepare_gold(gold.file), predictions.file.values)

    def read_item_texts(self, content: bytes, limits: Limits) -> list[str]:
        return reader.read_texts(content, build_context(self.task, []), limits)

    def locate_spans(self, gold: Values, values: Values, texts: list[str]) -> list[list[reader.Span] | None]:
        return [spans if text else None for spans, text in zip(values.list_values(), texts, strict=True)]

    def build_signature(self, gold: Values, metrics: Sequence[BuiltInMetric]) -> str:
        return core.build_signature(self._prepare_gold(gold.file))
