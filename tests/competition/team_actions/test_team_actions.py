from datetime import timedelta

import pytest
from django.utils import timezone

from competition.core.errors import LimitReached
from competition.models import Entry, Phase
from leaderboard.decisions.services import grant_extension, set_standing
from tests.support.courses import API, patch_settings, publish_phase, read_export
from tests.support.factories import (
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_phase_api_path,
    post_json,
    run_queued_jobs,
)


def merge_wrens(fixture):
    return post_json(fixture.organizer, f"{API}/teams/{fixture.wrens.pk}/merge", into=fixture.otters.pk, reason="Asked")


def upload_for_wrens(fixture, reason="Sent by e-mail in time"):
    path = f"{get_phase_api_path()}/teams/{fixture.wrens.pk}/submissions"
    response = fixture.organizer.api.post(path, {"file": build_upload(build_predictions()), "reason": reason})
    run_queued_jobs()
    return response


def retract_submission(user_client, submission):
    return user_client.api.post(f"/api/v1/submissions/{submission.pk}/retraction")


def list_board_runs(fixture, phase="trial"):
    return [(row["team"], row["run"]) for row in fixture.get_board(fixture.organizer, phase)["rows"]]


def close_phases():
    Phase.objects.update(closes=timezone.now() - timedelta(seconds=1))


def test_merge_adds_up_attempts_and_leaves_one_row_on_a_cached_board(db):
    fixture = CompetitionFixture(trial={"limit": {"total": 2}})
    grant_extension(fixture.get_viewer(fixture.organizer), fixture.get_phase(), "Wrens", 1, None, "Outage")
    fixture.submit_run(fixture.captain, 3)
    best_run = fixture.submit_run(fixture.rival, 1)
    assert len(list_board_runs(fixture)) == 2
    assert merge_wrens(fixture).status_code == 200
    assert list_board_runs(fixture) == [("Otters", best_run.pk)]
    members = fixture.otters.memberships.values_list("user__username", "is_captain")
    assert dict(members) == {"captain": True, "rival": False, "teammate": False}
    assert fixture.competition.audit_entries.first().action == "Merged the team Wrens into Otters. Asked"
    fixture.submit_run(fixture.rival, 2)
    with pytest.raises(LimitReached):
        fixture.submit_run(fixture.captain, 0)


def test_merge_keeps_a_disqualification(fixture):
    fixture.submit_run(fixture.rival)
    set_standing(fixture.get_viewer(fixture.organizer), fixture.get_phase(), "Wrens", "disqualified", "Used the gold")
    merge_wrens(fixture)
    assert (Entry.objects.get().standing, list_board_runs(fixture)) == ("disqualified", [])


def test_merge_is_refused_for_team_size_unfinished_uploads_and_published_results(fixture):
    patch_settings(fixture, max_team_size=2)
    assert "3 members" in merge_wrens(fixture).json()["detail"]
    patch_settings(fixture, max_team_size=None)
    fixture.upload(fixture.rival, build_predictions())
    assert "still being scored" in merge_wrens(fixture).json()["detail"]
    run_queued_jobs()
    publish_phase(fixture)
    assert "published results" in merge_wrens(fixture).json()["detail"]


def test_upload_on_behalf_needs_a_reason_and_is_accepted_until_publishing(db):
    fixture = CompetitionFixture(trial={"limit": {"total": 1}})
    fixture.submit_run(fixture.rival, 3)
    close_phases()
    assert upload_for_wrens(fixture, " ").status_code == 400
    pk = upload_for_wrens(fixture).json()["id"]
    assert list_board_runs(fixture) == [("Wrens", pk)]
    assert "Sent by e-mail in time" in fixture.competition.audit_entries.first().action
    assert "Sent by e-mail in time" in fixture.rival.page.get(f"/submissions/{pk}/").text
    row = read_export(fixture, "submissions")[-1]
    assert (row["team"], row["uploader"], row["upload_reason"]) == ("Wrens", "organizer", "Sent by e-mail in time")
    publish_phase(fixture)
    assert upload_for_wrens(fixture).status_code == 409


def test_retraction_restores_the_earlier_run_once_and_keeps_the_attempt_used(db):
    fixture = CompetitionFixture(trial={"counts": "last", "limit": {"total": 2}})
    first_run, second_run = (fixture.submit_run(fixture.captain, error_count) for error_count in (1, 5))
    assert list_board_runs(fixture) == [("Otters", second_run.pk)]
    assert retract_submission(fixture.teammate, second_run).status_code == 200
    assert list_board_runs(fixture) == [("Otters", first_run.pk)]
    assert "only one" in retract_submission(fixture.captain, first_run).json()["detail"]
    assert [row["retracted"] for row in read_export(fixture, "submissions")] == ["False", "True"]
    with pytest.raises(LimitReached):
        fixture.submit_run(fixture.captain)


def test_retraction_is_refused_after_the_deadline(fixture):
    submission = fixture.submit_run(fixture.captain)
    close_phases()
    assert retract_submission(fixture.captain, submission).status_code == 409


def test_blind_retraction_has_the_same_responses_for_the_best_and_the_worst_run(fixture):
    observations = []
    for user_client, error_counts in ((fixture.captain, (0, 5)), (fixture.rival, (5, 0))):
        submission, _ = (fixture.submit_run(user_client, error_count, "test") for error_count in error_counts)
        body = retract_submission(user_client, submission).json()
        board_response = user_client.api.get(f"{get_phase_api_path('test')}/leaderboard")
        scores = user_client.api.get(f"/api/v1/submissions/{submission.pk}").json()["scores"]
        has_badge = ">Counts<" in user_client.page.get("/competitions/emoji/submit/").text
        observations.append((body, board_response["ETag"], scores, has_badge))
    assert observations == [({"done": True}, '"hidden"', None, False)] * 2
