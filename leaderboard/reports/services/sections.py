"""The report's tables."""

from collections import defaultdict
from datetime import datetime
from statistics import median
from typing import Any

from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from competition.models import Competition, Phase, ScoringVersion
from leaderboard.rendering.tables import Column, Figure, Gauge, LazySequence, Table
from leaderboard.standings.intervals import Uncertainty
from leaderboard.standings.rows import Row, RowKind, format_row_name
from scoring.task import Metric
from scoring.task_types import create_task_type, get_task_type


def list_report_metrics(metrics: list[Metric]) -> list[Metric]:
    """Omit micro and weighted F1 where accuracy is reported, since they add little for single-label tasks."""
    primary, *others = metrics
    redundant_keys = ("micro_f1", "weighted_f1") if any(metric.key == "accuracy" for metric in metrics) else ()
    return [primary, *(metric for metric in others if metric.key not in redundant_keys)]


def build_ranking_table(metrics: list[Metric], rows: list[Row], uncertainty: Uncertainty) -> Table:
    primary, *others = list_report_metrics(metrics)
    columns = [Column("rank", "Rank", "d"), Column("team", "Team"), Column.from_metric(primary)]
    if uncertainty.has_intervals:
        columns += [
            Column("interval", "95% interval", columns[-1].number_format, "interval"),
            Column("group", "Group", kind="group"),
        ]

    def build_gauge(row: Row) -> Gauge:
        return Gauge(row.scores.get(primary.key), uncertainty.get_interval(row))

    def build_cells(row: Row) -> list[Any]:
        score, interval, _ = build_gauge(row)
        interval_cells = (
            [tuple(interval) if interval else None, uncertainty.get_group(row)] if uncertainty.has_intervals else []
        )
        return [
            row.rank,
            format_row_name(row),
            score,
            *interval_cells,
            *(row.scores.get(metric.key) for metric in others),
        ]

    return Table(
        "ranking",
        "Ranking",
        f"By {primary.title}. {uncertainty.explanation}".strip(),
        columns + [Column.from_metric(metric) for metric in others],
        LazySequence(build_cells, rows),
        name_column=1,
        figure=Figure.INTERVALS,
        gauges=LazySequence(build_gauge, rows),
        legend=[primary.title],
        lower_is_better=primary.lower_is_better,
        baseline_indices={index for index, row in enumerate(rows) if row.kind == RowKind.BASELINE},
    )


def build_labels_table(
    scoring: ScoringVersion, rows: list[Row], uncertainty: Uncertainty, stored: dict[str, Any]
) -> Table:
    teams, support = {row.submission_id: row.team for row in rows}, stored["support"]
    labels = [label for label in scoring.task.labels if support.get(label.id) and label.id in uncertainty.labels]
    label_statistics = [
        (label, uncertainty.labels[label.id]) for label in sorted(labels, key=lambda label: -support[label.id])
    ]
    return Table(
        "labels",
        "Best F1 for each label",
        "The best F1 of any ranked team, beside the label's share of the test items.",
        [
            Column("label", "Label"),
            Column("best_f1", "Best F1", ".1%"),
            Column("median_f1", "Median F1", ".1%"),
            Column("share", "% of items", ".1%"),
            Column("team", "Best team"),
        ],
        [
            [label, f1["best"], f1["median"], support[label.id] / stored["items"], teams.get(f1["run"])]
            for label, f1 in label_statistics
        ],
        figure=Figure.BARS,
        gauges=[Gauge(f1["best"], marks=[f1["median"]]) for _, f1 in label_statistics],
        legend=["Best team", "Median team"],
    )


def build_unsolved_table(scoring: ScoringVersion, stored: dict[str, Any], is_withheld: bool, with_texts: bool) -> Table:
    """The texts are a download for registered teams, so only organizers get them here."""
    unsolved, labels = stored["unsolved"], scoring.task.labels
    items = unsolved["items"]
    number_format = ".4f" if all(isinstance(item["gold"], float) for item in items) else ""
    columns = [Column("item", "Item"), Column("gold", "Gold", number_format)]
    voters = "Best run says" if unsolved["voters"] == 1 else f"Top {unsolved['voters']} runs say"
    columns.append(Column("voted", voters, number_format))
    if with_texts and any(item["text"] for item in items):
        columns.append(Column("text", "Text", kind="prose"))
    if items and isinstance(items[0]["gold"], list):  # label indices
        items = [item | {key: [labels[index] for index in item[key]] for key in ("gold", "voted")} for item in items]
    if not get_task_type(scoring.task.type).is_continuous:
        title = "Items that no team got right"
        note = f"{unsolved['count']:,} of {stored['items']:,} items. Those on which the top runs agree most come first."
    else:
        title, note = "Items that every team missed by most", "By the error of the run that came closest."
    if unsolved["count"] > len(items):
        note += f" The first {len(items):,} are listed."
    page_note = "They stay out of the public report while another phase may be scored on them." if is_withheld else ""
    cells = [[item[column.key] for column in columns] for item in items]
    return Table(
        "unsolved", title, note, columns, cells, max_page_rows=10, organizers_only=is_withheld, page_note=page_note
    )


def build_task_type_table(section: dict[str, Any], *, organizers_only: bool) -> Table:
    """`section` is a stored `ReportSection`. It may quote the gold."""
    columns, x_column = [Column(*column) for column in section["columns"]], section.get("x_column")
    table = Table(section["key"], section["title"], section["note"], columns, section["rows"])
    table.organizers_only = organizers_only
    if x_column is not None:
        table.figure, table.x_column = Figure.CURVES, x_column
    return table


def build_vote_table(scoring: ScoringVersion, stored: dict[str, Any]) -> Table:
    votes = stored["votes"] if len(stored["votes"]) > 1 else []
    metrics = [
        metric for metric in list_report_metrics(scoring.metrics) if all(metric.key in scores for _, scores in votes)
    ]
    rule = create_task_type(scoring.task).describe_vote(scoring.metrics[0])
    return Table(
        "vote",
        "A vote of the top runs",
        f"{rule} The runs were picked on these same items, which flatters the vote.",
        [Column("runs", "Runs"), *map(Column.from_metric, metrics)],
        [
            ["Best run" if size == 1 else f"Top {size}", *(scores[metric.key] for metric in metrics)]
            for size, scores in votes
        ],
    )


def build_systems_table(competition: Competition, primary: Metric, rows: list[Row]) -> Table:
    questions = [question for question in competition.questions if question.get("choices")]
    answers = dict(competition.teams.values_list("pk", "answers")) if questions else {}
    cells = []
    for question in questions:
        scores = defaultdict(list)  # the best first, as on the board
        for row in rows:
            if row.rank and (score := row.scores.get(primary.key)) is not None:
                scores[answers.get(row.team_id or 0, {}).get(question["text"])].append(score)
        cells += [
            [question["text"], answer, len(values), values[0], median(values)]
            for answer, values in scores.items()
            if answer in question["choices"]
        ]
    return Table(
        "systems",
        "Results by kind of system",
        f"{primary.title}, by the teams' answers to the organizers' questions.",
        [
            Column("question", "Question"),
            Column("answer", "Answer"),
            Column("teams", "Teams", ","),
            Column.from_metric(primary, "best", "Best"),
            Column.from_metric(primary, "median", "Median"),
        ],
        cells,
        name_column=1,
    )


def build_progress_table(scoring: ScoringVersion, best_scores: list[tuple[str, float]]) -> Table:
    return Table(
        "progress",
        "Best score over time",
        "Each upload of a ranked team that beat all before it, whether or not it counted in the end.",
        [Column("received_at", "Received"), Column.from_metric(scoring.metrics[0])],
        [[datetime.fromisoformat(received_at), score] for received_at, score in best_scores],
        figure=Figure.STEPS,
    )


def build_sizes_table(phase: Phase, training_items: int | None, split_sizes: dict[str, dict[str, int]]) -> Table:
    """`split_sizes` is by scoring version id. Phases with the same items share a row, so that none is counted twice."""
    titles = defaultdict(list)
    for sibling in phase.subtask.phases.select_related("scoring"):
        if (scoring := sibling.scoring) and scoring.items:
            sizes = split_sizes.get(str(scoring.pk), {} if scoring.split_rule else {"": scoring.scored_item_count})
            for split, item_count in sorted(sizes.items()):
                suffix = f", {split} items" if scoring.split_rule else ""
                titles[scoring.test_set, scoring.split_rule, suffix, item_count].append(sibling.title)
    rows: list[list[Any]] = [["Training data", training_items]] if training_items else []
    rows += [
        [f"{get_text_list(names, 'and')} phase{pluralize(names)}{suffix}", item_count]
        for (*_, suffix, item_count), names in titles.items()
    ]
    columns = [Column("data", "Data"), Column("items", "Items", ",")]
    return Table("sizes", "Data set sizes", "The items on which each phase is scored.", columns, rows)


def build_similar_files_table(matches: list[dict[str, Any]]) -> Table:
    def build_cells(match: dict[str, Any]) -> list[Any]:
        similarity = "identical" if match["identical"] else "nearly identical"
        return [*match["teams"], similarity, match["agreement"], match["shared"]]

    return Table(
        "similar-files",
        "Similar files",
        "Counted runs of different teams that are the same, or share nine in ten of their mistakes. "
        "A common starter system can cause this too.",
        [
            Column("team", "Team"),
            Column("other_team", "Other team"),
            Column("predictions", "Predictions"),
            Column("agreement", "% same answers", ".2%"),
            Column("shared_mistakes", "% shared mistakes", ".2%"),
        ],
        LazySequence(build_cells, matches),
        organizers_only=True,
    )
