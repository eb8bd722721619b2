"""Times a real site. It needs wrk and Chromium, and for --services what `make test-services` needs."""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext

import click

from benchmarks import competition_data
from benchmarks.references import measure_s
from benchmarks.scenarios import Scenarios
from benchmarks.timing import measure_median_seconds, measure_memory_mib, measure_seconds, wait_for_idle_cpu
from tests.support.live_site import COMMAND, LiveSite
from tests.support.servers import run_servers

SCENARIOS = "uploads,burst,boards,pages,chromium,rescoring"


def time_commands(directory):
    gold, run = directory / "gold.txt", directory / "run.txt"
    gold.write_bytes(competition_data.encode_labels(competition_data.generate_gold(competition_data.TYPICAL_SIZE)))
    run.write_bytes(competition_data.generate_runs(competition_data.TYPICAL_SIZE, 1)[0])
    commands = [sys.executable, "-c", "import pandas"], [COMMAND, "score", gold, run], [COMMAND, "--help"]
    pandas, score, help_ = (
        measure_median_seconds(lambda command=command: subprocess.check_output(command), 5) for command in commands
    )
    yield "`tallyboard score`, whole process", f"{1000 * score:.0f} ms = {score / pandas:.2f} of `import pandas`"
    yield "`tallyboard --help`", f"{1000 * help_:.0f} ms"


def print_rows(rows):
    for title, result in rows:
        print(f"| {title} | {result} |", flush=True)


def time_restart(site):
    site.kill()
    return measure_seconds(site.__enter__)


def measure_site(team_count, scenario_names, services):
    print(f"\n| {team_count:,} teams, {'PostgreSQL and Redis' if services else 'embedded'} | |\n|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        site = LiveSite(directory, TALLYBOARD_REQUESTS_PER_SECOND="0", **services)
        print_rows([("S", f"{1000 * measure_median_seconds(measure_s):.0f} ms"), *time_commands(site.directory)])
        try:
            startup_seconds = measure_seconds(site.__enter__)
            time.sleep(3)
            print_rows(
                [
                    (
                        "First `serve` until ready; idle memory",
                        f"{startup_seconds:.1f} s; {measure_memory_mib(site.process.pid):.0f} MiB",
                    )
                ]
            )
            scenarios = Scenarios(site, team_count)
            for name in scenario_names:
                wait_for_idle_cpu()
                print_rows(getattr(scenarios, f"time_{name}")())
            print_rows(
                [("`serve` again, until ready", f"{statistics.median(time_restart(site) for _ in range(3)):.1f} s")]
            )
        finally:
            site.kill()


@click.command()
@click.argument("team_counts", metavar="[TEAMS]...", nargs=-1, type=click.IntRange(50))
@click.option("--only", default=SCENARIOS, show_default=True)
@click.option("--services", is_flag=True, help="On temporary PostgreSQL and Redis servers.")
def main(team_counts, only, services):
    for team_count in team_counts or (50, 500, 5000):
        with run_servers() if services else nullcontext() as servers:
            if servers:
                servers.s3.stop()
            env = {name: servers.get_env()[name] for name in ("DATABASE_URL", "REDIS_URL")} if servers else {}
            measure_site(team_count, only.split(","), env)


if __name__ == "__main__":
    main()
