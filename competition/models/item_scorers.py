"""An item scorer is stored inside a task's JSON fields. Every scorer that a site loads runs in the sandbox."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from django.conf import settings
from django.core.files import File

from scoring.item_scorers.execution import MAX_SOURCE_BYTES, decode_source, send_to_sandbox
from scoring.sandbox import SandboxLimits
from scoring.task import ItemScorer, Metric

MAX_SECONDS = 600  # for each request, unless the operator's limit is lower


class SandboxedItemScorer(ItemScorer):
    @classmethod
    def parse_file(cls, name: str, content: bytes) -> Self:
        return cls(Path(name).name, decode_source(name, content))

    @classmethod
    def read_upload(cls, upload: File[Any]) -> Self:
        return cls.parse_file(upload.name or "metric.py", upload.read(MAX_SOURCE_BYTES + 1))

    def send_request(self, request: bytes) -> bytes:
        seconds = min(MAX_SECONDS, settings.SCORER_LIMITS.get("seconds", MAX_SECONDS))
        limits = SandboxLimits(**settings.SCORER_LIMITS | {"seconds": seconds})
        return send_to_sandbox(request, limits, [Path(settings.HOME), Path(settings.PACKAGE)])


def deserialize_item_scorer(task_fields: Mapping[str, Any]) -> SandboxedItemScorer | None:
    if not (fields := task_fields.get("item_scorer")):
        return None
    return SandboxedItemScorer(**fields | {"scores": tuple(Metric(**score) for score in fields["scores"])})
