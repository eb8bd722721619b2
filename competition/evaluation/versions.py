"""Proposes and discards new scoring versions of a phase."""

from typing import Any

from django.db import transaction

from competition.core.errors import Conflict
from competition.jobs.dispatch import dispatch_job
from competition.models import Correction, Phase, Queue, ScoringVersion, Status, generate_split_seed
from competition.permissions.viewer import Viewer
from scoring.errors import UserError


def find_pending_correction(phase: Phase) -> Correction | None:
    return phase.corrections.filter(switched_at=None).first()


def get_latest_version(phase: Phase) -> ScoringVersion | None:
    """The version that a new correction builds on."""
    pending = find_pending_correction(phase)
    return pending.scoring if pending and pending.status != Status.INVALID else phase.scoring


def validate_correction_id(pending: Correction | None, correction_id: str | None) -> None:
    """`correction_id` names the correction that the organizer saw. None accepts any pending correction."""
    if correction_id is None:
        return
    if pending is None:
        raise Conflict("The correction that you saw has been switched to or discarded since.")
    if correction_id != str(pending.pk):
        raise Conflict("Another correction has replaced the one that you saw. Look at its preview first.")


def delete_correction(correction: Correction) -> None:
    Correction.objects.select_for_update().filter(pk=correction.pk).first()  # a worker may be writing its results
    correction.scoring.delete()


def is_phase_unused(phase: Phase) -> bool:
    return not (phase.published_at or phase.submissions.filter(team__isnull=False).exists())


@transaction.atomic
def propose_correction(
    viewer: Viewer, phase: Phase, note: str = "", *, propagate_gold: bool = False, **changes: Any
) -> Correction:
    """`changes` are fields of `ScoringVersion`. Where no team has uploaded yet, it takes effect once the gold is read.

    With `propagate_gold`, its gold and exclusions are then proposed to the subtask's other phases on the old gold.
    """
    viewer.require_organizer()
    phase = phase.lock()
    if phase.published_at and not note.strip():
        raise UserError(f"{phase} is published, so a correction needs a note. It is shown with the new version.")
    pending = find_pending_correction(phase)
    scoring = build_draft_version(get_latest_version(phase), phase, changes)
    if pending:
        delete_correction(pending)  # the new draft includes its changes
    scoring.save()
    is_unused = is_phase_unused(phase)
    correction = Correction.objects.create(
        phase=phase,
        scoring=scoring,
        actor=viewer.account,
        note=note.strip(),
        switch_when_ready=is_unused,
        propagate_gold=propagate_gold,
        queue=scoring.get_queue(Queue.LIVE if is_unused else Queue.BULK),
    )
    dispatch_job(correction)
    viewer.record_action(f"Proposed scoring {phase} on {scoring.gold} by {scoring.primary}.")
    return correction


def build_draft_version(base: ScoringVersion | None, phase: Phase, changes: dict[str, Any]) -> ScoringVersion:
    scoring = ScoringVersion.objects.get(pk=base.pk) if base else ScoringVersion.build_first_version(phase.subtask)
    resets: dict[str, Any] = {"pk": None, "phase": phase, "fingerprint": "", "test_set": "", "part_fingerprints": {}}
    for field, value in (changes | resets).items():
        setattr(scoring, field, value)
    scoring.is_collection &= "gold" not in changes
    if scoring.gold_id is None or scoring.is_collection:
        raise UserError(f"{phase} needs a gold file first.")
    if scoring.primary != scoring.metrics[0].key:
        raise UserError(f"The primary metric must be one of {', '.join(metric.key for metric in scoring.metrics)}.")
    if collisions := {metric.key for metric in scoring.metrics} & {metric.key for metric in phase.manual_metrics}:
        raise Conflict(f"{phase} has a manual column {min(collisions)}, which would hide the metric with that key.")
    if scoring.private_share and scoring.private_seed is None:
        scoring.private_seed = generate_split_seed()
    return scoring


@transaction.atomic
def discard_correction(viewer: Viewer, phase: Phase, correction_id: str | None = None) -> None:
    viewer.require_organizer()
    correction = find_pending_correction(phase.lock())
    validate_correction_id(correction, correction_id)
    if correction:
        delete_correction(correction)
        viewer.record_action(f"Discarded the correction of {phase}.")
