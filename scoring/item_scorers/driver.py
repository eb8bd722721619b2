"""Loads an item scorer and handles one JSON request. It is also the sandbox's script, so it imports no `scoring`."""

import json
import linecache
import math
import re
import sys
import traceback
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

type Record = dict[str, Any]

MAX_SCORES = 50
MAX_STATISTIC_VALUES = 5_000_000  # items times statistics
SCORE_NAME = re.compile(r"\w[\w@.+-]{0,49}")
OMITTED_PREFIX = ":omitted:"  # of the statistic that is 1 for each item that omits the named statistic
PLACEHOLDERS: tuple[Any, ...] = ("0", 0, "your answer", [], {})


class TrackedRecord(dict[str, Any]):
    """Adds each key that is read to `read_keys`."""

    def __init__(self, record: Record, read_keys: dict[str, None]) -> None:
        super().__init__(record)
        self.read_keys = read_keys

    def __getitem__(self, key: str) -> Any:
        self.read_keys[key] = None
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default


class Totals(dict[str, float]):
    """The sums over a subset of the items. A statistic that they all omit is not a key, but reads as 0."""

    def __init__(self, sums: dict[str, float], item_count: float) -> None:
        self.omitted_names = {name for name in sums if sums.get(OMITTED_PREFIX + name) == item_count}
        names = (name for name in sums if name not in self.omitted_names and not name.startswith(OMITTED_PREFIX))
        super().__init__((name, sums[name]) for name in names)

    def __missing__(self, name: str) -> float:
        if name in self.omitted_names:
            return 0.0
        raise KeyError(name)


def load_module(name: str, source: str) -> ModuleType:
    module = sys.modules["item_scorer"] = ModuleType("item_scorer")  # dataclasses look up their module
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)  # for tracebacks
    exec(compile(source, name, "exec"), vars(module))
    if not callable(getattr(module, "score_item", None)):
        raise TypeError("The file must define score_item(gold, prediction).")
    return module


def convert_result(result: Any, function_name: str) -> dict[str, float]:
    if not (result and isinstance(result, dict | Mapping)):
        raise TypeError(f"{function_name} must return a non-empty dict of numbers, not {result!r:.200}.")
    for name, value in result.items():
        if not (isinstance(name, str) and hasattr(value, "__float__")) or isinstance(value, str):
            raise TypeError(f"{function_name} must map strings to numbers, not {name!r} to {value!r:.200}.")
        if not math.isfinite(value):
            raise ArithmeticError(f"{function_name} returned {value} for {name!r}, which is not a finite number.")
    return {name: float(value) for name, value in result.items()}


def find_invalid_prediction(module: ModuleType, predictions: list[Record]) -> tuple[int, str] | None:
    """The index of the first invalid prediction, and the message for the team."""
    for index, prediction in enumerate(predictions):
        try:
            module.validate_prediction(prediction)
        except ValueError as error:
            return index, str(error) or "The prediction is not valid."
        except KeyError as error:
            return index, f"The field {error} is missing."
        except TypeError, AttributeError:
            return index, "A value is missing or has the wrong type, such as a number in place of text."
    return None


def score_items(module: ModuleType, gold: list[Record], predictions: Iterable[Record]) -> dict[str, list[float]]:
    """A column for each statistic. With `compute_scores`, an item may omit statistics, which are then 0."""
    columns: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(gold))
    omissions: dict[str, list[float]] = defaultdict(lambda: [1] * len(gold))
    is_mean = not hasattr(module, "compute_scores")
    for index, pair in enumerate(zip(gold, predictions, strict=True)):
        try:
            statistics = convert_result(module.score_item(*pair), "score_item")
            if is_mean and index and statistics.keys() != columns.keys():
                raise ValueError(f"score_item returned {list(statistics)}, but {list(columns)} for the first item.")
        except Exception as error:
            error.add_note(f"Raised for item {index + 1} of the gold.")
            raise
        for name, value in statistics.items():
            columns[name][index], omissions[name][index] = value, 0
        if len(columns) * len(gold) > MAX_STATISTIC_VALUES:
            raise ValueError(f"The item count times the number of statistics exceeds {MAX_STATISTIC_VALUES:,}.")
    return columns | {OMITTED_PREFIX + name: column for name, column in omissions.items() if any(column)}


def compute_batch(
    module: ModuleType, totals: dict[str, list[float]], item_counts: list[float], keys: list[str], is_resampled: bool
) -> list[list[float]]:
    """The scores `keys` for each row of `totals`. A resample on which the arithmetic fails has NaN scores."""
    rows = []
    for item_count, *values in zip(item_counts, *totals.values(), strict=True):
        try:
            result = module.compute_scores(
                Totals(dict(zip(totals, values, strict=True)), item_count), round(item_count)
            )
            scores = convert_result(result, "compute_scores")
        except ArithmeticError, ValueError:
            if not is_resampled:
                raise
            scores = {}
        if not is_resampled and (missing_keys := [key for key in keys if key not in scores]):
            raise ValueError(f"compute_scores did not return {missing_keys}.")
        rows.append([scores.get(key, math.nan) for key in keys])
    return rows


def compute_trial_scores(module: ModuleType, gold: list[Record], predictions: Iterable[Record]) -> dict[str, float]:
    totals = Totals({name: sum(column) for name, column in score_items(module, gold, predictions).items()}, len(gold))
    has_formula = hasattr(module, "compute_scores")
    return convert_result(module.compute_scores(totals, len(gold)), "compute_scores") if has_formula else totals


def list_samples(module: ModuleType, gold: list[Record], id_name: str, fields: list[str]) -> list[Record]:
    """The records of placeholders in `fields` that can be scored for every item."""
    samples = []
    for placeholder in PLACEHOLDERS:
        sample = dict.fromkeys(fields, placeholder)
        with suppress(Exception):
            compute_trial_scores(module, gold, ({id_name: record.get(id_name)} | sample for record in gold))
            samples.append(sample)
    return samples


def inspect_module(module: ModuleType, gold: list[Record], id_name: str) -> Record:
    """Score `SAMPLE_PREDICTION`, or else the gold itself, to find the score names and the fields of a prediction."""
    sample, read_keys = getattr(module, "SAMPLE_PREDICTION", None), dict[str, None]()
    predictions = ({id_name: record.get(id_name)} | sample if sample else record for record in gold)
    try:
        keys = list(compute_trial_scores(module, gold, (TrackedRecord(record, read_keys) for record in predictions)))
    except Exception as error:
        if not sample:
            error.add_note("The gold was scored against itself. If predictions differ in form, set SAMPLE_PREDICTION.")
        raise
    if len(keys) > MAX_SCORES or not all(map(SCORE_NAME.fullmatch, keys)):
        raise ValueError(f"Return at most {MAX_SCORES} scores, named with 1 to 50 letters, digits and _@.+-: {keys}.")
    lower_keys, proportion_keys = getattr(module, "LOWER_IS_BETTER", ()), getattr(module, "PROPORTIONS", ())
    if not all(key in keys for key in (*lower_keys, *proportion_keys)):
        raise ValueError(f"LOWER_IS_BETTER and PROPORTIONS must be lists of score names, from {keys}.")
    fields = [name for name in read_keys if name != id_name and name in gold[0]]
    sample_fields = fields or [name for name in gold[0] if name != id_name]
    return {
        "scores": [[key, key in proportion_keys, key in lower_keys] for key in keys],
        "fields": fields,
        "samples": [sample] if sample else list_samples(module, gold, id_name, sample_fields),
        "has_validator": hasattr(module, "validate_prediction"),
        "has_formula": hasattr(module, "compute_scores"),
    }


ACTIONS: dict[str, Any] = {
    "inspect": inspect_module,
    "validate": find_invalid_prediction,
    "score": score_items,
    "compute": compute_batch,
}


def handle_request(content: bytes) -> bytes:
    """The response has either `result`, or `error` with the traceback's frames in the scorer's file."""
    request = json.loads(content)
    try:
        with redirect_stdout(sys.stderr):  # standard output may be the command line's JSON
            result = ACTIONS[request["action"]](load_module(request["name"], request["source"]), **request["arguments"])
        return json.dumps({"result": result}).encode()
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == request["name"]]
        lines = traceback.format_list([frame[:] for frame in frames[-20:]]) + traceback.format_exception_only(error)
        return json.dumps({"error": "".join(lines).rstrip()}).encode()


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(handle_request(Path(sys.argv[1]).read_bytes()))
