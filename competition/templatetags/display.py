"""Filters and tags, registered as template builtins."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from urllib.parse import urlencode, urljoin

import nh3
from django import template
from django.conf import settings
from django.urls import reverse
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from competition.accounts.adapters import NEXT_URL_SESSION_KEY
from competition.core.times import UTC_TIME_PATTERN, format_utc, get_anywhere_on_earth_day, parse_utc
from competition.models import PAGE_IMAGE_DIRECTORY, Announcement, MembersOnly, Phase, ResultVisibility
from competition.permissions.code import get_visible_execution
from competition.permissions.community import list_visible_announcements
from competition.permissions.submissions import get_program_output
from competition.permissions.viewer import Viewer
from scoring.task import MEGABYTE, Label, Metric

register = template.Library()
register.simple_tag(get_program_output)
register.simple_tag(get_visible_execution)
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
URL_SCHEMES = {*nh3.ALLOWED_URL_SCHEMES, "data"}
TAB_INDEXES = {tag: {"tabindex": "0"} for tag in ("pre", "table")}  # for keyboard scrolling


def filter_urls(element: str, attribute: str, value: str) -> str | None:
    """Drop external image sources, which could track readers, and `data:` URLs that are not an image's source."""
    if (element, attribute) == ("img", "src"):
        return value if value.startswith(("/competitions/", f"/{PAGE_IMAGE_DIRECTORY}/", "data:image/")) else None
    return None if attribute in ("href", "cite") and re.sub(r"[\0- ]", "", value).lower().startswith("data:") else value


@register.filter
@lru_cache(maxsize=64)
def render_markdown(text: str) -> SafeString:
    html = MARKDOWN.render(text)
    return mark_safe(
        nh3.clean(html, url_schemes=URL_SCHEMES, attribute_filter=filter_urls, set_tag_attribute_values=TAB_INDEXES)
    )


@register.filter
def format_datetime(value: datetime) -> SafeString:
    """Render `value` in UTC; site.js converts it to the browser's time zone."""
    return format_html('<time datetime="{}">{}</time>', value.astimezone(UTC).isoformat(), format_utc(value))


@register.filter
def format_deadline(value: datetime) -> SafeString:
    """Like `format_datetime`, and also names the day if `value` is the end of a day Anywhere on Earth."""
    if day := get_anywhere_on_earth_day(value):
        return format_html("{} ({}, 23:59 Anywhere on Earth)", format_datetime(value), f"{day.day} {day:%b}")
    return format_datetime(value)


@register.filter
def mark_times(message: object) -> SafeString:
    """Render the `format_utc` times in `message` like `format_datetime`, so that a page shows one time zone."""

    def render_time(match: re.Match[str]) -> str:
        with suppress(ValueError):  # the message may quote a user's text
            return format_datetime(parse_utc(match[0]))
        return match[0]

    return mark_safe(UTC_TIME_PATTERN.sub(render_time, conditional_escape(str(message))))


@register.filter
def format_countdown(value: datetime) -> SafeString:
    return format_html('<span class="countdown" data-until="{}"></span>', value.isoformat())


@register.filter
def format_percent(proportion: float) -> str:
    return f"{100 * proportion:.2f}"


@register.filter
def format_score(scores: dict[str, float | None], metric: Metric) -> str:
    if (value := scores.get(metric.key)) is None:
        return "–"
    if metric.key == "peak_memory_bytes":
        return f"{value / MEGABYTE:,.0f}"
    return format_percent(value) if metric.proportion else f"{value:.{metric.decimals}f}"


@register.filter
def format_symbol(label: Label) -> str:
    """Some emojis, such as the heart, are drawn as plain text without a variation selector."""
    return label.symbol + "\ufe0f" if len(label.symbol) == 1 and label.symbol >= "\u2600" else label.symbol


@register.filter
def format_label_name(label: Label) -> str:
    return (label.name or (label.id if label.symbol else "")).replace("_", " ").strip() or label.id


@register.filter
def get_error_title(status: int) -> str:
    titles = {403: "Not allowed", 404: "Not found", 429: "Too many tries", 503: "Not available just now"}
    return titles.get(status, "That cannot be done")


@register.simple_tag
def get_visibility_label(viewer: Viewer, phase: Phase) -> str:
    """The label of the effective visibility, which another phase with the same gold may restrict."""
    visibility = viewer.get_visibility(phase)
    if visibility == ResultVisibility.PUBLIC and viewer.competition.members_only != MembersOnly.NONE:
        return "Leaderboard for members"
    if visibility == ResultVisibility.PUBLIC or (visibility == phase.results and not phase.published_at):
        return str(visibility.label)
    scope = "Scores are hidden" if visibility == ResultVisibility.BLIND else visibility.label
    return f"{scope} until another phase on the same test data is published"


@register.filter
def is_blind_for(phase: Phase, viewer: Viewer) -> bool:
    return viewer.get_visibility(phase) == ResultVisibility.BLIND


@register.simple_tag
def get_phase_url(name: str, phase: Phase) -> str:
    return reverse(name, args=phase.slugs)


@register.simple_tag
def is_email_enabled() -> bool:
    return bool(settings.EMAIL_URL)


@register.simple_tag(takes_context=True)
def get_next_query(context: template.Context) -> str:
    """Return the query string with which signing in or signing up leads back to the page that the visitor asked for."""
    if not (request := context.get("request")):
        return ""
    next_url = request.path
    if next_url.startswith(("/accounts/", "/account/")):
        next_url = request.POST.get("next") or request.GET.get("next") or request.session.get(NEXT_URL_SESSION_KEY)
    return f"?{urlencode({'next': next_url}, safe='/')}" if next_url and next_url != "/" else ""


@register.simple_tag(takes_context=True)
def render_tab(context: template.Context, name: str, title: str, active_prefixes: str = "") -> SafeString:
    """Link to the competition page `name`, marked current on it, its subpages and `active_prefixes`."""
    path, root = context["request"].path, context["competition"].get_absolute_url()
    url = reverse(name, args=[context["competition"].slug])
    prefixes = tuple(
        prefix for prefix in (url, *(urljoin(root, part) for part in active_prefixes.split())) if prefix != root
    )
    current = "page" if path == url or path.startswith(prefixes) else "false"
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, current, title)


@register.simple_tag
def get_max_upload_bytes() -> int:
    return settings.FILE_LIMITS.upload_bytes


@register.simple_tag
def get_max_data_bytes() -> int:
    return settings.MAX_DATA_BYTES


@register.simple_tag
def list_latest_announcements(viewer: Viewer) -> list[Announcement]:
    return list(list_visible_announcements(viewer)[:3])
