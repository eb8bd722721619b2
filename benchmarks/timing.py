"""Time, throughput and memory measurements for the site's benchmarks."""

import re
import statistics
import subprocess
import time
from pathlib import Path

import psutil

from tests.support.live_site import wait_until


def measure_seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def measure_median_seconds(function, repeat_count=9):
    return statistics.median(measure_seconds(function) for _ in range(repeat_count))


def wait_for_idle_cpu():
    """Waits until background work from the previous step, such as a board's intervals, has finished."""
    wait_until(lambda: psutil.cpu_percent(0.5) < 20, timeout=300)


def run_load_test(url, duration=2):
    """Requests a second, and the 99th percentile in seconds, from `wrk -t1 -c16`."""
    output = subprocess.check_output(["wrk", "-t1", "-c16", f"-d{duration}s", "--latency", url], text=True)
    assert "Non-2xx" not in output, output
    value, unit = re.search(r"99%\s+([\d.]+)(us|ms|s)", output).groups()
    rate = float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])
    return rate, float(value) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]


def measure_memory_mib(process_group):
    """The proportional set size of `process_group`, which counts shared pages once."""
    pids = subprocess.check_output(["pgrep", "-g", str(process_group)], text=True).split()
    return (
        sum(int(re.search(r"^Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)[1]) for pid in pids)
        / 1024
    )
