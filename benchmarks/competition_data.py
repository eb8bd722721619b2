"""The generated task that the site's benchmarks host: 20 labels, at three sizes."""

import json
from functools import cache

import numpy as np

SIZES = (1_000, 50_000, 500_000)
TYPICAL_SIZE = 50_000
LABEL_COUNT = 20


def encode_labels(labels):
    return "\n".join(map(str, labels.tolist())).encode() + b"\n"


@cache
def generate_gold(item_count):
    weights = 1 / np.arange(2, LABEL_COUNT + 2)
    return np.random.default_rng(item_count).choice(LABEL_COUNT, item_count, p=weights / weights.sum())


@cache
def generate_runs(item_count, run_count, seed=0):
    rng = np.random.default_rng(seed)
    accuracies = rng.uniform(0.1, 0.5, run_count)
    return [
        encode_labels(
            np.where(
                rng.random(item_count) < accuracy, generate_gold(item_count), rng.permutation(generate_gold(item_count))
            )
        )
        for accuracy in accuracies
    ]


def build_competition_files():
    subtasks = [{"slug": f"n{item_count}", "phases": {"test": {"gold": f"{item_count}.txt"}}} for item_count in SIZES]
    phases = [{"slug": "test", "opens": "2020-01-01T00:00:00Z", "counts": "last"}]
    definition = {"format": 1, "slug": "bench", "title": "Generated benchmark", "phases": phases, "subtasks": subtasks}
    return {"tallyboard.yaml": json.dumps(definition).encode()} | {
        f"{item_count}.txt": encode_labels(generate_gold(item_count)) for item_count in SIZES
    }
