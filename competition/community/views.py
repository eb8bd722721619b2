"""Announcement, dashboard and forum pages."""

from collections import Counter
from datetime import date

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.db.models import Count, Min, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_POST

from competition.community import services
from competition.community.forms import AnnouncementForm, AnnouncementTextForm, QuestionForm, ReplyForm
from competition.core.db_functions import UtcDay
from competition.mail.views import build_outbox_context
from competition.models import UNFINISHED_STATUSES, Admission, DeliveryStatus, Post, Status, Submission
from competition.permissions.community import get_posting_error, list_visible_announcements
from competition.permissions.viewer import Viewer
from competition.web.pages import (
    PAGE_SIZE,
    bind_form,
    paginate_rows,
    report_errors_on_form,
    require_organizer,
    resolve_competition,
)

MAX_REASONS = 8


@resolve_competition
def show_news(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    page = paginate_rows(request, list_visible_announcements(viewer))
    return TemplateResponse(request, "community/all_news.html", {"page": page})


@require_organizer
def list_announcements(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    page = paginate_rows(request, services.list_with_delivery_counts(viewer))
    return TemplateResponse(request, "community/announcements.html", {"page": page})


@require_organizer
def compose_announcement(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = bind_form(request, AnnouncementForm, competition=viewer.competition)
    if form.is_valid() and "edit" not in request.POST:
        with report_errors_on_form(form):
            draft = services.build_draft(viewer, **form.cleaned_data)
            if "post" in request.POST:
                services.post_announcement(viewer, draft)
                messages.success(request, "Posted.")
                return redirect("announcements", viewer.competition.slug)
            memberships = services.list_audience_memberships(draft)
            page, email_count = paginate_rows(request, memberships), memberships.exclude(user__email="").count()
            context = {"form": form, "draft": draft, "page": page, "email_count": email_count}
            return TemplateResponse(request, "community/preview.html", context)
    return TemplateResponse(request, "community/compose.html", {"form": form})


@require_organizer
def edit_announcement(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    announcement = get_object_or_404(viewer.competition.announcements, pk=pk)
    form = bind_form(request, AnnouncementTextForm, initial={"title": announcement.title, "body": announcement.body})
    if form.is_valid():
        with report_errors_on_form(form):
            services.edit_announcement(viewer, pk, **form.cleaned_data)
            messages.success(request, "Saved.")
            return redirect("announcements", viewer.competition.slug)
    return TemplateResponse(request, "community/edit_announcement.html", {"form": form})


@require_organizer
def list_deliveries(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    announcement = get_object_or_404(services.list_with_delivery_counts(viewer), pk=pk)
    deliveries = announcement.deliveries.select_related("user").order_by("outcome", "pk")
    context = build_outbox_context(request, deliveries) | {"announcement": announcement}
    return TemplateResponse(request, "community/deliveries.html", context)


@require_POST
@require_organizer
def retry_mailing(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    services.retry_mailing(viewer, pk)
    return redirect("announcements", viewer.competition.slug)


@require_POST
@require_organizer
def delete_announcement(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    services.delete_announcement(viewer, pk)
    messages.success(request, "Deleted.")
    return redirect("announcements", viewer.competition.slug)


@resolve_competition
def list_questions(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    page = paginate_rows(request, services.search_questions(viewer, request.GET.get("q", "")))
    return TemplateResponse(request, "community/forum.html", {"page": page})


@login_required
@resolve_competition
def ask_question(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = bind_form(request, QuestionForm)
    if form.is_valid():
        with report_errors_on_form(form):
            return redirect(services.create_question(viewer, **form.cleaned_data))
    return TemplateResponse(request, "community/ask.html", {"form": form, "posting_error": get_posting_error(viewer)})


@resolve_competition
def show_thread(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    question = services.get_visible_post(viewer, pk=pk, question=None)
    form, is_signed_in = bind_form(request, ReplyForm), request.user.is_authenticated
    if form.is_bound and not is_signed_in:
        return redirect_to_login(request.get_full_path())
    if form.is_valid():
        with report_errors_on_form(form):
            return redirect_to_post(viewer, services.create_reply(viewer, question, **form.cleaned_data))
    page = paginate_rows(request, services.list_thread_posts(viewer, pk))
    posting_error = is_signed_in and get_posting_error(viewer, question)
    context = {"question": question, "page": page, "form": form, "posting_error": posting_error}
    return TemplateResponse(request, "community/thread.html", context)


@require_POST
@login_required
@resolve_competition
def erase_post(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    return redirect_to_post(viewer, services.erase_post(viewer, pk))


@require_POST
@require_organizer
def moderate_post(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    return redirect_to_post(viewer, services.moderate_post(viewer, pk, request.POST.get("action", "")))


def redirect_to_post(viewer: Viewer, post: Post) -> HttpResponse:
    post_index = services.list_thread_posts(viewer, post.question_id or post.pk).filter(pk__lt=post.pk).count()
    return redirect(f"{post.get_absolute_url()}?page={post_index // PAGE_SIZE + 1}#post-{post.pk}")


@require_organizer
def show_dashboard(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """Counts are aggregated in SQL, so they scale with the team count."""
    competition, today = viewer.competition, timezone.now().date()
    submissions = Submission.objects.filter(phase__in=[phase.pk for phase in viewer.phases])
    # Team uploads, without carried copies. `filter(carried_from=None)` would make SQLite scan that column's index.
    uploads = submissions.exclude(team=None).exclude(carried_from__isnull=False)
    reasons = uploads.filter(status=Status.INVALID).values("reason").annotate(files=Count("*"))
    teams = competition.teams.order_by().values_list("admission", UtcDay("created_at")).annotate(Count("pk"))
    registration_counts, admissions = Counter[date](), dict.fromkeys(Admission.values, 0)
    for admission, day, count in teams:
        registration_counts[day] += count
        admissions[admission] += count
    context = {
        "teams": admissions,
        "member_count": competition.memberships.count(),
        "registrations": services.build_chart(registration_counts, today),
        "uploads": build_uploads_chart(uploads, today),
        "undelivered_count": competition.deliveries.exclude(outcome=DeliveryStatus.SENT).exclude(error="").count(),
        "queue": summarize_queue(submissions),
        "reasons": reasons.order_by("-files", "reason")[:MAX_REASONS],
    }
    return TemplateResponse(request, "community/dashboard.html", context)


def build_uploads_chart(uploads: QuerySet[Submission], today: date) -> services.Chart:
    upload_counts, invalid_counts = Counter[date](), Counter[date]()
    groups = uploads.order_by().values_list("phase", "status", "received_on")  # in index order, to avoid a sort
    for _, status, day, count in groups.annotate(count=Count("*")):
        upload_counts[day] += count
        invalid_counts[day] += count if status == Status.INVALID else 0
    return services.build_chart(upload_counts, today, highlighted_counts=invalid_counts)


def summarize_queue(submissions: QuerySet[Submission]) -> dict[str, object]:
    statuses = [*UNFINISHED_STATUSES, Status.FAILED]
    return submissions.filter(status__in=statuses, is_waived=False).aggregate(
        oldest=Min("received_at", filter=Q(status__in=UNFINISHED_STATUSES)),
        **{status.value: Count("pk", filter=Q(status=status)) for status in statuses},
    )


@require_organizer
def show_audit_log(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    page = paginate_rows(request, services.search_audit_entries(viewer, request.GET.get("q", "")))
    return TemplateResponse(request, "community/audit_log.html", {"page": page})
