"""Intervals and groups on a board, and when they are computed."""

from datetime import timedelta

import pytest
from django.utils import timezone

from competition.evaluation.runner import get_gold, read_stored_predictions
from competition.evaluation.versions import propose_correction
from competition.models import Submission
from leaderboard.corrections.services import switch_to_correction
from leaderboard.models import Analysis
from leaderboard.publication.services import publish_results
from leaderboard.reports.services.scheduling import schedule_due_analyses
from leaderboard.reports.workers import board, runs
from leaderboard.standings import intervals
from scoring.uncertainty import GROUPS_EXPLANATION, interval
from tests.support.factories import get_board_path, run_queued_jobs
from tests.support.reports import (
    create_three_team_board,
    fetch_report,
    get_test_uncertainty,
    run_due_analyses,
    submit_run,
)


@pytest.fixture
def three_team_board(db):
    return create_three_team_board()


def get_runs_with_intervals(three_team_board):
    return set(map(int, get_test_uncertainty(three_team_board).analysis["intervals"]))


def test_analysis_adds_intervals_and_groups_to_board(three_team_board):
    before = three_team_board.get_phase("test")
    assert "95% interval" not in three_team_board.visitor.page.get(get_board_path("test")).text
    run_due_analyses()
    assert three_team_board.get_phase("test").revision > before.revision
    rows = three_team_board.get_board(three_team_board.visitor, "test")["rows"]
    assert [row["group"] for row in rows] == ["A", "A", "B"]
    expected = interval(
        get_gold(before.scoring), read_stored_predictions(three_team_board.runs[0].file, before.scoring, before)
    )
    assert rows[0]["interval"] == list(expected)
    page = three_team_board.visitor.page.get(get_board_path("test")).text
    assert f"{100 * expected[0]:.2f} – {100 * expected[1]:.2f}" in page
    assert GROUPS_EXPLANATION in page


def test_idle_sweep_costs_one_query(three_team_board, django_assert_num_queries):
    run_due_analyses()
    Analysis.objects.update(cooldown_until=timezone.now())
    with django_assert_num_queries(1):
        schedule_due_analyses()


def test_analysis_waits_for_idle_period_until_timeout(three_team_board):
    schedule_due_analyses()
    assert not Analysis.objects.exists()
    Submission.objects.filter(pk=three_team_board.runs[0].pk).update(received_at=timezone.now() - timedelta(minutes=2))
    schedule_due_analyses()
    assert Analysis.objects.get().queue == "bulk"


def test_stale_groups_are_hidden(three_team_board):
    run_due_analyses()
    submit_run(three_team_board, three_team_board.moles, range(3))
    assert (get_test_uncertainty(three_team_board).groups, get_test_uncertainty(three_team_board).is_complete) == (
        {},
        False,
    )
    run_due_analyses()
    assert [row["group"] for row in three_team_board.get_board(three_team_board.visitor, "test")["rows"]] == [
        "A",
        "B",
        "B",
    ]


def test_upload_below_grouped_teams_reads_no_file(three_team_board, monkeypatch):
    monkeypatch.setattr(intervals, "MAX_GROUPED_TEAMS", 2)
    run_due_analyses()
    newest = submit_run(three_team_board, three_team_board.moles, range(150))
    monkeypatch.delattr(runs.BoardRuns, "load_predictions")
    run_due_analyses()
    assert get_test_uncertainty(three_team_board).is_complete
    assert newest.pk in get_runs_with_intervals(three_team_board) - get_test_uncertainty(three_team_board).groups.keys()


def test_board_is_analysed_in_time_slices(three_team_board, monkeypatch):
    monkeypatch.setattr(board, "TIME_SLICE_SECONDS", -1)
    for analysed_count in (1, 2, 3):
        run_due_analyses()
        assert (len(get_runs_with_intervals(three_team_board)), get_test_uncertainty(three_team_board).is_complete) == (
            analysed_count,
            analysed_count == 3,
        )


def test_large_confusion_matrices_are_fetched_one_at_a_time(three_team_board, monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(runs, "MAX_CELLS_PER_QUERY", 8)
    phase, expected = three_team_board.get_phase("test"), [run.pk for run in three_team_board.runs]
    with django_assert_num_queries(3):
        assert (
            list(dict(runs.BoardRuns(phase, phase.scoring, "public").iter_result_field("confusion", expected)))
            == expected
        )


def test_run_can_be_both_entry_and_baseline(three_team_board):
    Submission.objects.filter(pk=three_team_board.runs[2].pk).update(is_baseline=True)
    three_team_board.get_phase("test").increment_revision()
    rows = fetch_report(three_team_board.organizer)["tables"]["ranking"]["rows"]
    assert [(row["team"], row["group"]) for row in rows[2:]] == [("Baseline", None), ("Moles", "B")]
    assert rows[2]["interval"] == rows[3]["interval"]


def test_correction_gets_new_analyses(three_team_board):
    run_due_analyses()
    organizer = three_team_board.get_viewer(three_team_board.organizer)
    propose_correction(organizer, three_team_board.get_phase("test"), primary="accuracy")
    run_queued_jobs()
    switch_to_correction(organizer, three_team_board.get_phase("test"))
    assert not get_test_uncertainty(three_team_board).has_intervals
    assert fetch_report(three_team_board.organizer)["tables"]["ranking"]["note"].startswith("By Accuracy")
    assert get_test_uncertainty(three_team_board).is_complete


def test_published_version_page_has_no_intervals(three_team_board):
    publish_results(three_team_board.get_viewer(three_team_board.organizer), three_team_board.get_phase("test"))
    run_due_analyses()
    page = three_team_board.visitor.page.get(f"{get_board_path('test')}versions/1/").text
    assert "Otters" in page
    assert "95% interval" not in page
