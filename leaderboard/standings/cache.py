"""A phase's standings: the sealed rows once it is published, and cached live rows before that."""

import copy
import json
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import batched, chain
from typing import Any

from cachetools import LRUCache
from django.db.models import Exists, OuterRef

from competition.models import Division, Entry, Phase, ScoringVersion, Split, Team
from leaderboard.models import Publication
from leaderboard.standings.rank_columns import RankColumns
from leaderboard.standings.rows import (
    BoardKey,
    Row,
    RowKind,
    load_changed_rows,
    order_by_metric,
    rank_rows,
    select_board_runs,
)

MAX_CACHED_ROWS = 300_000  # in one process; a row takes about 1 kB
BOARDS_PER_QUERY = 200


@dataclass
class CachedBoard:
    revision: int = -1
    rows: list[Row] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)


cached_boards: LRUCache[object, CachedBoard] = LRUCache(
    MAX_CACHED_ROWS, getsizeof=lambda board: min(len(board.rows) + 10, MAX_CACHED_ROWS)
)
cache_lock = threading.Lock()


def get_cached_board[BoardT: CachedBoard](key: object, board_class: type[BoardT]) -> BoardT:
    with cache_lock:
        board = cached_boards.setdefault(key, board_class())
    assert isinstance(board, board_class)
    return board


def store_rows(key: object, board: CachedBoard, rows: list[Row], revision: int) -> None:
    board.rows, board.revision = rows, revision
    with cache_lock:
        cached_boards[key] = board  # measures its size again


def clear_caches() -> None:
    cached_boards.clear()


def get_standings(phase: Phase, split: str = Split.PUBLIC, division: Division | None = None) -> list[Row]:
    """Take `split` from `Viewer.get_split`."""
    return list_standings({phase: split}, division)[0] if phase.scoring else []


def list_standings(splits: Mapping[Phase, str], division: Division | None = None) -> list[list[Row]]:
    """Return the rows of each phase, which must have a gold. All stale boards are reloaded by the same queries."""
    phases = {build_board_key(phase, split, division): phase for phase, split in splits.items()}
    boards = {key: get_cached_board(key, CachedBoard) for key in phases}

    def list_stale_keys(keys: Iterable[BoardKey]) -> list[BoardKey]:
        return [key for key in keys if boards[key].revision < phases[key].revision]

    for batch in batched(sorted(list_stale_keys(phases)), BOARDS_PER_QUERY, strict=False):
        with ExitStack() as stack:
            for key in batch:  # in sorted order, which prevents a deadlock
                stack.enter_context(boards[key].lock)
            stale_keys = list_stale_keys(batch)
            live_boards = {
                key: (boards[key] if boards[key].revision >= phase.reload_revision else CachedBoard(), phase)
                for key in stale_keys
                if (phase := phases[key]) and not key.is_sealed
            }
            sealed_keys = [key for key in stale_keys if key.is_sealed]
            for key, rows in (update_live_rows(live_boards) | load_sealed_rows(sealed_keys)).items():
                store_rows(key, boards[key], rows, phases[key].revision)
    return [board.rows for board in boards.values()]


def build_board_key(phase: Phase, split: str, division: Division | None) -> BoardKey:
    assert phase.scoring
    is_sealed = bool(phase.published_at) and split == get_final_split(phase.scoring)
    return BoardKey(phase.pk, phase.scoring.pk, split, phase.counts, is_sealed, division)


def update_live_rows(boards: Mapping[BoardKey, tuple[CachedBoard, Phase]]) -> dict[BoardKey, list[Row]]:
    """Reload only the baselines, and the teams whose entries changed after a board's revision."""
    updated_rows = {}
    for key, changes in load_changed_rows({key: board.revision for key, (board, _) in boards.items()}).items():
        board, phase = boards[key]
        assert phase.scoring
        unchanged_rows = [row for row in board.rows if row.team_id and row.team_id not in changes.team_ids]
        rows = RankColumns(phase.scoring).fill_rows(chain(unchanged_rows, changes.rows))
        if phase.manual_primary:
            rows = list(map(partial(order_by_metric, metric=phase.board_metrics[0]), rows))
        updated_rows[key] = rank_rows(rows)
    return updated_rows


def compute_standings(phase: Phase, scoring: ScoringVersion, split: str, division: Division | None = None) -> list[Row]:
    """Compute the rows under `scoring` without caching, so the caller's transaction may be rolled back."""
    key = BoardKey(phase.pk, scoring.pk, split, phase.counts, division=division)
    phase = copy.copy(phase)
    phase.scoring = scoring
    return update_live_rows({key: (CachedBoard(), phase)})[key]


def get_entry_run_ids(phases: Iterable[Phase], team: Team, division: Division | None = None) -> set[int]:
    """Return the ids of the team's counted runs, without ranking the boards."""
    keys = [
        BoardKey(phase.pk, phase.scoring_id or 0, Split.PUBLIC, phase.counts, division=division) for phase in phases
    ]
    entries = Entry.objects.filter(phase__in=[key.phase_id for key in keys], team=team)
    return {run for run, choice in select_board_runs(keys, entries)[0].items() if choice.kind != RowKind.CONTRASTIVE}


def get_final_split(scoring: ScoringVersion) -> Split:
    return Split.PRIVATE if scoring.split_rule else Split.PUBLIC


def load_sealed_rows(keys: list[BoardKey]) -> dict[BoardKey, list[Row]]:
    keys_by_phase = {key.phase_id: key for key in keys}
    later_versions = Publication.objects.filter(phase=OuterRef("phase"), version__gt=OuterRef("version"))
    publications = Publication.objects.filter(~Exists(later_versions), phase__in=keys_by_phase) if keys else ()
    pairs = ((keys_by_phase[publication.phase_id], publication) for publication in publications)
    return {key: parse_sealed_rows(publication, key.division) for key, publication in pairs}


def parse_sealed_rows(publication: Publication, division: Division | None = None) -> list[Row]:
    """Every version has every division, since the divisions cannot change once a phase is published."""
    document = json.loads(publication.document)
    rows = document["divisions"][division.name] if division else document["rows"]
    return [parse_sealed_row(index, row) for index, row in enumerate(rows)]


def parse_sealed_row(index: int, row: dict[str, Any]) -> Row:
    received_at = datetime.fromisoformat(row["received_at"]).timestamp()
    fields = {field: row[field] for field in Row._fields if field in row}
    return Row(order=(index, received_at, row["submission_id"]), **fields)
