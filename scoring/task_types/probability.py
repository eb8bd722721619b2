"""Probabilities of classes. The gold is a classification's; of two classes, only the second has a column."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from scoring.errors import UserError
from scoring.lazy_imports import LazyModule, np
from scoring.metrics import Array, BuiltInMetric, ItemMetric, ItemStatistics, Totals
from scoring.readers.formats import read_table
from scoring.readers.ids import IdIndex
from scoring.task import Label, Limits, Metric, Task
from scoring.task_types.base import (
    Confidence,
    GoldReader,
    GoldSchema,
    ParsedGold,
    ParsedPredictions,
    ReportSection,
    Values,
)
from scoring.task_types.classification import Classification
from scoring.task_types.records import build_context, build_metric
from scoring.task_types.tables import TableReader, format_tsv, list_sample_ids, validate_scored_mask

if TYPE_CHECKING:
    from scoring.metrics import probability as core
    from scoring.readers import probability as reader
else:
    core, reader = LazyModule("scoring.metrics.probability"), LazyModule("scoring.readers.probability")

_ROC_POINT_COUNT = 21
_MAX_ROC_CLASSES = 8
_RANKING_STATISTICS = ("threshold_codes",)


def _build_ranking_metric(key: str, title: str) -> ItemMetric:
    return ItemMetric(
        key,
        title,
        formula=lambda statistics, weights: core.ITEM_FORMULAS[key](dict(statistics), weights),
        required_statistics=_RANKING_STATISTICS,
    )


class Probability(Classification):
    title = "Probability: how likely each class is"
    metrics = (
        _build_ranking_metric("roc_auc", "ROC AUC"),
        _build_ranking_metric("average_precision", "Average precision"),
        build_metric(core, "log_loss", "Log loss", proportion=False, lower_is_better=True),
        build_metric(core, "brier", "Brier score", proportion=False, lower_is_better=True),
    )
    optional_metrics = ()
    submission_hint = "Write the probability of the positive class, or a column for each class, from 0 to 1."
    has_single_label = False
    has_run_analysis = True
    has_targets = False

    def __init__(self, task: Task) -> None:
        if task.average_over:
            raise UserError("A probability task averages over all classes. Leave out average_over.")
        super().__init__(task)
        self.classes = tuple(label.id for label in task.labels)

    @classmethod
    def sort_labels(cls, labels: Iterable[Label]) -> tuple[Label, ...]:
        """As the reader sorts them, since the order selects the positive class."""
        return tuple(sorted(labels, key=lambda label: reader.get_class_sort_key(label.id)))

    @classmethod
    def detect_gold(cls, content: bytes, read_as: GoldReader) -> Confidence:
        return Confidence.NONE  # its gold is that of a classification

    def read_gold(self, content: bytes, limits: Limits, notes: list[str], read: TableReader = read_table) -> ParsedGold:
        items, classes = reader.read_gold(
            content, build_context(self.task, notes), limits, self.classes, self.is_unscored
        )
        scored_mask = items.values >= 0 if self.options.unscored_label else None
        if scored_mask is not None:
            validate_scored_mask(scored_mask, self.options.unscored_label, notes)
        task = self.task if self.classes else replace(self.task, labels=tuple(map(Label, classes)))
        schema = GoldSchema(task, len(items.values), IdIndex(items.ids) if items.ids else None)
        return ParsedGold(schema, items.values.clip(0), scored_mask)

    def read_predictions(
        self, content: bytes, schema: GoldSchema, limits: Limits, notes: list[str]
    ) -> ParsedPredictions:
        context = build_context(self.task, notes, schema)
        return ParsedPredictions(reader.read_predictions(content, self.classes, context, limits))

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        probabilities = np.random.default_rng(seed).dirichlet(np.ones(self.label_count), schema.item_count)
        header = ["probability"] if self.label_count == 2 else [f"probability_{name}" for name in self.classes]
        rows = [header, *([f"{value:.6f}" for value in row[-len(header) :]] for row in probabilities.tolist())]
        if ids := list_sample_ids(schema):
            rows = [[item_id, *row] for item_id, row in zip(["id", *ids], rows, strict=True)]
        return format_tsv(rows)

    def format_predictions(self, predictions: Values) -> list[str]:
        return self.format_items(_predict_classes(predictions))

    def compute_item_statistics(
        self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]
    ) -> ItemStatistics:
        statistics = core.compute_item_statistics(gold, predictions)
        return {name: statistics[name] for metric in metrics for name in metric.required_statistics}

    def compute_totals(self, gold: Values, predictions: Values, metrics: Sequence[BuiltInMetric]) -> Any:
        return None

    def get_grouping_columns(self, gold: Values, predictions: Values, metric: BuiltInMetric) -> list[Array]:
        return [gold, *predictions.T]

    def explain_undefined_score(self, metric: BuiltInMetric) -> str:
        return "all items have the same class"

    def list_label_scores(self, totals: Totals) -> list[dict[str, Any]]:
        return []

    def compute_confusion(self, gold: Values, predictions: Values) -> Array:
        return None

    def build_signature(self, gold: Values, metrics: Sequence[BuiltInMetric]) -> str:
        return core.build_signature(self.label_count)

    def encode_items(self, gold: Values, predictions: Values | None = None) -> Array:
        return super().encode_items(gold if predictions is None else _predict_classes(predictions))

    def export_items(self, schema: GoldSchema, values: Values, *, is_gold: bool) -> list[Any]:
        return super().export_items(schema, values if is_gold else _predict_classes(values), is_gold=is_gold)

    def compute_vote(self, runs: Sequence[Values], metric: Metric | None = None) -> Values:
        return np.mean(runs, axis=0)

    def describe_vote(self, metric: Metric) -> str:
        return "Each item gets the mean of their probabilities."

    def build_report_sections(self, gold: Values, predictions: Values) -> list[ReportSection]:
        statistics = core.compute_item_statistics(gold, predictions)
        return [self._build_roc_section(statistics), self._build_calibration_section(statistics)]

    def _build_roc_section(self, statistics: ItemStatistics) -> ReportSection:
        """For the most frequent classes, at evenly spaced false positive rates."""
        item_count, width = statistics["targets"].shape
        support, rates = statistics["targets"].sum(0), np.linspace(0, 1, _ROC_POINT_COUNT).round(6)
        columns, curves = [("false_positive_rate", "False positive rate", ".0%")], [rates]
        for index in sorted((-support).argsort(kind="stable")[:_MAX_ROC_CLASSES].tolist()):
            if 0 < support[index] < item_count:
                curves.append(np.interp(rates, *core.compute_roc_curve(dict(statistics), np.ones(item_count), index)))
                title = "True positive rate" if width == 1 else f"True positive rate of {self.classes[index]}"
                columns.append(("true_positive_rate" + f":{self.classes[index]}" * (width > 1), title, ".2%"))
        note = "The share of positive items that a threshold accepts, against the share of negative items."
        return ReportSection("roc", "ROC curve", note, columns, np.column_stack(curves).tolist(), x_column=0)

    def _build_calibration_section(self, statistics: ItemStatistics) -> ReportSection:
        totals = {name: values.sum(0) for name, values in statistics.items()}
        means, frequencies = (values.tolist() for values in core.compute_calibration_curve(totals))
        rows = [
            [
                f"{index / len(means):.1f} to {(index + 1) / len(means):.1f}",
                int(count),
                means[index],
                frequencies[index],
            ]
            for index, count in enumerate(totals["bin_counts"])
            if count
        ]
        columns = [("bin", "Probability", ""), ("items", "Items", ",")]
        columns += [("mean_probability", "Mean probability", ".2%"), ("frequency", "Observed frequency", ".2%")]
        subject = "the positive class" if self.label_count == 2 else "each item's most probable class"
        note = f"For {subject}. In a calibrated run, the observed frequency equals the mean probability."
        return ReportSection("calibration", "Calibration", note, columns, rows, x_column=2)


def _predict_classes(probabilities: Array) -> Array:
    return probabilities.argmax(1) if probabilities.shape[1] > 1 else (probabilities[:, 0] > 0.5).astype(np.intp)
