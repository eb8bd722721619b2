"""Times an upload to an item scorer, from upload to score, on a real site.

Usage: python -m benchmarks.item_scorer
"""

import json
import tempfile
from functools import partial

from benchmarks.custom import measure_medians
from tests.support.live_site import LiveSite

SCORE_ITEM = """
def score_item(gold, prediction):
    return {"error": abs(int(gold["answer"]) - int(prediction["answer"]))}
"""
OPTIONAL_FUNCTIONS = """
def validate_prediction(prediction):
    int(prediction["answer"])

def compute_scores(totals, item_count):
    return {"error": totals["error"] / item_count}
"""
SCORERS = {"score-item": SCORE_ITEM, "all-functions": SCORE_ITEM + OPTIONAL_FUNCTIONS}


def build_competition_files(gold):
    subtasks = [{"slug": slug, "item_scorer": f"{slug}.py", "phases": {"test": {"gold": "gold"}}} for slug in SCORERS]
    phases = [{"slug": "test", "opens": "2020-01-01T00:00:00Z"}]
    definition = {"format": 1, "slug": "emoji", "title": "Item scorers", "phases": phases, "subtasks": subtasks}
    scorers = {f"{slug}.py": source.encode() for slug, source in SCORERS.items()}
    return {"tallyboard.yaml": json.dumps(definition).encode(), "gold": gold} | scorers


def measure_uploads(item_count):
    gold = ("id,answer\n" + "".join(f"t{index},{index**3 % 997}\n" for index in range(item_count))).encode()
    with tempfile.TemporaryDirectory() as directory, LiveSite(directory) as site:
        site.import_competition(build_competition_files(gold))
        (team,) = site.add_teams("otters").values()

        def upload_run(subtask):
            run = gold.replace(b",1\n", b",%d\n" % next(values))  # equal totals would be cached
            submission = site.upload(f"/api/v1/competitions/emoji/subtasks/{subtask}/phases/test", team, run)
            assert site.wait_for_submission(submission, team, interval=0.02)["status"] == "scored"

        values = iter(range(1000))
        for slug, median in zip(
            SCORERS, measure_medians(*(partial(upload_run, slug) for slug in SCORERS)), strict=True
        ):
            print(f"{item_count:>6,} items, {slug}: upload to score {median:.0f} ms")


if __name__ == "__main__":
    for item_count in (1000, 50_000):
        measure_uploads(item_count)
