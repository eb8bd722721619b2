"""The schema and converter for Codabench bundles (version 2)."""

import re
from datetime import time
from itertools import product
from typing import Literal

from pydantic import Field

from competition.bundles.conversion import (
    GOLD_EXPOSURE_MESSAGE,
    REMOTE_FILE_MESSAGE,
    UUID_PATTERN,
    BundleConverter,
    Fields,
    build_code_required_error,
)
from competition.bundles.parsing import BundleSection, LenientTimestamp
from competition.core.text import build_unique_slug
from competition.definitions.source import SourceFiles
from scoring.errors import UserError

COMPUTATIONS = {"avg": "mean", "avg_rank": "mean_fractional_rank"}
SUBMISSION_RULES = {  # submission_rule -> (our `counts` value, how the behaviour differs)
    "Force_Best": ("best", ""),
    "Force_Last": ("last", ""),
    "Force_Latest_Multiple": ("best", "a team has one row, its best"),
    "Add": ("chosen", "a team that picks no run is entered with its last, and it may withdraw"),
    "Add_And_Delete": ("chosen", "a team that picks no run is entered with its last"),
    "Add_And_Delete_Multiple": ("chosen", "one run of a team is ranked, and it may show others without a rank"),
}


class Page(BundleSection):
    title: str
    file: str


class Task(BundleSection):
    index: int
    name: str = ""
    description: str = ""
    key: str | None = None
    scoring_program: str | None = None
    reference_data: str | None = None
    input_data: str | None = None
    ingestion_program: str | None = None
    ingestion_only_during_scoring: bool = False


class Phase(BundleSection):
    nullable_keys = ("max_submissions", "max_submissions_per_day")

    index: int = 0
    name: str
    description: str = ""
    start: LenientTimestamp
    end: LenientTimestamp | None = None
    tasks: list[int] = Field(min_length=1, max_length=200)
    max_submissions: int | None = 100
    max_submissions_per_day: int | None = 5
    execution_time_limit: int = 600
    auto_migrate_to_this_phase: bool = False
    hide_output: bool = False
    hide_score_output: bool = False
    starting_kit: str | None = None
    public_data: str | None = None


class Column(BundleSection):
    index: int
    key: str
    title: str
    sorting: Literal["asc", "desc"] = "desc"
    precision: int = 2
    hidden: bool = False
    computation: Literal["avg", "sum", "min", "max", "avg_rank"] | None = None
    computation_indexes: list[int] = []


class Leaderboard(BundleSection):
    columns: list[Column] = Field(min_length=1, max_length=200)
    submission_rule: str = "Add"
    hidden: bool = False
    primary_index: int | None = None


class Bundle(BundleSection):
    version: str
    title: str
    description: str = ""
    image: str | None = None
    terms: str | None = None
    pages: list[Page] = Field([], max_length=100)
    tasks: list[Task] = Field(max_length=1000)
    phases: list[Phase] = Field(min_length=1, max_length=100)
    leaderboards: list[Leaderboard] = Field(min_length=1)
    docker_image: str = "codalab/codalab-legacy:py37"
    registration_auto_approve: bool = False
    auto_run_submissions: bool = True
    enable_detailed_results: bool = False
    show_detailed_results_in_submission_panel: bool = True
    make_programs_available: bool = False
    make_input_data_available: bool = False


class CodabenchConverter(BundleConverter):
    def __init__(self, source: SourceFiles, bundle: Bundle) -> None:
        super().__init__(source, "Codabench bundle", bundle)
        self.bundle, self.board = bundle, bundle.leaderboards[0]
        self.report.ignored += [f"leaderboards.{n}: only the first is used" for n in range(1, len(bundle.leaderboards))]
        for column in self.board.columns:
            if column.computation_indexes and not column.computation:
                self.report.ignored.append(f"computation_indexes of the column {column.key}: it has no computation")

    def build_definition(self) -> Fields:
        bundle = self.bundle
        phases = sorted(bundle.phases, key=lambda phase: phase.index)
        tasks = self.select_supported_tasks(phases)
        schedule: dict[str, Fields] = {}
        task_groups: list[dict[str, tuple[Phase, Task]]] = []  # one per subtask, keyed by phase slug
        for phase in phases:
            slug = build_unique_slug(phase.name, "phase", schedule)
            schedule[slug] = {"slug": slug} | self.convert_rules(phase, is_first=not schedule)
            phase_tasks = [tasks[index] for index in dict.fromkeys(phase.tasks) if index in tasks]
            assign_tasks_to_subtasks(task_groups, slug, phase, phase_tasks)
        if len(task_groups) > 1:
            self.add_note("Tasks that run side by side are subtasks: each has its own board, uploads and limits.")
        subtasks: dict[str, Fields] = {}
        for group in task_groups:
            title = next(iter(group.values()))[1].name if len(task_groups) > 1 else "Main"
            if len(task_groups) > 1 and len(names := dict.fromkeys(task.name for _, task in group.values())) > 1:
                self.add_note(f"These tasks are one subtask, {title}: {', then '.join(names)}.")
            slug = build_unique_slug(title, "task", subtasks)
            subtask_phases = {phase: self.convert_task(*pair) for phase, pair in group.items()}
            scorer = next(iter(subtask_phases.values()))["scorer"]
            fields = {"slug": slug, "title": title or None, "scorer": scorer, "phases": subtask_phases}
            subtasks[slug] = fields | self.convert_leaderboard()
        descriptions = [(phase.name, phase.description) for phase in phases]
        descriptions += [(task.name, task.description) for task in tasks.values()]
        return {
            "title": bundle.title,
            "summary": bundle.description,
            "logo": self.resolve_logo(bundle.image),
            "terms": self.convert_page(bundle.terms) if bundle.terms else None,
            "pages": self.convert_pages([(page.title, page.file) for page in bundle.pages], descriptions),
            "registration": "open" if bundle.registration_auto_approve else "approval",
            "phases": list(schedule.values()),
            "subtasks": list(subtasks.values()),
        }

    def select_supported_tasks(self, phases: list[Phase]) -> dict[int, Task]:
        tasks = {task.index: task for task in self.bundle.tasks}
        if len(tasks) < len(self.bundle.tasks):
            raise UserError("Two tasks have the same index.")
        used_indexes = dict.fromkeys(index for phase in phases for index in phase.tasks)
        if unknown_indexes := used_indexes.keys() - tasks.keys():
            raise UserError(f"A phase names the task {min(unknown_indexes)}, but no task has that index.")
        for index in tasks.keys() - used_indexes.keys():
            self.report.ignored.append(f"the task with index {index}: no phase has it")
        reasons = {index: reason for index in used_indexes if (reason := self.get_code_requirement(tasks[index]))}
        if len(reasons) == len(used_indexes):
            raise build_code_required_error(list(reasons.values()))
        for reason in reasons.values():
            self.add_note(f"A task that needs participants' code is left out: {reason}.")
        return {index: tasks[index] for index in used_indexes if index not in reasons}

    def get_code_requirement(self, task: Task) -> str | None:
        if task.key:
            raise UserError(f"The task {task.key} {REMOTE_FILE_MESSAGE}")
        if not task.ingestion_program:
            return None
        if task.ingestion_only_during_scoring:
            return f"the ingestion program of {task.name} runs with the scorer, so it {GOLD_EXPOSURE_MESSAGE}"
        if not (obstacle := self.find_task_obstacle(task)):
            return None
        if not task.reference_data:
            return f"{task.name} has no reference data to compare results with, and {obstacle}"
        if not self.accepts_results([phase.starting_kit for phase in self.bundle.phases]):
            return (
                f"{obstacle}, and the bundle has no sample_result_submission. "
                f"If teams can upload results to {task.name}, remove the key ingestion_program"
            )
        self.report_results_only(task.name, obstacle)
        return None

    def find_task_obstacle(self, task: Task) -> str:
        return self.find_code_obstacle(task.name, task.ingestion_program, task.input_data, task.reference_data)

    def can_run_code(self, task: Task) -> bool:
        """Codabench runs any upload that has a command. Without input_data, such an upload has nothing to read."""
        has_input = task.input_data and not UUID_PATTERN.fullmatch(task.input_data)
        return bool(task.ingestion_program or has_input) and not self.find_task_obstacle(task)

    def convert_rules(self, phase: Phase, is_first: bool) -> Fields:
        rule = self.board.submission_rule
        if rule not in SUBMISSION_RULES:
            raise UserError(f"submission_rule must be one of {', '.join(SUBMISSION_RULES)}.")
        counts, difference = SUBMISSION_RULES[rule]
        if difference:
            self.add_note(f"The submission rule {rule}: {difference}.")
        if any(bound.time() != time.min or bound.utcoffset() for bound in (phase.start, phase.end) if bound):
            self.add_note("Times of day and offsets are kept as written. Codabench may have dropped them.")
        if blind := self.board.hidden or self.get_primary_column().hidden:
            self.add_note("The board or its ranking column is hidden, so every phase is blind until you publish it.")
        if not self.bundle.auto_run_submissions:
            blind = True
            self.add_note(
                "Uploads are scored at once, not when you start them. Every phase is blind until you publish it."
            )
        return {
            "title": phase.name,
            "opens": phase.start,
            "closes": phase.end,
            "results": "blind" if blind else "public",
            "counts": counts,
            "carry": phase.auto_migrate_to_this_phase and not is_first,
            "limit": {"total": phase.max_submissions or None, "daily": phase.max_submissions_per_day or None},
        }

    def convert_task(self, phase: Phase, task: Task) -> Fields:
        bundle, program = self.bundle, task.scoring_program
        if not program:
            raise UserError(f"The task {task.name} has no scoring_program.")
        gold = self.open_reference(task.reference_data) if task.reference_data else SourceFiles({})
        scorer = self.convert_scorer(program, self.open_reference(program), bundle.docker_image, task.input_data, gold)
        show_output = not phase.hide_output and self.can_show_output(self.board.columns)
        has_report = bundle.enable_detailed_results and bundle.show_detailed_results_in_submission_panel
        scorer |= {
            "command": [line.replace("$tmp", "$output") for line in scorer["command"]],
            "seconds": phase.execution_time_limit or 600,
            "show_log": show_output,
            "show_report": show_output and has_report and not phase.hide_score_output,
        }
        input_download = task.input_data if bundle.make_input_data_available else None
        program_download = program if bundle.make_programs_available else None
        gold_path = self.add_zip(task.reference_data or "reference_data", gold)
        downloads = self.resolve_downloads(phase.starting_kit, phase.public_data, input_download, program_download)
        fields = {"gold": gold_path, "downloads": downloads, "scorer": scorer}
        if self.can_run_code(task):
            fields["code"] = self.convert_code(
                "codabench", task.name, task.ingestion_program, task.input_data, scorer, downloads
            )
        elif task.input_data and not input_download and task.input_data != phase.public_data:
            self.report_unused_input(task.name)
        return fields

    def get_primary_column(self) -> Column:
        primary_index = self.board.primary_index
        candidates = [column for column in self.board.columns if primary_index in (None, column.index)]
        if not candidates:
            raise UserError(f"primary_index is {primary_index}, but no column has that index.")
        return min(candidates, key=lambda column: column.index)

    def convert_leaderboard(self) -> Fields:
        keys = {column.index: column.key for column in self.board.columns}
        if len(keys) < len(self.board.columns):
            raise UserError("Two columns have the same index.")
        columns = {
            column.index: {
                "key": column.key,
                "title": column.title,
                "lower_is_better": column.sorting == "asc",
                "decimals": min(column.precision, 10),
                "hidden": column.hidden,
                "compute": COMPUTATIONS.get(column.computation or "", column.computation),
                "of": [keys.get(index, f"index {index}") for index in column.computation_indexes if column.computation],
            }
            for column in sorted(self.board.columns, key=lambda column: column.index)
        }
        return self.build_column_fields(list(columns.values()), columns[self.get_primary_column().index])


def assign_tasks_to_subtasks(
    task_groups: list[dict[str, tuple[Phase, Task]]], slug: str, phase: Phase, tasks: list[Task]
) -> None:
    """Add each task to the most similar of `task_groups`, or to a new group. Ties are paired in order."""
    pairs = sorted(
        product(tasks, task_groups),
        key=lambda pair: max(compute_task_similarity(pair[0], other) for _, other in pair[1].values()),
        reverse=True,
    )
    unassigned = {task.index: task for task in tasks}
    for task, group in pairs:
        if task.index in unassigned and slug not in group:
            group[slug] = phase, unassigned.pop(task.index)
    task_groups += [{slug: (phase, task)} for task in unassigned.values()]


def compute_task_similarity(task: Task, other: Task) -> tuple[bool, bool, bool, int]:
    words, other_words = (set(re.findall(r"[^\W_]+", compared.name.casefold())) for compared in (task, other))
    same_gold = task.reference_data == other.reference_data
    return task is other, same_gold, task.scoring_program == other.scoring_program, len(words & other_words)
