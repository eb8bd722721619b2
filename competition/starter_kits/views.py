from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST

from baselines.text import BASELINES
from competition.models import UNFINISHED_STATUSES, list_phases
from competition.permissions.viewer import Viewer
from competition.starter_kits.services import build_starter_kit, get_training_error, list_training_jobs, start_training
from competition.web.pages import get_site_url, paginate_rows, require_organizer, resolve_competition


@require_organizer
def list_baselines(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    training_errors = {phase: get_training_error(phase) for phase in list_phases(viewer.competition)}
    context = {
        "phases": [phase for phase, reason in training_errors.items() if not reason],
        "training_errors": list(dict.fromkeys(filter(None, training_errors.values()))),
        "track_phases": list(
            {
                (phase.subtask.track_id, phase.slug): phase for phase in training_errors if phase.subtask.track_id
            }.values()
        ),
        "baselines": BASELINES,
        "page": paginate_rows(request, list_training_jobs(viewer)),
        "is_training": list_training_jobs(viewer).filter(status__in=UNFINISHED_STATUSES).exists(),
    }
    return TemplateResponse(request, "starter_kits/baselines.html", context)


@require_POST
@require_organizer
def train_baseline(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    subtask, _, slug = request.POST.get("board", "").partition("/")
    phase = get_object_or_404(list_phases(viewer.competition), subtask__slug=subtask, slug=slug)
    start_training(viewer, phase, request.POST.get("name", ""))
    return redirect("baselines", viewer.competition.slug)


@resolve_competition
def download_kit(request: HttpRequest, viewer: Viewer, subtask: str) -> HttpResponseBase:
    archive = build_starter_kit(viewer, subtask, get_site_url(request))
    return archive or TemplateResponse(request, "starter_kits/waiting.html", status=202, headers={"Refresh": "1"})
