"""Generated text and its references: plain text with one segment per line, or JSON or table records."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from scoring.errors import InvalidFile
from scoring.messages import format_count, quote_text
from scoring.readers.archives import is_workbook, list_member_names, read_members
from scoring.readers.formats import read_lines
from scoring.readers.nested_json import is_json
from scoring.readers.records import (
    Items,
    convert_cells,
    has_record_header,
    is_id_column_name,
    is_value_name,
    normalize_content,
    read_records,
    select_values,
    split_header,
    validate_item_count,
)
from scoring.readers.table import ParseContext, Table
from scoring.readers.texts import parse_text, parse_texts, select_references
from scoring.task import DEFAULT_LIMITS, Limits

MAX_CHARACTER_COUNT = 10_000_000  # of the predictions, or of all references
_VALUE_NAMES = (
    *("references", "reference", "ref", "targets", "target", "hypothesis", "translation", "summary", "caption"),
    *("tgt", "hyp", "mt"),
    *("output", "text"),  # last, because "text" holds the source if another of these columns exists
)
_RECORD_START = re.compile(rb'\s*(\[\s*)?\{\s*"id"')


def read_gold(content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS) -> Items[list[list[str]]]:
    """The references of each segment. A zip has one file for each reference."""
    if len(names := list_member_names(content, limits)) > 1:
        return read_reference_files(dict(read_members(content, limits)), context, limits)
    if names:
        ((_, content),) = read_members(content, limits)
    if (table := _read_structured(content, context, limits)) is None:
        return read_reference_files({"": content}, context, limits)
    items = select_references(table, context, _VALUE_NAMES, _parse_references)
    _validate_size(sum(len(text) for texts in items.values for text in texts))
    return items


def read_reference_files(
    files: Mapping[str, bytes], context: ParseContext, limits: Limits = DEFAULT_LIMITS
) -> Items[list[list[str]]]:
    """Parallel plain-text files, in name order."""
    segments_by_file = {name: _read_segments(files[name], context, limits) for name in sorted(files)}
    _validate_size(sum(sum(map(len, segments)) for segments in segments_by_file.values()))
    lines = (enumerate(segments, 1) for segments in segments_by_file.values())
    segment_count = max((number for number, text in chain.from_iterable(lines) if text.strip()), default=0)
    for segments in segments_by_file.values():
        _remove_trailing_blank_lines(segments, segment_count)
    longest_file = max(segments_by_file, key=lambda name: len(segments_by_file[name]))
    for name, segments in segments_by_file.items():
        if len(segments) != len(segments_by_file[longest_file]):
            raise InvalidFile(
                f"{quote_text(name)} has {format_count(len(segments), 'segment')}, but {quote_text(longest_file)} has "
                f"{len(segments_by_file[longest_file]):,}. Every reference file needs one line for each segment.",
                "wrong number of rows",
            )
    return Items(None, list(map(list, zip(*segments_by_file.values(), strict=True))))


def read_predictions(content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS) -> list[str]:
    assert context.item_count is not None
    if (table := _read_structured(content, context, limits)) is not None:
        segments = select_values(table, context, _VALUE_NAMES, parse_text, "invalid text").values
    else:
        segments = _read_segments(content, context, limits)
        _remove_trailing_blank_lines(segments, context.item_count)
        validate_item_count(len(segments), context.item_count, "line")
        _validate_not_numbered(segments)
        if context.id_index is not None:
            context.notes.append("The file has no ids, so its lines were matched in the order of the test data.")
    _validate_size(sum(map(len, segments)))
    return segments


def _read_structured(content: bytes, context: ParseContext, limits: Limits) -> Table | None:
    """None for plain text. A segment may resemble JSON or CSV, so records need known column names or ids."""
    content = normalize_content(content, limits)
    if is_workbook(content, limits):
        return read_records(content, context, limits, _VALUE_NAMES)
    if not is_json(content):
        return read_records(content, context, limits, _VALUE_NAMES) if _is_table(content, context) else None
    try:
        table = read_records(content, context, limits)
    except InvalidFile as error:
        if _RECORD_START.match(content) or error.reason == "wrong ids":
            raise
        return None
    if table.row_noun == "Item":  # the whole file is one JSON document
        return table
    if table.names:
        has_name = any(is_id_column_name(n, context) or is_value_name(n, context, _VALUE_NAMES) for n in table.names)
        if not has_name:  # the task may be to generate JSON
            context.notes.append("Each line was read as text, with its JSON syntax. For records, name a key 'text'.")
        return table if has_name else None
    cells: Any = table.columns[0]
    has_text_lists = all(isinstance(cell, list) and set(map(type, cell)) == {str} for cell in cells)
    return table if has_text_lists else None


def _is_table(content: bytes, context: ParseContext) -> bool:
    if context.item_count is None and (context.value_column or context.id_column.casefold() not in ("", "none")):
        return True
    if context.id_index is None and context.item_count == content.rstrip().count(b"\n") + 1:
        return False
    rows = [split_header(line)[0] for line in content[:100_000].strip().split(b"\n")[:20]]
    id_count = sum(len(row) > 1 and context.is_id(row[0]) for row in rows)
    has_header = len(rows[0]) > 1 and all(map(str.isidentifier, rows[0])) and len({len(row) > 1 for row in rows}) == 1
    has_header = has_header and any(name.casefold() in _VALUE_NAMES for name in rows[0])
    return 2 * id_count > len(rows) or has_header or has_record_header(content, context, _VALUE_NAMES)


def _validate_not_numbered(segments: list[str]) -> None:
    """Read literally, a line number would count as a wrong word of each segment."""
    for start in (0, 1):
        if len(segments) > 2 and all(text.startswith(f"{number}\t") for number, text in enumerate(segments, start)):
            raise InvalidFile(
                "Every line starts with its number and a tab. Remove them, or add the header line: id, a tab, text.",
                "wrong columns",
            )


def _read_segments(content: bytes, context: ParseContext, limits: Limits) -> list[str]:
    context.validate_row_count(content.count(b"\n"))
    lines = read_lines(content, replace(limits, upload_bytes=limits.unpacked_bytes))
    if len(lines) > 1 and all("\t" in line.strip() for line in lines if line):
        context.notes.append("Every line has a tab, but was read as one text. For columns, add a header: id, text.")
    return convert_cells(Table([lines], range(1, len(lines) + 1)), 0, parse_text, "invalid text")


def _remove_trailing_blank_lines(segments: list[str], min_count: int) -> None:
    while len(segments) > min_count and not segments[-1].strip():
        segments.pop()


def _parse_references(value: Any) -> list[str]:
    if not (references := parse_texts(value)):
        raise ValueError("the list of references is empty. Give at least one.")
    return references


def _validate_size(character_count: int) -> None:
    if character_count > MAX_CHARACTER_COUNT:
        raise InvalidFile(
            f"The texts have {character_count:,} characters, and the limit is {MAX_CHARACTER_COUNT:,}.", "too large"
        )
