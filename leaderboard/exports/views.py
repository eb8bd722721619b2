from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.response import TemplateResponse

from competition.permissions.viewer import Viewer
from competition.web.pages import get_site_url, require_organizer
from leaderboard.exports.services import build_export_response


@require_organizer
def list_exports(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    return TemplateResponse(request, "exports/exports.html")


@require_organizer
def download_export(request: HttpRequest, viewer: Viewer, name: str) -> HttpResponseBase:
    return build_export_response(viewer, name, get_site_url(request))
