from django.http import HttpRequest, HttpResponseBase
from ninja import Router

from competition.permissions.viewer import Viewer
from competition.web.pages import get_site_url
from leaderboard.exports.services import build_export_response

router = Router(tags=["Exports"])


@router.get("/competitions/{slug:competition}/exports/{name}")
def get_export(request: HttpRequest, competition: str, name: str) -> HttpResponseBase:
    """For organizers. `name` is `competition.zip`, `archive.zip`, or a table with `.csv` or `.xlsx`.

    The tables are `submissions`, `participants`, `invitations` and `grades`.
    """
    return build_export_response(Viewer.from_slug(request.user, competition), name, get_site_url(request))
