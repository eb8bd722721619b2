"""Builds the error analysis of one run from stored results and analyses."""

from typing import Any

from competition.models import Result, Submission
from competition.permissions.reports import can_view_gold, can_view_item_statistics, require_visible_result
from competition.permissions.viewer import Viewer
from leaderboard.models import RUN, get_latest_analysis
from leaderboard.rendering.tables import (
    Column,
    Document,
    Figure,
    Gauge,
    HighlightedText,
    Table,
    describe_scope,
    format_document_name,
)
from leaderboard.reports.services.confusions import build_confusion_tables, summarize_confusion
from leaderboard.reports.services.report import restart_analysis
from leaderboard.reports.services.sections import build_task_type_table
from leaderboard.standings.intervals import get_uncertainty
from scoring.task_types import get_task_type

MAX_UPLOADS = 200


def build_error_analysis(viewer: Viewer, submission: Submission) -> Document:
    phase, result = submission.phase, require_visible_result(viewer, submission)
    tables, has_details = [], viewer.can_view_details(phase)
    if has_details and result.labels:
        tables.append(build_labels_table(viewer, submission, result))
    if has_details and result.confusion:
        tables += build_confusion_tables(summarize_confusion(result.confusion), result.scoring.task.labels, "this run")
    has_run_analysis = result.scoring.has_built_in_scorer and get_task_type(result.scoring.task.type).has_run_analysis
    is_hidden = (
        not can_view_item_statistics(viewer, phase) if has_run_analysis else bool(result.labels) and not has_details
    )
    stored = load_run_analysis(submission, result) if has_run_analysis and not is_hidden else {}
    if stored:
        tables += [build_task_type_table(section, organizers_only=False) for section in stored["sections"]]
        if can_view_gold(viewer, phase):
            tables.append(build_examples_table(stored["examples"]))
    tables.append(build_progress_table(viewer, submission))
    metadata = {"split": result.split, "details_hidden": is_hidden}
    name, scope = format_document_name(phase, result.split, "run", submission.pk), describe_scope(phase, result.split)
    return Document(name, [table for table in tables if table.rows], stored is not None, metadata, scope)


def load_run_analysis(submission: Submission, result: Result) -> dict[str, Any] | None:
    """Return None until a worker has stored it."""
    subject = f"{RUN} {result.split} {submission.pk}"
    if stored := get_latest_analysis(result.scoring_id, subject):
        return stored
    restart_analysis(submission.phase, subject)
    return None


def build_examples_table(examples: list[dict[str, Any]]) -> Table:
    columns = [
        Column("item", "Item"),
        Column("gold", "Gold", kind="prose"),
        Column("predicted", "This run", kind="prose"),
    ]
    if any(example["text"] for example in examples):
        columns.insert(1, Column("text", "Text", kind="prose"))
    values = ([example[column.key] for column in columns] for example in examples)
    rows = [[HighlightedText(value) if isinstance(value, list) else value for value in row] for row in values]
    return Table("examples", "Gold and prediction", "The items with errors, the worst first.", columns, rows)


def build_labels_table(viewer: Viewer, submission: Submission, result: Result) -> Table:
    label_statistics = (
        get_uncertainty(submission.phase, result.split).labels if viewer.can_view_board(submission.phase) else {}
    )
    reference_titles = {"median": "Median team", "best": "Best team"} if label_statistics else {}
    labels = {label.id: label for label in result.scoring.task.labels}
    rows = sorted((row for row in result.labels if row["support"]), key=lambda row: -row["support"])
    gauges = [Gauge(row["f1"], marks=[label_statistics[row["label"]][key] for key in reference_titles]) for row in rows]
    return Table(
        "labels",
        "F1 for each label",
        "Against the median and the best of the ranked teams."
        if label_statistics
        else "The commonest label comes first.",
        [
            Column("label", "Label"),
            Column("f1", "This run", ".1%"),
            *(Column(f"{key}_f1", title, ".1%") for key, title in reference_titles.items()),
            Column("items", "Items", ","),
        ],
        [
            [labels[row["label"]], row["f1"], *gauge.marks, row["support"]]
            for row, gauge in zip(rows, gauges, strict=True)
        ],
        figure=Figure.BARS,
        gauges=gauges,
        legend=["This run", *reference_titles.values()],
    )


def build_progress_table(viewer: Viewer, submission: Submission) -> Table:
    assert submission.phase.scoring
    primary = submission.phase.scoring.metrics[0]
    uploads = viewer.list_submissions().filter(phase=submission.phase, team=submission.team_id, status=Submission.DONE)
    rows = []
    for upload, result in reversed(viewer.attach_results(uploads[:MAX_UPLOADS])):
        if result and (score := result.scores.get(primary.key)) is not None:
            rows.append([upload.received_at, upload.pk, upload.system or None, score])
    return Table(
        "progress",
        "Progress over time",
        f"The team's {'latest ' if len(rows) == MAX_UPLOADS else ''}uploads to this phase.",
        [
            Column("received_at", "Received"),
            Column("run", "Run", "d"),
            Column("system", "System"),
            Column.from_metric(primary),
        ],
        rows,
        figure=Figure.LINE,
        max_page_rows=MAX_UPLOADS,
    )
