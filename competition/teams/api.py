from datetime import datetime
from typing import Any, Literal

from django.db.models import prefetch_related_objects
from django.http import Http404, HttpRequest
from ninja import Field, Query, Router, Schema, Status

from competition.models import Admission, Delivery, DeliveryStatus, Invitation, Team
from competition.permissions.viewer import Viewer
from competition.teams.services import administration, invitations, members
from competition.web.api import COMPETITION_PATH, PageResponse, PaginationParams
from competition.web.pages import get_site_url

router = Router(tags=["Teams"])


class NewTeam(Schema):
    name: str
    accept_terms: bool = False
    answers: dict[str, str] = Field({}, description="Answers, keyed by question text.")
    invitation: str = Field("", pattern=r"^[\w-]*$", description="The code at the end of an invitation's link.")


class TeamOut(Schema):
    id: int
    name: str
    pseudonym: str = Field(description="Its name on the boards; empty unless the competition has pseudonyms.")
    admission: Admission
    reason: str
    answers: dict[str, str]
    created_at: datetime


class MemberOut(Schema):
    username: str = Field(alias="user.username")
    email: str = Field(alias="user.email")
    is_captain: bool
    joined_at: datetime


class RegistrationOut(TeamOut):
    members: list[MemberOut] = Field(alias="memberships")


class Approval(Schema):
    admission: Literal["approved", "rejected"]
    reason: str = Field("", max_length=300, pattern=r"^[^\x00]*$")


class NewInvitations(Schema):
    recipients: list[str]


class DeliveryOut(Schema):
    address: str
    outcome: DeliveryStatus
    error: str


class InvitationOut(Schema):
    id: int
    recipient: str
    code: str
    link: str
    team: str | None = Field(None, alias="team.name")
    mail: DeliveryOut | None = Field(description="The latest email of this invitation, if there is one.")

    @staticmethod
    def resolve_mail(invitation: Any) -> Delivery | None:
        return next(iter(invitation.latest_deliveries), None)

    @staticmethod
    def resolve_link(invitation: Invitation, context: dict[str, Any]) -> str:
        return get_site_url(context["request"]) + invitation.get_absolute_url()


class AcceptanceOut(Schema):
    username: str = Field(alias="user.username")
    team: str
    at: datetime
    terms_sha256: str = Field(alias="terms.sha256")


class TeamSearch(PaginationParams):
    q: str = ""
    admission: Admission | None = None


@router.post(f"{COMPETITION_PATH}/teams", response={201: TeamOut})
def register_team(request: HttpRequest, competition: str, body: NewTeam) -> Status[Team]:
    """Create a team, with the caller as its captain. It can upload once `admission` is `approved`.

    If the caller's team is pending or rejected, an `invitation` approves that team instead.
    """
    viewer = Viewer.from_slug(request.user, competition, is_registering=True)
    return Status(201, members.create_team(viewer, **body.dict()))


@router.get(f"{COMPETITION_PATH}/team", response=TeamOut)
def get_user_team(request: HttpRequest, competition: str) -> Team:
    """Get the caller's team."""
    if not (membership := Viewer.from_slug(request.user, competition, is_registering=True).membership):
        raise Http404
    return membership.team


@router.get(f"{COMPETITION_PATH}/teams", response=PageResponse[RegistrationOut])
def list_teams(request: HttpRequest, competition: str, search: Query[TeamSearch]) -> dict[str, Any]:
    """Teams with their members and answers, newest first. For organizers."""
    viewer = Viewer.from_slug(request.user, competition)
    return search.build_page(administration.search_teams(viewer, search.q, search.admission or ""))


@router.post(f"{COMPETITION_PATH}/teams/{{int:pk}}/admission", response=TeamOut)
def decide_admission(request: HttpRequest, competition: str, pk: int, body: Approval) -> Team:
    """Approve a team, or reject one that has not uploaded. For organizers."""
    viewer, approve = Viewer.from_slug(request.user, competition), body.admission == "approved"
    return administration.decide_admission(
        viewer, pk, approve=approve, reason=body.reason, site_url=get_site_url(request)
    )


@router.get(f"{COMPETITION_PATH}/invitations", response=PageResponse[InvitationOut])
def list_invitations(request: HttpRequest, competition: str, pagination: Query[PaginationParams]) -> dict[str, Any]:
    """List the invitations. For organizers."""
    return pagination.build_page(invitations.list_invitations(Viewer.from_slug(request.user, competition)))


@router.post(f"{COMPETITION_PATH}/invitations", response={201: list[InvitationOut]})
def create_invitations(request: HttpRequest, competition: str, body: NewInvitations) -> Status[list[Invitation]]:
    """Create a link for each name or address, and email it if the site sends email. For organizers."""
    viewer = Viewer.from_slug(request.user, competition)
    invitation_rows = invitations.create_invitations(viewer, body.recipients, site_url=get_site_url(request))
    prefetch_related_objects(invitation_rows, invitations.prefetch_latest_delivery())
    return Status(201, invitation_rows)


@router.delete(f"{COMPETITION_PATH}/invitations/{{int:pk}}", response={204: None})
def withdraw_invitation(request: HttpRequest, competition: str, pk: int) -> Status[None]:
    """Withdraw an unused invitation. For organizers."""
    invitations.withdraw_invitation(Viewer.from_slug(request.user, competition), pk)
    return Status(204, None)


@router.get(f"{COMPETITION_PATH}/acceptances", response=PageResponse[AcceptanceOut])
def list_acceptances(request: HttpRequest, competition: str, pagination: Query[PaginationParams]) -> dict[str, Any]:
    """List who accepted which version of the terms, and when. For organizers."""
    return pagination.build_page(administration.list_acceptances(Viewer.from_slug(request.user, competition)))
