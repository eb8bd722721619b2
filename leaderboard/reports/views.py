from collections import defaultdict
from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST

from competition.core.errors import Conflict
from competition.models import Phase, Subtask, Track, list_phases
from competition.permissions.reports import can_view_report
from competition.permissions.viewer import Viewer, find_submission
from competition.web.pages import add_competition_context, require_organizer, resolve_competition
from leaderboard.models import PublicReport
from leaderboard.rendering.downloads import build_download_response
from leaderboard.rendering.tables import Document
from leaderboard.reports.services.comparison import ComparableRuns, format_test_result
from leaderboard.reports.services.error_analysis import build_error_analysis
from leaderboard.reports.services.report import is_report_public, load_report, set_report_public
from leaderboard.reports.services.tracks import build_track_report
from leaderboard.standings.score_tables import select_split_phase


class RunPairForm(forms.Form):
    a = forms.IntegerField(required=False)
    b = forms.IntegerField(required=False)


def render_document(request: HttpRequest, document: Document, template: str, **context: Any) -> HttpResponse:
    """Return the page, or the download that `?file=` names."""
    if name := request.GET.get("file"):
        if not document.is_ready:
            raise Conflict("This is being computed. Try again in a moment.")
        return build_download_response(document, name)
    return TemplateResponse(request, template, {"document": document, **document.metadata, **context})


def list_scored_phases(viewer: Viewer) -> QuerySet[Phase]:
    phases = list_phases(viewer.competition).filter(scoring__isnull=False)
    return phases.order_by("subtask__position", "subtask", "position")


@require_organizer
def list_reports(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """A track is listed by its first language. Its report links to the other languages."""
    phases: dict[tuple[Track | Subtask, str], Phase] = {}
    for phase in list_scored_phases(viewer):
        phases.setdefault((phase.subtask.track or phase.subtask, phase.slug), phase)
    public_reports = PublicReport.objects.filter(phase__subtask__competition=viewer.competition)
    public_phase_ids = set(public_reports.values_list("phase", flat=True))
    groups = defaultdict(list)
    for (owner, _), phase in phases.items():
        groups[owner].append(phase)
    context = {"groups": groups.items(), "public_phase_ids": public_phase_ids}
    return TemplateResponse(request, "reports/reports.html", context)


@resolve_competition
def show_report(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    document = load_report(viewer, phase, request.GET.get("split"))
    if not document.is_ready and request.headers.get("X-Report-Version") == f"at {document.metadata['built_at']}":
        return HttpResponse(status=204)  # the polled report is unchanged
    report_phases = [
        other
        for other in list_scored_phases(viewer).filter(slug=phase.slug, subtask__track=None)
        if not phase.subtask.track_id and can_view_report(viewer, other, is_public=is_report_public(other))
    ]
    return render_document(
        request,
        document,
        "reports/report.html",
        phase=phase,
        report_phases=report_phases,
        is_public=is_report_public(phase),
    )


@resolve_competition
def show_track_report(request: HttpRequest, viewer: Viewer, track: Track, phases: list[Phase]) -> HttpResponse:
    document = build_track_report(viewer, track, phases, request.GET.get("split"))
    phase = select_split_phase(phases)
    return render_document(request, document, "reports/track_report.html", track=track, phase=phase, phases=phases)


@require_POST
@require_organizer
def set_report_audience(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    set_report_public(viewer, phase, request.POST.get("public") == "yes")
    return redirect("report", *phase.slugs)


@resolve_competition
def compare_runs(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    """An omitted run defaults to the viewer's entry, the top-ranked run, or the latest upload."""
    comparable_runs, form = ComparableRuns(viewer, phase, request.GET.get("split")), RunPairForm(request.GET)
    if not form.is_valid():
        raise Http404
    selected_ids = [run for run in form.cleaned_data.values() if run]
    choices = comparable_runs.list_choices(selected_ids)
    candidates = [*comparable_runs.list_entry_runs(), *(run for group in choices.values() for run in group)]
    runs = [*selected_ids, *dict.fromkeys(run for run in candidates if run not in selected_ids)][:2]
    context: dict[str, Any] = {"phase": phase, "choices": choices, "runs": runs}
    if len(runs) < 2:
        return TemplateResponse(request, "reports/compare.html", context)
    document = comparable_runs.compare_runs(*runs)
    if request.headers.get("HX-Request") and not document.is_ready:
        return HttpResponse(status=204)
    if "p_value" in document.metadata:
        context["test_result"] = format_test_result(comparable_runs.scoring, document.metadata)
    return render_document(request, document, "reports/compare.html", **context)


@login_required
def show_error_analysis(request: HttpRequest, pk: int) -> HttpResponseBase:
    viewer, submission = find_submission(request.user, pk)
    context = {"submission": submission, "phase": submission.phase}
    return add_competition_context(
        render_document(request, build_error_analysis(viewer, submission), "reports/analysis.html", **context), viewer
    )
