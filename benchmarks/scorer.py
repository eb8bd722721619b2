"""Times reading and scoring generated files, as ratios to reference code measured in the same run."""

import io
import json
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from scoring import Gold, Label, Limits, Task, evaluate, read_gold, read_predictions

LIMITS = Limits(upload_bytes=Limits().unpacked_bytes)  # the largest run would be sent zipped
RNG = np.random.default_rng(0)
LABEL_NAMES = np.array([f"generated_emoji_{index:02}" for index in range(25)], object)

Job = Callable[[], object]


def measure_min_times(*jobs: Job, repeats: int) -> list[float]:
    """The minimum CPU time of each job. The jobs are interleaved, so that system load affects all alike."""
    times = [[measure_cpu_time(job) for job in jobs] for _ in range(repeats)]
    return [min(column) for column in zip(*times, strict=True)]


def measure_cpu_time(job: Job) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def score_file(gold: Gold, content: bytes) -> None:
    evaluate(gold, read_predictions(content, gold, limits=LIMITS))


def generate_labels(item_count: int) -> list[str]:
    return list(map(str, RNG.integers(20, size=item_count)))


def encode_lines(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def generate_positional_case(item_count: int) -> tuple[Gold, bytes]:
    return read_gold(encode_lines(generate_labels(item_count)), Task()), encode_lines(generate_labels(item_count))


def generate_id_case(type_: str, generate_value: Callable[[], object], item_count: int) -> tuple[Gold, bytes]:
    gold = encode_lines([f"item{row}\t{generate_value()}" for row in range(item_count)])
    return read_gold(gold, Task(type_)), encode_lines(
        [f"item{row}\t{generate_value()}" for row in RNG.permutation(item_count)]
    )


def generate_ranking_case(item_count: int) -> tuple[Gold, bytes]:
    gold = encode_lines([f"test_{row}\t{name}" for row, name in enumerate(RNG.choice(LABEL_NAMES, item_count))])
    keys = [f"label_{rank}" for rank in range(1, 26)]
    content = io.BytesIO()
    for row in range(item_count):
        record = {"tid": f"test_{row}"} | dict(zip(keys, RNG.permutation(LABEL_NAMES), strict=True))
        content.write(json.dumps(record).encode() + b"\n")
    return read_gold(gold, Task("ranking", tuple(map(Label, LABEL_NAMES)))), content.getvalue()


CASES: dict[str, tuple[Callable[[int], tuple[Gold, bytes]], int]] = {
    "labels by position": (generate_positional_case, 50_000),
    "labels by shuffled id": (partial(generate_id_case, "classification", lambda: RNG.integers(20)), 50_000),
    "label lists by shuffled id": (
        partial(
            generate_id_case,
            "multilabel",
            lambda: f"{LABEL_NAMES[RNG.integers(12)]},{LABEL_NAMES[RNG.integers(12, 25)]}",
        ),
        50_000,
    ),
    "numbers by shuffled id": (partial(generate_id_case, "regression", RNG.random), 50_000),
    "rankings as JSON Lines": (generate_ranking_case, 25_000),
}


def measure_scaling(name: str) -> str:
    generate_case, item_count = CASES[name]
    typical_seconds, tenfold_seconds = measure_min_times(
        partial(score_file, *generate_case(item_count)), partial(score_file, *generate_case(10 * item_count)), repeats=7
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    ratio = tenfold_seconds / typical_seconds
    return f"{item_count:,} {name}: {typical_seconds * 1000:.1f} ms; 10x rows: {ratio:.1f} times, {peak:.0f} MB"


def compare_with_scikit_learn() -> str:
    from sklearn.metrics import precision_recall_fscore_support

    expected, predicted = generate_labels(50_000), generate_labels(50_000)
    seconds, reference_seconds = measure_min_times(
        partial(score_file, read_gold(encode_lines(expected), Task()), encode_lines(predicted)),
        partial(precision_recall_fscore_support, expected, predicted, average="macro"),
        repeats=15,
    )
    speedup = reference_seconds / seconds
    return f"50,000 lines: {seconds * 1000:.1f} ms, {speedup:.1f} times faster than scikit-learn (target: 15)"


def compare_with_json_loads() -> str:
    gold, content = generate_ranking_case(25_000)
    lines = content.decode().splitlines()

    def parse_lines() -> None:
        for line in lines:
            json.loads(line)

    seconds, reference_seconds = measure_min_times(partial(score_file, gold, content), parse_lines, repeats=7)
    size, ratio = len(content) / 1e6, seconds / reference_seconds
    return f"{size:.0f} MB of rankings: {seconds * 1000:.0f} ms, {ratio:.2f} times json.loads (target: at most 2)"


def main() -> None:
    # Each measurement runs in a new process, so that peak memory is measured separately.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for job in (
            compare_with_scikit_learn,
            compare_with_json_loads,
            *(partial(measure_scaling, name) for name in CASES),
        ):
            print(pool.submit(job).result(), flush=True)


if __name__ == "__main__":
    main()
