"""A board large enough for statistics, and helpers for tests of its analyses."""

from datetime import timedelta

from django.utils import timezone

from baselines.common.files import encode_lines
from competition.models import Submission
from leaderboard.models import Analysis
from leaderboard.reports.services.scheduling import schedule_due_analyses
from leaderboard.standings import intervals
from tests.support.factories import CompetitionFixture, get_phase_api_path, run_queued_jobs

GOLD = [row % 3 for row in range(300)]
PRIVATE = {"results": "public", "private": {"share": 0.5, "seed": 1}}


def build_run(wrong_rows):
    """Return predictions that equal the gold except in `wrong_rows`."""
    return encode_lines((label + (row in wrong_rows)) % 3 for row, label in enumerate(GOLD))


def create_large_competition(**changes):
    texts = encode_lines(f"post number {row}" for row in range(len(GOLD)))
    return CompetitionFixture(files={"test.labels": encode_lines(GOLD), "test.text": texts}, **changes)


def submit_run(fixture, user_client, wrong_rows, phase="test"):
    submission = fixture.upload(user_client, build_run(wrong_rows), phase)
    run_queued_jobs()
    return submission


def run_due_analyses():
    """Backdate recent uploads by an hour, end all cooldowns, and run the analyses that are then due."""
    Submission.objects.filter(received_at__gt=timezone.now() - timedelta(minutes=5)).update(
        received_at=timezone.now() - timedelta(hours=1)
    )
    Analysis.objects.update(cooldown_until=timezone.now())
    schedule_due_analyses()
    run_queued_jobs()


def fetch_when_ready(user_client, path):
    """Request `path`, run the queued jobs, and request it again."""
    user_client.api.get(path)
    run_queued_jobs()
    return user_client.api.get(path)


def fetch_report(user_client, phase="test", query=""):
    return fetch_when_ready(user_client, f"{get_phase_api_path(phase)}/report{query}").json()


def make_report_public(fixture, phase="test"):
    fixture.organizer.api.put(f"{get_phase_api_path(phase)}/report", {"public": True}, content_type="application/json")


def get_test_uncertainty(fixture, split="public"):
    return intervals.get_uncertainty(fixture.get_phase("test"), split)


def create_three_team_board():
    """A public board on which the Otters and Wrens do not differ significantly, and the Moles score far lower."""
    fixture = create_large_competition(
        test={"results": "public"}, questions=[{"text": "Model", "choices": ["Neural", "Linear"]}]
    )
    fixture.moles = fixture.add_team("Moles")
    entries = ((fixture.captain, range(30)), (fixture.rival, range(24, 57)), (fixture.moles, range(180)))
    fixture.runs = [submit_run(fixture, user_client, wrong_rows) for user_client, wrong_rows in entries]
    return fixture
