"""Selects the runs of a board, and ranks them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from enum import StrEnum
from functools import reduce
from itertools import batched
from math import inf
from operator import or_
from sys import intern
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Coalesce, NullIf

from competition.models import (
    Division,
    Entry,
    RankingStatus,
    Result,
    SelectionRule,
    Split,
    Submission,
    compute_sort_score,
)
from scoring.task import Metric

MAX_QUERY_PARAMETERS = 5000


class RowKind(StrEnum):
    RANKED = "ranked"
    UNRANKED = "unranked"
    CONTRASTIVE = "contrastive"
    BASELINE = "baseline"


class Row(NamedTuple):
    order: tuple[float, float, int]  # the better score first, then the earlier upload
    kind: str
    team_id: int | None
    team: str  # the pseudonym, if the team has one, so that nothing derived from a board has its name
    submission_id: int
    system: str
    reason: str  # why the entry is unranked
    scores: dict[str, float | None]
    signature: str = ""  # empty for a custom scorer, and for results that were stored before signatures
    rank: int | None = None

    @property
    def is_entry(self) -> bool:
        """Whether the row is its team's counted run."""
        return self.kind in (RowKind.RANKED, RowKind.UNRANKED)

    @property
    def entrant_key(self) -> int | str:
        """Identifies the entrant across subtasks: the team id, or a baseline's name."""
        return self.team_id or self.team


class BoardKey(NamedTuple):
    """The inputs of a board other than its entries and results."""

    phase_id: int
    scoring_id: int
    split: str
    selection_rule: str
    is_sealed: bool = False
    division: Division | None = None


class Run(NamedTuple):
    phase_id: int
    team_id: int
    received_at: datetime
    submission_id: int
    sort_score: float | None
    is_contrastive: bool
    division: str


class SelectedRun(NamedTuple):
    key: BoardKey
    kind: str
    reason: str = ""


class BoardChanges(NamedTuple):
    team_ids: set[int]  # the teams whose earlier rows are obsolete
    rows: list[Row]  # of those teams, and of all baselines


def load_changed_rows(revisions: Mapping[BoardKey, int]) -> dict[BoardKey, BoardChanges]:
    """Load what changed on each board after its revision. The query count is independent of the board count."""
    if not revisions:
        return {}
    keys, phase_ids = {key.phase_id: key for key in revisions}, defaultdict(list)
    for key, revision in revisions.items():
        phase_ids[revision].append(key.phase_id)
    is_changed = reduce(or_, (Q(phase__in=ids, revision__gt=revision) for revision, ids in phase_ids.items()))
    runs, team_ids = select_board_runs(revisions, Entry.objects.filter(is_changed))
    baselines = Submission.objects.filter(phase__in=keys, is_baseline=True).order_by().values_list("pk", "phase")
    changes = {key: BoardChanges(team_ids[key], []) for key in revisions}
    for key, row in load_rows(runs):
        changes[key].rows.append(row)
    for key, row in load_rows({pk: SelectedRun(keys[phase_id], RowKind.BASELINE) for pk, phase_id in baselines}):
        changes[key].rows.append(row._replace(team_id=None, team=row.system or "Baseline", system=""))
    return changes


def select_board_runs(
    keys: Iterable[BoardKey], entries: QuerySet[Entry]
) -> tuple[dict[int, SelectedRun], dict[BoardKey, set[int]]]:
    """Return the runs to display for `entries` by submission id, and the teams of `entries` on each board."""
    keys_by_phase, valid_runs = {key.phase_id: key for key in keys}, defaultdict(list)
    for run in map(Run._make, list_valid_runs(keys_by_phase.values(), entries)):
        valid_runs[run.phase_id, run.team_id].append(run)
    selected_runs: dict[int, SelectedRun] = {}
    team_ids: dict[BoardKey, set[int]] = {key: set() for key in keys_by_phase.values()}
    fields = ["phase", "team", "standing", "reason", "chosen", "withdrawn"]
    if any(key.division for key in team_ids):  # the whole board skips the join, and the parsing of JSON
        fields += ["chosen_by_division", "team__answers"]
    for phase_id, team_id, standing, reason, chosen_id, withdrawn, *division_values in entries.values_list(*fields):
        key, runs = keys_by_phase[phase_id], valid_runs[phase_id, team_id]
        team_ids[key].add(team_id)
        if division := key.division:
            chosen_ids, answers = division_values
            if division.is_per_upload:
                runs, chosen_id = [run for run in runs if run.division == division.name], chosen_ids.get(division.name)
            elif answers.get(division.question) != division.name:
                continue
        if runs and standing != RankingStatus.DISQUALIFIED and not withdrawn:
            if key.selection_rule == SelectionRule.CHOSEN:
                contrastive = SelectedRun(key, RowKind.CONTRASTIVE)
                selected_runs |= {run.submission_id: contrastive for run in runs if run.is_contrastive}
            if counted_run := select_counted_run(runs, key.selection_rule, chosen_id):
                selected_runs[counted_run.submission_id] = SelectedRun(key, standing, reason)
    return selected_runs, team_ids


def list_valid_runs(keys: Collection[BoardKey], entries: QuerySet[Entry]) -> Iterator[tuple[Any, ...]]:
    """Return `Run` tuples with the public split's sort score: private scores never affect the selection."""
    uploads = Submission.objects.filter(phase__in=[key.phase_id for key in keys], team__in=entries.values("team"))
    valid = uploads.filter(results__split=Split.PUBLIC, results__problem="", is_retracted=False).order_by()
    fields = ("results__scoring", "phase", "team", "received_at", "pk", "results__sort_score", "is_contrastive")
    scoring_ids = {key.scoring_id for key in keys}  # in SQL, the planner would try each for every submission
    return (values[1:] for values in valid.values_list(*fields, "division") if values[0] in scoring_ids)


def select_counted_run(runs: list[Run], selection_rule: str, chosen_id: int | None) -> Run | None:
    """Return None if all `runs` are contrastive."""
    if selection_rule == SelectionRule.BEST and any(run.sort_score is not None for run in runs):
        return min(runs, key=lambda run: (get_sort_key(run.sort_score), run.received_at, run.submission_id))
    if selection_rule == SelectionRule.CHOSEN:
        chosen_runs = [run for run in runs if run.submission_id == chosen_id]
        runs = chosen_runs or [run for run in runs if not run.is_contrastive]
    return max(runs, key=lambda run: (run.received_at, run.submission_id), default=None)


def load_rows(runs: Mapping[int, SelectedRun]) -> Iterator[tuple[BoardKey, Row]]:
    results = Result.objects.filter(split__in={run.key.split for run in runs.values()}, problem="")
    submission_fields = [f"submission__{field}" for field in ("manual_scores", "received_at", "team", "system")]
    team_name = Coalesce(NullIf("submission__team__pseudonym", Value("")), "submission__team__name")
    for batch in batched(runs, MAX_QUERY_PARAMETERS, strict=False):
        values = results.filter(submission__in=batch).values_list(
            "scoring", "split", "submission", *submission_fields, team_name, "sort_score", "scores", "signature"
        )
        for (
            scoring_id,
            split,
            pk,
            manual_scores,
            received_at,
            team_id,
            system,
            team,
            sort_score,
            scores,
            signature,
        ) in values:
            key, kind, reason = runs[pk]
            if (scoring_id, split) == (key.scoring_id, key.split):
                order = get_sort_key(sort_score), received_at.timestamp(), pk
                yield (
                    key,
                    Row(order, kind, team_id, team, pk, system, reason, scores | manual_scores, intern(signature)),
                )


def format_row_name(row: Row) -> str:
    """Name the system of a contrastive run, since a team may have several."""
    if row.kind == RowKind.CONTRASTIVE:
        return f"{row.team} (contrastive: {row.system or f'run {row.submission_id}'})"
    return row.team if row.kind in (RowKind.RANKED, row.team.lower()) else f"{row.team} ({row.kind})"


def list_signatures(rows: Iterable[Row]) -> list[str]:
    """There are several if a library was upgraded between uploads."""
    return list(dict.fromkeys(row.signature for row in rows if row.signature))


def get_sort_key(sort_score: float | None) -> float:
    """The best score sorts first, and an undefined score last."""
    return inf if sort_score is None else -sort_score


def order_by_metric(row: Row, metric: Metric) -> Row:
    return row._replace(
        order=(get_sort_key(compute_sort_score(row.scores.get(metric.key), metric)), *row.order[1:]), rank=None
    )


def rank_rows(rows: Iterable[Row]) -> list[Row]:
    """Equal scores share a rank (1, 2, 2, 4). An undefined score sorts last and has no rank."""
    board, ranked_count, rank, previous_key, ranked_kind = sorted(rows), 0, 0, inf, RowKind.RANKED
    for index, row in enumerate(board):
        if row.kind == ranked_kind and (sort_key := row.order[0]) != inf:
            ranked_count += 1
            if sort_key != previous_key:
                rank, previous_key = ranked_count, sort_key
            if row.rank != rank:  # an upload may shift thousands of rows, and `_replace` is several times slower
                board[index] = tuple.__new__(Row, (*row[:-1], rank))
    return board
