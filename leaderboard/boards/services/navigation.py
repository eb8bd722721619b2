"""The links between boards: first a track or subtask, then a language, then a phase."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from django.urls import reverse
from django.utils.http import urlencode

from competition.models import Division, Phase, Slice, Subtask, Track
from competition.permissions.viewer import Viewer
from leaderboard.standings.score_tables import list_overall_phases


class Scope(Enum):
    SUBTASK = auto()
    TRACK = auto()
    OVERALL = auto()


class Link(NamedTuple):
    title: str
    url: str
    is_current: bool
    code: str = ""  # a language's code, which a search also matches


class Navigation(NamedTuple):
    parts: list[Link]
    languages: list[Link]
    phases: list[Link]


def get_first_page_url(phase: Phase) -> str:
    """A track starts with its table of all languages."""
    if track := phase.subtask.track:
        return reverse("track_board", args=[phase.subtask.competition.slug, track.slug, phase.slug])
    return reverse("board", args=phase.slugs)


def build_navigation(viewer: Viewer, current: Phase, scope: Scope) -> Navigation:
    phases_by_part: dict[Track | Subtask, list[Phase]] = defaultdict(list)
    for phase in sorted(viewer.phases, key=lambda phase: phase.subtask.position):
        if phase.scoring_id:
            phases_by_part[phase.subtask.track or phase.subtask].append(phase)

    def select_phase(phases: list[Phase]) -> Phase:
        return next((phase for phase in phases if phase.slug == current.slug), phases[0])

    def get_overall_url(phase: Phase) -> str:
        return reverse("overall", args=[viewer.competition.slug, phase.slug])

    def list_phase_links(phases: Iterable[Phase]) -> list[Link]:
        get_url = {Scope.OVERALL: get_overall_url, Scope.TRACK: get_first_page_url}.get(scope, get_board_url)
        distinct_phases = {phase.slug: phase for phase in sorted(phases, key=lambda phase: phase.position)}
        return [Link(phase.title, get_url(phase), slug == current.slug) for slug, phase in distinct_phases.items()]

    current_part = current.subtask.track or current.subtask
    parts = [
        Link(part.title, get_first_page_url(select_phase(phases)), part == current_part and scope != Scope.OVERALL)
        for part, phases in phases_by_part.items()
    ]
    if list_overall_phases(viewer, current.slug):
        parts.append(Link("Overall", get_overall_url(current), scope == Scope.OVERALL))
    if scope == Scope.OVERALL:
        slugs = {slug for slug in {phase.slug for phase in viewer.phases} if list_overall_phases(viewer, slug)}
        return Navigation(parts, [], list_phase_links(phase for phase in viewer.phases if phase.slug in slugs))
    phases, languages = phases_by_part[current_part], []
    if current.subtask.track:
        languages = [Link("All languages", get_first_page_url(current), scope == Scope.TRACK)]
        languages += sorted(
            Link(
                phase.subtask.language_name,
                get_board_url(phase),
                scope == Scope.SUBTASK and phase == current,
                phase.subtask.language,
            )
            for phase in phases
            if phase.slug == current.slug
        )
    if scope == Scope.SUBTASK:
        phases = [phase for phase in phases if phase.subtask_id == current.subtask_id]
    return Navigation(parts, languages, list_phase_links(phases))


def get_board_url(phase: Phase) -> str:
    return reverse("board", args=phase.slugs)


def build_filter_url(query: Mapping[str, Any], **changes: str) -> str:
    """Keep the parameters of `query` that select a board. An empty value in `changes` removes its parameter."""
    parameters = {name: query.get(name) for name in ("split", "slice", "division")} | changes
    return f"?{urlencode({name: value for name, value in parameters.items() if value})}"


def list_slice_links(slices: list[Slice], current: Slice | None, query: Mapping[str, Any]) -> list[Link]:
    links = [
        Link(item_slice.title, build_filter_url(query, slice=item_slice.name), item_slice == current, item_slice.name)
        for item_slice in slices
    ]
    return [Link("All items", build_filter_url(query, slice=""), current is None), *links] if links else []


def list_division_links(divisions: list[Division], current: Division | None, query: Mapping[str, Any]) -> list[Link]:
    links = [
        Link(division.name, build_filter_url(query, division=division.name), division == current)
        for division in divisions
    ]
    return [Link("All divisions", build_filter_url(query, division=""), current is None), *links] if links else []
