"""The label distribution, and its change between splits."""

from collections.abc import Iterator
from statistics import NormalDist

from scoring.audit.findings import Finding
from scoring.audit.splits import Split
from scoring.messages import format_count, format_examples, quote_text

_DOMINANT_SHARE = 0.9
_MIN_LABEL_SUPPORT = 5  # items
_SIGNIFICANCE_LEVEL = 0.001
_LARGE_SHIFT = 0.05


def check_balance(split: Split) -> Iterator[Finding]:
    if not split.support:
        return
    item_count, label_counts = len(split.labels), split.support.most_common()
    (top_label, max_count), (rarest, min_count) = label_counts[0], label_counts[-1]
    message = (
        f"{format_count(item_count, 'item')} and {format_count(len(label_counts), 'label')}, "
        f"from {quote_text(top_label)} ({max_count / item_count:.1%}) "
        f"down to {quote_text(rarest)} ({min_count / item_count:.1%})."
    )
    if is_dominant := max_count >= _DOMINANT_SHARE * item_count:
        message += " Always answering the first scores well on accuracy: rank by a macro average."
    if rare_labels := [label for label, count in label_counts if count < _MIN_LABEL_SUPPORT]:
        message += f" Fewer than {_MIN_LABEL_SUPPORT} items have {format_examples(rare_labels)}: "
        message += "one answer moves a macro average a lot."
    details = {"items": item_count, "labels": [{"label": label, "items": count} for label, count in label_counts]}
    yield Finding("balance", "warning" if is_dominant or rare_labels else "note", split.name, message, details)


def find_drift(earlier: Split, later: Split) -> Iterator[Finding]:
    if not earlier.support or not later.support:
        return
    if unseen_labels := sorted(later.support.keys() - earlier.support.keys()):
        message = (
            f"No item of {earlier.name} has {format_examples(unseen_labels)}. "
            "Add examples there, or check the labels' spelling."
        )
        yield Finding("unseen labels", "warning", later.name, message, {"other": earlier.name, "labels": unseen_labels})
    if shifts := _list_significant_shifts(earlier, later):
        label, before, after = shifts[0]
        is_large = any(abs(new - old) >= _LARGE_SHIFT or max(old, new) >= 3 * min(old, new) for _, old, new in shifts)
        message = (
            f"The share of {format_count(len(shifts), 'label')} differs from {earlier.name} by more than chance. "
            f"{quote_text(label)} moves most: {before:.1%} there, {after:.1%} here."
        )
        labels = [dict(zip(("label", "before", "after"), shift, strict=True)) for shift in shifts]
        details = {"other": earlier.name, "labels": labels}
        yield Finding("drift", "warning" if is_large else "note", later.name, message, details)


def _list_significant_shifts(earlier: Split, later: Split) -> list[tuple[str, float, float]]:
    """The labels whose shares differ in a Bonferroni-corrected two-proportion z-test, largest difference first."""
    labels, earlier_count, later_count = sorted(earlier.support | later.support), len(earlier.labels), len(later.labels)
    critical_z = NormalDist().inv_cdf(1 - _SIGNIFICANCE_LEVEL / len(labels) / 2)
    variance_factor, shifts = 1 / earlier_count + 1 / later_count, []
    for label in labels:
        before, after = earlier.support[label] / earlier_count, later.support[label] / later_count
        pooled = (earlier.support[label] + later.support[label]) / (earlier_count + later_count)
        # The continuity correction prevents false positives for rare labels.
        if abs(after - before) - variance_factor / 2 > critical_z * (pooled * (1 - pooled) * variance_factor) ** 0.5:
            shifts.append((label, before, after))
    return sorted(shifts, key=lambda shift: -abs(shift[2] - shift[1]))
