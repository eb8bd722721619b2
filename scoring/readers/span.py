"""Character spans: offsets, `[start, end)` pairs, or objects with `start`, `end` and `label`."""

from dataclasses import replace
from typing import Any

from scoring.errors import InvalidFile
from scoring.messages import quote_text
from scoring.readers.nested_json import parse_list
from scoring.readers.records import Items, find_column, normalize_content, read_records, select_values
from scoring.readers.table import ParseContext, Table
from scoring.task import DEFAULT_LIMITS, Limits

type Span = tuple[int, int, str]  # start, exclusive end, and label or ""

MAX_OFFSET = 1_000_000_000
MAX_LABEL_COUNT = 2000
_VALUE_NAMES = ("spans", "hard_labels", "entities", "offsets", "span", "labels", "label")
_TEXT_NAMES = ("text", "model_output_text", "sentence", "document")
_LABEL_KEYS = ("label", "labels", "type", "entity_type", "entity_group", "tag", "technique", "category", "entity")


def read_gold(content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS) -> Items[list[list[Span]]]:
    """The sorted, distinct spans of each text."""
    items = select_values(_read_table(content, context, limits), context, _VALUE_NAMES, _parse_spans, "invalid span")
    if len({label for spans in items.values for _, _, label in spans}) > MAX_LABEL_COUNT:
        raise InvalidFile(f"The spans have more than {MAX_LABEL_COUNT:,} different labels.", "too large")
    return items


def read_predictions(content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS) -> list[list[Span]]:
    return read_gold(content, context, limits).values


def read_texts(content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS) -> list[str]:
    """The text of each item of a gold. Empty if it has no text column."""
    table = _read_table(content, context, limits)
    index = next((index for name in _TEXT_NAMES if (index := find_column(table, name)) is not None), None)
    return [] if index is None else list(map(str, table.columns[index]))


def _read_table(content: bytes, context: ParseContext, limits: Limits) -> Table:
    context = replace(context, is_value=lambda cell: cell.startswith("["))
    return read_records(normalize_content(content, limits), context, limits)


def _parse_spans(cell: Any) -> list[Span]:
    elements = [] if cell == "" else parse_list(cell)
    if not isinstance(elements, list):
        raise ValueError("expected a list of spans, such as [[0, 4], [10, 12]], or [] for none.")
    if elements and isinstance(elements[0], list | dict):
        return sorted({span for span in map(_parse_span, elements) if span[0] < span[1]})
    if set(map(type, elements)) - {int}:
        elements = list(map(_parse_offset, elements))
    if not (offsets := set(elements)):
        return []
    # Consecutive offsets form one span.
    starts = sorted([offset for offset in offsets if offset - 1 not in offsets])
    ends = sorted([offset + 1 for offset in offsets if offset + 1 not in offsets])
    return [(_parse_offset(start), _parse_offset(end), "") for start, end in zip(starts, ends, strict=True)]


def _parse_span(element: Any) -> Span:
    match element:
        case {"prob": _}:
            raise ValueError("spans with 'prob' are soft labels. List only the selected spans, without 'prob'.")
        case {"start": start, "end": end} | {"start_offset": start, "end_offset": end}:
            label = next((element[key] for key in _LABEL_KEYS if element.get(key) is not None), "")
        case [start, end]:
            label = ""
        case [start, end, str(label)]:
            pass
        case _:
            raise ValueError(
                f"{quote_text(str(element))} is not a span. Write [start, end], or an object with 'start' and 'end'."
            )
    if isinstance(label, list):  # as Label Studio exports it
        label = ", ".join(sorted(map(str, label)))
    start, end = _parse_offset(start), _parse_offset(end)
    if end < start:
        raise ValueError(f"the span [{start}, {end}] ends before it starts. Write the start first.")
    return start, end, str(label).strip()


def _parse_offset(value: Any) -> int:
    if type(value) is not int:
        text = str(value).removesuffix(".0")
        if not text.removeprefix("-").isdecimal() or len(text) > 30:
            raise ValueError(f"the offset {quote_text(str(value))} is not a whole number.")
        value = int(text)
    if value < 0:
        raise ValueError(f"the offset {value} is negative. The first character has offset 0.")
    if value > MAX_OFFSET:
        raise ValueError(f"an offset is above the limit of {MAX_OFFSET:,}.")
    return int(value)
