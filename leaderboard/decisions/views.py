"""The organizers' ranking pages, and the form actions on a submission or an entry."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST

from competition.core.db_functions import build_count_subquery
from competition.core.text import build_search_filter
from competition.models import Correction, Entry, Phase, RankingStatus, Status, list_phases
from competition.permissions.viewer import Viewer, find_submission
from competition.submissions.forms import SystemForm
from competition.submissions.views import render_submission_page
from competition.web.pages import paginate_rows, report_errors_on_form, require_organizer, resolve_competition
from leaderboard.decisions import services
from leaderboard.decisions.forms import ExtensionForm, RulingForm
from leaderboard.decisions.services import carry_entries
from leaderboard.publication.checks import check_phases, list_unscored_submissions
from scoring.errors import UserError


@require_organizer
def list_rankings(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    has_pending_correction = Exists(Correction.objects.filter(phase=OuterRef("pk"), switched_at=None))
    entry_count = build_count_subquery(Entry.objects.filter(phase=OuterRef("pk")))
    phases = list_phases(viewer.competition).annotate(
        entry_count=entry_count, has_pending_correction=has_pending_correction
    )
    return TemplateResponse(request, "decisions/rankings.html", {"phases": phases})


@require_organizer
def manage_ranking(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    extension = ExtensionForm(request.POST if "extend" in request.POST else None)
    ruling = RulingForm(request.POST if "rule" in request.POST else None)
    for form, apply_decision in ((extension, services.grant_extension), (ruling, services.set_standing)):
        if form.is_valid():
            with report_errors_on_form(form):
                apply_decision(viewer, phase, **form.cleaned_data)
                messages.success(request, "Saved.")
                return redirect("control", *phase.slugs)
    has_exception = (
        ~Q(standing=RankingStatus.RANKED) | Q(withdrawn=True) | Q(extra_attempts__gt=0) | Q(deadline__isnull=False)
    )
    check = None if phase.published_at else check_phases([phase])[0]
    context = {
        "phase": phase,
        "extension": extension,
        "ruling": ruling,
        "blockers": check.blockers if check else [],
        "ranking_warning": check.warning if check else "",
        "unscored": list_unscored_submissions(phase).select_related("team")[:20],
        "page": paginate_rows(request, phase.entries.filter(has_exception).select_related("team").order_by("pk")),
    }
    return TemplateResponse(request, "decisions/phase_ranking.html", context)


@require_POST
@require_organizer
def carry_previous_entries(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    messages.success(request, f"Entries carried: {carry_entries(phase, viewer.account)}.")
    return redirect("control", *phase.slugs)


@require_organizer
def list_submissions(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    submissions = viewer.list_submissions()
    if search := request.GET.get("q", "").strip():
        submissions = submissions.filter(
            team__in=viewer.competition.teams.filter(build_search_filter(search, "name", "folded_name"))
        )
    if status := request.GET.get("status"):
        submissions = submissions.filter(status=status)
    page = paginate_rows(request, submissions.order_by("-pk"))
    rows = viewer.attach_results(page)
    statuses = [status for status in Status if status != Status.DONE]
    return TemplateResponse(request, "decisions/submissions.html", {"page": page, "rows": rows, "statuses": statuses})


@require_POST
@login_required
def change_run(request: HttpRequest, pk: int) -> HttpResponseBase:
    viewer, submission = find_submission(request.user, pk)
    match request.POST.get("action"):
        case "describe":
            if (form := SystemForm(request.POST)).is_valid():
                with report_errors_on_form(form):
                    services.describe_system(viewer, submission, form.system_description)
            if form.errors:
                return render_submission_page(request, viewer, submission, form)
        case "primary" | "contrastive" | "none" as role:
            services.choose_role(viewer, submission, role)
        case "baseline" | "no-baseline" as action:
            services.mark_baseline(viewer, submission, action == "baseline", request.POST.get("note", ""))
        case "retract":
            services.retract_submission(viewer, submission)
        case "division":
            services.set_division(viewer, submission, request.POST.get("division", ""), request.POST.get("note", ""))
        case "retry":
            services.retry_submission(viewer, submission)
        case "waive":
            services.waive_submission(viewer, submission)
        case _:
            raise UserError("Use one of the buttons on the submission's page.")
    messages.success(request, "Saved.")
    return redirect("control", *submission.phase.slugs) if "from_control" in request.POST else redirect(submission)


@require_POST
@login_required
@resolve_competition
def withdraw_entry(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    withdrawn = "return" not in request.POST
    services.set_withdrawn(viewer, phase, withdrawn)
    messages.success(
        request, f"Your team has withdrawn from {phase}." if withdrawn else f"Your team is back in {phase}."
    )
    return redirect("submit", viewer.competition.slug)
