"""A competition fixture that is scored by an organizer's program."""

import json

from competition.bundles.importer import import_source
from tests.support.archives import build_zip
from tests.support.factories import PAST, CompetitionFixture, run_queued_jobs

# The first word of an answer selects a failure mode.
SCORER = b"""
import json, os, time
answers, gold = (open("/app/input/" + name).read().split() for name in ("res/answer.txt", "ref/gold.txt"))
print("the gold is", "-".join(gold), "and I got", sorted(os.listdir("/app/input/res")))
if answers[0] == "crash":
    raise SystemExit("cannot read it")
time.sleep(20 * (answers[0] == "sleep"))
right = [answer == label for answer, label in zip(answers, gold)]
scores = {"right": sum(right) / len(gold), "first": int(right[0]), "last": int(right[-1]), "secret": 0.987654}
open("/app/output/detailed_results.html", "w").write("<h1>Right: %s</h1><script>alert(1)</script>" % sum(right))
if answers[0] != "silent":
    scores = {"nan": {"right": float("nan")}, "other": {"f1": 1}}.get(answers[0], scores)
    json.dump(scores, open("/app/output/scores.json", "w"))
"""
COLUMNS = [
    {"key": "first", "decimals": 0},
    {"key": "right", "title": "Right", "decimals": 3},
    {"key": "last", "decimals": 0},
    {"key": "secret", "hidden": True},
    {"key": "ends", "compute": "mean", "of": ["first", "last"]},
]
TRIAL, TEST = b"a\nb\nc\nd\n", b"w\nx\ny\nz\n"


def build_custom_scorer_files(scorer=None, subtask=None, trial=None, test=None, post=None, files=None):
    """Three open phases: trial (public), test (blind) and post (the test gold in another encoding)."""
    program = {"program": "scorer", "command": "python score.py", "show_log": True, "show_report": True}
    phases = {
        "trial": {"gold": "trial"} | (trial or {}),
        "test": {"gold": "test", "results": "blind"} | (test or {}),
        "post": {"gold": "post.zip"} | (post or {}),
    }
    base_subtask = {"slug": "english", "scorer": program | (scorer or {}), "columns": COLUMNS, "primary": "right"}
    definition = {
        "format": 1,
        "slug": "emoji",
        "title": "Emoji",
        "phases": [{"slug": slug, "opens": PAST} for slug in phases],
        "subtasks": [base_subtask | {"phases": phases} | (subtask or {})],
    }
    return {
        "tallyboard.yaml": json.dumps(definition).encode(),
        "scorer/score.py": SCORER,
        "trial/gold.txt": TRIAL,
        "trial/labels.txt": b"a to z",
        "test/gold.txt": TEST,
        "test/labels.txt": b"a to z",
        "post.zip": build_zip({"gold.txt": TEST.replace(b"\n", b"\r\n"), "notes.txt": b"again"}),
    } | (files or {})


class CustomScorerFixture(CompetitionFixture):
    def import_competition(self, owner, **overrides):
        return import_source(build_zip(build_custom_scorer_files(**overrides)), owner=owner.user)[0]

    def submit_answer(self, user_client, answer, phase="trial"):
        content = answer if isinstance(answer, bytes) else answer.encode()
        submission = self.upload(user_client, content, phase, name="answer.txt")
        run_queued_jobs()
        submission.refresh_from_db()
        return submission
