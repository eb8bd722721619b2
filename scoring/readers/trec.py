"""Whitespace-separated qrels and runs, parsed in blocks so that memory stays near the file's size."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from scoring.errors import InvalidFile
from scoring.messages import format_count, quote_text

MAX_LINE_COUNT = 10_000_000
SCHEMA = pa.schema({"query": pa.string(), "document": pa.string(), "score": pa.float64(), "line": pa.int32()})
_BLOCK_BYTES = 4 * 1024 * 1024
_MAX_LINE_BYTES = 10_000


def get_first_line(content: bytes) -> bytes:
    """Comments and empty lines are skipped."""
    match = re.search(rb"(?m)^[ \t]*[^#\s].*", content[:_BLOCK_BYTES])
    return match[0].strip() if match else b""


def read_columns(content: bytes, layout: str) -> pa.Table:
    """A table with `SCHEMA`. `layout` names the fields, as in "query Q0 document rank score"."""
    tables = [
        _read_regular_block(block, number, layout) or _read_block(block, number, layout)
        for block, number in _split_blocks(content)
    ]
    return pa.concat_tables(tables)


def _split_blocks(content: bytes) -> Iterator[tuple[bytes, int]]:
    start, line_number = 0, 1
    while start < len(content):
        end = content.find(b"\n", start + _BLOCK_BYTES) + 1 or len(content)
        if end - start > _BLOCK_BYTES + _MAX_LINE_BYTES:
            line_number += content.count(b"\n", start, start + _BLOCK_BYTES)
            raise InvalidFile(f"Line {line_number} is too long. Write one document a line.", "too large")
        line_count = content.count(b"\n", start, end)
        if line_number - 1 + line_count > MAX_LINE_COUNT:
            raise InvalidFile(f"The file has more than {MAX_LINE_COUNT:,} lines. List fewer documents.", "too large")
        yield content[start:end], line_number
        start, line_number = end, line_number + line_count


def _read_regular_block(block: bytes, line_number: int, layout: str) -> pa.Table | None:
    """The fast path, for one delimiter between fields. None leaves any irregularity to `_read_block`."""
    delimiter = "\t" if b"\t" in block else " "
    if (delimiter == "\t" and b" " in block) or block[:1] == b"#" or (b"#" in block and b"\n#" in block):
        return None
    names = [*layout.split(), "tag"] if "Q0" in layout else layout.split()
    with suppress(pa.ArrowInvalid):
        table = csv.read_csv(
            pa.py_buffer(block),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()) | {"score": pa.float64()},
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        if not any(column.null_count for column in table.columns):
            lines = np.arange(line_number, line_number + len(table), dtype=np.int32)
            return pa.table([table["query"], table["document"], table["score"], lines], schema=SCHEMA)
    return None


def _read_block(block: bytes, line_number: int, layout: str) -> pa.Table:
    try:
        text = block.decode()
    except UnicodeDecodeError as error:
        line_number += block.count(b"\n", 0, error.start)
        raise InvalidFile(f"Line {line_number} is not UTF-8 text. Save the file as UTF-8.") from error
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
    has_data = pc.and_not(pc.not_equal(lines, ""), pc.starts_with(lines, "#"))
    numbers = (np.flatnonzero(has_data) + line_number).astype(np.int32)
    rows, names = pc.ascii_split_whitespace(lines.filter(has_data)), layout.split()
    counts = np.diff(rows.offsets)
    # trec_eval ignores whatever follows a run's score.
    if (is_invalid := counts < len(names) if "Q0" in names else counts != len(names)).any():
        row = is_invalid.argmax()
        raise InvalidFile(
            f"Line {numbers[row]} has {format_count(counts[row], 'column')}. Write these on each line: {layout}.",
            "wrong columns",
        )
    queries, documents, scores = (pc.list_element(rows, names.index(name)) for name in SCHEMA.names[:3])
    try:
        scores = scores.cast(pa.float64())
    except pa.ArrowInvalid:
        scores = [parse_score(cell, f"Line {n}") for cell, n in zip(scores.to_pylist(), numbers, strict=True)]
    return pa.table([queries, documents, scores, numbers], schema=SCHEMA)


def parse_score(cell: Any, location: str) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not (isinstance(cell, str) and "_" in cell):
            return float(cell)
    raise InvalidFile(f"{location}: {quote_text(str(cell))} is not a number, such as 1 or 0.25.", "invalid number")
