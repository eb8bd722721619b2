from django.forms import FileField
from django.http import Http404, HttpRequest
from ninja import Router, Schema, Status

from competition.core.errors import Conflict
from competition.evaluation import versions
from competition.models import Correction
from competition.permissions.viewer import find_phase
from competition.setup.forms.tasks import build_option_fields
from competition.web.api import PHASE_PATH
from leaderboard.corrections import services
from leaderboard.corrections.forms import CorrectionForm
from scoring.errors import UserError

router = Router(tags=["Corrections"])
CORRECTION_PATH = f"{PHASE_PATH}/correction"
FORM_FIELDS = {
    name: {"type": "string", "description": field.help_text}
    | ({"format": "binary"} if isinstance(field, FileField) else {})
    for name, field in (CorrectionForm.base_fields | build_option_fields()).items()
}
FORM_BODY = {"content": {"multipart/form-data": {"schema": {"type": "object", "properties": FORM_FIELDS}}}}


class ChangeOut(Schema):
    team: str
    rank_before: int | None
    rank_after: int | None


class CorrectionOut(Schema):
    id: int
    status: str
    detail: str
    progress: float
    switched: bool
    changes: list[ChangeOut]
    excluded_items: list[str]
    dropped_teams: int
    drop_reasons: dict[str, str]  # by team name
    warning: str


def serialize_correction(correction: Correction) -> CorrectionOut:
    has_preview = correction.status == Correction.DONE and not correction.switched_at
    changes = services.preview_correction(correction) if has_preview else []
    return CorrectionOut(
        id=correction.pk,
        status=correction.status,
        detail=correction.detail,
        progress=correction.progress,
        switched=bool(correction.switched_at),
        changes=[
            ChangeOut(team=change.team, rank_before=change.ranks[0], rank_after=change.ranks[1]) for change in changes
        ],
        excluded_items=correction.scoring.excluded_items,
        dropped_teams=services.count_dropped_teams(changes),
        drop_reasons={change.team: change.drop_reason for change in changes if change.drop_reason},
        warning=services.describe_dropped_teams(correction, changes),
    )


@router.post(CORRECTION_PATH, response={202: CorrectionOut}, openapi_extra={"requestBody": FORM_BODY})
def propose_correction(request: HttpRequest, competition: str, subtask: str, phase: str) -> Status[CorrectionOut]:
    """Rescore in the background. Omitted form fields keep their current values."""
    viewer, target_phase = find_phase(request.user, competition, subtask, phase)
    viewer.require_organizer()
    if target_phase.scoring is None:
        raise Conflict(f"{target_phase} has no gold to correct.")
    if request.content_type == "application/json":
        raise UserError("Send a correction as a form, such as `curl -F primary=accuracy`, not as JSON.")
    form = CorrectionForm(
        request.POST, request.FILES, scoring=versions.get_latest_version(target_phase) or target_phase.scoring
    )
    if not form.is_valid():
        raise UserError(
            " ".join(f"{field}: {errors[0]}".removeprefix("__all__: ") for field, errors in form.errors.items())
        )
    return Status(202, serialize_correction(versions.propose_correction(viewer, target_phase, **form.build_changes())))


@router.get(CORRECTION_PATH)
def get_correction(request: HttpRequest, competition: str, subtask: str, phase: str) -> CorrectionOut:
    """The latest correction's progress and, once `status` is `done`, the rank changes that a switch would make."""
    viewer, target_phase = find_phase(request.user, competition, subtask, phase)
    viewer.require_organizer()
    if (latest := target_phase.corrections.first()) is None:
        raise Http404
    return serialize_correction(latest)


@router.delete(CORRECTION_PATH, response={204: None})
def discard_correction(
    request: HttpRequest, competition: str, subtask: str, phase: str, id: str | None = None
) -> Status[None]:
    """With `id`, the request fails unless that correction is the pending one."""
    versions.discard_correction(*find_phase(request.user, competition, subtask, phase), id)
    return Status(204, None)


@router.post(f"{CORRECTION_PATH}/switch")
def switch_to_correction(
    request: HttpRequest,
    competition: str,
    subtask: str,
    phase: str,
    id: str | None = None,
    confirm_dropped_teams: int = 0,
) -> CorrectionOut:
    """Apply the correction atomically. `switched` is false while uploads newer than the preview are rescored.

    If teams would leave the ranking, `confirm_dropped_teams` must repeat the preview's `dropped_teams`.
    With `id`, the request fails unless that correction is the pending one.
    """
    viewer, target_phase = find_phase(request.user, competition, subtask, phase)
    return serialize_correction(services.switch_to_correction(viewer, target_phase, id, confirm_dropped_teams))
