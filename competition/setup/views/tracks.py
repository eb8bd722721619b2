"""Creating a competition from a zip or a directory of gold files."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST

from competition.permissions.viewer import find_setup_job, require_creator
from competition.setup.forms.tracks import DetectedTracksForm
from competition.setup.services import tracks
from competition.setup.views.shared import build_polling_response, get_polled_job, redirect_with_job
from competition.web.pages import bind_form, get_signed_in_user
from scoring.errors import UserError


@require_POST
@login_required
def upload_golds(request: HttpRequest) -> HttpResponse:
    """Browsers send only base names, so `paths` has one line with the relative path of each file of a directory."""
    user, files = get_signed_in_user(request), request.FILES.getlist("file")
    require_creator(user)
    paths = request.POST.get("paths", "").splitlines() or [str(file.name) for file in files]
    if not files or len(set(paths)) != len(files):
        raise UserError("Choose one zip or one directory of gold files.")
    return redirect("confirm_tracks", tracks.start_track_detection(user, dict(zip(paths, files, strict=False))).pk)


@login_required
def confirm_tracks(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_signed_in_user(request)
    detection = find_setup_job(user, pk, tracks.DETECTION_HANDLER)
    import_job = get_polled_job(request)
    if response := build_polling_response(request, import_job or detection, "setup/importing.html"):
        return response
    if detection.detail:
        messages.error(request, detection.detail)
        return redirect("new_competition")
    if import_job and import_job.competition:
        return redirect("setup", import_job.competition.slug)
    form = bind_form(request, DetectedTracksForm, tracks=detection.result["tracks"])
    if form.is_valid():
        job = tracks.start_track_import(user, detection, form.cleaned_data["title"], form.get_tracks())
        request.session["track_form"] = form.cleaned_data  # restored if the import fails
        return redirect_with_job(job, request.path)
    if import_job:
        form.initial = request.session.get("track_form", {})
    context = {
        "form": form,
        "ignored_paths": detection.result["ignored"],
        "import_error": import_job and import_job.detail,
    }
    return TemplateResponse(request, "setup/confirm_tracks.html", context)
