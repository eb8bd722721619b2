from datetime import datetime

from django.db import models
from django.db.models import F, Subquery
from django.utils import timezone

from competition.models.competitions import Competition
from competition.models.phases import Phase
from competition.models.submissions import Submission
from competition.models.teams import Team


class RankingStatus(models.TextChoices):
    RANKED = "ranked"
    UNRANKED = "unranked", "Unranked: shown without a rank"
    DISQUALIFIED = "disqualified", "Disqualified: off the board"


class Entry(models.Model):
    """One team in one phase. It exists from the team's first upload or extension."""

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="entries")
    team = models.ForeignKey(Team, models.CASCADE, related_name="entries")
    extra_attempts = models.PositiveSmallIntegerField(default=0)
    deadline = models.DateTimeField(null=True, blank=True)
    chosen = models.ForeignKey(Submission, models.SET_NULL, null=True, blank=True, related_name="+")
    chosen_by_division = models.JSONField(default=dict, blank=True)  # submission ids, by `Submission.division`
    standing = models.CharField(max_length=12, choices=RankingStatus, default=RankingStatus.RANKED)
    reason = models.CharField(max_length=300, blank=True)  # why it is unranked or disqualified
    withdrawn = models.BooleanField(default=False)
    revision = models.PositiveBigIntegerField(default=0)  # the phase revision at the entry's last change

    class Meta:
        constraints = [models.UniqueConstraint(fields=["phase", "team"], name="one_entry_per_team")]
        indexes = [models.Index(fields=["phase", "revision"])]

    def __str__(self) -> str:
        return f"{self.team} in {self.phase}"

    @classmethod
    def get_for_team(cls, team: Team, phase: Phase) -> Entry:
        return cls.list_for_team(team, [phase])[0]

    @classmethod
    def list_for_team(cls, team: Team, phases: list[Phase]) -> list[Entry]:
        """Return one entry per phase, unsaved if the team has none there yet."""
        stored = {entry.phase_id: entry for entry in cls.objects.filter(team=team)}
        entries = [stored.get(phase.pk) or cls() for phase in phases]
        for entry, phase in zip(entries, phases, strict=True):
            entry.phase, entry.team = phase, team
        return entries

    @property
    def chosen_ids(self) -> set[int]:
        """The primary runs of the whole board and of the divisions."""
        return set(filter(None, (self.chosen_id, *self.chosen_by_division.values())))

    def remove_from_divisions(self, submission: Submission) -> None:
        self.chosen_by_division = {name: pk for name, pk in self.chosen_by_division.items() if pk != submission.pk}

    def remove_choice(self, submission: Submission) -> None:
        self.remove_from_divisions(submission)
        if self.chosen_id == submission.pk:
            self.chosen = None

    @property
    def closes(self) -> datetime | None:
        return max(self.phase.closes, self.deadline) if self.phase.closes and self.deadline else self.phase.closes

    @property
    def is_open(self) -> bool:
        return self.get_state_at(timezone.now()) == "open"

    def get_state_at(self, timestamp: datetime) -> str:
        state = self.phase.get_state_at(timestamp)
        return "open" if state == "closed" and self.deadline and timestamp <= self.deadline else state


def mark_entry_changed(phase: Phase, team_id: int | None) -> None:
    """Call it in every transaction that changes a team's rows on a board. Cached standings then reread that team."""
    phase.increment_revision()
    if team_id:
        revision = Subquery(Phase.objects.filter(pk=phase.pk).order_by().values("revision"))
        Entry.objects.filter(phase=phase, team=team_id).update(revision=revision)


def mark_boards_changed(competition: Competition) -> None:
    """Make cached standings reread every team, for a change that no entry records. Requires all phase locks."""
    next_revision = F("revision") + 1
    Phase.objects.filter(subtask__competition=competition).update(revision=next_revision, reload_revision=next_revision)


def mark_board_changed(phase: Phase) -> None:
    """Like `mark_boards_changed`, for one phase."""
    next_revision = F("revision") + 1
    Phase.objects.filter(pk=phase.pk).update(revision=next_revision, reload_revision=next_revision)
