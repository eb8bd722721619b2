"""Compares the unpacked files of one download with golds: exactly, approximately, and by the order of their items."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from competition.gold.documents import Document
from competition.permissions.gold_visibility import NEAR_COPY, SORTED_ITEMS, WITH_IDS, contains_gold
from scoring import Gold, Task, read_gold
from scoring.errors import InvalidFile
from scoring.leakage.gold_search import GoldMatcher
from scoring.leakage.ordering import (
    are_identifiers,
    compute_fingerprint,
    find_ambiguous_fingerprints,
    is_sorted_by_label,
)
from scoring.readers.column_names import is_id_name
from scoring.readers.label_matching import NUMBER
from scoring.readers.table import Column, Table, matches_majority
from scoring.task import LAST_COLUMN, Limits
from scoring.task_types import create_task_type

MAX_ID_COLUMNS = 3
ROW_COUNT_TOLERANCE = 0.02


class Scanner:
    def __init__(self, tasks: Collection[Task], matchers: dict[GoldMatcher, str], limits: Limits) -> None:
        """`matchers` maps each gold whose near copies are searched to its stored fingerprint."""
        self.tasks, self.matchers = {*tasks, *(matcher.gold.task for matcher in matchers)}, matchers
        self.limits = replace(limits, upload_bytes=limits.unpacked_bytes)
        self.fingerprints: set[str] = set()
        self.copied_golds: set[GoldMatcher] = set()
        self.sorted_golds: set[GoldMatcher] = set()

    def get_findings(self) -> set[str]:
        copied = (self.matchers[matcher] for matcher in self.copied_golds)
        near_copies = {NEAR_COPY + gold for gold in copied if not contains_gold(self.fingerprints, gold)}
        sorted_items = {SORTED_ITEMS + self.matchers[matcher] for matcher in self.sorted_golds}
        return self.fingerprints | near_copies | sorted_items

    def scan_document(self, document: Document) -> None:
        """Raises `InvalidFile` if a text is too large to search."""
        for text in document.texts:
            if text.strip():
                self.scan_text(text)
        for table in document.tables:
            self.scan_columns(table)
            self.scan_tables([table], self.matchers)

    def scan_text(self, text: bytes) -> None:
        golds = list(self.read_golds(text, {variant for task in self.tasks for variant in list_task_variants(task)}))
        self.add_golds(golds)
        if ambiguous_gold := next(filter(find_ambiguous_fingerprints, golds), None):
            # The gold's ids may be in another column.
            for table in ambiguous_gold.task_type.iter_search_tables(text, self.limits):
                self.scan_columns(table)
        for task_type in {matcher.gold.task.type for matcher in self.matchers}:
            matchers = [matcher for matcher in self.matchers if matcher.gold.task.type == task_type]
            lines = [line for line in map(str.strip, text.decode().split("\n")) if line]
            self.scan_tables(list(matchers[0].gold.task_type.iter_search_tables(text, self.limits)), matchers, lines)

    def scan_tables(self, tables: list[Table], matchers: Collection[GoldMatcher], lines: Column = ()) -> None:
        """`tables` and `lines` are alternative parses of the same rows."""
        unmatched = (matcher for matcher in matchers if matcher not in self.copied_golds)
        self.copied_golds |= {matcher for matcher in unmatched if any(map(matcher.matches_table, tables))}
        self.sorted_golds |= {matcher for matcher in matchers if has_items_sorted_by_label(matcher, tables, lines)}

    def scan_columns(self, table: Table) -> None:
        """Reads each column as a gold. This finds exact copies of golds that are small or of another subtask."""
        id_columns = [column for column in table.columns if are_identifiers(column) and all(column)]
        for task in {Task(task.type) for task in self.tasks}:
            task_type = create_task_type(task)
            candidates = [{"label": column} for column in table.columns if task_type.is_gold_column_candidate(column)]
            if table.names and task_type.has_named_columns:
                candidates.append(dict(zip(table.names, table.columns, strict=True)))
            for candidate in candidates:
                ids = [column for column in id_columns if column is not candidate.get("label")][:MAX_ID_COLUMNS]
                for columns in [candidate | {"id": column} for column in ids] or [candidate]:
                    self.add_golds(list(self.read_golds(format_records(columns), [task])))

    def read_golds(self, content: bytes, tasks: Collection[Task]) -> Iterator[Gold]:
        for task in tasks:
            with suppress(InvalidFile):
                yield read_gold(content, task, limits=self.limits, allow_ambiguous=True)

    def add_golds(self, golds: Sequence[Gold]) -> None:
        """`golds` are alternative parses of the same rows, so ids that one of them finds count for all."""
        ambiguous = {fingerprint for gold in golds for fingerprint in find_ambiguous_fingerprints(gold)}
        fingerprints = {part for gold in golds for part in (*gold.fingerprints, compute_fingerprint(gold))}
        self.fingerprints |= (fingerprints - ambiguous) | {WITH_IDS + fingerprint for fingerprint in ambiguous}


def list_task_variants(task: Task) -> list[Task]:
    """Return column layouts to try: labelled test texts have other columns than the gold, and may lack ids."""
    by_row = replace(task, id_column="none")
    columns = ("", LAST_COLUMN, "1", "2")
    return [task, by_row, *(replace(by_row, value_column=column, value_columns=()) for column in columns)]


def format_records(columns: dict[str, Column]) -> bytes:
    return json.dumps([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]).encode()


def has_items_sorted_by_label(matcher: GoldMatcher, tables: list[Table], lines: Column) -> bool:
    """Whether the rows hold the gold's texts or ids, and their order or the ids' own order follows the labels."""
    gold = matcher.gold
    columns = [*(column for table in tables for column in table.columns), lines]
    columns = [column for column in columns if len(column) >= matcher.window_size]
    tolerance = max(2, ROW_COUNT_TOLERANCE * gold.items)
    aligned = [column for column in columns if abs(len(column) - gold.items) <= tolerance]
    # Training data may be numbered like the gold, so ids that count up identify items only in a table of its size.
    for column in aligned if matcher.has_sequential_ids else columns:
        if gold.ids and len(items := find_items(gold.ids, column)) >= matcher.window_size:
            orders = gold.values[items], gold.values_sorted_by_id
            if any(is_sorted_by_label(gold.task_type, values) for values in orders):
                return True
    if matcher.texts:
        matches = (find_items(matcher.texts, column) for column in columns)
        orderings = (gold.values[items] for items in matches if len(items) >= matcher.window_size)
        return any(is_sorted_by_label(gold.task_type, values) for values in orderings)
    if gold.ids and any(map(has_ids, tables)):  # and they are not the gold's
        return False
    return any(map(is_text_column, aligned)) and is_sorted_by_label(gold.task_type, gold.values)


def has_ids(table: Table) -> bool:
    columns = (column for index, column in enumerate(table.columns) if index == 0 or is_id_name(table.get_name(index)))
    return any(map(are_identifiers, columns))


def find_items(identifiers: Sequence[str], column: Column) -> list[int]:
    """The indices in `identifiers` of the cells of `column`, in row order."""
    index_of = {identifier.strip(): index for index, identifier in enumerate(identifiers)}
    return list(dict.fromkeys(index_of[cell] for cell in column if cell in index_of))


def is_text_column(column: Column) -> bool:
    return 2 * len(set(column)) > len(column) and not matches_majority(NUMBER.fullmatch, column)
