from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from competition.models import Correction
from competition.permissions.viewer import Viewer
from competition.setup.services.jobs import get_job_outcome
from competition.setup.views.shared import bind_action_form, build_polling_response
from competition.web.pages import require_organizer
from leaderboard.updates import services
from leaderboard.updates.forms import UpdateForm


@require_organizer
def upload_update(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = bind_action_form(request, "preview", UpdateForm)
    if not form.is_valid():
        return TemplateResponse(request, "updates/upload.html", {"form": form})
    job = services.start_preview(
        viewer, form.cleaned_data["file"], form.cleaned_data["note"], form.get_confirmed_files()
    )
    return redirect("setup_update_report", viewer.competition.slug, job.pk)


@require_organizer
def show_update_report(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    job = services.find_update_job(viewer, pk)
    if request.method == "POST":
        return redirect("setup_update_report", viewer.competition.slug, services.start_update(viewer, job).pk)
    context = {
        "error": get_job_outcome(job).detail,
        "report": job.result.get("report"),
        "corrections": Correction.objects.filter(pk__in=job.result.get("corrections", []), switched_at=None),
    }
    return build_polling_response(request, job) or TemplateResponse(request, "updates/report.html", context)
