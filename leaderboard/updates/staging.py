"""Reads a competition folder into a staged competition, which exists only inside the transaction of an update."""

import uuid
from typing import Any

from django.core.files import File

from competition.core.errors import Conflict
from competition.definitions.exporter import export_competition
from competition.definitions.importer import Importer
from competition.definitions.source import SourceFiles
from competition.gold.inspection import get_inspected_versions, validate_excluded_rows
from competition.models import (
    CodeSetup,
    Competition,
    Phase,
    Program,
    Registration,
    ScoringVersion,
    StoredFile,
    User,
    list_phases,
)
from competition.models.files import compute_sha256, get_stored_name
from competition.permissions.gold_visibility import ConfirmedFiles
from competition.schema import Definition, SubtaskDefinition, SubtaskPhase
from competition.setup.workers import list_tasks
from scoring import Task


class StagingImporter(Importer):
    """Reuses the files and the split seeds of `target`, and compares golds and downloads with its earlier golds too."""

    def __init__(
        self, target: Competition, source: SourceFiles, definition: Definition, confirmed: ConfirmedFiles
    ) -> None:
        super().__init__(source, definition, target.slug, confirmed)
        if "members_only" not in definition.model_fields_set and (
            {target.registration, definition.registration} == {Registration.INVITATION}
        ):  # the default applies only to a competition that becomes invitation-only
            self.competition.members_only = target.members_only
        self.target, self.default_seed = target, self.secret_seed
        self.target_inputs = get_scan_inputs(target)
        self.target_phases = {(phase.subtask.slug, phase.slug): phase for phase in list_phases(target)}
        self.target_versions = {
            subtask.slug: list(get_inspected_versions(subtask)) for subtask in target.subtasks.all()
        }
        files = (file for file in export_competition(target).values() if isinstance(file, StoredFile))
        self.files_by_digest = {(file.name, file.sha256): file for file in files}
        self.new_files: list[StoredFile] = []

    def validate_slug(self) -> None:
        """The slug is that of `target` until `stage_competition` replaces it."""

    def store_content(self, file: File[Any]) -> StoredFile:
        digest = get_stored_name(file), compute_sha256(file)
        if digest not in self.files_by_digest:
            self.files_by_digest[digest] = super().store_content(file)
            self.new_files.append(self.files_by_digest[digest])
        return self.files_by_digest[digest]

    def list_related_versions(self, subtask_slug: str) -> list[ScoringVersion]:
        return self.target_versions.get(subtask_slug, []) + super().list_related_versions(subtask_slug)

    def scan_downloads(self, tasks: set[Task]) -> None:
        super().scan_downloads(tasks | list_tasks(self.target))

    def create_scoring(
        self, phase: Phase, gold: str, rules: SubtaskPhase, section: SubtaskDefinition
    ) -> ScoringVersion:
        self.secret_seed = self.find_split_seed(section.slug, phase.slug)
        scoring = super().create_scoring(phase, gold, rules, section)
        if target_phase := self.target_phases.get((section.slug, phase.slug)):
            validate_excluded_rows(target_phase.scoring, scoring)
        return scoring

    def find_split_seed(self, subtask_slug: str, phase_slug: str) -> int:
        """Return the phase's seed, or else the subtask's, so that a definition without a seed keeps its split."""
        versions = ScoringVersion.objects.filter(
            phase__subtask__competition=self.target, phase__subtask__slug=subtask_slug, private_seed__isnull=False
        ).select_related("phase")
        by_priority = sorted(
            versions, key=lambda row: (row.phase.slug != phase_slug, row.phase.scoring_id != row.pk, -row.pk)
        )
        return next((row.private_seed for row in by_priority if row.private_seed is not None), self.default_seed)

    def stage_competition(self, owner: User) -> Competition:
        """Call under the lock of `target`."""
        if get_scan_inputs(self.target) != self.target_inputs:
            raise Conflict("A gold of the competition changed while the folder was read. Start the update again.")
        self.competition.slug = uuid.uuid4().hex
        self.save_rows(owner)
        return self.competition

    def delete_staged_competition(self) -> None:
        """Rows that were moved to `target` remain."""
        self.competition.delete()
        CodeSetup.objects.filter(
            pk__in=[row.pk for row in self.rows if isinstance(row, CodeSetup)], phase=None
        ).delete()
        programs = Program.objects.filter(pk__in=[row.pk for row in self.rows if isinstance(row, Program)])
        programs.exclude(pk__in=ScoringVersion.objects.exclude(program=None).values("program")).delete()


def get_scan_inputs(competition: Competition) -> set[tuple[int, int | None]]:
    versions = ScoringVersion.objects.filter(phase__subtask__competition=competition)
    return set(versions.values_list("pk", "phase__test_text"))
