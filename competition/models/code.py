"""The set-up of a phase that runs participants' programs, and the environments that they run in."""

from django.conf import settings
from django.db import models

from competition.models.files import StoredFile
from competition.models.jobs import Queue
from scoring.task import DEFAULT_CODE_COMMAND, DEFAULT_CODE_SECONDS, Metric

RESOURCE_METRICS = {
    key: Metric(key, title, proportion=False, lower_is_better=True, decimals=decimals)
    for key, title, decimals in (("runtime_seconds", "Run time (s)", 2), ("peak_memory_bytes", "Peak memory (MB)", 0))
}


class CodeProtocol(models.TextChoices):
    """The platform whose directory layout and metadata files a phase follows."""

    CODABENCH = "codabench"
    CODALAB = "codalab"


class CodeSetup(models.Model):
    """`competition.schema.Code` documents the fields. The sample input is one of the phase's downloads."""

    input = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    command = models.CharField(max_length=1000, default=DEFAULT_CODE_COMMAND)
    seconds = models.PositiveIntegerField(default=DEFAULT_CODE_SECONDS)
    environment = models.CharField(max_length=200, blank=True)
    columns = models.JSONField(default=list, blank=True)  # keys of `RESOURCE_METRICS`
    protocol = models.CharField(max_length=10, choices=CodeProtocol, blank=True)
    ingestion_program = models.ForeignKey(StoredFile, models.PROTECT, null=True, blank=True, related_name="+")

    def __str__(self) -> str:
        return self.command

    @property
    def queue(self) -> str:
        return str(settings.ENVIRONMENT_OPTIONS.get(self.environment, {}).get("queue", Queue.CODE))

    @property
    def environment_info(self) -> EnvironmentInfo | None:
        name = self.environment if self.environment in settings.SCORER_ENVIRONMENTS else ""
        return EnvironmentInfo.objects.filter(name=name).first()


class EnvironmentInfo(models.Model):
    """Written by each code worker when it starts, since the web server may not have the environment."""

    name = models.CharField(max_length=200, unique=True)  # empty for the site's own Python
    python_version = models.CharField(max_length=50)
    packages = models.JSONField()  # [[name, version], ...]

    def __str__(self) -> str:
        return self.name
