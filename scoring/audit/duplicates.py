"""Duplicate texts, within one split or across two."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from scoring.audit.findings import Finding, Severity
from scoring.audit.splits import Split
from scoring.messages import format_count, quote_text

_MAX_EXAMPLES = 5

# The minimum shares of a split's items for a warning and for a problem. A few duplicates are normal.
_THRESHOLDS = {"empty": (0.01, 0.2), "repeats": (0.05, 0.5), "conflicts": (0.02, 0.2), "overlap": (0.001, 0.01)}


def find_duplicates(split: Split) -> Iterator[Finding]:
    counts = Counter(split.normalized_texts)
    rows_by_key: defaultdict[str, list[int]] = defaultdict(list)
    for row, key in enumerate(split.normalized_texts):
        if counts[key] > 1 or not key:
            rows_by_key[key].append(row)
    yield from _report_rows("empty", split, rows_by_key.pop("", []), "No text", "Fill in or remove them.")
    duplicate_rows = sorted(row for rows in rows_by_key.values() for row in rows[1:])
    yield from _report_rows("repeats", split, duplicate_rows, "The same text as an earlier item", "Keep one of each.")
    if split.labels:
        conflicting_rows = [
            row for rows in rows_by_key.values() if len({split.labels[row] for row in rows}) > 1 for row in rows
        ]
        description = "The same text as another item, but a different label"
        yield from _report_rows("conflicts", split, conflicting_rows, description, "No system can get them all right.")


def find_overlap(earlier: Split, later: Split) -> Iterator[Finding]:
    earlier_keys = set(earlier.normalized_texts) - {""}
    rows = [row for row, key in enumerate(later.normalized_texts) if key in earlier_keys]
    description = f"A text that also stands in {earlier.name}"
    return _report_rows("overlap", later, rows, description, "Remove them from one of the two.", other=earlier.name)


def _report_rows(
    check: str, split: Split, rows: list[int], description: str, remedy: str, **details: Any
) -> Iterator[Finding]:
    if not rows:
        return
    share, (warning_share, problem_share) = len(rows) / len(split.texts), _THRESHOLDS[check]
    severity: Severity = "problem" if share >= problem_share else "warning" if share >= warning_share else "note"
    examples = [{"item": row + 1, "text": split.texts[row][:280]} for row in rows[:_MAX_EXAMPLES]]
    example = f"item {rows[0] + 1:,}" + (
        f", {quote_text(split.texts[rows[0]])}" if split.normalized_texts[rows[0]] else ""
    )
    message = f"{description}: {format_count(len(rows), 'item')} ({share:.2%}), such as {example}. {remedy}"
    details |= {"items": len(rows), "share": share, "texts": len({split.normalized_texts[row] for row in rows})}
    yield Finding(
        check,
        severity,
        split.name,
        message,
        details | {"examples": examples, "item_numbers": sorted(row + 1 for row in rows)},
    )
