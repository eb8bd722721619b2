import secrets
from collections.abc import Callable, Collection
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.db import models
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from competition.core.languages import get_language_name
from competition.models.code import RESOURCE_METRICS, CodeSetup
from competition.models.competitions import Competition, Subtask, deserialize_task, list_metrics
from competition.models.files import StoredFile
from competition.models.jobs import Queue
from scoring.metrics.columns import Column
from scoring.task import Metric, Task


class ResultVisibility(models.TextChoices):
    """From the most open to the least."""

    PUBLIC = "public", "Public leaderboard"
    OWN = "own", "Teams see only their own scores"
    BLIND = "blind", "Blind until published"


class SelectionRule(models.TextChoices):
    BEST = "best", "The best upload counts"
    LAST = "last", "The last valid upload counts"
    CHOSEN = "chosen", "The run that a team picks counts, or else its last"


class Phase(models.Model):
    subtask = models.ForeignKey(Subtask, models.CASCADE, related_name="phases")
    slug = models.SlugField()
    title = models.CharField(max_length=256)
    opens = models.DateTimeField()
    closes = models.DateTimeField(null=True, blank=True)
    results = models.CharField(max_length=10, choices=ResultVisibility, default=ResultVisibility.PUBLIC)
    counts = models.CharField(max_length=10, choices=SelectionRule, default=SelectionRule.BEST)
    total_limit = models.PositiveIntegerField(null=True, blank=True)
    daily_limit = models.PositiveIntegerField(null=True, blank=True)
    carry = models.BooleanField(default=False)  # when it opens, the previous phase's entries are uploaded to it
    carried_at = models.DateTimeField(null=True, blank=True)
    test_text = models.ForeignKey(StoredFile, models.PROTECT, null=True, blank=True, related_name="+")
    scoring = models.OneToOneField("ScoringVersion", models.SET_NULL, null=True, blank=True, related_name="+")
    code = models.OneToOneField(CodeSetup, models.SET_NULL, null=True, blank=True, related_name="phase")
    manual_columns = models.JSONField(default=list, blank=True)  # `competition.schema.ManualColumn` has the fields
    manual_primary = models.CharField(max_length=50, blank=True)  # the key of one, if it ranks the teams
    published_at = models.DateTimeField(null=True, blank=True)
    revision = models.PositiveBigIntegerField(default=0)
    reload_revision = models.PositiveBigIntegerField(default=0)  # rows cached before this revision are all obsolete
    position = models.PositiveSmallIntegerField(default=0)

    class Meta:
        ordering = ["position", "pk"]
        constraints = [
            models.UniqueConstraint(fields=["subtask", "slug"], name="one_phase_per_slug"),
            models.CheckConstraint(condition=Q(closes__gt=F("opens")), name="phase_closes_after_it_opens"),
        ]

    def __str__(self) -> str:
        return f"{self.subtask} · {self.title}"

    @property
    def slugs(self) -> tuple[str, str, str]:
        """The competition, subtask and phase slugs of its URLs."""
        return self.subtask.competition.slug, self.subtask.slug, self.slug

    @property
    def state(self) -> str:
        return self.get_state_at(timezone.now())

    @property
    def team_downloads(self) -> list[Download]:
        return [download for download in self.downloads.all() if not download.is_withheld]

    @property
    def manual_metrics(self) -> list[Metric]:
        return [Metric(**column, proportion=False) for column in self.manual_columns]

    @property
    def board_metrics(self) -> list[Metric]:
        """The board's columns, with the one that ranks the teams first."""
        if self.scoring is None:
            return []
        automatic_metrics = [] if self.scoring.is_collection else self.scoring.metrics
        resource_metrics = map(RESOURCE_METRICS.__getitem__, self.code.columns if self.code else [])
        metrics = [*automatic_metrics, *self.manual_metrics, *resource_metrics]
        return sorted(metrics, key=lambda metric: metric.key != self.manual_primary)

    def get_upload_queue(self, default: Queue, is_program: bool) -> str:
        if self.code and is_program:
            return self.code.queue
        return self.scoring.get_queue(default) if self.scoring else default

    def get_state_at(self, timestamp: datetime) -> str:
        if self.published_at:
            return "published"
        if timestamp < self.opens:
            return "upcoming"
        return "closed" if self.closes and timestamp > self.closes else "open"

    def lock(self) -> Phase:
        """Lock and reload the row, which serializes uploads and publishing until the transaction ends."""
        locked = Phase.objects.select_for_update(no_key=True).get(pk=self.pk)
        locked.copy_relations(self)
        return locked

    def copy_relations(self, stale: Phase) -> None:
        """Reuse the related rows that `stale`, an earlier instance of this row, has loaded."""
        self.subtask = stale.subtask
        if self.scoring_id == stale.scoring_id:
            self.scoring = stale.scoring

    def increment_revision(self) -> None:
        """Pages poll by the revision. Where a team's rows change, `mark_entry_changed` calls this."""
        Phase.objects.filter(pk=self.pk).update(revision=F("revision") + 1)


def lock_phases(phases: Collection[Phase]) -> dict[int, Phase]:
    """`Phase.lock` for several phases in one query, in primary key order. Returns the reloaded rows by primary key."""
    rows = Phase.objects.select_for_update(no_key=True).filter(pk__in=[phase.pk for phase in phases]).order_by("pk")
    locked = {row.pk: row for row in rows}
    for phase in phases:
        locked[phase.pk].copy_relations(phase)
    return locked


def generate_split_seed() -> int:
    """The seed must be unpredictable, since it determines the private items."""
    return secrets.randbits(53)


def parse_item_ids(text: str) -> list[str]:
    """One id per line, since an id may contain commas and spaces."""
    return [item_id for line in text.split("\n") if (item_id := line.strip())]


class Program(models.Model):
    """An immutable custom scorer. `competition.schema.Scorer` documents the fields."""

    archive = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    command = models.JSONField()
    directory = models.CharField(max_length=200)
    environment = models.CharField(max_length=200, blank=True)
    seconds = models.PositiveIntegerField()
    show_log = models.BooleanField(default=False)
    show_report = models.BooleanField(default=False)
    run_metadata = models.BooleanField(default=False)
    phase_number = models.PositiveIntegerField(null=True, blank=True)
    not_secret = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.archive.name


class Slice(NamedTuple):
    """The items of one split that have `value` in the gold's `column`."""

    position: int  # in `ScoringVersion.slices` and `Result.slice_scores`
    column: str
    value: str
    item_count: int
    is_revealing: bool  # its score reveals labels, alone or in a difference with other scores

    @property
    def name(self) -> str:
        return f"{self.column}:{self.value}"

    @property
    def title(self) -> str:
        return get_language_name(self.value) if self.column.casefold() in ("language", "lang") else self.value


class ScoringVersion(models.Model):
    """One version of a phase's gold and scorer. It is never edited: a correction makes another."""

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="scorings")
    gold = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    fingerprint = models.CharField(max_length=64, blank=True)  # of the parsed gold; empty until a worker reads it
    test_set = models.CharField(max_length=64, blank=True)  # equal for golds that differ only by corrections
    items = models.PositiveIntegerField(default=0)
    task_fields = models.JSONField()
    primary = models.CharField(max_length=50)
    program = models.ForeignKey(Program, models.PROTECT, null=True, blank=True, related_name="+")  # none: built in
    columns = models.JSONField(default=list, blank=True)  # of the program's scores
    part_fingerprints = models.JSONField(default=dict, blank=True)  # those that reveal the gold, to their names
    private_share = models.FloatField(null=True, blank=True)  # of the items, drawn with the seed
    private_seed = models.BigIntegerField(null=True, blank=True)
    private_file = models.ForeignKey(StoredFile, models.PROTECT, null=True, blank=True, related_name="+")  # or a list
    excluded_items = models.JSONField(default=list, blank=True)  # ids, or row numbers from 1, that no score counts
    is_collection = models.BooleanField(default=False)  # `gold` is empty, and uploads get only manual scores
    slices = models.JSONField(default=list, blank=True)  # [["COLUMN:VALUE", {split: [item_count, is_revealing]}]]
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "competition_scoring"

    def __str__(self) -> str:
        return f"{self.phase}, {self.gold}"

    @classmethod
    def build_first_version(cls, subtask: Subtask) -> ScoringVersion:
        """Return an unsaved version with the scorer of the subtask's other phases, for a phase without a gold."""
        scoring = cls(task_fields=subtask.task_fields, primary=subtask.primary)
        if (last := subtask.phases.filter(scoring__program__isnull=False).last()) and last.scoring:
            scoring.program, scoring.columns = last.scoring.program, last.scoring.columns
        return scoring

    @property
    def split_rule(self) -> tuple[object, ...] | None:
        """Equal for versions with the same private items, and None if all items are public."""
        if self.private_file_id:
            return (self.private_file_id,)
        return (self.private_share, self.private_seed) if self.private_share else None

    @property
    def has_built_in_scorer(self) -> bool:
        """Only the built-in scorer parses the gold and the predictions."""
        return not (self.is_collection or self.program_id or self.program)  # an import has not saved the program

    @property
    def scored_item_count(self) -> int:
        return self.items - len(self.excluded_items)

    def list_slices(self, split: str) -> list[Slice]:
        """Return the slices that have items in `split`."""
        slices = (Slice(index, *name.split(":", 1), *splits[split]) for index, (name, splits) in enumerate(self.slices))
        return [item_slice for item_slice in slices if item_slice.item_count]

    def get_queue(self, default: Queue) -> Queue:
        """Organizers' code may be slow and needs a sandbox, so it uses a separate queue."""
        return Queue.CUSTOM if self.program_id or self.task_fields.get("item_scorer") else default

    @cached_property
    def task(self) -> Task:
        return deserialize_task(self.task_fields)

    @property
    def program_columns(self) -> list[Column]:
        return [Column(**column) for column in self.columns]

    @cached_property
    def metrics(self) -> list[Metric]:
        """The displayed metrics, with the primary metric first."""
        program_metrics = [column.metric for column in self.program_columns if not column.hidden]
        return sorted(program_metrics or list_metrics(self.task_fields), key=lambda metric: metric.key != self.primary)


class Download(models.Model):
    phase = models.ForeignKey(Phase, models.CASCADE, related_name="downloads")
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    fingerprints = models.JSONField(default=list)  # of each part that parses as a gold, and other findings
    confirmed_findings = models.JSONField(default=list, blank=True)  # the findings that an organizer has accepted
    is_withheld = models.BooleanField(default=False)  # hidden from teams while it may reveal a secret gold
    is_sample_input = models.BooleanField(default=False)  # the format check runs programs on it

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.file.name

    @property
    def unconfirmed_findings(self) -> set[str]:
        return set(self.fingerprints).difference(self.confirmed_findings)


def list_phases(competition: Competition | int) -> QuerySet[Phase]:
    phases = Phase.objects.filter(subtask__competition=competition).select_related(
        "subtask__competition", "subtask__track", "scoring", "code"
    )
    return phases.order_by("position", "subtask__position", "pk")


def build_timeline(competition: Competition, get_visibility: Callable[[Phase], str]) -> list[list[Phase]]:
    """Return the phases in opening order, grouping those with the same title, dates and rules."""
    groups: dict[tuple[object, ...], list[Phase]] = {}
    for phase in sorted(list_phases(competition), key=lambda phase: phase.opens):
        rules = (get_visibility(phase), phase.results, phase.counts, phase.total_limit, phase.daily_limit)
        groups.setdefault((phase.title, phase.opens, phase.closes, phase.state, *rules), []).append(phase)
    return list(groups.values())
