"""Records of any form, whose item statistics come from an organizer's `score_item`."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from scoring.errors import InvalidFile, UserError
from scoring.item_scorers.driver import MAX_SCORES, SCORE_NAME, Record
from scoring.item_scorers.execution import ItemScorerFailed, call_scorer, raise_failure, sanitize_text
from scoring.lazy_imports import np
from scoring.messages import quote_text
from scoring.metrics import AdditiveMetric, Array, BuiltInMetric, ItemStatistics, Totals
from scoring.metrics.totals import format_signature
from scoring.readers import records as reader
from scoring.readers.nested_json import is_json
from scoring.readers.table import ParseContext, Table, validate_cell_count
from scoring.task import ItemScorer, Limits, Metric, Task
from scoring.task_types.base import GoldSchema, ParsedGold, ParsedPredictions, Values, hash_texts
from scoring.task_types.records import ItemView, ParsedFile, RecordTaskType, build_context
from scoring.task_types.tables import list_sample_ids

_VALUE_NAMES = ("answer", "answers", "label", "labels", "gold", "target", "reference", "references", "value")
_ITEM_COUNT = ":item_count"  # the key of the statistic that is 1 for each item
_MAX_MESSAGE_CHARACTERS = 500


def _read_table(content: bytes, context: ParseContext, limits: Limits) -> Table:
    content = reader.normalize_content(content, limits)
    header_names = [*_VALUE_NAMES, *(name.casefold() for name in reader.split_header(content)[0])]
    table = reader.read_records(content, context, limits, header_names)
    if not (table.names or is_json(content)):
        raise InvalidFile("The first row must be a header with the column names. Add one.", "wrong columns")
    if name := next((name for name, count in Counter(table.names).items() if name and count > 1), None):
        raise InvalidFile(f"The header repeats the column {quote_text(name)}. Write each once.", "wrong columns")
    if table.is_keyed and all(isinstance(value, dict) for value in table.columns[1]):
        ids, values = table.columns[0], list[Any](table.columns[1])
        names = [name for name in dict.fromkeys(name for value in values for name in value) if name != "id"]
        validate_cell_count(len(names) * len(ids))
        columns = [ids, *([value.get(name) for value in values] for name in names)]
        return replace(table, columns=columns, names=["id", *names], is_keyed=False)
    return table if table.names else replace(table, names=["value"])


def _list_records(table: Table) -> list[Record]:
    return [dict(zip(table.names, row, strict=True)) for row in zip(*table.columns, strict=True)]


def _format_fields(record: Record, id_name: str) -> str:
    """The only value of `record` beside its id, or else those fields as JSON."""
    fields = {name: value for name, value in record.items() if name != id_name}
    value = next(iter(fields.values())) if len(fields) == 1 else fields
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _parse_inspection(scorer: ItemScorer, result: Record) -> tuple[ItemScorer, list[str], list[Record]]:
    scores = tuple(Metric(key, key, bool(proportion), bool(is_lower)) for key, proportion, is_lower in result["scores"])
    if not (0 < len(scores) <= MAX_SCORES and all(SCORE_NAME.fullmatch(score.key) for score in scores)):
        raise ValueError("invalid score names")
    flags: dict[str, Any] = {name: bool(result[name]) for name in ("has_validator", "has_formula")}
    return replace(scorer, scores=scores, **flags), list(map(str, result["fields"])), list(map(dict, result["samples"]))


def _is_valid_prediction(scorer: ItemScorer, prediction: Record) -> bool:
    with suppress(ItemScorerFailed):
        return not (scorer.has_validator and call_scorer(scorer, "validate", bool, predictions=[prediction]))
    return False


def _parse_statistics(item_count: int, columns: dict[str, list[float]]) -> ItemStatistics:
    statistics = {name: np.array(column, float).reshape(item_count, 1) for name, column in columns.items()}
    return statistics | {_ITEM_COUNT: np.ones((item_count, 1))}


@lru_cache(maxsize=2)  # each metric of an evaluation asks for the same totals
def _compute_batch(scorer: ItemScorer, totals_json: str, is_resampled: bool) -> Array:
    totals, keys = json.loads(totals_json), [score.key for score in scorer.scores]
    item_counts = totals.pop(_ITEM_COUNT)
    arguments = {"totals": totals, "item_counts": item_counts, "keys": keys, "is_resampled": is_resampled}
    return call_scorer(scorer, "compute", lambda rows: np.array(rows, float).reshape(len(item_counts), -1), **arguments)


def _compute_score(scorer: ItemScorer, index: int, totals: Totals) -> Array:
    item_counts, key = totals[_ITEM_COUNT][..., 0], scorer.scores[index].key
    if not scorer.has_formula:
        if key not in totals:
            raise_failure(scorer, f"score_item did not return {key!r}.")
        return totals[key][..., 0] / item_counts
    totals_json = json.dumps({name: values.ravel().tolist() for name, values in totals.items()})
    return _compute_batch(scorer, totals_json, item_counts.ndim > 0)[:, index].reshape(item_counts.shape)


def _hash_statistics(statistics: ItemStatistics) -> Array:
    """A number for each item, equal for equal statistics even if two runs return different names."""
    names = sorted(statistics)
    weights = 1 + hash_texts(names) / 2.0**64
    return sum(weight * statistics[name][:, 0] for name, weight in zip(names, weights, strict=True))


class ItemScoring(RecordTaskType):
    """Without `task.item_scorer`, it only reads golds, as the leak check does.

    A file's `layout` is the names of its id field and answer field, each empty if unknown.
    """

    title = "Item scorer: records scored by the organizers' Python function"
    metrics = ()  # each scorer has its own
    submission_hint = "Write one record for each item: JSON Lines, or a table with a header."
    bytes_per_character = 40

    def __init__(self, task: Task) -> None:
        has_scores = task.item_scorer and task.item_scorer.scores
        super().__init__(task if has_scores else replace(task, metrics=()))  # validated after `read_gold` finds them
        self.task = task

    @property
    def scorer(self) -> ItemScorer:
        if self.task.item_scorer is None:
            raise UserError("This task has no item scorer. Set item_scorer to a Python file.")
        return self.task.item_scorer

    @property
    def selected_metrics(self) -> tuple[BuiltInMetric, ...]:
        return tuple(map(self._require_metric, self.task.metrics or [score.key for score in self.scorer.scores]))

    def _require_metric(self, key: str) -> BuiltInMetric:
        for index, score in enumerate(self.scorer.scores):
            if score.key == key:
                formula = partial(_compute_score, self.scorer, index)
                return AdditiveMetric(**vars(score), formula=formula, has_call_overhead=self.scorer.has_formula)
        keys = ", ".join(score.key for score in self.scorer.scores)
        raise UserError(f"{self.scorer.name} has no score {key!r}. Choose one of: {keys}.")

    def read_gold(self, content: bytes, limits: Limits, notes: list[str]) -> ParsedGold:
        """A scorer whose `scores` are empty is run on the gold, and the schema's task has the findings."""
        task, context = self.task, build_context(self.task, notes)
        table = _read_table(content, context, limits)
        id_index = reader.find_id_column(table, context)
        id_name, value_name = "" if id_index is None else table.names[id_index], ""
        items = reader.Items(reader.read_ids(table, id_index), _list_records(table))
        if task.item_scorer and not task.item_scorer.scores:
            scorer, fields = self._inspect_scorer(items.values, id_name or "id")
            if id_index is None and not task.id_column:
                reader.validate_positional_gold(table, [task.value_column, *fields, *_VALUE_NAMES])
            # Stored, so that the gold's fingerprint does not change with a corrected scorer.
            context.value_column = task.value_column or next((name for name in fields if name in table.names), "")
            task = replace(task, item_scorer=scorer, value_column=context.value_column)
        if context.value_column or not {*_VALUE_NAMES}.isdisjoint(map(str.casefold, table.names)):
            value_name = table.names[reader.find_value_column(table, context, id_index, _VALUE_NAMES)]
        schema, values, _ = self.build_gold(items, (id_name, value_name))
        return ParsedGold(replace(schema, task=task), values)

    def _inspect_scorer(self, gold: list[Record], id_name: str) -> tuple[ItemScorer, list[str]]:
        convert = partial(_parse_inspection, self.scorer)
        try:
            scorer, fields, samples = call_scorer(self.scorer, "inspect", convert, gold=gold, id_name=id_name)
        except ItemScorerFailed as error:  # only organizers set up a task
            raise UserError(f"The item scorer {self.scorer.name} cannot be used:\n{error.log}") from error
        valid_samples = (sample for sample in samples if _is_valid_prediction(scorer, {id_name: "1"} | sample))
        return replace(scorer, sample=next(map(json.dumps, valid_samples), "")), fields

    def read_predictions(
        self, content: bytes, schema: GoldSchema, limits: Limits, notes: list[str]
    ) -> ParsedPredictions:
        context = build_context(self.task, notes, schema)
        table = _read_table(content, context, limits)
        id_index = reader.find_id_column(table, context)
        rows, id_name = reader.align_rows(table, id_index, context), schema.layout[0] or "id"
        if id_index is not None and id_name not in table.names:
            table = replace(table, names=[*table.names[:id_index], id_name, *table.names[id_index + 1 :]])
        records = _list_records(table)

        def raise_if_invalid(result: tuple[int, str] | None) -> None:
            if result:
                message = sanitize_text(result[1][:_MAX_MESSAGE_CHARACTERS])
                raise InvalidFile(f"{table.format_location(result[0])}: {message}", "invalid prediction")

        if self.scorer.has_validator:
            call_scorer(self.scorer, "validate", raise_if_invalid, predictions=records)
        file = ParsedFile([records[row] for row in rows], schema.ids, (id_name, ""))
        return ParsedPredictions(ItemView(file, np.arange(schema.item_count)))

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        if not self.scorer.sample:
            raise UserError(f"There is no sample, because {self.scorer.name} defines no SAMPLE_PREDICTION.")
        sample = json.loads(self.scorer.sample)
        records = [{schema.layout[0]: item_id} | sample for item_id in list_sample_ids(schema)]
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records or [sample] * schema.item_count)
        return "".join(lines).encode(errors="replace")

    def format_items(self, gold: Values) -> list[str]:
        """Only the answer field, if it is known, so that the leak check finds it without the gold's other fields."""
        id_name, value_name = gold.file.layout
        records = gold.list_values()
        return [_format_fields({value_name: row[value_name]} if value_name else row, id_name) for row in records]

    def compute_file_statistics(self, gold: ParsedFile, predictions: ParsedFile, names: list[str]) -> ItemStatistics:
        convert = partial(_parse_statistics, len(gold.values))
        return call_scorer(self.scorer, "score", convert, gold=gold.values, predictions=predictions.values)

    def compute_item_statistics(
        self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]
    ) -> ItemStatistics:
        compute = partial(self.compute_file_statistics, gold.file, predictions.file, [])
        return {name: values[gold.rows] for name, values in predictions.file.compute_once(gold.file, compute).items()}

    def get_grouping_columns(self, gold: Values, predictions: Values, metric: BuiltInMetric) -> list[Array]:
        statistics = self.compute_item_statistics(gold, predictions, [metric])
        return [_hash_statistics(statistics) if self.scorer.has_formula else statistics[metric.key][:, 0]]

    def compute_item_errors(self, gold: Values, predictions: Values) -> Array:
        """A prediction is correct if it has the statistics of the gold itself, or else the gold's text."""
        metric = self.get_metric()

        def score_gold() -> Array | None:
            all_items = ItemView(gold.file, np.arange(len(gold.file.values)))
            with suppress(ItemScorerFailed, KeyError):  # the gold may lack the form of a prediction
                return self.get_grouping_columns(all_items, all_items, metric)[0]
            return None

        if (expected := gold.file.compute_once("self-scored", score_gold)) is None:
            return super().compute_item_errors(gold, predictions)
        return (self.get_grouping_columns(gold, predictions, metric)[0] != expected[gold.rows]).astype(float)

    def build_signature(self, gold: Values, metrics: Sequence[BuiltInMetric]) -> str:
        return format_signature(item_scorer=hashlib.sha256(self.scorer.source.encode()).hexdigest()[:12])

    def explain_undefined_score(self, metric: BuiltInMetric) -> str:
        return "its statistics are too large to sum"
