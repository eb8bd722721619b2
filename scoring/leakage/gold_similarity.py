"""Detects that a gold is a corrected version of another, so that neither is released while the other is hidden."""

from collections import Counter
from collections.abc import Sequence
from operator import eq

from scoring.gold import Gold
from scoring.leakage.ordering import have_distinct_items

SIZE_TOLERANCE = 0.1
MIN_KAPPA = 0.7


def is_same_test_set(a: Gold, b: Gold) -> bool:
    """Whether the golds agree far above chance: by id, or by row counted from the start and from the end."""
    if have_distinct_items(a, b):
        return False
    if a.fingerprints & b.fingerprints:
        return True
    a_targets, b_targets = format_targets(a), format_targets(b)
    return any(is_same_target(first, second) for first in a_targets for second in b_targets)


def format_targets(gold: Gold) -> list[dict[str, str]]:
    """Each target's values by id or row number. Constant targets are omitted, because they match in unrelated golds."""
    format_items = gold.task_type.format_items
    targets = [texts for texts in map(format_items, gold.values_by_target) if len(set(texts)) > 1]
    keys = gold.ids or list(map(str, range(1, gold.items + 1)))
    return [dict(zip(keys, texts, strict=True)) for texts in targets or [format_items(gold.values)]]


def is_same_target(first: dict[str, str], second: dict[str, str]) -> bool:
    a, b = list(first.values()), list(second.values())
    kappa_by_id = compute_cohens_kappa(a, [second.get(key) for key in first])
    # An inserted row shifts the later rows, but they stay aligned when counted from the end.
    kappa_by_row = compute_cohens_kappa(a, b) + (compute_cohens_kappa(a[::-1], b[::-1]) if len(a) != len(b) else 0)
    return max(kappa_by_id, kappa_by_row) > MIN_KAPPA


def compute_cohens_kappa(a: Sequence[str], b: Sequence[str | None]) -> float:
    """1 for equal sequences, and about 0 for independent ones."""
    b_counts = Counter(b)
    observed = sum(map(eq, a, b, strict=False)) / min(len(a), len(b))
    expected = sum(count * b_counts[value] for value, count in Counter(a).items()) / (len(a) * len(b))
    return (observed - expected) / (1 - expected) if expected < 1 else 1
