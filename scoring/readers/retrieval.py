"""Relevance judgments and rankings: TREC, MS MARCO, BEIR, JSON and tables."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoring.errors import InvalidFile
from scoring.messages import format_count, format_examples, quote_text
from scoring.readers import trec
from scoring.readers.archives import is_workbook
from scoring.readers.label_matching import NUMBER
from scoring.readers.nested_json import is_json, parse_list
from scoring.readers.records import (
    Items,
    convert_cells,
    find_id_column,
    find_value_column,
    is_id_column_name,
    normalize_content,
    read_ids,
    read_records,
    split_header,
    validate_positional_gold,
)
from scoring.readers.rounded_ids import validate_not_rounded
from scoring.readers.table import ParseContext, Table
from scoring.task import DEFAULT_LIMITS, Limits

MAX_RELEVANCE = 1_000_000
MAX_RECORD_VALUE_COUNT = 5_000_000  # in JSON and tables, where each value becomes a Python object
_VALUE_NAMES = ("documents", "ranking", "docs", "doc_ids", "relevant", "results", "scores", "labels", "label")
_DOCUMENT_NAME = re.compile(r"(corpus|doc|document|passage|fact.check)[-_ ]?(id|no)|pid|doc|document")
_TREC_LINE = re.compile(rb"(?m)^[^#\s]\S*[ \t]+Q0([ \t]+\S+){3}")
_SCORE_NAMES = ("score", "relevance", "rel", "relevant", "grade", "judgment", "similarity", "label", "rank")


def read_gold(content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS) -> Items[pa.Table]:
    """The query ids, and the columns `query` (an index into them), `document` and `score` (the relevance)."""
    table, row_noun, listed_ids = _read_rows(content, context, limits)
    scores = table["score"].to_numpy()
    if (is_invalid := (scores != scores.round()) | (abs(scores) > MAX_RELEVANCE)).any():
        raise InvalidFile(
            f"{row_noun} {table['line'][is_invalid.argmax()]}: the relevance must be a whole number up to "
            f"{MAX_RELEVANCE:,}. Is this a run, and not the judgments?",
            "invalid number",
        )
    ids = list(dict.fromkeys(listed_ids))
    queries = pc.index_in(table["query"], pa.array(ids, pa.string())).to_numpy()
    _validate_distinct(table, queries, row_noun)
    return Items(ids, pa.table({"query": queries, "document": table["document"], "score": scores}))


def read_predictions(content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS) -> pa.Table:
    """The columns `query` (a gold item's index), `document` and `score`. Queries without judgments are dropped."""
    assert context.id_index is not None
    table, row_noun, listed_ids = _read_rows(content, context, limits)
    query_count = len(context.id_index.ids)
    index_by_id = {query_id: context.id_index.find_index(query_id) for query_id in listed_ids}
    unknown = [query_id for query_id, index in index_by_id.items() if index is None]
    if unknown:
        validate_not_rounded(unknown, [query_id for query_id in context.id_index.ids if query_id not in index_by_id])
    if len(unknown) == len(index_by_id):
        raise InvalidFile(
            f"None of the file's queries ({format_examples(unknown)}) is in the test data. Is it the right file?",
            "wrong ids",
        )
    indices = np.array(list((index_by_id | dict(zip(unknown, count(query_count), strict=False))).values()), np.int32)
    queries = indices[pc.index_in(table["query"], pa.array(list(index_by_id), pa.string())).to_numpy()]
    _validate_distinct(table, queries, row_noun)
    # Counts only: which queries have judgments may be part of the gold.
    if missing_count := query_count - len(set(index_by_id.values()) - {None}):
        context.notes.append(f"The file lacks {missing_count:,} of the {query_count:,} queries. Each scores 0.")
    run = pa.table({"query": queries, "document": table["document"], "score": table["score"]})
    if unknown:
        context.notes.append(f"Ignored {format_count(len(unknown), 'query id')} without judgments.")
        return run.filter(queries < query_count)
    return run


def _read_rows(content: bytes, context: ParseContext, limits: Limits) -> tuple[pa.Table, str, list[str]]:
    """A table with `trec.SCHEMA`, its `row_noun`, and the query ids, even those without rows."""
    content = normalize_content(content, limits)
    if (records := _read_records(content, context, limits)) is None:
        table, row_noun = _read_whitespace_columns(content, context), "Line"
        ids = table["query"].unique().to_pylist()
    else:
        (table, ids), row_noun = _flatten_records(records, context), records.row_noun
    if (row := pc.index(pc.is_nan(table["score"]), True).as_py()) >= 0:
        raise InvalidFile(f"{row_noun} {table['line'][row]}: the score is NaN. Write a number.", "invalid number")
    return table, row_noun, ids


def _read_records(content: bytes, context: ParseContext, limits: Limits) -> Table | None:
    """None for whitespace-separated columns without a header."""
    names, line = split_header(content)[0], trec.get_first_line(content)
    has_header = len(names) > 1 and any(is_id_column_name(name, context) for name in names if " " not in name)
    has_header = has_header and not any(map(NUMBER.fullmatch, names))
    is_structured = has_header or is_json(content) or is_workbook(content, limits)
    if not is_structured and not line:
        raise InvalidFile("The file has no rows of data. Check that it was saved.", "empty file")
    if not is_structured:
        _validate_no_late_header(content, context)
        _validate_trec_start(content, line)
    if not is_structured and len(fields := line.split()) > 2 and (line.count(b"\t") != 1 or fields[1] == b"Q0"):
        return None
    if sum(map(content.count, b"," if is_json(content) else b",\t ")) > MAX_RECORD_VALUE_COUNT:
        raise InvalidFile(
            f"The file has more than {MAX_RECORD_VALUE_COUNT:,} values. Use the TREC format, without a header.",
            "too large",
        )
    context = replace(context, item_count=None)  # a run has many rows for each query, so the item count is no limit
    if is_structured:
        return read_records(content, context, limits, _VALUE_NAMES)
    if re.fullmatch(rb"[^\s,]+(,[^\s,\"]+)+,[\d.eE+-]+", line):
        raise InvalidFile(
            "The last column could hold scores or documents. Add a header, such as query_id,doc_id,score.",
            "ambiguous file",
        )
    context.validate_row_count(content.count(b"\n"))
    delimiter = "," if len(line.split()) == 1 and b"," in line else None
    numbered = {n: text for n, text in enumerate(content.decode().split("\n"), 1) if text.strip()}
    rows = [[*text.strip().split(delimiter, 1), ""] for text in numbered.values()]
    return Table([[row[0] for row in rows], [row[1].strip('"') for row in rows]], list(numbered), is_keyed=True)


def _validate_no_late_header(content: bytes, context: ParseContext) -> None:
    """Below a title, a header is not recognized, and the scores would be read as documents."""
    for number, line in enumerate(content[:10_000].split(b"\n")[1:10], 2):
        names = split_header(line)[0]
        if is_id_column_name(names[0], context) and any(
            _DOCUMENT_NAME.fullmatch(name.casefold()) for name in names[1:]
        ):
            raise InvalidFile(f"Line {number} is a header. Remove the lines above it.", "wrong columns")


def _validate_trec_start(content: bytes, first_line: bytes) -> None:
    """With a title or with commas, each field of a TREC line would be read as a document."""
    if re.match(rb"[^\s,]+,Q0,", first_line):
        raise InvalidFile("Separate the columns of a TREC run with spaces or tabs, not commas.", "wrong columns")
    if len(first_line.split()) < 5 and (match := _TREC_LINE.search(content, 0, 10_000)):
        number = content.count(b"\n", 0, match.start()) + 1
        if first_line.split()[1:2] not in ([b"Q0"], [b"0"]):
            raise InvalidFile(f"Line {number} is a line of a TREC run. Remove the lines above it.", "wrong columns")


def _read_whitespace_columns(content: bytes, context: ParseContext) -> pa.Table:
    column_count = len(fields := trec.get_first_line(content).split())
    if context.item_count is None:
        return trec.read_columns(content, "query document score" if column_count == 3 else "query 0 document score")
    if column_count > 3:
        has_iteration = fields[1] in (b"Q0", b"0")
        is_colbert = column_count == 4 and not has_iteration
        table = trec.read_columns(
            content, "query document rank score" if is_colbert else "query Q0 document rank score"
        )
        if not has_iteration and fields[2 if is_colbert else 3] not in (b"0", b"1") and _has_distinct_queries(table):
            raise InvalidFile(
                "Each line could be a query with a list of documents, or with one document and its score. "
                "Put commas between a list's documents and a tab after the query, or use the TREC format.",
                "ambiguous file",
            )
        return table
    table = trec.read_columns(content, "query document score")
    values = table["score"].to_numpy()
    if not (values == values.round()).all() or values.min() < 0:
        return table
    # MS MARCO has ranks in this column, and other tasks have scores. Both list the best document first.
    steps = np.diff(values)[pc.equal(table["query"][1:], table["query"][:-1]).to_numpy()]
    if (steps <= 0).all():
        context.notes.append("Read the third column as scores: the highest number comes first.")
        return table
    if not (steps > 0).all():
        raise InvalidFile(
            "The third column could hold ranks or scores. List each query's best document first, "
            "or use the TREC format: query Q0 document rank score tag.",
            "ambiguous file",
        )
    context.notes.append("Read the third column as ranks: the lowest number comes first.")
    return table.set_column(2, "score", pa.array(-values))


def _has_distinct_queries(table: pa.Table) -> bool:
    return len(table["query"].unique()) == len(table)


def _flatten_records(records: Table, context: ParseContext) -> tuple[pa.Table, list[str]]:
    names = [name.casefold() for name in records.names]
    document_index = next((index for index, name in enumerate(names) if _DOCUMENT_NAME.fullmatch(name)), None)
    if document_index is not None:  # so that `doc_id` is not taken for the query's id
        records = replace(records, names=["documents" if i == document_index else n for i, n in enumerate(names)])
    id_column = find_id_column(records, context)
    if id_column is None and context.item_count is None and not context.id_column:
        validate_positional_gold(records, ["documents", *_VALUE_NAMES])
    ids = read_ids(records, id_column, allow_duplicates=True) or list(map(str, range(len(records))))
    if id_column is None and context.id_index is not None:
        if len(records) != context.item_count or not context.id_index.is_row_sequence:
            raise InvalidFile("The file has no query ids. Write each query's id before its documents.", "wrong ids")
        ids = context.id_index.ids
    rows = [
        (query_id, document, score, number)
        for query_id, number, pairs in zip(
            ids, records.line_numbers, _parse_rows(records, context, id_column, document_index), strict=True
        )
        for document, score in pairs
    ]
    queries, documents, scores, numbers = zip(*rows, strict=True) if rows else ((), (), (), ())
    # A document without a score is relevant in a gold, and ranked by its position in a run.
    filled = [(-row if context.item_count else 1) if score is None else score for row, score in enumerate(scores)]
    return pa.table([queries, documents, filled, numbers], schema=trec.SCHEMA), ids


def _parse_rows(
    records: Table, context: ParseContext, id_column: int | None, document_index: int | None
) -> Iterator[list[tuple[str, float | None]]]:
    """The documents and scores of each record."""
    names = [name.casefold() for name in records.names]
    score_name = next((name for name in _SCORE_NAMES if name in names), None)
    if document_index is not None and not score_name and context.item_count is None:
        context.notes.append("No column is named 'relevance', so every listed document is relevant.")
    if document_index is not None and not score_name and context.item_count:
        context.notes.append("No column is named 'score' or 'rank', so documents are ranked in the file's order.")
    if document_index is not None and score_name:
        documents = convert_cells(records, document_index, _parse_document, "wrong columns")
        cells, sign = records.columns[names.index(score_name)], -1 if score_name == "rank" else 1
        for row, (document, cell) in enumerate(zip(documents, cells, strict=True)):
            yield [(document, sign * trec.parse_score(cell, records.format_location(row)))]
        return
    value_index = find_value_column(records, context, id_column, _VALUE_NAMES)
    for row, pairs in enumerate(convert_cells(records, value_index, _parse_ranking, "wrong columns")):
        location = records.format_location(row)
        yield [(document, None if score is ... else trec.parse_score(score, location)) for document, score in pairs]


def _parse_ranking(cell: Any) -> list[tuple[str, Any]]:
    """Each document with its unparsed score, or with `...` in a plain list."""
    ranking = parse_list(cell)
    if isinstance(ranking, str):
        ranking = list(filter(None, map(str.strip, ranking.split(",")))) if "," in ranking else ranking.split()
    elif isinstance(ranking, dict):
        ranking = list(ranking.items())
    elif not isinstance(ranking, list):
        ranking = [ranking]
    if all(isinstance(entry, list | tuple) and len(entry) == 2 for entry in ranking):
        return [(_parse_document(document), score) for document, score in ranking]
    return [(_parse_document(document), ...) for document in ranking]


def _parse_document(value: Any) -> str:
    if type(value) not in (str, int) or not (document := str(value).strip()):
        raise ValueError(f"{quote_text(str(value))} is not a document id. List ids, or map each id to its score.")
    return document


def _validate_distinct(table: pa.Table, queries: Any, row_noun: str) -> None:
    """Only one group of queries is hashed at a time, which keeps the hash table within the processor's cache."""
    is_grouped = np.count_nonzero(np.diff(queries)) < np.count_nonzero(np.bincount(queries))
    order = None if is_grouped else queries.argsort(kind="stable")
    documents = table["document"] if order is None else table["document"].take(order)
    queries = queries if order is None else queries[order]
    boundaries = np.flatnonzero(np.diff(queries, prepend=-1))
    starts = boundaries[np.flatnonzero(np.diff(boundaries // 8192, prepend=-1))].tolist()
    for start, end in zip(starts, [*starts[1:], len(queries)], strict=False):
        encoded = documents[start:end].combine_chunks().dictionary_encode()
        keys = queries[start:end].astype(np.int64) << 32 | encoded.indices.to_numpy()
        if len(encoded.dictionary) < len(keys) and not np.diff(np.sort(keys)).all():
            row = start + np.setdiff1d(np.arange(len(keys)), np.unique(keys, return_index=True)[1])[0]
            (record,) = table.slice(row if order is None else order[row], 1).to_pylist()
            raise InvalidFile(
                f"{row_noun} {record['line']}: the document {quote_text(record['document'])} is listed twice for the "
                f"query {quote_text(record['query'])}. List it once.",
                "repeated document",
            )
