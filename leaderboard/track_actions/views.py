import re
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from competition.models import Phase, Status, Track
from competition.permissions.viewer import Viewer
from competition.web.pages import bind_form, report_errors_on_form, require_organizer
from leaderboard.track_actions import services
from leaderboard.track_actions.forms import ACTION_FORMS
from leaderboard.track_actions.services import Outcome, TrackAction

CORRECTION_FIELD = re.compile(r"(\d{1,18}):(\d{1,9})")  # a correction's id, and the number of teams that it drops


@require_organizer
def manage_track(request: HttpRequest, viewer: Viewer, track: Track, phases: list[Phase]) -> HttpResponse:
    if (key := request.GET.get("action", "rules")) not in ACTION_FORMS:
        raise Http404
    action = TrackAction(viewer, track, phases, request.POST.get("confirm", False))
    if "switch" in request.POST or "discard" in request.POST:
        rows = CORRECTION_FIELD.findall(" ".join(request.POST.getlist("correction")))
        drop_counts = {int(pk): int(count) for pk, count in rows}
        return redirect_after_action(
            request, phases[0], services.resolve_corrections(action, drop_counts, switch="switch" in request.POST)
        )
    form = bind_form(request, ACTION_FORMS[key], action=action)
    context: dict[str, Any] = {"track": track, "phases": phases, "form": form, "key": key}
    context["tabs"] = [(name, form_class.heading) for name, form_class in ACTION_FORMS.items()]
    if form.is_valid():
        with report_errors_on_form(form):
            context["outcome"] = outcome = form.run_action()
            if outcome.is_applied:
                return redirect_after_action(request, phases[0], outcome)
    if key == "downloads":
        jobs = services.list_download_jobs(action)
        context["refused_jobs"] = [(phase, job) for phase, job in jobs if job.detail]
        context["unfinished_count"] = sum(job.is_unfinished for _, job in jobs)
    if key == "correction":
        context["corrections"] = previews = services.preview_corrections(action)
        context["unfinished_count"] = sum(preview.correction.is_unfinished for preview in previews)
        context["can_switch"] = all(preview.correction.status == Status.DONE for preview in previews)
        context["drop_count"] = sum(preview.drop_count for preview in previews)
    return TemplateResponse(request, "track_actions/track.html", context)


def redirect_after_action(request: HttpRequest, phase: Phase, outcome: Outcome) -> HttpResponse:
    messages.success(request, "Saved." if outcome.effects else "Nothing has changed.")
    if "confirm" not in request.POST:  # otherwise the preview has shown the warnings
        for warning in outcome.warnings:
            messages.warning(request, warning.text)
    phase.refresh_from_db(fields=["slug"])  # in a draft, it follows the title
    assert phase.subtask.track
    url = reverse(
        "manage_track", args=[phase.subtask.competition.slug, phase.subtask.track.slug, phase.slug], query=request.GET
    )
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)
