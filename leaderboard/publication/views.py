from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST

from competition.core.errors import ConfirmationRequired, Conflict
from competition.models import Phase, Track
from competition.permissions.viewer import Viewer
from competition.web.pages import require_organizer, resolve_competition
from leaderboard.boards.views import build_division_context, build_table_context
from leaderboard.publication import services
from leaderboard.publication.checks import check_phases
from leaderboard.standings.cache import parse_sealed_rows


@require_POST
@require_organizer
def publish_phase(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    try:
        services.publish_results(viewer, phase, confirmed="confirm" in request.POST)
    except ConfirmationRequired:
        messages.warning(request, f"{phase} is not published. Read the warning below, and confirm it.")
        return redirect("control", *phase.slugs)
    messages.success(request, f"{phase} is published.")
    return redirect("board", *phase.slugs)


@require_organizer
def publish_track(request: HttpRequest, viewer: Viewer, track: Track, phases: list[Phase]) -> HttpResponse:
    if request.method == "POST":
        try:
            services.publish_results(viewer, *phases, confirmed="confirm" in request.POST)
        except Conflict:
            messages.warning(request, f"{track} is not published. Read the notes below.")
            return redirect(request.path)
        messages.success(request, f"{track} is published in every language.")
        return redirect("track_board", viewer.competition.slug, track.slug, phases[0].slug)
    checks = check_phases(phases)
    pending_checks = [check for check in checks if not check.phase.published_at]
    context = {
        "track": track,
        "phase": phases[0],
        "checks": sorted(checks, key=lambda check: (not check.blockers, not check.warning)),
        "is_published": not pending_checks,
        "blocked_count": sum(1 for check in pending_checks if check.blockers),
        "has_warnings": any(check.warning for check in pending_checks),
    }
    return TemplateResponse(request, "publication/track.html", context)


@resolve_competition
def show_version(request: HttpRequest, viewer: Viewer, phase: Phase, version: int) -> HttpResponse:
    publication = services.find_version(viewer, phase, version)
    context = build_division_context(request, viewer)
    context |= {"phase": phase, "publication": publication}
    rows = parse_sealed_rows(publication, context["division"])
    context |= build_table_context(request, viewer, rows, services.list_sealed_metrics(publication))
    return TemplateResponse(request, "publication/version.html", context)
