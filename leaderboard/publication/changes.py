"""Describes how a ranking differs from the version that was published before it."""

import json
from collections.abc import Iterator

from competition.models import Division, Phase, RankingStatus, ScoringVersion
from leaderboard.models import Publication
from leaderboard.standings.cache import get_final_split, parse_sealed_rows
from leaderboard.standings.rows import Row, RowKind

MAX_LISTED_CHANGES = 10

type RowKey = tuple[str, int | None]


def describe_changes(previous: Publication, phase: Phase, rows: list[Row]) -> str:
    """Return "" if `rows` and the primary metric are those of `previous`."""
    assert phase.scoring
    old_rows, new_rows = index_rows(parse_sealed_rows(previous)), index_rows(rows)
    disqualified_ids = set(phase.entries.filter(standing=RankingStatus.DISQUALIFIED).values_list("team", flat=True))
    direct_changes, indirect_changes = [], []
    for key in new_rows | old_rows:
        old_row, new_row = old_rows.get(key), new_rows.get(key)
        if old_row is None or new_row is None or (old_row.kind, old_row.reason) != (new_row.kind, new_row.reason):
            direct_changes.append(describe_standing_change(old_row, new_row, disqualified_ids))
        elif sentence := describe_result_change(old_row, new_row):
            indirect_changes.append(sentence)
    changes = direct_changes + indirect_changes
    old_primary, primary = json.loads(previous.document)["primary"], phase.board_metrics[0]
    if not changes and old_primary == primary.key:
        return ""
    if len(changes) > MAX_LISTED_CHANGES + 1:
        changes[MAX_LISTED_CHANGES:] = [f"{len(changes) - MAX_LISTED_CHANGES:,} more rows change."]
    if old_primary != primary.key:
        old_title = next(
            (
                metric.title
                for metric in (*previous.scoring.metrics, *phase.manual_metrics)
                if metric.key == old_primary
            ),
            old_primary,
        )
        changes.insert(0, f"The ranking is by {primary.title} (was {old_title}).")
    return " ".join([*describe_scoring_changes(previous.scoring, phase.scoring), *changes])


def describe_division_changes(previous: Publication, boards: dict[Division, list[Row]]) -> str:
    names = [
        division.name
        for division, rows in boards.items()
        if [row[1:] for row in rows] != [row[1:] for row in parse_sealed_rows(previous, division)]  # without `order`
    ]
    return f"Divisions that change: {', '.join(names)}." if names else ""


def index_rows(rows: list[Row]) -> dict[RowKey, Row]:
    """A team's entry keeps its key when another of its runs counts."""
    return {("entry", row.team_id) if row.is_entry else (row.kind, row.submission_id): row for row in rows}


def format_subject(row: Row) -> str:
    if row.kind == RowKind.BASELINE:
        return f"The baseline {row.team}"
    return row.team if row.is_entry else f"A contrastive run of {row.team}"


def describe_standing_change(old_row: Row | None, new_row: Row | None, disqualified_ids: set[int]) -> str:
    suffix = f" (was rank {old_row.rank})." if old_row and old_row.rank else "."
    if new_row is None:
        assert old_row
        action = "is disqualified" if old_row.is_entry and old_row.team_id in disqualified_ids else "leaves the board"
        return f"{format_subject(old_row)} {action}{suffix}"
    if new_row.kind == RowKind.UNRANKED:
        is_reworded = old_row and old_row.kind == RowKind.UNRANKED
        return f"{new_row.team} {'stays unranked, for another reason' if is_reworded else 'is unranked'}{suffix}"
    return f"{format_subject(new_row)} {f'enters at rank {new_row.rank}' if new_row.rank else 'is added'}."


def describe_result_change(old_row: Row, new_row: Row) -> str:
    phrases = []
    if old_row.submission_id != new_row.submission_id:
        phrases.append("is scored on another of its runs")
    elif old_row.scores != new_row.scores:
        phrases.append("has new scores")
    if old_row.rank != new_row.rank:
        phrases.append(f"moves from rank {old_row.rank or 'none'} to {new_row.rank or 'none'}")
    return f"{format_subject(new_row)} {' and '.join(phrases)}." if phrases else ""


def describe_scoring_changes(old: ScoringVersion, new: ScoringVersion) -> Iterator[str]:
    if old.gold.sha256 != new.gold.sha256:
        yield "The gold is corrected."
    elif old.task_fields != new.task_fields:
        yield "The scoring rules are changed."
    if old.program_id != new.program_id:
        yield "The scoring program is replaced."
    if old.excluded_items != new.excluded_items:
        yield f"Excluded items: {len(new.excluded_items):,} (was {len(old.excluded_items):,})."
    if old.split_rule != new.split_rule:
        yield f"The {get_final_split(new)} items are changed."
