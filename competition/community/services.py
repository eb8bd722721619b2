"""Announcement, forum and audit log operations shared by the views and the API."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil

from django.db import transaction
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.shortcuts import get_object_or_404
from django.utils import timezone

from competition.core.db_functions import build_count_subquery
from competition.core.errors import Conflict, Forbidden, LimitReached, NotFound, assign_errors_to_field
from competition.core.text import build_search_filter
from competition.mail.services import requeue_undelivered, require_email
from competition.models import (
    MAX_BODY_LENGTH,
    MAX_TITLE_LENGTH,
    Announcement,
    Audience,
    AuditEntry,
    Delivery,
    DeliveryStatus,
    Membership,
    MutedUser,
    Phase,
    Post,
    User,
)
from competition.permissions.community import (
    get_posting_error,
    list_audience_teams,
    list_visible_announcements,
    list_visible_posts,
    require_post_author,
)
from competition.permissions.viewer import Viewer
from scoring.errors import UserError

MAX_MAILINGS_PER_DAY = 30
DUPLICATE_ANNOUNCEMENT_WINDOW = timedelta(minutes=10)  # covers a double click or a client retry
UPLOAD_AUDIENCES = (Audience.UPLOADED, Audience.IDLE)
MAX_POSTS_PER_HOUR = 20  # per user, across all competitions
DUPLICATE_POST_WINDOW = timedelta(minutes=1)  # covers a double click
MODERATION_ACTIONS = {  # action -> (Post field, new value, verb for the audit log)
    "hide": ("hidden", True, "Hid"),
    "restore": ("hidden", False, "Restored"),
    "pin": ("pinned", True, "Pinned"),
    "unpin": ("pinned", False, "Unpinned"),
    "lock": ("locked", True, "Locked"),
    "unlock": ("locked", False, "Unlocked"),
}
UNPRINTABLE_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
MIN_DAYS, MAX_BARS = 14, 90


def build_empty_draft(viewer: Viewer, audience: str, phase: Phase | None) -> Announcement:
    """Return an unsaved announcement with only its audience set, which suffices to list the recipients."""
    viewer.require_organizer()
    if phase and audience not in UPLOAD_AUDIENCES:
        raise UserError("A phase narrows only the teams with or without a valid upload. Choose those, or no phase.")
    return Announcement(competition=viewer.competition, audience=audience, phase=phase)


def build_draft(
    viewer: Viewer,
    title: str,
    body: str,
    audience: str = Audience.EVERYONE,
    phase: Phase | None = None,
    by_email: bool = False,
) -> Announcement:
    """Return a validated, unsaved announcement, for a preview or for `post_announcement`."""
    announcement = build_empty_draft(viewer, audience, phase)
    if by_email:
        require_email()
    announcement.title, announcement.body, announcement.by_email = clean_title(title), clean_body(body), by_email
    return announcement


@transaction.atomic
def post_announcement(viewer: Viewer, announcement: Announcement) -> Announcement:
    viewer.lock_as_organizer()  # so that concurrent requests cannot send it twice
    validate_not_duplicate(announcement)
    announcement.save()
    action = f"Announced “{announcement}”. Audience: {announcement.audience_label}."
    if announcement.by_email:
        user_ids = list_audience_memberships(announcement).exclude(user__email="").values_list("user", flat=True)
        record_mailing(viewer)
        deliveries = Delivery.objects.bulk_create(
            Delivery(competition=viewer.competition, announcement=announcement, user_id=pk) for pk in user_ids
        )
        action += f" Recipients by e-mail: {len(deliveries):,}."
    viewer.record_action(action)
    return announcement


@transaction.atomic
def edit_announcement(viewer: Viewer, pk: int, title: str, body: str) -> Announcement:
    """Emails that are still waiting get the new text. No email is repeated."""
    announcement = get_object_or_404(viewer.lock_as_organizer().announcements, pk=pk)
    title, body = clean_title(title), clean_body(body)
    if (title, body) != (announcement.title, announcement.body):
        viewer.record_action(f"Edited the announcement “{announcement}”.")
        announcement.title, announcement.body, announcement.edited_at = title, body, timezone.now()
        announcement.save()
    return announcement


@transaction.atomic
def retry_mailing(viewer: Viewer, pk: int) -> None:
    viewer.lock_as_organizer()
    announcement = get_object_or_404(viewer.competition.announcements, pk=pk)
    if announcement.deliveries.filter(outcome=DeliveryStatus.WAITING).exists():
        raise Conflict("This announcement is still being mailed.")
    unsent_count = requeue_undelivered(announcement.deliveries.all())
    if not unsent_count:
        raise Conflict("No mail of this announcement is left to send.")
    record_mailing(viewer)
    viewer.record_action(f"Retried the unsent mails of “{announcement}”: {unsent_count:,}.")


@transaction.atomic
def delete_announcement(viewer: Viewer, pk: int) -> None:
    """Delete the announcement, which also cancels its unsent emails."""
    viewer.lock_as_organizer()
    announcement = get_object_or_404(viewer.competition.announcements, pk=pk)
    viewer.record_action(f"Deleted the announcement “{announcement}”.")
    announcement.delete()


def list_with_delivery_counts(viewer: Viewer) -> QuerySet[Announcement]:
    viewer.require_organizer()
    deliveries = Delivery.objects.filter(announcement=OuterRef("pk"))
    counts = {outcome: build_count_subquery(deliveries.filter(outcome=outcome)) for outcome in DeliveryStatus.values}
    return list_visible_announcements(viewer).annotate(**counts).order_by("-pk")


def record_mailing(viewer: Viewer) -> None:
    mailings = viewer.competition.mailings
    if mailings.filter(created_at__gt=timezone.now() - timedelta(days=1)).count() >= MAX_MAILINGS_PER_DAY:
        raise LimitReached(f"A competition can start {MAX_MAILINGS_PER_DAY} mailings in 24 hours. Try again later.")
    mailings.create()


def validate_not_duplicate(draft: Announcement) -> None:
    recent = draft.competition.announcements.filter(created_at__gt=timezone.now() - DUPLICATE_ANNOUNCEMENT_WINDOW)
    same_text = recent.filter(title=draft.title, body=draft.body)
    if same_text.filter(audience=draft.audience, phase=draft.phase, by_email=draft.by_email).exists():
        raise Conflict("This announcement was posted a moment ago, so it was not posted again.")


def list_audience_memberships(announcement: Announcement) -> QuerySet[Membership]:
    teams = list_audience_teams(announcement.competition, announcement.audience, announcement.phase_id)
    memberships = Membership.objects.filter(team__in=teams, user__is_active=True)
    return memberships.select_related("user", "team").order_by("team", "pk")


def split_search_words(search: str) -> list[str]:
    return search.replace("\0", "").split()[:10]


def search_questions(viewer: Viewer, search: str = "") -> QuerySet[Post]:
    """Return the questions that match `search`: pinned first, then by most recent post."""
    # The query groups all questions with their replies to render one page, so it selects few columns.
    posts = list_visible_posts(viewer).select_related(None).prefetch_related("author").defer("body")
    questions = posts.filter(question=None)
    for word in split_search_words(search):
        in_replies = Exists(
            Post.objects.filter(question=OuterRef("pk"), hidden=False).filter(build_search_filter(word, "body"))
        )
        questions = questions.filter(build_search_filter(word, "title", "body") | in_replies)
    is_visible = Q(replies__hidden=False, replies__body__gt="")
    questions = questions.annotate(
        reply_count=Count("replies", filter=is_visible),
        organizer_reply_count=Count("replies", filter=is_visible & Q(replies__by_organizer=True)),
        active_at=Coalesce(Max("replies__created_at", filter=is_visible), "created_at"),
    )
    if not viewer.is_organizer:
        questions = questions.exclude(body="", reply_count=0)
    return questions.order_by("-pinned", "-active_at", "-pk")


def get_visible_post(viewer: Viewer, **filters: int | None) -> Post:
    if post := list_visible_posts(viewer).filter(**filters).first():
        return post
    raise NotFound("The organizers have hidden this post, or it does not exist.")


def list_thread_posts(viewer: Viewer, question_id: int) -> QuerySet[Post]:
    """Return the question followed by its replies."""
    muted = Exists(viewer.competition.muted_users.filter(user=OuterRef("author")))
    return list_visible_posts(viewer).filter(Q(pk=question_id) | Q(question=question_id)).annotate(muted=muted)


def create_question(viewer: Viewer, title: str, body: str) -> Post:
    return create_post(viewer, None, clean_title(title), clean_body(body))


def create_reply(viewer: Viewer, question: Post, body: str) -> Post:
    return create_post(viewer, question, "", clean_body(body))


@transaction.atomic
def create_post(viewer: Viewer, question: Post | None, title: str, body: str) -> Post:
    if reason := get_posting_error(viewer, question):
        raise Forbidden(reason)
    author = User.objects.select_for_update(no_key=True).get(pk=viewer.account.pk)  # count and insert under one lock
    fields = {"competition": viewer.competition, "question": question, "title": title, "body": body}
    now = timezone.now()
    if duplicate := author.posts.filter(created_at__gt=now - DUPLICATE_POST_WINDOW, **fields).first():
        return duplicate
    recent_posts = author.posts.filter(created_at__gt=now - timedelta(hours=1), by_organizer=False)
    if not viewer.is_organizer and recent_posts.count() >= MAX_POSTS_PER_HOUR:
        raise LimitReached(f"You can write {MAX_POSTS_PER_HOUR} posts an hour. Keep your text, and send it later.")
    return author.posts.create(by_organizer=viewer.is_organizer, **fields)


def erase_post(viewer: Viewer, pk: int) -> Post:
    """Blank the post. The row is kept, so replies stay in order and it still counts toward the hourly limit."""
    post = get_visible_post(viewer, pk=pk)
    require_post_author(viewer, post)
    post.title = post.body = ""
    post.save(update_fields=["title", "body"])
    return post


@transaction.atomic
def moderate_post(viewer: Viewer, pk: int, action: str) -> Post:
    viewer.require_organizer()
    post = get_visible_post(viewer, pk=pk)
    if action in ("mute", "unmute"):
        set_muted(viewer, post, action == "mute")
        return post
    if action not in MODERATION_ACTIONS:
        raise UserError(f"Choose one of: {', '.join(MODERATION_ACTIONS)}, mute, unmute.")
    field, value, verb = MODERATION_ACTIONS[action]
    if post.question_id and field != "hidden":
        raise UserError("Only a question can be pinned or locked.")
    Post.objects.filter(pk=pk).update(**{field: value})
    viewer.record_action(f"{verb} {describe_post(post)} in the forum.")
    return post


def set_muted(viewer: Viewer, post: Post, muted: bool) -> None:
    if post.author is None or post.author.deleted_at:
        raise Conflict("This post's author has deleted their account.")
    if muted:
        MutedUser.objects.get_or_create(competition=viewer.competition, user=post.author)
    else:
        viewer.competition.muted_users.filter(user=post.author).delete()
    verb = "Muted" if muted else "Unmuted"  # no username: the audit entry remains after account deletion
    viewer.record_action(f"{verb} the author of {describe_post(post)} in the forum.")


def describe_post(post: Post) -> str:
    return f"reply {post.pk} to question {post.question_id}" if post.question_id else f"question {post.pk}"


@assign_errors_to_field("title")
def clean_title(title: str) -> str:
    """Collapse whitespace to a single line, because the title can become an email subject."""
    return clean_text("title", " ".join(title.split()), MAX_TITLE_LENGTH)


@assign_errors_to_field("body")
def clean_body(body: str) -> str:
    return clean_text("text", "\n".join(body.splitlines()), MAX_BODY_LENGTH)


def clean_text(field_name: str, text: str, max_length: int) -> str:
    text = UNPRINTABLE_PATTERN.sub("", text).strip()
    if not text:
        raise UserError(f"The {field_name} is empty.")
    if len(text) > max_length:
        raise UserError(f"The {field_name} has {len(text):,} characters. The limit is {max_length:,}.")
    return text


def search_audit_entries(viewer: Viewer, search: str = "") -> QuerySet[AuditEntry]:
    viewer.require_organizer()
    entries = viewer.competition.audit_entries.select_related("actor")
    for word in split_search_words(search):
        entries = entries.filter(build_search_filter(word, "action") | Q(actor__username__iexact=word))
    return entries


@dataclass
class Bar:
    start: date
    count: int = 0
    highlighted_count: int = 0  # the part of the count that is drawn in another colour


@dataclass
class Chart:
    bars: list[Bar]
    days_per_bar: int
    end: date

    @property
    def total(self) -> int:
        return sum(bar.count for bar in self.bars)

    @property
    def highlighted_count(self) -> int:
        return sum(bar.highlighted_count for bar in self.bars)

    @property
    def max_count(self) -> int:
        return max(bar.count for bar in self.bars)


def build_chart(counts: Counter[date], today: date, highlighted_counts: Counter[date] | None = None) -> Chart:
    """Cover the first day in `counts` to `today`: one bar per day, or per N weeks if that exceeds MAX_BARS."""
    end = max([today, *counts])
    start = min([end - timedelta(MIN_DAYS - 1), *counts])
    day_count = (end - start).days + 1
    days_per_bar = 1 if day_count <= MAX_BARS else 7 * ceil(day_count / (7 * MAX_BARS))
    bars = [Bar(start + timedelta(offset)) for offset in range(0, day_count, days_per_bar)]
    for day, count in counts.items():
        bar = bars[(day - start).days // days_per_bar]
        bar.count += count
        bar.highlighted_count += highlighted_counts[day] if highlighted_counts else 0
    return Chart(bars, days_per_bar, end)
