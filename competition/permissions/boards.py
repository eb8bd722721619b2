"""Access rules for boards and their published versions."""

from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.http import Http404

from competition.core.errors import Conflict, Forbidden, NotFound
from competition.models import Competition, Division, Phase, ResultVisibility, ScoringVersion, SelectionRule, Slice
from competition.permissions.gold_visibility import (
    VersionIndex,
    get_effective_visibility,
    get_secrecy_level,
    list_unpublished_phases_sharing_test_set,
)
from competition.permissions.viewer import Viewer


def list_visibility_inputs(competition_slug: str, *leading_fields: str) -> QuerySet[Phase, tuple[Any, ...]]:
    """Return, for each phase, `leading_fields` and every value that decides which boards an anonymous user sees."""
    versions = ScoringVersion.objects.filter(phase=OuterRef("pk")).exclude(test_set="")
    newest_test_set = Subquery(versions.order_by("-pk").values("test_set")[:1])
    settings = (f"subtask__competition__{field}" for field in ("visibility", "members_only"))
    inputs = ("pk", "results", "published_at", "scoring", "reload_revision", *settings)
    phases = Phase.objects.filter(subtask__competition__slug=competition_slug)
    return phases.order_by("pk").values_list(*leading_fields, *inputs, newest_test_set)


def require_board_access(viewer: Viewer, phase: Phase) -> ScoringVersion:
    """Return the scoring version of the board, or raise if the viewer cannot download it."""
    return require_visible(phase.scoring if viewer.can_view_board(phase) else None)


def require_visible[BoardT](board: BoardT | None) -> BoardT:
    if board is None:
        raise Forbidden("This leaderboard is not public yet, or is for the competition's members.")
    return board


def list_visible_slices(viewer: Viewer, phase: Phase, split: str) -> list[Slice]:
    """Until publishing, teams see no slice whose score would reveal labels."""
    if (
        phase.scoring is None
        or not phase.scoring.slices
        or not viewer.is_in_board_audience
        or not viewer.can_view_own_scores(phase)
    ):
        return []
    can_view_all = viewer.is_organizer or phase.published_at
    return [
        item_slice for item_slice in phase.scoring.list_slices(split) if can_view_all or not item_slice.is_revealing
    ]


def find_slice(viewer: Viewer, phase: Phase, split: str, name: str) -> Slice | None:
    """An empty `name` selects the whole board. A hidden slice is indistinguishable from one that does not exist."""
    if not name:
        return None
    for item_slice in list_visible_slices(viewer, phase, split):
        if item_slice.name.casefold() == name.casefold():
            return item_slice
    raise Http404


def find_division(competition: Competition, name: str) -> Division | None:
    """An empty `name` selects the whole board."""
    if not name:
        return None
    for division in competition.divisions:
        if division.name.casefold() == name.casefold():
            return division
    names = ", ".join(division.name for division in competition.divisions)
    raise NotFound(f"There is no such division. Choose one of: {names}." if names else "There are no divisions.")


def require_publication_access(viewer: Viewer, phase: Phase) -> None:
    if not viewer.can_view_board(phase):
        raise Http404


def can_view_counted_run(viewer: Viewer, phase: Phase) -> bool:
    """Under the `best` rule, identifying the counted run would reveal which blind run scored highest."""
    return phase.counts != SelectionRule.BEST or viewer.can_view_own_scores(phase)


def validate_carry_source(source: Phase) -> None:
    if source.counts == SelectionRule.BEST and get_effective_visibility(source) == ResultVisibility.BLIND:
        raise Conflict(f"This would tell each team which of its blind runs was best. Publish {source} first.")


def list_phases_exposed_by_publishing(phase: Phase, index: VersionIndex | None = None) -> list[Phase]:
    """Return the more secret phases on the same test set, whose scores publishing `phase` would reveal."""
    others = list_unpublished_phases_sharing_test_set(phase, index)
    return [other for other in others if get_secrecy_level(other) > get_secrecy_level(phase)]
