"""The blind phase's gold lacks its last line, so complete files are invalid until it is corrected."""

from datetime import timedelta

import pytest
from django.db.models import F

from competition.evaluation import runner
from competition.models import Entry, Submission
from tests.support.factories import (
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_phase_api_path,
    post_json,
    run_queued_jobs,
)

PHASE_URL = get_phase_api_path("test")
FULL_GOLD = build_predictions(0, "test")
TRUNCATED_GOLD = FULL_GOLD[:-2]


def create_truncated_competition(**rules):
    return CompetitionFixture(test=rules, files={"test.labels": TRUNCATED_GOLD})


def submit_runs(fixture, *mistakes):
    return [fixture.submit_run(fixture.captain, count, "test") for count in mistakes]


def propose_correction(fixture, gold=FULL_GOLD):
    fixture.organizer.api.post(f"{PHASE_URL}/correction", {"gold": build_upload(gold), "note": "A line was missing."})
    run_queued_jobs()
    return fixture.organizer.api.get(f"{PHASE_URL}/correction").json()["changes"]


def switch_to_correction(fixture, drop_count=0):
    assert (
        post_json(fixture.organizer, f"{PHASE_URL}/correction/switch?confirm_dropped_teams={drop_count}").status_code
        == 200
    )
    run_queued_jobs()


def apply_correction(fixture, gold=FULL_GOLD, drop_count=0):
    propose_correction(fixture, gold)
    switch_to_correction(fixture, drop_count)


def get_submission(fixture, submission):
    return fixture.captain.api.get(f"/api/v1/submissions/{submission.pk}").json()


def get_statuses(fixture, submissions):
    return [get_submission(fixture, submission)["status"] for submission in submissions]


def test_readmitted_upload_is_previewed_and_scored_but_stays_blind(db):
    fixture = create_truncated_competition()
    (valid_upload,), invalid_upload = submit_runs(fixture, 0), fixture.upload(fixture.captain, b"0\n", "test")
    before = get_submission(fixture, valid_upload)
    assert propose_correction(fixture) == [{"team": "Otters", "rank_before": None, "rank_after": 1}]
    assert (get_submission(fixture, valid_upload), before["status"]) == (before, "invalid")
    switch_to_correction(fixture)
    after = get_submission(fixture, valid_upload)
    assert (after["status"], after["scores"], after["detail"]) == ("scored", None, "")
    assert "after the organizers' correction" in after["notes"][0]
    assert fixture.get_board(fixture.organizer, "test")["rows"][0]["scores"]["macro_f1"] == 1
    assert get_statuses(fixture, [invalid_upload]) == ["invalid"]
    assert "there are 11 items" in get_submission(fixture, invalid_upload)["detail"]


def test_discarded_correction_leaves_upload_invalid(db):
    fixture = create_truncated_competition()
    (valid_upload,) = submit_runs(fixture, 0)
    propose_correction(fixture)
    fixture.organizer.api.delete(f"{PHASE_URL}/correction")
    assert (get_statuses(fixture, [valid_upload]), valid_upload.results.count()) == (["invalid"], 0)


def test_upload_rejected_after_preview_is_readmitted(db):
    fixture = create_truncated_competition()
    submit_runs(fixture, 1)
    propose_correction(fixture)
    late_upload = submit_runs(fixture, 0)
    switch_to_correction(fixture)
    assert get_statuses(fixture, late_upload) == ["scored"]


def test_readmitted_upload_enters_next_published_version(db):
    fixture = create_truncated_competition()
    submit_runs(fixture, 0)
    post_json(fixture.organizer, f"{PHASE_URL}/publish?confirm=true")
    apply_correction(fixture)
    assert [len(fixture.visitor.api.get(f"{PHASE_URL}/versions/{version}").json()["rows"]) for version in (1, 2)] == [
        0,
        1,
    ]


def test_attempts_are_allocated_by_upload_time(db):
    fixture = create_truncated_competition(limit={"total": 2}, results="own")
    fixture.upload(fixture.captain, TRUNCATED_GOLD, "test")  # invalid after the correction, which refunds its attempt
    uploads = submit_runs(fixture, 3, 2, 0)
    fixture.submit_run(fixture.rival, 1, "test")
    assert [change["team"] for change in propose_correction(fixture)] == ["Wrens", "Otters"]
    switch_to_correction(fixture)
    assert get_statuses(fixture, uploads) == ["scored", "scored", "invalid"]
    assert "used its attempts" in get_submission(fixture, uploads[2])["detail"]
    assert uploads[2].results.get().scores == {}
    assert fixture.captain.api.post(f"{PHASE_URL}/submissions", {"file": build_upload(FULL_GOLD)}).status_code == 429


@pytest.mark.parametrize(("extra", "accepted"), [(0, [0, 2]), (1, [0, 1, 2])])
def test_daily_limit_applies_to_day_of_each_upload(db, extra, accepted):
    fixture = create_truncated_competition(limit={"daily": 1})
    uploads = submit_runs(fixture, 0, 1, 2, 3)
    Submission.objects.filter(pk__lte=uploads[1].pk).update(received_at=F("received_at") - timedelta(days=1))
    propose_correction(fixture)
    Entry.objects.update(extra_attempts=extra)
    switch_to_correction(fixture)
    assert [index for index, status in enumerate(get_statuses(fixture, uploads)) if status == "scored"] == accepted


def test_upload_queued_during_switch_keeps_its_attempt(db):
    fixture = create_truncated_competition(limit={"total": 1})
    uploads = submit_runs(fixture, 0)
    propose_correction(fixture)
    uploads.append(fixture.upload(fixture.captain, build_predictions(1, "test"), "test"))
    switch_to_correction(fixture)
    assert get_statuses(fixture, uploads) == ["invalid", "scored"]


def test_reverting_correction_grants_no_second_attempt(db):
    fixture = CompetitionFixture(test={"limit": {"total": 1}})
    (first,) = submit_runs(fixture, 2)
    apply_correction(fixture, TRUNCATED_GOLD, drop_count=1)
    propose_correction(fixture)
    second = fixture.upload(fixture.captain, FULL_GOLD, "test")
    switch_to_correction(fixture)
    assert fixture.get_board(fixture.organizer, "test")["rows"][0]["scores"] == second.results.get().scores
    assert (
        get_submission(fixture, first)["scores"],
        "used its attempts" in get_submission(fixture, first)["detail"],
    ) == (None, True)


def test_duplicate_uploads_use_one_attempt(db):
    fixture = create_truncated_competition(limit={"total": 3})
    uploads = submit_runs(fixture, 1, 1, 1, 0)
    apply_correction(fixture)
    assert get_statuses(fixture, uploads) == ["scored", "invalid", "invalid", "scored"]
    assert fixture.upload(fixture.captain, FULL_GOLD, "test").status == "queued"


def test_upload_rejected_during_switch_is_rescored(db, monkeypatch):
    fixture = create_truncated_competition()
    submit_runs(fixture, 1)
    propose_correction(fixture)
    late_upload, compute_results = fixture.upload(fixture.captain, FULL_GOLD, "test"), runner.compute_results

    def switch_then_score(*arguments):
        monkeypatch.undo()
        switch_to_correction(fixture)
        return compute_results(*arguments)

    monkeypatch.setattr(runner, "compute_results", switch_then_score)
    run_queued_jobs()
    assert get_statuses(fixture, [late_upload]) == ["scored"]


def change_metric(fixture):
    assert fixture.organizer.api.post(f"{PHASE_URL}/correction", {"primary": "accuracy"}).status_code == 202
    run_queued_jobs()
    switch_to_correction(fixture)


def test_metric_change_does_not_report_corrected_gold(fixture):
    submit_runs(fixture, 0)
    invalid_upload = fixture.upload(fixture.captain, b"0\n", "test")
    run_queued_jobs()
    change_metric(fixture)
    assert "corrected gold" not in get_submission(fixture, invalid_upload)["detail"]


def test_metric_change_does_not_allocate_extra_attempt_to_old_upload(db):
    fixture = create_truncated_competition(limit={"total": 1})
    uploads = submit_runs(fixture, 1, 5)
    apply_correction(fixture)
    assert get_statuses(fixture, uploads) == ["scored", "invalid"]
    Entry.objects.update(extra_attempts=1)
    change_metric(fixture)
    assert get_statuses(fixture, uploads) == ["scored", "invalid"]
    assert fixture.upload(fixture.captain, FULL_GOLD, "test").status == "queued"
