"""Upload, attempt limit and format check operations shared by the views and the API."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from time import sleep
from typing import Annotated, Any

from django.conf import settings
from django.core.files import File
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.utils import timezone
from pydantic import BaseModel, Field, StringConstraints, field_validator

from competition.core.errors import (
    ConfirmationRequired,
    Conflict,
    Forbidden,
    LimitReached,
    TooLarge,
    assign_errors_to_field,
)
from competition.core.times import format_utc
from competition.evaluation.code_detection import is_program_upload
from competition.jobs.dispatch import dispatch_job, enforce_job_rate_limit, start_background_job
from competition.models import (
    UNFINISHED_STATUSES,
    BackgroundJob,
    Competition,
    Entry,
    Phase,
    Queue,
    Result,
    Status,
    StoredFile,
    Submission,
    Team,
)
from competition.permissions.code import require_code_allowed
from competition.permissions.submissions import (
    require_check_access,
    require_entrant,
    require_open_entry,
    require_same_team,
)
from competition.permissions.viewer import AnyUser, Viewer
from scoring.errors import UserError
from scoring.sandbox.programs import CodeLimits

Link = Annotated[str, StringConstraints(pattern=r"^https?://[^\s\x00]+$", max_length=500)]
MAX_RESULT_WAIT = timedelta(milliseconds=80)  # from receipt, so that a backlog blocks no web thread
BACKOFF_SECONDS = (0.004, 0.004, 0.006, 0.009, 0.014, 0.02, 0.03)
CHECK_HANDLER = "submissions.check_file"
PROGRAM_CHECK_HANDLER = "submissions.check_program"
CANCELLED_FIELDS = {"status": Status.INVALID, "detail": "This run was cancelled.", "reason": "cancelled"}
# A program that has started may have learned something from its failure, so only our own faults are free.
IS_UNCHARGED = Q(status=Status.FAILED) | Q(status=Status.INVALID, execution=None)


class SystemDescription(BaseModel, str_strip_whitespace=True):
    system: str = Field(
        default="", max_length=80, pattern=r"^[^\x00-\x1f]*$", description="Its name, shown on the board."
    )
    description: str = Field(default="", max_length=5000, pattern=r"^[^\x00]*$")
    links: list[Link] = Field(default=[], max_length=5, description="To its paper or code.")

    @field_validator("links", mode="before")
    @classmethod
    def split_links(cls, links: Any) -> Any:
        return " ".join(map(str, links)).split() if isinstance(links, list) else str(links).split()


class UploadDetails(SystemDescription):
    division: str = Field(default="", description="The answer to the competition's `upload_question`, if it has one.")


def build_detail_fields(
    competition: Competition, details: SystemDescription | None, team: Team | None
) -> dict[str, Any]:
    """Return the submission's fields. An organizer's trial, which has no `team`, needs no division."""
    fields = (details or SystemDescription()).model_dump()
    if (answer := fields.get("division", "")) or (team and competition.upload_question):
        fields["division"] = match_upload_division(competition, answer)
    return fields


@assign_errors_to_field("division")
def match_upload_division(competition: Competition, answer: str) -> str:
    """Return `answer` in the organizers' spelling."""
    if not (question := competition.upload_question):
        raise UserError("This competition asks no question with an upload, so send no division.")
    choices: dict[str, str] = {choice.casefold(): choice for choice in question["choices"]}
    if answer.casefold() not in choices:
        raise UserError(
            f"Choose a division. The answer to “{question['text']}” is one of: {', '.join(choices.values())}."
        )
    return choices[answer.casefold()]


def submit_predictions(
    viewer: Viewer,
    phases: Sequence[Phase],
    upload: File[Any],
    system: SystemDescription | None = None,
    idempotency_key: str = "",
    *,
    allow_duplicate: bool = True,
) -> list[Submission]:
    """Create one submission per phase, atomically. Repeating a file and `idempotency_key` returns the earlier ones.

    Without `allow_duplicate`, using an attempt on a copy of the team's last file raises `ConfirmationRequired`.
    """
    now = timezone.now()
    validate_upload_size(upload, phases)
    require_entrant(viewer)
    enforce_upload_rate_limit(viewer, now)
    drafts = {phase: build_submission(phase, upload) for phase in phases}
    fields = build_detail_fields(viewer.competition, system, viewer.team)
    file = StoredFile.write_content(upload)  # slow, so before the lock
    key = hash_idempotency_key(viewer, file.sha256, idempotency_key)
    fields |= {"file": file, "received_at": now, "idempotency_key": key}
    try:
        with transaction.atomic():
            locked = [phase.lock() for phase in sorted(phases, key=lambda phase: phase.pk)]
            existing = list(Submission.objects.filter(idempotency_key=key, phase__in=phases)) if key else []
            existing_phase_ids = {submission.phase_id for submission in existing}
            if new_phases := [phase for phase in locked if phase.pk not in existing_phase_ids]:
                require_same_team(viewer)
                for phase in new_phases:
                    validate_entry(viewer, phase, now)
                if not allow_duplicate:
                    validate_not_duplicate(viewer, new_phases, file)
                file.save()
                fields |= {"team": viewer.team, "uploader": viewer.account}
                return existing + [enqueue_submission(drafts[phase], phase, **fields) for phase in new_phases]
    except UserError:
        file.content.delete(save=False)
        raise
    file.content.delete(save=False)
    return existing


def hash_idempotency_key(viewer: Viewer, sha256: str, idempotency_key: str) -> str | None:
    key_text = f"{viewer.user.pk} {sha256} {idempotency_key}"
    return hashlib.sha256(key_text.encode()).hexdigest() if idempotency_key else None


def validate_not_duplicate(viewer: Viewer, phases: Sequence[Phase], file: StoredFile) -> None:
    """Compare `file` with the last upload that used an attempt, in each of `phases` that limits attempts."""
    if viewer.team is None:
        return
    charged = viewer.team.submissions.exclude(IS_UNCHARGED)
    digests = charged.values_list("file__sha256", flat=True)
    limited = filter(has_attempt_limit, phases)
    if titles := " and ".join(str(phase) for phase in limited if digests.filter(phase=phase).first() == file.sha256):
        message = f"This file is identical to your team's last upload to {titles}, so it was not submitted."
        raise ConfirmationRequired(message)


def build_submission(phase: Phase, upload: File[Any]) -> Submission:
    """Return a draft for `enqueue_submission`. Call it before the phase is locked, since it may scan `upload`."""
    is_program = is_program_upload(upload, phase.code)
    validate_upload_size(upload, [phase] if is_program else [])
    return Submission(phase=phase, is_program=is_program)


def enqueue_submission(draft: Submission, locked_phase: Phase, **fields: Any) -> Submission:
    if locked_phase.code_id != draft.phase.code_id:  # `draft.is_program` is outdated
        raise Conflict("The organizers changed the phase while the file was on its way. Upload it again.")
    queue = locked_phase.get_upload_queue(Queue.LIVE, draft.is_program)
    submission = Submission.objects.create(phase=locked_phase, is_program=draft.is_program, queue=queue, **fields)
    dispatch_job(submission)
    return submission


@transaction.atomic
def cancel_submission(viewer: Viewer, submission: Submission) -> None:
    """The worker stops the program within a second. It uses an attempt only if it has started."""
    unfinished = Submission.objects.filter(pk=submission.pk, queue=submission.queue, status__in=UNFINISHED_STATUSES)
    if not (submission.awaits_execution and unfinished.update(finished_at=timezone.now(), **CANCELLED_FIELDS)):
        raise Conflict("Only a program that waits or runs can be cancelled.")
    if viewer.is_organizer:
        viewer.record_action(f"Cancelled submission {submission.pk}.")
    submission.refresh_from_db(fields=list(CANCELLED_FIELDS))
    dispatch_job(submission)  # the team's next program no longer waits for this one


def get_max_upload_bytes(phase: Phase) -> int:
    return CodeLimits(**settings.CODE_LIMITS).program_bytes if phase.code_id else settings.FILE_LIMITS.upload_bytes


def validate_upload_size(upload: File[Any], phases: Sequence[Phase] = ()) -> None:
    if upload.size > (max_bytes := min(map(get_max_upload_bytes, phases), default=settings.FILE_LIMITS.upload_bytes)):
        raise TooLarge(max_bytes)


def enforce_upload_rate_limit(viewer: Viewer, now: datetime) -> None:
    """The submissions of one upload share `received_at`, and count once."""
    recent = Submission.objects.filter(uploader=viewer.account.pk, received_at__gt=now - timedelta(minutes=1))
    if recent.values("received_at").distinct().count() >= settings.UPLOADS_PER_MINUTE:
        raise LimitReached(f"You have made {settings.UPLOADS_PER_MINUTE} uploads in a minute. Wait a moment.")


def validate_entry(viewer: Viewer, phase: Phase, now: datetime) -> None:
    """Raise if the team may not upload at `now` or has no attempts left; otherwise ensure that its entry is saved."""
    require_gold(phase)
    if viewer.team is None:
        return
    entry = Entry.get_for_team(viewer.team, phase)
    require_attempt(entry, count_remaining_attempts(entry, now), now)
    if entry.pk is None:
        entry.save()


def require_gold(phase: Phase) -> None:
    if phase.scoring_id is None:
        raise Forbidden(f"{phase} has no gold, so it takes no uploads.")
    if phase.code:
        require_code_allowed(phase.subtask.competition.slug, phase.code.environment)


def require_attempt(entry: Entry, attempts: RemainingAttempts, now: datetime) -> None:
    phase = entry.phase
    require_open_entry(entry, now)
    if attempts.total == 0:
        raise LimitReached(f"Your team has no attempts left in {phase}.")
    if attempts.today == 0:
        raise LimitReached(
            f"Your team has no attempts left today in {phase}. They reset on {format_utc(attempts.resets_at)}."
        )


@dataclass(frozen=True)
class RemainingAttempts:
    total: int | None  # None is no limit
    today: int | None
    resets_at: datetime

    @property
    def is_limited(self) -> bool:
        return self.total is not None or self.today is not None


def count_remaining_attempts(entry: Entry, now: datetime) -> RemainingAttempts:
    return list_remaining_attempts([entry], now)[0]


def list_remaining_attempts(entries: Sequence[Entry], now: datetime) -> list[RemainingAttempts]:
    """Count the attempts of one team's `entries` in one query."""
    daily_counts: dict[int, Counter[date]] = defaultdict(Counter)
    if limited_ids := [entry.phase_id for entry in entries if has_attempt_limit(entry.phase)]:
        uploads = Submission.objects.filter(team=entries[0].team_id, phase__in=limited_ids, carried_from=None)
        results = Result.objects.filter(submission=OuterRef("pk"), scoring=OuterRef("phase__scoring"))
        charged = uploads.exclude(IS_UNCHARGED).exclude(Exists(results.exclude(problem="")), is_program=False)
        for phase_id, received_at in charged.values_list("phase", "received_at"):
            daily_counts[phase_id][received_at.date()] += 1
    return [compute_remaining_attempts(entry, daily_counts[entry.phase_id], now) for entry in entries]


def has_attempt_limit(phase: Phase) -> bool:
    return phase.total_limit is not None or phase.daily_limit is not None


def compute_remaining_attempts(entry: Entry, daily_counts: Counter[date], now: datetime) -> RemainingAttempts:
    """Each extra attempt raises the total limit by one, and allows one upload over the daily limit."""
    phase, extra, today = entry.phase, entry.extra_attempts, now.astimezone(UTC).date()
    remaining_total = remaining_today = None
    if phase.total_limit is not None:
        remaining_total = max(0, phase.total_limit + extra - daily_counts.total())
    if phase.daily_limit is not None:
        used_extra = sum(max(0, count - phase.daily_limit) for day, count in daily_counts.items() if day != today)
        remaining_today = max(0, phase.daily_limit + max(0, extra - used_extra) - daily_counts[today])
    resets_at = datetime.combine(today + timedelta(days=1), time.min, UTC)
    if remaining_total is not None and remaining_today is not None:
        remaining_today = min(remaining_today, remaining_total)
    return RemainingAttempts(remaining_total, remaining_today, resets_at)


def wait_for_result(submission: Submission) -> None:
    """Refresh `submission` for up to `MAX_RESULT_WAIT`: most files are scored faster than a client can poll again."""
    outcome = Submission.objects.filter(pk=submission.pk).values_list("status", "detail", "notes")
    for delay in BACKOFF_SECONDS:
        if not submission.is_unfinished or timezone.now() - submission.received_at >= MAX_RESULT_WAIT:
            return
        sleep(delay)
        submission.status, submission.detail, submission.notes = outcome.get()


def start_check(viewer: Viewer, phase: Phase, upload: File[Any]) -> BackgroundJob:
    """Validate the format of `upload` against the phase's items, without using an attempt or computing a score."""
    validate_upload_size(upload, [phase])
    require_checkable(viewer, phase)
    return start_check_job(viewer, [phase], upload, {"phase": phase.pk, "title": str(phase)})


def require_checkable(viewer: Viewer, phase: Phase) -> None:
    require_check_access(viewer, phase)
    if phase.code:
        require_code_allowed(viewer.competition.slug, phase.code.environment)
    elif phase.scoring and phase.scoring.is_collection:
        raise Forbidden(f"{phase} collects files for human judges, so it has no format to check.")
    elif phase.scoring and phase.scoring.program_id:
        raise Forbidden(f"{phase} is scored by the organizers' own program, so only an upload shows if a file fits.")


def start_check_job(viewer: Viewer, phases: list[Phase], upload: File[Any], arguments: dict[str, Any]) -> BackgroundJob:
    enforce_job_rate_limit(BackgroundJob(user=viewer.account))  # before the file is stored
    arguments = arguments | {"file": StoredFile.store_file(upload).pk}
    owners = {"competition": viewer.competition, "team": viewer.team, "user": viewer.account}
    if code := phases[0].code:  # a check is free, so it replaces the team's unfinished one
        owner = {"team": viewer.team} if viewer.team else owners
        checks = BackgroundJob.objects.filter(handler=PROGRAM_CHECK_HANDLER, **owner)
        checks.filter(status__in=UNFINISHED_STATUSES).update(finished_at=timezone.now(), **CANCELLED_FIELDS)
        return start_background_job(PROGRAM_CHECK_HANDLER, queue=code.queue, arguments=arguments, **owners)
    queues = {phase.scoring.get_queue(Queue.LIVE) for phase in phases if phase.scoring}
    queue = Queue.CUSTOM if Queue.CUSTOM in queues else Queue.LIVE
    return start_background_job(CHECK_HANDLER, queue=queue, arguments=arguments, **owners)


def find_check(user: AnyUser, pk: int) -> BackgroundJob:
    if not user.is_authenticated:
        raise Http404
    return get_object_or_404(user.background_jobs, handler__in=[CHECK_HANDLER, PROGRAM_CHECK_HANDLER], pk=pk)
