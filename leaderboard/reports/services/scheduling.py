"""Schedules analyses at a lower priority than uploads, with a cooldown proportional to their CPU time."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from competition.jobs.dispatch import dispatch_job
from competition.models import (
    UNFINISHED_STATUSES,
    Phase,
    Queue,
    ScoringVersion,
    Status,
    Submission,
    compute_lease_expiry,
)
from leaderboard.models import BOARD, Analysis

IDLE_PERIOD = timedelta(seconds=2)
IDLE_WAIT_TIMEOUT = timedelta(minutes=1)  # the longest wait for an idle period
FAILURE_COOLDOWN = timedelta(minutes=10)


def start_analysis(scoring: ScoringVersion, subject: str, *, skip_cooldown: bool = False) -> None:
    """Queue the analysis unless it is unfinished or in cooldown. `skip_cooldown` applies only after a success."""
    now = timezone.now()
    queue = Queue.CUSTOM if scoring.task_fields.get("item_scorer") else Queue.BULK
    reset_fields = {"queue": queue, "received_at": now, "cooldown_until": now + FAILURE_COOLDOWN}
    analysis, created = Analysis.objects.defer("result").get_or_create(
        scoring=scoring, subject=subject, defaults=reset_fields
    )
    if not created:
        if analysis.is_unfinished or not (
            analysis.cooldown_until <= now or (skip_cooldown and analysis.status == Status.DONE)
        ):
            return
        row = Analysis.objects.filter(pk=analysis.pk, status=analysis.status)
        if not row.update(status=Status.QUEUED, claim_count=0, due=compute_lease_expiry(), detail="", **reset_fields):
            return
    dispatch_job(analysis)


def schedule_due_analyses() -> None:
    """Queue the board analyses of changed phases. Called by the sweep; costs one query if nothing changed."""
    now = timezone.now()
    needs_no_run = Q(revision__gte=OuterRef("revision")) | Q(status__in=UNFINISHED_STATUSES) | Q(cooldown_until__gt=now)
    current_analyses = Analysis.objects.filter(needs_no_run, scoring=OuterRef("scoring"), subject=BOARD)
    changed = Phase.objects.filter(~Exists(current_analyses), revision__gt=0, scoring__isnull=False).select_related(
        "scoring"
    )
    is_busy = bool(changed) and has_upload_activity()
    for phase in changed:
        if phase.scoring and (
            not is_busy or list_unanalysed_submissions(phase).filter(received_at__lt=now - IDLE_WAIT_TIMEOUT).exists()
        ):
            start_analysis(phase.scoring, BOARD)


def has_upload_activity() -> bool:
    latest = Submission.objects.order_by("pk").values_list("received_at", flat=True).last()
    unfinished = Submission.objects.filter(status__in=UNFINISHED_STATUSES, queue=Queue.LIVE)
    return bool(latest and latest > timezone.now() - IDLE_PERIOD) or unfinished.exists()


def list_unanalysed_submissions(phase: Phase) -> QuerySet[Submission]:
    analyses = Analysis.objects.filter(scoring=phase.scoring, subject=BOARD)
    last_started_at = analyses.values_list("received_at", flat=True).first()
    return phase.submissions.filter(received_at__gt=last_started_at) if last_started_at else phase.submissions.all()
