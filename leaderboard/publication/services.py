"""Publishing a phase, and changing its ranking afterwards."""

import copy
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

from django.db import transaction
from django.shortcuts import get_object_or_404
from django.utils import timezone

from competition.core.errors import ConfirmationRequired, Conflict
from competition.models import Competition, Phase, User, record_audit_entry
from competition.permissions.boards import require_publication_access
from competition.permissions.gold_visibility import find_secret_leaks, release_downloads
from competition.permissions.viewer import Viewer
from leaderboard.models import Publication
from leaderboard.publication.changes import describe_changes, describe_division_changes
from leaderboard.publication.checks import check_phases
from leaderboard.standings.cache import compute_standings, get_final_split
from leaderboard.standings.rows import Row
from leaderboard.standings.slices import iter_slice_scores
from scoring.errors import UserError
from scoring.task import Metric


@transaction.atomic
def publish_results(viewer: Viewer, *phases: Phase, confirmed: bool = False) -> None:
    """Close all of `phases` or none, and seal and show their rankings. An incomplete ranking requires `confirmed`."""
    viewer.require_organizer()
    locked_phases = [phase.lock() for phase in sorted(phases, key=lambda phase: phase.pk)]
    checks = check_phases([phase for phase in locked_phases if not phase.published_at])

    def format_messages(messages: dict[Phase, str]) -> str:
        texts = [f"{phase.subtask}: {text}" if len(phases) > 1 else text for phase, text in messages.items() if text]
        return " ".join(texts)

    if reasons := format_messages({check.phase: " ".join(check.blockers) for check in checks}):
        raise Conflict(reasons)
    if (warning := format_messages({check.phase: check.warning for check in checks})) and not confirmed:
        raise ConfirmationRequired(f"{warning} To publish anyway, confirm it under Rankings, or send ?confirm=true.")
    for check in checks:
        check.phase.published_at = timezone.now()
        check.phase.save(update_fields=["published_at"])
        seal_ranking(check.phase, "")
        viewer.record_action(f"Published {check.phase}. {check.warning}".strip())
    release_downloads(viewer.competition, find_secret_leaks(viewer.competition))


@contextmanager
def change_ranking(actor: User | None, phase: Phase, action: str, note: str) -> Iterator[Phase]:
    """Run an organizer's change to a board in an audited transaction. If it alters a published ranking, seal it."""
    with transaction.atomic():
        phase = phase.lock()
        if phase.published_at and not note.strip():
            raise UserError(f"{phase} is published, so a change needs a note. It is shown with the new version.")
        yield phase
        record_audit_entry(phase.subtask.competition, actor, f"{action} {note}".strip())
        if phase.published_at:
            seal_ranking(phase, note.strip())


def find_version(viewer: Viewer, phase: Phase, version: int) -> Publication:
    require_publication_access(viewer, phase)
    return get_object_or_404(phase.publications, version=version)


def seal_ranking(phase: Phase, note: str) -> None:
    """Store the next version, unless it equals the previous one. Its note lists the changes, and then `note`."""
    assert phase.scoring
    scoring, now = phase.scoring, timezone.now()
    rows = compute_standings(phase, scoring, get_final_split(scoring))
    # Reread under the phase lock, which a change of the divisions also takes.
    divisions = Competition.objects.get(pk=phase.subtask.competition_id).divisions
    boards = {division: compute_standings(phase, scoring, get_final_split(scoring), division) for division in divisions}
    if previous := phase.publications.first():
        sentences = [describe_changes(previous, phase, rows), describe_division_changes(previous, boards)]
        if not (changes := " ".join(filter(None, sentences))):
            return
        note = f"{changes} Reason: {note}"
    uploads = phase.submissions.order_by().values_list("pk", "received_at", "file__sha256")
    files: dict[int, dict[str, object]] = {
        pk: {"received_at": received_at.isoformat(), "file_sha256": sha256} for pk, received_at, sha256 in uploads
    }
    all_rows = list(chain(rows, *boards.values()))
    for pk, scores in iter_slice_scores(scoring, get_final_split(scoring), all_rows) if scoring.slices else ():
        files[pk]["slices"] = {name: values for (name, _), values in zip(scoring.slices, scores, strict=True) if values}

    def serialize_rows(board: list[Row]) -> list[dict[str, object]]:
        return [dict(zip(row._fields[1:], row[1:], strict=True)) | files[row.submission_id] for row in board]

    version = previous.version + 1 if previous else 1
    contents = {
        **dict(zip(("competition", "subtask", "phase"), phase.slugs, strict=True)),
        "version": version,
        "published_at": now.isoformat(),
        "note": note,
        "gold_sha256": scoring.gold.sha256,
        "excluded_items": scoring.excluded_items,
        "split": get_final_split(scoring),
        "primary": phase.board_metrics[0].key,
        "rows": serialize_rows(rows),
    }
    if phase.manual_columns:
        contents["manual_columns"] = phase.manual_columns
    if boards:
        contents["divisions"] = {division.name: serialize_rows(board) for division, board in boards.items()}
    document = json.dumps(contents, indent=1, ensure_ascii=False)
    digest = hashlib.sha256(document.encode()).hexdigest()
    Publication.objects.create(
        phase=phase, version=version, scoring=scoring, published_at=now, note=note, document=document, seal=digest
    )
    phase.increment_revision()


def list_sealed_metrics(publication: Publication) -> list[Metric]:
    """Return the board's columns at the time of `publication`."""
    document, phase = json.loads(publication.document), copy.copy(publication.phase)
    phase.scoring, phase.manual_columns = publication.scoring, document.get("manual_columns", [])
    phase.manual_primary = document["primary"]
    return phase.board_metrics
