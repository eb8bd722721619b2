"""Overrides of allauth's default behaviour."""

import logging
from typing import Any
from urllib.parse import urlencode

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.models import EmailAddress
from allauth.account.stages import EmailVerificationStage
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.contrib import messages
from django.contrib.sites.shortcuts import get_current_site
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse
from requests import RequestException

from competition.accounts.services import is_email_in_use
from competition.mail.services import send_account_email
from competition.models import DeliveryStatus, User
from scoring.errors import UserError

NEXT_URL_SESSION_KEY = "url_after_confirmation"
DELIVERY_MESSAGES: dict[str, tuple[int, str]] = {
    DeliveryStatus.SENT: (messages.SUCCESS, "We have sent an e-mail to {}."),
    DeliveryStatus.WAITING: (
        messages.WARNING,
        "The site could not send its e-mail to {} yet. It retries by itself for about a day.",
    ),
    DeliveryStatus.REFUSED: (
        messages.ERROR,
        "The site could not send its e-mail to {}: the mail server refused it. "
        "Check the address, or ask the site's administrator.",
    ),
}
logger = logging.getLogger(__name__)


class ServiceUnavailable(UserError):
    status = 503


class VerificationStage(EmailVerificationStage):  # type: ignore[misc]
    def handle(self) -> Any:
        """Skip verification for users without an email address, whom an operator created on the command line."""
        if self.login.user and not self.login.user.email:
            return None, True
        self.request.session[NEXT_URL_SESSION_KEY] = self.login.redirect_url
        response, can_continue = super().handle()
        if response and not hasattr(self.request, "account_email"):  # allauth's rate limit skips it silently
            messages.warning(self.request, "No new link was sent, since one was requested less than 3 minutes ago.")
        return response, can_continue


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def get_login_stages(self) -> list[str]:
        return [f"{__name__}.VerificationStage"]

    @transaction.atomic
    def set_password(self, user: User, password: str) -> None:
        """Revoke the API tokens on a change or reset, since anyone who knew the old password could have created one.

        Setting a first password keeps the tokens that an operator issued on the command line.
        """
        if user.has_usable_password():
            user.tokens.all().delete()
        super().set_password(user, password)

    def validate_unique_email(self, email: str) -> str:
        """With EMAIL_URL set, the confirmation link proves ownership, so the form does not reveal accounts."""
        if not settings.EMAIL_URL and is_email_in_use(email):
            raise self.validation_error("email_taken")
        return email

    def clean_username(self, username: str, shallow: bool = False) -> str:
        """A username that is someone else's email would receive the roles that are granted by typing that email."""
        if "@" in username and not shallow:
            raise ValidationError("A username cannot contain @. You can sign in with your e-mail address anyway.")
        return str(super().clean_username(username, shallow))

    def can_delete_email(self, email_address: EmailAddress) -> bool:
        """The primary email can only be replaced, by `AddEmailForm`, which records it in `former_emails`."""
        return not email_address.primary and bool(super().can_delete_email(email_address))

    def get_email_confirmation_url(self, request: HttpRequest, emailconfirmation: Any) -> str:
        """Include the page that led to the sign-up, since the link may be opened in a browser without the session."""
        url = str(super().get_email_confirmation_url(request, emailconfirmation))
        next_url = request.session.get(NEXT_URL_SESSION_KEY)
        is_included = next_url and next_url != reverse("home") and not request.user.is_authenticated
        return f"{url}?{urlencode({'next': next_url})}" if is_included else url

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        """Send through the outbox, and report the outcome unless that would reveal whether `email` has an account."""
        if not settings.EMAIL_URL:
            return
        request = self.request
        context = {"request": request, "email": email, "current_site": get_current_site(request)} | context
        message = self.render_mail(template_prefix, email, context)
        request.account_email = delivery = send_account_email(email, message.subject, message.body)
        if request.resolver_match.url_name != "resend_confirmation":
            level, text = DELIVERY_MESSAGES[delivery.outcome]
            messages.add_message(request, level, text.format(email))


class ProviderAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def on_authentication_error(self, *args: Any, exception: Exception | None = None, **kwargs: Any) -> None:
        if isinstance(exception, RequestException):
            logger.error("A sign-in provider did not respond: %r", exception)
            message = "The site that you sign in with does not answer. Try again shortly, or sign in another way."
            raise ServiceUnavailable(message)
