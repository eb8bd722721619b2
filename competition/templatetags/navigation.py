"""Keeps pages short when a competition has many subtasks."""

from collections.abc import Iterable, Sized

from django import template
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString

from competition.models import Phase, Subtask, Track
from competition.web.pages import MAX_EXPANDED_ROWS
from scoring.messages import format_count

register = template.Library()


@register.filter
def is_long(rows: Sized) -> bool:
    return len(rows) > MAX_EXPANDED_ROWS


@register.simple_block_tag
def collapse(
    content: SafeString, rows: Sized, track: Track | None = None, title: str = "", is_open: bool = False
) -> SafeString:
    """Put a long list in a searchable, scrollable disclosure. The search hides the elements with `data-search`."""
    if not is_long(rows):
        return content
    row_count = format_count(len(rows), "language" if track else "subtask")
    context = {
        "content": content,
        "title": " · ".join(str(part) for part in (track, title) if part),
        "row_count": row_count,
        "track": track,
        "is_open": is_open,
    }
    return render_to_string("partials/collapsed_list.html", context)


@register.simple_tag
def get_track_url(phase: Phase) -> str:
    """The organizers' page for this phase of all languages of its track."""
    assert phase.subtask.track
    return reverse("manage_track", args=[phase.subtask.competition.slug, phase.subtask.track.slug, phase.slug])


@register.filter
def summarize_subtasks(phases: Iterable[Phase]) -> str:
    """Name the subtasks of `phases`. Many languages of one track, or many other subtasks, are only counted."""
    groups: dict[Track | None, list[Subtask]] = {}
    for phase in phases:
        groups.setdefault(phase.subtask.track, []).append(phase.subtask)
    return ", ".join(
        (f"{track} ({len(subtasks)} languages)" if track else f"{len(subtasks)} subtasks")
        if is_long(subtasks)
        else ", ".join(map(str, subtasks))
        for track, subtasks in groups.items()
    )
