"""Creating, mailing and withdrawing invitations."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Prefetch, QuerySet
from django.shortcuts import get_object_or_404

from competition.core.errors import Conflict
from competition.mail.recipients import get_recipient_key, parse_recipients
from competition.mail.services import enqueue_email
from competition.models import Delivery, DeliveryStatus, Invitation
from competition.permissions.viewer import Viewer
from competition.teams.services.members import lock_and_reload_viewer


def list_invitations(viewer: Viewer) -> QuerySet[Invitation]:
    viewer.require_organizer()
    return viewer.competition.invitations.select_related("team").prefetch_related(prefetch_latest_delivery())


def prefetch_latest_delivery() -> Prefetch[Any]:
    return Prefetch("deliveries", Delivery.objects.order_by("-pk")[:1], to_attr="latest_deliveries")


@transaction.atomic
def create_invitations(viewer: Viewer, lines: Sequence[str], *, site_url: str) -> list[Invitation]:
    """A recipient with an unused invitation gets the same invitation again."""
    competition, recipients = viewer.lock_as_organizer(), parse_recipients(lines)
    unused = {get_recipient_key(row.recipient): row for row in competition.invitations.filter(team=None)}
    invitations = []
    for recipient in recipients:
        invitation = unused.get(recipient.key) or competition.invitations.create(recipient=str(recipient))
        invitations.append(invitation)
        if recipient.address:
            send_invitation(invitation, recipient.address, site_url)
    viewer.record_action(f"Invited {', '.join(map(str, invitations))}.")
    return invitations


def send_invitation(invitation: Invitation, address: str, site_url: str) -> None:
    invitation.deliveries.exclude(outcome=DeliveryStatus.SENT).delete()
    text = f"The organizers of {invitation.competition} invite you to take part. This link registers one team."
    body = f"{text}\n\n{site_url}{invitation.get_absolute_url()}\n"
    enqueue_email(invitation.competition, address, "An invitation", body, invitation=invitation)


@transaction.atomic
def withdraw_invitation(viewer: Viewer, pk: int) -> None:
    invitation = get_object_or_404(list_invitations(lock_and_reload_viewer(viewer)), pk=pk)
    if invitation.team:
        raise Conflict(f"{invitation.team} has registered with this invitation.")
    invitation.delete()
    viewer.record_action(f"Withdrew the invitation of {invitation}.")
