"""The schema of tallyboard.yaml."""

from collections import Counter
from dataclasses import fields
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, PositiveInt, model_validator

from competition.core.safe_yaml import find_duplicate_keys, load_yaml
from competition.core.validation import (
    Commands,
    Count,
    Domains,
    Slug,
    Timestamp,
    Title,
    reject_null_character,
    validate_command,
    validate_model,
)
from competition.models import LANGUAGE_PLACEHOLDER, list_metrics
from scoring.errors import UserError
from scoring.metrics.columns import RANK_AGGREGATIONS
from scoring.task import DEFAULT_CODE_COMMAND, DEFAULT_CODE_SECONDS, TASK_TYPES, Task
from scoring.task_types import get_task_type

DEFINITION_FILE_NAME = "tallyboard.yaml"
MAX_MANUAL_COLUMNS = 20
MAX_SUBTASKS = 1000
# The keys that `Definition` and `Competition` share, and store alike.
SETTING_KEYS = (
    "title",
    "summary",
    "registration",
    "max_team_size",
    "members_only",
    "pseudonyms",
    "allowed_domains",
    "blocked_domains",
    "questions",
    "upload_question",
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Limit(Section):
    total: Count | None = None
    daily: Count | None = None


class PrivateSplit(Section):
    """The test items reserved for the final ranking."""

    share: float | None = Field(None, gt=0, lt=1)
    seed: int | None = Field(None, ge=0, lt=2**63)
    file: str | None = None

    @model_validator(mode="after")
    def validate_share_or_file(self) -> Self:
        if bool(self.share) == bool(self.file):
            raise ValueError("give either a share or a file")
        return self


class Scorer(Section):
    """A custom scoring program."""

    program: str
    command: Commands
    directory: str = Field("$program", max_length=200)  # the working directory
    environment: str = Field("", max_length=200)  # a key of TALLYBOARD_SCORER_ENVIRONMENTS
    seconds: Count = Field(600, gt=0)
    show_log: bool = False  # to a team that may see its scores
    show_report: bool = False
    run_metadata: bool = False  # add a file `metadata`, with exitCode and elapsedTime, to the upload
    phase_number: Count | None = None  # written to input/metadata; defaults to the phase's position
    not_secret: list[str] = []  # gold files that contain no answers, and may be offered as downloads


class CodeOptions(Section):
    command: Annotated[str, Field(max_length=1000), AfterValidator(validate_command)] = DEFAULT_CODE_COMMAND
    seconds: Count = Field(DEFAULT_CODE_SECONDS, gt=0)
    environment: str = Field("", max_length=200)  # a key of TALLYBOARD_SCORER_ENVIRONMENTS
    columns: list[Literal["runtime_seconds", "peak_memory_bytes"]] = Field([], max_length=2)  # added to the board


class Code(CodeOptions):
    """The phase takes programs, and runs them on `input`."""

    input: str  # hidden from teams; a directory, a zip or one file
    sample_input: str | None = None  # a download, on which the format check runs programs
    protocol: Literal["", "codabench", "codalab"] = ""
    ingestion_program: str | None = None  # with `protocol`, the program that `command` starts

    @model_validator(mode="after")
    def validate_ingestion_program(self) -> Self:
        if self.ingestion_program and not self.protocol:
            raise ValueError("ingestion_program needs a protocol")
        return self


class ProgramMetadata(BaseModel):
    """The metadata file of a bundle's program, or of an upload that runs itself."""

    command: Commands


class ColumnDefinition(Section):
    key: str = Field(min_length=1, max_length=50)
    title: Title | None = None
    lower_is_better: bool = False
    decimals: int = Field(4, ge=0, le=10)
    hidden: bool = False
    compute: (
        Literal["mean", "sum", "min", "max", "mean_rank", "mean_fractional_rank", "mean_reciprocal_rank"] | None
    ) = None
    of: list[str] = []
    weights: list[Annotated[FiniteFloat, Field(ge=-1e9, le=1e9)]] = []

    @model_validator(mode="after")
    def validate_computation(self) -> Self:
        self.title = self.title or self.key
        if bool(self.compute) != bool(self.of):
            raise ValueError(f"the column {self.key} needs both compute and of, or neither")
        if self.weights and (self.compute not in RANK_AGGREGATIONS or len(self.weights) != len(self.of)):
            raise ValueError(f"the column {self.key} can have weights only for ranks, one for each column in of")
        return self


class ManualColumn(Section):
    key: Slug
    title: str = Field("", max_length=100)
    lower_is_better: bool = False
    decimals: int = Field(default=2, ge=0, le=10)

    @model_validator(mode="after")
    def fill_title(self) -> Self:
        self.title = self.title or self.key.capitalize()
        return self


class ManualScoring(Section):
    """Scores that organizers enter. Without a gold, the phase collects files for them."""

    columns: list[ManualColumn] = Field([], max_length=MAX_MANUAL_COLUMNS)
    primary: str = ""  # by default the subtask's primary metric or, without a gold, the first column

    @model_validator(mode="after")
    def validate_keys(self) -> Self:
        keys = [column.key for column in self.columns]
        if len({key.casefold() for key in keys}) < len(keys):
            raise ValueError("two columns have the same key")
        if self.primary not in ("", *keys):
            raise ValueError(f"primary must be the key of one of the columns, not {self.primary}")
        return self


class PhaseRules(Section):
    title: Title | None = None
    opens: Timestamp | None = None
    closes: Timestamp | None = None
    results: Literal["public", "own", "blind"] = "public"
    counts: Literal["best", "last", "chosen"] = "best"
    carry: bool = False
    private: PrivateSplit | None = None
    limit: Limit = Limit()


class ScheduledPhase(PhaseRules):
    slug: Slug
    opens: Timestamp


class TaskDefinition(Section):
    type: str = "classification"
    labels: str | None = None
    average_over: list[str] = []
    id_column: str = ""
    value_column: str = ""
    value_columns: list[str] = []
    slice_columns: list[str] = Field([], max_length=10)
    metrics: list[str] = Field([], max_length=50)
    options: dict[str, Any] = {}
    item_scorer: str | None = None

    @model_validator(mode="after")
    def validate_type(self) -> Self:
        if self.item_scorer:  # its metrics are known only once it has run
            if "type" in self.model_fields_set:
                raise ValueError("set either type or item_scorer, not both")
            return self
        if self.type not in TASK_TYPES:
            raise ValueError(f"type must be one of {', '.join(TASK_TYPES)}")
        try:
            self.list_metric_keys()
            get_task_type(self.type).normalize_options(self.options)
        except UserError as error:
            raise ValueError(str(error)) from error
        return self

    def list_metric_keys(self) -> list[str]:
        return [metric.key for metric in list_metrics({"type": self.type, "metrics": self.metrics})]


class SubtaskPhase(PhaseRules):
    task: TaskDefinition | None = None  # overrides the subtask's task
    gold: str | None = None
    excluded_items: str | None = None
    primary: str = ""
    scorer: Scorer | None = None
    code: Code | None = None
    manual: ManualScoring | None = None
    test_text: str | None = None
    downloads: list[str] = []
    withheld: list[str] = []
    confirm_unsearchable: list[str] = []
    confirm_match: list[str] = []

    @model_validator(mode="after")
    def validate_download_references(self) -> Self:
        for key in ("withheld", "confirm_unsearchable", "confirm_match"):
            if unknown := set(getattr(self, key)) - set(self.downloads):
                raise ValueError(f"{key} names {min(unknown)}, which is not in downloads")
        return self


class TrainingData(Section):
    text: str
    labels: str


class SubtaskDefinition(TaskDefinition):
    slug: Slug
    title: Title | None = None
    language: str = Field("", max_length=35)
    primary: str = ""
    file: str = Field("", max_length=255)
    train: TrainingData | None = None
    scorer: Scorer | None = None
    columns: list[ColumnDefinition] = Field([], max_length=200)
    phases: dict[Slug, SubtaskPhase]

    @model_validator(mode="after")
    def validate_custom_scorer(self) -> Self:
        if not (self.scorer or self.columns or any(phase.scorer for phase in self.phases.values())):
            return self
        if not (self.scorer and any(not column.hidden for column in self.columns)):
            raise ValueError("a custom scorer needs both scorer and columns on its subtask")
        if unused := self.model_fields_set & {field.name for field in fields(Task)}:
            raise ValueError(f"{min(unused)} has no effect with a custom scorer")
        if any(phase.task for phase in self.phases.values()):
            raise ValueError("task has no effect with a custom scorer")
        if len({column.key for column in self.columns}) < len(self.columns):
            raise ValueError("two columns have the same key")
        for column in self.columns:
            is_rank = column.compute in RANK_AGGREGATIONS
            keys = [other.key for other in self.columns if not (other.compute or (other.hidden and is_rank))]
            if unknown := set(column.of) - set(keys):
                raise ValueError(f"the column {column.key} can be computed from {', '.join(keys)}, not {min(unknown)}")
        return self

    @model_validator(mode="after")
    def validate_primary_metric(self) -> Self:
        if self.item_scorer or any(phase.task and phase.task.item_scorer for phase in self.phases.values()):
            return self  # the importer validates it
        column_keys = [metric.key for metric in self.columns if not metric.hidden]
        self.primary = self.primary or (column_keys or self.list_metric_keys())[0]
        rankings: list[tuple[TaskDefinition, str]] = [(self, self.primary)]
        rankings += ((phase.task or self, phase.primary or self.primary) for phase in self.phases.values())
        for task, primary in rankings:
            if primary not in (keys := column_keys or task.list_metric_keys()):
                advice = "" if column_keys else ", or be listed in metrics"
                raise ValueError(f"primary must be one of {', '.join(keys)}{advice}")
        return self


class LanguageOverrides(Section):
    model_config = ConfigDict(extra="allow")

    phases: dict[Slug, dict[str, Any] | None] = {}


class TrackDefinition(Section):
    """Any other key is a subtask's. It is validated for each language, after the placeholder is replaced."""

    model_config = ConfigDict(extra="allow")

    slug: Slug
    title: str | None = Field(None, min_length=1, max_length=200)
    languages: list[Annotated[Slug, Field(max_length=35)]] = Field([], max_length=MAX_SUBTASKS)
    language_names: dict[str, Annotated[str, Field(max_length=50)]] = {}
    file: str = Field("", max_length=200)
    missing: Literal["unranked", "zero"] = "unranked"
    phases: dict[Slug, dict[str, Any]]
    overrides: dict[str, LanguageOverrides] = {}

    @model_validator(mode="after")
    def validate_language_keys(self) -> Self:
        self.file = self.file or f"{self.slug}/{LANGUAGE_PLACEHOLDER}"
        if LANGUAGE_PLACEHOLDER not in self.file:
            raise ValueError(f"file must contain {LANGUAGE_PLACEHOLDER}")
        if "language" in self.model_fields_set:
            raise ValueError("a track has languages, not language")
        return self


class Question(Section):
    text: Annotated[Title, AfterValidator(reject_null_character)]
    choices: list[Annotated[str, AfterValidator(reject_null_character)]] = []
    required: bool = False
    divisions: bool = Field(False, exclude_if=not_)  # whether each choice is a division


class UploadQuestion(Section):
    """Asked with each upload. Each choice is a division."""

    text: Annotated[Title, AfterValidator(reject_null_character)]
    choices: list[str]


class Definition(Section):
    format: Literal[1]
    slug: Slug
    title: Title
    summary: str = ""
    logo: str | None = None
    registration: Literal["open", "approval", "invitation"] = "open"
    max_team_size: PositiveInt | None = Field(None, le=1000)
    members_only: Literal["none", "boards", "all"] = Field(
        default_factory=lambda data: "all" if data.get("registration") == "invitation" else "none"
    )
    pseudonyms: bool = False
    allowed_domains: Domains = []
    blocked_domains: Domains = []
    questions: list[Question] = []
    upload_question: UploadQuestion | None = None
    pages: dict[Annotated[str, Field(max_length=100)], str] = {}
    terms: str | None = None
    phases: list[ScheduledPhase] = Field(max_length=100)
    subtasks: list[SubtaskDefinition] = Field([], max_length=MAX_SUBTASKS)
    tracks: list[TrackDefinition] = Field([], max_length=50)

    @model_validator(mode="after")
    def validate_schedule(self) -> Self:
        scheduled = [phase.slug for phase in self.phases]
        if not self.model_fields_set & {"subtasks", "tracks"}:
            raise ValueError("subtasks or tracks is required")
        for section in ("phases", "tracks", "subtasks"):
            slug_counts = Counter(item.slug for item in getattr(self, section))
            if duplicates := [slug for slug, count in slug_counts.items() if count > 1]:
                raise ValueError(f"two {section} have the slug {min(duplicates)}")
        for subtask in self.subtasks:
            if unknown := subtask.phases.keys() - scheduled:
                raise ValueError(f"subtask {subtask.slug} names the phase {min(unknown)}, which is not in the schedule")
            for slug, phase in self.resolve_phases(subtask).items():
                if phase.opens is None or (phase.closes and phase.closes <= phase.opens):
                    raise ValueError(f"phase {slug} of subtask {subtask.slug} must open before it closes")
        return self

    @property
    def is_export(self) -> bool:
        """Detect an export, which release 0.1.0 does not mark: only exports set these defaults and use data/."""
        phases = [phase for subtask in self.subtasks for phase in subtask.phases.values()]
        paths = [path for phase in phases for path in (phase.gold, *phase.downloads)]
        return (
            self.model_fields_set >= {"registration", "pages"}
            and all(phase.model_fields_set >= {"title", "results", "counts", "carry"} for phase in self.phases)
            and all(path.startswith("data/") for path in paths if path)
        )

    def resolve_phases(self, subtask: SubtaskDefinition) -> dict[str, SubtaskPhase]:
        """Return the subtask's phases by slug: the scheduled rules, merged with the subtask's overrides."""
        return {
            phase.slug: SubtaskPhase(**phase.model_dump(exclude={"slug"}) | overrides.model_dump(exclude_unset=True))
            for phase in self.phases
            if (overrides := subtask.phases.get(phase.slug))
        }


def parse_definition(content: bytes) -> Definition:
    data = load_yaml(content, DEFINITION_FILE_NAME)
    if duplicate_keys := find_duplicate_keys(content):
        raise UserError(f"{DEFINITION_FILE_NAME}: {duplicate_keys[0]} is given again further down. Keep one of them.")
    return validate_model(Definition, data, DEFINITION_FILE_NAME)
