"""Applies a correction, and readmits the uploads that it makes valid."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.template.defaultfilters import pluralize
from django.utils import timezone

from competition.core.errors import ConfirmationRequired, Conflict
from competition.evaluation.versions import (
    find_pending_correction,
    is_phase_unused,
    propose_correction,
    validate_correction_id,
)
from competition.jobs.dispatch import dispatch_job
from competition.models import (
    UNFINISHED_STATUSES,
    Correction,
    Phase,
    Result,
    ScoringVersion,
    Split,
    Status,
    Subtask,
    compute_lease_expiry,
)
from competition.permissions.gold_visibility import validate_downloads
from competition.permissions.viewer import Viewer
from leaderboard.publication.services import change_ranking
from leaderboard.standings.cache import compute_standings, get_final_split
from leaderboard.standings.rows import Row

NO_ATTEMPT_MESSAGE = "This file fits the corrected gold, but your team's other uploads have used its attempts."
DUPLICATE_MESSAGE = "This file fits the corrected gold, but it repeats your previous upload, so it takes no attempt."
READMITTED_MESSAGE = "This file did not fit the earlier gold. It was accepted after the organizers' correction."


class Upload(NamedTuple):
    pk: int
    received_at: datetime
    sha256: str
    holds_attempt: bool

    @property
    def day(self) -> date:
        return self.received_at.astimezone(UTC).date()


def readmit_submissions(correction: Correction) -> None:
    """Call under the phase's lock, immediately before the correction is applied."""
    allocate_attempts(correction)
    results = Result.objects.filter(submission__phase=correction.phase_id, scoring=correction.scoring_id)
    # `Viewer` returns a result with a problem even in a blind phase, so clear its scores.
    results.filter(problem__in=[NO_ATTEMPT_MESSAGE, DUPLICATE_MESSAGE]).update(
        sort_score=None, scores={}, labels=[], confusion=None
    )
    new_results = build_results_subquery(correction.scoring_id)
    invalid = correction.list_submissions().filter(Exists(new_results), status=Status.INVALID)
    invalid.filter(Exists(new_results.filter(problem=""))).update(
        status=Status.SCORED, detail="", reason="", notes=[READMITTED_MESSAGE]
    )
    invalid.update(detail=Subquery(new_results.values("problem")[:1]))


def allocate_attempts(correction: Correction) -> None:
    """Set `problem` on the results that get no attempt. Their scores remain, since the switch allocates again."""
    phase = correction.phase.lock()
    results = Result.objects.filter(submission__phase=phase, scoring=correction.scoring_id)
    results.filter(problem__in=[NO_ATTEMPT_MESSAGE, DUPLICATE_MESSAGE]).update(problem="")
    if phase.scoring and phase.scoring.gold_id == correction.scoring.gold_id:  # same gold: keep the earlier allocation
        for problem in (NO_ATTEMPT_MESSAGE, DUPLICATE_MESSAGE):
            results.filter(submission__results__scoring=phase.scoring, submission__results__problem=problem).update(
                problem=problem
            )
    if phase.total_limit is None and phase.daily_limit is None:
        return
    extra_attempts = dict(phase.entries.values_list("team", "extra_attempts"))
    for team, uploads in group_competing_uploads(phase, correction).items():
        for pk, problem in find_rejected_uploads(phase, uploads, extra_attempts.get(team, 0)):
            results.filter(submission=pk).update(problem=problem)


def group_competing_uploads(phase: Phase, correction: Correction) -> dict[int, list[Upload]]:
    """Return, for each team with a newly valid upload, all its uploads that need an attempt, oldest first."""
    is_valid_before, is_valid_after = (
        Exists(build_results_subquery(pk).filter(problem="")) for pk in (phase.scoring_id, correction.scoring_id)
    )
    team_uploads = phase.submissions.filter(team__isnull=False, carried_from=None)
    teams = team_uploads.filter(is_valid_after, ~is_valid_before).values("team")
    is_charged_program = Q(status__in=[Status.SCORED, Status.INVALID], execution__isnull=False)
    needs_attempt = Q(is_valid_after) | Q(status__in=UNFINISHED_STATUSES) | is_charged_program
    competing = team_uploads.filter(needs_attempt, team__in=teams).order_by("received_at", "pk")
    uploads = defaultdict(list)
    columns = ("team", "pk", "received_at", "file__sha256", "status", "is_program")
    for team, pk, received_at, sha256, status, is_program, was_valid in competing.values_list(
        *columns, is_valid_before
    ):
        uploads[team].append(Upload(pk, received_at, sha256, was_valid or is_program or status in UNFINISHED_STATUSES))
    return uploads


def find_rejected_uploads(phase: Phase, uploads: list[Upload], extra_attempts: int) -> Iterator[tuple[int, str]]:
    """Yield (id, problem) pairs. Held attempts are kept; free ones go to the earliest uploads, never by score."""
    daily_counts, previous_sha256 = Counter(upload.day for upload in uploads if upload.holds_attempt), ""
    for upload in uploads:
        if upload.holds_attempt:
            previous_sha256 = upload.sha256
        elif upload.sha256 == previous_sha256:  # a resubmission of the rejected file
            yield upload.pk, DUPLICATE_MESSAGE
        elif is_limit_reached(phase, daily_counts, upload.day, extra_attempts):
            yield upload.pk, NO_ATTEMPT_MESSAGE
        else:
            daily_counts[upload.day] += 1
            previous_sha256 = upload.sha256


def is_limit_reached(phase: Phase, daily_counts: Counter[date], day: date, extra_attempts: int) -> bool:
    if phase.total_limit is not None and daily_counts.total() >= phase.total_limit + extra_attempts:
        return True
    daily_limit = phase.daily_limit
    return (
        daily_limit is not None
        and daily_counts[day] >= daily_limit
        and sum(max(0, count - daily_limit) for count in daily_counts.values()) >= extra_attempts
    )


def build_results_subquery(scoring_id: int | None) -> QuerySet[Result]:
    return Result.objects.filter(submission=OuterRef("pk"), scoring=scoring_id)


@transaction.atomic
def switch_to_correction(
    viewer: Viewer, phase: Phase, correction_id: str | None = None, confirmed_drop_count: int = 0
) -> Correction:
    """If uploads have arrived since the preview, a worker rescores those and then switches.

    Neither removes more than `confirmed_drop_count` teams from the ranking.
    """
    viewer.require_organizer()
    correction = find_pending_correction(phase.lock())
    if correction is None or correction.status != Status.DONE:
        raise Conflict("There is no finished correction to switch to.")
    validate_correction_id(correction, correction_id)
    changes = preview_correction(correction)
    if (drop_count := count_dropped_teams(changes)) > confirmed_drop_count:
        raise ConfirmationRequired(
            f"{describe_dropped_teams(correction, changes)} "
            f"To switch anyway, confirm it in the preview, or send ?confirm_dropped_teams={drop_count}."
        )
    correction.actor, correction.confirmed_drop_count = viewer.account, drop_count
    if not correction.is_complete():
        correction.switch_when_ready, correction.status, correction.claim_count = True, Status.QUEUED, 0
        correction.due = compute_lease_expiry()
        dispatch_job(correction)
    correction.save()
    if not correction.switch_when_ready:
        apply_correction(correction)
    return correction


def apply_correction(correction: Correction) -> None:
    """Call under the phase's lock, once every submission is rescored."""
    scoring = correction.scoring
    action = f"Switched {correction.phase} to {scoring.gold}, ranked by {scoring.primary}."
    if scoring.excluded_items:
        action += f" Items excluded: {len(scoring.excluded_items)}."
    if correction.confirmed_drop_count:
        action += f" Teams confirmed to leave the ranking: {correction.confirmed_drop_count}."
    with change_ranking(correction.actor, correction.phase, action, correction.note) as phase:
        if correction.propagate_gold:
            propagate_correction(correction, phase)
        readmit_submissions(correction)
        phase.scoring, correction.switched_at = scoring, timezone.now()
        phase.save(update_fields=["scoring"])
        correction.save(update_fields=["switched_at"])
        phase.increment_revision()
        Subtask.objects.filter(pk=phase.subtask_id).update(task_fields=scoring.task_fields, primary=scoring.primary)
        if is_phase_unused(phase):
            phase.scorings.exclude(pk=scoring.pk).delete()  # drafts that scored no team's upload
        validate_downloads(phase.subtask.competition)


def propagate_correction(correction: Correction, phase: Phase) -> None:
    """Propose the correction to unpublished phases with the same gold, such as a post-evaluation phase."""
    if not (correction.actor and phase.scoring):
        return
    viewer = Viewer(correction.actor, phase.subtask.competition)
    same_gold_phases = phase.subtask.phases.filter(published_at=None, scoring__fingerprint=phase.scoring.fingerprint)
    for other in same_gold_phases.exclude(pk=phase.pk).order_by("pk"):
        if not find_pending_correction(other) and (
            changes := get_propagated_changes(phase.scoring, correction.scoring, other)
        ):
            propose_correction(viewer, other, correction.note, **changes)


def get_propagated_changes(old: ScoringVersion, new: ScoringVersion, other: Phase) -> dict[str, Any]:
    """Return the changes to propose to `other`. It keeps its excluded items if they differ from those of `old`."""
    changes: dict[str, Any] = {"gold": new.gold} if new.gold_id != old.gold_id else {}
    if other.scoring and other.scoring.excluded_items == old.excluded_items != new.excluded_items:
        changes["excluded_items"] = new.excluded_items
    return changes


@dataclass(frozen=True)
class RankChange:
    before: Row | None
    after: Row | None
    drop_reason: str  # why the team leaves the ranking; empty if it stays, or if its entry is not rescored yet

    @property
    def team(self) -> str:
        return next(row.team for row in (self.after, self.before) if row)

    @property
    def ranks(self) -> list[int | None]:
        return [row.rank if row else None for row in (self.before, self.after)]

    @property
    def has_new_rank(self) -> bool:
        return self.ranks[0] != self.ranks[1]


def preview_correction(correction: Correction) -> list[RankChange]:
    """Return each team's row in the final ranking before and after the correction, in the new order."""
    phase = correction.phase
    before, after = (
        {row.team_id: row for row in compute_standings(phase, scoring, get_final_split(scoring)) if row.is_entry}
        if scoring
        else {}
        for scoring in (phase.scoring, correction.scoring)
    )
    results = Result.objects.filter(submission__phase=phase, scoring=correction.scoring_id, split=Split.PUBLIC)
    missing = {row.submission_id: team for team, row in before.items() if team not in after}
    problems = results.exclude(problem="").values_list("submission", "problem") if missing else []
    reasons = {missing[run]: problem for run, problem in problems if run in missing}
    return [RankChange(before.get(team), after.get(team), reasons.get(team, "")) for team in after | before]


def count_dropped_teams(changes: list[RankChange]) -> int:
    return sum(bool(change.drop_reason) for change in changes)


def describe_dropped_teams(correction: Correction, changes: list[RankChange]) -> str:
    """Describe how many teams the switch removes from the ranking, and why. Return "" if it removes none."""
    if not (dropped := [change for change in changes if change.drop_reason]):
        return ""
    team_count = sum(change.before is not None for change in changes)
    message = (
        f"{len(dropped):,} of {team_count:,} team{pluralize(team_count)} would leave the ranking, with no file that "
        f"gets a score after the correction. For {dropped[0].team}: {dropped[0].drop_reason}"
    )
    old, new = correction.phase.scoring, correction.scoring
    if old and new.items < old.items:
        message += (
            f" The corrected gold has {new.items:,} item{pluralize(new.items)}, and the current one {old.items:,}. To "
            "rescore the runs without some items, discard this correction and list them as excluded items instead."
        )
    return message
