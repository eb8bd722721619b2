from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema, Status

from competition.community import services
from competition.models import Announcement, Audience, Membership, Phase
from competition.permissions.community import list_visible_announcements
from competition.permissions.viewer import Viewer
from competition.web.api import COMPETITION_PATH, OPTIONAL_AUTH, PageResponse, PaginationParams
from scoring.errors import UserError

router = Router(tags=["Announcements and audit log"])
ANNOUNCEMENTS_PATH = f"{COMPETITION_PATH}/announcements"


class AudienceIn(Schema):
    audience: Audience = Audience.EVERYONE
    phase: str | None = Field(None, description="SUBTASK/PHASE, to narrow `uploaded` or `idle` to one phase")

    def find_phase(self, viewer: Viewer) -> Phase | None:
        viewer.require_organizer()
        phases = {format_phase_path(phase): phase for phase in viewer.phases}
        if self.phase and self.phase not in phases:
            raise UserError(f"There is no such phase. Choose one of: {', '.join(phases)}.")
        return phases.get(self.phase or "")


class AnnouncementIn(AudienceIn, extra="forbid"):  # a misspelt `audience` key must not default to everyone
    title: str
    body: str
    by_email: bool = False


class AnnouncementText(Schema, extra="forbid"):
    title: str
    body: str


class AnnouncementOut(Schema):
    id: int
    title: str
    body: str
    audience: Audience
    phase: str | None
    by_email: bool
    created_at: datetime
    edited_at: datetime | None

    @staticmethod
    def resolve_phase(announcement: Announcement) -> str | None:
        return format_phase_path(announcement.phase) if announcement.phase else None


class MailOut(Schema):
    being_mailed: bool
    waiting: int
    sent: int
    refused: int
    failed: int

    @staticmethod
    def resolve_being_mailed(announcement: Any) -> bool:
        return bool(announcement.waiting)


class RecipientOut(Schema):
    user: str = Field(alias="user.username")
    team: str = Field(alias="team.name")
    has_address: bool

    @staticmethod
    def resolve_has_address(membership: Membership) -> bool:
        return bool(membership.user.email)


class AuditEntryOut(Schema):
    id: int
    at: datetime
    actor: str | None = Field(None, alias="actor.username")
    action: str


def format_phase_path(phase: Phase) -> str:
    return f"{phase.subtask.slug}/{phase.slug}"


@router.get(ANNOUNCEMENTS_PATH, auth=OPTIONAL_AUTH, response=PageResponse[AnnouncementOut])
def list_announcements(request: HttpRequest, competition: str, pagination: Query[PaginationParams]) -> object:
    """List the announcements visible to the caller, newest first."""
    return pagination.build_page(list_visible_announcements(Viewer.from_slug(request.user, competition)))


@router.post(ANNOUNCEMENTS_PATH, response={201: AnnouncementOut})
def create_announcement(request: HttpRequest, competition: str, body: AnnouncementIn) -> object:
    """Post Markdown to an audience, and email it if `by_email`. A duplicate within ten minutes returns 409."""
    viewer = Viewer.from_slug(request.user, competition)
    draft = services.build_draft(viewer, body.title, body.body, body.audience, body.find_phase(viewer), body.by_email)
    return Status(201, services.post_announcement(viewer, draft))


@router.get(f"{ANNOUNCEMENTS_PATH}/recipients", response=PageResponse[RecipientOut])
def preview_recipients(
    request: HttpRequest, competition: str, filters: Query[AudienceIn], pagination: Query[PaginationParams]
) -> object:
    """List the current members of an audience. For organizers."""
    viewer = Viewer.from_slug(request.user, competition)
    draft = services.build_empty_draft(viewer, filters.audience, filters.find_phase(viewer))
    return pagination.build_page(services.list_audience_memberships(draft))


@router.put(f"{ANNOUNCEMENTS_PATH}/{{int:pk}}", response=AnnouncementOut)
def edit_announcement(request: HttpRequest, competition: str, pk: int, body: AnnouncementText) -> Announcement:
    """Replace the title and text. No email is repeated. For organizers."""
    return services.edit_announcement(Viewer.from_slug(request.user, competition), pk, body.title, body.body)


@router.delete(f"{ANNOUNCEMENTS_PATH}/{{int:pk}}", response={204: None})
def delete_announcement(request: HttpRequest, competition: str, pk: int) -> object:
    """Delete the announcement and cancel its unsent emails. For organizers."""
    services.delete_announcement(Viewer.from_slug(request.user, competition), pk)
    return Status(204, None)


@router.get(f"{ANNOUNCEMENTS_PATH}/{{int:pk}}/mail", response=MailOut)
def get_mailing_status(request: HttpRequest, competition: str, pk: int) -> Announcement:
    """Get the delivery counts of the announcement's emails. For organizers."""
    return get_object_or_404(services.list_with_delivery_counts(Viewer.from_slug(request.user, competition)), pk=pk)


@router.post(f"{ANNOUNCEMENTS_PATH}/{{int:pk}}/mail", response=MailOut)
def retry_mailing(request: HttpRequest, competition: str, pk: int) -> Announcement:
    """Retry the emails that were not sent. For organizers."""
    services.retry_mailing(Viewer.from_slug(request.user, competition), pk)
    return get_mailing_status(request, competition, pk)


@router.get(f"{COMPETITION_PATH}/audit-log", response=PageResponse[AuditEntryOut])
def get_audit_log(request: HttpRequest, competition: str, pagination: Query[PaginationParams], q: str = "") -> object:
    """List organizer actions, newest first. `actor` is null for automatic actions."""
    return pagination.build_page(services.search_audit_entries(Viewer.from_slug(request.user, competition), q))
