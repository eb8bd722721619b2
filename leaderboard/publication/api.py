from django.http import HttpRequest, HttpResponse
from ninja import Router

from competition.permissions.viewer import find_phase, find_track_phases
from competition.web.api import OPTIONAL_AUTH, PHASE_PATH, TRACK_PATH
from leaderboard.publication.services import find_version, publish_results

router = Router(tags=["Leaderboards"])


@router.post(f"{PHASE_PATH}/publish")
def publish_phase(
    request: HttpRequest, competition: str, subtask: str, phase: str, confirm: bool = False
) -> dict[str, bool]:
    """Close the phase and make its results public. For organizers.

    A ranking that is empty despite uploads, or lacks teams that a correction removed, needs `confirm`.
    """
    publish_results(*find_phase(request.user, competition, subtask, phase), confirmed=confirm)
    return {"published": True}


@router.post(f"{TRACK_PATH}/publish")
def publish_track(
    request: HttpRequest, competition: str, track: str, phase: str, confirm: bool = False
) -> dict[str, bool]:
    """Publish the phase in every language of the track, or in none. For organizers."""
    viewer, _, phases = find_track_phases(request.user, competition, track, phase)
    publish_results(viewer, *phases, confirmed=confirm)
    return {"published": True}


@router.get(f"{PHASE_PATH}/versions/{{int:version}}", auth=OPTIONAL_AUTH)
def get_version(request: HttpRequest, competition: str, subtask: str, phase: str, version: int) -> HttpResponse:
    """A sealed ranking, with the hashes of its gold and files. The SHA-256 of this body is its seal."""
    publication = find_version(*find_phase(request.user, competition, subtask, phase), version)
    return HttpResponse(publication.document, "application/json", headers={"Cache-Control": "private, no-cache"})
