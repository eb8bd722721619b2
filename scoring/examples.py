"""The items on which a run differs most from the gold, with both values side by side."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from scoring.gold import Gold
from scoring.metrics import AdditiveMetric, Array
from scoring.predictions import Predictions
from scoring.readers.span import Span

MAX_EXAMPLE_COUNT = 50
MAX_TEXT_LENGTH = 2000

type Segment = tuple[str, str | None]  # a substring, and the labels of the spans that cover it, or None


def list_error_examples(
    gold: Gold, predictions: Predictions, mask: Array, texts: Sequence[str]
) -> list[dict[str, Any]]:
    """`texts` is empty or has one text for each item. `gold` and `predicted` are text, or lists of `Segment`."""
    task_type = gold.task_type
    errors = task_type.compute_item_errors(gold.values, predictions.values) * mask
    order = np.argsort(-_compute_severity(gold, predictions, errors), kind="stable")
    indices = order[errors[order] > 0][:MAX_EXAMPLE_COUNT]
    examples = [
        {"item": gold.ids[index] if gold.ids else str(index + 1), "text": texts[index] if texts else ""}
        for index in indices.tolist()
    ]
    for key, values in (("gold", gold.values[indices]), ("predicted", predictions.values[indices])):
        formatted = task_type.format_items(values) if key == "gold" else task_type.format_predictions(values)
        spans = task_type.locate_spans(gold.values, values, [example["text"] for example in examples])
        for example, value, item_spans in zip(examples, formatted, spans, strict=True):
            example[key] = value[:MAX_TEXT_LENGTH] if item_spans is None else split_text(example["text"], item_spans)
    for example in examples:
        example["text"] = "" if isinstance(example["gold"], list) else example["text"][:MAX_TEXT_LENGTH]
    return examples


def _compute_severity(gold: Gold, predictions: Predictions, errors: Array) -> Array:
    """Higher for worse items: by the first additive metric, or by the error count for spans."""
    task_type = gold.task_type
    metric = next((metric for metric in task_type.selected_metrics if isinstance(metric, AdditiveMetric)), None)
    if metric is None or task_type.has_spans:
        return errors
    statistics = task_type.compute_item_statistics(gold.values, predictions.values, [metric])
    with np.errstate(all="ignore"):
        scores = metric.formula({**statistics, **task_type.get_constants()})
    return scores if metric.lower_is_better else -scores


def split_text(text: str, spans: Sequence[Span]) -> list[Segment]:
    """Split the first `MAX_TEXT_LENGTH` characters at each boundary of `spans`, which may overlap."""
    length = min(len(text), MAX_TEXT_LENGTH)
    spans = [span for span in spans if span[0] < length][:MAX_TEXT_LENGTH]
    boundaries = sorted({0, length, *(min(offset, length) for span in spans for offset in span[:2])})
    segments: list[Segment] = []
    for low, high in pairwise(boundaries):
        labels = {label for start, end, label in spans if start <= low < end}
        segments.append((text[low:high], "+".join(sorted(labels - {""})) if labels else None))
    return [*segments, ("…", None)] if length < len(text) else segments
