from django.http import HttpRequest
from ninja import Field, File, Form, Router, Schema, Status, UploadedFile

from competition.models import Team
from competition.permissions.viewer import Viewer, find_phase
from competition.submissions.api import SubmissionOut, serialize_submission
from competition.submissions.services import UploadDetails
from competition.team_actions import services
from competition.teams.api import TeamOut
from competition.web.api import COMPETITION_PATH, PHASE_PATH

router = Router(tags=["Teams"])


class MergeIn(Schema):
    into: int = Field(description="The id of the team that remains.")
    reason: str


@router.post(f"{COMPETITION_PATH}/teams/{{int:pk}}/merge", response=TeamOut)
def merge_team(request: HttpRequest, competition: str, pk: int, body: MergeIn) -> Team:
    """Move a team's members and uploads to another team, and delete it. Used attempts add up. For organizers."""
    return services.merge_teams(Viewer.from_slug(request.user, competition), pk, body.into, body.reason)


@router.post(f"{PHASE_PATH}/teams/{{int:pk}}/submissions", response={202: SubmissionOut})
def create_team_submission(
    request: HttpRequest,
    competition: str,
    subtask: str,
    phase: str,
    pk: int,
    file: File[UploadedFile],
    reason: Form[str],
    details: Form[UploadDetails],
) -> Status[SubmissionOut]:
    """Upload on behalf of a team, also after the deadline or the last attempt. For organizers."""
    submission = services.submit_for_team(
        *find_phase(request.user, competition, subtask, phase), pk, file, reason, details
    )
    return Status(202, serialize_submission(submission, None))
