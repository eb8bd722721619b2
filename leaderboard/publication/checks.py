"""What prevents publishing phases, or needs a confirmation. The query count is independent of the phase count."""

from collections import Counter
from typing import NamedTuple

from django.db.models import F, QuerySet
from django.utils import timezone

from competition.core.times import format_utc
from competition.models import (
    UNFINISHED_STATUSES,
    Correction,
    Entry,
    Phase,
    RankingStatus,
    Result,
    Split,
    Status,
    Submission,
)
from competition.permissions.boards import list_phases_exposed_by_publishing
from competition.permissions.gold_visibility import VersionIndex, list_scoring_versions
from leaderboard.standings.cache import get_final_split, list_standings
from leaderboard.standings.rows import Row, RowKind


class PublicationCheck(NamedTuple):
    phase: Phase
    blockers: list[str]
    warning: str
    ranked_rows: list[Row]


def check_phases(phases: list[Phase]) -> list[PublicationCheck]:
    splits = {phase: get_final_split(phase.scoring) for phase in phases if phase.scoring}
    boards, blockers = dict(zip(splits, list_standings(splits), strict=True)), list_blockers(phases)
    team_uploads = Submission.objects.filter(phase__in=splits).exclude(team=None).order_by()
    used_phase_ids, drop_counts = set(team_uploads.values_list("phase", flat=True).distinct()), count_drops(phases)
    checks = []
    for phase in phases:
        ranked_rows, warnings = [row for row in boards.get(phase, ()) if row.rank], []
        if phase.pk in used_phase_ids and not ranked_rows:
            warnings.append("The ranking is empty: teams have uploaded, but none has a rank.")
        entry_rows = [row for row in boards.get(phase, ()) if row.kind == RowKind.RANKED]
        for metric in phase.manual_metrics:
            if count := sum(metric.key not in row.scores for row in entry_rows):
                warnings.append(f"Entries without a score for {metric.title}: {count}.")
        if count := drop_counts[phase.pk]:
            warnings.append(f"Teams that are missing because none of their files fits after a correction: {count}.")
        checks.append(PublicationCheck(phase, blockers[phase.pk], " ".join(warnings), ranked_rows))
    return checks


def count_drops(phases: list[Phase]) -> Counter[int]:
    """Count, by phase id, the teams whose scored uploads have all become invalid through a correction."""
    results = Result.objects.filter(
        submission__phase__in=phases,
        submission__status=Status.SCORED,
        submission__is_retracted=False,
        scoring=F("submission__phase__scoring"),
        split=Split.PUBLIC,
    ).values_list("submission__phase", "submission__team")
    if not (invalid_entries := set(results.exclude(problem=""))):
        return Counter()
    entries = Entry.objects.filter(phase__in=phases, withdrawn=False).exclude(standing=RankingStatus.DISQUALIFIED)
    dropped_entries = (invalid_entries - set(results.filter(problem=""))) & set(entries.values_list("phase", "team"))
    return Counter(phase_id for phase_id, _ in dropped_entries)


def list_blockers(phases: list[Phase]) -> dict[int, list[str]]:
    blockers = {}
    index = VersionIndex(list_scoring_versions(phases[0].subtask.competition_id)) if len(phases) > 1 else None
    extensions = Entry.objects.filter(phase__in=phases, deadline__gt=timezone.now()).select_related("team")
    last_extensions = {entry.phase_id: entry for entry in extensions.order_by("deadline")}
    unscored_counts = Counter(list_unscored_submissions(*phases).values_list("phase", flat=True))
    corrections = Correction.objects.filter(phase__in=phases, switched_at=None).exclude(status=Status.INVALID)
    corrected_phase_ids = set(corrections.values_list("phase", flat=True))
    for phase in phases:
        reasons = blockers[phase.pk] = [
            f"This would give away the scores of {other}, which has the same gold. Publish that first."
            for other in list_phases_exposed_by_publishing(phase, index)
        ]
        if phase.state == "upcoming":
            reasons.append("The phase has not opened yet.")
        if phase.scoring_id is None:
            reasons.append("The phase has no gold.")
        if extension := last_extensions.get(phase.pk):
            assert extension.deadline, "the query selects entries with a deadline"
            reasons.append(f"{extension.team} has an extension until {format_utc(extension.deadline)}.")
        if count := unscored_counts[phase.pk]:
            reasons.append(f"Uploads received in time are unfinished or failed: {count}. Wait, or retry or waive them.")
        if phase.pk in corrected_phase_ids:
            reasons.append("A correction is waiting. Switch to it, or discard it.")
    return blockers


def list_unscored_submissions(*phases: Phase) -> QuerySet[Submission]:
    statuses = [*UNFINISHED_STATUSES, Status.FAILED]
    return Submission.objects.filter(phase__in=phases, status__in=statuses, is_waived=False).exclude(team=None)
