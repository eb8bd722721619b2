import hashlib
import secrets

from django.db import models
from django.db.models import Q
from django.urls import reverse

from competition.models.accounts import User
from competition.models.competitions import Competition


def generate_invite_code() -> str:
    return secrets.token_urlsafe(16)


class Admission(models.TextChoices):
    PENDING = "pending", "Waiting"
    APPROVED = "approved"
    REJECTED = "rejected"


class Team(models.Model):
    competition = models.ForeignKey(Competition, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=60)
    folded_name = models.CharField(max_length=240)  # casefolded, for case-insensitive uniqueness
    pseudonym = models.CharField(max_length=60, blank=True)  # empty unless the competition has pseudonyms
    invite_code = models.CharField(max_length=32, unique=True, default=generate_invite_code)
    admission = models.CharField(max_length=10, choices=Admission, default=Admission.APPROVED)
    reason = models.CharField(max_length=300, blank=True)  # why it was rejected; shown to the team
    answers = models.JSONField(default=dict, blank=True)  # by the text of the organizers' question
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["competition", "folded_name"], name="one_team_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def board_name(self) -> str:
        return self.pseudonym or self.name

    @property
    def is_admitted(self) -> bool:
        return self.admission == Admission.APPROVED

    @property
    def ordered_answers(self) -> list[tuple[str, str]]:
        """Sorted by question order, which PostgreSQL's JSON loses. Answers to removed questions come last."""
        ordered = {question["text"]: "" for question in self.competition.questions} | self.answers
        return [(question, answer) for question, answer in ordered.items() if answer]


class Membership(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    competition = models.ForeignKey(Competition, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    is_captain = models.BooleanField(default=False)
    joined_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["competition", "user"], name="one_team_per_person"),
            models.UniqueConstraint(fields=["team"], condition=Q(is_captain=True), name="one_captain_per_team"),
        ]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"


class FormerMembership(models.Model):
    """Records that `user` left `team` or was removed. The team's earlier attempts still bind the user."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="former_memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="former_memberships")
    left_at = models.DateTimeField(auto_now_add=True, db_column="at")
    was_rejected = models.BooleanField(default=False)  # the team's admission at `left_at`

    class Meta:
        db_table = "competition_departure"

    def __str__(self) -> str:
        return f"{self.user} left {self.team}"


class FormerOrganizer(models.Model):
    """A former organizer had access to the gold, and so is never ranked."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="former_organizers")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"{self.user} organized {self.competition}"


class Invitation(models.Model):
    """A link from the organizers that registers one team, already approved."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="invitations")
    recipient = models.CharField(max_length=254)  # a name, or an e-mail address
    code = models.CharField(max_length=32, unique=True, default=generate_invite_code)
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="invitations")  # who used it
    roster_row = models.JSONField(default=list, blank=True)  # [[column, value], ...]; empty if not from a roster
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.recipient

    def get_absolute_url(self) -> str:
        return reverse("invited", args=[self.competition.slug, self.code])


class Terms(models.Model):
    """An immutable snapshot of the terms that a user accepted."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="accepted_terms")
    text = models.TextField(blank=True)
    sha256 = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["competition", "sha256"], name="terms_stored_once")]

    def __str__(self) -> str:
        return self.sha256[:8]


def hash_terms(competition: Competition) -> str:
    return hashlib.sha256(competition.terms.encode()).hexdigest()


class TermsAcceptance(models.Model):
    terms = models.ForeignKey(Terms, models.CASCADE, related_name="acceptances")
    user = models.ForeignKey(User, models.CASCADE, related_name="acceptances")
    team = models.CharField(max_length=60)  # the team's name at that time, kept if the team is deleted
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "competition_acceptance"
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.user} accepted {self.terms}"
