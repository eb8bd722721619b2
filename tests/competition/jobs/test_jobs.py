from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from queue import Empty
from unittest.mock import Mock

import pytest
from django.utils import timezone

from competition.core.errors import StorageUnavailable
from competition.evaluation.runner import score_submission
from competition.jobs import dispatch, leases
from competition.jobs.dispatch import get_owner_queue, resend_overdue_jobs, run_next_job
from competition.models import Result, StoredFile, Submission
from tallyboard import settings as site_settings
from tallyboard.backends.embedded_queue import Pipe
from tallyboard.celery import app
from tests.support.factories import CompetitionFixture, build_predictions, get_phase_api_path, run_queued_jobs


def expire_leases():
    Submission.objects.update(due=timezone.now())
    resend_overdue_jobs()


def test_duplicate_message_scores_once(fixture):
    fixture.upload(fixture.captain, build_predictions())
    assert [leases.run_job(copy) for copy in (Submission.objects.get(), Submission.objects.get())] == [True, False]
    assert (Result.objects.count(), fixture.get_phase().revision) == (1, 1)


def test_expired_lease_is_reclaimed_and_old_worker_cannot_finish(fixture):
    leases.claim_job(abandoned := fixture.upload(fixture.captain, build_predictions()))
    resend_overdue_jobs()
    assert Submission.objects.get().status == "running"
    expire_leases()
    run_queued_jobs()
    with pytest.raises(leases.LeaseLost):
        score_submission(abandoned)
    assert (Submission.objects.get().status, Result.objects.count()) == ("scored", 1)


def test_resending_queued_job_uses_no_retry(fixture):
    fixture.upload(fixture.captain, build_predictions())
    for _ in range(2 * leases.MAX_CLAIMS):
        expire_leases()
    run_queued_jobs()
    assert Submission.objects.get().status == "scored"


def test_sweep_resends_expired_running_job_before_queued_jobs(fixture, monkeypatch):
    monkeypatch.setattr(dispatch, "SWEEP_BATCH_SIZE", 1)
    queued, abandoned = (fixture.upload(person, build_predictions()) for person in (fixture.rival, fixture.captain))
    leases.claim_job(abandoned)
    for submission, seconds in ((queued, 60), (abandoned, 1)):
        Submission.objects.filter(pk=submission.pk).update(due=timezone.now() - timedelta(seconds=seconds))
    resend_overdue_jobs()
    assert Submission.objects.get(pk=abandoned.pk).status == "queued"


def test_internal_failure_sets_detail_uses_no_attempt_and_blocks_publishing(db):
    fixture = CompetitionFixture(trial={"limit": {"total": 1}})
    submission = fixture.upload(fixture.captain, build_predictions())
    submission.file.content.delete(save=False)
    for _ in range(leases.MAX_CLAIMS + 1):
        expire_leases()
        run_queued_jobs()
    submission.refresh_from_db()
    assert (submission.status, submission.detail) == ("failed", leases.RETRIES_EXHAUSTED_MESSAGE)
    assert fixture.submit_run(fixture.captain).status == "scored"
    assert fixture.organizer.api.post(f"{get_phase_api_path()}/publish").status_code == 409


def test_all_celery_setting_names_are_valid():
    """Celery silently ignores a misspelled setting."""
    from celery.app.defaults import DEFAULTS

    setting_names = {name.removeprefix("CELERY_").lower() for name in dir(site_settings) if name.startswith("CELERY_")}
    assert setting_names <= DEFAULTS.keys()
    assert app.conf.task_publish_retry is False


def test_transient_failure_is_retried_within_one_second(fixture, monkeypatch):
    submission = fixture.upload(fixture.captain, build_predictions())
    with monkeypatch.context() as patch:
        patch.setattr(StoredFile, "read", Mock(side_effect=RuntimeError))
        run_queued_jobs()
    submission.refresh_from_db()
    assert submission.is_unfinished and submission.due < timezone.now() + timedelta(seconds=1)
    expire_leases()
    run_queued_jobs()
    assert Submission.objects.get().status == "scored"


def test_storage_outage_uses_no_retry(fixture, monkeypatch):
    fixture.upload(fixture.captain, build_predictions())
    with monkeypatch.context() as outage:
        outage.setattr(StoredFile, "read", Mock(side_effect=StorageUnavailable))
        for _ in range(2 * leases.MAX_CLAIMS):
            run_queued_jobs()
            expire_leases()
    run_queued_jobs()
    assert Submission.objects.get().status == "scored"


def test_jobs_are_serialized_per_team(fixture, django_capture_on_commit_callbacks, monkeypatch):
    def get_statuses():
        return list(Submission.objects.order_by("pk").values_list("status", flat=True))

    clients = (fixture.captain, fixture.teammate, fixture.captain, fixture.rival, fixture.organizer)
    first, second, *others = [fixture.upload(person, build_predictions()) for person in clients]
    leases.claim_job(first)
    for submission in (second, *others):
        run_next_job(*get_owner_queue(submission))
    assert get_statuses() == ["running", "queued", "queued", "scored", "scored"]

    score_submission(first)
    monkeypatch.setattr(run_next_job, "apply_async", lambda message, queue: run_next_job(*message))
    with django_capture_on_commit_callbacks(execute=True):
        run_next_job(*get_owner_queue(second))
    assert get_statuses() == ["scored"] * 5


def test_bulk_job_does_not_block_live_job_of_same_team(fixture):
    carried, live = (fixture.upload(fixture.captain, build_predictions()) for _ in range(2))
    Submission.objects.filter(pk=carried.pk).update(queue="bulk", status="running")
    run_next_job(*get_owner_queue(live))
    assert Submission.objects.get(pk=live.pk).status == "scored"


def test_embedded_queue_delivers_each_message_intact_to_one_reader(tmp_path):
    def drain_pipe(pipe):
        with suppress(Empty):
            while True:
                yield int(pipe.read_record())

    pipes = [Pipe(tmp_path / "queue") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: pipes[number % 4].write_record(b"%d" % number), range(4000)))
        received = [number for numbers in pool.map(list, map(drain_pipe, pipes)) for number in numbers]
    assert 16 <= len(set(received)) == len(received) < 4000  # a full pipe drops messages instead of blocking
