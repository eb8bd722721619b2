"""Assembles a phase's report from stored analyses, and sets whether it is public."""

from typing import Any

from django.db import transaction
from django.db.models import Max
from django.http import Http404

from competition.core.errors import Conflict
from competition.models import Phase, Status
from competition.permissions.reports import is_gold_still_secret, require_report_access
from competition.permissions.viewer import Viewer
from leaderboard.models import BOARD, REPORT, PublicReport, get_latest_analysis
from leaderboard.rendering.tables import Document, describe_scope, format_document_name
from leaderboard.reports.services import sections
from leaderboard.reports.services.confusions import build_confusion_tables
from leaderboard.reports.services.scheduling import start_analysis
from leaderboard.standings.cache import get_final_split, get_standings
from leaderboard.standings.intervals import are_all_teams_ranked, compute_board_fingerprint, get_uncertainty
from leaderboard.standings.rows import Row, list_signatures

FAILURE_MESSAGE = "This analysis failed on our side. It is tried again in ten minutes."


def is_report_public(phase: Phase) -> bool:
    return PublicReport.objects.filter(phase=phase).exists()


@transaction.atomic
def set_report_public(viewer: Viewer, phase: Phase, public: bool) -> None:
    viewer.require_organizer()
    if is_report_public(phase.lock()) == public:
        return
    if public:
        PublicReport.objects.create(phase=phase)
    else:
        PublicReport.objects.filter(phase=phase).delete()
    phase.increment_revision()  # the board links to it
    audience = "everyone, once it is published" if public else "organizers only"
    viewer.record_action(f"Set the report of {phase} to be seen by {audience}.")


def load_report(viewer: Viewer, phase: Phase, requested_split: str | None = None) -> Document:
    """Use the final split unless an organizer sets `requested_split`. Queue any missing or stale analysis."""
    if (scoring := phase.scoring) is None:
        raise Http404
    require_report_access(viewer, phase, is_public=is_report_public(phase))
    split = viewer.get_split(phase, requested_split or get_final_split(scoring))
    rows, uncertainty = get_standings(phase, split), get_uncertainty(phase, split)
    stored, is_current = load_stored_report(phase, split, rows)
    if rows and scoring.has_built_in_scorer and not uncertainty.is_complete:
        restart_analysis(phase, BOARD)
        is_current = False

    tables = [sections.build_ranking_table(phase.board_metrics, rows, uncertainty)]
    if "votes" in stored:
        if uncertainty.is_complete or phase.state == "open":
            tables.append(sections.build_labels_table(scoring, rows, uncertainty, stored))
        if stored["confusions"]:
            tables += build_confusion_tables(stored["confusions"], scoring.task.labels, "all teams together")
        tables.append(sections.build_unsolved_table(scoring, stored, is_gold_still_secret(phase), viewer.is_organizer))
        tables += [
            sections.build_task_type_table(
                section | {"note": f"Of the best run. {section['note']}"}, organizers_only=is_gold_still_secret(phase)
            )
            for section in stored.get("sections", ())
        ]
        tables.append(sections.build_vote_table(scoring, stored))
    tables += [
        sections.build_systems_table(viewer.competition, phase.board_metrics[0], rows),
        sections.build_progress_table(scoring, stored.get("records", [])),
        sections.build_sizes_table(phase, stored.get("training_items"), stored.get("split_sizes", {})),
        sections.build_similar_files_table(stored.get("copies", [])),
    ]
    metadata = {
        "split": split,
        "built_at": stored.get("built_at", ""),
        "teams": sum(1 for row in rows if row.rank),
        "best": next((row.scores for row in rows if row.rank), None),
        "similar_files": len(stored["copies"]) if viewer.is_organizer and "copies" in stored else None,
        "signatures": list_signatures(rows),
        "items": stored.get("items"),
        "unsolved_items": stored["unsolved"]["count"] if stored.get("support") else None,
    }
    visible_tables = [table for table in tables if table.rows and (viewer.is_organizer or not table.organizers_only)]
    return Document(
        format_document_name(phase, split), visible_tables, is_current, metadata, describe_scope(phase, split)
    )


def load_stored_report(phase: Phase, split: str, rows: list[Row]) -> tuple[dict[str, Any], bool]:
    """Return the stored report and whether it is current. An open phase may get a stale report."""
    subject = f"{REPORT} {split}"
    stored = get_latest_analysis(phase.scoring_id or 0, subject)
    if stored.get("basis") == compute_report_fingerprint(phase, rows):
        return stored, True
    restart_analysis(phase, subject)
    return stored if stored and phase.state == "open" and are_all_teams_ranked(stored["teams"], rows) else {}, False


def restart_analysis(phase: Phase, subject: str) -> None:
    assert phase.scoring
    start_analysis(phase.scoring, subject, skip_cooldown=phase.state != "open")
    if phase.scoring.analyses.filter(subject=subject, status__in=(Status.FAILED, Status.INVALID)).exists():
        raise Conflict(FAILURE_MESSAGE)


def compute_report_fingerprint(phase: Phase, rows: list[Row]) -> str:
    """Hash the report's inputs. The phase's revision would also change for unrelated reasons."""
    latest = phase.entries.filter(revision__lte=phase.revision).aggregate(Max("revision"))
    scoring_ids = list(phase.subtask.phases.values_list("scoring", flat=True))
    return compute_board_fingerprint(
        rows, [row.team for row in rows], latest, phase.test_text_id, phase.subtask.train_labels_id, scoring_ids
    )
