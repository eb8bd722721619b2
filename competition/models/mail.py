from django.db import models
from django.db.models import Q
from django.utils import timezone

from competition.models.accounts import User
from competition.models.community import Announcement
from competition.models.competitions import Competition
from competition.models.teams import Invitation, Team


class DeliveryStatus(models.TextChoices):
    WAITING = "waiting"
    SENT = "sent"
    REFUSED = "refused"  # a permanent error
    FAILED = "failed", "Not sent"  # temporary errors, until no retry was left


class Delivery(models.Model):
    """One email to one recipient, in the outbox. It has no competition if it concerns an account.

    An announcement's delivery stores no address or text: they are read from `user` and `announcement` when it is sent.
    """

    competition = models.ForeignKey(Competition, models.CASCADE, null=True, related_name="deliveries")
    announcement = models.ForeignKey(Announcement, models.CASCADE, null=True, related_name="deliveries")
    invitation = models.ForeignKey(Invitation, models.CASCADE, null=True, related_name="deliveries")
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="deliveries")  # for an admission decision
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    address = models.CharField(max_length=254, blank=True)
    subject = models.TextField(blank=True)
    body = models.TextField(blank=True)
    outcome = models.CharField(max_length=10, choices=DeliveryStatus, default=DeliveryStatus.WAITING)
    error = models.TextField(blank=True)  # of the last attempt
    attempt_count = models.PositiveSmallIntegerField(default=0)
    next_attempt_at = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["announcement", "user"], name="one_mail_per_person")]
        indexes = [
            models.Index(fields=["announcement", "outcome"]),
            models.Index(fields=["next_attempt_at"], condition=Q(outcome="waiting"), name="delivery_due"),
        ]

    def __str__(self) -> str:
        return str(self.announcement or self.subject)

    @property
    def is_undelivered(self) -> bool:
        """Whether it was not sent, and is not retried automatically."""
        return self.outcome in (DeliveryStatus.REFUSED, DeliveryStatus.FAILED)


class Mailing(models.Model):
    """Records that an announcement was mailed, for the daily limit. It remains after the announcement is deleted."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="mailings")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.competition}, {self.created_at}"
