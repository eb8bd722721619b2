"""The Celery task that runs every job, and the sweep, which resends jobs whose message or worker was lost."""

import logging
import time
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from celery import shared_task
from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from competition.core.circuit_breaker import CircuitBreaker
from competition.core.errors import LimitReached
from competition.jobs.leases import run_job
from competition.models import (
    UNFINISHED_STATUSES,
    BackgroundJob,
    Job,
    Queue,
    Status,
    compute_lease_expiry,
    list_job_models,
    list_queues,
)

broker_breaker = CircuitBreaker("The queue", logging.getLogger(__name__))
# The first non-null field identifies a job's owner.
OWNER_FIELDS = ("team_id", "uploader_id", "user_id", "actor_id", "competition_id", "id")
TIME_SLICE_SECONDS = 0.1  # how long a worker continues with the files of one upload before it serves other owners
SWEEP_SECONDS = 1
SWEEP_BATCH_SIZE = 50  # oldest first; limits the duplicate messages for a long backlog


@shared_task(name="tallyboard.run_job")  # type: ignore[untyped-decorator]
def run_next_job(*message: Any) -> None:
    owner_queue = OwnerQueue(*message)
    job, deadline = owner_queue.get_next_job(), time.monotonic() + TIME_SLICE_SECONDS
    while job and run_job(job) and (next_job := owner_queue.get_next_job()):
        if next_job.received_at != job.received_at or time.monotonic() > deadline:
            return dispatch_job(job)  # the new message waits behind those of other owners
        job = next_job
    return None


def dispatch_job(job: Job) -> None:
    """Notify a worker of the owner's queue after the commit. Never raises: the sweep resends a lost message."""
    send_message = partial(run_next_job.apply_async, tuple(get_owner_queue(job)), queue=str(job.queue))
    transaction.on_commit(lambda: broker_breaker.call(send_message, lambda: None))


def start_background_job(handler: str, **fields: Any) -> BackgroundJob:
    job = BackgroundJob(handler=handler, **fields)
    enforce_job_rate_limit(job)
    job.save()
    dispatch_job(job)
    return job


def enforce_job_rate_limit(job: BackgroundJob) -> None:
    """Limit a user's interactive jobs, such as format checks and previews, to the upload rate."""
    if job.user_id is None or job.queue == Queue.BULK:
        return
    recent = BackgroundJob.objects.filter(user=job.user_id, received_at__gt=timezone.now() - timedelta(minutes=1))
    if recent.exclude(queue=Queue.BULK).count() >= settings.UPLOADS_PER_MINUTE:
        raise LimitReached(f"You have asked for {settings.UPLOADS_PER_MINUTE} checks in a minute. Wait a moment.")


class OwnerQueue(NamedTuple):
    """One owner's unfinished jobs of one kind in one queue. Its fields are the arguments of a Celery message.

    The jobs run one at a time, so a team that sends many slow files occupies one worker.
    """

    kind: str
    queue: str
    owner_field: str
    owner_id: int

    def filter_jobs(self) -> QuerySet[Job]:
        """The running job first, and then the queued ones from oldest to newest."""
        model = next(model for model in list_job_models() if self.kind == model.KIND)
        prior_fields = OWNER_FIELDS[: OWNER_FIELDS.index(self.owner_field)]
        owner = {field: None for field in prior_fields if hasattr(model, field)} | {self.owner_field: self.owner_id}
        jobs = model._default_manager.filter(queue=self.queue, status__in=UNFINISHED_STATUSES, **owner)
        return jobs.order_by("-status", "pk")  # "running" sorts after "queued"

    def get_next_job(self) -> Job | None:
        """None while a job is running. Concurrent workers get the same job, and one of them claims it."""
        jobs = self.filter_jobs()
        job = (jobs.select_related(*jobs.model.RELATED_FIELDS) if jobs.model.RELATED_FIELDS else jobs).first()
        return job if job and job.status == Status.QUEUED else None


def get_owner_queue(job: Job) -> OwnerQueue:
    field = next(field for field in OWNER_FIELDS if getattr(job, field, None) is not None)
    return OwnerQueue(job.KIND, str(job.queue), field, getattr(job, field))


def resend_overdue_jobs() -> None:
    resend_jobs(Q(status__in=UNFINISHED_STATUSES, due__lt=timezone.now()))


def resend_queued_jobs() -> None:
    """Called at startup, when the queued messages are probably lost."""
    resend_jobs(Q(status=Status.QUEUED))


def resend_jobs(condition: Q) -> None:
    for model in list_job_models():
        jobs = model._default_manager.filter(condition)
        for queue in list_queues():
            # A dead worker's job comes before any backlog, since its team's other jobs wait for it.
            for job in jobs.filter(queue=queue).order_by("-status", "due")[:SWEEP_BATCH_SIZE]:
                if jobs.filter(pk=job.pk).update(status=Status.QUEUED, due=compute_lease_expiry()):
                    dispatch_job(job)
