import hashlib

import pytest

from competition.evaluation import runner
from competition.jobs import leases
from competition.models import Result
from tests.support.factories import (
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_board_path,
    get_phase_api_path,
    post_json,
    run_queued_jobs,
)

CORRECTION_URL = f"{get_phase_api_path()}/correction"


def propose_correction(fixture, url=CORRECTION_URL, **fields):
    response = fixture.organizer.api.post(url, fields)
    run_queued_jobs()
    return fixture.organizer.api.get(url).json() if response.status_code == 202 else response.json()


def get_team_names(fixture):
    return [row["team"] for row in fixture.get_board(fixture.visitor)["rows"]]


@pytest.fixture
def two_team_board(fixture):
    """The Otters rank first on the current gold, and the Wrens would on `build_predictions(2)`."""
    fixture.submit_run(fixture.captain, 0)
    fixture.submit_run(fixture.rival, 2)
    return fixture


def test_correction_is_previewed_then_applied_atomically_and_keeps_old_results(two_team_board):
    preview = propose_correction(two_team_board, gold=build_upload(build_predictions(2)))
    assert preview["progress"] == 1
    assert preview["changes"][0] == {"team": "Wrens", "rank_before": 2, "rank_after": 1}
    assert get_team_names(two_team_board) == ["Otters", "Wrens"]
    assert post_json(two_team_board.organizer, f"{get_phase_api_path()}/publish").status_code == 409
    assert post_json(two_team_board.organizer, f"{CORRECTION_URL}/switch").json()["switched"]
    assert get_team_names(two_team_board) == ["Wrens", "Otters"]
    assert Result.objects.count() == 4


def test_upload_after_preview_is_rescored_before_switch(two_team_board):
    propose_correction(two_team_board, gold=build_upload(build_predictions(2)))
    two_team_board.submit_run(two_team_board.add_team("Moles"), 3)
    assert not post_json(two_team_board.organizer, f"{CORRECTION_URL}/switch").json()["switched"]
    assert get_team_names(two_team_board) == ["Otters", "Wrens", "Moles"]
    run_queued_jobs()
    assert get_team_names(two_team_board) == ["Wrens", "Moles", "Otters"]


def test_upload_scored_during_switch_uses_new_gold(two_team_board, monkeypatch):
    propose_correction(two_team_board, gold=build_upload(build_predictions(2)))
    late_upload, compute_results = (
        two_team_board.upload(two_team_board.captain, build_predictions(2)),
        runner.compute_results,
    )

    def switch_then_score(*arguments):
        monkeypatch.undo()
        post_json(two_team_board.organizer, f"{CORRECTION_URL}/switch")
        return compute_results(*arguments)

    monkeypatch.setattr(runner, "compute_results", switch_then_score)
    leases.run_job(late_upload)
    assert late_upload.results.get().scores["macro_f1"] == 1


def test_primary_metric_change_reorders_columns(two_team_board):
    propose_correction(two_team_board, primary="accuracy")
    post_json(two_team_board.organizer, f"{CORRECTION_URL}/switch")
    assert two_team_board.get_phase().scoring.metrics[0].key == "accuracy"
    assert "must be one of" in propose_correction(two_team_board, primary="f2")["detail"]


def test_invalid_gold_cannot_be_applied_and_does_not_block_publishing(two_team_board):
    assert propose_correction(two_team_board, gold=build_upload(b"0\n1\n9\n"))["status"] == "invalid"
    assert post_json(two_team_board.organizer, f"{CORRECTION_URL}/switch").status_code == 409
    assert post_json(two_team_board.organizer, f"{get_phase_api_path()}/publish").status_code == 200


def test_upload_invalid_under_new_gold_leaves_board_with_reason(two_team_board):
    assert (
        propose_correction(two_team_board, gold=build_upload(build_predictions() + b"1\n"))["changes"][0]["rank_after"]
        is None
    )
    post_json(two_team_board.organizer, f"{CORRECTION_URL}/switch?confirm_dropped_teams=2")
    details = two_team_board.captain.api.get(f"/api/v1/submissions/{two_team_board.otters.submissions.get().pk}").json()
    assert (get_team_names(two_team_board), details["scores"], "does not fit" in details["detail"]) == ([], None, True)


def test_correcting_blind_gold_keeps_phase_with_same_gold_hidden(fixture):
    fixture.submit_run(fixture.captain, 1, "test")
    propose_correction(
        fixture, f"{get_phase_api_path('test')}/correction", gold=build_upload(build_predictions(1, "test"))
    )
    post_json(fixture.organizer, f"{get_phase_api_path('test')}/correction/switch")
    assert not fixture.get_board(fixture.visitor, "post")["visible"]


def test_download_is_rejected_as_blind_gold(fixture):
    assert (
        "holds the gold"
        in propose_correction(
            fixture, f"{get_phase_api_path('test')}/correction", gold=build_upload(build_predictions())
        )["detail"]
    )


def test_correction_after_publishing_requires_note_and_creates_version(two_team_board):
    post_json(two_team_board.organizer, f"{get_phase_api_path()}/publish")
    first = two_team_board.visitor.api.get(f"{get_phase_api_path()}/versions/1")
    assert (
        first.json()["gold_sha256"]
        == first.json()["rows"][0]["file_sha256"]
        == hashlib.sha256(build_predictions()).hexdigest()
    )
    assert "needs a note" in propose_correction(two_team_board, gold=build_upload(build_predictions(2)))["detail"]
    propose_correction(two_team_board, gold=build_upload(build_predictions(2)), note="Two labels were swapped.")
    post_json(two_team_board.organizer, f"{CORRECTION_URL}/switch")
    assert get_team_names(two_team_board) == ["Wrens", "Otters"]
    post_json(
        two_team_board.organizer,
        f"{get_phase_api_path()}/rulings",
        team="Wrens",
        standing="disqualified",
        reason="Two accounts.",
    )
    assert get_team_names(two_team_board) == ["Otters"]
    page = two_team_board.visitor.page.get(get_board_path()).text
    for part in ("Version 3", "Two labels were swapped.", "Two accounts.", hashlib.sha256(first.content).hexdigest()):
        assert part in page
    assert two_team_board.visitor.api.get(f"{get_phase_api_path()}/versions/1").content == first.content


def test_corrected_gold_propagates_to_phases_with_same_gold(fixture):
    propose_correction(
        fixture, f"{get_phase_api_path('test')}/correction", gold=build_upload(build_predictions(1, "test"))
    )
    assert (
        fixture.get_phase("post").scoring.gold
        == fixture.get_phase("test").scoring.gold
        != fixture.get_phase("post", "spanish").scoring.gold
    )
    assert not fixture.get_board(fixture.visitor, "post")["visible"]


def test_invalidated_blind_upload_shows_problem_and_refunds_attempt(db):
    fixture = CompetitionFixture(test={"limit": {"total": 1}})
    submission, longer_file = fixture.submit_run(fixture.captain, 0, "test"), build_predictions(0, "test") + b"1\n"
    propose_correction(fixture, f"{get_phase_api_path('test')}/correction", gold=build_upload(longer_file))
    post_json(fixture.organizer, f"{get_phase_api_path('test')}/correction/switch?confirm_dropped_teams=1")
    assert "does not fit" in fixture.captain.page.get(submission.get_absolute_url()).text
    assert fixture.upload(fixture.captain, longer_file, "test").status == "queued"


def test_switch_with_stale_correction_id_returns_409(two_team_board):
    propose_correction(two_team_board, primary="accuracy")
    stale_id = two_team_board.get_phase().corrections.get().pk
    propose_correction(two_team_board, gold=build_upload(build_predictions(2)))
    decide_url = "/competitions/emoji/manage/rankings/english/trial/correction/decide/"
    assert two_team_board.organizer.page.post(decide_url, {"switch": stale_id}).status_code == 409


def test_correction_with_json_body_returns_400(fixture):
    response = post_json(fixture.organizer, f"{get_phase_api_path()}/correction", primary="accuracy")
    assert (response.status_code, fixture.get_phase().corrections.count()) == (400, 0)
    assert "as a form" in response.json()["detail"]
