from django.http import HttpRequest, HttpResponseBase
from ninja import File, Form, Router, Schema, UploadedFile
from pydantic import Field, FiniteFloat

from competition.permissions.viewer import find_phase
from competition.schema import ManualColumn, ManualScoring
from competition.web.api import PHASE_PATH
from leaderboard.manual_scores import services

router = Router(tags=["Human evaluation"])
MANUAL_PATH = f"{PHASE_PATH}/manual"


class JudgedRunOut(Schema):
    code: str
    name: str
    id: int = Field(alias="submission.pk")
    scores: dict[str, float]


class ManualOut(Schema):
    columns: list[ManualColumn]
    primary: str
    runs: list[JudgedRunOut]


class ManualIn(ManualScoring):
    note: str = Field("", max_length=1000)


class ScoresIn(Schema):
    scores: dict[str, dict[str, FiniteFloat | None]] = Field(
        description="By run code and column. Null deletes a score."
    )
    note: str = Field("", max_length=1000)


class ChangesOut(Schema):
    changed: int


@router.get(MANUAL_PATH, response=ManualOut)
def get_manual_scores(request: HttpRequest, competition: str, subtask: str, phase: str) -> dict[str, object]:
    """The manual columns, and the runs on the board with their codes and manual scores. For organizers."""
    viewer, target = find_phase(request.user, competition, subtask, phase)
    runs = services.list_judged_runs(viewer, target)
    return {"columns": target.manual_columns, "primary": target.manual_primary, "runs": runs}


@router.put(MANUAL_PATH, response=ManualOut)
def set_manual_columns(
    request: HttpRequest, competition: str, subtask: str, phase: str, body: ManualIn
) -> dict[str, object]:
    """Replace the manual columns. A phase without a gold then collects files. A published phase needs a `note`."""
    services.set_manual_columns(*find_phase(request.user, competition, subtask, phase), body, body.note)
    return get_manual_scores(request, competition, subtask, phase)


@router.get(f"{MANUAL_PATH}/runs")
def download_judged_runs(
    request: HttpRequest, competition: str, subtask: str, phase: str, anonymous: bool = True
) -> HttpResponseBase:
    """A zip of the runs on the board, with a score sheet. With `anonymous`, they have codes and a random order."""
    return services.build_runs_zip(*find_phase(request.user, competition, subtask, phase), is_anonymous=anonymous)


@router.patch(f"{MANUAL_PATH}/scores")
def set_manual_scores(request: HttpRequest, competition: str, subtask: str, phase: str, body: ScoresIn) -> ChangesOut:
    viewer, target = find_phase(request.user, competition, subtask, phase)
    return ChangesOut(changed=services.save_manual_scores(viewer, target, body.scores, body.note))


@router.post(f"{MANUAL_PATH}/scores")
def upload_score_sheet(
    request: HttpRequest, competition: str, subtask: str, phase: str, file: File[UploadedFile], note: Form[str] = ""
) -> ChangesOut:
    """Upload the zip's `scores.csv`, filled in, as CSV or xlsx. An empty cell changes nothing."""
    viewer, target = find_phase(request.user, competition, subtask, phase)
    return ChangesOut(changed=services.import_score_sheet(viewer, target, file, note))
