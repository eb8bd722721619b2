"""JSON and JSON Lines."""

import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from operator import itemgetter
from sys import intern
from typing import Any, Self

import orjson

from scoring.errors import InvalidFile
from scoring.messages import format_examples
from scoring.readers.column_names import is_auxiliary_name, is_column_name, is_id_name
from scoring.readers.grid import Grid, build_table
from scoring.readers.headers import Row
from scoring.readers.label_matching import NUMBER
from scoring.readers.python_literals import convert_to_json
from scoring.readers.table import (
    LIST_SEPARATOR,
    MAX_CELLS,
    MAX_ROWS,
    Column,
    ParseContext,
    Table,
    is_flag_or_probability,
    validate_cell_count,
)

# Does not match a label such as `[PAD]`, or a title such as `[run 1]`.
_JSON_START = re.compile(
    rb"(?:\s*+(?:#|//)[^\n]*\n){0,50}\s*+"
    rb"""(?=\{\s*(?:["}]|(?:'[^'\n]*'|\d+):)|\[\s*(?:b?["']|[\[\]{]|-?\.?\d|[Nn](?:ull|one|a[Nn])|[Tt]rue|[Ff]alse|Inf|np\.|tensor))"""
)
_STRING = re.compile(rb""" "(?:[^"\\]++|\\.)*+"? | '(?:[^'\\]++|\\.)*+'? """, re.VERBOSE)
_NON_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_MAX_KEYS = 10_000
MAX_DEPTH = 100


class ObjectCell(str):
    """The placeholder of a nested value, which keeps that value."""

    value: Any

    def __new__(cls, value: Any) -> Self:
        cell = super().__new__(cls, "{...}")
        cell.value = value
        return cell


def read_json(content: bytes, context: ParseContext) -> Table | None:
    """The table in `content`, or None if it is neither JSON nor a printed Python list or dictionary."""
    match = _JSON_START.match(content[:20_000])
    if not match:
        return None
    start = match.end()
    end = content.find(b"\n", start)
    has_more_lines = end > 0 and re.compile(rb"\S").search(content, end)
    first_line = content[start:end].rstrip() if has_more_lines else b""
    _validate_size(first_line)
    if not (first_line.endswith((b"}", b"]")) and _is_balanced(first_line)):
        _validate_size(content)
        _validate_depth(content[start:])
        return _convert_document(_parse_document(content, start), context)
    try:
        return _convert_records(_iter_json_lines(content, context), context, "Line")
    except InvalidFile as error:
        if error.reason == "invalid JSON" and first_line.startswith(b"["):
            return None  # each line is a printed list, which is parsed as a text cell
        raise


def _validate_size(content: bytes) -> None:
    if len(content) > MAX_ROWS:
        validate_cell_count(content.count(b",", 0, 4 * MAX_CELLS))  # a prefix may already exceed the limit
        validate_cell_count(content.count(b",") + 4 * (content.count(b"[") + content.count(b"{")))


def _compute_depth_changes(content: bytes) -> list[int]:
    """1 for each opening bracket outside strings, and -1 for each closing one."""
    return [1 if byte in b"[{" else -1 for byte in _STRING.sub(b"", content).translate(None, _NON_BRACKETS)]


def _is_balanced(line: bytes) -> bool:
    return sum(_compute_depth_changes(line)) == 0


def _validate_depth(content: bytes) -> None:
    """The parsers' own limits differ, and that of `json` depends on the stack size."""
    bracket_count = content.count(b"[") + content.count(b"{")
    if bracket_count > MAX_DEPTH and max(accumulate(_compute_depth_changes(content)), default=0) > MAX_DEPTH:
        raise InvalidFile(
            f"The JSON is nested too deeply: the limit is {MAX_DEPTH} levels. Write one record an item.", "too large"
        )


def _iter_json_lines(content: bytes, context: ParseContext) -> Iterator[tuple[int, Any]]:
    for line_number, line in enumerate(io.BytesIO(content), 1):
        if len(line) > MAX_ROWS or not line_number % 10_000:
            _validate_size(line)
            context.validate_row_count(line_number)
        if len(line) > MAX_DEPTH:
            _validate_depth(line)
        try:
            yield line_number, orjson.loads(line)
        except orjson.JSONDecodeError as error:
            if not line.strip():
                yield line_number, None
            elif line.startswith(b"{"):
                yield line_number, _parse_document(line, 0, line_number)
            elif not line.lstrip().startswith((b"#", b"//")):
                raise _build_syntax_error(line_number, error.msg) from error


def _parse_document(content: bytes, start: int, first_line: int = 1) -> Any:
    # Unlike orjson, the standard library can report repeated keys, which here are repeated ids.
    decoder = json.JSONDecoder(object_pairs_hook=_build_object, parse_int=intern, parse_float=str)
    try:
        text = content[start:].decode().rstrip()
        try:
            return decoder.decode(text)
        except json.JSONDecodeError:
            return decoder.decode(convert_to_json(text))
    except json.JSONDecodeError as error:
        raise _build_syntax_error(first_line - 1 + content.count(b"\n", 0, start) + error.lineno, error.msg) from error
    except UnicodeDecodeError as error:
        raise InvalidFile("The file is not UTF-8 text. Save it as UTF-8.", "unreadable file") from error


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        duplicates = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
        raise InvalidFile(
            f"A JSON object repeats the keys {format_examples(duplicates)}. Write each once.", "wrong ids"
        )
    return record


def _build_syntax_error(line: int, cause: str) -> InvalidFile:
    return InvalidFile(f"Line {line} is not valid JSON ({cause}). Write the file with a JSON library.", "invalid JSON")


def _convert_document(document: Any, context: ParseContext) -> Table:
    if isinstance(document, list):
        context.validate_row_count(len(document))
        return _convert_records(enumerate(document, 1), context, "Item")
    if (inner := _extract_records(document, context)) is not None:
        return _convert_document(inner, context)
    context.validate_row_count(len(document))
    columns: list[Column] = [
        list(map(_format_cell, document)),
        [_convert_value(value, context) for value in document.values()],
    ]
    return Table(columns, range(1, len(document) + 1), ["id", "label"], "Item", is_keyed=True)


def _extract_records(document: dict[str, Any], context: ParseContext) -> Any:
    """The records or the id-to-value map inside `document`, or None if `document` is itself such a map."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if "data" in lists and ("columns" in lists or "index" in lists):
        return _convert_split_frame(lists)
    if context.is_labels_file and isinstance(document.get("id2label"), dict):  # a Hugging Face model's configuration
        return document["id2label"]
    has_column_keys = any(map(is_column_name, document)) and not any(map(context.is_id, document))
    if document and all(isinstance(value, dict) for value in document.values()):
        return _convert_nested_objects(document, context, has_column_keys=has_column_keys)
    if len(lists) == 1:  # {"team": "x", "predictions": [...]}
        (items,) = lists.values()
        if has_column_keys or not context.allows_lists or (items and all(isinstance(item, dict) for item in items)):
            return items
    if has_column_keys and len(lists) > 1 and len(set(map(len, lists.values()))) == 1:  # {"id": [...], "label": [...]}
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if has_column_keys and len(document) > 1 and all(map(is_column_name, list(document)[:2])):  # one line of JSON Lines
        return [document]
    return None


def _convert_nested_objects(
    document: dict[str, dict[str, Any]], context: ParseContext, *, has_column_keys: bool
) -> list[dict[str, Any]]:
    """The outer keys are column names in pandas' "columns" layout, and ids in its "index" layout."""
    first_object = next(iter(document.values()))
    has_outer_names = _are_value_names(document, context) and not any(map(context.is_id, document))
    has_inner_names = _are_value_names(first_object, context)
    is_flag_or_number = is_flag_or_probability if context.allows_multi_hot else NUMBER.fullmatch
    value_count = sum(bool(is_flag_or_number(_format_cell(value))) for value in first_object.values())
    has_several_values = (context.is_numeric or context.allows_multi_hot) and value_count > 1
    if context.item_count is None and has_several_values and has_outer_names == has_inner_names:
        context.ambiguities.append(
            f"The outer keys {format_examples(list(document))} could be ids or column names. "
            "Write a list of records (in pandas, orient='records'), or set the value columns or a label list."
        )
    if has_inner_names and not has_outer_names and context.item_count is None and not context.value_column:
        has_column_keys = False  # ids such as `id_1`
    if not (has_column_keys or (has_outer_names and not has_inner_names)):
        return [{"": key} | value for key, value in document.items()]
    rows = dict.fromkeys(chain.from_iterable(document.values()))
    validate_cell_count(len(rows) * len(document))
    return [{"": row} | {name: column.get(row) for name, column in document.items()} for row in rows]


def _are_value_names(keys: Collection[str], context: ParseContext) -> bool:
    """Whether `keys` are the declared labels, or include a selected or a recognized column name."""
    selectors = {name.casefold() for name in (*context.value_columns, context.value_column, context.id_column)}
    if context.allows_multi_hot and not context.allows_any_label and all(map(context.is_value, keys)):
        return True
    names = (key for key in keys if key and not NUMBER.fullmatch(key))
    return any(key.casefold() in selectors or (is_column_name(key) and not key[-1].isdigit()) for key in names)


def _convert_split_frame(parts: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Convert pandas' "split" layout of a frame or series. The index becomes an unnamed column, as in CSV."""
    names = list(map(_format_cell, parts.get("columns", ["label"])))
    rows = [row if isinstance(row, list) and "columns" in parts else [row] for row in parts["data"]]
    if len(parts.get("index", rows)) != len(rows) or set(map(len, rows)) - {len(names)}:
        raise InvalidFile("The data does not fit its index and columns. Save the frame again.", "wrong columns")
    if "index" in parts:
        names, rows = ["", *names], [[key, *row] for key, row in zip(parts["index"], rows, strict=True)]
    return [dict(zip(names, row, strict=True)) for row in rows]


def _convert_records(records: Iterable[tuple[int, Any]], context: ParseContext, row_noun: str) -> Table:
    records = iter(records)
    leading = []
    for line_number, record in records:
        leading.append((line_number, record))
        if record is not None:
            break
    first = leading[-1][1] if leading else None
    records = chain(leading, records)
    if isinstance(first, dict) and first:
        return _convert_objects(records, list(first), context, row_noun)
    line_numbers, values = [], []
    for line_number, record in records:
        line_numbers.append(line_number)
        values.append(record)
    is_row = isinstance(first, list) and not (first and all(map(_is_scored_label, first)))
    if is_row and not (context.allows_lists and _are_label_lists(values, context)):
        rows: list[Row] = [tuple(map(_format_cell, value if isinstance(value, list) else [value])) for value in values]
        return build_table(Grid(rows, line_numbers), context, row_noun)
    # A separator alone encodes an empty list, which is a prediction and not an empty line.
    return Table(
        [[LIST_SEPARATOR if value == [] else _format_cell(value) for value in values]], line_numbers, row_noun=row_noun
    )


def _are_label_lists(values: list[Any], context: ParseContext) -> bool:
    """Whether the arrays hold labels alone, rather than an id and its labels."""
    is_nested = any(isinstance(item, list) for value in values[:50] if isinstance(value, list) for item in value)
    return context.id_index is None and not is_nested


def _convert_objects(
    records: Iterable[tuple[int, Any]], keys: list[str], context: ParseContext, row_noun: str
) -> Table:
    """Converts `records` one at a time and interns the cells, because a large run has few distinct values."""
    cells: list[str] = []
    line_numbers = []
    get_values = itemgetter(*keys) if len(keys) > 1 else lambda record: (record[keys[0]],)
    key_set = set(keys)
    # Beside a gold's own labels, an object with a label and a score is metadata, such as a model's output.
    label_keys = {
        key for key in map(str, keys) if is_column_name(key) and not (is_id_name(key) or is_auxiliary_name(key))
    }
    metadata_keys = (
        key_set - label_keys - {context.value_column} if label_keys and context.item_count is None else set()
    )
    if len(keys) > _MAX_KEYS:
        raise InvalidFile(f"A record has more than {_MAX_KEYS:,} keys. Write one record an item.", "wrong columns")
    for line_number, record in records:
        if not line_number % 1000:
            validate_cell_count(len(cells))
        try:
            values: Sequence[Any] = get_values(record)
            if len(record) > len(keys) and any(map(is_column_name, record.keys() - key_set)):
                raise KeyError
        except (KeyError, TypeError) as error:
            if record is not None:
                raise _build_key_error(f"{row_noun} {line_number}", record, keys) from error
            if len(keys) > 1:
                continue
            values = [""]
        try:
            cells += tuple(map(intern, map(str.strip, values)))
        except TypeError:
            cells += (
                ObjectCell(value)
                if key in metadata_keys and isinstance(value, dict)
                else _convert_value(value, context)
                for key, value in zip(keys, values, strict=True)
            )
        line_numbers.append(line_number)
    columns: list[Column] = [cells[index :: len(keys)] for index in range(len(keys))]
    return Table(columns, line_numbers, [_format_cell(key) for key in keys], row_noun, has_positional_columns=False)


def _build_key_error(location: str, record: Any, keys: list[str]) -> InvalidFile:
    differing_keys = sorted(set(keys) ^ set(record if isinstance(record, dict) else ()))
    return InvalidFile(
        f"{location} differs from the first record in the keys {format_examples(differing_keys)}. "
        "Give every record the same keys, with null for no answer.",
        "wrong columns",
    )


def _convert_value(value: Any, context: ParseContext) -> str:
    """In multi-label predictions, `[]` is an empty label set and null is a missing value."""
    return (
        LIST_SEPARATOR
        if value == [] and context.allows_multi_hot and context.item_count is not None
        else _format_cell(value)
    )


def parse_label_scores(value: Any) -> dict[str, Any]:
    """From `{"label": "joy", "score": 0.9}`, a list of such objects, or `{"joy": 0.9, ...}`. Otherwise empty."""
    objects = value if isinstance(value, list) else [value]
    if all(map(_is_scored_label, objects)):
        return {_format_scalar(item["label"]): item["score"] for item in objects}
    is_score_map = isinstance(value, dict) and all(NUMBER.fullmatch(str(score)) for score in value.values())
    return dict(value) if is_score_map and len(value) > 1 else {}


def _is_scored_label(value: Any) -> bool:
    return (
        isinstance(value, dict) and value.keys() >= {"label", "score"} and not isinstance(value["label"], list | dict)
    )


def _format_cell(value: Any) -> str:
    if isinstance(value, list):
        if len(value) > 1 and _is_scored_label(value[0]):  # the labels alone would read as a prediction of them all
            return ObjectCell(value)
        if set(map(type, value)) == {str} and (text := LIST_SEPARATOR.join(map(str.strip, value))).isascii():
            return text  # the fast path for a list of labels or of parsed numbers
        return LIST_SEPARATOR.join(map(_format_scalar, value))
    return _format_scalar(value)


def _format_scalar(value: Any) -> str:
    if isinstance(value, list | dict):
        return (
            _format_scalar(value["label"]) if isinstance(value, dict) and _is_scored_label(value) else ObjectCell(value)
        )
    return "" if value is None else intern(str(value).strip().encode(errors="replace").decode())
