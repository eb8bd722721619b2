"""Free-text values: one predicted text, or several accepted texts, for each item."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from scoring.readers.nested_json import parse_list
from scoring.readers.records import Items, convert_cells, find_id_and_value_columns, read_ids
from scoring.readers.table import ParseContext, Table

MAX_TEXT_LENGTH = 100_000  # edit distances take quadratic time
_TEXT_KEYS = ("text", "prediction_text", "prediction", "answer", "answers")


def _unwrap_object(value: Any) -> Any:
    return next((value[key] for key in _TEXT_KEYS if key in value), None) if isinstance(value, dict) else value


def parse_text(value: Any) -> str:
    if not isinstance(value, str):
        value = _unwrap_object(value)
        if isinstance(value, list) and len(value) <= 1:
            value = _unwrap_object(value[0]) if value else ""
        if type(value) not in (str, int, float) or value != value:  # NaN is a missing value
            raise ValueError('expected one text. Write "" for an empty one.')
        value = str(value)
    if len(value) > MAX_TEXT_LENGTH:
        raise ValueError(f"the text has {len(value):,} characters, and the limit is {MAX_TEXT_LENGTH:,}.")
    return str(value)


def parse_texts(value: Any) -> list[str]:
    if isinstance(value, str) and (value == "[]" or value.startswith(('["', "['"))):  # a list in a table cell
        with suppress(ValueError):
            value = parse_list(value)
    value = _unwrap_object(value)
    return list(map(parse_text, value if isinstance(value, list) else [value]))


def select_references(
    table: Table, context: ParseContext, value_names: Sequence[str], convert: Callable[[Any], list[str]]
) -> Items[list[list[str]]]:
    """Rows with the same id are references of one item."""
    id_index, value_index = find_id_and_value_columns(table, context, value_names)
    rows = convert_cells(table, value_index, convert, "invalid text")
    if (ids := read_ids(table, id_index, allow_duplicates=True)) is None:
        return Items(None, rows)
    references: dict[str, list[str]] = {}
    for item_id, texts in zip(ids, rows, strict=True):
        references.setdefault(item_id, []).extend(texts)
    return Items(list(references), list(references.values()))
