"""What the sequence and span types share: the statistics of exact matches, and their error analysis."""

from abc import abstractmethod
from collections.abc import Iterator

from scoring.metrics import Array
from scoring.metrics.labels import compute_f1, compute_precision, compute_recall
from scoring.readers.table import LIST_SEPARATOR, Table
from scoring.task_types.base import ReportSection, Values, hash_texts
from scoring.task_types.records import ItemView, RecordTaskType

MATCH_STATISTICS = ("true_positives", "predicted", "support")
_ERROR_TITLES = {
    "type_errors": "Wrong type",
    "boundary_errors": "Wrong boundary",
    "boundary_and_type_errors": "Both wrong",
    "missed": "Missed",
    "spurious": "Spurious",
}


class EntityTaskType(RecordTaskType):
    has_spans = True

    @abstractmethod
    def list_entity_types(self, gold: ItemView, predictions: ItemView) -> list[str]:
        """The type of each column of the statistics."""

    def iter_search_candidates(self, table: Table) -> Iterator[Array]:
        return (hash_texts(cell.replace(LIST_SEPARATOR, " ").strip() for cell in column) for column in table.columns)

    def build_report_sections(self, gold: Values, predictions: Values) -> list[ReportSection]:
        statistics = self.select_statistics(gold, predictions, (*MATCH_STATISTICS, *_ERROR_TITLES))
        totals = {name: values.sum(0) for name, values in statistics.items()}
        scores = (compute(totals).tolist() for compute in (compute_precision, compute_recall, compute_f1))
        support, *errors = (totals[name].astype(int).tolist() for name in ("support", *_ERROR_TITLES))
        types = [name or "(no type)" for name in self.list_entity_types(gold, predictions)]
        # A type that occurs only in other items may belong to a hidden split.
        indices = [index for index in range(len(types)) if support[index] or totals["predicted"][index]]
        indices.sort(key=lambda index: -support[index])
        score_columns, error_columns = [types, support, *scores], [types, *errors]
        return [
            ReportSection(
                "entity-types",
                "Scores by type",
                "A prediction is correct if its boundaries and its type are those of the gold.",
                [
                    ("type", "Type", ""),
                    ("support", "Support", ","),
                    *((title.lower(), title, ".2%") for title in ("Precision", "Recall", "F1")),
                ],
                [[column[index] for column in score_columns] for index in indices],
            ),
            ReportSection(
                "entity-errors",
                "Errors by type",
                "Missed: no prediction overlaps the gold. Spurious: a prediction overlaps nothing in the gold.",
                [("type", "Type", ""), *((key, title, ",") for key, title in _ERROR_TITLES.items())],
                [[column[index] for column in error_columns] for index in indices],
            ),
        ]
