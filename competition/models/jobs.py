import time
from datetime import datetime, timedelta
from typing import ClassVar

from django.apps import apps
from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from competition.models.accounts import User
from competition.models.competitions import Competition
from competition.models.teams import Team

LEASE_DURATION = timedelta(seconds=settings.LEASE_SECONDS)


class Queue(models.TextChoices):
    LIVE = "live"  # interactive jobs
    BULK = "bulk"  # long jobs, which must not delay interactive ones
    CUSTOM = "custom"  # custom scorers, which may be slow
    CODE = "code"  # participants' programs, unless their environment names another queue


def list_queues() -> list[str]:
    """Include the queues that the operator's environments name."""
    names = (options.get("queue", Queue.CODE) for options in settings.ENVIRONMENT_OPTIONS.values())
    return list(dict.fromkeys([*Queue.values, *names]))


def is_code_queue(queue: str) -> bool:
    return queue not in (Queue.LIVE, Queue.BULK, Queue.CUSTOM)


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    SCORED = "scored"  # a submission succeeded
    DONE = "done"  # any other job succeeded
    INVALID = "invalid"  # the input was rejected
    FAILED = "failed"  # an error in the site or in a custom scorer


UNFINISHED_STATUSES = [Status.QUEUED, Status.RUNNING]


def compute_lease_expiry() -> datetime:
    return timezone.now() + LEASE_DURATION


class Job(models.Model):
    """A background task that completes exactly once, or fails with a reason."""

    KIND: ClassVar[str]  # names the model in queue messages, logs and metrics, so it never changes
    RELATED_FIELDS: ClassVar[tuple[str, ...]] = ()  # loaded with the job through `select_related`
    DONE: ClassVar[Status] = Status.DONE
    handler: str | models.CharField[str, str]  # a key of `jobs.registry.HANDLERS`
    claimed_at: float | None = None  # on the monotonic clock of the worker that holds it

    queue = models.CharField(max_length=30, default=Queue.LIVE.value)
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    detail = models.TextField(blank=True)
    reason = models.CharField(max_length=60, blank=True)  # a fixed error category
    claim_count = models.PositiveSmallIntegerField(default=0)
    due = models.DateTimeField(default=compute_lease_expiry)  # the sweep resends an unfinished job after this
    received_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)
    seconds = models.FloatField(null=True, blank=True)  # the duration of the last claim

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["due"], condition=Q(status__in=UNFINISHED_STATUSES), name="%(class)s_overdue")]

    @property
    def is_unfinished(self) -> bool:
        return self.status in UNFINISHED_STATUSES

    @property
    def elapsed_seconds(self) -> float:
        return 0 if self.claimed_at is None else time.monotonic() - self.claimed_at


class BackgroundJob(Job):
    """Any background work that has no table of its own."""

    KIND = "errand"

    handler = models.CharField(max_length=200)
    competition = models.ForeignKey(Competition, models.CASCADE, null=True, related_name="background_jobs")
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="background_jobs")
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")  # the owner in the fair queue
    arguments = models.JSONField(default=dict)
    progress = models.FloatField(default=0)  # from 0 to 1
    result = models.JSONField(default=dict)

    class Meta(Job.Meta):
        db_table = "competition_errand"

    def __str__(self) -> str:
        return f"{self.handler} {self.pk}"


def list_job_models() -> list[type[Job]]:
    return [model for model in apps.get_models() if issubclass(model, Job)]
