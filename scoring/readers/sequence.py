"""Tags of tokens: CoNLL columns, or a list of tags for each sentence."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from sys import intern
from typing import Any

from scoring.errors import InvalidFile
from scoring.messages import format_count, quote_text
from scoring.readers.archives import is_workbook
from scoring.readers.nested_json import is_json, parse_list
from scoring.readers.records import (
    Items,
    align_rows,
    convert_cells,
    find_column,
    find_id_and_value_columns,
    has_record_header,
    is_value_name,
    normalize_content,
    read_ids,
    read_records,
)
from scoring.readers.table import ParseContext, Table
from scoring.task import DEFAULT_LIMITS, LAST_COLUMN, Limits

MAX_LINE_COUNT = 10_000_000
MAX_TAG_COUNT = 2000  # distinct tags in one file
_VALUE_NAMES = ("tags", "ner_tags", "labels", "tag", "label", "ner", "pos_tags", "upos")
_PREFIXED_TAG = re.compile(r"O|[BIMESLU]([-_].+)?")
# "#" is also a token, so only the metadata of MultiCoNER, CoNLL-U, CoNLL-2012 and GermEval is skipped.
_METADATA = re.compile(r"-DOCSTART-|# id\s|# [\w.:-]+ ?=|# new(doc|par)|#(begin|end) document|#\t\S+\t\[")
_ID_AND_TAGS = re.compile(rb"""(?m)^[^\t\n]+\t(\[["'].*\]|(O|[BIESLU]-\S+)( (O|[BIESLU]-\S+))+)$""")
_CONLLU_NON_WORD = re.compile(r"\d+[-.]\d+")  # multiword ranges and empty nodes
_CONLLU_WORD = re.compile(r"(?m)^1(\t[^\t\n]+){9}$")
_CONLLU_NAMES = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_SAMPLE_LENGTH = 100_000  # characters that decide the layout


@dataclass(frozen=True)
class SequenceSchema:
    """What predictions are validated against. It holds no gold tag."""

    token_counts: list[int]
    has_prefixes: bool  # false for plain tags, such as parts of speech
    column_count: int  # of a CoNLL gold; otherwise 0
    tag_index: int = -1  # among those columns


@dataclass(frozen=True)
class _Sentences:
    tags: list[list[str]]
    table: Table  # one row a sentence, for ids and line numbers
    id_column: int | None = None
    token_lines: Sequence[int] = ()  # of CoNLL only
    column_count: int = 0
    tag_index: int = -1


def read_gold(
    content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS
) -> tuple[Items[list[list[str]]], SequenceSchema]:
    sentences = _read_sentences(content, context, None, limits)
    tags = _list_distinct_tags(sentences) - {"O"}
    has_prefixes = all(map(_PREFIXED_TAG.fullmatch, tags)) or (
        2 * sum(bool(_PREFIXED_TAG.fullmatch(tag)) for tag in tags if len(tag) > 1) >= len(tags)
    )
    if has_prefixes:
        _validate_prefixes(sentences, tags)
    else:
        context.notes.append("The tags have no prefixes such as B- and I-, so each token not tagged O is one entity.")
    schema = SequenceSchema(list(map(len, sentences.tags)), has_prefixes, sentences.column_count, sentences.tag_index)
    return Items(read_ids(sentences.table, sentences.id_column), sentences.tags), schema


def read_predictions(
    content: bytes, schema: SequenceSchema, context: ParseContext, limits: Limits = DEFAULT_LIMITS
) -> list[list[str]]:
    sentences = _read_sentences(content, context, schema, limits)
    tags = _list_distinct_tags(sentences)
    if schema.has_prefixes:
        _validate_prefixes(sentences, tags)
    token_count, expected_count = sum(map(len, sentences.tags)), sum(schema.token_counts)
    if sentences.column_count and token_count == expected_count:
        if list(map(len, sentences.tags)) != schema.token_counts:
            context.notes.append("The sentence breaks differ from those of the test data, which were used.")
        flat_tags = chain.from_iterable(sentences.tags)
        return [list(islice(flat_tags, count)) for count in schema.token_counts]
    is_positional = sentences.column_count or (sentences.id_column is None and not sentences.table.names)
    rows = range(len(sentences.tags)) if is_positional else align_rows(sentences.table, sentences.id_column, context)
    summary = (
        f"The file has {format_count(token_count, 'tag')} in {format_count(len(rows), 'sentence')}, and the test data "
        f"has {format_count(expected_count, 'token')} in {len(schema.token_counts):,}. Write one tag for each token."
    )
    for row, count in zip(rows, schema.token_counts, strict=False):
        if len(sentences.tags[row]) != count:
            raise InvalidFile(
                f"{sentences.table.format_location(row)}: "
                f"the sentence has {format_count(len(sentences.tags[row]), 'tag')} "
                f"for {format_count(count, 'token')}. {summary}",
                "wrong number of tokens",
            )
    if len(rows) != len(schema.token_counts):
        raise InvalidFile(summary, "wrong number of tokens")
    return [sentences.tags[row] for row in rows]


def read_tokens(content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS) -> list[list[str]]:
    """The tokens of each sentence of a gold. Empty if it has only tags."""
    sentences = _read_sentences(content, context, None, limits)
    if sentences.column_count < 2:
        if (index := find_column(sentences.table, "tokens")) is None:
            return []
        return convert_cells(sentences.table, index, _parse_tags, "invalid token")
    lines = normalize_content(content, limits).decode().split("\n")
    split_fields = _build_field_splitter("\n".join(lines[:100]))
    rows = [split_fields(lines[number - 1].rstrip()) for number in sentences.token_lines]
    has_token_numbers = sentences.column_count > 2 and all(row[0].isdecimal() for row in rows)
    tokens = (row[has_token_numbers or sentences.tag_index == 0] for row in rows)
    return [list(islice(tokens, len(tags))) for tags in sentences.tags]


def _read_sentences(content: bytes, context: ParseContext, schema: SequenceSchema | None, limits: Limits) -> _Sentences:
    content = normalize_content(content, limits)
    if content.count(b"\n") > MAX_LINE_COUNT:
        raise InvalidFile(f"The file has more than {MAX_LINE_COUNT:,} lines. Is it the right file?", "too large")
    if is_workbook(content, limits) or _has_records(content, context):
        return _read_rows(read_records(content, context, limits, _VALUE_NAMES), context)
    text = content.decode().rstrip()
    if _has_sentence_lines(text, schema):
        table = Table([lines := text.split("\n")], range(1, len(lines) + 1))
        return _Sentences(convert_cells(table, 0, _parse_tags, "invalid tag"), table)
    return _read_conll(text, context, schema)


def _has_records(content: bytes, context: ParseContext) -> bool:
    if is_json(content):
        return not re.match(rb"\s*.*[ \t][\w-]+\n", content)  # a token may start with a bracket
    if b"\n\n" in content.strip():
        return False
    return has_record_header(content, context, _VALUE_NAMES) or bool(_ID_AND_TAGS.search(content[:10_000]))


def _read_rows(table: Table, context: ParseContext) -> _Sentences:
    """Consecutive rows with one id are the tokens of one sentence."""
    id_column, index = find_id_and_value_columns(table, context, _VALUE_NAMES)
    tags = convert_cells(table, index, _parse_tags, "invalid tag")
    is_gold = context.item_count is None
    if is_gold and table.get_name(index) == "ner_tags" and all(map(str.isdecimal, chain.from_iterable(tags))):
        raise InvalidFile(
            "'ner_tags' holds numbers, which do not say where an entity starts. Write their names, such as B-PER.",
            "invalid tag",
        )
    if (ids := read_ids(table, id_column, allow_duplicates=True)) is None or max(map(len, tags)) > 1:
        return _Sentences(tags, table, id_column)
    groups = [list(rows) for _, rows in groupby(range(len(ids)), ids.__getitem__)]
    table = Table(
        [[ids[rows[0]] for rows in groups]], [table.line_numbers[rows[0]] for rows in groups], row_noun=table.row_noun
    )
    return _Sentences([[tag for row in rows for tag in tags[row]] for rows in groups], table, 0)


def _has_sentence_lines(text: str, schema: SequenceSchema | None) -> bool:
    """Whether each line is a sentence's tags, and not a token's columns."""
    if "\n\n" in text:
        return False
    if schema is not None:
        return text.count("\n") + 1 == len(schema.token_counts) != sum(schema.token_counts)
    return " " in text and all(map(_PREFIXED_TAG.fullmatch, text[:_SAMPLE_LENGTH].split()[:-1]))


def _parse_tags(cell: Any) -> list[str]:
    tags = parse_list(cell)
    if isinstance(tags, str):
        tags = tags.split()
    if not isinstance(tags, list) or set(map(type, tags)) - {str, int} or "" in tags:
        raise ValueError('expected a list of tags, such as ["B-PER", "O"].')
    return [intern(str(tag)) for tag in tags]


def _build_field_splitter(text: str) -> Callable[[str], list[str]]:
    """Fields are separated by commas or semicolons if one precedes the last field of every line."""
    lines = list(filter(None, text[:_SAMPLE_LENGTH].split("\n")))[:100]
    delimiter = max(",;", key="".join(lines).count)
    rows = (line.rpartition(delimiter) for line in lines if line.strip(delimiter))
    is_delimited = all(
        start and "\t" not in start and re.fullmatch(r"\S+", last_field) for start, _, last_field in rows
    )
    if is_delimited and not all(" " in line for line in lines):  # a tag may contain the delimiter, as in "ran V;PST"
        return lambda line: (
            next(csv.reader([line[:_SAMPLE_LENGTH]], delimiter=delimiter)) if line.strip(delimiter) else []
        )
    return lambda line: line.split("\t") if "\t" in line else line.split()


def _read_conll(text: str, context: ParseContext, schema: SequenceSchema | None) -> _Sentences:
    sentences: list[list[str]] = []
    sentence_lines, token_lines = [], []
    column_count, tag_index, is_new_sentence = 0, -1, True
    split_fields, is_conllu = _build_field_splitter(text), bool(_CONLLU_WORD.search(text, 0, _SAMPLE_LENGTH))
    for number, line in enumerate(io.StringIO(text), 1):
        if not (fields := split_fields(line.rstrip())):
            is_new_sentence = True
            continue
        if line[0] in "#-" and (is_conllu or _METADATA.match(line)):
            continue
        if not column_count:
            column_count = len(fields)
            tag_index, is_header = _find_tag_column(fields, _CONLLU_NAMES if is_conllu else fields, context, schema)
            if schema is None and not context.value_column and not is_header:
                rows = (split_fields(line.rstrip()) for line in text[:_SAMPLE_LENGTH].split("\n"))
                tag_index = _infer_tag_column([row for row in rows if len(row) == column_count], is_conllu, context)
            if is_header:
                continue
        # A token may contain a space or be one, which is harmless if the line still ends in a tag.
        if len(fields) != column_count and not (tag_index == -1 and _PREFIXED_TAG.fullmatch(fields[-1])):
            raise InvalidFile(
                f"Line {number} has {format_count(len(fields), 'column')}, not {column_count}. "
                "Write one token a line, with the same columns.",
                "wrong columns",
            )
        if is_conllu and _CONLLU_NON_WORD.fullmatch(fields[0]):
            continue
        if is_new_sentence:
            sentences.append([])
            sentence_lines.append(number)
            is_new_sentence = False
        sentences[-1].append(intern(fields[tag_index].strip()))
        token_lines.append(number)
    if not sentences:
        raise InvalidFile("The file has no tokens. Check that it was saved.", "empty file")
    return _Sentences(sentences, Table([], sentence_lines), None, token_lines, column_count, tag_index)


def _infer_tag_column(rows: list[list[str]], is_conllu: bool, context: ParseContext) -> int:
    """The last column of a gold, unless it has no entity tags and another column does, or the file is CoNLL-U."""
    columns = list(zip(*rows, strict=True))
    indices = [
        index
        for index, cells in enumerate(columns)
        if 2 * sum(map(bool, map(_PREFIXED_TAG.fullmatch, cells))) > len(cells)
    ]
    if len(columns) - 1 in indices:
        return -1
    default = _CONLLU_NAMES.index("upos") if is_conllu else -1
    if (index := next((index for index in indices if "O" in columns[index]), default)) >= 0:
        context.notes.append(f"Read the tags from column {index + 1}. Set the value column to choose another.")
    return index


def _find_tag_column(
    fields: list[str], names: list[str], context: ParseContext, schema: SequenceSchema | None
) -> tuple[int, bool]:
    """The index of the tag among the first line's `fields`, and whether that line is a header."""
    selector = context.value_column
    if selector.isdecimal() or selector == LAST_COLUMN:
        context = replace(context, value_column="")
        selector = selector if schema is None or schema.column_count == len(fields) else ""
    index = find_column(Table([[]] * len(fields), [], names), selector)
    if not selector and schema is not None and schema.column_count == len(fields):
        index = schema.tag_index
    if index is None and selector and schema is None:
        raise InvalidFile(
            f"There is no column {quote_text(selector)}. Give a number from 1 to {len(fields)}.", "wrong columns"
        )
    if index is None or index == len(fields) - 1:
        index = -1
    return index, is_value_name(fields[index], context, _VALUE_NAMES) and not _PREFIXED_TAG.fullmatch(fields[index])


def _list_distinct_tags(sentences: _Sentences) -> set[str]:
    tags = set(chain.from_iterable(sentences.tags))
    if len(tags) > MAX_TAG_COUNT:
        raise InvalidFile(
            f"The file has more than {MAX_TAG_COUNT:,} different tags. Is the tag in the last column?", "wrong columns"
        )
    return tags


def _validate_prefixes(sentences: _Sentences, tags: set[str]) -> None:
    if not (invalid_tags := {tag for tag in tags if not _PREFIXED_TAG.fullmatch(tag)}):
        return
    tokens = enumerate((row, tag) for row, row_tags in enumerate(sentences.tags) for tag in row_tags)
    index, (row, tag) = next(token for token in tokens if token[1][1] in invalid_tags)
    location = f"Line {sentences.token_lines[index]}" if sentences.token_lines else sentences.table.format_location(row)
    raise InvalidFile(
        f"{location}: {quote_text(tag)} is not a valid tag. Write O, or a prefix and a type, such as B-PER or I-PER.",
        "invalid tag",
    )
