"""The references S and F. Each is interleaved with the measurement, because a shared machine's speed varies."""

import statistics
import subprocess
import sys
from contextlib import contextmanager

import httpx2
from sklearn.metrics import precision_recall_fscore_support

from benchmarks import competition_data
from benchmarks.timing import measure_seconds, run_load_test, wait_for_idle_cpu
from tests.support.live_site import find_free_port

GOLD, RUN = (
    file.decode().split()
    for file in (
        competition_data.encode_labels(competition_data.generate_gold(competition_data.TYPICAL_SIZE)),
        competition_data.generate_runs(competition_data.TYPICAL_SIZE, 1)[0],
    )
)


def measure_s():
    """The seconds that scikit-learn takes to score a 50,000-line run of strings."""
    return measure_seconds(lambda: precision_recall_fscore_support(GOLD, RUN, average="macro"))


def measure_against_s(measure, repeat_count=9):
    """The median time that `measure` returns, and the median of its ratios to S."""
    samples = [(measure(), measure_s()) for _ in range(repeat_count)]
    return statistics.median(seconds for seconds, _ in samples), statistics.median(
        seconds / reference_seconds for seconds, reference_seconds in samples
    )


@contextmanager
def run_minimal_server(env):
    """Yields the URL of the view that defines F."""
    port = find_free_port()
    url = f"http://127.0.0.1:{port}/healthz"
    with subprocess.Popen([sys.executable, "-m", "benchmarks.minimal_server", str(port)], env=env) as server:
        try:
            httpx2.Client(transport=httpx2.HTTPTransport(retries=8)).get(url)  # retries until the server listens
            run_load_test(url, 1)
            yield url
        finally:
            server.terminate()


def measure_against_f(measure, url):
    """The medians of the rate, its ratio to F, and the 99th percentile, over three calls of `measure`."""
    samples = []
    for _ in range(3):
        wait_for_idle_cpu()
        f, (rate, p99) = run_load_test(url)[0], measure()
        samples.append((rate, rate / f, p99))
    return map(statistics.median, zip(*samples, strict=True))
