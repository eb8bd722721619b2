"""Sealed rankings, stored analyses and report settings."""

from datetime import datetime
from functools import lru_cache
from typing import Any

from django.db import models
from django.utils import timezone

from competition.models import Job, Phase, ScoringVersion


class Publication(models.Model):
    """An immutable published ranking. A correction creates the next version."""

    phase = models.ForeignKey(Phase, models.PROTECT, related_name="publications")
    version = models.PositiveSmallIntegerField()
    scoring = models.ForeignKey(ScoringVersion, models.PROTECT, related_name="+")
    published_at = models.DateTimeField()
    note = models.TextField(blank=True)
    document = models.TextField()  # JSON: the ranking, with the SHA-256 of the gold and of each counted file
    seal = models.CharField(max_length=64)  # the SHA-256 of the document

    class Meta:
        ordering = ["-version"]
        constraints = [models.UniqueConstraint(fields=["phase", "version"], name="one_publication_per_version")]

    def __str__(self) -> str:
        return f"{self.phase}, version {self.version}"


BOARD, REPORT, RUN, COMPARISON = "board", "report", "run", "comparison"


class Analysis(Job):
    """A job and its latest result, which can be recomputed at any time."""

    KIND = "analysis"
    handler = "reports.analyze"

    scoring = models.ForeignKey(ScoringVersion, models.CASCADE, related_name="analyses")
    subject = models.CharField(max_length=80)  # "board", "report SPLIT", "run SPLIT ID" or "comparison SPLIT ID ID"
    revision = models.PositiveBigIntegerField(default=0)  # the phase revision that a board analysis covers
    cooldown_until = models.DateTimeField(default=timezone.now)
    result = models.JSONField(default=dict)

    class Meta(Job.Meta):
        constraints = [models.UniqueConstraint(fields=["scoring", "subject"], name="one_analysis_per_subject")]

    def __str__(self) -> str:
        return f"{self.scoring}: {self.subject}"


def get_latest_analysis(scoring_id: int, subject: str) -> dict[str, Any]:
    """Return the stored result, or an empty dict. The dict is shared between requests: do not mutate it."""
    version = Analysis.objects.filter(scoring=scoring_id, subject=subject).values_list("pk", "finished_at").first()
    return load_cached_analysis(*version) if version else {}


@lru_cache(maxsize=16)
def load_cached_analysis(pk: int, finished_at: datetime | None) -> dict[str, Any]:
    """`finished_at` is part of the cache key, so each result is read once."""
    return Analysis.objects.filter(pk=pk).values_list("result", flat=True).first() or {}


class PublicReport(models.Model):
    """Marks the report of `phase` as public once the phase is published."""

    phase = models.OneToOneField(Phase, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"Public report of {self.phase}"
