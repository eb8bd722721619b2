"""Editing a phase's dates, rules and files. The `subtasks` module replaces its gold."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.core.files import File
from django.db import transaction
from django.db.models import Min
from django.shortcuts import get_object_or_404
from django.utils.text import slugify

from competition.core.errors import Conflict, assign_errors_to_field
from competition.core.text import build_unique_slug
from competition.core.times import format_utc
from competition.evaluation.versions import is_phase_unused
from competition.gold.confirmations import confirm_findings
from competition.models import (
    BackgroundJob,
    Competition,
    Download,
    Phase,
    ResultVisibility,
    StoredFile,
    Subtask,
    Visibility,
    list_phases,
)
from competition.permissions.gold_visibility import (
    Confirmation,
    get_effective_visibility,
    list_phases_sharing_test_set,
    validate_downloads,
)
from competition.permissions.viewer import Viewer
from competition.setup.services.editing import get_changed_fields, save_fields, validate_unique_title
from competition.setup.services.jobs import start_setup_job, store_data_upload, store_upload
from competition.teams.services.members import lock_all_phases
from scoring.errors import UserError

RULE_FIELDS = ("title", "opens", "closes", "results", "counts", "total_limit", "daily_limit", "carry")


class UnconfirmedChange(Conflict):
    """The change affects existing team uploads, and must be confirmed."""


def get_phase_rules(phase: Phase) -> dict[str, Any]:
    return {name: getattr(phase, name) for name in RULE_FIELDS}


def list_phases_with_same_slug(phase: Phase) -> list[Phase]:
    """Return the phases with the same slug in the other subtasks."""
    return list(list_phases(phase.subtask.competition).filter(slug=phase.slug).exclude(pk=phase.pk))


@transaction.atomic
def add_phase(viewer: Viewer, subtasks: Sequence[Subtask], rules: Mapping[str, Any]) -> list[Phase]:
    competition = viewer.lock_as_organizer()
    slugs = {other.slug for other in list_phases(competition).filter(subtask__in=subtasks)}
    slug = build_unique_slug(rules["title"], "phase", slugs)
    phases = [Phase(subtask=subtask, slug=slug) for subtask in subtasks]
    for phase in phases:
        save_rules(phase, rules)
        viewer.record_action(f"Added the phase {phase}.")
    reorder_phases(competition)
    return phases


@transaction.atomic
def change_rules(
    viewer: Viewer,
    phases: Sequence[Phase],
    rules: Mapping[str, Any],
    confirmed: bool = False,
    *,
    keep_slugs: bool = False,
) -> list[str]:
    """Return the warnings about existing uploads, which require `confirmed`.

    Without `keep_slugs`, the slugs of a draft's phases follow their titles.
    """
    competition = viewer.lock_as_organizer()
    lock_all_phases(competition)
    locked = [phase.lock() for phase in phases]
    is_opening_changed = any("opens" in get_changed_fields(phase, rules) for phase in locked)
    warnings = []
    for phase in locked:
        if not (changes := get_changed_fields(phase, rules)):
            continue
        if phase.published_at and changes.keys() != {"title"}:
            raise Conflict(f"{phase} is published, so its dates and rules stay as they are.")
        summary = "; ".join(
            f"{name} from {format_rule_value(getattr(phase, name))} to {format_rule_value(new)}"
            for name, new in changes.items()
        )
        viewer.record_action(f"Changed {phase}: {summary}.")
        warnings += save_with_warnings(phase, changes)
    if competition.visibility == Visibility.DRAFT and not keep_slugs:
        update_derived_slugs(competition, phases, rules.get("title"))
    if is_opening_changed:
        reorder_phases(competition)
    validate_downloads(competition)
    if warnings and not confirmed:
        raise UnconfirmedChange(" ".join(warnings) + " Confirm the change to make it.")
    return warnings


def update_derived_slugs(competition: Competition, phases: Sequence[Phase], title: str | None) -> None:
    """Derive the slug of `phases` from their new `title`, if it was derived from their previous title.

    Phases with equal slugs form one phase of the schedule, so the slug changes only if all of them have `title`.
    """
    for old_slug in {
        phase.slug for phase in phases if title not in (None, phase.title) and phase.slug == slugify(phase.title)
    }:
        rows = Phase.objects.filter(subtask__competition=competition)
        renamed_rows = rows.filter(slug=old_slug)
        if title and not renamed_rows.exclude(title=title, published_at=None).exists():
            other_slugs = set(rows.exclude(slug=old_slug).values_list("slug", flat=True))
            renamed_rows.update(slug=build_unique_slug(title, old_slug, other_slugs))


def save_with_warnings(phase: Phase, changes: Mapping[str, Any]) -> list[str]:
    """Save `changes`, and return warnings about their effect on existing team uploads."""
    affected = [phase, *list_phases_sharing_test_set(phase)]
    old_visibilities = {other: get_effective_visibility(other) for other in affected if not is_phase_unused(other)}
    save_rules(phase, changes)
    for other in affected:
        other.increment_revision()
    warnings = [
        f"Teams have uploaded to {other}. "
        f"This changes who sees their scores: {ResultVisibility(visibility).label.lower()}."
        for other, old_visibility in old_visibilities.items()
        if (visibility := get_effective_visibility(other)) != old_visibility
    ]
    uploads = phase.submissions.filter(team__isnull=False)
    if ("counts" in changes or changes.get("carry")) and uploads.exists():
        warnings.append(f"Teams have uploaded to {phase}. Different runs may be selected, which may change ranks.")
    too_early = "opens" in changes and uploads.filter(received_at__lt=phase.opens, carried_from=None).exists()
    too_late = changes.get("closes") and uploads.filter(received_at__gt=phase.closes).exists()
    if too_early or too_late:
        warnings.append(f"Some uploads to {phase} were made outside the new dates. They will still count.")
    return warnings


def save_rules(phase: Phase, rules: Mapping[str, Any]) -> None:
    opens = rules.get("opens", phase.opens)
    if opens is None or ((closes := rules.get("closes", phase.closes)) and closes <= opens):
        with assign_errors_to_field("closes"):
            raise UserError("A phase must open before it closes.")
    if "title" in rules:
        other_titles = [other.title for other in phase.subtask.phases.all() if other != phase]
        validate_unique_title(rules["title"], other_titles, "phase")
    save_fields(phase, **rules)


def format_rule_value(value: object) -> str:
    if isinstance(value, datetime):
        return format_utc(value)
    return "none" if value is None else str(value)


def reorder_phases(competition: Competition) -> None:
    """Order phases by opening time. Equal slugs get equal positions, because all subtasks share one schedule."""
    lock_all_phases(competition)
    phases = Phase.objects.filter(subtask__competition=competition)
    slug_rows = phases.values("slug").annotate(start=Min("opens"), first_pk=Min("pk")).order_by("start", "first_pk")
    for position, row in enumerate(slug_rows):
        phases.filter(slug=row["slug"]).exclude(position=position).update(position=position)


@transaction.atomic
def delete_phase(viewer: Viewer, phase: Phase) -> None:
    viewer.lock_as_organizer()
    for related in list_phases_sharing_test_set(phase):
        if not is_phase_unused(related) and get_effective_visibility(related) != related.results:
            raise Conflict(f"Deleting {phase} could reveal the hidden scores of {related}, which has the same gold.")
    delete_unused_phase(phase)
    viewer.record_action(f"Deleted the phase {phase}.")


def delete_unused_phase(phase: Phase) -> None:
    """Also deletes the organizers' trial runs."""
    phase = phase.lock()
    if not is_phase_unused(phase):
        raise Conflict(f"{phase} has teams' uploads or published results, so it cannot be deleted.")
    phase.submissions.all().delete()
    phase.delete()
    if phase.code:  # otherwise its hidden input would never be deleted
        phase.code.delete()


def add_downloads(
    viewer: Viewer, phase: Phase, uploads: Sequence[File[Any]], confirmations: Collection[Confirmation] = ()
) -> BackgroundJob:
    """Each upload replaces the download with the same name, after a worker has scanned it for secret gold."""
    viewer.require_organizer()
    files = [store_data_upload(upload).pk for upload in uploads]
    return start_setup_job(viewer, "setup.add_downloads", phase=phase.pk, files=files, confirmations=[*confirmations])


@transaction.atomic
def confirm_download(viewer: Viewer, phase: Phase, pk: int, confirmations: Collection[Confirmation]) -> Download:
    """A withheld download is released if no finding remains."""
    competition = viewer.lock_as_organizer()
    download = get_object_or_404(phase.downloads, pk=pk)
    confirm_findings(download, confirmations, viewer.account)
    validate_downloads(competition)
    phase.increment_revision()
    download.refresh_from_db()
    return download


@transaction.atomic
def remove_download(viewer: Viewer, download: Download) -> None:
    viewer.require_organizer()
    download.delete()
    download.phase.increment_revision()
    viewer.record_action(f"Removed the download {download} from {download.phase}.")


def set_test_text(viewer: Viewer, phase: Phase, upload: File[Any]) -> BackgroundJob:
    viewer.require_organizer()
    return start_setup_job(viewer, "setup.set_test_text", phase=phase.pk, file=store_upload(upload).pk)


def remove_test_text(viewer: Viewer, phase: Phase) -> None:
    save_test_text(viewer, phase, None)


@transaction.atomic
def save_test_text(viewer: Viewer, phase: Phase, text: StoredFile | None) -> None:
    """A worker has validated `text`, and has scanned the downloads for it."""
    viewer.require_organizer()
    if save_fields(phase, test_text=text):
        phase.increment_revision()
        viewer.record_action(
            f"Set the test text of {phase} to {text}." if text else f"Removed the test text of {phase}."
        )
