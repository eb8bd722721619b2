"""A board's confidence intervals and significance groups, from the latest stored analysis."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import islice
from string import ascii_uppercase
from typing import Any

from competition.models import Phase, Slice
from leaderboard.models import BOARD, get_latest_analysis
from leaderboard.standings.cache import get_standings
from leaderboard.standings.rows import Row

MAX_GROUPED_TEAMS = 100  # an upload ranked below this costs one interval and no regrouping


@dataclass(frozen=True)
class Uncertainty:
    """The parts of the stored `analysis` that are still valid for `rows`, computed lazily."""

    analysis: dict[str, Any] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)

    @property
    def has_intervals(self) -> bool:
        return bool(self.analysis.get("intervals"))

    @property
    def has_groups(self) -> bool:
        return "groups" in self.analysis

    def get_interval(self, row: Row) -> list[float] | None:
        return self.analysis["intervals"].get(str(row.submission_id)) if self.analysis else None

    @cached_property
    def groups(self) -> dict[int, str]:
        if self.analysis.get("grouped") != list_runs_to_group(self.rows):  # any new run can move a group boundary
            return {}
        return {run: format_group_name(index) for index, group in enumerate(self.analysis["groups"]) for run in group}

    @cached_property
    def explanation(self) -> str:
        """The text that explains the groups."""
        truncation_note = (
            f" Only the first {MAX_GROUPED_TEAMS} teams are grouped."
            if len(list_ranked_runs(self.rows)) > MAX_GROUPED_TEAMS
            else ""
        )
        return str(self.analysis["explanation"]) + truncation_note if self.has_groups else ""

    @cached_property
    def labels(self) -> dict[str, dict[str, Any]]:
        """For each label, the "best" F1, the "run" that has it, and the "median" F1."""
        return (
            self.analysis["labels"] if self.analysis and are_all_teams_ranked(self.analysis["teams"], self.rows) else {}
        )

    @cached_property
    def is_complete(self) -> bool:
        return bool(self.analysis.get("complete")) and self.analysis["basis"] == compute_board_fingerprint(self.rows)

    def get_group(self, row: Row) -> str | None:
        """Unranked rows have no group, even a baseline row that repeats a ranked run."""
        return self.groups.get(row.submission_id) if row.rank else None

    def serialize_row(self, row: Row) -> dict[str, Any]:
        """Return the fields that the API adds to `row`."""
        return {"run": row.submission_id, "interval": self.get_interval(row), "group": self.get_group(row)}


def get_uncertainty(phase: Phase, split: str) -> Uncertainty:
    """Take `split` from `Viewer.get_split`."""
    return (
        load_cached_uncertainty(phase, split, phase.revision, phase.scoring.created_at)
        if phase.scoring
        else Uncertainty()
    )


def get_slice_uncertainty(phase: Phase, split: str, item_slice: Slice | None) -> Uncertainty:
    """A slice has intervals, but no groups."""
    uncertainty = get_uncertainty(phase, split)
    if item_slice is None or not uncertainty.analysis:
        return uncertainty
    intervals = {run: bounds[item_slice.position] for run, bounds in uncertainty.analysis["slice_intervals"].items()}
    analysis = {key: uncertainty.analysis[key] for key in ("basis", "complete")}
    return Uncertainty(analysis | {"intervals": intervals}, uncertainty.rows)


@lru_cache(maxsize=64)
def load_cached_uncertainty(phase: Phase, split: str, revision: int, scoring_created_at: datetime) -> Uncertainty:
    analysis = get_latest_analysis(phase.scoring_id or 0, BOARD).get(split)
    if analysis and phase.manual_primary:  # the intervals and groups are those of the automatic primary metric
        analysis = {key: value for key, value in analysis.items() if key not in ("groups", "grouped")} | {
            "intervals": {}
        }
    return Uncertainty(analysis, get_standings(phase, split)) if analysis else Uncertainty()


def list_ranked_runs(rows: list[Row]) -> list[int]:
    return [row.submission_id for row in rows if row.rank]


def list_ranked_teams(rows: list[Row]) -> list[int | None]:
    return [row.team_id for row in rows if row.rank]


def are_all_teams_ranked(teams: list[int], rows: list[Row]) -> bool:
    """Pooled statistics may omit recent uploads, but must not include a withdrawn or unranked team."""
    return set(teams) <= set(list_ranked_teams(rows))


def list_runs_to_group(rows: list[Row]) -> list[int]:
    return list(islice((row.submission_id for row in rows if row.rank), MAX_GROUPED_TEAMS))


def compute_board_fingerprint(rows: list[Row], *extra_inputs: object) -> str:
    """Hash the run ids and ranks of `rows`, together with `extra_inputs`."""
    return hashlib.sha256(repr(([(row.submission_id, row.rank) for row in rows], extra_inputs)).encode()).hexdigest()


def format_group_name(index: int) -> str:
    """Convert a zero-based `index` to A, ..., Z, AA, AB and so on."""
    quotient, remainder = divmod(index, len(ascii_uppercase))
    return (format_group_name(quotient - 1) if quotient else "") + ascii_uppercase[remainder]
