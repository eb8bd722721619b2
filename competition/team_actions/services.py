"""Merging teams and uploading on behalf of a team, shared by the pages and the API."""

from typing import Any

from django.core.files import File
from django.db import transaction
from django.utils import timezone

from competition.core.errors import Conflict, assign_errors_to_field
from competition.core.text import is_displayable
from competition.models import (
    UNFINISHED_STATUSES,
    Entry,
    Phase,
    RankingStatus,
    StoredFile,
    Submission,
    Team,
    mark_boards_changed,
)
from competition.permissions.viewer import Viewer
from competition.submissions.services import (
    SystemDescription,
    build_detail_fields,
    build_submission,
    enqueue_submission,
    require_gold,
)
from competition.teams.services.administration import get_team
from competition.teams.services.members import lock_all_phases
from scoring.errors import UserError

MAX_REASON_LENGTH = 300


@assign_errors_to_field("reason")
def normalize_reason(reason: str) -> str:
    reason = " ".join(reason.split())
    if len(reason) > MAX_REASON_LENGTH or not is_displayable(reason):
        raise UserError(f"Give a reason of up to {MAX_REASON_LENGTH} characters. It goes into the audit log.")
    return reason


@transaction.atomic
def merge_teams(viewer: Viewer, source_id: int, target_id: int, reason: str) -> Team:
    """Move the members, uploads and entries of the source team to the target team, and delete the source team."""
    competition, reason = viewer.lock_as_organizer(), normalize_reason(reason)
    lock_all_phases(competition)
    source, target = (get_team(competition.teams.all(), pk) for pk in (source_id, target_id))
    validate_merge(source, target)
    for entry in source.entries.select_related("phase"):
        merge_entries(entry, Entry.get_for_team(target, entry.phase))
    if target.memberships.exists():
        source.memberships.update(is_captain=False)
    for rows in (
        source.memberships,
        source.former_memberships,
        source.submissions,
        competition.upload_batches.filter(team=source),
        competition.invitations.filter(team=source),
    ):
        rows.update(team=target)
    viewer.record_action(f"Merged the team {source} into {target}. {reason}")
    source.delete()
    mark_boards_changed(competition)
    return target


def validate_merge(source: Team, target: Team) -> None:
    if source == target:
        raise UserError("Choose two different teams.")
    for team in (source, target):
        if not team.is_admitted:
            raise Conflict(f"{team} is not approved. Approve it first.")
    member_count, limit = source.memberships.count() + target.memberships.count(), target.competition.max_team_size
    if limit and member_count > limit:
        raise Conflict(f"Together they have {member_count} members, and the limit on a team's size is {limit}.")
    if source.submissions.filter(phase__published_at__isnull=False).exists():
        raise Conflict(f"{source} is named in published results, so it cannot be merged into another team.")
    if source.submissions.filter(status__in=UNFINISHED_STATUSES).exists():
        raise Conflict(f"An upload of {source} is still being scored. Try again in a moment.")


def merge_entries(source: Entry, target: Entry) -> None:
    """The stricter ruling and the later deadline hold. A published phase has no uploads of `source` to merge."""
    if source.phase.published_at:
        return
    if RankingStatus.values.index(source.standing) > RankingStatus.values.index(target.standing):
        target.standing, target.reason = source.standing, source.reason
    target.withdrawn = source.withdrawn and (target.withdrawn or target.pk is None)
    target.extra_attempts += source.extra_attempts
    target.deadline = max(filter(None, (source.deadline, target.deadline)), default=None)
    target.chosen_id = target.chosen_id or source.chosen_id
    target.chosen_by_division = source.chosen_by_division | target.chosen_by_division
    target.save()


def submit_for_team(
    viewer: Viewer, phase: Phase, team_id: int, upload: File[Any], reason: str, details: SystemDescription | None = None
) -> Submission:
    """The upload uses an attempt, but neither the deadline nor an attempt limit refuses it."""
    viewer.require_organizer()
    teams, reason = viewer.competition.teams.all(), normalize_reason(reason)
    fields = build_detail_fields(viewer.competition, details, get_team(teams, team_id))
    draft = build_submission(phase, upload)
    file = StoredFile.write_content(upload)  # slow, so before the lock
    try:
        with transaction.atomic():
            phase = phase.lock()
            entry = Entry.get_for_team(get_team(teams, team_id), phase)
            validate_entry_for_upload(entry)
            entry.save()
            file.save()
            fields |= {"file": file, "uploader": viewer.account, "received_at": timezone.now(), "upload_reason": reason}
            submission = enqueue_submission(draft, phase, team=entry.team, **fields)
            viewer.record_action(f"Uploaded submission {submission.pk} for {entry}. {reason}")
            return submission
    except UserError:
        file.content.delete(save=False)
        raise


def validate_entry_for_upload(entry: Entry) -> None:
    require_gold(entry.phase)
    if (state := entry.phase.state) in ("upcoming", "published"):
        raise Conflict(f"{entry.phase} is {state}, so it takes no uploads.")
    if not entry.team.is_admitted:
        raise Conflict(f"{entry.team} is not approved. Approve it first.")
    if entry.withdrawn or entry.standing == RankingStatus.DISQUALIFIED:
        raise Conflict(f"{entry.team} has withdrawn from {entry.phase}, or is disqualified from it.")
