"""Decoding and format detection, shared by predictions, golds and label lists."""

import codecs
import re
from dataclasses import replace

from scoring.errors import InvalidFile
from scoring.messages import format_examples
from scoring.readers.archives import extract_file, is_workbook
from scoring.readers.binary_tables import is_binary_table
from scoring.readers.decoding import convert_to_utf8
from scoring.readers.delimited import read_delimited
from scoring.readers.grid import Grid, build_table
from scoring.readers.json_records import read_json
from scoring.readers.table import ParseContext, Table
from scoring.readers.workbook import read_workbook
from scoring.task import DEFAULT_LIMITS, MEGABYTE, Limits

_BARE_CARRIAGE_RETURN = re.compile(rb"\r(?!\r?\n)")
_CODE_FENCE = re.compile(rb"^```\w*$", re.MULTILINE)  # in text copied from Markdown
_MAX_LINES_PER_ITEM = 30  # in indented JSON


def read_table(content: bytes, context: ParseContext, limits: Limits) -> Table:
    """Parse an unpacked file, skipping its titles and comments."""
    if is_workbook(content, limits):
        table = _read_sheet(read_workbook(content, context, limits), context)
    else:
        if len(content) > MEGABYTE:
            context.validate_row_count(content.count(b"\n" if b"\n" in content else b"\r") // _MAX_LINES_PER_ITEM)
        content = normalize_to_utf8(content)
        if _CODE_FENCE.search(content[:1000]):
            content = _CODE_FENCE.sub(b"# ", content.rstrip().removesuffix(b"```"), count=1)
        table = read_json(content, context) or read_delimited(content.decode(), context)
    if not any(map(any, table.columns)):
        if table.names and len(table):
            raise InvalidFile(
                f"The file is empty: no row has a value for {format_examples(table.names)}.", "empty file"
            )
        raise InvalidFile("The file is empty: it has no rows of data. Check that it was saved.", "empty file")
    return table


def _read_sheet(grid: Grid, context: ParseContext) -> Table:
    if all(len(row) == 1 and "\n" not in row[0] for row in grid.rows):
        # Excel leaves the lines of a CSV in one column if it expects another separator.
        return replace(read_delimited("".join(f"{row[0]}\n" for row in grid.rows), context), row_noun="Row")
    return build_table(grid, context, "Row")


def normalize_to_utf8(content: bytes) -> bytes:
    """Convert `content` to UTF-8 without a byte-order mark, with line feeds as line ends."""
    content = convert_to_utf8(content, [])
    if b"\0" in content:
        raise InvalidFile("This is not a text, JSON, xlsx or Parquet file. Save it as UTF-8 text.", "unreadable file")
    content = content.replace(codecs.BOM_UTF8, b"") if not content.isascii() else content  # also in mid-file
    if b"\r" not in content:
        return content
    if not _BARE_CARRIAGE_RETURN.search(content):
        return content.replace(b"\r", b"")
    return content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def read_lines(content: bytes, limits: Limits = DEFAULT_LIMITS) -> list[str]:
    """Split only at line feeds, because texts may contain U+2028, U+0085 and bare carriage returns."""
    content = extract_file(content, limits, [])
    if is_workbook(content, limits) or is_binary_table(content) or b"\0" in (content := convert_to_utf8(content, [])):
        raise InvalidFile("This is not a text file. Save it as UTF-8 text, with one item a line.", "unreadable file")
    text = content.decode().removeprefix("\ufeff")
    if not text.strip():
        raise InvalidFile("The file is empty: it has no texts. Check that it was saved.", "empty file")
    line_end = "\n" if "\n" in text else "\r"
    return [line.rstrip("\r") for line in text.removesuffix(line_end).split(line_end)]
