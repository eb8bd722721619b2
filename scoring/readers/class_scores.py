"""Tables with a probability, a logit or a one-hot value for each class, reduced to a column of labels."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from scoring.errors import InvalidFile
from scoring.lazy_imports import np
from scoring.messages import format_examples, quote_text
from scoring.readers.column_names import is_auxiliary_name, is_id_name, is_prediction_name
from scoring.readers.formats import read_table
from scoring.readers.ids import get_natural_sort_key
from scoring.readers.json_records import ObjectCell, parse_label_scores
from scoring.readers.label_matching import NUMBER, LabelMatcher
from scoring.readers.nested_json import parse_list
from scoring.readers.table import (
    BOOLEAN_LITERALS,
    LIST_SEPARATOR,
    Column,
    ParseContext,
    Table,
    matches_majority,
    validate_cell_count,
)
from scoring.task import Limits

type Array = Any  # of NumPy, which the web process does not load

SUM_TOLERANCE = 0.02  # allows for rounded probabilities
CLASS_AFFIX = re.compile(
    r"^((p|prob|proba|probability|logit|class|score|is)[_ :])+|[_ ](prob|proba|probability|logit|score)$"
)
_HIGHEST_SCORE_NOTE = "The file has a number for each class. Took the class with the highest in each row."
_LABEL_AFFIX = re.compile(r"^(label|pred|prediction)_")
_ELEMENT_SEPARATOR = re.compile(rf"[\s,{LIST_SEPARATOR}]+")


class ClassScores(NamedTuple):
    table: Table
    id_columns: list[int]
    labels: Sequence[str]
    scores: Array  # of shape (rows, labels)


def read_class_scores(content: bytes, context: ParseContext, limits: Limits, matcher: LabelMatcher) -> Table | None:
    """The ids and each row's labels by descending score, or None if the file has another form.

    Unless `context.allows_lists`, only the first label is kept. A gold's scores must add up to 1.
    """
    numeric_context = ParseContext(
        _is_score,
        is_numeric=True,
        item_count=context.item_count,
        id_index=context.id_index,
        id_column=context.id_column,
    )
    try:
        table = _restore_header(read_table(content, numeric_context, limits).drop_empty_rows(), context, matcher)
    except InvalidFile:
        return None
    notes = numeric_context.notes
    result = _find_named_columns(table, context, matcher) or _find_objects(table, context, matcher)
    if not result and context.item_count is not None:
        result = _find_unnamed_scores(table, context, matcher, notes)
    if not result or (context.item_count is None and not _is_distribution(result.scores)):
        return None
    if context.allows_lists and _can_be_binary_ranking(result):
        return None
    context.notes += [*notes, _HIGHEST_SCORE_NOTE]
    labels = _rank_labels(result, is_full_ranking=context.allows_lists)
    names = [*map(table.get_name, result.id_columns), "label"] if table.names or not result.id_columns else []
    return replace(table, columns=[*(table.columns[column] for column in result.id_columns), labels], names=names)


def reduce_score_matrix(
    arrays: dict[str, Array], labels: list[str], notes: list[str], *, is_full_ranking: bool
) -> dict[str, Array]:
    """Replace a matrix with a column for each class by its labels, which avoids converting the numbers to text."""
    names = list(filter(is_prediction_name, arrays)) or [name for name in arrays if not (name and is_id_name(name))]
    if len(names) != 1 or (scores := arrays[names[0]]).shape[1:] != (len(labels),) or scores.dtype.kind not in "iuf":
        return arrays
    # Two columns of 0 and 1 may be a ranking. The general reader reports invalid numbers.
    is_binary_one_hot = len(labels) == 2 and np.isin(scores, (0, 1)).all()
    if not scores.size or is_binary_one_hot or not (scores < np.inf).all() or not _can_be_class_scores(scores):
        return arrays
    _validate_label_order(labels, notes)
    notes.append(_HIGHEST_SCORE_NOTE)
    result = ClassScores(Table([], range(1, len(scores) + 1), row_noun="Item"), [], labels, scores.astype(float))
    other_arrays = {name: array for name, array in arrays.items() if name != names[0]}
    return other_arrays | {"prediction": np.array(_rank_labels(result, is_full_ranking=is_full_ranking), object)}


def validate_not_one_hot(table: Table, matcher: LabelMatcher) -> None:
    """With the labels 0 and 1, a one-hot row spells the reverse of its ranking."""
    if matcher.index_by_id.keys() == {"0", "1"} == {_find_label(name, matcher) for name in table.names}:
        raise InvalidFile(
            f"The columns {format_examples(table.names)} could hold a ranking or a 0 or 1 for each class. "
            "Name the columns of a ranking label_1 and label_2, or write only the first label.",
            "ambiguous file",
        )


def _can_be_binary_ranking(result: ClassScores) -> bool:
    """Names such as `class_0` denote classes, while `0` and `label_0` may also denote ranks."""
    has_class_names = any(CLASS_AFFIX.search(name.casefold()) for name in result.table.names)
    return set(result.labels) == {"0", "1"} and not has_class_names and bool(np.isin(result.scores, (0, 1)).all())


def _is_distribution(scores: Array) -> bool:
    return bool((abs(scores.sum(1) - 1) <= SUM_TOLERANCE).all())


def _can_be_class_scores(scores: Array) -> bool:
    """Whole numbers may be ids or labels, as may a label beside its confidence or the halves of a decimal comma."""
    return _is_distribution(scores) or bool((scores != np.floor(scores)).any(0).all())


def _validate_label_order(labels: list[str], notes: list[str]) -> None:
    if labels != sorted(labels, key=get_natural_sort_key):
        raise InvalidFile(
            f"The numbers could follow the label list ({format_examples(labels, 10)}) or the sorted labels. "
            "Name each class's column in a header, or write the labels.",
            "ambiguous file",
        )
    notes.append(f"Read the numbers in the labels' order: {format_examples(labels, 10)}.")


def _is_score(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower() in BOOLEAN_LITERALS or cell.startswith(("[", "{"))


def _find_label(name: str, matcher: LabelMatcher) -> str | None:
    bare_name = CLASS_AFFIX.sub("", name.casefold())
    for spelling in (name, bare_name, _LABEL_AFFIX.sub("", bare_name)):
        if len(matches := matcher.find_matches(spelling)) == 1:
            return matcher.labels[next(iter(matches))].id
    return None


def _restore_header(table: Table, context: ParseContext, matcher: LabelMatcher) -> Table:
    """A header of numeric labels, such as pandas' `0,1,2`, was read as a row of scores."""
    first_row = [column[0] for column in table.columns]
    has_extra_row = context.item_count in (None, len(table) - 1) and len(table) > 1
    if table.names or not has_extra_row or not matcher.labels or not set(matcher.index_by_id) <= set(first_row):
        return table
    columns: list[Column] = [column[1:] for column in table.columns]
    return replace(table, columns=columns, line_numbers=table.line_numbers[1:], names=first_row)


def _list_id_columns(table: Table, context: ParseContext, score_columns: Sequence[int]) -> list[int]:
    return [
        column
        for column in range(len(table.columns))
        if column not in score_columns and (not column or _is_id_column(table.get_name(column), context))
    ]


def _is_id_column(name: str, context: ParseContext) -> bool:
    return is_id_name(name) or (bool(name) and name.casefold() == context.id_column.casefold())


def _find_named_columns(table: Table, context: ParseContext, matcher: LabelMatcher) -> ClassScores | None:
    numeric_columns = [
        column
        for column, name in enumerate(table.names)
        if name and not _is_id_column(name, context) and matches_majority(_is_number, table.columns[column])
    ]
    if matcher.labels:
        labels = {column: label for column in numeric_columns if (label := _find_label(table.names[column], matcher))}
    else:
        labels = {column: table.names[column] for column in numeric_columns}
    other_names = [name for column, name in enumerate(table.names) if column not in labels]
    if len(labels) < 2 or any(is_prediction_name(name) and not is_auxiliary_name(name) for name in other_names):
        return None  # an error in an explicit prediction must be reported
    if matcher.labels and sorted(labels.values()) != sorted(matcher.index_by_id):
        missing = [label for label in matcher.index_by_id if label not in labels.values()]
        cause = f"There is no column for {format_examples(missing)}" if missing else "A class has two columns"
        raise InvalidFile(f"{cause}. Give each class one column, or write the labels.", "wrong columns")
    labels |= _find_unlisted_classes(table, context, numeric_columns, labels)
    if ignored_names := [table.names[column] for column in numeric_columns if column and column not in labels]:
        context.notes.append(f"Ignored the columns {format_examples(ignored_names)}.")
    scores = _parse_scores(table, [table.columns[column] for column in labels])
    return ClassScores(table, _list_id_columns(table, context, list(labels)), list(labels.values()), scores)


def _find_unlisted_classes(
    table: Table, context: ParseContext, numeric_columns: list[int], labels: dict[int, str]
) -> dict[int, str]:
    """The columns of the unscored label and of other classes that share the probability, since they may be highest."""
    names = {column: CLASS_AFFIX.sub("", table.names[column]) for column in numeric_columns if column not in labels}
    names = {column: name for column, name in names.items() if not is_auxiliary_name(name)}
    with suppress(InvalidFile):
        if names and _is_distribution(_parse_scores(table, [table.columns[column] for column in labels | names])):
            return names
    return {column: name for column, name in names.items() if context.is_value(name)}


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower() in BOOLEAN_LITERALS


def _parse_object(cell: str) -> dict[str, Any]:
    """The score of each label in a JSON object, or in a text cell that spells one. Empty for any other cell."""
    with suppress(ValueError):
        return parse_label_scores(cell.value if isinstance(cell, ObjectCell) else parse_list(cell))
    return {}


def _find_objects(table: Table, context: ParseContext, matcher: LabelMatcher) -> ClassScores | None:
    """A label that a row omits, as in a pipeline's top k, ranks last."""
    column = next((index for index, cells in enumerate(table.columns) if _parse_object(cells[0])), None)
    if column is None:
        return None
    rows = list(map(_parse_object, table.columns[column]))
    names = dict.fromkeys(name for row in rows for name in row)
    labels = [_find_label(name, matcher) or name for name in names]
    validate_cell_count(len(rows) * len(labels))
    if not all(rows):
        raise InvalidFile(f"{table.format_location(rows.index({}))} has no label with a score.", "missing value")
    scores = _parse_scores(table, [[str(row.get(name, "-inf")) for row in rows] for name in names])
    if context.item_count is None and set(map(len, rows)) == {1}:
        scores = np.isfinite(scores).astype(float)
    return ClassScores(table, _list_id_columns(table, context, [column]), labels, scores)


def _find_unnamed_scores(
    table: Table, context: ParseContext, matcher: LabelMatcher, notes: list[str]
) -> ClassScores | None:
    """A list in the last column, or the last columns of a table without a header."""
    labels, width = list(matcher.index_by_id), len(table.columns)
    lists = (_ELEMENT_SEPARATOR.split(cell.strip("[] ")) for cell in table.columns[-1])
    columns: list[Column]
    if len(labels) > 1 and len(_ELEMENT_SEPARATOR.split(table.columns[-1][0].strip("[] "))) == len(labels):
        rows = list(lists)
        if set(map(len, rows)) != {len(labels)} or not re.search(rf"[\[ {LIST_SEPARATOR}]", table.columns[-1][0]):
            return None
        score_columns, columns = [width - 1], list(zip(*rows, strict=True))
    elif not table.names and len(labels) > 1 and width - len(labels) in (0, 1):
        score_columns, columns = list(range(width - len(labels), width)), table.columns[-len(labels) :]
    else:
        return None
    if not all(matches_majority(_is_number, cells) for cells in columns):
        return None
    scores = _parse_scores(table, columns)
    if not _can_be_class_scores(scores):
        return None
    _validate_label_order(labels, notes)
    return ClassScores(table, _list_id_columns(table, context, score_columns), labels, scores)


def _parse_scores(table: Table, columns: Sequence[Column]) -> Array:
    scores = np.empty((len(table), len(columns)))
    for index, cells in enumerate(columns):
        try:
            scores[:, index] = np.fromiter(map(float, cells), float, len(cells))
        except ValueError:
            scores[:, index] = list(map(_parse_score, cells))
    if (is_invalid := np.isnan(scores) | np.isposinf(scores)).any():  # -inf is the logarithm of 0
        row, index = np.argwhere(is_invalid)[0].tolist()
        raise InvalidFile(
            f"{table.format_location(row)}: {quote_text(columns[index][row])} is not a number. Give each class one.",
            "invalid number",
        )
    return scores


def _parse_score(cell: str) -> float:
    with suppress(ValueError):
        return float(BOOLEAN_LITERALS.get(cell.lower(), cell.replace(",", ".")))
    return float("nan")


def _rank_labels(result: ClassScores, *, is_full_ranking: bool) -> list[str]:
    """Ties below the first label leave the ranking undefined, so then only the first label is returned."""
    order = np.argsort(-result.scores, axis=1, kind="stable")
    ranked_scores = np.take_along_axis(result.scores, order, axis=1)
    is_tied = ranked_scores[:, 1:] == ranked_scores[:, :-1]
    if is_tied[:, :1].any():
        row = int(is_tied[:, 0].argmax())
        first, second = (quote_text(result.labels[index]) for index in order[row, :2])
        raise InvalidFile(
            f"{result.table.format_location(row)}: {first} and {second} tie for the highest number. "
            "Write the label that you predict, or give more digits.",
            "ambiguous file",
        )
    if not is_full_ranking or is_tied.any():
        order = order[:, :1]
    return [LIST_SEPARATOR.join(map(result.labels.__getitem__, row)) for row in order.tolist()]


def find_top_columns(table: Table, class_count: int) -> list[Array]:
    """For leak detection: each row's highest among the first, and among the last, `class_count` numeric columns."""
    columns = [cells for cells in table.columns if matches_majority(_is_number, cells)]
    if not 1 < class_count <= len(columns):
        return []
    scores = np.nan_to_num([list(map(_parse_score, cells)) for cells in columns])
    starts = {0, min(1, len(columns) - class_count), len(columns) - class_count}
    return [scores[start : start + class_count].argmax(0) for start in starts]
