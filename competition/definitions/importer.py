"""Creates a competition from a competition folder, atomically.

All files are first read and scanned into unsaved rows. One short transaction then saves them, so uploads are not
blocked.
"""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files.base import ContentFile, File
from django.db import transaction

from competition.core.errors import Conflict, ErrorCollector
from competition.definitions.images import build_image_name, find_image, replace_image_references, validate_logo
from competition.definitions.source import SourceFiles
from competition.definitions.tracks import expand_tracks
from competition.evaluation.manual import start_collecting, store_gold_placeholder, validate_manual_columns
from competition.gold.code_input import validate_code_input
from competition.gold.confirmations import confirm_findings
from competition.gold.download_scan import get_gold_source, scan_download
from competition.gold.inspection import fill_derived_fields, read_stored_gold
from competition.gold.texts import validate_test_text, validate_training_data
from competition.models import (
    PAGE_IMAGE_DIRECTORY,
    CodeSetup,
    Competition,
    Download,
    Page,
    PageImage,
    Phase,
    Program,
    SandboxedItemScorer,
    ScoringVersion,
    StoredFile,
    Subtask,
    Track,
    User,
    Visibility,
    delete_stored_file,
    generate_split_seed,
    list_metrics,
    parse_item_ids,
    record_audit_entry,
)
from competition.permissions.code import require_code_allowed
from competition.permissions.gold_visibility import (
    Confirmation,
    ConfirmedFiles,
    Leak,
    find_secret_leaks,
    validate_downloads,
)
from competition.permissions.settings import validate_divisions, validate_domains
from competition.schema import (
    SETTING_KEYS,
    Code,
    CodeOptions,
    Definition,
    ManualScoring,
    Scorer,
    SubtaskDefinition,
    SubtaskPhase,
    TaskDefinition,
)
from scoring import Gold, Label, Task, read_labels
from scoring.errors import InvalidFile, UserError
from scoring.readers.label_matching import merge_labels
from scoring.sandbox import require_sandbox
from scoring.task import LAST_COLUMN
from scoring.task_types import create_task_type, get_task_type

LANGUAGE_TAG = re.compile(r"[a-z]{2,3}([-_][A-Z]\w+)*")


@contextmanager
def prepare_import(
    source: SourceFiles, definition: Definition, slug: str | None = None, confirmed: ConfirmedFiles | None = None
) -> Iterator[Importer]:
    """Yields an importer that has read its files and is ready to `save`. Enter it outside a transaction."""
    importer = Importer(source, definition, slug or definition.slug, confirmed or {})
    try:
        importer.read_files()
        yield importer
    except UserError:  # after any other failure, the sweep erases the unused files
        for file in importer.stored_files.values():
            delete_stored_file(file)
        raise


@contextmanager
def prefix_directory(path: str) -> Iterator[None]:
    """Extend the base name that starts an error message to `path`, since golds of several tracks may share a name."""
    directory, name = posixpath.split(posixpath.normpath(path))
    try:
        yield
    except InvalidFile as error:
        if directory and str(error).startswith(name):
            raise InvalidFile(f"{directory}/{error}", error.reason) from error
        raise


def resolve_primary(task: Task, primary: str) -> str:
    keys = [metric.key for metric in list_metrics(asdict(task))]
    if primary not in ("", *keys):
        raise UserError(f"primary must be one of {', '.join(keys)}, not {primary}.")
    return primary or keys[0]


class Importer:
    def __init__(self, source: SourceFiles, definition: Definition, slug: str, confirmed: ConfirmedFiles) -> None:
        self.source = source
        self.confirmed = confirmed
        self.secret_seed = generate_split_seed()
        self.stored_files: dict[str, StoredFile] = {}
        self.parsed_golds: dict[tuple[str, Task], Gold] = {}  # of the current subtask, by path and resulting task
        fields = definition.model_dump(include=set(SETTING_KEYS))
        self.competition = Competition(slug=slug, **fields)
        validate_domains(self.competition)
        validate_divisions(self.competition)
        self.definition, self.tracks = expand_tracks(self.competition, definition, source)
        self.is_export = self.definition.is_export
        self.rows: list[Page | Track | Subtask | Phase | Program | CodeSetup] = []  # in dependency order
        self.images: dict[str, PageImage] = {}
        self.scorings: list[ScoringVersion] = []
        self.downloads: list[tuple[Download, list[Confirmation]]] = []

    def store_file(self, name: str) -> StoredFile:
        if name not in self.stored_files:
            path, content = self.source.read_or_zip(name)
            self.stored_files[name] = self.store_content(ContentFile(content, name=path))
        return self.stored_files[name]

    def store_large_file(self, name: str) -> StoredFile:
        key = f"{name}/."  # differs from the key of `store_file`, which compresses a directory
        if key not in self.stored_files:
            with self.source.open_large_file(name) as file:
                self.stored_files[key] = self.store_content(file)
        return self.stored_files[key]

    def store_download(self, name: str) -> StoredFile:
        is_large = self.source.get_size(name) > settings.FILE_LIMITS.upload_bytes
        return self.store_large_file(name) if is_large else self.store_file(name)

    def store_content(self, file: File[Any]) -> StoredFile:
        return StoredFile.store_file(file)

    def read_page(self, page_path: str) -> str:
        """Store the page's images, and return its text with references to the stored copies."""

        def store_image(reference: str) -> str:
            if not (path := find_image(self.source, page_path, reference)):
                return reference
            name = build_image_name(self.source, path)
            self.images[name] = PageImage(competition=self.competition, name=name, file=self.store_file(path))
            return f"/{PAGE_IMAGE_DIRECTORY}/{name}"

        return replace_image_references(self.source.read_text(page_path), store_image)

    def read_files(self) -> None:
        definition, competition = self.definition, self.competition
        self.validate_slug()
        competition.logo = self.store_file(definition.logo) if definition.logo else None
        if competition.logo and not self.is_export:
            validate_logo(competition.logo.name, competition.logo.read())
        competition.terms = self.read_page(definition.terms) if definition.terms else ""
        for position, (title, name) in enumerate(definition.pages.items()):
            body = self.read_page(name)
            self.rows.append(Page(competition=competition, title=title, body=body, position=position))
        self.rows += {track.slug: track for track in self.tracks.values()}.values()
        tasks: set[Task] = set()
        with ErrorCollector() as errors:
            for position, section in enumerate(definition.subtasks):
                with errors.collect():
                    subtask = self.create_subtask(section, position)
                    self.create_phases(subtask, section)
                    self.validate_texts(subtask, section)
                    if not section.scorer:
                        tasks.add(subtask.task)
        names = {download.file.name for download, _ in self.downloads}
        for confirmation, confirmed_names in self.confirmed.items():
            if unknown := set(confirmed_names) - names:
                raise UserError(f"{confirmation} names {min(unknown)}, which is not the file name of a download.")
        self.scan_downloads(tasks | {scoring.task for scoring in self.scorings if scoring.has_built_in_scorer})

    @transaction.atomic
    def save(self, owner: User, visibility: Visibility) -> Competition:
        """Save the rows that `read_files` built. Does no file I/O."""
        competition = self.competition
        self.validate_slug()
        competition.visibility = visibility if self.definition.subtasks else Visibility.DRAFT
        self.save_rows(owner)
        leaks = [leak for leak in find_secret_leaks(competition) if not leak.download.is_withheld]
        if blocking_leak := next((leak for leak in leaks if not self.can_withhold(leak)), None):
            raise Conflict(blocking_leak.message)
        Download.objects.filter(pk__in={leak.download.pk for leak in leaks}).update(is_withheld=True)
        validate_downloads(competition)
        return competition

    def save_rows(self, owner: User) -> None:
        for row in (self.competition, *self.rows, *self.images.values()):
            row.save()
        for scoring in self.scorings:
            scoring.save()
            scoring.phase.scoring = scoring
            scoring.phase.save(update_fields=["scoring"])
        self.competition.organizers.add(owner)
        record_audit_entry(self.competition, owner, "Imported the competition.")
        for download, confirmations in self.downloads:
            download.save()
            confirm_findings(download, confirmations, owner)

    def can_withhold(self, leak: Leak) -> bool:
        """Whether to withhold the leaking download rather than fail, because the exporting site may have accepted it.

        A competition folder does not record which phases were published, and a phase without a deadline can be
        published. Release 0.1.0 accepted files that it could not scan.
        """
        if self.is_export:
            return leak.phase.state != "upcoming" or leak.confirmation == Confirmation.UNSEARCHABLE
        return leak.phase.state == "closed"

    def validate_slug(self) -> None:
        slug = self.competition.slug
        try:
            Competition._meta.get_field("slug").clean(slug, None)
        except ValidationError as error:
            raise UserError(error.messages[0]) from error
        if Competition.objects.filter(slug=slug).exists():
            raise Conflict(f"There is already a competition with the slug {slug}. Choose another slug.")

    def get_built_in_scorings(self, subtask_slug: str) -> list[ScoringVersion]:
        built_in = (scoring for scoring in self.scorings if scoring.has_built_in_scorer)
        return [scoring for scoring in built_in if scoring.phase.subtask.slug == subtask_slug]

    def list_related_versions(self, subtask_slug: str) -> list[ScoringVersion]:
        """Return the versions that the subtask's golds and downloads are compared with, oldest first."""
        return self.get_built_in_scorings(subtask_slug)

    def scan_downloads(self, tasks: set[Task]) -> None:
        @cache  # several phases may share a file
        def scan_file(file: StoredFile, subtask_slug: str) -> list[str]:
            return scan_download(file, tasks, set(map(get_gold_source, self.list_related_versions(subtask_slug))))

        for download, _ in self.downloads:
            download.fingerprints = scan_file(download.file, download.phase.subtask.slug)

    def create_subtask(self, section: SubtaskDefinition, position: int) -> Subtask:
        self.parsed_golds.clear()
        subtask = Subtask(
            competition=self.competition,
            track=self.tracks.get(section.slug),
            title=section.title or section.slug.capitalize(),
            train_text=self.store_file(section.train.text) if section.train else None,
            train_labels=self.store_file(section.train.labels) if section.train else None,
            position=position,
            **section.model_dump(include={"slug", "language", "file", "primary"}),
        )
        golds = [phase.gold for phase in section.phases.values() if phase.gold and not (section.scorer or phase.task)]
        if section.item_scorer and not golds:
            golds = [phase.gold for phase in section.phases.values() if phase.gold]
        subtask.task = self.build_task(section, golds, section.language)
        if not section.scorer:
            subtask.primary = resolve_primary(subtask.task, section.primary)
        self.rows.append(subtask)
        return subtask

    def build_task(self, section: TaskDefinition, gold_paths: list[str], language: str) -> Task:
        if section.item_scorer:
            return self.build_item_scorer_task(section, section.item_scorer, gold_paths)
        task_type, options = get_task_type(section.type), section.options
        # An export states its options. In a pair such as en-zh, the gold's language is unknown.
        if "language" in asdict(task_type.options_model()) and not self.is_export:
            options = {"language": language if LANGUAGE_TAG.fullmatch(language) else ""} | options
        options = task_type.normalize_options(options)
        columns = section.id_column, section.value_column, tuple(section.value_columns)
        task = Task(section.type, (), tuple(section.average_over), *columns, tuple(section.metrics), options)
        task = replace(task, slice_columns=tuple(section.slice_columns))
        create_task_type(task)  # validates the settings even if there is no gold yet
        if section.labels:
            try:
                return replace(task, labels=read_labels(self.source.read_bytes(section.labels), settings.FILE_LIMITS))
            except InvalidFile as error:
                raise UserError(f"{section.labels}: {error}") from error
        # Merge the labels of all phases, so that no message reveals which labels one gold file contains.
        golds = []
        with ErrorCollector() as errors:
            for path in gold_paths:
                with errors.collect(), prefix_directory(path):
                    file, gold_task = self.store_file(path), self.adapt_task(path, task)
                    golds.append(read_stored_gold(file, gold_task, allow_ambiguous=self.is_export))
                    self.parsed_golds[path, golds[-1].task] = golds[-1]
        labels: tuple[Label, ...] = ()
        for gold in golds:
            labels = merge_labels(labels, gold.task.labels)
        if any(gold.schema.column_names for gold in golds):  # 0/1 vectors follow the order of the gold's columns
            return replace(task, labels=labels)
        return replace(task, labels=task_type.sort_labels(labels))

    def build_item_scorer_task(self, section: TaskDefinition, path: str, gold_paths: list[str]) -> Task:
        """Runs the scorer on the first gold, to find its score names."""
        if unused := section.model_fields_set & {"labels", "average_over", "value_columns", "options"}:
            raise UserError(f"{min(unused)} has no effect with an item scorer.")
        if not gold_paths:
            raise UserError(f"{path}: A subtask with an item scorer needs a gold in at least one phase.")
        scorer = SandboxedItemScorer.parse_file(path, self.source.read_bytes(path))
        task = Task(
            **section.model_dump(include={"id_column", "value_column", "slice_columns", "metrics"}), item_scorer=scorer
        )
        with prefix_directory(gold_paths[0]):
            return read_stored_gold(self.store_file(gold_paths[0]), task).task

    def create_phases(self, subtask: Subtask, section: SubtaskDefinition) -> None:
        schedule = [phase.slug for phase in self.definition.phases]
        for slug, rules in self.definition.resolve_phases(section).items():
            phase = Phase(
                subtask=subtask,
                slug=slug,
                title=rules.title or slug.capitalize(),
                total_limit=rules.limit.total,
                daily_limit=rules.limit.daily,
                test_text=self.store_file(rules.test_text) if rules.test_text else None,
                position=schedule.index(slug),
                **rules.model_dump(include={"opens", "closes", "results", "counts", "carry"}),
            )
            scoring = self.create_scoring(phase, rules.gold, rules, section) if rules.gold else None
            if rules.manual and rules.manual.columns:
                scoring = self.add_manual_columns(phase, rules.manual, scoring)
            if rules.code:
                phase.code = self.create_code_setup(rules.code, scoring)
            self.rows.append(phase)
            self.scorings += [scoring] if scoring else []
            sample_input = rules.code.sample_input if rules.code else None
            for path in filter(None, dict.fromkeys([*rules.downloads, sample_input])):
                download = Download(phase=phase, file=self.store_download(path), is_withheld=path in rules.withheld)
                download.is_sample_input = path == sample_input
                confirmations = [
                    kind
                    for kind in Confirmation
                    if path in getattr(rules, kind) or download.file.name in self.confirmed.get(kind, ())
                ]
                self.downloads.append((download, confirmations))

    def validate_texts(self, subtask: Subtask, section: SubtaskDefinition) -> None:
        """An export is exempt, since its site may have accepted texts that do not fit."""
        if self.is_export or section.scorer:
            return
        if subtask.train_text and subtask.train_labels:
            validate_training_data(subtask.train_text, subtask.train_labels, subtask.task)
        golds = {(self.stored_files[path], task): gold for (path, task), gold in self.parsed_golds.items()}
        for scoring in self.get_built_in_scorings(subtask.slug):
            if scoring.phase.test_text:
                validate_test_text(scoring.phase.test_text, scoring, golds.get((scoring.gold, scoring.task)))

    def adapt_task(self, gold_path: str, task: Task) -> Task:
        """Infer the task that an exported gold file was scored with, which release 0.1.0 did not record.

        That release read the last of several candidate columns, and exported only a subtask's latest label list.
        """
        if not self.is_export:
            return task
        last_column = task if task.value_column or task.value_columns else replace(task, value_column=LAST_COLUMN)
        for candidate in (task, last_column, replace(last_column, labels=(), average_over=())):
            allow_ambiguous = candidate is not task or bool(task.value_column)
            with suppress(InvalidFile):
                read_stored_gold(self.store_file(gold_path), candidate, allow_ambiguous=allow_ambiguous)
                return candidate
        return task

    def create_scoring(
        self, phase: Phase, gold: str, rules: SubtaskPhase, section: SubtaskDefinition
    ) -> ScoringVersion:
        subtask, private = phase.subtask, rules.private
        task = self.build_task(rules.task, [gold], section.language) if rules.task else subtask.task
        task_fields = asdict(task if section.scorer else self.adapt_task(gold, task))
        primary = rules.primary or subtask.primary
        if not section.scorer:
            resolve_primary(task, primary)
        scoring = ScoringVersion(phase=phase, gold=self.store_file(gold), task_fields=task_fields, primary=primary)
        if scorer := rules.scorer or section.scorer:
            scoring.program = self.create_program(scorer)
            scoring.columns = [column.model_dump() for column in section.columns]
        if rules.excluded_items:
            scoring.excluded_items = parse_item_ids(self.source.read_text(rules.excluded_items))
        if private and private.file:
            scoring.private_file = self.store_file(private.file)
        elif private:
            scoring.private_share = private.share
            scoring.private_seed = self.secret_seed if private.seed is None else private.seed
        with prefix_directory(gold):
            versions, parsed_gold = (
                self.list_related_versions(subtask.slug),
                self.parsed_golds.get((gold, scoring.task)),
            )
            fill_derived_fields(scoring, versions, allow_ambiguous=self.is_export, gold=parsed_gold)
        return scoring

    def add_manual_columns(self, phase: Phase, manual: ManualScoring, scoring: ScoringVersion | None) -> ScoringVersion:
        if scoring is None:
            self.stored_files[""] = self.stored_files.get("") or store_gold_placeholder()
            scoring = start_collecting(phase, self.stored_files[""])
        phase.manual_columns, phase.manual_primary = validate_manual_columns(manual, scoring)
        return scoring

    def create_code_setup(self, code: Code, scoring: ScoringVersion | None) -> CodeSetup:
        require_code_allowed(self.competition.slug, code.environment)
        if code.sample_input and posixpath.normpath(code.sample_input) == posixpath.normpath(code.input):
            raise UserError(f"sample_input is public, so it cannot be the hidden input {code.input}.")
        setup = CodeSetup(
            input=self.store_large_file(code.input), **code.model_dump(include={"protocol", *CodeOptions.model_fields})
        )
        setup.ingestion_program = self.store_file(code.ingestion_program) if code.ingestion_program else None
        validate_code_input(setup.input, scoring)
        self.rows.append(setup)
        return setup

    def create_program(self, scorer: Scorer) -> Program:
        require_sandbox()
        program = Program(archive=self.store_file(scorer.program), **scorer.model_dump(exclude={"program"}))
        self.rows.append(program)
        return program
