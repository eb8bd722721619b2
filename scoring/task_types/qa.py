"""A short answer to each question. An unanswerable question has no reference."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from scoring.lazy_imports import LazyModule
from scoring.metrics import BuiltInMetric, ItemStatistics
from scoring.readers import qa as reader
from scoring.task import Metric
from scoring.task_types.base import Confidence, GoldReader, GoldSchema, ReportSection, Values
from scoring.task_types.records import DETECTION_BYTES, ParsedFile, TextTaskType, build_metric, format_json_sample

if TYPE_CHECKING:
    from scoring.metrics import qa as core
else:
    core = LazyModule("scoring.metrics.qa")

_ANSWERS_KEY = re.compile(rb'"(qas|answers|golden_answers)"\s*:|"answer"\s*:\s*\[\s*"')


class QuestionAnswering(TextTaskType):
    title = "Question answering: a short answer a question"
    metrics = (build_metric(core, "token_f1", "Token F1"), build_metric(core, "exact_match", "Exact match"))
    reader: ClassVar[Any] = reader
    submission_hint = "Write one answer for each question. An empty answer means that the question is unanswerable."

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        is_qa = _ANSWERS_KEY.search(content, 0, DETECTION_BYTES) and read_as("qa")
        return Confidence.CERTAIN if is_qa else Confidence.NONE

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        return format_json_sample(schema, "answer", ["your answer"] * schema.item_count)

    def compute_file_statistics(self, gold: ParsedFile, predictions: ParsedFile, names: list[str]) -> ItemStatistics:
        prepared = gold.compute_once("prepared", lambda: core.prepare_gold(gold.values))
        return core.compute_item_statistics(prepared, predictions.values)

    def build_signature(self, gold: Values, metrics: Sequence[BuiltInMetric]) -> str:
        return core.build_signature()

    def build_report_sections(self, gold: Values, predictions: Values) -> list[ReportSection]:
        statistics = self.select_statistics(gold, predictions, ("unanswerable_count", "empty_prediction_count"))
        is_unanswerable, is_empty = (values[:, 0] > 0 for values in statistics.values())
        masks = {"Answerable": ~is_unanswerable, "Unanswerable": is_unanswerable}
        rows = [[*row, int(is_empty[masks[row[0]]].sum())] for row in self.score_groups(gold, predictions, masks)]
        columns = [("questions", "Questions", ""), ("count", "Count", ","), *self.list_metric_columns()]
        columns.append(("empty_answers", "Empty answers", ","))
        note = "Only an empty answer is correct for an unanswerable question."
        return [ReportSection("answerability", "Answerable and unanswerable questions", note, columns, rows)]
