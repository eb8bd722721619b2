"""Computes a phase's effective visibility from the phases that share its gold, and detects leaking downloads."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from competition.core.errors import Conflict
from competition.models import Competition, Download, Phase, ResultVisibility, ScoringVersion

FULL_GOLD_LABEL = "the gold"
# Findings are the entries of `Download.fingerprints`. These are prefixes of a gold's fingerprint.
NEAR_COPY = "near "  # not the gold's own fingerprint, since the rest of that gold is still not released
WITH_IDS = "with ids "  # the label order is predictable, so it matches only a gold without distinguishing ids
SORTED_ITEMS = "sorted "  # the download lists the gold's items, and their order or their ids follow the labels
# These are prefixes of an error message.
UNPARSED = "unparsed "  # a file that was compared only byte by byte
UNOPENED = "unopened "  # an archive whose members were not compared at all


class Confirmation(StrEnum):
    """The values are the names in tallyboard.yaml, in the API and in forms."""

    UNSEARCHABLE = "confirm_unsearchable"
    MATCH = "confirm_match"


type ConfirmedFiles = Mapping[Confirmation, Collection[str]]  # the file names of downloads in an import


class Leak(NamedTuple):
    """A download that may reveal the gold of `phase`, and the confirmation with which an organizer accepts it."""

    download: Download
    phase: Phase
    confirmation: Confirmation
    message: str


def get_secrecy_level(phase: Phase) -> tuple[int, bool]:
    """Return a sort key of how much `phase` hides until it is published. A greater key is stricter."""
    return ResultVisibility.values.index(phase.results), bool(phase.scoring and phase.scoring.split_rule)


class VersionIndex:
    """Scoring versions by subtask and by test set, so that a lookup for one phase does not scan all of them."""

    def __init__(self, versions: Iterable[ScoringVersion]) -> None:
        self.by_id = {version.pk: version for version in versions}
        self.by_subtask: dict[int, list[ScoringVersion]] = defaultdict(list)
        self.by_test_set: dict[str, list[ScoringVersion]] = defaultdict(list)
        for version in self.by_id.values():
            self.by_subtask[version.phase.subtask_id].append(version)
            self.by_test_set[version.test_set].append(version)
            if current_version := self.by_id.get(version.phase.scoring_id or 0):
                version.phase.scoring = current_version

    @classmethod
    def load_for_phase(cls, phase: Phase) -> VersionIndex:
        """Load only the versions that lookups for `phase` need."""
        versions = list_scoring_versions(phase.subtask.competition_id)
        sharing_versions = versions.filter(test_set__in=phase.scorings.values("test_set"))
        return cls(versions.filter(Q(phase__subtask=phase.subtask_id) | Q(phase__in=sharing_versions.values("phase"))))


def list_phases_sharing_test_set(phase: Phase, index: VersionIndex | None = None) -> list[Phase]:
    """Return the competition's other phases that share a test set with `phase` in any scoring version."""
    index = index or VersionIndex.load_for_phase(phase)
    versions = index.by_subtask[phase.subtask_id]
    phase_versions = [version for version in versions if version.phase_id == phase.pk and version.test_set]
    file_fingerprints = {part for version in phase_versions if version.program_id for part in version.part_fingerprints}
    matches = [match for version in phase_versions for match in index.by_test_set[version.test_set]]
    if file_fingerprints:
        matches += (match for match in versions if file_fingerprints & get_secret_fingerprints(match, versions).keys())
    others = {match.phase_id: match.phase for match in matches if match.phase_id != phase.pk}
    return sorted(others.values(), key=lambda other: other.position)


def list_unpublished_phases_sharing_test_set(phase: Phase, index: VersionIndex | None = None) -> list[Phase]:
    """Only phases of the same subtask are included."""
    others = list_phases_sharing_test_set(phase, index)
    return [other for other in others if other.subtask_id == phase.subtask_id and not other.published_at]


def list_scoring_versions(competition_id: int) -> QuerySet[ScoringVersion]:
    versions = ScoringVersion.objects.filter(phase__subtask__competition=competition_id)
    return versions.select_related("phase").defer("task_fields", "columns")


def get_secret_fingerprints(scoring: ScoringVersion, versions: list[ScoringVersion]) -> dict[str, str]:
    """Map each fingerprint that reveals the gold to its name in error messages.

    For a custom scorer these are the gold's files, except those that an earlier phase also has, such as a label list.
    """
    if not scoring.program_id:
        return dict(scoring.part_fingerprints)
    phase = scoring.phase
    earlier_fingerprints = {
        part
        for version in versions
        if version.phase.subtask_id == phase.subtask_id and version.phase.position < phase.position
        for part in version.part_fingerprints
    }
    return {
        part: f"{scoring.part_fingerprints[part]}, from the gold"
        for part in scoring.part_fingerprints.keys() - earlier_fingerprints or scoring.part_fingerprints
    }


def get_effective_visibility(phase: Phase, index: VersionIndex | None = None) -> ResultVisibility:
    """Return the strictest visibility of `phase` and the unpublished phases whose scores it would reveal."""
    visibilities: list[str] = [ResultVisibility.PUBLIC if phase.published_at else phase.results]
    split_rule = phase.scoring.split_rule if phase.scoring else None
    sharing_phases, secrecy_level = list_phases_sharing_test_set(phase, index), get_secrecy_level(phase)
    if any(member.published_at and member.subtask_id == phase.subtask_id for member in (phase, *sharing_phases)):
        # Subtasks are published independently.
        sharing_phases = [other for other in sharing_phases if other.subtask_id == phase.subtask_id]
    for other in (other for other in sharing_phases if not other.published_at):
        other_split_rule = other.scoring.split_rule if other.scoring else None
        if phase.published_at and other_split_rule in (None, split_rule) and get_secrecy_level(other) < secrecy_level:
            continue  # such as a post-evaluation phase, which must not hide the final results
        reveals_private_score = other_split_rule and (phase.published_at or other_split_rule != split_rule)
        visibilities.append(ResultVisibility.BLIND if reveals_private_score else other.results)
    return ResultVisibility(max(visibilities, key=ResultVisibility.values.index))


def is_gold_released(phase: Phase) -> bool:
    """Whether teams can download the gold. A match that an organizer has confirmed as false does not count."""
    downloads = Download.objects.filter(phase__subtask=phase.subtask_id, is_withheld=False)
    released = downloads.filter(phase__opens__lte=timezone.now())
    gold = phase.scoring.fingerprint if phase.scoring else None
    return gold is not None and any(contains_gold(download.unconfirmed_findings, gold) for download in released)


def validate_downloads(competition: Competition) -> None:
    """Call it in the transaction of every change to a download, a gold or a phase's `results`."""
    leaks = find_secret_leaks(competition)
    for leak in leaks:
        if not leak.download.is_withheld:
            raise Conflict(leak.message)
    release_downloads(competition, leaks)


def release_downloads(competition: Competition, leaks: list[Leak]) -> None:
    """Clear `is_withheld` on each download that is in none of `leaks`."""
    withheld = Download.objects.filter(phase__subtask__competition=competition, is_withheld=True)
    withheld.exclude(pk__in={leak.download.pk for leak in leaks}).update(is_withheld=False)


def find_secret_leaks(competition: Competition) -> list[Leak]:
    """Return the leaks of golds that are blind or have private items, matches before search errors."""
    index = VersionIndex(list_scoring_versions(competition.pk))
    secrets = [
        (scoring, get_secret_fingerprints(scoring, index.by_subtask[scoring.phase.subtask_id]))
        for scoring in index.by_id.values()
        if not (scoring.phase.published_at or scoring.is_collection)
        and (scoring.phase.results == ResultVisibility.BLIND or scoring.split_rule)
    ]
    downloads = Download.objects.filter(phase__subtask__competition=competition).select_related("file")
    secret_findings = {part for scoring, names in secrets for part in (*names, WITH_IDS + scoring.fingerprint)}
    suspects = [
        download
        for download in downloads
        if (findings := download.unconfirmed_findings) & secret_findings or get_search_errors(findings)
    ]
    leaks = [leak for download in suspects for secret in secrets for leak in find_download_leaks(download, *secret)]
    return sorted(leaks, key=lambda leak: leak.confirmation != Confirmation.MATCH)


def find_download_leaks(download: Download, scoring: ScoringVersion, names: dict[str, str]) -> Iterator[Leak]:
    findings, phase = download.unconfirmed_findings, scoring.phase
    # Versions that release 0.1.0 stored lack the second entry in their parts.
    names = names | {WITH_IDS + scoring.fingerprint: FULL_GOLD_LABEL}
    if matches := [name for part, name in names.items() if part in findings]:
        name = FULL_GOLD_LABEL if FULL_GOLD_LABEL in matches else matches[0]
        advice = " If that file holds no answers, take it out of the gold or the download."
        message = (
            f"{download} holds {name} of {phase}, which is secret. "
            f"It cannot be a download until that phase is published.{advice if scoring.program_id else ''} "
            f"If the match is wrong, confirm that for this file ({Confirmation.MATCH})."
        )
        yield Leak(download, phase, Confirmation.MATCH, message)
    # A program's gold is compared file by file, which needs no parsing.
    if errors := get_search_errors(findings, (UNOPENED,) if scoring.program_id else (UNOPENED, UNPARSED)):
        message = (
            f"{download} cannot be checked for a secret gold. {errors[0]} "
            f"If it holds no secret answers, confirm that for this file ({Confirmation.UNSEARCHABLE})."
        )
        yield Leak(download, phase, Confirmation.UNSEARCHABLE, message)


def get_confirmations(values: Mapping[str, object]) -> list[Confirmation]:
    """Return the confirmations that are true in `values`, a form or a request body."""
    return [confirmation for confirmation in Confirmation if values.get(confirmation)]


def get_confirmation(finding: str) -> Confirmation:
    """Return the confirmation that accepts `finding`."""
    return Confirmation.UNSEARCHABLE if finding.startswith((UNPARSED, UNOPENED)) else Confirmation.MATCH


def get_search_errors(findings: Iterable[str], prefixes: tuple[str, ...] = (UNPARSED, UNOPENED)) -> list[str]:
    return sorted(finding.partition(" ")[2] for finding in findings if finding.startswith(prefixes))


def contains_gold(findings: Collection[str], fingerprint: str) -> bool:
    return fingerprint in findings or WITH_IDS + fingerprint in findings
