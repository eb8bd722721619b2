"""The audit's result type."""

from dataclasses import dataclass
from typing import Any, Literal

type Severity = Literal["problem", "warning", "note"]

SEVERITIES: tuple[Severity, ...] = ("problem", "warning", "note")


@dataclass(frozen=True)
class Finding:
    check: str
    severity: Severity
    split: str
    message: str
    details: dict[str, Any]
