"""Times intervals against a scikit-learn loop, and paired tests, groups and the audit, on generated data.

Usage: python -m benchmarks.uncertainty
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.metrics import f1_score

from scoring import Gold, Label, Predictions, Task, evaluate, read_gold
from scoring.api import read_source
from scoring.audit import Split, audit
from scoring.uncertainty import compare, groups, interval
from scoring.uncertainty.bootstrap import RESAMPLES

ITEM_COUNT, LABEL_COUNT = 50_000, 20
LABEL_PROBABILITIES = (weights := 1 / np.arange(2, LABEL_COUNT + 2)) / weights.sum()


def measure_cpu_seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """The minimum CPU time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def generate_gold(type_: str, item_count: int) -> Gold:
    rng = np.random.default_rng(0)
    if type_ == "regression":
        return read_gold(read_source(rng.random(item_count)), Task(type_))
    task = Task(type_, tuple(Label(f"l{index}") for index in range(LABEL_COUNT)))
    label_indices = rng.choice(LABEL_COUNT, (item_count, 2), p=LABEL_PROBABILITIES).tolist()
    rows = [[f"l{index}" for index in set(row)] if type_ == "multilabel" else f"l{row[0]}" for row in label_indices]
    return read_gold(read_source(rows), task)


def generate_run(gold: Gold, team_index: int, team_count: int = 50) -> Predictions:
    """Accuracy decreases as `team_index` increases."""
    rng = np.random.default_rng([1, team_index])
    values = rng.permutation(gold.values)
    is_correct = rng.random(gold.items) < 0.4 - 0.3 * team_index / team_count
    values[is_correct] = gold.values[is_correct]
    return Predictions(
        (values[:, None] + np.arange(LABEL_COUNT)) % LABEL_COUNT if gold.task.type == "ranking" else values, []
    )


def compare_with_bootstrap_loop() -> None:
    gold, rng = generate_gold("classification", ITEM_COUNT), np.random.default_rng(0)
    run = generate_run(gold, 0)
    resamples = (rng.integers(ITEM_COUNT, size=ITEM_COUNT) for _ in range(RESAMPLES))
    loop_seconds = measure_cpu_seconds(
        lambda: [f1_score(gold.values[rows], run.values[rows], average="macro") for rows in resamples]
    )
    seconds = measure_cpu_seconds(partial(interval, gold, run), 3)
    print(f"Interval, {ITEM_COUNT:,} items: {seconds * 1000:.0f} ms;", end=" ")
    print(f"scikit-learn loop {loop_seconds:.1f} s; ratio {seconds / loop_seconds:.2%}")


def time_types() -> None:
    for type_, metric in (
        ("classification", "macro_f1"),
        ("ranking", "coverage_error"),
        ("multilabel", "macro_f1"),
        ("regression", "pearson"),
        ("regression", "spearman"),
    ):
        gold = generate_gold(type_, ITEM_COUNT)
        a, b = generate_run(gold, 0), generate_run(gold, 1)
        interval_seconds, test_seconds = (
            measure_cpu_seconds(partial(interval, gold, a, metric)),
            measure_cpu_seconds(partial(compare, gold, a, b, metric)),
        )
        print(f"{type_}, {metric}: interval {interval_seconds:.2f} s, paired test {test_seconds:.2f} s")


def time_groups(team_count: int, item_count: int) -> None:
    gold = generate_gold("classification", item_count)
    load_run = partial(generate_run, gold, team_count=team_count)
    ranked = sorted(
        range(team_count), key=lambda team_index: -(evaluate(gold, load_run(team_index)).scores["macro_f1"] or 0)
    )
    seconds = measure_cpu_seconds(partial(groups, gold, ranked, load_run))
    print(f"Groups, {team_count:,} teams and {item_count:,} items: {seconds:.1f} s")


def time_audit(item_count: int) -> None:
    rng = np.random.default_rng(0)
    words = np.array(["".join(word) for word in rng.choice(list("aeioubcdlmnprstè"), (200_000, 6))], object)
    texts = list(map(" ".join, words[rng.zipf(1.1, (item_count, 12)) % len(words)]))
    split = Split("train", texts, rng.choice(LABEL_COUNT, item_count, p=LABEL_PROBABILITIES).tolist())
    print(f"Audit, {item_count:,} items: {measure_cpu_seconds(partial(audit, [split])):.1f} s")


def main() -> None:
    compare_with_bootstrap_loop()
    time_types()
    for team_count, item_count in ((50, ITEM_COUNT), (500, 1000), (5000, 1000)):
        time_groups(team_count, item_count)
    for item_count in (ITEM_COUNT, 10 * ITEM_COUNT):
        time_audit(item_count)


if __name__ == "__main__":
    main()
