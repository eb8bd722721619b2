"""Compares the scores of two runs, with a paired significance test."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.utils import timezone

from competition.core.errors import Conflict, LimitReached
from competition.models import UNFINISHED_STATUSES, Phase, Result, ScoringVersion, Status, Submission
from competition.permissions.reports import list_comparable_uploads
from competition.permissions.viewer import Viewer
from leaderboard.models import COMPARISON, Analysis
from leaderboard.rendering.tables import (
    Column,
    Document,
    Figure,
    Gauge,
    Table,
    describe_scope,
    format_cell,
    format_document_name,
)
from leaderboard.reports.services.report import FAILURE_MESSAGE
from leaderboard.reports.services.scheduling import start_analysis
from leaderboard.standings.cache import get_standings
from leaderboard.standings.rows import format_row_name

MAX_PENDING_TESTS = 8  # per phase
MAX_WORKER_SECONDS, QUOTA_WINDOW = 200, timedelta(minutes=10)  # for the tests of one phase
NEIGHBOUR_COUNT = 50  # board rows listed on each side of a chosen run


@dataclass(frozen=True)
class ComparedRun:
    name: str
    scores: dict[str, float | None]
    labels: list[dict[str, Any]]
    submission: Submission


class ComparableRuns:
    """The runs that a viewer may compare: their own, and those on a board that they see."""

    def __init__(self, viewer: Viewer, phase: Phase, requested_split: str | None = None) -> None:
        if phase.scoring is None:
            raise Http404
        self.uploads = list_comparable_uploads(viewer, phase).select_related("team")
        self.viewer, self.phase, self.scoring = viewer, phase, phase.scoring
        self.split = viewer.get_split(phase, requested_split)
        self.board = get_standings(phase, self.split) if viewer.can_view_board(phase) else []
        self.results = Result.objects.filter(scoring=self.scoring, split=self.split, problem="")

    def load_run(self, run: int) -> ComparedRun:
        row = next((row for row in self.board if row.submission_id == run), None)
        name = format_row_name(row) if row else format_upload_name(get_object_or_404(self.uploads, pk=run))
        result = get_object_or_404(self.results.defer("confusion").select_related("submission__team"), submission=run)
        return ComparedRun(name, row.scores if row else result.scores, result.labels, result.submission)

    def list_entry_runs(self) -> list[int]:
        team = self.viewer.team
        return [row.submission_id for row in self.board if team and row.team_id == team.pk and row.is_entry]

    def list_choices(self, chosen: list[int]) -> dict[str, dict[int, str]]:
        """Return the form's options: the viewer's uploads, and the board rows at the top and around `chosen`."""
        centres = [NEIGHBOUR_COUNT, *(index for index, row in enumerate(self.board) if row.submission_id in chosen)]
        nearby_indices = {
            index for centre in centres for index in range(centre - NEIGHBOUR_COUNT, centre + NEIGHBOUR_COUNT)
        }
        board = {
            row.submission_id: f"{row.rank}. {row.team}" if row.rank else format_row_name(row)
            for index, row in enumerate(self.board)
            if index in nearby_indices
        }
        valid = self.uploads.filter(Exists(self.results.filter(submission=OuterRef("pk")))).order_by("-pk")
        uploads = [*valid[:NEIGHBOUR_COUNT], *valid.filter(pk__in=chosen)]
        others = {upload.pk: format_upload_name(upload) for upload in uploads if upload.pk not in board}
        return {"On the board": board, "Other uploads" if board else "Uploads": others}

    def compare_runs(self, a: int, b: int) -> Document:
        first, second = self.load_run(a), self.load_run(b)
        if first.submission.team_id and first.submission.team_id == second.submission.team_id:
            # A board row has only the team's name, which fits both runs.
            first, second = (
                run if run.submission.is_baseline else replace(run, name=format_upload_name(run.submission))
                for run in (first, second)
            )
        tables = [build_scores_table(self.scoring, first, second)]
        if self.viewer.can_view_details(self.phase) and first.labels:
            tables.append(build_labels_table(self.scoring, first, second))
        test = get_paired_test(self.viewer, self.scoring, self.split, a, b) if self.scoring.has_built_in_scorer else {}
        metadata = {"a": first.name, "b": second.name, "split": self.split, **(test or {})}
        name = format_document_name(self.phase, self.split, "runs", a, b)
        return Document(name, tables, test is not None, metadata, describe_scope(self.phase, self.split))


def format_upload_name(upload: Submission) -> str:
    system = f" ({upload.system})" if upload.system else ""
    return f"{upload.team.board_name if upload.team else 'Organizers'}, run {upload.pk}{system}"


def get_paired_test(viewer: Viewer, scoring: ScoringVersion, split: str, a: int, b: int) -> dict[str, Any] | None:
    """Return the test of `a` minus `b`, or None until a worker has run it. One analysis serves both orders."""
    subject = f"{COMPARISON} {split} {min(a, b)} {max(a, b)}"
    analysis = Analysis.objects.filter(scoring=scoring, subject=subject).first()
    if analysis and analysis.status == Status.INVALID:
        return {"detail": f"There is no test: {scoring.metrics[0].title} is undefined for a run, or items are too few."}
    if analysis and (test := analysis.result):
        low, high = test["interval"]
        reversed_fields = {"difference": -test["difference"], "interval": [-high, -low], "scores": test["scores"][::-1]}
        return dict(test if a <= b else test | reversed_fields)
    if analysis is None:
        enforce_comparison_quota(viewer, scoring)
    start_analysis(scoring, subject)
    if analysis and analysis.status == Status.FAILED:
        raise Conflict(FAILURE_MESSAGE)
    return None


def enforce_comparison_quota(viewer: Viewer, scoring: ScoringVersion) -> None:
    """A board has millions of pairs. Users without a team get half of each quota, so they cannot exhaust it."""
    quota_share = 1 if viewer.team or viewer.is_organizer else 0.5
    tests = scoring.analyses.filter(subject__startswith=COMPARISON)
    if tests.filter(status__in=UNFINISHED_STATUSES).count() >= quota_share * MAX_PENDING_TESTS:
        raise LimitReached("Many comparisons are waiting. Try again in a few seconds.")
    recent = tests.filter(received_at__gt=timezone.now() - QUOTA_WINDOW).values_list("seconds", flat=True)
    if not viewer.is_organizer and sum(max(seconds or 0, 1) for seconds in recent) >= quota_share * MAX_WORKER_SECONDS:
        raise LimitReached("Many runs have just been compared on this board. Try again in a few minutes.")


def build_scores_table(scoring: ScoringVersion, first: ComparedRun, second: ComparedRun) -> Table:
    scores = [[run.scores.get(metric.key) for metric in scoring.metrics] for run in (first, second)]
    differences = [None if a is None or b is None else a - b for a, b in zip(*scores, strict=True)]
    return Table(
        "scores",
        "Scores",
        "The difference is the first run minus the second.",
        [Column("run", "Run"), *map(Column.from_metric, scoring.metrics)],
        [[first.name, *scores[0]], [second.name, *scores[1]], ["Difference", *differences]],
    )


def build_labels_table(scoring: ScoringVersion, first: ComparedRun, second: ComparedRun) -> Table:
    label_results = zip(scoring.task.labels, first.labels, second.labels, strict=True)
    rows: list[list[Any]] = [
        [label, a["f1"], b["f1"], a["f1"] - b["f1"], a["support"]] for label, a, b in label_results if a["support"]
    ]
    rows.sort(key=lambda row: -row[3])
    return Table(
        "labels",
        "F1 for each label",
        f"From where {first.name} gains most to where {second.name} does.",
        [
            Column("label", "Label"),
            Column("a", first.name, ".1%"),
            Column("b", second.name, ".1%"),
            Column("difference", "Difference", "+.1%"),
            Column("items", "Items", ","),
        ],
        rows,
        figure=Figure.BARS,
        gauges=[Gauge(row[1], marks=[row[2]]) for row in rows],
        legend=[first.name, second.name],
    )


def format_test_result(scoring: ScoringVersion, test: dict[str, Any]) -> dict[str, str]:
    """Format `test` for the comparison page."""
    metric = scoring.metrics[0]
    number_format = Column.from_metric(metric).number_format
    leader = test["a"] if (test["difference"] > 0) != metric.lower_is_better else test["b"]
    return {
        "headline": f"{leader} is ahead by more than chance"
        if test["significant"]
        else "These runs cannot be told apart",
        "leader": leader if test["difference"] and not test["significant"] else "",
        "difference": format_cell(test["difference"] + 0.0, f"+{number_format}"),
        "interval": " to ".join(format_cell(bound + 0.0, f"+{number_format}") for bound in test["interval"]),
        "p_value": f"{test['p_value']:.3f}",
    }
