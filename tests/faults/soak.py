"""The soak test, `python -m tests.faults.soak`: thousands of uploads under random faults, then a consistency check."""

import argparse
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.faults import outages
from tests.faults.cluster import OPERATOR_HEADERS, Cluster
from tests.faults.load_generator import LoadGenerator
from tests.support.live_site import wait_until
from tests.support.servers import run_servers

SENDER_COUNT = 8
EXCESS_UPLOADS = 2  # uploads of each team that must be refused


def run_soak_test(cluster, options):
    rng = random.Random(options.seed)
    limit = options.uploads // options.teams
    generator = LoadGenerator(cluster, options.teams, limit)
    # Each team's uploads are sent in batches of three, so that they race for its last attempts.
    batches = [[team] * 3 for team in generator.teams for _ in range(0, limit + EXCESS_UPLOADS, 3)]
    rng.shuffle(batches)
    faults = outages.FAULTS * (options.faults // len(outages.FAULTS)) + rng.sample(
        outages.FAULTS, options.faults % len(outages.FAULTS)
    )
    rng.shuffle(faults)
    started_at = time.monotonic()

    def upload_within_budget(team):
        wait_until(lambda: len(generator.accepted) < upload_budget or upload_budget >= options.uploads, timeout=600)
        return generator.upload(team)

    step = options.uploads // (len(faults) + 1)
    upload_budget = step  # throttles the senders, which would otherwise finish before the faults do
    with ThreadPoolExecutor(SENDER_COUNT) as pool:
        submission_ids = pool.map(upload_within_budget, [team for batch in batches for team in batch])
        try:
            for fault in faults:
                wait_until(lambda: len(generator.accepted) >= upload_budget - step // 2, timeout=600)  # noqa: B023
                print(
                    f"{time.monotonic() - started_at:5.0f} s {len(generator.accepted):6} accepted: {fault.__name__}",
                    flush=True,
                )
                upload_budget += step // 2
                with fault(cluster):
                    time.sleep(rng.uniform(0.5, 4))
                upload_budget += step - step // 2
        finally:
            upload_budget = options.uploads
        refused_count = list(submission_ids).count(None)
    empty_queue_sample = 'tallyboard_queue_depth{queue="live"} 0.0'
    wait_until(
        lambda: empty_queue_sample in cluster.http.get("/metrics", headers=OPERATOR_HEADERS).text,
        timeout=120,
        interval=1,
    )
    generator.assert_consistent()
    assert len(generator.accepted) == limit * options.teams
    status_counts = Counter(status or "none" for status in generator.statuses)
    print(f"{len(generator.accepted)} uploads from {options.teams} teams under {len(faults)} faults", end=" ")
    print(f"in {time.monotonic() - started_at:.0f} s. {refused_count} past the limit were refused.")
    print(f"Statuses: {dict(status_counts)}.")
    print("None lost, none scored twice, no limit exceeded, and the boards equal ones rebuilt from scratch.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"uploads": 5000, "teams": 200, "faults": 27, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--logs", type=Path, help="a new directory in which to keep the logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory, run_servers() as servers:
        directory = options.logs or Path(temporary_directory)
        directory.mkdir(exist_ok=True)
        with Cluster(directory, servers) as cluster:
            run_soak_test(cluster, options)


if __name__ == "__main__":
    main()
