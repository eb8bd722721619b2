from django.http import HttpRequest
from ninja import Field, Router, Schema

from competition.core.validation import Timestamp
from competition.permissions.viewer import find_phase, find_submission
from competition.submissions.services import SystemDescription
from competition.web.api import PHASE_PATH
from leaderboard.decisions import services
from leaderboard.decisions.services import carry_entries

router = Router(tags=["Rules"])
SUBMISSION_PATH = "/submissions/{int:pk}"


class DoneOut(Schema):
    done: bool = True


class RoleIn(Schema):
    role: services.Role


class DivisionIn(Schema):
    division: str
    note: str = Field("", max_length=300, description="Required once the phase is published.")


class WithdrawalIn(Schema):
    withdrawn: bool = True


class DecisionIn(Schema):
    team: str
    reason: str = Field(max_length=300)


class ExtensionIn(DecisionIn):
    extra_attempts: int = Field(0, ge=0, le=1000)
    deadline: Timestamp | None = None


class RulingIn(DecisionIn):
    standing: services.Ruling


class BaselineIn(Schema):
    is_baseline: bool = True
    note: str = Field("", max_length=300)


DEFAULT_WITHDRAWAL, DEFAULT_BASELINE = WithdrawalIn(), BaselineIn(note="")  # the defaults for a request without a body


@router.post(f"{SUBMISSION_PATH}/role")
def choose_role(request: HttpRequest, pk: int, body: RoleIn) -> DoneOut:
    """Make a run your team's primary one, or a contrastive one, where `counts` is `chosen`."""
    services.choose_role(*find_submission(request.user, pk), body.role)
    return DoneOut()


@router.post(f"{SUBMISSION_PATH}/system")
def describe_system(request: HttpRequest, pk: int, body: SystemDescription) -> DoneOut:
    """Replace a run's system name, description and links."""
    services.describe_system(*find_submission(request.user, pk), body)
    return DoneOut()


@router.post(f"{SUBMISSION_PATH}/retraction")
def retract_submission(request: HttpRequest, pk: int) -> DoneOut:
    """Take one of your team's uploads off the boards, once in each open phase. Its attempt stays used."""
    services.retract_submission(*find_submission(request.user, pk))
    return DoneOut()


@router.post(f"{SUBMISSION_PATH}/division")
def set_division(request: HttpRequest, pk: int, body: DivisionIn) -> DoneOut:
    """Move a run to another division. For its team while the phase is open, and for organizers."""
    services.set_division(*find_submission(request.user, pk), **body.dict())
    return DoneOut()


@router.post(f"{PHASE_PATH}/withdrawal")
def withdraw_entry(
    request: HttpRequest, competition: str, subtask: str, phase: str, body: WithdrawalIn = DEFAULT_WITHDRAWAL
) -> DoneOut:
    """Withdraw your team from the board, or reinstate it, until the phase is published."""
    services.set_withdrawn(*find_phase(request.user, competition, subtask, phase), body.withdrawn)
    return DoneOut()


@router.post(f"{PHASE_PATH}/extensions")
def grant_extension(request: HttpRequest, competition: str, subtask: str, phase: str, body: ExtensionIn) -> DoneOut:
    """Set one team's extra attempts and later deadline. For organizers."""
    services.grant_extension(*find_phase(request.user, competition, subtask, phase), **body.dict())
    return DoneOut()


@router.post(f"{PHASE_PATH}/rulings")
def set_standing(request: HttpRequest, competition: str, subtask: str, phase: str, body: RulingIn) -> DoneOut:
    """Unrank, disqualify or reinstate a team's entry. For organizers."""
    services.set_standing(*find_phase(request.user, competition, subtask, phase), **body.dict())
    return DoneOut()


@router.post(f"{PHASE_PATH}/carry")
def carry_previous_entries(request: HttpRequest, competition: str, subtask: str, phase: str) -> dict[str, int]:
    """Upload each team's counted run of the previous phase to this one. For organizers."""
    viewer, target = find_phase(request.user, competition, subtask, phase)
    viewer.require_organizer()
    return {"carried": carry_entries(target, viewer.account)}


@router.post(f"{SUBMISSION_PATH}/baseline")
def mark_baseline(request: HttpRequest, pk: int, body: BaselineIn = DEFAULT_BASELINE) -> DoneOut:
    """Display a run as a baseline row on the board. For organizers."""
    services.mark_baseline(*find_submission(request.user, pk), **body.dict())
    return DoneOut()


@router.post(f"{SUBMISSION_PATH}/retry")
def retry_submission(request: HttpRequest, pk: int) -> DoneOut:
    """Score a failed upload again. For organizers."""
    services.retry_submission(*find_submission(request.user, pk))
    return DoneOut()


@router.post(f"{SUBMISSION_PATH}/waive")
def waive_submission(request: HttpRequest, pk: int) -> DoneOut:
    """Allow publishing without an unfinished or failed upload. For organizers."""
    services.waive_submission(*find_submission(request.user, pk))
    return DoneOut()
