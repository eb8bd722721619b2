"""Claims, renews and finishes job leases. Any message may arrive twice, and any worker may crash."""

import faulthandler
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import close_old_connections, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from competition.core.errors import StorageRejected, StorageUnavailable
from competition.jobs.registry import HANDLERS
from competition.models import LEASE_DURATION, Job, Queue, Status, compute_lease_expiry
from scoring.errors import UserError

MAX_CLAIMS = 5
RENEWAL_SECONDS = LEASE_DURATION.total_seconds() / 3
OUTAGE_PAUSE_SECONDS = 2
RETRIES_EXHAUSTED_MESSAGE = (
    "This failed on our side, several times. It costs you no attempt, and the organizers can see it."
)
TIMEOUT_MESSAGE = "This was stopped after {} seconds. It costs you no attempt, and the organizers can see it."
log = logging.getLogger(__name__)


class LeaseLost(Exception):
    """Another worker has claimed the job, or its row was deleted."""


def run_job(job: Job) -> bool:
    """Claim `job` and call its handler, which finishes it or raises a `UserError`. Return False if the claim fails."""
    if not claim_job(job):
        return False
    try:
        with suppress(LeaseLost), renew_lease(job):
            call_handler(job)
    except StorageUnavailable as error:
        log.warning("%s %s waits for the storage: %s", type(job).__name__, job.pk, error.__cause__)
        schedule_retry(job, OUTAGE_PAUSE_SECONDS, claim_count=job.claim_count - 1)  # an outage uses no retry
    except Exception:
        log.exception("%s %s failed, on try %s of %s.", type(job).__name__, job.pk, job.claim_count, MAX_CLAIMS)
        schedule_retry(job, 2 ** (job.claim_count - 1) / 2)
    return True


def call_handler(job: Job) -> None:
    if job.claim_count > MAX_CLAIMS:
        finish_job(job, status=Status.FAILED, detail=RETRIES_EXHAUSTED_MESSAGE)
        return
    try:
        import_string(HANDLERS[str(job.handler)])(job)
    except UserError as error:
        finish_job(job, **build_invalid_fields(error))
    except StorageRejected as error:  # a retry would only block the owner's later jobs
        log.error("%s %s was rejected by the storage: %s", type(job).__name__, job.pk, error.__cause__)
        finish_job(job, status=Status.FAILED, detail=str(error), reason="storage error")


def build_invalid_fields(error: UserError) -> dict[str, object]:
    detail = str(error).replace("\0", "\ufffd")  # it may quote the file, and PostgreSQL stores no NUL
    return {"status": Status.INVALID, "detail": detail, "reason": getattr(error, "reason", "")}


def claim_job(job: Job) -> bool:
    """Return False if another worker has claimed `job` since it was read."""
    unclaimed = type(job)._default_manager.filter(pk=job.pk, status=Status.QUEUED, claim_count=job.claim_count)
    if not unclaimed.update(status=Status.RUNNING, claim_count=job.claim_count + 1, due=compute_lease_expiry()):
        return False
    job.status, job.claim_count, job.claimed_at = Status.RUNNING, job.claim_count + 1, time.monotonic()
    return True


def filter_leased_job(job: Job) -> QuerySet[Job]:
    """Match the job's row only while this claim is the latest."""
    return type(job)._default_manager.filter(pk=job.pk, status=Status.RUNNING, claim_count=job.claim_count)


def finish_job(job: Job, **fields: Any) -> None:
    updates = {"status": job.DONE, "finished_at": timezone.now(), "seconds": job.elapsed_seconds, **fields}
    if not filter_leased_job(job).update(**updates):
        raise LeaseLost
    log_fields = {"job": job.KIND, "id": job.pk, "status": updates["status"], "seconds": updates["seconds"]}
    transaction.on_commit(lambda: log.info("Job ended.", extra={"fields": log_fields}))


@contextmanager
def finish_job_atomically(job: Job, **fields: Any) -> Iterator[None]:
    """Finish `job` in a transaction, so that the writes in the block happen exactly once."""
    with transaction.atomic():
        finish_job(job, **fields)
        yield


def schedule_retry(job: Job, seconds: float, **fields: Any) -> None:
    """Set the lease to expire in `seconds`, after which the sweep resends the job."""
    if not connection.in_atomic_block:
        close_old_connections()  # a broken connection may have been the failure
    with suppress(DatabaseError):  # the lease then expires at its original time
        filter_leased_job(job).update(due=timezone.now() + timedelta(seconds=seconds), **fields)


@contextmanager
def renew_lease(job: Job) -> Iterator[None]:
    """Renew the lease until the job's timeout. Then exit the process, the only way to stop arbitrary code."""
    timeout = settings.JOB_SECONDS.get(job.queue, settings.JOB_SECONDS[Queue.CODE])
    stop_event = threading.Event()

    def renew_periodically() -> None:
        while not stop_event.wait(RENEWAL_SECONDS):
            with suppress(DatabaseError, LeaseLost):  # if the lease expires, another worker claims the job
                if job.elapsed_seconds > timeout:
                    finish_job(job, status=Status.FAILED, detail=TIMEOUT_MESSAGE.format(timeout), reason="time limit")
                    log.error("%s %s ran out of time.", type(job).__name__, job.pk)
                    os._exit(1)
                filter_leased_job(job).update(due=compute_lease_expiry())
            connection.close()

    threading.Thread(target=renew_periodically, daemon=True).start()
    # Covers code that holds the GIL: this timer runs without it.
    hard_timeout = timeout + LEASE_DURATION.total_seconds()
    faulthandler.dump_traceback_later(hard_timeout, exit=True, file=sys.__stderr__ or sys.stderr)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
        stop_event.set()
