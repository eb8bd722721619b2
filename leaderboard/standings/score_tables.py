"""Tables of teams by boards, ranked by the mean primary score: a track's languages, or a competition's parts."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from math import fsum
from typing import NamedTuple

from competition.models import Division, MissingRule, Phase, Track, compute_sort_score
from competition.permissions.viewer import Viewer
from leaderboard.standings.cache import CachedBoard, get_cached_board, list_standings, store_rows
from leaderboard.standings.rows import Row, RowKind, get_sort_key, rank_rows
from scoring.task import Metric

MEAN = "mean"

type EntrantKey = int | str


class Board(NamedTuple):
    """One column of a `ScoreTable`."""

    key: str
    title: str
    metric: Metric
    rows: list[Row]
    phase: Phase  # for a whole track, the phase of its first language

    @property
    def column(self) -> Metric:
        return replace(self.metric, key=self.key, title=self.title)

    @property
    def score_range(self) -> tuple[float, float] | None:
        """The best and the worst score of the ranked rows."""
        ends = [next((row for row in rows if row.rank), None) for rows in (self.rows, reversed(self.rows))]
        scores = [score for row in ends if row and (score := row.scores.get(self.metric.key)) is not None]
        return (scores[0], scores[-1]) if scores else None


@dataclass
class ScoreTable:
    """The `scores` of a row are `MEAN` and the key of each board that the entrant is on."""

    boards: list[Board]
    counts_missing_as_zero: bool
    division: Division | None = None
    rows: list[Row] = field(default_factory=list)

    @cached_property
    def has_mean(self) -> bool:
        """A mean requires metrics with the same direction and scale."""
        return len({(board.metric.proportion, board.metric.lower_is_better) for board in self.boards}) == 1

    @cached_property
    def mean_metric(self) -> Metric:
        return replace(self.boards[0].metric, key=MEAN, title="Mean")

    @cached_property
    def metrics(self) -> list[Metric]:
        return [self.mean_metric, *(board.column for board in self.boards)]

    @property
    def explanation(self) -> str:
        if not self.has_mean:
            return "The columns' metrics differ in direction or scale, so there is no mean."
        titles = {board.phase.board_metrics[0].title for board in self.boards}
        rule = (
            "A missing score counts as 0." if self.counts_missing_as_zero else "A rank needs a score in every column."
        )
        return f"By the mean {titles.pop() if len(titles) == 1 else 'of the primary scores'}. {rule}"

    def combine_rows(self, rows: Mapping[int, Row]) -> Row:
        """`rows` are one entrant's, by board index. An unranked entry counts as missing, unless all are unranked."""
        rows = {index: row for index, row in rows.items() if row.kind != RowKind.UNRANKED} or rows
        scores = {self.boards[i].key: rows[i].scores.get(self.boards[i].metric.key) for i in sorted(rows)}
        values = [score for score in scores.values() if score is not None]
        has_mean = self.has_mean and (self.counts_missing_as_zero or len(values) == len(self.boards))
        mean = scores[MEAN] = fsum(values) / len(self.boards) if has_mean else None
        last = max(rows.values(), key=lambda row: row.order[1:])
        tie_breaker = last.order[1] if has_mean else -len(values)  # without a mean, more scores come first
        order = get_sort_key(compute_sort_score(mean, self.mean_metric)), tie_breaker, last.submission_id
        return Row(order, last.kind, last.team_id, last.team, last.submission_id, "", last.reason, scores)


@dataclass
class CachedTable(CachedBoard):
    """Only the entrants whose rows changed are combined again."""

    sources: dict[int, list[Row]] = field(default_factory=dict)  # the rows of each board at the last update
    entries: dict[EntrantKey, dict[int, Row]] = field(default_factory=lambda: defaultdict(dict))

    def update_entries(self, index: int, rows: list[Row]) -> set[EntrantKey]:
        """Return the changed entrants. A change of rank alone preserves the identity of `scores`."""
        if self.sources.get(index) is rows:
            return set()
        old, new = (
            {row.entrant_key: row for row in reversed(board) if row.kind != RowKind.CONTRASTIVE}
            for board in (self.sources.get(index, []), rows)
        )
        self.sources[index] = rows
        changed = {key for key, row in new.items() if key not in old or old[key].scores is not row.scores}
        for key in changed:
            self.entries[key][index] = new[key]
        for key in old.keys() - new.keys():
            del self.entries[key][index]
            changed.add(key)
        return changed


def build_score_table(
    boards: list[Board], splits: Mapping[Phase, str], counts_missing_as_zero: bool, division: Division | None
) -> ScoreTable:
    table = ScoreTable(boards, counts_missing_as_zero and not boards[0].metric.lower_is_better, division)
    sources = tuple((phase.pk, phase.scoring_id, phase.manual_primary, split) for phase, split in splits.items())
    key = sources, tuple(board.key for board in boards), counts_missing_as_zero, division
    cached = get_cached_board(key, CachedTable)
    with cached.lock:
        changed = set[EntrantKey]().union(*(cached.update_entries(i, board.rows) for i, board in enumerate(boards)))
        if changed:
            unchanged_rows = [row for row in cached.rows if row.entrant_key not in changed]
            entries = filter(None, map(cached.entries.get, changed))
            store_rows(key, cached, rank_rows(chain(unchanged_rows, map(table.combine_rows, entries))), 0)
        table.rows = cached.rows
    return table


def load_boards(splits: Mapping[Phase, str], division: Division | None) -> list[Board]:
    boards = []
    for phase, rows in zip(splits, list_standings(splits, division), strict=True):
        subtask = phase.subtask
        key = f"language:{subtask.language}" if subtask.track_id else f"subtask:{subtask.slug}"
        title = subtask.language_name if subtask.track_id else subtask.title
        boards.append(Board(key, title, phase.board_metrics[0], rows, phase))
    return boards


def get_visible_splits(viewer: Viewer, phases: list[Phase], requested_split: str | None) -> dict[Phase, str]:
    """Return no phase if any board is hidden from the viewer, since a mean would reveal its scores."""
    scored_phases = [phase for phase in phases if phase.scoring_id]
    is_visible = all(map(viewer.can_view_board, scored_phases))
    return {phase: viewer.get_split(phase, requested_split) for phase in scored_phases if is_visible}


def build_track_table(track: Track, splits: Mapping[Phase, str], division: Division | None = None) -> ScoreTable:
    return build_score_table(load_boards(splits, division), splits, track.missing == MissingRule.ZERO, division)


def get_track_table(
    viewer: Viewer, track: Track, phases: list[Phase], split: str | None = None, division: Division | None = None
) -> ScoreTable | None:
    splits = get_visible_splits(viewer, phases, split)
    return build_track_table(track, splits, division) if splits else None


def list_overall_phases(viewer: Viewer, slug: str) -> list[Phase]:
    """Return the phases with `slug`, or an empty list unless they are of several tracks or subtasks."""
    phases = [phase for phase in viewer.phases if phase.slug == slug and phase.scoring_id]
    return phases if len({phase.subtask.track or phase.subtask for phase in phases}) > 1 else []


def get_overall_table(
    viewer: Viewer, phases: list[Phase], split: str | None = None, division: Division | None = None
) -> ScoreTable | None:
    """It has a column for each track's mean, and for each subtask outside the tracks."""
    if not (splits := get_visible_splits(viewer, phases, split)):
        return None
    splits_by_track: dict[Track | None, dict[Phase, str]] = defaultdict(dict)
    for phase, phase_split in splits.items():
        splits_by_track[phase.subtask.track][phase] = phase_split
    boards = []
    for track, track_splits in splits_by_track.items():
        if track:
            table = build_track_table(track, track_splits, division)
            boards.append(
                Board(f"track:{track.slug}", track.title, table.mean_metric, table.rows, table.boards[0].phase)
            )
        else:
            boards += load_boards(track_splits, division)
    rules = {track.missing for track in splits_by_track if track}
    counts_missing_as_zero = boards[0].metric.proportion and MissingRule.UNRANKED not in rules
    return build_score_table(boards, splits, counts_missing_as_zero, division)


def select_split_phase(phases: list[Phase]) -> Phase:
    """Return the phase whose split describes the whole table: one with private items, if any has them."""
    return next((phase for phase in phases if phase.scoring and phase.scoring.split_rule), phases[0])
