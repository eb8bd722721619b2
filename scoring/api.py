"""Scoring in one call, from paths or from values in memory."""

import io
import json
import os
import zipfile
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import Any

from scoring.errors import InvalidFile, UserError
from scoring.evaluation import Evaluation, evaluate
from scoring.gold import read_gold
from scoring.item_scorers.execution import load_local_scorer
from scoring.predictions import read_predictions
from scoring.readers.column_names import is_id_name
from scoring.readers.label_lists import read_labels
from scoring.task import DEFAULT_LIMITS, Label, Limits, Task, split_names
from scoring.task_types import get_task_type

type Source = str | os.PathLike[str] | bytes | Iterable[Any]


def score(
    gold: Source,
    predictions: Source,
    *,
    type: str = "classification",
    labels: Source = (),
    average_over: Iterable[Any] = (),
    id_column: str | int = "",
    value_column: str | int = "",
    value_columns: Iterable[str | int] = (),
    metrics: Iterable[str] = (),
    options: Mapping[str, Any] | None = None,
    item_scorer: str | os.PathLike[str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Evaluation:
    """Each source is a path, a file's bytes, a sequence of values, a mapping from id to value, or a data frame.

    `item_scorer` is the path of a Python file, which runs in this process.
    """
    if isinstance(labels, str | os.PathLike | bytes):
        declared_labels = read_labels(read_source(labels, limits), limits)
    else:
        declared_labels = tuple(label if isinstance(label, Label) else Label(str(label)) for label in labels)
    averaged_labels = average_over.split(",") if isinstance(average_over, str) else map(str, average_over)
    targets = split_names(value_columns) if isinstance(value_columns, str) else tuple(map(str, value_columns))
    metric_keys = split_names(metrics) if isinstance(metrics, str) else tuple(metrics)
    columns = str(id_column), str(value_column), targets
    scorer = load_local_scorer(item_scorer)
    task = Task(type, declared_labels, tuple(averaged_labels), *columns, metric_keys, options or {}, scorer)
    _validate_order(gold, predictions)
    if get_task_type(type).has_mapping_values:
        gold, predictions = _wrap_values(gold), _wrap_values(predictions)
    parsed_gold = read_gold(read_gold_source(gold, task, limits), task, limits=limits)
    return evaluate(parsed_gold, read_predictions(read_source(predictions, limits), parsed_gold, limits=limits))


def _wrap_values(source: Any) -> Any:
    return {key: {"label": value} for key, value in source.items()} if isinstance(source, Mapping) else source


def _validate_order(gold: Any, predictions: Any) -> None:
    """Values are paired by position, which pandas' users may not expect."""
    if isinstance(gold, Set) or isinstance(predictions, Set):
        raise UserError("A set has no order. Pass a list, or a mapping from id to value.")
    if all(map(_is_paired_by_position, (gold, predictions))) and _is_reordered(gold.index, predictions.index):
        raise UserError("The indexes differ in order. Pass .to_dict() to match by index, or .to_numpy() by position.")


def _is_paired_by_position(source: Any) -> bool:
    """Whether `source` is a series, or a data frame with no id column."""
    return hasattr(source, "iloc") and not any(is_id_name(str(name)) for name in getattr(source, "columns", ()))


def _is_reordered(index: Any, other: Any) -> bool:
    return not index.equals(other) and set(index) == set(other)


def read_gold_source(source: Any, task: Task, limits: Limits = DEFAULT_LIMITS) -> bytes:
    """As `read_source`, but a directory becomes a zip of its files, except hidden ones."""
    if not (isinstance(source, str | os.PathLike) and Path(source).is_dir()):
        return read_source(source, limits)
    if not get_task_type(task.type).has_multifile_gold:
        raise InvalidFile(f"The gold of a {task.type} task is one file, not a directory.", "unreadable file")
    paths = [path for path in Path(source).iterdir() if path.is_file() and not path.name.startswith(".")]
    if not paths:
        raise InvalidFile("The directory has no files. Add one file for each reference.", "empty file")
    if sum(path.stat().st_size for path in paths) > limits.upload_bytes:
        raise InvalidFile(f"The directory's files have more than {limits.upload_bytes:,} bytes.", "too large")
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for path in paths:
            archive.writestr(path.name, path.read_bytes())
    return output.getvalue()


def read_source(source: Any, limits: Limits = DEFAULT_LIMITS) -> bytes:
    """Values in memory become JSON, so that they are read by the same rules as a file."""
    if isinstance(source, bytes):
        return source
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            return file.read(limits.upload_bytes + 1)  # one extra byte detects a file over the limit
    if hasattr(source, "columns"):
        source = source.to_dict("records")
    elif isinstance(source, Mapping):
        source = [
            {"id": key, **(value if isinstance(value, Mapping) else {"label": value})} for key, value in source.items()
        ]
    return json.dumps(source, default=_convert_to_json).encode()


def _convert_to_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Iterable):
        return list(value)
    raise InvalidFile(f"Cannot score a value of type {type(value).__name__}. Use text or numbers.", "unreadable file")
