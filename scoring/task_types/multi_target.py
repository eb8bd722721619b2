"""Classification with several targets and one label list. Values have shape (items, targets), or (items,) for one."""

import random
from collections.abc import Sequence
from itertools import chain
from typing import Any

from scoring.lazy_imports import np
from scoring.metrics import Array
from scoring.readers.label_matching import infer_labels_from_texts
from scoring.readers.table import Table
from scoring.task import Label, Metric
from scoring.task_types.base import GoldSchema, Values, hash_texts
from scoring.task_types.classification import Classification, validate_answer_count
from scoring.task_types.tables import format_target_sample


class MultiTargetClassification(Classification):
    has_single_label = False

    def infer_labels(self, table: Table) -> tuple[Label, ...]:
        return infer_labels_from_texts(chain.from_iterable(table.columns))

    def parse_gold(self, table: Table, notes: list[str]) -> Values:
        parse = super().parse_gold
        return np.column_stack([parse(table.select_columns([index]), notes) for index in range(len(table.columns))])

    def parse_predictions(self, table: Table, schema: GoldSchema, notes: list[str]) -> Values:
        values = self.parse_label_columns(table, notes)
        validate_answer_count(values.ravel(), notes)
        return values

    def write_sample(self, schema: GoldSchema, metric: Metric, seed: int = 0) -> bytes:
        rng, labels = random.Random(seed), sorted(self.matcher.index_by_id)
        return format_target_sample(schema, [rng.choices(labels, k=schema.item_count) for _ in schema.targets])

    def split_targets(self, values: Values) -> list[Values]:
        return list(np.atleast_2d(values.T))

    def format_items(self, gold: Values) -> list[str]:
        return list(map(", ".join, zip(*map(super().format_items, self.split_targets(gold)), strict=True)))

    def serialize_gold(self, gold: Values) -> bytes:
        """Independent of the order of the targets."""
        return b"\t".join(sorted(map(super().serialize_gold, self.split_targets(gold))))

    def compute_confusion(self, gold: Values, predictions: Values) -> Array:
        return super().compute_confusion(gold, predictions) if gold.ndim == 1 else None

    def group_search_values(self, values: Array) -> Array:
        return np.unique(values, axis=0, return_inverse=True)[1].ravel()

    def count_labels(self, gold: Values) -> list[int]:
        return super().count_labels(gold.ravel())

    def list_audit_values(self, gold: Values) -> list[Any]:
        rows = zip(*map(super().list_audit_values, self.split_targets(gold)), strict=True)
        return [tuple(f"target {number}: {name}" for number, name in enumerate(row, 1)) for row in rows]

    def encode_items(self, gold: Values, predictions: Values | None = None) -> Array:
        return hash_texts(self.format_items(gold if predictions is None else predictions))

    def export_items(self, schema: GoldSchema, values: Values, *, is_gold: bool) -> list[Any]:
        rows = zip(*map(super().format_items, self.split_targets(values)), strict=True)
        return [", ".join(map("{} {}".format, schema.targets, row, strict=True)) for row in rows]

    def compute_vote(self, runs: Sequence[Values], metric: Metric | None = None) -> Values:
        return super().compute_vote([run.ravel() for run in runs]).reshape(runs[0].shape)
