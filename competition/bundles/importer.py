"""Imports a competition folder or a bundle. It reads gold, so the web process must not call it."""

from collections.abc import Callable
from datetime import UTC
from pathlib import Path

from django.db import transaction

from competition.bundles import codabench, codalab
from competition.bundles.conversion import ImportReport
from competition.core.safe_yaml import find_duplicate_keys, load_yaml
from competition.core.text import build_unique_slug
from competition.core.validation import validate_model
from competition.definitions.importer import prepare_import
from competition.definitions.source import SourceFiles, open_directory_or_archive, open_zip
from competition.evaluation.program_runner import get_program_limits
from competition.gold.confirmations import find_leaks
from competition.models import Competition, Phase, User, Visibility, list_phases
from competition.permissions.gold_visibility import (
    ConfirmedFiles,
    VersionIndex,
    get_effective_visibility,
    list_scoring_versions,
)
from competition.schema import DEFINITION_FILE_NAME, Definition, parse_definition
from scoring.errors import UserError

BUNDLE_FILE_NAME = "competition.yaml"


def import_source(
    source: Path | bytes | SourceFiles,
    *,
    owner: User,
    slug: str | None = None,
    visibility: Visibility = Visibility.PUBLIC,
    confirmed: ConfirmedFiles | None = None,
    before_commit: Callable[[Competition, ImportReport], None] | None = None,
) -> tuple[Competition, ImportReport]:
    """Call outside a transaction. `before_commit` runs inside the transaction that saves the competition."""
    if isinstance(source, Path):
        with open_directory_or_archive(source) as files:
            return import_source(
                files, owner=owner, slug=slug, visibility=visibility, confirmed=confirmed, before_commit=before_commit
            )
    files = open_zip(source) if isinstance(source, bytes) else source
    name = find_definition_file(files)
    files = files.get_directory_containing(name)
    if name == DEFINITION_FILE_NAME:
        definition, report = parse_definition(files.read_bytes(name)), ImportReport("Tallyboard folder")
    else:
        definition, report = convert_bundle(files, name)
    with prepare_import(files, definition, slug, confirmed) as importer, transaction.atomic():
        competition = importer.save(owner, visibility)
        describe_competition(competition, report)
        if before_commit:
            before_commit(competition, report)
    return competition, report


def find_definition_file(files: SourceFiles) -> str:
    """Return the definition file's name. As on CodaLab, a single top-level YAML file may have any name."""
    yaml_names = [name for name in files.entries if name.endswith(".yaml") and "/" not in name]
    only_yaml_name = yaml_names[0] if len(yaml_names) == 1 else None
    if not (path := files.find_shallowest(DEFINITION_FILE_NAME, BUNDLE_FILE_NAME) or only_yaml_name):
        raise UserError(
            "This is not a competition: expected a zip or directory that contains "
            f"{DEFINITION_FILE_NAME} or {BUNDLE_FILE_NAME}."
        )
    name, depth = path.rpartition("/")[2], path.count("/")
    paths = sorted(entry for entry in files.entries if entry.endswith(f"/{name}") and entry.count("/") == depth)
    if len(paths) > 1:
        raise UserError(f"Found several competitions, such as {paths[0]} and {paths[1]}. Import one at a time.")
    return name


def convert_bundle(files: SourceFiles, name: str) -> tuple[Definition, ImportReport]:
    content = files.read_bytes(name)
    data = load_yaml(content, name)
    converter: codabench.CodabenchConverter | codalab.CodalabConverter
    match str(data.get("version") or 1) if isinstance(data, dict) else "1":
        case "2" | "2.0":
            converter = codabench.CodabenchConverter(files, validate_model(codabench.Bundle, data, name))
        case "1" | "1.0" | "1.5":
            converter = codalab.CodalabConverter(files, validate_model(codalab.Bundle, data, name))
        case version:
            raise UserError(f"{name} has version {version[:20]}. Only 1.5 (CodaLab) and 2 (Codabench) can be imported.")
    duplicate_keys = find_duplicate_keys(content)
    converter.report.ignored += [f"{key}: the key is repeated later in the file" for key in duplicate_keys]
    fields = converter.build_definition()
    slug = build_unique_slug(fields["title"], "competition", set(Competition.objects.values_list("slug", flat=True)))
    return validate_model(Definition, {"format": 1, "slug": slug} | fields, f"{name}, once converted"), converter.report


def describe_competition(competition: Competition, report: ImportReport) -> None:
    """Add to `report` from the saved rows, so that it describes the effective configuration."""
    extras = [name for name, value in (("terms", competition.terms), ("a logo", competition.logo_id)) if value]
    pages = ", ".join([*map(str, competition.pages.all()), *extras]) or "none"
    report.understood.append(f"{competition}. {competition.get_registration_display()}. Pages: {pages}.")
    columns, index = "", VersionIndex(list_scoring_versions(competition.pk))
    for phase in list_phases(competition).prefetch_related("downloads__file"):
        if phase.scoring and columns != (columns := describe_columns(phase)):
            report.understood.append(f"{phase.subtask} is ranked by {columns}.")
        report.understood.append(describe_phase(phase))
        if (visibility := get_effective_visibility(phase, index)) != phase.results:
            report.changed.append(
                f"{phase} shares its gold with a phase that shows less. "
                f"Until that is published: {visibility.label.lower()}."
            )
    leaks = find_leaks(competition)
    withheld = [leak for leak in leaks if leak.download.is_withheld]
    report.changed += dict.fromkeys(f"{leak.download} is withheld from teams. {leak.message}" for leak in withheld)
    report.understood += dict.fromkeys(f"Warning: {leak.message}" for leak in leaks if not leak.download.is_withheld)


def describe_columns(phase: Phase) -> str:
    first, *rest = (
        f"{metric.title} ({'lower' if metric.lower_is_better else 'higher'} is better)"
        for metric in phase.board_metrics
    )
    return f"{first}, and also shows {', '.join(rest)}" if rest else first


def describe_phase(phase: Phase) -> str:
    times = [f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" for time in (phase.opens, phase.closes) if time]
    period_limits = {"in all": phase.total_limit, "a day": phase.daily_limit}
    limits = [f"{limit} {period}" for period, limit in period_limits.items() if limit is not None]
    program = phase.scoring.program if phase.scoring else None
    sentences = [
        f"{phase}: from {' to '.join(times)} ({phase.state})",
        phase.get_results_display(),
        phase.get_counts_display(),
        f"Uploads: {', '.join(limits) or 'no limit'}" if phase.scoring else "It has no gold, so it takes no uploads",
        phase.carry and "Entries are carried in from the phase before",
        phase.code and f"It runs uploaded code on {phase.code.input}, within {phase.code.seconds} s",
        program and f"Scored by {' and '.join(program.command)}, within {get_program_limits(program).seconds:g} s",
        f"Downloads: {', '.join(map(str, phase.downloads.all())) or 'none'}",
    ]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)
