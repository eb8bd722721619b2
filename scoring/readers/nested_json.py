"""JSON and JSON Lines as a table whose cells keep their nesting and types."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import orjson

from scoring.errors import InvalidFile
from scoring.messages import quote_text
from scoring.readers.column_names import is_column_name
from scoring.readers.python_literals import convert_to_json
from scoring.readers.table import ParseContext, Table, validate_cell_count

_JSON_START = re.compile(rb"""\s*(\{\s*["'}]|\[\s*([\[\]{"'\d-]|null|NaN|true|false))""")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def is_json(content: bytes) -> bool:
    return bool(_JSON_START.match(content))


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidFile(f"A JSON object repeats the key {quote_text(key)}. Write each once.", "wrong ids")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_build_object)  # orjson cannot report duplicate keys


def parse_json(text: str, line_number: int = 1) -> Any:
    """One JSON value or Python literal, whose numbers become strings. `text` starts on `line_number`."""
    try:
        try:
            value = _DECODER.decode(text)
        except json.JSONDecodeError:
            value = _DECODER.decode(text := convert_to_json(text))
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(value, ensure_ascii=False).encode()  # fails on an unpaired surrogate
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "invalid character, oversized number or too many nested levels")
        raise InvalidFile(
            f"Line {line_number + getattr(error, 'lineno', 1) - 1} is not valid JSON ({cause}). "
            "Write the file with a JSON library.",
            "invalid JSON",
        ) from error
    return value


def parse_list(cell: Any) -> Any:
    """The list that a text cell spells; any other cell unchanged."""
    if not (isinstance(cell, str) and cell.startswith(("[", "{"))):
        return cell
    with suppress(orjson.JSONDecodeError):
        if cell.startswith("["):
            return orjson.loads(cell)
    try:
        return parse_json(cell.replace("(", "[").replace(")", "]") if cell.startswith("[(") else cell)
    except InvalidFile as error:
        raise ValueError(f"{quote_text(cell)} is not a valid list. Check its brackets and commas.") from error


def read_json_table(content: bytes, context: ParseContext) -> Table:
    validate_cell_count(content.count(b",") + 4 * (content.count(b"[") + content.count(b"{")))
    text = content.decode().rstrip()
    first_line, _, remainder = text.lstrip().partition("\n")
    if not remainder or not _is_complete(first_line):
        return build_json_table(parse_json(text), context)
    context.validate_row_count(text.count("\n"))
    lines = text.split("\n")
    if text.count("{") <= len(lines):  # no nested object, whose duplicate keys would matter
        with suppress(orjson.JSONDecodeError):
            return _build_table(list(map(orjson.loads, lines)), range(1, len(lines) + 1), "Line")
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    return _build_table([parse_json(lines[number - 1], number) for number in numbers], numbers, "Line")


def _is_complete(line: str) -> bool:
    with suppress(InvalidFile):
        return parse_json(line) is not None
    return False


def build_json_table(document: Any, context: ParseContext) -> Table:
    """From a list of records or values, or from an object that maps ids to values."""
    if isinstance(document, dict):
        if "id" in document and not context.is_id("id"):  # JSON Lines with one line
            document = [document]
        elif len(document) == 1 and all(key == "data" or is_column_name(key) for key in document):
            (inner,) = document.values()  # {"predictions": ...}
            document = inner if isinstance(inner, list | dict) else document
    context.validate_row_count(len(document))
    numbers = range(1, len(document) + 1)
    if isinstance(document, dict):
        return Table([list(document), list(document.values())], numbers, ["id", "value"], "Item", is_keyed=True)
    return _build_table(document, numbers, "Item")


def _build_table(records: list[Any], numbers: Sequence[int], row_noun: str) -> Table:
    if not records or not isinstance(records[0], dict):
        return Table([records], numbers, row_noun=row_noun)
    if set(map(type, records)) != {dict}:
        number = next(number for number, record in zip(numbers, records, strict=True) if not isinstance(record, dict))
        raise InvalidFile(f"{row_noun} {number} is not a JSON object, unlike the first record.", "wrong columns")
    names = list(dict.fromkeys(chain.from_iterable(records))) or ["value"]
    validate_cell_count(len(names) * len(records))
    return Table([[record.get(name) for record in records] for name in names], numbers, names, row_noun)
