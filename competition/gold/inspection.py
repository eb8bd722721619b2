"""Validates a scoring version's gold and fills in its derived fields. Runs only in workers."""

from collections.abc import Iterable
from dataclasses import asdict, replace

from django.conf import settings

from competition.gold.code_input import validate_code_input
from competition.gold.download_scan import (
    PARTIAL_GOLD_LABEL,
    get_gold_source,
    list_gold_sources,
    scan_downloads_and_lock,
)
from competition.gold.fingerprints import compute_file_fingerprint, compute_part_fingerprints, read_archive_files
from competition.gold.splits import describe_slices, normalize_excluded_items
from competition.models import ScoringVersion, StoredFile, Subtask
from competition.permissions.gold_visibility import FULL_GOLD_LABEL, NEAR_COPY, WITH_IDS, validate_downloads
from scoring import Gold, Task, read_gold
from scoring.errors import UserError, prefix_errors
from scoring.leakage.gold_similarity import SIZE_TOLERANCE, is_same_test_set
from scoring.leakage.ordering import compute_fingerprint


def read_stored_gold(file: StoredFile, task: Task, *, allow_ambiguous: bool = False) -> Gold:
    with prefix_errors(file.name):
        return read_gold(file.read(), task, limits=settings.FILE_LIMITS, allow_ambiguous=allow_ambiguous)


def inspect_scoring_version(scoring: ScoringVersion) -> None:
    """Validate the gold and split of a new version, check the downloads against it, and save it."""
    fill_derived_fields(scoring, get_inspected_versions(scoring.phase.subtask))
    if scoring.phase.code:
        validate_code_input(scoring.phase.code.input, scoring)
    subtask, source = scoring.phase.subtask, get_gold_source(scoring)
    is_new = not scoring.program_id and source not in list_gold_sources(subtask)
    with scan_downloads_and_lock(subtask.competition, sources=[source] if is_new else [], within=subtask):
        scoring.save(force_update=scoring.pk is not None)  # do not recreate a discarded draft
        validate_downloads(subtask.competition)


def get_inspected_versions(subtask: Subtask) -> Iterable[ScoringVersion]:
    return ScoringVersion.objects.filter(phase__subtask=subtask, program=None).exclude(fingerprint="").order_by("pk")


def fill_derived_fields(
    scoring: ScoringVersion,
    versions: Iterable[ScoringVersion],
    *,
    allow_ambiguous: bool = False,
    gold: Gold | None = None,
) -> None:
    """Set the fields derived from the files, without saving. `versions` are the subtask's, oldest first.

    `gold` is the version's gold, if the caller has already parsed it into the version's task.
    """
    if scoring.program:
        inspect_program_gold(scoring)
    else:
        inspect_built_in_gold(scoring, list(versions), gold, allow_ambiguous=allow_ambiguous)


def inspect_built_in_gold(
    scoring: ScoringVersion, versions: list[ScoringVersion], gold: Gold | None, *, allow_ambiguous: bool
) -> None:
    is_accepted = any(version.gold_id == scoring.gold_id for version in versions)
    task = scoring.task
    if task.item_scorer:  # without `scores` it is run on this gold, since either file may be new
        task = replace(task, item_scorer=replace(task.item_scorer, scores=()))
    gold = gold or read_stored_gold(scoring.gold, task, allow_ambiguous=allow_ambiguous or is_accepted)
    if task.item_scorer and scoring.primary not in [metric.key for metric in gold.task_type.selected_metrics]:
        scoring.primary = gold.task_type.get_metric().key  # the corrected scorer has renamed it
    scoring.excluded_items = normalize_excluded_items(scoring, gold)
    scoring.slices = describe_slices(scoring, gold)
    scoring.fingerprint = scoring.test_set = compute_fingerprint(gold)
    scoring.items, scoring.task_fields = gold.items, asdict(gold.task)
    del scoring.task  # clear the cached task, whose labels may have changed
    vars(scoring).pop("metrics", None)
    full_fingerprints = [*gold.fingerprints, scoring.fingerprint, WITH_IDS + scoring.fingerprint]
    scoring.part_fingerprints = dict.fromkeys(full_fingerprints, FULL_GOLD_LABEL)
    scoring.part_fingerprints[NEAR_COPY + scoring.fingerprint] = PARTIAL_GOLD_LABEL
    if original := find_version_with_same_test_set(scoring, gold, versions):
        scoring.test_set = original.test_set
        scoring.part_fingerprints |= original.part_fingerprints


def find_version_with_same_test_set(
    scoring: ScoringVersion, gold: Gold, versions: Iterable[ScoringVersion]
) -> ScoringVersion | None:
    """Return the version whose gold equals `gold` apart from corrections."""
    similar = [version for version in versions if abs(version.items - gold.items) <= gold.items * SIZE_TOLERANCE + 1]
    by_fingerprint = {version.fingerprint: version for version in reversed(similar)}
    if scoring.fingerprint in by_fingerprint:
        return by_fingerprint[scoring.fingerprint]
    for version in by_fingerprint.values():
        if is_same_test_set(gold, read_stored_gold(version.gold, version.task, allow_ambiguous=True)):
            return version
    return None


def validate_excluded_rows(old: ScoringVersion | None, new: ScoringVersion) -> None:
    """Reject unchanged excluded row numbers if the gold's length changed, since they may identify other items."""
    if not (old and new.excluded_items and new.excluded_items == old.excluded_items):
        return
    if new.items != old.items and not read_stored_gold(new.gold, new.task, allow_ambiguous=True).ids:
        raise UserError(
            f"{new.gold} has {new.items:,} rows and the current gold {old.items:,}, so the excluded row numbers may "
            "name other items. Propose it as a correction with the excluded items renumbered or cleared."
        )


def inspect_program_gold(scoring: ScoringVersion) -> None:
    if scoring.split_rule:
        raise UserError("A custom scorer reads its gold whole, so no items can be private. Carry into a blind phase.")
    if scoring.excluded_items:
        raise UserError(
            "A custom scorer reads its gold whole, so no items can be excluded. Correct the scorer instead."
        )
    if scoring.program:
        read_archive_files(scoring.program.archive)  # reject a corrupt zip before the first upload
    scoring.part_fingerprints = compute_part_fingerprints(scoring)
    joined_parts = " ".join(sorted(scoring.part_fingerprints))
    scoring.fingerprint = scoring.test_set = compute_file_fingerprint(joined_parts.encode())
