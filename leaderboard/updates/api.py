from django.http import HttpRequest
from ninja import File, Form, Router, Status, UploadedFile
from pydantic import TypeAdapter, ValidationError

from competition.permissions.gold_visibility import Confirmation
from competition.permissions.viewer import Viewer
from competition.setup.api import JobOut, Name, Text, serialize_job
from competition.web.api import COMPETITION_PATH
from leaderboard.updates import services
from scoring.errors import UserError

router = Router(tags=["Set-up"])


@router.post(f"{COMPETITION_PATH}/updates", response={202: JobOut})
def preview_update(
    request: HttpRequest,
    competition: str,
    file: File[UploadedFile],
    note: Form[Text | None] = None,
    confirm_unsearchable: Form[list[Name] | None] = None,
    confirm_match: Form[list[Name] | None] = None,
    omitted_files: Form[str | None] = None,
) -> Status[JobOut]:
    """Compare a zipped competition folder with the competition. The job's `report` has `changes` and `warnings`.

    A correction of a published phase needs a `note`. `omitted_files` is a JSON object that maps paths which the zip
    lacks to the `sha256` of existing downloads.
    """
    viewer = Viewer.from_slug(request.user, competition)
    try:
        checksums = TypeAdapter(dict[Text, Text]).validate_json(omitted_files or "{}")
    except ValidationError as error:
        raise UserError("omitted_files must be a JSON object of paths and checksums.") from error
    confirmed = {Confirmation.UNSEARCHABLE: confirm_unsearchable or [], Confirmation.MATCH: confirm_match or []}
    return Status(202, serialize_job(services.start_preview(viewer, file, note or "", confirmed, checksums)))


@router.post(f"{COMPETITION_PATH}/updates/{{int:job}}/apply", response={202: JobOut})
def apply_update(request: HttpRequest, competition: str, job: int) -> Status[JobOut]:
    """Apply all changes of a preview, or none. The job ends as `invalid` if their effects have changed since."""
    viewer = Viewer.from_slug(request.user, competition)
    return Status(202, serialize_job(services.start_update(viewer, services.find_update_job(viewer, job))))
