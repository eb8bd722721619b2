from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Router, Schema

from competition.permissions.viewer import find_phase, find_submission, find_track_phases
from competition.web.api import OPTIONAL_AUTH, PHASE_PATH, TRACK_PATH
from leaderboard.rendering.downloads import build_download_response
from leaderboard.rendering.tables import Document
from leaderboard.reports.services.comparison import ComparableRuns
from leaderboard.reports.services.error_analysis import build_error_analysis
from leaderboard.reports.services.report import load_report, set_report_public
from leaderboard.reports.services.tracks import build_track_report

router = Router(tags=["Reports"])


class AudienceIn(Schema):
    public: bool


@router.get(f"{PHASE_PATH}/report", auth=OPTIONAL_AUTH)
def get_report(
    request: HttpRequest, competition: str, subtask: str, phase: str, file: str = "", split: str = ""
) -> HttpResponse:
    """The overview paper's `tables`, or 202 while they are built. For organizers, unless they made it public.

    `file` is a table's key with `.tex`, `.md` or `.csv`, or with `.svg` or `.pdf` if it has a `figure`.
    """
    return build_document_response(load_report(*find_phase(request.user, competition, subtask, phase), split), file)


@router.get(f"{TRACK_PATH}/report", auth=OPTIONAL_AUTH)
def get_track_report(
    request: HttpRequest, competition: str, track: str, phase: str, file: str = "", split: str = ""
) -> HttpResponse:
    """The tables of teams by languages, best systems and baselines, for everyone who sees the track's boards."""
    document = build_track_report(*find_track_phases(request.user, competition, track, phase), split)
    return build_document_response(document, file)


@router.put(f"{PHASE_PATH}/report", response=AudienceIn)
def set_report_audience(
    request: HttpRequest, competition: str, subtask: str, phase: str, audience: AudienceIn
) -> AudienceIn:
    """Whether everyone sees the report once the phase is published. For organizers."""
    set_report_public(*find_phase(request.user, competition, subtask, phase), audience.public)
    return audience


@router.get(f"{PHASE_PATH}/compare", auth=OPTIONAL_AUTH)
def get_comparison(
    request: HttpRequest, competition: str, subtask: str, phase: str, a: int, b: int, file: str = "", split: str = ""
) -> HttpResponse:
    """The paired test of A minus B, or 202 while it runs. Each is your own submission's id, or a board row's `run`."""
    return build_document_response(
        ComparableRuns(*find_phase(request.user, competition, subtask, phase), split).compare_runs(a, b), file
    )


@router.get("/submissions/{int:pk}/analysis")
def get_analysis(request: HttpRequest, pk: int, file: str = "") -> HttpResponse:
    """A run's error analysis, in the form of a report."""
    return build_document_response(build_error_analysis(*find_submission(request.user, pk)), file)


def build_document_response(document: Document, file: str) -> HttpResponse:
    response: HttpResponse
    if not document.is_ready:
        response = JsonResponse({"detail": "This is being computed. Try again in a moment."}, status=202)
        response["Retry-After"] = "1"
    elif file:
        response = build_download_response(document, file)
    else:
        response = JsonResponse(
            document.metadata | {"tables": {table.key: table.serialize_table() for table in document.tables}}
        )
    response["Cache-Control"] = "private, no-cache"
    return response
