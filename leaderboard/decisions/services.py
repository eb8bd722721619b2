"""The actions of teams and organizers on entries and submissions."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain
from typing import Literal

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from competition.core.errors import Conflict, assign_errors_to_field
from competition.core.text import build_search_filter, fold_accents, fold_name
from competition.core.times import format_utc
from competition.jobs.dispatch import dispatch_job
from competition.models import (
    UNFINISHED_STATUSES,
    Entry,
    Phase,
    Queue,
    SelectionRule,
    Split,
    Status,
    Submission,
    Team,
    User,
    compute_lease_expiry,
    mark_entry_changed,
    record_audit_entry,
)
from competition.permissions.boards import validate_carry_source
from competition.permissions.submissions import get_retraction_error
from competition.permissions.teams import require_team
from competition.permissions.viewer import Viewer
from competition.submissions.services import SystemDescription, match_upload_division
from leaderboard.publication.services import change_ranking
from leaderboard.standings.cache import compute_standings
from scoring.errors import UserError
from scoring.messages import format_examples

Ruling = Literal["ranked", "unranked", "disqualified"]
WAIVED_MESSAGE = "The organizers left this upload out of the results. It costs no attempt."


@assign_errors_to_field("team")
def find_team(viewer: Viewer, name: str) -> Team:
    """Letter case and accents are ignored, if only one team matches that way."""
    viewer.require_organizer()
    if team := viewer.competition.teams.filter(folded_name=fold_name(name)).first():
        return team
    if team := viewer.competition.teams.exclude(pseudonym="").filter(pseudonym__iexact=name.strip()).first():
        return team
    similar_teams = list(viewer.competition.teams.filter(build_search_filter(name.strip(), "name")))
    if len(matches := [team for team in similar_teams if fold_accents(team.name) == fold_accents(name.strip())]) == 1:
        return matches[0]
    suggestion = f" Did you mean {format_examples([team.name for team in similar_teams])}?" if similar_teams else ""
    raise UserError(f"There is no team called {name}.{suggestion}")


@assign_errors_to_field("deadline")
def validate_deadline(deadline: datetime, phase: Phase) -> None:
    if not (phase.closes and deadline > phase.closes):
        raise UserError("A team's own deadline must be later than the one that the phase has.")
    if deadline <= timezone.now():
        raise UserError(f"The deadline {format_utc(deadline)} has already passed.")


@transaction.atomic
def grant_extension(
    viewer: Viewer, phase: Phase, team: str, extra_attempts: int, deadline: datetime | None, reason: str
) -> None:
    """Replace the team's extension. `extra_attempts=0` with `deadline=None` removes it."""
    entry = Entry.get_for_team(find_team(viewer, team), phase.lock())
    if entry.phase.published_at:
        raise Conflict(f"{phase} is published, so it takes no more uploads.")
    if deadline:
        validate_deadline(deadline, entry.phase)
    validate_reason(reason)
    entry.extra_attempts, entry.deadline = extra_attempts, deadline
    entry.save()
    deadline_text = f"a deadline of {format_utc(deadline)}" if deadline else "the usual deadline"
    viewer.record_action(
        f"Gave {entry} {deadline_text} and extra attempts: {extra_attempts}. {reason}",
    )


@transaction.atomic
def set_standing(viewer: Viewer, phase: Phase, team: str, standing: Ruling, reason: str) -> None:
    entry = Entry.get_for_team(find_team(viewer, team), phase.lock())
    validate_reason(reason)
    ruling = (standing, "" if standing == "ranked" else reason)
    if ruling == (entry.standing, entry.reason):
        return  # a duplicate request must not publish a second version
    with change_ranking(viewer.account, phase, f"Set {entry} to {standing}.", reason):
        entry.standing, entry.reason = ruling
        entry.save()
        mark_entry_changed(phase, entry.team_id)


def mark_baseline(viewer: Viewer, submission: Submission, is_baseline: bool, note: str = "") -> None:
    viewer.require_organizer()
    if submission.status != Submission.DONE:
        raise Conflict("Only a scored run can be a baseline.")
    if submission.is_baseline == is_baseline:
        return
    action = (
        f"{'Marked' if is_baseline else 'Unmarked'} submission {submission.pk} as a baseline of {submission.phase}."
    )
    with change_ranking(viewer.account, submission.phase, action, note):
        Submission.objects.filter(pk=submission.pk).update(is_baseline=is_baseline)
        mark_entry_changed(submission.phase, None)


@transaction.atomic
def retry_submission(viewer: Viewer, submission: Submission) -> None:
    viewer.require_organizer()
    if submission.phase.lock().published_at and submission.team_id:
        raise Conflict("The phase was published without this upload.")
    failed = Submission.objects.filter(pk=submission.pk, status=Status.FAILED)
    if not failed.update(
        status=Status.QUEUED, claim_count=0, due=compute_lease_expiry(), detail="", reason="", is_waived=False
    ):
        raise Conflict("Only a failed upload can be retried.")
    dispatch_job(submission)
    viewer.record_action(f"Retried submission {submission.pk}.")


@transaction.atomic
def waive_submission(viewer: Viewer, submission: Submission) -> None:
    viewer.require_organizer()
    unscored = Submission.objects.filter(pk=submission.pk, status__in=[*UNFINISHED_STATUSES, Status.FAILED])
    if not unscored.update(status=Status.FAILED, is_waived=True, detail=WAIVED_MESSAGE, finished_at=timezone.now()):
        raise Conflict("Only an unfinished or failed upload can be waived.")
    viewer.record_action(f"Waived submission {submission.pk}.")


@assign_errors_to_field("reason")
def validate_reason(reason: str) -> None:
    if not reason.strip():
        raise UserError("Give a reason. It goes into the audit log.")


Role = Literal["primary", "contrastive", "none"]


@contextmanager
def edit_entry(viewer: Viewer, phase: Phase, action: str) -> Iterator[Entry]:
    team = require_team(viewer)
    with transaction.atomic():
        entry = Entry.get_for_team(team, phase.lock())
        if entry.phase.published_at:
            raise Conflict(f"{phase} is published, so its entries are final.")
        yield entry
        entry.save()
        mark_entry_changed(phase, team.pk)
        viewer.record_action(f"{entry}: {action}.")


def choose_role(viewer: Viewer, submission: Submission, role: Role) -> None:
    with edit_entry(viewer, submission.phase, f"set the role of submission {submission.pk} to {role}") as entry:
        if entry.phase.counts != SelectionRule.CHOSEN:
            raise Conflict(f"Teams do not pick a run in this phase. {entry.phase.get_counts_display()}.")
        submission.refresh_from_db(fields=["division", "is_retracted"])
        if submission.status != Submission.DONE or submission.is_retracted:
            raise Conflict("Only a scored run can be picked.")
        entry.remove_choice(submission)
        if role == "primary":
            entry.chosen = submission
            if submission.division:
                entry.chosen_by_division[submission.division] = submission.pk
        Submission.objects.filter(pk=submission.pk).update(is_contrastive=role == "contrastive")


def retract_submission(viewer: Viewer, submission: Submission) -> None:
    with edit_entry(viewer, submission.phase, f"retracted submission {submission.pk}") as entry:
        if error := get_retraction_error(entry, submission):
            raise Conflict(error)
        entry.remove_choice(submission)
        Submission.objects.filter(pk=submission.pk).update(is_retracted=True)


def set_division(viewer: Viewer, submission: Submission, division: str, note: str = "") -> None:
    """A team can correct an upload's division while the phase is open to it, and an organizer at any time."""
    division = match_upload_division(viewer.competition, division)
    if submission.team is None:
        raise Conflict("Only a team's upload is in a division. A baseline is shown in all of them.")
    if division == submission.division:
        return
    action = f"Moved submission {submission.pk} to the division {division}."
    with change_ranking(viewer.account, submission.phase, action, note) as phase:
        entry = Entry.get_for_team(submission.team, phase)
        if not (viewer.is_organizer or entry.is_open):
            raise Conflict(f"{phase} is closed, so only the organizers can change an upload's division.")
        entry.remove_from_divisions(submission)
        entry.save()
        Submission.objects.filter(pk=submission.pk).update(division=division)
        mark_entry_changed(phase, submission.team_id)


def set_withdrawn(viewer: Viewer, phase: Phase, withdrawn: bool) -> None:
    with edit_entry(viewer, phase, "withdrew" if withdrawn else "returned") as entry:
        entry.withdrawn = withdrawn


@transaction.atomic
def describe_system(viewer: Viewer, submission: Submission, description: SystemDescription) -> None:
    is_sealed = submission.phase.lock().published_at and (submission.team_id or submission.is_baseline)
    if is_sealed and description.system != submission.system:
        with assign_errors_to_field("system"):
            raise Conflict(f"{submission.phase} is published, so the system keeps its name. The rest can still change.")
    Submission.objects.filter(pk=submission.pk).update(**description.model_dump())
    mark_entry_changed(submission.phase, submission.team_id)
    if viewer.is_organizer:
        viewer.record_action(f"Described the system of submission {submission.pk}.")


@transaction.atomic
def carry_entries(phase: Phase, actor: User | None) -> int:
    """Copy the counted runs, of divisions too, and return the count. Copies cost no attempt and predate all uploads."""
    phase = phase.lock()
    earlier = Q(opens__lt=phase.opens) | Q(opens=phase.opens, position__lt=phase.position)
    source = phase.subtask.phases.filter(earlier, scoring__isnull=False).order_by("opens", "position").last()
    if source is None or source.scoring is None or phase.scoring_id is None:
        raise Conflict("Carrying needs a gold in this phase and in an earlier one.")
    if phase.published_at:
        raise Conflict(f"{phase} is published, so it takes no more entries.")
    validate_carry_source(source)
    if source.submissions.filter(status__in=UNFINISHED_STATUSES).exists():
        raise Conflict(f"Uploads to {source} are still being scored. Try again in a moment.")
    if source.entries.filter(deadline__gt=timezone.now()).exists():
        raise Conflict(f"A team still has an extension in {source}.")
    carried_teams = set(phase.submissions.exclude(carried_from=None).values_list("team", flat=True))
    divisions = [None, *(division for division in phase.subtask.competition.divisions if division.is_per_upload)]
    boards = [compute_standings(source, source.scoring, Split.PUBLIC, division) for division in divisions]
    rows = chain.from_iterable(boards)
    counted_rows = {row.submission_id: row for row in rows if row.is_entry and row.team_id not in carried_teams}
    originals = [
        original for original in source.submissions.order_by("received_at", "pk") if original.pk in counted_rows
    ]
    entries = (
        Entry(phase=phase, team_id=row.team_id or 0, standing=row.kind, reason=row.reason)
        for row in counted_rows.values()
    )
    Entry.objects.bulk_create(entries, ignore_conflicts=True)
    for copy in Submission.objects.bulk_create(copy_submission(original, phase) for original in originals):
        dispatch_job(copy)
    phase.carried_at = timezone.now()
    phase.save(update_fields=["carried_at"])
    record_audit_entry(
        phase.subtask.competition, actor, f"Carried entries from {source} into {phase}: {len(originals)}."
    )
    return len(originals)


def copy_submission(original: Submission, phase: Phase) -> Submission:
    copied_fields = {
        field: getattr(original, field)
        for field in ("team_id", "file_id", "system", "description", "links", "division")
    }
    received_at = min(original.received_at, phase.opens)
    is_program = original.is_program or (phase.code is not None and not phase.code.protocol)
    if is_program and phase.code is None:  # otherwise a data file in the zip would be scored as predictions
        detail = f"The carried upload is a program, and {phase} runs no code. Upload your predictions."
        copied_fields |= {"status": Status.INVALID, "detail": detail, "finished_at": timezone.now()}
    copied_fields |= {"queue": phase.get_upload_queue(Queue.BULK, is_program), "is_program": is_program}
    return Submission(phase=phase, carried_from=original, received_at=received_at, **copied_fields)


def carry_due_entries() -> None:
    """Called by the sweep. A phase that raises `Conflict` is retried on the next call."""
    for phase in Phase.objects.filter(carry=True, carried_at=None, published_at=None, opens__lte=timezone.now()):
        with suppress(Conflict):
            carry_entries(phase, None)
