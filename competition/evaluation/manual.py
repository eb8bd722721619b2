"""Manual columns, and the scoring version of a phase that only collects files for them."""

from typing import Any

from django.core.files.base import ContentFile

from competition.models import RESOURCE_METRICS, Phase, ScoringVersion, SelectionRule, StoredFile
from competition.schema import ManualScoring
from scoring.errors import UserError


def store_gold_placeholder() -> StoredFile:
    return StoredFile.store_file(ContentFile(b"", name="no gold"))


def start_collecting(phase: Phase, placeholder: StoredFile) -> ScoringVersion:
    """Return an unsaved version for a phase without a gold. A later gold replaces it through a correction."""
    if phase.counts == SelectionRule.BEST:  # there is no score to choose by
        phase.counts = SelectionRule.LAST
    fields = {"task_fields": phase.subtask.task_fields, "primary": phase.subtask.primary}
    return ScoringVersion(phase=phase, gold=placeholder, is_collection=True, **fields)


def validate_manual_columns(manual: ManualScoring, scoring: ScoringVersion | None) -> tuple[list[dict[str, Any]], str]:
    """Return the values of `Phase.manual_columns` and `Phase.manual_primary`."""
    keys = [column.key for column in manual.columns]
    has_automatic_scores = scoring is not None and not scoring.is_collection
    reserved_keys = {"run", "team", "rank", "mean", "uploads", "status", *RESOURCE_METRICS}
    reserved_keys.update(metric.key for metric in (scoring.metrics if scoring and has_automatic_scores else ()))
    if collisions := reserved_keys.intersection(keys):
        raise UserError(f"The board already has a column {min(collisions)}. Give the manual column another name.")
    primary = manual.primary or ("" if has_automatic_scores or not keys else keys[0])
    return [column.model_dump() for column in manual.columns], primary
