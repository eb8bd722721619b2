"""Builds the confusion matrix and confused pairs tables, for one run or pooled over all teams."""

from heapq import nlargest
from typing import Any

from leaderboard.rendering.tables import Column, Figure, Table
from scoring.task import Label

MAX_LABELS = 30
MAX_PAIRS = 10


def summarize_confusion(confusion: list[list[int]]) -> dict[str, Any]:
    """Keep at most `MAX_LABELS` labels. Each row ends with the counts of other labels and of missing answers."""
    support = list(map(sum, confusion))
    used_labels = [
        label for label, item_count in enumerate(support) if item_count or any(row[label] for row in confusion)
    ]
    top_labels = sorted(nlargest(MAX_LABELS, used_labels, key=support.__getitem__))
    rows = []
    for gold in filter(support.__getitem__, top_labels):
        counts = [confusion[gold][label] for label in top_labels]
        unanswered = confusion[gold][-1]
        rows.append([gold, [*counts, support[gold] - sum(counts) - unanswered, unanswered]])
    mistakes = (
        (gold, predicted, count, count / support[gold])
        for gold, row in enumerate(confusion)
        for predicted, count in enumerate(row[:-1])
        if count and predicted != gold
    )
    pairs = nlargest(MAX_PAIRS, mistakes, key=lambda pair: pair[2])
    return {"labels": top_labels, "cut": len(used_labels) > len(top_labels), "rows": rows, "pairs": pairs}


def build_confusion_tables(summary: dict[str, Any], labels: tuple[Label, ...], subject: str) -> list[Table]:
    columns = [Column(f"as:{labels[label].id}", labels[label], ".0%") for label in summary["labels"]]
    columns += [Column("other", "Other", ".0%"), Column("no_answer", "No answer", ".0%")]
    column_indices = [
        index
        for index in range(len(columns))
        if index < len(summary["labels"]) or any(counts[index] for _, counts in summary["rows"])
    ]
    truncation_note = f" It has the {MAX_LABELS} commonest labels." if summary["cut"] else ""
    matrix = Table(
        "confusions",
        "Confusion matrix",
        f"Each row is a gold label, and shows in percent what {subject} predicted for it.{truncation_note}",
        [Column("gold", "Gold"), *(columns[index] for index in column_indices)],
        [
            [labels[gold], *(counts[index] / sum(counts) for index in column_indices)]
            for gold, counts in summary["rows"]
        ],
        figure=Figure.MATRIX,
    )
    pairs = Table(
        "confused-pairs",
        "Most confused pairs",
        f"The mistakes that {subject} made most often.",
        [
            Column("gold", "Gold"),
            Column("predicted", "Taken for"),
            Column("count", "Times", ","),
            Column("share", "% of the gold label", ".1%"),
        ],
        [[labels[gold], labels[predicted], count, share] for gold, predicted, count, share in summary["pairs"]],
    )
    return [matrix, pairs] if pairs.rows else [matrix]
