"""Times the platform's overhead for a trivial custom scorer, from upload to score, on a real site.

Usage: python -m benchmarks.custom
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time

from tests.support.live_site import LiveSite

REPEAT_COUNT = 21
SCORER = "import sys\nopen(sys.argv[1] + '/scores.txt', 'w').write('score: 1')\n"


def build_competition_files(gold):
    scorer = {"program": "score.py", "command": "python score.py $output"}
    phases = {"test": {"gold": "gold.txt"}}
    definition = {
        "format": 1,
        "slug": "emoji",
        "title": "Overhead",
        "phases": [{"slug": "test", "opens": "2020-01-01T00:00:00Z"}],
        "subtasks": [
            {"slug": "custom", "scorer": scorer, "columns": [{"key": "score"}], "phases": phases},
            {"slug": "built-in", "phases": phases},
        ],
    }
    return {"tallyboard.yaml": json.dumps(definition).encode(), "score.py": SCORER.encode(), "gold.txt": gold}


def measure_medians(*actions):
    """The median milliseconds of each action. The actions are interleaved, so that system load affects all alike."""
    times = [[] for _ in actions]
    for _ in range(REPEAT_COUNT):
        for action_times, action in zip(times, actions, strict=True):
            start = time.perf_counter()
            action()
            action_times.append(1000 * (time.perf_counter() - start))
    return map(statistics.median, times)


def measure_overhead(line_count):
    gold = "".join(f"{line * 7919 % 20}\n" for line in range(line_count)).encode()
    with tempfile.TemporaryDirectory() as directory, LiveSite(directory) as site:
        site.import_competition(build_competition_files(gold))
        (headers,) = site.add_teams("otters").values()

        def upload_run(subtask):
            submission = site.upload(f"/api/v1/competitions/emoji/subtasks/{subtask}/phases/test", headers, gold)
            assert site.wait_for_submission(submission, headers, interval=0.02)["status"] == "scored"

        custom, built_in, standalone = measure_medians(
            lambda: upload_run("custom"),
            lambda: upload_run("built-in"),
            lambda: subprocess.run([sys.executable, "-c", SCORER, directory], check=True),
        )
    print(
        f"{line_count:>7,} lines: upload to score {custom:.0f} ms, the scorer alone {standalone:.0f} ms, "
        f"overhead {custom - standalone:.0f} ms. That upload takes {custom / built_in:.1f} times a built-in scorer's."
    )


def main():
    for line_count in (50_000, 500_000):
        measure_overhead(line_count)


if __name__ == "__main__":
    main()
