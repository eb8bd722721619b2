"""Generated golds and runs of the table task types."""

import numpy as np

from scoring import Label, Predictions, Task, read_gold
from scoring.api import read_source

GENERATED_TYPES = ("classification", "ranking", "multilabel", "regression")
LABEL_COUNT = 7


def generate_gold(task_type, item_count, seed=0, average_over=()):
    rng = np.random.default_rng(seed)
    if task_type == "regression":
        return read_gold(read_source(rng.normal(size=item_count).round(1)), Task(task_type))
    task = Task(task_type, tuple(Label(f"l{index}") for index in range(LABEL_COUNT)), average_over)
    if task_type == "multilabel":
        rows = [[f"l{index}" for index in np.flatnonzero(rng.random(LABEL_COUNT) < 0.25)] for _ in range(item_count)]
    else:
        weights = np.arange(2, LABEL_COUNT + 2)
        rows = [f"l{index}" for index in rng.choice(LABEL_COUNT, item_count, p=weights / weights.sum())]
    return read_gold(read_source(rows), task)


def generate_run(gold, accuracy, seed):
    """Copies a share `accuracy` of the gold values. The other predictions are random or missing."""
    rng = np.random.default_rng([seed, 1])
    is_correct = rng.random(gold.items) < accuracy
    if gold.task.type == "regression":
        return Predictions(np.where(is_correct, gold.values, rng.normal(size=gold.items).round(1)), [])
    if gold.task.type == "multilabel":
        return Predictions(np.where(is_correct[:, None], gold.values, rng.random(gold.values.shape) < 0.25), [])
    sort_keys = rng.random((gold.items, LABEL_COUNT))
    sort_keys[is_correct, gold.values[is_correct]] = -1
    rankings = sort_keys.argsort(1).astype(np.int32)
    rankings[rng.random(gold.items) < 0.1] = -1
    return Predictions(rankings if gold.task.type == "ranking" else rankings[:, 0], [])
