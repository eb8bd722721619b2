"""Account operations shared by the views and the command line."""

import re
import secrets
from datetime import timedelta
from typing import Literal

from allauth.account import app_settings
from allauth.account.forms import default_token_generator
from allauth.account.models import EmailAddress
from allauth.account.utils import user_pk_to_url_str
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone

from competition.core.errors import Conflict
from competition.core.text import build_search_filter
from competition.models import (
    AdministrationEntry,
    AuditEntry,
    Competition,
    Delivery,
    Invitation,
    Membership,
    Submission,
    Token,
    User,
    record_audit_entry,
)
from competition.permissions.viewer import require_administrator
from competition.teams.services.administration import revoke_organizer_role
from competition.teams.services.members import delete_empty_rejected_teams, end_membership, lock_all_phases
from competition.web.api import hash_token
from scoring.errors import UserError

AccountPermission = Literal["may_organize", "is_superuser", "is_active"]
PERMISSION_ACTIONS = {
    ("may_organize", True): "Allowed to organize.",
    ("may_organize", False): "No longer allowed to organize.",
    ("is_superuser", True): "Made an administrator.",
    ("is_superuser", False): "Removed as an administrator.",
    ("is_active", True): "Activated.",
    ("is_active", False): "Suspended.",
}


def add_user(name: str, *, password: str | None = None, may_organize: bool = False) -> User:
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError as error:
        raise UserError(f"{name!r}: {error.messages[0]}") from error
    if User.objects.filter(username__iexact=name).exists():
        raise Conflict(f"There is already a user called {name}.")
    return User.objects.create_user(name, password=password, may_organize=may_organize)


def find_user(name: str) -> User:
    if user := User.objects.filter(username__iexact=name, deleted_at=None).first():
        return user
    raise UserError(f"There is no user called {name}. Add one with `tallyboard user add {name}`.")


def find_unconfirmed_user(name: str) -> User | None:
    """Return the user `name`, if they signed up and could never sign in because their email is unconfirmed."""
    users = User.objects.filter(username__iexact=name, last_login=None, is_active=True, emailaddress__verified=False)
    unused = users.filter(may_organize=False, is_superuser=False, tokens=None, organized=None, memberships=None)
    return unused.exclude(emailaddress__verified=True).first() if settings.EMAIL_URL else None


def has_confirmation_expired(user: User) -> bool:
    return user.date_joined < timezone.now() - timedelta(days=app_settings.EMAIL_CONFIRMATION_EXPIRE_DAYS)


@transaction.atomic
def delete_unconfirmed_user(user: User) -> None:
    Delivery.objects.filter(competition=None, address__iexact=user.email).delete()
    user.delete()


def change_username(user: User, username: str) -> None:
    user.username = username
    user.save(update_fields=["username"])


def record_administration(actor: User | None, account: User, action: str) -> None:
    """`actor` is None for the command line."""
    AdministrationEntry.objects.create(actor=actor, account=account, action=action)


def list_administration_entries(actor: User) -> QuerySet[AdministrationEntry]:
    require_administrator(actor)
    return AdministrationEntry.objects.select_related("actor", "account")


def build_password_link(user: User) -> str:
    """Return the URL path of a single-use page that sets the user's password."""
    record_administration(None, user, "Got a link that sets the password.")
    url_arguments = {"uidb36": user_pk_to_url_str(user), "key": default_token_generator.make_token(user)}
    return reverse("account_reset_password_from_key", kwargs=url_arguments)


def is_email_in_use(email: str, *, excluding: User | None = None) -> bool:
    """Whether any account has `email`, verified or not, ignoring case."""
    users = User.objects.filter(Q(email__iexact=email) | Q(emailaddress__email__iexact=email))
    return (users.exclude(pk=excluding.pk) if excluding else users).exists()


def record_former_email(user: User) -> None:
    """Call before changing the email, so that account deletion also erases the former one."""
    if user.email and user.email not in user.former_emails:
        user.former_emails.append(user.email)
        user.save(update_fields=["former_emails"])


def create_token(user: User, name: str) -> str:
    """Return the token's secret. Only its hash is stored."""
    secret = f"tb_{secrets.token_urlsafe(32)}"
    Token.objects.create(user=user, name=name, digest=hash_token(secret))
    return secret


@transaction.atomic
def grant_administrator_role(name: str) -> User:
    """Create or promote the user `name`. Also reactivates the account, so an operator can undo a lockout."""
    user = User.objects.filter(username__iexact=name, deleted_at=None).first() or add_user(name)
    user.is_superuser = user.may_organize = user.is_active = True
    user.save()
    mark_email_verified(user)
    record_administration(None, user, PERMISSION_ACTIONS["is_superuser", True])
    return user


def search_accounts(actor: User, search: str = "") -> QuerySet[User]:
    require_administrator(actor)
    users = User.objects.filter(build_search_filter(search, "username", "email"), deleted_at=None)
    is_verified = Exists(EmailAddress.objects.filter(user=OuterRef("pk"), verified=True))
    unconfirmed = ~is_verified & ~Q(email="") if settings.EMAIL_URL else Value(False)
    return users.annotate(unconfirmed=unconfirmed).order_by("-pk")


@transaction.atomic
def set_permission(actor: User, pk: int, permission: AccountPermission, granted: bool) -> User:
    user = get_object_or_404(search_accounts(actor), pk=pk)
    if user == actor and permission != "may_organize" and not granted:
        raise Conflict("You cannot lock yourself out. Another administrator can do this.")
    User.objects.filter(pk=pk).update(**{permission: granted})
    record_administration(actor, user, PERMISSION_ACTIONS[permission, granted])
    if permission == "is_active" and granted:
        mark_email_verified(user)
    return user


def mark_email_verified(user: User) -> None:
    if not user.email:
        return
    address, _ = EmailAddress.objects.get_or_create(user=user, email=user.email.lower(), defaults={"primary": True})
    if not address.set_verified():
        raise Conflict(f"Another account has confirmed the address {user.email}.")


@transaction.atomic
def delete_account(user: User) -> None:
    """Anonymize the user row. It is kept, since uploads, posts and audit entries reference it."""
    is_involved = Q(pk__in=user.organized.values("pk")) | Q(pk__in=user.memberships.values("competition"))
    for competition in Competition.objects.filter(is_involved).order_by("pk"):
        lock_all_phases(competition.lock())
    validate_deletion(user)
    for membership in user.memberships.select_related("team"):
        end_membership(membership)
    delete_empty_rejected_teams(user)
    Delivery.objects.filter(user=user).update(error="")  # a server's reply may quote the address
    for competition in user.organized.all():
        revoke_organizer_role(competition, user)
        record_audit_entry(competition, user, "Deleted their account, and so stopped organizing.")
    user.username = f"deleted user {user.pk}"  # cannot collide: sign-up rejects spaces in usernames
    user.invitations.exclude(roster_row=[]).update(roster_row=[], recipient=user.username)
    for email in list_emails(user):
        erase_email(email, replacement=user.username)
    for credentials in (user.tokens, EmailAddress.objects, SocialAccount.objects):
        credentials.filter(user=user).delete()
    user.former_emails = []
    user.email = user.first_name = user.last_name = ""
    user.is_active = user.is_superuser = user.is_staff = user.may_organize = False
    user.last_login, user.deleted_at = None, timezone.now()
    user.set_unusable_password()  # also invalidates every session
    user.save()


def list_emails(user: User) -> set[str]:
    """Return the user's current email, plus former and pending emails that no other account uses."""
    secondary_emails = [*user.former_emails, *EmailAddress.objects.filter(user=user).values_list("email", flat=True)]
    return {user.email, *(email for email in secondary_emails if not is_email_in_use(email, excluding=user))} - {""}


def erase_email(email: str, *, replacement: str) -> None:
    """Remove `email` from invitations, audit entries and the outbox. Longer addresses that contain it are kept."""
    escaped = re.escape(email)
    pattern = re.compile(rf"(?<![\w.+%-])(?<!\w'){escaped}(?![\w-]|\.\w)", re.IGNORECASE)
    candidates = Invitation.objects.filter(recipient__iregex=escaped).values_list("recipient", flat=True)
    recipients = sorted({recipient for recipient in candidates if pattern.search(recipient)}, key=len, reverse=True)
    Invitation.objects.filter(recipient__in=recipients).update(recipient=replacement, roster_row=[])
    for entry in AuditEntry.objects.filter(action__iregex=escaped):
        for recipient in recipients:
            if not pattern.fullmatch(recipient):  # includes a display name, as in `Ada <ada@example.org>`
                entry.action = entry.action.replace(recipient, replacement)
        entry.action = pattern.sub(replacement, entry.action)
        entry.save(update_fields=["action"])
    Delivery.objects.filter(address__iexact=email).delete()


def list_memberships_for_deletion(user: User) -> QuerySet[Membership]:
    """Annotated with the values that decide what deleting the account does to each team."""
    teammates = Membership.objects.filter(team=OuterRef("team")).exclude(user=user)
    uploads = Submission.objects.filter(team=OuterRef("team"))
    memberships = user.memberships.select_related("team", "competition")
    return memberships.annotate(has_teammates=Exists(teammates), has_uploads=Exists(uploads))


def validate_deletion(user: User) -> None:
    other_users = User.objects.filter(is_active=True).exclude(pk=user.pk)
    if competition := user.organized.exclude(pk__in=Competition.objects.filter(organizers__in=other_users)).first():
        raise Conflict(
            f"You are the only organizer of {competition}. Add another first, or delete it if it is a draft."
        )
    if user.is_superuser and not other_users.filter(is_superuser=True).exists():
        raise Conflict("You are the site's only administrator. Name another first.")
