"""Extracts every table of a workbook, or of a JSON, YAML or XML document. Any of them may hold a gold."""

import csv
import io
import json
import posixpath
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from heapq import nlargest
from itertools import count, zip_longest
from typing import Any, NamedTuple
from xml.etree import ElementTree

from competition.core.safe_yaml import load_yaml
from scoring.errors import InvalidFile, UserError
from scoring.readers.archives import is_workbook, iter_member_chunks
from scoring.readers.binary_tables import convert_binary_table
from scoring.readers.decoding import convert_to_utf8
from scoring.readers.python_literals import convert_to_json
from scoring.readers.table import LIST_SEPARATOR, MAX_CELLS, Column, Table
from scoring.task import Limits

MAX_NODES = 4_000_000
MAX_WORKBOOK_TAGS = 8_000_000  # a filled cell takes four
MAX_FIELDS = 32  # a node with more children is a collection of records
MAX_RECORD_DEPTH = 4
MAX_COLUMNS = 200
MAX_TABLES_PER_DEPTH = 100  # shorter collections are still searched, concatenated
MIN_ROWS = 5
MIN_EMBEDDED_LINES = 50  # of a string value that is searched as a text file
# Images and audio are a task's input, and hold no table.
MEDIA = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF.{4}(WEBP|WAVE)|fLaC\0|OggS\0|ID3[\2-\4]", re.DOTALL)
BINARY = re.compile(rb"%PDF-|PAR1|\{\\rtf|\x80[\2-\5]")  # signatures of formats that need not contain a NUL
OFFICE_MANIFESTS = ("[Content_Types].xml", "mimetype")  # zip members that mark a .docx, .ods or the like
JSON_START = re.compile(r"""\s*(\[\s*)*(\{\s*("|'[^'\n]*':|\d+:)|\[\s*(["']|-?\d[\d.e-]*\s*,))""")
XML_START = re.compile(r"\s*(<\?xml|<!--|<!DOCTYPE|<([\w:.-]+)[\s>/])")
WHITESPACE = re.compile(r"\s*")


class Document(NamedTuple):
    texts: list[bytes]  # UTF-8, each to be searched as a file of its own
    tables: Iterable[Table] = ()


class Node(NamedTuple):
    """A JSON value, or an XML element or attribute. An array's elements have an empty name."""

    name: str
    text: str
    children: Sequence[Node] = ()


def parse_document(name: str, content: bytes, limits: Limits) -> Document:
    """Raises `InvalidFile` if `content` cannot be searched completely."""
    if MEDIA.match(content):
        return Document([])
    if posixpath.basename(name) in OFFICE_MANIFESTS:
        raise InvalidFile("It belongs to an office document other than .xlsx.", "unreadable file")
    if is_workbook(content, limits):
        sheets = read_sheets(content, limits)
        # A sheet may also have an item in each column.
        transposed = (rows for rows in sheets if len(rows) <= MAX_FIELDS < max(map(len, rows)))
        texts = list(map(format_tsv, sheets))
        return Document(texts, [Table(pad_rows(rows), range(max(map(len, rows)))) for rows in transposed])
    text = decode_text(convert_binary_table(content, limits))
    try:
        root = parse_tree(name, text)
    except RecursionError as error:
        raise InvalidFile("It is nested too deeply.", "too large") from error
    if root is None:
        return Document([text.encode()])
    strings = (node.text for level in iterate_levels(root) for node in level)
    multiline_strings = (string for string in strings if string.count("\n") >= MIN_EMBEDDED_LINES)
    embedded = nlargest(MAX_TABLES_PER_DEPTH, multiline_strings, key=len)
    return Document([string.encode(errors="replace") for string in (text, *embedded)], extract_tables(root))


def decode_text(content: bytes) -> str:
    try:
        text = convert_to_utf8(content, []).decode("utf-8-sig")
    except InvalidFile:  # the characters may be wrong, but equal cells stay equal
        text = content.decode("latin-1")
    if "\0" in text or BINARY.match(content) or len(re.findall("[\1-\x08]", text[:4096])) > 8:
        raise InvalidFile("Its format is not text, JSON, YAML, XML, Parquet, NumPy or .xlsx.", "unreadable file")
    return text


def read_sheets(content: bytes, limits: Limits) -> list[list[Column]]:
    """The rows of each sheet that has any, hidden sheets included."""
    from openpyxl import load_workbook  # slow to import

    validate_value_count(sum(chunk.count(b"<") for chunk in iter_member_chunks(content, limits)), MAX_WORKBOOK_TAGS)
    sheets, cell_count = [], 0
    try:
        with warnings.catch_warnings(action="ignore"):
            for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True):
                sheet.reset_dimensions()  # some programs write incorrect dimensions
                rows: list[Column] = []
                for values in sheet.values:
                    validate_value_count(cell_count := cell_count + len(values) + 1, MAX_CELLS)
                    if any(row := ["" if value is None else " ".join(str(value).split()) for value in values]):
                        rows.append(row)
                sheets.append(rows)
    except InvalidFile:
        raise
    except Exception as error:  # openpyxl has no exception class for a damaged file
        raise InvalidFile("The workbook is damaged.", "unreadable file") from error
    return list(filter(None, sheets))


def pad_rows(rows: list[Column]) -> list[Column]:
    validate_value_count(len(rows) * max(map(len, rows)), MAX_CELLS)
    return list(zip(*zip_longest(*rows, fillvalue=""), strict=True))


def format_tsv(rows: list[Column]) -> bytes:
    output = io.StringIO()
    csv.writer(output, delimiter="\t", lineterminator="\n").writerows(pad_rows(rows))
    return output.getvalue().encode(errors="replace")


def validate_value_count(value_count: int, maximum: int) -> None:
    if value_count > maximum:
        raise InvalidFile(f"It has more than {maximum:,} values.", "too large")


def parse_tree(name: str, text: str) -> Node | None:
    """None for delimited or free text."""
    if name.lower().endswith((".yaml", ".yml")):
        try:
            return convert_value("", load_yaml(text.encode(), "It"))
        except UserError as error:
            raise InvalidFile(str(error), "unreadable file") from error
    if JSON_START.match(text):
        validate_value_count(text.count(","), MAX_NODES)
        with suppress(ValueError):
            return convert_value("", parse_json(text))
        with suppress(ValueError):
            return convert_value("", parse_json(convert_to_json(text)))
        if text.lstrip().startswith("{") or name.lower().endswith((".json", ".jsonl")):
            raise InvalidFile("It is not valid JSON.", "invalid JSON")
    elif start := XML_START.match(text):
        validate_value_count(text.count("<"), MAX_NODES)
        # Expat bounds entity expansion, and ElementTree loads no external entity. Some corpora have no root element.
        for document in (text.lstrip(), f"<root>{text}</root>"):
            with suppress(ElementTree.ParseError):
                return convert_element(ElementTree.fromstring(document), count())
        if not start[2] or f"</{start[2]}>" in text:  # otherwise it is text that starts with a token such as <user>
            raise InvalidFile("It is not well-formed XML.", "unreadable file")
    return None


def parse_json(text: str) -> Any:
    """One document, or a list of concatenated documents, as in JSON Lines."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
    documents, index = [], 0
    while (whitespace := WHITESPACE.match(text, index)) and whitespace.end() < len(text):
        document, index = decoder.raw_decode(text, whitespace.end())
        documents.append(document)
    return documents[0] if len(documents) == 1 else documents


def convert_value(name: str, value: Any) -> Node:
    if isinstance(value, dict):
        return Node(name, "", [convert_value(str(key), child) for key, child in value.items()])
    if isinstance(value, list):
        return Node(name, "", [convert_value("", child) for child in value])
    return Node(name, "" if value is None else str(value).strip())


def convert_element(element: ElementTree.Element, counter: Iterator[int]) -> Node:
    validate_value_count(next(counter), MAX_NODES)  # entities may expand to more elements than the text has tags
    attributes = [Node(f"@{name}", value.strip()) for name, value in element.items()]
    text = "".join([element.text or "", *(child.tail or "" for child in element)]).strip()
    return Node(element.tag, text, [*attributes, *(convert_element(child, counter) for child in element)])


def iterate_levels(root: Node) -> Iterator[list[Node]]:
    level = [root]
    while level:
        yield level
        level = [child for node in level for child in node.children]


def extract_tables(root: Node) -> Iterator[Table]:
    """The schema is unknown, so the nodes of each depth are grouped into rows in every common way."""
    for level in iterate_levels(root):
        parents = [node for node in level if node.children]
        parallel_columns: dict[int, dict[Column, str]] = defaultdict(dict)  # {"id": [...], "label": [...]}
        collections = (node for node in parents if len(node.children) >= MIN_ROWS)
        for parent in nlargest(MAX_TABLES_PER_DEPTH, collections, key=lambda node: len(node.children)):
            if columns := create_columns(map(flatten_node, get_elements(parent))):
                named = {column: name or parent.name for column, name in columns.items()}
                parallel_columns[len(next(iter(columns)))] |= named
        yield from map(create_table, parallel_columns.values())
        if len(parents) > 1 and (columns := create_columns(concatenate_records(parents))):
            yield create_table(columns)


def get_elements(node: Node) -> list[Node]:
    """Return the children of `node`, except attributes and a header element beside repeated records."""
    children = [child for child in node.children if not child.name.startswith("@")]
    counts = Counter(child.name for child in children)
    return [child for child in children if counts[child.name] > 1] if 2 * len(counts) < len(children) else children


def concatenate_records(parents: list[Node]) -> Iterator[dict[str, str]]:
    """For records that are grouped, as by document or by label. Each row also has the scalar fields of its group."""
    record_names = {""}
    for parent in parents:
        if len({child.name for child in parent.children}) < len(parent.children):
            counts = Counter(child.name for child in parent.children)
            record_names |= {name for name, total in counts.items() if total > 1}
    for parent in parents:
        is_mapping = len({child.name for child in parent.children}) > MAX_FIELDS
        records = parent.children if is_mapping else [child for child in parent.children if child.name in record_names]
        if records:
            fields = (child for child in parent.children[:MAX_FIELDS] if child.name not in record_names and child.text)
            group = {"..": parent.name} | ({} if is_mapping else {f"../{child.name}": child.text for child in fields})
            yield from (group | flatten_node(record) for record in records)


def flatten_node(node: Node) -> dict[str, str]:
    row = {"key": node.name}
    add_fields(row, node, "", MAX_RECORD_DEPTH)
    return row


def add_fields(row: dict[str, str], node: Node, path: str, depth: int) -> None:
    """Children of one name become a cell each, as in `[id, label]`, and also one list, as in `["joy", "love"]`."""
    if node.text:
        row[path] = node.text
    if not (depth and 0 < len(node.children) <= MAX_FIELDS):
        return
    groups = defaultdict(list)
    for child in node.children:
        groups[child.name].append(child)
    for name, children in groups.items():
        for index, child in enumerate(children):
            add_fields(row, child, f"{path}/{name}[{index}]", depth - 1)
        if texts := [child.text for child in children if child.text]:
            row[f"{path}/{name}"] = LIST_SEPARATOR.join(texts)


def create_columns(records: Iterable[dict[str, str]]) -> dict[Column, str]:
    """The distinct columns of the most common fields, each with the last name in its path."""
    rows = list(records)
    if len(rows) < MIN_ROWS:
        return {}
    counts = Counter(field for row in rows for field in row).most_common(min(MAX_COLUMNS, MAX_CELLS // len(rows)))
    columns = ((tuple(row.get(field, "") for row in rows), field) for field, _ in counts)
    return {column: re.sub(r".*/@?|\[\d+\]$", "", field) for column, field in columns if any(column)}


def create_table(columns: dict[Column, str]) -> Table:
    return Table(list(columns), range(1, len(next(iter(columns))) + 1), list(columns.values()))
