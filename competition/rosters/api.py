from django.http import HttpRequest
from ninja import File, Form, Router, Status, UploadedFile

from competition.permissions.viewer import Viewer
from competition.rosters.services import start_roster_import
from competition.setup.api import JobOut, serialize_job
from competition.web.api import COMPETITION_PATH
from competition.web.pages import get_site_url

router = Router(tags=["Teams"])


@router.post(f"{COMPETITION_PATH}/roster", response={202: JobOut})
def import_roster(
    request: HttpRequest, competition: str, file: File[UploadedFile], send_email: Form[bool] = False
) -> Status[JobOut]:
    """Invite each student of a CSV or xlsx file with a header row. Poll `/setup-jobs/{id}`. For organizers."""
    viewer = Viewer.from_slug(request.user, competition)
    job = start_roster_import(viewer, file, send_email=send_email, site_url=get_site_url(request))
    return Status(202, serialize_job(job))
