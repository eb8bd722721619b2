"""Label lists: one label a line, optionally followed by its symbol and name."""

import re
from collections import Counter

from scoring.errors import InvalidFile
from scoring.messages import format_examples
from scoring.readers.archives import unpack_file
from scoring.readers.column_names import is_auxiliary_name
from scoring.readers.formats import read_table
from scoring.readers.table import ParseContext, Table
from scoring.task import DEFAULT_LIMITS, Label, Limits

_FIELD_INDICES = {"id": 0, "index": 0, "label": 0, "labels": 0, "symbol": 1, "emoji": 1, "name": 2, "description": 2}


def read_labels(content: bytes, limits: Limits = DEFAULT_LIMITS) -> tuple[Label, ...]:
    context = ParseContext(bool, allows_any_label=True, is_labels_file=True, item_count=1000)
    table = read_table(unpack_file(content, limits, context.notes), context, limits).drop_empty_rows()
    if len(table) == 1 and not table.names:  # all labels on one line
        table = Table([[cell for (cell,) in table.columns]], [table.line_numbers[0]] * len(table.columns))
    table = _select_label_fields(table)
    if len(table.columns) > 3:
        raise InvalidFile("A label list has at most three columns: label, symbol and name.", "wrong columns")
    labels = tuple(_create_label(*row) for row in zip(*table.columns, strict=True))
    if empty_rows := [row for row, label in enumerate(labels) if not label.id]:
        raise InvalidFile(
            f"{table.format_location(empty_rows[0])} has no label in its first column. Add one.", "missing value"
        )
    if duplicates := [text for text, count in Counter(label.id for label in labels).items() if count > 1]:
        raise InvalidFile(
            f"The label list repeats {format_examples(duplicates)}. List each label once.", "repeated label"
        )
    return labels


def _select_label_fields(table: Table) -> Table:
    if table.has_positional_columns and len(table.names) > 1 and not table.names[0] and table.columns[0][0] == "1":
        return table.select_columns(range(1, len(table.columns)))  # drop R's row numbers, which are not label ids
    field_columns = [
        column for column, name in enumerate(table.names) if not column or name.casefold() in _FIELD_INDICES
    ]
    if len(field_columns) > 1 or (field_columns and all(map(is_auxiliary_name, table.names[1:]))):
        table = table.select_columns(field_columns)  # drop counts and comments
    fields = [_FIELD_INDICES.get(name.casefold(), -1) for name in table.names]
    if -1 in fields or len(set(fields)) < len(table.columns):
        return table
    return table.select_columns(sorted(range(len(fields)), key=fields.__getitem__))


def _create_label(id_: str, second: str = "", third: str = "") -> Label:
    if not third and re.search(r"[^\W\d_]{2}", second):  # a word after the id is a name
        return Label(id_, name=second)
    return Label(id_, second, third)
