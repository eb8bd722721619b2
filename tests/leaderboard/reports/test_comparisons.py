"""Comparisons of two runs, and error analysis."""

import pytest
from django.utils import timezone

from competition.evaluation.runner import get_gold, read_stored_predictions
from competition.models import Phase
from leaderboard.models import Analysis
from leaderboard.publication.services import publish_results
from leaderboard.reports.services import comparison
from scoring.uncertainty import compare
from tests.support.factories import CompetitionFixture, get_board_path, get_phase_api_path, run_queued_jobs
from tests.support.reports import create_three_team_board, fetch_when_ready, run_due_analyses, submit_run


@pytest.fixture
def three_team_board(db):
    return create_three_team_board()


def test_comparison_matches_paired_test_in_both_orders(three_team_board):
    phase, (a, _, b) = three_team_board.get_phase("test"), three_team_board.runs
    expected = compare(
        get_gold(phase.scoring), *(read_stored_predictions(run.file, phase.scoring, phase) for run in (a, b))
    )
    path = f"{get_phase_api_path('test')}/compare"
    assert three_team_board.visitor.api.get(f"{path}?a={a.pk}&b={b.pk}").status_code == 202
    run_queued_jobs()
    forward, backward = (
        three_team_board.visitor.api.get(f"{path}?a={first.pk}&b={second.pk}").json()
        for first, second in ((a, b), (b, a))
    )
    assert (forward["difference"], forward["p_value"]) == (expected.difference, expected.p_value)
    assert backward["interval"] == [-bound for bound in reversed(expected.interval)]
    assert list(forward["tables"]) == ["scores"]  # the gold is secret
    page = three_team_board.visitor.page.get(f"{get_board_path('test')}compare/?a={b.pk}&b={a.pk}").text
    assert "Otters is ahead by more than chance" in page


def test_only_owning_team_can_compare_runs_not_on_board(three_team_board):
    worse = submit_run(three_team_board, three_team_board.captain, range(90))
    path = f"{get_phase_api_path('test')}/compare?a={three_team_board.runs[0].pk}&b={worse.pk}"
    assert fetch_when_ready(three_team_board.teammate, path).json()["significant"]
    assert three_team_board.rival.api.get(path).status_code == 404
    assert f'value="{worse.pk}"' not in three_team_board.rival.page.get(f"{get_board_path('test')}compare/").text

    Phase.objects.filter(slug="test").update(results="own")
    assert three_team_board.teammate.api.get(path).status_code == 200
    rival_path = f"{get_phase_api_path('test')}/compare?a={three_team_board.runs[0].pk}&b={three_team_board.runs[1].pk}"
    assert three_team_board.teammate.api.get(rival_path).status_code == 404
    assert "Wrens" not in three_team_board.teammate.page.get(f"{get_board_path('test')}compare/").text


def test_pending_comparison_limit_returns_429(three_team_board, monkeypatch):
    monkeypatch.setattr(comparison, "MAX_PENDING_TESTS", 4)
    paths = [
        f"{get_phase_api_path('test')}/compare?a={three_team_board.runs[0].pk}&b={run.pk}"
        for run in three_team_board.runs
    ]
    assert [three_team_board.visitor.api.get(path).status_code for path in paths] == [202, 202, 429]
    assert three_team_board.captain.api.get(paths[2]).status_code == 202


def test_comparison_time_quota_returns_429(three_team_board):
    first, second, third = (
        f"{get_phase_api_path('test')}/compare?a={three_team_board.runs[0].pk}&b={run.pk}"
        for run in three_team_board.runs
    )
    fetch_when_ready(three_team_board.visitor, first)
    Analysis.objects.update(seconds=comparison.MAX_WORKER_SECONDS / 2)
    assert [three_team_board.visitor.api.get(path).status_code for path in (first, second)] == [200, 429]
    assert fetch_when_ready(three_team_board.captain, second).status_code == 200
    Analysis.objects.update(seconds=comparison.MAX_WORKER_SECONDS / 2)
    assert three_team_board.captain.api.get(third).status_code == 429
    Analysis.objects.update(received_at=timezone.now() - comparison.QUOTA_WINDOW)
    assert three_team_board.visitor.api.get(third).status_code == 202


def test_error_analysis_hides_label_details_until_published(three_team_board):
    submit_run(three_team_board, three_team_board.captain, range(90))
    run_due_analyses()
    path = f"/api/v1/submissions/{three_team_board.runs[0].pk}/analysis"
    assert list(three_team_board.captain.api.get(path).json()["tables"]) == ["progress"]
    assert three_team_board.captain.api.get(f"{path}?file=confusions.csv").status_code == 404

    publish_results(three_team_board.get_viewer(three_team_board.organizer), three_team_board.get_phase("test"))
    tables = three_team_board.captain.api.get(path).json()["tables"]
    assert [row["macro_f1"] for row in tables["progress"]["rows"]] == pytest.approx([0.9, 0.7])
    first_label = tables["labels"]["rows"][0]
    assert [first_label[key] for key in ("f1", "median_f1", "best_f1")] == pytest.approx([0.9, 0.89, 0.9])
    assert list(tables["confusions"]["rows"][0].values())[1:] == [0.9, 0.1, 0]
    assert [row["count"] for row in tables["confused-pairs"]["rows"]] == [10, 10, 10]
    assert (
        'aria-label="tears of joy"'
        in three_team_board.captain.page.get(f"/submissions/{three_team_board.runs[0].pk}/analysis/").text
    )


def test_hidden_board_omits_best_and_median_f1(db):
    fixture = CompetitionFixture(trial={"results": "own"})
    fixture.submit_run(fixture.rival)
    submission = fixture.submit_run(fixture.captain, 3)
    run_due_analyses()
    rows = fixture.captain.api.get(f"/api/v1/submissions/{submission.pk}/analysis").json()["tables"]["labels"]["rows"]
    assert list(rows[0]) == ["label", "f1", "items"]


@pytest.mark.parametrize("error_count", [1, 9])
def test_comparison_of_two_runs_of_one_team_names_the_better_run(fixture, error_count):
    worse, better = (fixture.submit_run(fixture.captain, count) for count in (error_count, 0))
    path = f"{get_board_path()}compare/?a={worse.pk}&b={better.pk}"
    fixture.captain.page.get(path)
    run_queued_jobs()
    assert f"Otters, run {better.pk} is ahead" in fixture.captain.page.get(path).text
