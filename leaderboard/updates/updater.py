"""Applies the differences between a competition and its staged folder, through the setup services.

A preview does the same in a transaction that is rolled back, so it reports every refusal of a service.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from competition.core.errors import Conflict, ErrorCollector
from competition.definitions.source import SourceFiles
from competition.evaluation.versions import get_latest_version, is_phase_unused, propose_correction
from competition.gold.confirmations import confirm_findings
from competition.models import (
    Competition,
    Correction,
    Download,
    Phase,
    ScoringVersion,
    Subtask,
    delete_stored_file,
    list_phases,
)
from competition.permissions.gold_visibility import Confirmation, ConfirmedFiles, validate_downloads
from competition.permissions.viewer import Viewer
from competition.schema import (
    DEFINITION_FILE_NAME,
    SETTING_KEYS,
    CodeOptions,
    ManualScoring,
    Question,
    parse_definition,
)
from competition.setup.services import code, competitions, phases, subtasks, tracks
from competition.teams.services.members import lock_all_phases
from leaderboard.manual_scores.services import set_manual_columns
from leaderboard.updates.changes import (
    COMPETITION,
    INHERITED_KEYS,
    ORDERED_KEYS,
    Change,
    Location,
    build_state,
    describe_changes,
    get_version_changes,
    list_changes,
)
from leaderboard.updates.staging import StagingImporter
from scoring.errors import UserError

DETAIL_KEYS = {*SETTING_KEYS, "logo", "terms"} - {"questions"}
RULE_KEYS = {"title", "opens", "closes", "results", "counts", "carry", "limit"}
SCORING_KEYS = {*INHERITED_KEYS, "gold", "private", "excluded_items"}
# A change of any other key is refused by name.
UPDATABLE_KEYS = {
    "competition": {*DETAIL_KEYS, "questions", *ORDERED_KEYS},
    "page": {"text"},
    "track": {"title", "missing", "language_names"},
    "subtask": {"title", "language", "file", "train", *INHERITED_KEYS},
    "phase": {*RULE_KEYS, *SCORING_KEYS, "test_text", "code", "manual", "downloads", *Confirmation},
}


@dataclass
class UpdateReport:
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_applied: bool = False
    corrections: list[int] = field(default_factory=list)  # their ids, once applied


def update_competition(
    viewer: Viewer,
    source: SourceFiles,
    note: str = "",
    confirmed: ConfirmedFiles | None = None,
    preview: UpdateReport | None = None,
    before_commit: Callable[[UpdateReport], None] | None = None,
) -> UpdateReport:
    """Without `preview`, nothing is changed. With it, the update is applied if it still has the same effects.

    Call outside a transaction. `before_commit` runs inside the transaction of an update that is applied.
    """
    viewer.require_organizer()
    if not source.find_shallowest(DEFINITION_FILE_NAME):
        raise UserError(f"An update needs a competition folder with a {DEFINITION_FILE_NAME}. Start from an export.")
    source = source.get_directory_containing(DEFINITION_FILE_NAME)
    definition = parse_definition(source.read_bytes(DEFINITION_FILE_NAME))
    importer, is_committed = StagingImporter(viewer.competition, source, definition, confirmed or {}), False
    try:
        importer.read_files()
        with transaction.atomic():
            report = Updater(viewer, importer, note).apply_changes()
            if preview and (preview.changes, preview.warnings) != (report.changes, report.warnings):
                raise Conflict("The competition has changed since the preview. Preview the update again.")
            report.is_applied = bool(preview and report.changes)
            if not report.is_applied:
                report.corrections.clear()
                transaction.set_rollback(True)
            elif before_commit:
                before_commit(report)
        is_committed = report.is_applied
    finally:
        for file in () if is_committed else importer.new_files:
            delete_stored_file(file)
    return report


class Updater:
    """Runs in one transaction, and reads no file."""

    def __init__(self, viewer: Viewer, importer: StagingImporter, note: str) -> None:
        self.viewer, self.importer, self.note, self.report = viewer, importer, note, UpdateReport()
        self.competition = viewer.lock_as_organizer()
        lock_all_phases(self.competition)
        self.staged = importer.stage_competition(viewer.account)
        self.phases, self.staged_phases = index_phases(self.competition), index_phases(self.staged)
        self.changes = list_changes(build_state(self.competition), build_state(self.staged))
        self.confirmations: list[tuple[int, list[Confirmation]]] = []  # by download id

    def apply_changes(self) -> UpdateReport:
        if (slug := self.importer.definition.slug) != self.competition.slug:
            self.report.warnings.append(f"The folder has the slug {slug}, and updates {self.competition.slug}.")
        self.skip_proposed_changes()
        if not self.changes:
            return self.report
        self.validate_changes()
        self.report.changes = describe_changes(self.changes)
        # The services validate the downloads, so steps that may remove a leak precede those that may add one.
        self.delete_rows()
        self.update_details()
        self.update_pages()
        self.update_tracks()
        self.update_subtasks()
        new_downloads = self.update_downloads()
        self.update_rules()
        self.add_rows()
        self.add_downloads(new_downloads)
        self.update_inputs()
        self.update_manual_columns()
        self.propose_corrections()
        self.confirm_downloads()
        self.update_positions()
        validate_downloads(self.competition)
        self.importer.delete_staged_competition()
        self.viewer.record_action(f"Updated the competition from a folder. {'. '.join(self.report.changes)}.")
        return self.report

    def find_changes(self, kind: str, keys: Collection[str]) -> dict[Location, list[str]]:
        """Return the changed keys by location, among `keys`."""
        changed_keys = defaultdict(list)
        for change in self.changes:
            if change.location.kind == kind and change.key in keys:
                changed_keys[change.location].append(change.key)
        return changed_keys

    def list_added(self, kind: str) -> list[Location]:
        return [location for location, key, old, _ in self.changes if location.kind == kind and not key and old is None]

    def list_deleted(self, kind: str) -> list[Location]:
        return [location for location, key, _, new in self.changes if location.kind == kind and not key and new is None]

    def skip_proposed_changes(self) -> None:
        """A folder that equals a pending correction does not propose it again."""
        rescored = self.find_changes("phase", SCORING_KEYS)
        pending = Correction.objects.filter(phase__subtask__competition=self.competition, switched_at=None)
        for phase in (correction.phase for correction in pending.select_related("phase__subtask").order_by("pk")):
            location = Location("phase", phase.subtask.slug, phase.slug)
            staged = self.staged_phases[location].scoring if location in rescored else None
            if staged and get_version_changes(get_latest_version(phase), staged):
                self.report.warnings.append(f"The pending correction of {phase} is replaced.")
                continue
            self.report.warnings.append(f"{phase} has a pending correction. Switch to it, or discard it, on the site.")
            if staged:
                self.changes = [row for row in self.changes if row.location != location or row.key not in SCORING_KEYS]

    def validate_changes(self) -> None:
        with ErrorCollector() as errors:
            for change in self.changes:
                with errors.collect():
                    self.validate_change(change)

    def validate_change(self, change: Change) -> None:
        location, key, old, new = change
        if key and key not in UPDATABLE_KEYS[location.kind]:
            raise Conflict(f"The key {key} of {location} cannot be updated. Restore its value in the folder.")
        if key == "gold" and new is None:
            raise Conflict(f"The key gold of {location} cannot be removed. Replace the gold, or delete the phase.")
        if key == "manual":
            self.validate_manual_change(location, new)
        if key == "downloads":
            names = {file.name for file in old} - {file.name for file in new}
            if names and not is_phase_unused(self.phases[location]):
                raise Conflict(
                    f"Teams have used {location}, so an update does not remove its download {min(names)}. "
                    "Keep it in the folder, or remove it on the phase's page first."
                )
        if location.phase and old is None and not key and (track := self.staged_phases[location].subtask.track):
            siblings = list_phases(self.competition).filter(subtask__track__slug=track.slug, slug=location.phase)
            if siblings.exclude(published_at=None).exists():
                raise Conflict(f"{track} has published results in {location.phase}, so {location} cannot be added.")

    def validate_manual_change(self, location: Location, manual: dict[str, Any] | None) -> None:
        if any(change[:3] == (location, "gold", None) for change in self.changes):
            raise Conflict(
                f"The key manual of {location} cannot change in the update that adds its gold. Keep manual as the "
                "export has it, with its primary, and change it in a second update."
            )
        scores = self.phases[location].submissions.values_list("manual_scores", flat=True)
        kept_keys = {column["key"] for column in manual["columns"]} if manual else set()
        if removed_keys := set().union(*scores) - kept_keys:
            raise Conflict(
                f"The manual column {min(removed_keys)} of {location} has scores, so an update does not remove it."
            )

    def delete_rows(self) -> None:
        for location in self.list_deleted("subtask"):
            subtasks.delete_subtask(self.viewer, self.competition.subtasks.get(slug=location.name))
        for location in self.list_deleted("phase"):
            if self.competition.subtasks.filter(slug=location.name).exists():
                phases.delete_phase(self.viewer, self.phases[location])
        for location in self.list_deleted("page"):
            for page in self.competition.pages.filter(title=location.name):
                competitions.delete_page(self.viewer, page)

    def update_details(self) -> None:
        if self.find_changes("competition", ["questions"]):
            competitions.set_questions(self.viewer, [Question(**fields) for fields in self.staged.questions], {})
        if keys := self.find_changes("competition", DETAIL_KEYS).get(COMPETITION):
            keys += ["members_only"] if "registration" in keys else []  # otherwise the service applies its default
            competitions.change_details(self.viewer, **{key: getattr(self.staged, key) for key in keys})

    def update_pages(self) -> None:
        for location in (*self.find_changes("page", ["text"]), *self.list_added("page")):
            page, staged = (row.pages.filter(title=location.name) for row in (self.competition, self.staged))
            competitions.create_or_update_page(self.viewer, page.first(), location.name, staged.get().body)
        new_images = self.staged.page_images.exclude(name__in=self.competition.page_images.values("name"))
        new_images.update(competition=self.competition)

    def update_tracks(self) -> None:
        for location, keys in self.find_changes("track", UPDATABLE_KEYS["track"]).items():
            staged = self.staged.tracks.get(slug=location.name)
            for track in self.competition.tracks.filter(slug=location.name):  # deleted with its last language
                tracks.update_track(self.viewer, track, **{key: getattr(staged, key) for key in keys})

    def update_subtasks(self) -> None:
        for location, keys in self.find_changes("subtask", UPDATABLE_KEYS["subtask"]).items():
            subtask, staged = (row.subtasks.get(slug=location.name) for row in (self.competition, self.staged))
            if {"title", "language", "file"}.intersection(keys):
                subtasks.update_subtask(self.viewer, subtask, staged.title, staged.language, staged.file)
            if "train" in keys:
                subtasks.save_training_data(self.viewer, subtask, staged.train_text, staged.train_labels)
            if set(INHERITED_KEYS).intersection(keys):  # it has no gold, so there is nothing to correct
                Subtask.objects.filter(pk=subtask.pk).update(task_fields=staged.task_fields, primary=staged.primary)
                self.viewer.record_action(f"Changed the scoring of {subtask}.")

    def update_downloads(self) -> list[tuple[Download, list[Confirmation]]]:
        """Remove downloads, and give the others the findings of the new scan. Return the staged ones to add."""
        rows = Download.objects.filter(phase__subtask__competition=self.competition)
        existing = {get_download_key(row): row for row in rows.select_related("file", "phase__subtask")}
        staged_keys = {get_download_key(download) for download, _ in self.importer.downloads}
        for key in sorted(existing.keys() - staged_keys):
            phases.remove_download(self.viewer, existing[key])
        new_confirmations = {
            (change.location, *file, change.key)
            for change in self.changes
            if change.key in Confirmation
            for file in change.new
        }
        new_downloads = []
        for staged, confirmations in self.importer.downloads:
            if (download := existing.get(key := get_download_key(staged))) is None:
                new_downloads.append((staged, confirmations))
                continue
            download.fingerprints = sorted({*download.fingerprints, *staged.fingerprints})
            download.is_withheld |= staged.is_withheld
            download.save(update_fields=["fingerprints", "is_withheld"])
            # An earlier confirmation does not extend to a new gold, unless the update's options repeat it.
            kinds = [
                kind
                for kind in confirmations
                if (*key, kind) in new_confirmations or download.file.name in self.importer.confirmed.get(kind, ())
            ]
            self.confirmations += [(download.pk, kinds)] if kinds else []
        self.confirm_downloads()
        return new_downloads

    def confirm_downloads(self) -> None:
        for pk, confirmations in self.confirmations:
            confirm_findings(Download.objects.get(pk=pk), confirmations, self.viewer.account)

    def update_rules(self) -> None:
        groups = defaultdict(list)  # phases with equal rules, such as a track's, take one call
        for location in self.find_changes("phase", RULE_KEYS):
            groups[tuple(phases.get_phase_rules(self.staged_phases[location]).items())].append(self.phases[location])
        for rules, group in groups.items():
            self.report.warnings += phases.change_rules(self.viewer, group, dict(rules), True, keep_slugs=True)

    def add_rows(self) -> None:
        """Move new tracks, subtasks and phases out of the staged competition, with all rows that belong to them."""
        new_subtasks = [self.staged.subtasks.get(slug=location.name) for location in self.list_added("subtask")]
        for subtask in new_subtasks:
            if (track := subtask.track) and not self.competition.tracks.filter(slug=track.slug).exists():
                self.staged.tracks.filter(pk=track.pk).update(competition=self.competition)
                self.viewer.record_action(f"Added the track {track}.")
            subtask.track = track and self.competition.tracks.get(slug=track.slug)
            subtask.competition = self.competition
            subtask.save(update_fields=["competition", "track"])
            self.viewer.record_action(f"Added the subtask {subtask}.")
        for location in self.list_added("phase"):
            phase = self.phases[location] = self.staged_phases[location]
            phase.subtask = self.competition.subtasks.get(slug=location.name)
            phase.save(update_fields=["subtask"])
            self.viewer.record_action(f"Added the phase {phase}.")

    def add_downloads(self, downloads: list[tuple[Download, list[Confirmation]]]) -> None:
        for download, confirmations in downloads:
            phase = self.phases[get_download_key(download)[0]]
            Download.objects.filter(pk=download.pk).update(phase=phase, confirmed_findings=[])
            self.confirmations += [(download.pk, confirmations)] if confirmations else []
            phase.increment_revision()
            self.viewer.record_action(f"Added the download {download} to {phase}.")

    def update_inputs(self) -> None:
        for location in self.find_changes("phase", ["test_text"]):
            phases.save_test_text(self.viewer, self.phases[location], self.staged_phases[location].test_text)
        for location, _, old, new in (change for change in self.changes if change.key == "code"):
            phase, setup = self.phases[location], self.staged_phases[location].code
            if setup is None:
                code.remove_code_setup(self.viewer, phase)
                continue
            fixed_keys = ("input", "protocol", "ingestion_program")  # the service refuses these once teams have runs
            input_file = setup.input if not old or any(old[key] != new[key] for key in fixed_keys) else None
            options = {
                key: getattr(setup, key) for key in (*CodeOptions.model_fields, "protocol", "ingestion_program_id")
            }
            samples = phase.downloads.filter(file__sha256=new["sample_input"] and new["sample_input"].sha256)
            code.save_code_setup(self.viewer, phase, options, input_file, samples.values_list("pk", flat=True).first())

    def update_manual_columns(self) -> None:
        for location, _, _, manual in (change for change in self.changes if change.key == "manual"):
            set_manual_columns(self.viewer, self.phases[location], ManualScoring(**manual or {}), self.note)

    def propose_corrections(self) -> None:
        for location in self.find_changes("phase", SCORING_KEYS):
            phase, staged = self.phases[location], self.staged_phases[location].scoring
            assert staged
            changes = get_version_changes(get_latest_version(phase), staged)
            correction = propose_correction(self.viewer, phase, self.note, **changes)
            # With these, downloads and phases are checked against the new gold before a worker has read it.
            draft = ScoringVersion.objects.filter(pk=correction.scoring_id)
            draft.update(part_fingerprints=staged.part_fingerprints, test_set=staged.test_set)
            self.report.corrections.append(correction.pk)
            if not correction.switch_when_ready:
                self.report.warnings.append(
                    f"{phase} gets a correction. Its scores stay until you preview it and switch to it on the site."
                )

    def update_positions(self) -> None:
        for position, title in enumerate(self.importer.definition.pages):
            self.competition.pages.filter(title=title).update(position=position)
        for name in ("tracks", "subtasks"):
            for position, section in enumerate(getattr(self.importer.definition, name)):
                getattr(self.competition, name).filter(slug=section.slug).update(position=position)
        for position, scheduled in enumerate(self.importer.definition.phases):
            Phase.objects.filter(subtask__competition=self.competition, slug=scheduled.slug).update(position=position)


def index_phases(competition: Competition) -> dict[Location, Phase]:
    return {Location("phase", phase.subtask.slug, phase.slug): phase for phase in list_phases(competition)}


def get_download_key(download: Download) -> tuple[Location, str, str]:
    return Location("phase", download.phase.subtask.slug, download.phase.slug), download.file.name, download.file.sha256
