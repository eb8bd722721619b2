"""Gold classes, and predicted probabilities of the positive class or of each class."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoring.errors import InvalidFile
from scoring.messages import format_count, format_examples, quote_text
from scoring.readers.class_scores import CLASS_AFFIX, SUM_TOLERANCE
from scoring.readers.column_names import is_id_name
from scoring.readers.ids import get_natural_sort_key, normalize_id
from scoring.readers.json_records import parse_label_scores
from scoring.readers.label_matching import NUMBER
from scoring.readers.nested_json import parse_list
from scoring.readers.numeric_tables import read_numeric_table
from scoring.readers.records import (
    Items,
    align_rows,
    convert_cells,
    find_id_column,
    find_value_column,
    normalize_content,
    read_records,
    select_values,
)
from scoring.readers.table import BOOLEAN_LITERALS, ParseContext, Table, validate_cell_count
from scoring.task import DEFAULT_LIMITS, Limits

MAX_CLASS_COUNT = 1000
_GOLD_NAMES = ("label", "target", "class", "gold", "truth", "y", "value", "same")
_PREDICTION_NAMES = ("probability", "score", "scores", "value", *_GOLD_NAMES)
_PROBABILITY_NAME = re.compile(
    r"(^|[_ ])prob(s|a|ability|abilities)?$", re.IGNORECASE
)  # preferred to a predicted label


def read_gold(
    content: bytes,
    context: ParseContext,
    limits: Limits = DEFAULT_LIMITS,
    classes: Sequence[str] = (),
    is_unscored: Callable[[str], bool] = lambda cell: False,
) -> tuple[Items[NDArray[np.intp]], tuple[str, ...]]:
    """Each item's class index (-1 if unscored), and the declared or sorted classes. Of two, the second is positive."""
    table = read_records(
        normalize_content(content, limits), replace(context, is_value=bool, allows_any_label=True), limits
    )

    def parse_cell(cell: Any) -> str:
        return "" if is_unscored(str(cell).strip()) else _parse_class(cell, classes)

    items = select_values(table, context, _GOLD_NAMES, parse_cell, "unknown label")
    labels = set(items.values) - {""}
    if not classes and all(label.lower() in BOOLEAN_LITERALS for label in labels):
        classes, indices = ("0", "1"), {label: int(BOOLEAN_LITERALS[label.lower()]) for label in labels}
    else:
        classes = classes or sorted(labels, key=get_class_sort_key)
        indices = {label: index for index, label in enumerate(classes)}
        if len(classes) == 2:
            context.notes.append(f"The positive class is {quote_text(classes[1])}.")
    if len({indices[label] for label in labels}) < 2 or len(classes) > MAX_CLASS_COUNT:
        raise InvalidFile(f"The gold needs from 2 to {MAX_CLASS_COUNT:,} different classes.", "wrong columns")
    return Items(items.ids, np.array([indices.get(label, -1) for label in items.values])), tuple(classes)


def get_class_sort_key(label: str) -> tuple[bool, str, str]:
    return not label.startswith("-"), get_natural_sort_key(label), label


def _parse_class(cell: Any, classes: Sequence[str]) -> str:
    if isinstance(cell, dict) and cell.keys() == {"label", "score"}:
        cell = cell["label"]
    if cell is None or cell != cell or isinstance(cell, list | dict) or not (label := str(cell).strip()):
        raise ValueError("expected one class, such as 0 or 1.")
    label = str(cell).lower() if isinstance(cell, bool) else label if label in classes else normalize_id(label)
    if label not in classes and set(classes) == {"0", "1"} and label.lower() in BOOLEAN_LITERALS:
        return str(int(BOOLEAN_LITERALS[label.lower()]))
    if classes and label not in classes:
        raise ValueError(f"{quote_text(label)} is not one of the classes {format_examples(classes, 10)}.")
    return label


def read_predictions(
    content: bytes, classes: Sequence[str], context: ParseContext, limits: Limits = DEFAULT_LIMITS
) -> NDArray[np.float64]:
    """Shape (item_count, class_count), or (item_count, 1) for the positive one of two classes."""
    context = replace(context, is_value=lambda cell: bool(NUMBER.fullmatch(cell.strip("[]"))), is_numeric=True)
    content = normalize_content(content, limits)
    table = read_numeric_table(content, context) or read_records(content, context, limits)
    validate_cell_count(len(table) * len(classes))
    id_column = find_id_column(table, context)
    if not table.names and context.id_index is None and len(table.columns) == len(classes) > 2:
        id_column = None
    if indices := _find_class_columns(table, id_column, classes):
        probabilities = np.hstack([_read_column(table, index, ()) for index in indices])
    else:
        named = [index for index, name in enumerate(table.names) if _PROBABILITY_NAME.search(name)]
        index = named[0] if len(named) == 1 else find_value_column(table, context, id_column, _PREDICTION_NAMES)
        probabilities = _read_column(table, index, classes)
        if probabilities.shape[1] == 1 and len(classes) == 2:
            _validate_not_confidence(table, probabilities[:, 0], classes)
    _validate_probabilities(table, probabilities, classes)
    if (rows := align_rows(table, id_column, context)) != range(len(table)):
        probabilities = probabilities[rows]
    return probabilities[:, -1:] if len(classes) == 2 else probabilities


def _validate_not_confidence(table: Table, probabilities: NDArray[np.float64], classes: Sequence[str]) -> None:
    """A classifier's pipeline writes a predicted label with the probability of that label, which is at least 0.5."""
    columns = (column for name, column in zip(table.names, table.columns, strict=False) if not is_id_name(name))
    if probabilities.min() >= 0.5 and any(_has_classes(set(map(str, column)), classes) for column in columns):
        raise InvalidFile(
            "Every number is at least 0.5, so it seems to be the probability of the predicted label. "
            f"Write only the probability of the class {quote_text(classes[1])}, without the label column.",
            "ambiguous file",
        )


def _has_classes(names: set[str], classes: Sequence[str]) -> bool:
    return {_normalize_class(name).removeprefix("label_") for name in names} == set(map(_normalize_class, classes))


def _normalize_class(name: str) -> str:
    name = CLASS_AFFIX.sub("", name.casefold())
    return {"false": "0", "true": "1"}.get(name, name)


def _find_class_columns(table: Table, id_column: int | None, classes: Sequence[str]) -> list[int]:
    candidates = [index for index in range(len(table.columns)) if index != id_column]
    if not table.names:
        return candidates if len(candidates) == len(classes) else []
    columns = {_normalize_class(table.get_name(index)): index for index in candidates}
    indices = [columns.get(name) for name in map(_normalize_class, classes)]
    matched_indices = [index for index in indices if index is not None]
    if len(set(matched_indices)) == len(classes) or (len(classes) == 2 and indices[0] is None):
        return matched_indices
    if matched_indices:
        missing = [name for name, index in zip(classes, indices, strict=True) if index is None]
        raise InvalidFile(f"There is no column for the classes {format_examples(missing)}. Add them.", "wrong columns")
    return []


def _read_column(table: Table, index: int, classes: Sequence[str]) -> NDArray[np.float64]:
    cells: Any = table.columns[index]
    if isinstance(cells, np.ndarray):
        return cells[:, None]
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(cells[0], str) or "_" not in "".join(cells):  # float() accepts 0_1
            return np.fromiter(map(float, cells), float, len(cells))[:, None]
    rows = convert_cells(table, index, lambda cell: _parse_probabilities(cell, classes), "invalid number")
    for row_index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise InvalidFile(
                f"{table.format_location(row_index)} has {format_count(len(row), 'number')}, unlike the first row.",
                "wrong columns",
            )
    return np.array(rows, float)


def _parse_probabilities(cell: Any, classes: Sequence[str]) -> list[float]:
    values = parse_list(cell)
    if isinstance(values, list) and len(values) == len(classes) and (label_scores := parse_label_scores(values)):
        values = {name.casefold().removeprefix("label_"): score for name, score in label_scores.items()}
    if isinstance(values, dict) and classes:
        values = {_normalize_class(name): value for name, value in values.items()}
        if set(values) != set(names := list(map(_normalize_class, classes))):
            raise ValueError(f"expected one probability for each of the classes {format_examples(classes, 10)}.")
        values = [values[name] for name in names]
    texts = list(map(str, values if isinstance(values, list) else [values]))
    if not all(map(NUMBER.fullmatch, texts)):
        raise ValueError(f"{quote_text(str(cell))} is not a probability. Write a number from 0 to 1.")
    return [float(text.replace(",", ".")) for text in texts]


def _validate_probabilities(table: Table, probabilities: NDArray[np.float64], classes: Sequence[str]) -> None:
    width = probabilities.shape[1]
    if width != len(classes) and (width, len(classes)) != (1, 2):
        raise InvalidFile(
            f"{table.format_location(0)} has {format_count(width, 'number')}. "
            f"Write one probability for each of the classes {format_examples(classes, 10)}.",
            "wrong columns",
        )
    if not (is_valid := (probabilities >= 0) & (probabilities <= 1)).all():
        row, column = np.argwhere(~is_valid)[0].tolist()
        raise InvalidFile(
            f"{table.format_location(row)}: {probabilities[row, column]} is not a probability. "
            "Write a number from 0 to 1.",
            "invalid number",
        )
    if width > 1 and (is_invalid := abs((sums := probabilities.sum(1)) - 1) > SUM_TOLERANCE).any():
        row = int(is_invalid.argmax())
        raise InvalidFile(
            f"{table.format_location(row)}: the probabilities add up to {sums[row]:.4g}, not 1.", "invalid number"
        )
