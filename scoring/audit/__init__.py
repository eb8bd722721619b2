"""Checks a task's data for defects. Findings contain gold labels, so only organizers may see them."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

from scoring.audit import balance, duplicates, label_leakage
from scoring.audit.findings import SEVERITIES, Finding
from scoring.audit.splits import Split, labels_of
from scoring.audit.texts import read_texts

__all__ = ["SEVERITIES", "Split", "audit", "labels_of", "read_texts"]


def audit(splits: Sequence[Split]) -> list[dict[str, Any]]:
    """The findings as dictionaries, most severe first. `splits` must be in release order, training first."""
    findings: list[Finding] = []
    for check in (label_leakage.find_label_leaks, duplicates.find_duplicates, balance.check_balance):
        findings += (finding for split in splits for finding in check(split))
    for earlier, later in combinations(splits, 2):
        findings += (*duplicates.find_overlap(earlier, later), *balance.find_drift(earlier, later))
    return [asdict(finding) for finding in sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))]
