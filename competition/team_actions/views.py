from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from competition.permissions.viewer import Viewer
from competition.submissions.services import UploadDetails
from competition.team_actions import services
from competition.team_actions.forms import MergeForm, TeamUploadForm
from competition.teams.services.administration import get_team
from competition.web.pages import bind_form, report_errors_on_form, require_organizer


@require_organizer
def merge_team(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    team = get_team(viewer.competition.teams.all(), pk)
    form = bind_form(request, MergeForm, team=team)
    if form.is_valid():
        with report_errors_on_form(form):
            target = services.merge_teams(viewer, pk, form.cleaned_data["target"].pk, form.cleaned_data["reason"])
            messages.success(request, f"{team} is now part of {target}.")
            return redirect("manage_team", viewer.competition.slug, target.pk)
    return TemplateResponse(request, "team_actions/merge.html", {"team": team, "form": form})


@require_organizer
def upload_for_team(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    team = get_team(viewer.competition.teams.all(), pk)
    form = bind_form(request, TeamUploadForm, team=team)
    if form.is_valid():
        phase, file, reason = (form.cleaned_data[name] for name in ("phase", "file", "reason"))
        details = UploadDetails(division=form.cleaned_data.get("division", ""))
        with report_errors_on_form(form):
            return redirect(services.submit_for_team(viewer, phase, pk, file, reason, details))
    return TemplateResponse(request, "team_actions/upload.html", {"team": team, "form": form})
