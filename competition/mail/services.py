"""Adds email to the outbox, and sends it.

The outcome is saved right after each attempt, so an email is duplicated only if the process or its connection dies
while the server accepts it.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from smtplib import SMTPRecipientsRefused, SMTPResponseException
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage, mailers
from django.core.mail.backends.base import BaseEmailBackend
from django.db import transaction
from django.db.models import F, QuerySet
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from django.utils.encoding import force_str

from competition.core.errors import Conflict
from competition.models import Competition, Delivery, DeliveryStatus, User
from competition.permissions.viewer import Viewer, require_administrator

NO_EMAIL_MESSAGE = "This site cannot send e-mail: its administrator has not set EMAIL_URL."
BATCH_SIZE = 50  # mail servers limit the messages per connection
MAX_ATTEMPTS, MAX_RETRY_SECONDS = 35, 3600  # the delay doubles from 2 seconds, so the attempts span about a day
CLAIM_DURATION = timedelta(minutes=2)  # longer than the SMTP timeouts of one attempt
ACCOUNT_EMAIL_RETENTION = timedelta(days=30)
MAX_ERROR_LENGTH = 300
logger = logging.getLogger(__name__)


def require_email() -> None:
    if not settings.EMAIL_URL:
        raise Conflict(NO_EMAIL_MESSAGE)


def enqueue_email(competition: Competition, address: str, subject: str, body: str, **relations: Any) -> None:
    """Call it in the action's transaction. Deleting one of `relations` cancels the email."""
    if settings.EMAIL_URL:
        subject = " ".join(f"[{competition}] {subject}".split())
        competition.deliveries.create(address=address, subject=subject, body=body, **relations)


def send_account_email(address: str, subject: str, body: str) -> Delivery:
    """Make the first attempt immediately, so that the page can report its outcome."""
    Delivery.objects.filter(competition=None, created_at__lt=timezone.now() - ACCOUNT_EMAIL_RETENTION).delete()
    claim_expiry = timezone.now() + CLAIM_DURATION  # keeps the outbox process from sending it concurrently
    delivery = Delivery.objects.create(address=address, subject=subject, body=body, next_attempt_at=claim_expiry)
    send_deliveries([delivery])
    return delivery


def send_due_emails() -> int:
    """Attempt one batch, with announcements last, and return its size."""
    due = Delivery.objects.filter(outcome=DeliveryStatus.WAITING, next_attempt_at__lte=timezone.now())
    due = due.order_by(F("announcement").asc(nulls_first=True), "next_attempt_at", "pk")
    if batch := list(due.select_related("user", "announcement__competition")[:BATCH_SIZE]):
        send_deliveries(batch)
    return len(batch)


def send_deliveries(deliveries: Iterable[Delivery]) -> None:
    connection = mailers.default
    try:
        for delivery in filter(claim_delivery, deliveries):
            attempt_delivery(delivery, connection)
    finally:
        close_connection(connection)


def claim_delivery(delivery: Delivery) -> bool:
    """Return False if `delivery` was deleted, or claimed by another process, since it was read."""
    row = Delivery.objects.filter(pk=delivery.pk, outcome=DeliveryStatus.WAITING, attempt_count=delivery.attempt_count)
    delivery.attempt_count += 1
    return bool(row.update(attempt_count=delivery.attempt_count, next_attempt_at=timezone.now() + CLAIM_DURATION))


def attempt_delivery(delivery: Delivery, connection: BaseEmailBackend) -> None:
    try:
        message = build_message(delivery)
        connection.open()
        connection.send_messages([message])
        delivery.outcome, delivery.error = DeliveryStatus.SENT, ""
    except (OSError, ValueError) as error:
        logger.warning("Email %s failed on attempt %s: %r", delivery.pk, delivery.attempt_count, error)
        close_connection(connection)
        is_permanent, description = classify_error(error)
        delivery.error = " ".join(description.replace("\0", "").split())[:MAX_ERROR_LENGTH]
        if is_permanent:
            delivery.outcome = DeliveryStatus.REFUSED
        elif delivery.attempt_count >= MAX_ATTEMPTS:
            delivery.outcome = DeliveryStatus.FAILED
    delivery.next_attempt_at = timezone.now() + timedelta(seconds=min(2**delivery.attempt_count, MAX_RETRY_SECONDS))
    if delivery.outcome == DeliveryStatus.SENT or (delivery.is_undelivered and not delivery.competition_id):
        delivery.body = ""  # it may contain a password reset link
    fields = {name: getattr(delivery, name) for name in ("outcome", "error", "next_attempt_at", "body")}
    Delivery.objects.filter(pk=delivery.pk).update(**fields)


def close_connection(connection: BaseEmailBackend) -> None:
    with suppress(OSError):  # an error in QUIT changes no outcome
        connection.close()


def classify_error(error: OSError | ValueError) -> tuple[bool, str]:
    """Return whether `error` is permanent, and its description."""
    if isinstance(error, SMTPRecipientsRefused):
        ((code, reply),) = error.recipients.values()
    elif isinstance(error, SMTPResponseException):
        code, reply = error.smtp_code, error.smtp_error  # type: ignore[assignment]
    elif isinstance(error, OSError):  # includes certificate errors, which are also a ValueError
        return False, f"The connection to the mail server failed: {error}"
    else:
        return True, "The address is missing or not valid."
    return code >= 500, f"The mail server answered: {code} {force_str(reply, errors='replace')}"


def build_message(delivery: Delivery) -> EmailMessage:
    address, subject, body = delivery.address, delivery.subject, delivery.body
    if (announcement := delivery.announcement) and delivery.user:
        competition = announcement.competition
        lines = [announcement.body, "", "-- ", f"You get this because your team registered for {competition}."]
        if settings.SITE_URL:
            lines.append(settings.SITE_URL + reverse("news", args=[competition.slug]))
        address, subject, body = delivery.user.email, f"[{competition.slug}] {announcement.title}", "\n".join(lines)
    if not address:
        raise ValueError(f"Delivery {delivery.pk} has no address.")
    return EmailMessage(subject, body, to=[address], headers={"Auto-Submitted": "auto-generated"})


def requeue_undelivered(deliveries: QuerySet[Delivery]) -> int:
    """Return the number of `deliveries` that were refused or had failed, and are now waiting."""
    require_email()
    undelivered = deliveries.filter(outcome__in=(DeliveryStatus.REFUSED, DeliveryStatus.FAILED))
    return undelivered.update(outcome=DeliveryStatus.WAITING, attempt_count=0, error="", next_attempt_at=timezone.now())


@transaction.atomic
def retry_delivery(viewer: Viewer, pk: int) -> None:
    delivery = get_object_or_404(list_competition_deliveries(viewer), pk=pk)
    if not requeue_undelivered(Delivery.objects.filter(pk=pk)):
        raise Conflict("This mail is already sent, or waiting to be sent.")
    viewer.record_action(f"Retried the mail “{delivery}”.")


def list_competition_deliveries(viewer: Viewer) -> QuerySet[Delivery]:
    viewer.require_organizer()
    return viewer.competition.deliveries.select_related("user", "announcement").order_by("-pk")


def list_account_deliveries(actor: User) -> QuerySet[Delivery]:
    require_administrator(actor)
    return Delivery.objects.filter(competition=None).order_by("-pk")
