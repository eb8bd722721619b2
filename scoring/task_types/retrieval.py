"""A ranking of documents for each query. A file's values are an Arrow table of query index, document and score."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from scoring.lazy_imports import LazyModule, np
from scoring.metrics import AdditiveMetric, Array, BuiltInMetric, ItemStatistics
from scoring.readers.table import Table
from scoring.task import Metric
from scoring.task_types.base import (
    MIN_COPIED_VALUES,
    Confidence,
    GoldReader,
    GoldSchema,
    Options,
    ReportSection,
    Values,
)
from scoring.task_types.records import DETECTION_BYTES, ItemView, ParsedFile, RecordTaskType, format_json_sample
from scoring.task_types.tables import list_sample_ids

if TYPE_CHECKING:
    from scoring.metrics import retrieval as core
    from scoring.readers import retrieval as reader
else:
    core, reader = LazyModule("scoring.metrics.retrieval"), LazyModule("scoring.readers.retrieval")

MAX_REPORTED_QUERIES = 1000
_RUN_COLUMN_COUNT = 6
_MAX_IMPERFECT_SHARE = 0.05  # a run with more imperfect rankings is a baseline, not a copy
_DISPLAYED_DOCUMENT_COUNT = 10
_TITLES = {"ndcg": "nDCG", "map": "MAP", "mrr": "MRR", "r_precision": "R-precision"}
_CUTOFF_KEY = re.compile(r"(ndcg|map|mrr|precision|recall|success)_at_([1-9][0-9]{0,8})")
_QRELS_LINE = re.compile(rb"\S+\s+Q?0\s+(\S+)\s+-?\d+\s*")
_QRELS_HEADER = re.compile(rb"(query[-_]?id|qid)\W+(corpus|doc)[-_]?(id|no)\b", re.IGNORECASE)


def _build_metric(key: str) -> AdditiveMetric:
    measure, _, cutoff = key.partition("_at_")
    title = _TITLES.get(measure, measure.title()) + (cutoff and f"@{cutoff}")
    return AdditiveMetric(
        key, title, formula=lambda totals: core.build_formula(key)(totals), required_statistics=(key, "item_count")
    )


@dataclass(frozen=True)
class RetrievalOptions(Options):
    relevance_level: int = field(
        default=1, metadata={"ge": 1, "description": "The lowest grade that counts as relevant. nDCG uses all grades."}
    )


class Retrieval(RecordTaskType):
    title = "Retrieval: ranked documents for each query"
    metrics = tuple(map(_build_metric, ("ndcg_at_10", "map", "mrr", "precision_at_10", "recall_at_100")))
    optional_metrics = tuple(map(_build_metric, ("ndcg", "r_precision", "map_at_10", "mrr_at_10", "success_at_10")))
    options_model = RetrievalOptions
    reader: ClassVar[Any] = reader
    submission_hint = "Write a TREC run (query Q0 document rank score tag), or JSON of each query's ranked documents."
    metric_hint = " Any other cutoff may follow _at_."
    has_mapping_values = True

    @classmethod
    def find_metric(cls, key: str) -> BuiltInMetric | None:
        return _build_metric(key) if key in _TITLES or _CUTOFF_KEY.fullmatch(key) else None

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        matches = list(map(_QRELS_LINE.fullmatch, content[:DETECTION_BYTES].strip().split(b"\n")[:50]))
        # Documents named only 0 and 1 are more likely the columns of a multilabel gold.
        is_qrels = all(matches) and any(match and match[1] not in (b"0", b"1") for match in matches)
        is_retrieval = (is_qrels or _QRELS_HEADER.match(content)) and read_as("retrieval")
        return Confidence.CERTAIN if is_retrieval else Confidence.NONE

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        ids = list_sample_ids(schema)
        if not all(re.fullmatch(r"\w\S*", query_id) for query_id in ids):
            return format_json_sample(schema, "documents", [["document-1", "document-2"]] * len(ids))
        lines = (f"{query} Q0 document-{rank} {rank} {1 / rank} sample\n" for query in ids for rank in (1, 2))
        return "".join(lines).encode()

    def format_items(self, gold: Values) -> list[str]:
        """The documents with a positive grade, which alone affect the scores."""
        file = gold.file
        return list(
            gold.list_values(file.compute_once("texts", lambda: core.format_judgments(file.values, len(file.ids))))
        )

    def format_predictions(self, predictions: Values) -> list[str]:
        return self._format_rankings(predictions, _DISPLAYED_DOCUMENT_COUNT)

    def serialize_predictions(self, predictions: Values) -> bytes:
        return "\0".join(self._format_rankings(predictions, None)).encode()

    def has_unaligned_copy(self, table: Table, schema: GoldSchema, gold: Values) -> bool:
        """The judgments of a quarter of the queries, or a TREC run that lists their relevant documents first.

        A gold often has too few queries for a comparison of rows.
        """
        if not table.columns:
            return False
        rows, rankings = set(zip(table.columns[0], table.columns[-1], strict=True)), defaultdict(list)
        for fields in map(str.split, table.columns[0]):
            if len(fields) == _RUN_COLUMN_COUNT:
                rankings[fields[0]].append(fields[2])
        copied, imperfect_count = [], 0
        for query, text in zip(schema.ids or (), self.format_items(gold), strict=True):
            relevant = {judgment.rpartition(":")[0] for judgment in text.split()}
            is_ranked = bool(relevant) and set(rankings[query][: len(relevant)]) == relevant
            imperfect_count += bool(relevant and rankings[query]) and not is_ranked
            if is_ranked or (query, text) in rows:
                copied.append(relevant)
        is_copy = 4 * len(copied) >= len(gold) and imperfect_count <= _MAX_IMPERFECT_SHARE * len(copied)
        return is_copy and len(set().union(*copied)) >= MIN_COPIED_VALUES

    def _format_rankings(self, run: ItemView, max_length: int | None) -> list[str]:
        return run.list_values(core.format_rankings(run.file.values, len(run.file.ids or ()), max_length))

    def _prepare_gold(self, gold: ParsedFile) -> Any:
        query_count = len(gold.ids or ())
        return gold.compute_once("prepared", lambda: core.prepare_gold(gold.values, query_count, **vars(self.options)))

    def compute_file_statistics(self, gold: ParsedFile, predictions: ParsedFile, names: list[str]) -> ItemStatistics:
        keys = [name for name in names if name != "item_count"]
        return core.compute_item_statistics(self._prepare_gold(gold), predictions.values, keys)

    def compute_item_errors(self, gold: Values, predictions: Values) -> Array:
        """1 for a query that has relevant documents, none of which is among the first ten."""
        successes = self.select_statistics(gold, predictions, ["success_at_10"])["success_at_10"][:, 0]
        return (1 - successes) * (self._prepare_gold(gold.file).relevant_counts[gold.rows] > 0)

    def build_signature(self, gold: Values, metrics: Sequence[BuiltInMetric]) -> str:
        return core.build_signature(self._prepare_gold(gold.file))

    def build_report_sections(self, gold: Values, predictions: Values) -> list[ReportSection]:
        statistics = self.select_statistics(gold, predictions, (metric.key for metric in self.selected_metrics))
        scores, ids = np.hstack(list(statistics.values())), gold.list_values(gold.file.ids)
        order = scores[:, 0].argsort(kind="stable")[:MAX_REPORTED_QUERIES].tolist()
        note = f"The lowest {self.get_metric().title} first, for at most {MAX_REPORTED_QUERIES:,} queries."
        columns = [("query", "Query", ""), *self.list_metric_columns()]
        rows = [[ids[index], *scores[index].tolist()] for index in order]
        return [ReportSection("queries", "Scores by query", note, columns, rows)]
