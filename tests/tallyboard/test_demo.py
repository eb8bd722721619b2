"""The demo's boards, filled by the jobs that it queues."""

import pytest
from django.test import Client

from tallyboard import demo
from tests.support.factories import run_queued_jobs


@pytest.mark.django_db
def test_three_languages_have_teams_and_trained_baselines(tmp_path, monkeypatch):
    for name in ("DEMO_DIRECTORY", "LOGINS_PATH", "SAMPLE_PATH"):
        monkeypatch.setattr(demo, name, tmp_path / getattr(demo, name).relative_to(demo.HOME / "demo"))
    monkeypatch.setattr(demo, "BASELINES", ["majority"])  # the other baseline takes a second to import
    demo.ensure_demo()
    run_queued_jobs()
    for language in ("english", "spanish", "italian"):
        rows = Client().get(f"/api/v1/competitions/demo/subtasks/{language}/phases/trial/leaderboard").json()["rows"]
        assert [row["rank"] for row in rows] == [*range(1, 11), None]
    assert (rows[-1]["team"], rows[-1]["scores"]["accuracy_at_25"]) == ("majority", 1)
    assert all(row["scores"]["coverage_error"] for row in rows)
