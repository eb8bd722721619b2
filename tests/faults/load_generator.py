"""Generates uploads with retries and idempotency keys, and verifies that none is lost or scored twice."""

import itertools
import json
import random
import re
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from tests.faults.cluster import IMAGE_ENV
from tests.support.live_site import wait_until

PHASE_PATH = "/api/v1/competitions/emoji/subtasks/english/phases/test"
ROOT = Path(__file__).parents[2]
FAULT_INJECTION_ENV = IMAGE_ENV | {"DJANGO_SETTINGS_MODULE": "tests.faults.settings", "PYTHONPATH": str(ROOT)}
ITEM_COUNT = 2000
MAX_RECOVERY_SECONDS = 30


def build_run(error_count):
    return b"".join(b"%d\n" % ((item + (item < error_count)) % 20) for item in range(ITEM_COUNT))


def run_site_command(site, command_name):
    command = [*site.launcher, sys.executable, "-m", "tests.faults.site_commands", command_name]
    return subprocess.check_output(command, env=site.env | {"PYTHONPATH": str(ROOT)})


class LoadGenerator:
    def __init__(self, site, team_count, limit=None):
        phase = {"slug": "test", "opens": "2020-01-01T00:00:00Z"} | ({"limit": {"total": limit}} if limit else {})
        subtask = {"slug": "english", "phases": {"test": {"gold": "gold.txt"}}}
        definition = {"format": 1, "slug": "emoji", "title": "Generated", "phases": [phase], "subtasks": [subtask]}
        self.organizer = site.import_competition(
            {"tallyboard.yaml": json.dumps(definition).encode(), "gold.txt": build_run(0)}
        )
        self.site, self.limit, self.urls = site, limit, getattr(site, "urls", [site.url])
        self.teams = site.add_teams(*(f"team-{index}" for index in range(team_count)))
        self.http = httpx2.Client(timeout=60, trust_env=False)
        self.accepted = {}  # (team, error count) by submission id
        self.statuses = []  # the status of each response, or None for a transport error
        self.pending = set()

    def post_run(self, team, content, name="run.txt", key=""):
        headers = self.teams[team] | {"Idempotency-Key": key}
        url = f"{random.choice(self.urls)}{PHASE_PATH}/submissions"
        return self.http.post(url, files={"file": (name, content)}, headers=headers)

    def upload(self, team, name="run.txt"):
        """Retries after 503 and transport errors. Returns the submission's id, or None past the team's limit."""
        error_count, key = random.randrange(ITEM_COUNT), uuid.uuid4().hex

        def try_upload():
            response = None
            with suppress(httpx2.TransportError):
                response = self.post_run(team, build_run(error_count), name, key)
            self.statuses.append(response and response.status_code)
            return response if response and response.status_code != 503 else None

        response = wait_until(try_upload, timeout=180, interval=0.3)
        if response.status_code == 429 and "no attempts left" in response.text:
            return None
        assert response.status_code == 202, response.text
        submission = response.json()["id"]
        self.accepted[submission] = team, error_count
        self.pending.add(submission)
        return submission

    def wait_for_uploads(self, count=8):
        expected_count = len(self.accepted) + count
        wait_until(lambda: len(self.accepted) >= expected_count)

    @contextmanager
    def run_burst(self, name="run.txt", interval=0.4):
        """Sends uploads continuously before, during and after the `with` block."""
        stop_event, teams = threading.Event(), list(self.teams)

        def upload_until_stopped(team_names):
            for team in itertools.cycle(team_names):
                self.upload(team, name)
                if stop_event.wait(interval):
                    return

        with ThreadPoolExecutor() as pool:
            senders = [pool.submit(upload_until_stopped, teams[start::4]) for start in range(4)]
            try:
                self.wait_for_uploads()
                yield
                recovered_at = time.monotonic()
                self.wait_for_uploads()
            finally:
                stop_event.set()
                for sender in senders:
                    sender.result()
        self.wait_for_scoring()
        assert time.monotonic() - recovered_at < MAX_RECOVERY_SECONDS

    def get_status(self, submission):
        headers = self.teams[self.accepted[submission][0]]
        return self.http.get(f"{self.urls[0]}/api/v1/submissions/{submission}", headers=headers).json()["status"]

    def wait_for_scoring(self):
        for submission in sorted(self.pending):
            wait_until(lambda pk=submission: self.get_status(pk) not in ("queued", "running"), interval=0.2)
        self.pending.clear()

    def fetch_board(self, url):
        rows = self.http.get(f"{url}{PHASE_PATH}/leaderboard?limit=1000").raise_for_status().json()["rows"]
        return [[row["rank"], row["team"], row["scores"]] for row in rows]

    def assert_consistent(self, failed=()):
        """Each accepted upload has one row and one correct score, and each web process serves the same board."""
        state = json.loads(run_site_command(self.site, "print-state"))
        assert sorted(row["id"] for row in state["submissions"]) == sorted(self.accepted)
        best_scores, attempt_counts = {}, Counter()
        for row in state["submissions"]:
            team, error_count = self.accepted[row["id"]]
            expected = ("failed", 0) if row["id"] in failed else ("scored", 1)
            assert (row["team__name"], row["status"], row["result_count"]) == (team, *expected), row
            if scores := row["results__scores"]:
                assert round(scores["accuracy"] * ITEM_COUNT) == ITEM_COUNT - error_count
                best_scores[team] = max(best_scores.get(team, 0), scores["macro_f1"])
                attempt_counts[team] += 1
        logs = "".join(log.read_text() for log in self.site.directory.rglob("*log"))
        assert set(Counter(re.findall(r'"job": "submission", "id": (\d+)', logs)).values()) == {1}  # one log line each
        assert self.limit is None or max(attempt_counts.values()) <= self.limit
        assert {team: scores["macro_f1"] for _, team, scores in state["board"]} == best_scores
        for url in self.urls * 4:  # each web process caches its own board
            assert self.fetch_board(url) == state["board"]
