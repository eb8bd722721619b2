from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST

from competition.core.errors import Conflict
from competition.evaluation import versions
from competition.models import Phase, Status
from competition.permissions.viewer import Viewer
from competition.web.pages import bind_form, paginate_rows, report_errors_on_form, require_organizer
from leaderboard.corrections import services
from leaderboard.corrections.forms import ConfirmationForm, CorrectionForm


@require_organizer
def edit_correction(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    pending = versions.find_pending_correction(phase)
    scoring = phase.scoring or (pending.scoring if pending else None)
    if scoring is None:
        raise Conflict(f"{phase} has no gold to correct.")
    form = bind_form(request, CorrectionForm, scoring=scoring)
    if form.is_valid():
        with report_errors_on_form(form):
            versions.propose_correction(viewer, phase, **form.build_changes())
            return redirect("correction", *phase.slugs)
    applied = phase.corrections.exclude(switched_at=None).select_related("scoring__gold")
    context: dict[str, Any] = {"phase": phase, "form": form, "pending": pending, "applied": applied}
    if pending and pending.status == Status.DONE:
        changes = services.preview_correction(pending)
        context |= {
            "page": paginate_rows(request, changes),
            "rank_change_count": sum(change.has_new_rank for change in changes),
        }
        context["drop_count"] = services.count_dropped_teams(changes)
        context["drop_warning"] = services.describe_dropped_teams(pending, changes)
    return TemplateResponse(request, "corrections/correction.html", context)


@require_POST
@require_organizer
def resolve_correction(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    form = ConfirmationForm(request.POST)
    drop_count = form.cleaned_data["confirm_dropped_teams"] if form.is_valid() else 0
    if "switch" not in request.POST:
        versions.discard_correction(viewer, phase, request.POST.get("discard", ""))
    elif services.switch_to_correction(viewer, phase, request.POST["switch"], drop_count).switched_at:
        messages.success(request, f"{phase} is now scored with the correction.")
    return redirect("correction", *phase.slugs)
