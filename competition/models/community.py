from django.db import models
from django.urls import reverse

from competition.models.accounts import User
from competition.models.competitions import Competition
from competition.models.phases import Phase

MAX_TITLE_LENGTH = 150
MAX_BODY_LENGTH = 10_000


class Audience(models.TextChoices):
    EVERYONE = "everyone", "Everyone"
    ADMITTED = "admitted", "Admitted teams"
    PENDING = "pending", "Teams waiting for approval"
    UPLOADED = "uploaded", "Teams with a valid upload"
    IDLE = "idle", "Teams without a valid upload"


class Announcement(models.Model):
    competition = models.ForeignKey(Competition, models.CASCADE, related_name="announcements")
    title = models.CharField(max_length=MAX_TITLE_LENGTH)
    body = models.TextField()
    audience = models.CharField(max_length=10, choices=Audience, default=Audience.EVERYONE)
    phase = models.ForeignKey(Phase, models.CASCADE, null=True, related_name="+")  # whose uploads decide the audience
    by_email = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    edited_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.title

    @property
    def audience_label(self) -> str:
        return self.get_audience_display() + (f" in {self.phase}" if self.phase else "")


class Post(models.Model):
    """A question in the forum, or a reply to one."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="posts")
    question = models.ForeignKey("self", models.CASCADE, null=True, related_name="replies")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="posts")
    by_organizer = models.BooleanField(default=False)
    title = models.CharField(max_length=MAX_TITLE_LENGTH, blank=True)
    body = models.TextField(blank=True)  # empty once its author has erased it
    hidden = models.BooleanField(default=False)
    pinned = models.BooleanField(default=False)
    locked = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.title or "Erased question"

    def get_absolute_url(self) -> str:
        return reverse("question", args=[self.competition.slug, self.question_id or self.pk])

    @property
    def author_name(self) -> str:
        """All deleted accounts share one name, so their posts cannot be linked."""
        return self.author.username if self.author and not self.author.deleted_at else "Deleted account"


class MutedUser(models.Model):
    """`user` may read the forum, but not post."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="muted_users")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")

    class Meta:
        db_table = "competition_mute"
        constraints = [models.UniqueConstraint(fields=["competition", "user"], name="muted_once")]

    def __str__(self) -> str:
        return f"{self.user} in {self.competition}"
