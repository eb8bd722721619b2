"""The schema and converter for CodaLab bundles (version 1.5), with CodaLab's semantics, not Codabench's."""

import posixpath
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from competition.bundles.conversion import GOLD_EXPOSURE_MESSAGE, BundleConverter, Fields, build_code_required_error
from competition.bundles.parsing import BundleSection, LenientTimestamp
from competition.core.text import build_unique_slug
from competition.definitions.source import SourceFiles, open_zip
from competition.evaluation.code_detection import METADATA_NAMES
from competition.gold.fingerprints import get_organizer_limits
from scoring.errors import UserError

OPERATIONS = {"Avg": "mean_rank", "MRR": "mean_reciprocal_rank"}
FIRST_PAGES = ("overview", "evaluation", "data")


def split_on_commas(value: object) -> object:
    return value if isinstance(value, list) else [part.strip() for part in str(value).split(",") if part.strip()]


class Link(BundleSection):
    name: str = ""
    url: str = ""
    description: str = ""


class Phase(BundleSection):
    phasenumber: int
    label: str = ""
    description: str = ""
    start_date: LenientTimestamp
    phase_never_ends: bool = False
    max_submissions: int = 100
    max_submissions_per_day: int = 999
    is_scoring_only: bool = True
    ingestion_program: str | None = None
    ingestion_program_only_during_scoring: bool = False
    is_parallel_parent: bool = False
    parent_phasenumber: int | None = None
    scoring_program: str | None = None
    reference_data: str | None = None
    input_data: str | None = None
    starting_kit: str | None = None
    public_data: str | None = None
    datasets: dict[str, Link] = {}
    leaderboard_management_mode: str = "default"
    force_best_submission_to_leaderboard: bool = False
    auto_migration: bool = False
    execution_time_limit: int = 300
    hide_output: bool = False

    @property
    def title(self) -> str:
        return self.label or f"Phase {self.phasenumber}"

    @property
    def runs_code(self) -> bool:
        """As on Codabench, an ingestion program overrides `is_scoring_only`."""
        return bool(self.ingestion_program) or not self.is_scoring_only


class Table(BundleSection):
    label: str
    rank: int = 1


class Computed(BundleSection):
    operation: str
    fields: Annotated[list[str], BeforeValidator(split_on_commas)]
    weights: Annotated[list[float], BeforeValidator(split_on_commas)] = []


class Column(BundleSection):
    leaderboard: dict[str, Any] = {}  # a `Table`; only its label is used
    label: str = ""
    rank: int | None = None
    sort: Literal["asc", "desc"] = "desc"
    numeric_format: int = 2
    selection_default: int = 0
    hidden: bool = False
    computed: Computed | None = None


class Leaderboard(BundleSection):
    leaderboards: dict[str, Table] = {}
    columns: dict[str, Column] = Field(min_length=1, max_length=200)


class Bundle(BundleSection):
    version: str = "1.5"
    title: str = ""
    description: str = ""
    image: str | None = None
    html: dict[str, str] = Field(max_length=100)
    phases: dict[str, Phase] = Field(min_length=1, max_length=100)
    leaderboard: Leaderboard
    end_date: LenientTimestamp | None = None
    has_registration: bool = False
    competition_docker_image: str = ""
    force_submission_to_leaderboard: bool = False
    enable_detailed_results: bool = False


class CodalabConverter(BundleConverter):
    def __init__(self, source: SourceFiles, bundle: Bundle) -> None:
        super().__init__(source, "CodaLab bundle", bundle)
        self.bundle = bundle
        self.phases = sorted(bundle.phases.values(), key=lambda phase: phase.phasenumber)

    def build_definition(self) -> Fields:
        self.validate_no_parent_phases()
        bundle, (scores, ranking_is_hidden) = self.bundle, self.convert_leaderboard()
        reasons = {phase.phasenumber: reason for phase in self.phases if (reason := self.get_code_requirement(phase))}
        schedule: dict[str, Fields] = {}
        subtask_phases: dict[str, Fields] = {}
        for phase in self.phases:
            slug = build_unique_slug(phase.title, "phase", schedule)
            schedule[slug] = {"slug": slug} | self.convert_rules(phase, ranking_is_hidden)
            subtask_phases[slug] = {"downloads": self.collect_downloads(phase)}
            if reason := reasons.get(phase.phasenumber):
                self.add_note(f"A phase that needs participants' code takes no uploads: {reason}.")
            elif phase.scoring_program:
                subtask_phases[slug] |= self.convert_scoring(
                    phase, phase.scoring_program, subtask_phases[slug]["downloads"]
                )
            else:
                self.add_note(f"{phase.title} has no scoring_program, so it takes no uploads and its data is left out.")
        scorer = next((files["scorer"] for files in subtask_phases.values() if "scorer" in files), None)
        if scorer is None:
            if reasons:
                raise build_code_required_error(list(reasons.values()))
            raise UserError("No phase has a scoring_program.")
        ordered_names = dict.fromkeys([*FIRST_PAGES, *bundle.html])
        names = [name for name in ordered_names if name in bundle.html and name != "terms"]
        pages = [(name.replace("_", " ").capitalize(), bundle.html[name]) for name in names]
        if "data" in names:
            self.add_note("The page Data is public, as all pages are. On CodaLab only participants could read it.")
        return {
            "title": bundle.title or "Competition",
            "summary": bundle.description,
            "logo": self.resolve_logo(bundle.image),
            "terms": self.convert_page(bundle.html["terms"]) if "terms" in bundle.html else None,
            "pages": self.convert_pages(pages, [(phase.title, phase.description) for phase in self.phases]),
            "registration": "approval" if bundle.has_registration else "open",
            "phases": list(schedule.values()),
            "subtasks": [{"slug": "main", "scorer": scorer, "phases": subtask_phases} | scores],
        }

    def validate_no_parent_phases(self) -> None:
        for phase in self.phases:
            if phase.is_parallel_parent or phase.parent_phasenumber is not None:
                key = "is_parallel_parent" if phase.is_parallel_parent else "parent_phasenumber"
                raise UserError(
                    f"The phase {phase.title} has {key}. A parent phase runs each upload in its child phases and "
                    "combines their scores, which Tallyboard does not do. If teams can upload results to each child, "
                    "remove the parent phase and the parent_phasenumber keys."
                )

    def get_code_requirement(self, phase: Phase) -> str | None:
        """Return why `phase` can take no upload, or None."""
        if phase.ingestion_program and phase.ingestion_program_only_during_scoring:
            return f"the ingestion program of {phase.title} runs with the scorer, so it {GOLD_EXPOSURE_MESSAGE}"
        if not (phase.runs_code and (obstacle := self.find_phase_obstacle(phase))):
            return None
        if phase.ingestion_program and not phase.reference_data:
            return f"{phase.title} has no reference data to compare results with, and {obstacle}"
        if not self.accepts_results([other.starting_kit for other in self.phases]):
            return (
                f"{obstacle}, and the bundle has no sample_result_submission. If teams can upload results to "
                f"{phase.title}, set is_scoring_only to true and name no ingestion_program"
            )
        self.report_results_only(phase.title, obstacle)
        return None

    def find_phase_obstacle(self, phase: Phase) -> str:
        return self.find_code_obstacle(phase.title, phase.ingestion_program, phase.input_data, phase.reference_data)

    def convert_rules(self, phase: Phase, ranking_is_hidden: bool) -> Fields:
        mode = phase.leaderboard_management_mode
        if mode not in ("default", "hide_results"):
            self.add_note(f"{phase.title} is blind, to be safe: its leaderboard_management_mode, {mode}, is unknown.")
        if blind := mode != "default" or ranking_is_hidden:
            self.add_note(f"In {phase.title}, teams do not see the scorer's error output, since it could hold scores.")
        counts = "last" if mode == "hide_results" or self.bundle.force_submission_to_leaderboard else "chosen"
        if phase.force_best_submission_to_leaderboard:
            counts = "best"
            self.add_note(
                f"In {phase.title}, the best run is the best on the ranking column, and the earlier of equals."
            )
        if counts == "chosen":
            self.add_note("A team that picks no run for the board is entered with its last.")
        return {
            "title": phase.title,
            "opens": phase.start_date,
            "closes": self.get_closing_time(phase),
            "results": "blind" if blind else "public",
            "counts": counts,
            "carry": phase.auto_migration and phase is not self.phases[0],
            "limit": {"total": phase.max_submissions, "daily": phase.max_submissions_per_day},
        }

    def get_closing_time(self, phase: Phase) -> datetime | None:
        if phase.phase_never_ends:
            self.add_note(f"{phase.title} never ends, but it takes no uploads before its start_date.")
            return None
        next_phase = next((other for other in self.phases if other.phasenumber == phase.phasenumber + 1), None)
        if next_phase and next_phase.start_date <= phase.start_date:
            self.add_note(f"{phase.title} runs until the competition ends, since the next phase starts no later.")
            next_phase = None
        return next_phase.start_date if next_phase else self.bundle.end_date

    def collect_downloads(self, phase: Phase) -> list[str]:
        names = self.resolve_downloads(phase.starting_kit, phase.public_data)
        if links := [link for link in phase.datasets.values() if link.url]:
            text = "".join(f"{link.name}\n{link.url}\n{link.description}".strip() + "\n\n" for link in links)
            names.append(self.add_file("links.txt", text.encode()))
            self.add_note(f"The datasets of {phase.title} are listed in its download links.txt.")
        if phase is self.phases[0] and self.source.get_subdirectory("assets").entries:
            names.append("assets")
            self.add_note(f"The directory assets is a download of {phase.title}. Links to ASSET_BASE_URL do not work.")
        return names

    def convert_scoring(self, phase: Phase, program: str, downloads: list[str]) -> Fields:
        gold = self.extract_reference(phase.reference_data) if phase.reference_data else SourceFiles({})
        image = self.bundle.competition_docker_image or "codalab/codalab-legacy:latest"
        show_output = not phase.hide_output and self.can_show_output(self.bundle.leaderboard.columns.values())
        gold_path = self.add_zip(phase.reference_data or "reference_data", gold)
        scorer = self.convert_scorer(program, self.extract_reference(program), image, phase.input_data, gold) | {
            "directory": "/app",
            "seconds": phase.execution_time_limit or 300,
            "phase_number": phase.phasenumber,
            "show_log": show_output,
            "show_report": show_output and self.bundle.enable_detailed_results,
        }
        fields = {"gold": gold_path, "scorer": scorer}
        if phase.runs_code and not self.find_phase_obstacle(phase):
            fields["code"] = self.convert_code(
                "codalab", phase.title, phase.ingestion_program, phase.input_data, scorer, downloads
            )
        elif phase.input_data and phase.input_data != phase.public_data:
            self.report_unused_input(phase.title)
        return fields

    def extract_reference(self, reference: str) -> SourceFiles:
        """Unpack `reference` and its top-level zips. A single root directory with a metadata file is stripped."""
        files = self.open_reference(reference)
        root, *other_roots = {name.partition("/")[0] for name in files.entries} or {""}
        if not other_roots and any(f"{root}/{name}" in files for name in METADATA_NAMES):
            files = files.get_subdirectory(root)
        remaining_bytes = get_organizer_limits().unpacked_bytes
        for name in [name for name in files.entries if name.endswith(".zip") and not posixpath.dirname(name)]:
            members = open_zip(files.read_bytes(name)).read_all()
            if (remaining_bytes := remaining_bytes - sum(map(len, members.values()))) < 0:
                raise UserError(f"The zips in {reference} exceed the unpacked size limit. Remove unneeded files.")
            files.entries |= {f"{name.removesuffix('.zip')}/{path}": content for path, content in members.items()}
        return files

    def convert_leaderboard(self) -> tuple[Fields, bool]:
        """Return the subtask's column fields, and whether the ranking column is hidden."""
        board = self.bundle.leaderboard
        tables = {table.label: table.rank for table in board.leaderboards.values()}
        if len(tables) > 1:
            self.add_note("The tables are one board, ranked as the first was. An upload without that score fails.")
        sort_keys = {}
        for position, (key, column) in enumerate(board.columns.items(), 1):
            if column.computed and column.computed.operation not in OPERATIONS:
                self.report.ignored.append(f"leaderboard.columns.{key}: CodaLab never calculates this operation")
            else:
                table = tables.get(str(column.leaderboard.get("label")), 1)
                sort_keys[key] = (table, position if column.rank is None else column.rank)
        if not sort_keys:
            raise UserError("The leaderboard has no column that can be calculated.")
        ordered_keys = sorted(sort_keys, key=sort_keys.__getitem__)
        columns = {key: self.convert_column(key, board.columns[key]) for key in ordered_keys}
        primary = min(columns, key=lambda key: (sort_keys[key][0], -board.columns[key].selection_default))
        return self.build_column_fields(list(columns.values()), columns[primary]), board.columns[primary].hidden

    def convert_column(self, key: str, column: Column) -> Fields:
        fields = {
            "key": key,
            "title": column.label or key,
            "lower_is_better": column.sort == "asc",
            "decimals": min(max(column.numeric_format, 1), 10),
            "hidden": column.hidden,
        }
        if computed := column.computed:
            weights = computed.weights if computed.operation == "Avg" else []
            if weights != computed.weights:
                self.report.ignored.append(f"leaderboard.columns.{key}.computed.weights: only Avg has weights")
            fields |= {"compute": OPERATIONS[computed.operation], "of": computed.fields, "weights": weights}
        return fields
