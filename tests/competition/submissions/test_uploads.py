import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import pytest
from django.db import InternalError, OperationalError, connection, transaction
from django.db.backends.signals import connection_created
from django.db.models import F

from competition.core.errors import Forbidden, LimitReached
from competition.models import StoredFile, Submission
from competition.submissions import services
from competition.submissions.services import submit_predictions
from competition.teams.services.members import leave_team
from scoring.task import Limits
from tallyboard.processes.roles import set_idle_transaction_timeout
from tests.support.archives import build_zip
from tests.support.factories import (
    FUTURE,
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_phase_api_path,
    run_queued_jobs,
)

SUBMIT_PATH = "/competitions/emoji/submit/"


def post_submission(user_client, content, phase="trial", subtask="english"):
    return user_client.api.post(f"{get_phase_api_path(phase, subtask)}/submissions", {"file": build_upload(content)})


def fetch_finished_submission(user_client, accepted):
    run_queued_jobs()
    return user_client.api.get(f"/api/v1/submissions/{accepted.json()['id']}").json()


def test_upload_is_rejected_if_user_left_team_concurrently(fixture):
    stale_viewer = fixture.get_viewer(fixture.teammate)
    assert stale_viewer.team == fixture.otters
    leave_team(fixture.get_viewer(fixture.teammate))
    with pytest.raises(Forbidden, match="team changed"):
        submit_predictions(stale_viewer, [fixture.get_phase()], build_upload(build_predictions()))


def test_upload_is_queued_scored_and_downloadable(fixture):
    accepted = post_submission(fixture.captain, build_predictions(1))
    assert (accepted.status_code, accepted.json()["status"]) == (202, "queued")
    assert fetch_finished_submission(fixture.teammate, accepted)["scores"]["accuracy"] == pytest.approx(8 / 9)
    assert fixture.teammate.page.get(f"/submissions/{accepted.json()['id']}/file/").getvalue() == build_predictions(1)


@pytest.mark.parametrize("content", [build_predictions(), b"7\n"])
def test_get_recent_submission_waits_for_result(fixture, monkeypatch, content):
    monkeypatch.setattr(services, "MAX_RESULT_WAIT", timedelta(minutes=1))
    monkeypatch.setattr(services, "sleep", lambda seconds: run_queued_jobs())
    new, old = (f"/api/v1/submissions/{post_submission(fixture.captain, content).json()['id']}" for _ in range(2))
    Submission.objects.filter(pk=old.rpartition("/")[2]).update(received_at=F("received_at") - services.MAX_RESULT_WAIT)
    assert fixture.captain.api.get(old).json()["status"] == "queued"
    body = fixture.captain.api.get(new).json()
    assert body["scores"] or body["detail"]
    assert body == fixture.captain.api.get(new).json()


def test_invalid_file_reports_line_and_uses_no_attempt(db):
    fixture = CompetitionFixture(trial={"limit": {"total": 1}})
    rejected = fetch_finished_submission(
        fixture.captain, post_submission(fixture.captain, build_predictions().replace(b"2", b"7", 1))
    )
    assert rejected["status"] == "invalid"
    assert "8" in rejected["detail"] and "7" in rejected["detail"]
    assert "1 of 1 attempts left" in fixture.captain.page.get(SUBMIT_PATH).text
    assert post_submission(fixture.captain, build_predictions()).status_code == 202


def test_limits_apply_per_team_and_subtask(db):
    fixture = CompetitionFixture(trial={"limit": {"total": 1}})
    assert post_submission(fixture.captain, build_predictions()).status_code == 202
    assert post_submission(fixture.teammate, build_predictions()).status_code == 429
    assert post_submission(fixture.teammate, build_predictions(), subtask="spanish").status_code == 202
    assert post_submission(fixture.rival, build_predictions()).status_code == 202


def test_daily_limit_resets(db):
    fixture = CompetitionFixture(trial={"limit": {"daily": 1}})
    post_submission(fixture.captain, build_predictions())
    assert "00:00 UTC" in post_submission(fixture.captain, build_predictions()).json()["detail"]
    Submission.objects.update(received_at=F("received_at") - timedelta(days=1))
    assert post_submission(fixture.captain, build_predictions()).status_code == 202


def test_concurrent_uploads_respect_total_limit(transactional_db):
    fixture = CompetitionFixture(trial={"limit": {"total": 3}})

    def try_upload(_):
        try:
            return bool(fixture.upload(fixture.captain, build_predictions()))
        except LimitReached:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(10) as pool:
        assert sum(pool.map(try_upload, range(10))) == Submission.objects.count() == 3


@pytest.mark.parametrize("dates", [{"opens": FUTURE}, {"closes": "2020-02-01T00:00:00Z"}])
def test_only_organizers_upload_outside_phase_dates_and_are_unranked(db, dates):
    fixture = CompetitionFixture(trial=dates)
    file_count = StoredFile.objects.count()
    assert post_submission(fixture.captain, build_predictions()).status_code == 403
    assert StoredFile.objects.count() == file_count
    assert (
        fetch_finished_submission(fixture.organizer, post_submission(fixture.organizer, build_predictions()))["scores"][
            "macro_f1"
        ]
        == 1
    )
    assert fixture.get_board(fixture.organizer)["rows"] == []


@pytest.mark.parametrize("size", [101, 2_000_000])
def test_oversized_upload_returns_413(fixture, settings, size):
    settings.FILE_LIMITS = Limits(upload_bytes=100)
    rejected = post_submission(fixture.captain, b"0" * size)
    assert (rejected.status_code, "larger than" in rejected.json()["detail"]) == (413, True)


def test_upload_rate_limit_returns_429(fixture, settings):
    settings.UPLOADS_PER_MINUTE = 2
    assert [post_submission(fixture.captain, build_predictions()).status_code for _ in range(3)] == [202, 202, 429]


TWO_SUBTASK_ZIP = build_zip(
    {"run/english.output.txt": build_predictions(0), "run/spanish.output.txt": build_predictions(3)}
)


def test_api_scores_only_requested_subtask_from_zip(fixture):
    assert fetch_finished_submission(
        fixture.captain, post_submission(fixture.captain, TWO_SUBTASK_ZIP, subtask="spanish")
    )["scores"]["accuracy"] == pytest.approx(6 / 9)
    assert Submission.objects.count() == 1


def test_zip_with_only_other_subtasks_file_is_invalid(fixture):
    rejected = fetch_finished_submission(
        fixture.captain, post_submission(fixture.captain, build_zip({"spanish.output.txt": build_predictions()}))
    )
    assert rejected["status"] == "invalid"


def test_page_confirms_zip_subtasks_then_submits_each(fixture):
    phase_ids = [fixture.get_phase().pk, fixture.get_phase(subtask="spanish").pk]
    response = fixture.captain.page.post(SUBMIT_PATH, {"phase": phase_ids[0], "file": build_upload(TWO_SUBTASK_ZIP)})
    assert "spanish.output.txt" in response.text
    assert not Submission.objects.exists()
    fixture.captain.page.post(
        SUBMIT_PATH, {"phase": phase_ids[0], "confirmed": phase_ids, "file": build_upload(TWO_SUBTASK_ZIP)}
    )
    run_queued_jobs()
    boards = [fixture.get_board(fixture.visitor, subtask=subtask) for subtask in ("english", "spanish")]
    assert [board["rows"][0]["scores"]["accuracy"] for board in boards] == pytest.approx([1, 6 / 9])


def test_multi_subtask_upload_is_atomic(db):
    fixture = CompetitionFixture(trial={"limit": {"total": 1}})
    fixture.submit_run(fixture.captain, subtask="spanish")
    phase_ids = [fixture.get_phase().pk, fixture.get_phase(subtask="spanish").pk]
    rejected = fixture.captain.page.post(
        SUBMIT_PATH, {"phase": phase_ids[0], "confirmed": phase_ids, "file": build_upload(TWO_SUBTASK_ZIP)}
    )
    assert "no attempts left in Spanish" in rejected.text
    assert Submission.objects.count() == 1


def test_download_before_phase_opens_returns_403(db):
    fixture = CompetitionFixture(test={"opens": FUTURE})
    link = f"/competitions/emoji/data/{fixture.get_phase('test').downloads.get().pk}/"
    assert fixture.captain.page.get(link).status_code == 403
    assert link not in fixture.captain.page.get("/competitions/emoji/data/").text


def test_file_named_for_other_subtask_requires_confirmation(fixture):
    response = fixture.captain.page.post(
        SUBMIT_PATH, {"phase": fixture.get_phase().pk, "file": build_upload(build_predictions(), "Spanish.output.txt")}
    )
    assert f'name="confirmed" value="{fixture.get_phase(subtask="spanish").pk}"' in response.text
    assert not Submission.objects.exists()


def test_upload_after_session_expiry_shows_error(fixture):
    assert (
        "You are signed out"
        in fixture.visitor.page.post(SUBMIT_PATH, {"phase": fixture.get_phase().pk, "file": build_upload(b"0")}).text
    )


@pytest.mark.skipif(connection.vendor != "postgresql", reason="only a server can end another process's transaction")
def test_stalled_worker_holding_phase_lock_does_not_block_upload(transactional_db):
    fixture, locked, uploaded = CompetitionFixture(), threading.Event(), threading.Event()

    def hold_lock():
        with suppress(OperationalError, InternalError), closing(connection), transaction.atomic():
            fixture.get_phase().lock()
            locked.set()
            return uploaded.wait(20)
        return uploaded.is_set()

    set_idle_transaction_timeout(0.3)
    with ThreadPoolExecutor() as pool:
        lock_holder = pool.submit(hold_lock)
        locked.wait()
        connection_created.disconnect(dispatch_uid="idle transactions")
        fixture.upload(fixture.captain, build_predictions())
        uploaded.set()
    assert lock_holder.result()


def test_id_beyond_the_database_integer_range_returns_404(fixture):
    assert fixture.captain.api.get(f"/api/v1/submissions/{2**70}").status_code == 404
