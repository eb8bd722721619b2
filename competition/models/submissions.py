from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from competition.core.db_functions import UtcDay
from competition.models.accounts import User
from competition.models.competitions import Competition
from competition.models.files import StoredFile
from competition.models.jobs import UNFINISHED_STATUSES, Job, Status, is_code_queue
from competition.models.phases import Phase, ScoringVersion
from competition.models.teams import Team
from scoring.errors import InvalidFile
from scoring.task import Metric


class UploadBatch(models.Model):
    """An upload whose files were routed to subtasks by their paths. Each accepted file is a submission."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="upload_batches")
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")  # none: an organizer's trial
    uploader = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    name = models.CharField(max_length=255)
    skipped = models.JSONField(default=list)  # [{"file", "detail"}]
    received_at = models.DateTimeField()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name


class Submission(Job):
    DONE = Status.SCORED
    KIND = "submission"
    RELATED_FIELDS = ("file", "phase__subtask", "phase__scoring")

    phase = models.ForeignKey(Phase, models.PROTECT, related_name="submissions")
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="submissions")  # none: an organizer's trial
    uploader = models.ForeignKey(User, models.SET_NULL, null=True, related_name="submissions")
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    batch = models.ForeignKey(UploadBatch, models.SET_NULL, null=True, related_name="submissions")
    received_on = models.GeneratedField(
        expression=UtcDay("received_at"), output_field=models.DateField(), db_persist=True
    )
    notes = models.JSONField(default=list)  # the reader's notes on how it interpreted the file
    system = models.CharField(max_length=80, blank=True)
    description = models.TextField(blank=True)
    links = models.JSONField(default=list)
    is_program = models.BooleanField(default=False)  # `file` is code, and its `Execution` has the predictions
    manual_scores = models.JSONField(default=dict)  # by column key; the audit log has their authors
    is_baseline = models.BooleanField(default=False)
    is_contrastive = models.BooleanField(default=False)
    is_retracted = models.BooleanField(default=False)  # by its team; it is on no board, and its attempt stays used
    division = models.CharField(max_length=100, blank=True)  # the answer to `Competition.upload_question`
    upload_reason = models.CharField(max_length=300, blank=True)  # why an organizer uploaded it for the team
    is_waived = models.BooleanField(default=False)  # the organizers publish without it
    carried_from = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    idempotency_key = models.CharField(max_length=64, null=True)  # noqa: DJ001  a hash of the sender's key and file

    class Meta(Job.Meta):
        ordering = ["-received_at", "-pk"]
        indexes = [
            *Job.Meta.indexes,
            models.Index(fields=["phase", "team"]),
            models.Index(fields=["uploader", "received_at"]),
            models.Index(fields=["phase", "status", "received_on", "team", "carried_from"], name="dashboard_counts"),
            models.Index(fields=["phase"], condition=models.Q(is_baseline=True), name="baselines"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["carried_from", "phase"], name="carried_once"),
            models.UniqueConstraint(fields=["idempotency_key", "phase"], name="retried_upload_counts_once"),
        ]

    def __str__(self) -> str:
        return f"Submission {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("submission", args=[self.pk])

    @property
    def handler(self) -> str:  # type: ignore[override]
        return "submissions.execute" if is_code_queue(self.queue) else "submissions.score"

    @property
    def awaits_execution(self) -> bool:
        return self.is_unfinished and is_code_queue(self.queue)

    @property
    def queue_position(self) -> int | None:
        """From 1, among the programs that wait. Teams take turns, so a team's later uploads wait longer."""
        if not (self.awaits_execution and self.status == Status.QUEUED):
            return None
        return (
            Submission.objects.filter(status__in=UNFINISHED_STATUSES, queue=self.queue, pk__lte=self.pk)
            .exclude(status=Status.RUNNING)
            .count()
        )

    def get_predictions_file(self) -> StoredFile:
        if not self.is_program:
            return self.file
        if hasattr(self, "execution") and self.execution.predictions:
            return self.execution.predictions
        raise InvalidFile(self.detail, self.reason)


class Execution(models.Model):
    """A program's run on the hidden input. It exists once the program has started, which uses an attempt."""

    submission = models.OneToOneField(Submission, models.CASCADE, related_name="execution")
    predictions = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    scores = models.JSONField(default=dict)  # the keys of `RESOURCE_METRICS`
    log = models.TextField(blank=True)
    error = models.TextField(blank=True)  # why the predictions are invalid

    def __str__(self) -> str:
        return f"Execution of submission {self.submission_id}"


class Split(models.TextChoices):
    PUBLIC = "public"  # all items, unless the phase has private ones
    PRIVATE = "private"


class Result(models.Model):
    """Stored separately from the submission, so that rescoring keeps earlier results."""

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="results")
    # Not indexed: SQLite would then read a whole phase's results to find one team's.
    scoring = models.ForeignKey(ScoringVersion, models.CASCADE, related_name="results", db_index=False)
    split = models.CharField(max_length=10, choices=Split, default=Split.PUBLIC)
    sort_score = models.FloatField(null=True)  # the primary score, negated if lower is better; null if undefined
    scores = models.JSONField()
    labels = models.JSONField(default=list)
    slice_scores = models.JSONField(default=list)  # the scores of each of `scoring.slices`
    problem = models.TextField(blank=True)  # why the file is invalid under a corrected gold
    confusion = models.JSONField(null=True)
    signature = models.TextField(blank=True)  # the options and library versions that the scores depend on

    class Meta:
        constraints = [models.UniqueConstraint(fields=["submission", "scoring", "split"], name="scored_once")]

    def __str__(self) -> str:
        return f"Result of submission {self.submission_id}"


def compute_sort_score(score: float | None, metric: Metric) -> float | None:
    """Rounded, so that floating-point summation order cannot break a tie."""
    return None if score is None else round(-score if metric.lower_is_better else score, 12)


class Correction(Job):
    """Rescores a phase under a new version, which takes effect only when the organizer switches to it."""

    KIND = "correction"
    handler = "corrections.rescore"

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="corrections")
    scoring = models.OneToOneField(ScoringVersion, models.CASCADE, related_name="correction")
    actor = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    note = models.TextField(blank=True)
    switch_when_ready = models.BooleanField(default=False)
    confirmed_drop_count = models.PositiveIntegerField(default=0)  # teams that the switch may remove from the board
    propagate_gold = models.BooleanField(default=False)
    switched_at = models.DateTimeField(null=True)

    class Meta(Job.Meta):
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["phase"], condition=Q(switched_at=None), name="one_at_a_time")]

    def __str__(self) -> str:
        return f"Correction of {self.phase}"

    def list_submissions(self) -> QuerySet[Submission]:
        """Include invalid submissions, since the error may have been in the gold."""
        return Submission.objects.filter(phase=self.phase_id, status__in=[Submission.DONE, Status.INVALID])

    def list_remaining_submissions(self) -> QuerySet[Submission]:
        results = Result.objects.filter(submission=OuterRef("pk"), scoring=self.scoring_id)
        return self.list_submissions().exclude(Exists(results))

    def is_complete(self) -> bool:
        """Uses `count`: with stale statistics, PostgreSQL plans `exists` as a nested loop over all results."""
        return not self.list_remaining_submissions().count()

    @property
    def progress(self) -> float:
        return 1 - self.list_remaining_submissions().count() / (self.list_submissions().count() or 1)


class Output(models.Model):
    """A program's output for one submission. It may contain gold and scores: read it with `get_program_output`."""

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="outputs")
    scoring = models.ForeignKey(ScoringVersion, models.CASCADE, related_name="outputs")
    log = models.TextField(blank=True)
    report = models.BinaryField(default=b"")  # HTML
    scores = models.JSONField(default=dict)  # including those that no board shows

    class Meta:
        constraints = [models.UniqueConstraint(fields=["submission", "scoring"], name="one_output_per_run")]

    def __str__(self) -> str:
        return f"Output for submission {self.submission_id}"
