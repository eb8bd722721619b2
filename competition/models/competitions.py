from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from django.db import models
from django.urls import reverse

from competition.core.languages import get_language_name
from competition.models.accounts import User
from competition.models.files import StoredFile
from competition.models.item_scorers import deserialize_item_scorer
from scoring.task import Label, Metric, Task
from scoring.task_types import create_task_type

LANGUAGE_PLACEHOLDER = "{language}"


class Division(NamedTuple):
    """The teams, or the uploads, whose answer to `question` is `name`."""

    name: str
    question: str
    is_per_upload: bool


class Visibility(models.TextChoices):
    DRAFT = "draft", "Draft: only organizers see it"
    UNLISTED = "unlisted", "Unlisted: anyone with the link"
    PUBLIC = "public", "Public: listed on the front page"


class Registration(models.TextChoices):
    OPEN = "open", "Open to everyone"
    APPROVAL = "approval", "An organizer approves each team"
    INVITATION = "invitation", "By invitation only"


class MembersOnly(models.TextChoices):
    """What only admitted teams and organizers can see."""

    NONE = "none", "Nothing"
    BOARDS = "boards", "The leaderboards and the forum"
    ALL = "all", "The whole competition"


class Competition(models.Model):
    slug = models.SlugField(unique=True)
    title = models.CharField(max_length=256)
    summary = models.TextField(blank=True)
    logo = models.ForeignKey(StoredFile, models.PROTECT, null=True, blank=True, related_name="+")
    terms = models.TextField(blank=True)
    visibility = models.CharField(max_length=10, choices=Visibility, default=Visibility.DRAFT)
    registration = models.CharField(max_length=10, choices=Registration, default=Registration.OPEN)
    max_team_size = models.PositiveSmallIntegerField(null=True, blank=True)
    questions = models.JSONField(default=list, blank=True)  # to teams: `competition.schema.Question`s
    upload_question = models.JSONField(null=True, blank=True)  # {"text", "choices"}; each choice is a division
    members_only = models.CharField(max_length=10, choices=MembersOnly, default=MembersOnly.NONE.value)
    pseudonyms = models.BooleanField(default=False)
    allowed_domains = models.JSONField(default=list, blank=True)  # of members' e-mail addresses; empty allows all
    blocked_domains = models.JSONField(default=list, blank=True)
    organizers = models.ManyToManyField(User, related_name="organized")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("competition", args=[self.slug])

    @property
    def divisions(self) -> list[Division]:
        questions = [(question, False) for question in self.questions if question.get("divisions")]
        questions += [(self.upload_question, True)] if self.upload_question else []
        return [
            Division(choice, question["text"], is_per_upload)
            for question, is_per_upload in questions
            for choice in question["choices"]
        ]

    def lock(self) -> Competition:
        """Lock and reload the row, which serializes changes to set-up and teams. Lock it before any phase."""
        return Competition.objects.select_for_update(no_key=True).get(pk=self.pk)


class Page(models.Model):
    """Markdown by the organizers. The first page is the overview."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="pages")
    title = models.CharField(max_length=100)
    body = models.TextField(blank=True)
    position = models.PositiveSmallIntegerField(default=0)

    class Meta:
        ordering = ["position", "pk"]

    def __str__(self) -> str:
        return self.title


class MissingRule(models.TextChoices):
    UNRANKED = "unranked", "A team that skips a language has no overall rank"
    ZERO = "zero", "A skipped language counts as 0"


class Track(models.Model):
    """One task in several languages. Each language is a subtask with the slug TRACK-LANGUAGE."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="tracks")
    slug = models.SlugField()
    title = models.CharField(max_length=200)
    file = models.CharField(max_length=200, blank=True)  # a language's path in an upload, with `LANGUAGE_PLACEHOLDER`
    missing = models.CharField(max_length=10, choices=MissingRule, default=MissingRule.UNRANKED)
    language_names = models.JSONField(default=dict, blank=True)  # by code, in place of the standard names
    position = models.PositiveSmallIntegerField(default=0)

    class Meta:
        ordering = ["position", "pk"]
        constraints = [models.UniqueConstraint(fields=["competition", "slug"], name="one_track_per_slug")]

    def __str__(self) -> str:
        return self.title

    def get_language_name(self, code: str) -> str:
        return self.language_names.get(code) or get_language_name(code)

    def build_subtask_title(self, language: str) -> str:
        return f"{self.title}: {self.get_language_name(language)}"[:256]


class Subtask(models.Model):
    competition = models.ForeignKey(Competition, models.CASCADE, related_name="subtasks")
    track = models.ForeignKey(Track, models.CASCADE, null=True, blank=True, related_name="subtasks")
    slug = models.SlugField()
    title = models.CharField(max_length=256)
    language = models.CharField(max_length=35, blank=True)
    file = models.CharField(max_length=255, blank=True)  # its name in a zip that covers several subtasks
    task_fields = models.JSONField(default=dict)
    primary = models.CharField(max_length=50)
    train_text = models.ForeignKey(StoredFile, models.PROTECT, null=True, blank=True, related_name="+")
    train_labels = models.ForeignKey(StoredFile, models.PROTECT, null=True, blank=True, related_name="+")
    position = models.PositiveSmallIntegerField(default=0)

    class Meta:
        ordering = ["position", "pk"]
        constraints = [models.UniqueConstraint(fields=["competition", "slug"], name="one_subtask_per_slug")]

    def __str__(self) -> str:
        return self.title

    @property
    def language_name(self) -> str:
        return self.track.get_language_name(self.language) if self.track else get_language_name(self.language)

    @property
    def task(self) -> Task:
        return deserialize_task(self.task_fields)

    @task.setter
    def task(self, task: Task) -> None:
        self.task_fields = asdict(task)


def deserialize_task(fields: dict[str, Any]) -> Task:
    converted: dict[str, Any] = {  # JSON has only lists, and a task must be hashable
        "labels": tuple(Label(**label) for label in fields["labels"]),
        "average_over": tuple(fields["average_over"]),
        "value_columns": tuple(fields.get("value_columns", ())),
        "item_scorer": deserialize_item_scorer(fields),
    }
    return Task(**fields | converted)


def list_metrics(task_fields: Mapping[str, Any]) -> list[Metric]:
    """The selected metrics in board order. Raises `UserError` for an unknown or repeated key."""
    scorer = deserialize_item_scorer(task_fields)
    task = Task(task_fields["type"], metrics=task_fields.get("metrics", ()), item_scorer=scorer)
    return create_task_type(task).board_metrics


class AuditEntry(models.Model):
    competition = models.ForeignKey(Competition, models.CASCADE, related_name="audit_entries")
    actor = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    action = models.TextField()
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.action


def record_audit_entry(competition: Competition, actor: User | None, action: str) -> None:
    """Call in the action's transaction. `action` is a past-tense sentence; `actor` is None for the system."""
    AuditEntry.objects.create(competition=competition, actor=actor, action=action)
