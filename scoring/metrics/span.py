"""Character overlap and exact matches of spans. Time and memory do not depend on the spans' lengths."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scoring.metrics import entities
from scoring.metrics.entities import OFFSET_BITS, Entities
from scoring.metrics.totals import (
    Array,
    Formula,
    ItemStatistics,
    build_mean_formula,
    build_mean_statistics,
    divide_or_zero,
    format_signature,
)

type Spans = Sequence[Sequence[tuple[int, int, str]]]  # the distinct (start, end, label) of each item


@dataclass(frozen=True)
class PreparedGold:
    labels: list[str]  # [""] if the spans have no labels
    entities: Entities
    character_counts: Array


def prepare_gold(spans: Spans) -> PreparedGold:
    labels = sorted(_collect_labels(spans)) or [""]
    gold_entities = _build_entities(spans, labels)
    return PreparedGold(labels, gold_entities, _count_characters(len(spans), gold_entities))


def list_labels(gold: PreparedGold, predictions: Spans) -> list[str]:
    """The label of each column of the statistics. Predicted labels are ignored if the gold has none."""
    return [""] if gold.labels == [""] else gold.labels + sorted(_collect_labels(predictions) - set(gold.labels))


def compute_item_statistics(gold: PreparedGold, predictions: Spans) -> ItemStatistics:
    item_count, labels = len(predictions), list_labels(gold, predictions)
    if labels == [""] and _collect_labels(predictions) - {""}:
        predictions = [list({(start, end, "") for start, end, _ in spans}) for spans in predictions]
    predicted = _build_entities(predictions, labels)
    total = gold.character_counts + _count_characters(item_count, predicted)
    union = _count_characters(item_count, gold.entities, predicted)
    return entities.compute_entity_statistics(gold.entities, predicted, item_count, len(labels)) | (
        build_mean_statistics(
            character_f1=np.where(total, divide_or_zero(2 * (total - union), total), 1),
            character_iou=np.where(total, divide_or_zero(total - union, union), 1),
        )
    )


def _collect_labels(spans: Spans) -> set[str]:
    return {label for item_spans in spans for _, _, label in item_spans}


def _build_entities(spans: Spans, labels: list[str]) -> Entities:
    indices = {label: index for index, label in enumerate(labels)}
    rows = [(item, start, end, indices[label]) for item, row in enumerate(spans) for start, end, label in row]
    return Entities(*np.array(rows, np.int64).reshape(-1, 4).T)


def _count_characters(item_count: int, *span_sets: Entities) -> Array:
    """The size of the union of all spans, for each item."""
    starts, ends = np.concatenate([spans.encode_bounds() for spans in span_sets], axis=1)
    order = starts.argsort()
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    new_counts = ends - np.maximum(starts, np.append(0, ends)[:-1])
    return np.bincount(starts >> OFFSET_BITS, new_counts, item_count)


def build_signature(gold: PreparedGold) -> str:
    return format_signature(labels=gold.labels != [""])


FORMULAS: dict[str, Formula] = {
    "character_f1": build_mean_formula("character_f1"),
    "character_iou": build_mean_formula("character_iou"),
    "span_f1": entities.compute_micro_f1,
    "span_precision": entities.compute_precision,
    "span_recall": entities.compute_recall,
}
