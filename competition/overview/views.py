import mimetypes

from django.db.models import Count, Q, prefetch_related_objects
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.template.response import TemplateResponse
from django.utils.cache import patch_cache_control

from competition.core.errors import Forbidden
from competition.models import Admission, Competition, Phase, StoredFile, build_timeline, build_zip_response
from competition.permissions.pages import find_page_image
from competition.permissions.viewer import Viewer, build_listing_filter, list_visible_downloads
from competition.web.pages import MAX_EXPANDED_ROWS, paginate_rows, resolve_competition, resolve_registration


def show_home(request: HttpRequest) -> HttpResponse:
    team_count = Count("teams", filter=Q(teams__admission=Admission.APPROVED))
    competitions = Competition.objects.filter(build_listing_filter(request.user)).annotate(team_count=team_count)
    page = paginate_rows(request, competitions.order_by("-pk").prefetch_related("subtasks__phases"))
    cards = [(competition, list_open_phases(competition)) for competition in page]
    return render(request, "overview/home.html", {"page": page, "cards": cards})


def list_open_phases(competition: Competition) -> list[Phase]:
    return [phase for subtask in competition.subtasks.all() for phase in subtask.phases.all() if phase.state == "open"]


@resolve_registration
def show_overview(request: HttpRequest, viewer: Viewer, pk: int | None = None) -> HttpResponse:
    if not viewer.can_view_competition:
        return redirect("team", viewer.competition.slug)
    pages = viewer.competition.pages.all()
    current_page = pages.first() if pk is None else get_object_or_404(pages, pk=pk)
    context = {
        "pages": pages,
        "current_page": current_page,
        "timeline": build_timeline(viewer.competition, viewer.get_visibility),
    }
    return TemplateResponse(request, "overview/overview.html", context)


@resolve_registration
def show_terms(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    return TemplateResponse(request, "overview/terms.html")


@resolve_registration
def serve_logo(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if (image := viewer.competition.logo) is None:
        raise Http404
    return build_image_response(image)


def serve_page_image(request: HttpRequest, name: str) -> HttpResponse:
    response = build_image_response(find_page_image(request.user, name).file)
    patch_cache_control(response, private=True, max_age=3600)
    return response


def build_image_response(image: StoredFile) -> HttpResponse:
    guessed_type = mimetypes.guess_type(image.name)[0] or ""
    content_type = guessed_type if guessed_type.startswith("image/") else "application/octet-stream"
    headers = {"Content-Security-Policy": "sandbox"}  # an SVG can contain scripts
    return HttpResponse(image.read(), content_type, headers=headers)


@resolve_competition
def show_data(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """With many subtasks, only the one in `?subtask=` is shown in full."""
    subtasks = list(viewer.competition.subtasks.select_related("track"))
    is_long = len(subtasks) > MAX_EXPANDED_ROWS
    displayed = [subtask for subtask in subtasks if not is_long or subtask.slug == request.GET.get("subtask")]
    prefetch_related_objects(displayed, "phases__downloads__file", "phases__scoring")
    sections = [
        (subtask, [(phase, viewer.can_download(phase)) for phase in subtask.phases.all()]) for subtask in displayed
    ]
    context = {"sections": sections, "subtasks": subtasks if is_long else []}
    if is_long:
        context["downloadable_track_ids"] = list(
            list_visible_downloads(viewer).values_list("phase__subtask__track", flat=True)
        )
    return TemplateResponse(request, "overview/data.html", context)


@resolve_competition
def serve_track_downloads(request: HttpRequest, viewer: Viewer, track: str) -> HttpResponseBase:
    """One zip with every file of the track that the viewer can download now."""
    target = get_object_or_404(viewer.competition.tracks, slug=track)
    if not (downloads := list_visible_downloads(viewer).filter(phase__subtask__track=target)):
        raise Forbidden("There is nothing to download. Registered teams get a phase's files once it opens.")
    files = {f"{download.phase.subtask.slug}/{download.phase.slug}/{download}": download.file for download in downloads}
    return build_zip_response(f"{viewer.competition.slug}-{target.slug}", files)


@resolve_competition
def serve_download(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponseBase:
    return viewer.get_download(pk).file.build_attachment_response(request.headers)
