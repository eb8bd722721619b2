"""allauth's forms, with custom labels and help texts."""

from typing import Any

from allauth.account import forms as allauth
from allauth.account.adapter import get_adapter
from allauth.account.models import EmailAddress
from allauth.socialaccount import forms as social
from django import forms
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest

from competition.accounts.services import (
    delete_unconfirmed_user,
    find_unconfirmed_user,
    has_confirmation_expired,
    record_former_email,
)
from competition.models import User

LABELS = {"login": "Username or e-mail address", "email": "E-mail address", "oldpassword": "Current password"}


class RelabeledForm(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.label = LABELS.get(name, str(field.label).capitalize())
            field.widget.attrs.pop("placeholder", None)
        if "password1" in self.fields:
            self.fields["password1"].help_text = "At least 8 characters, and not a common password."


class LoginForm(RelabeledForm, allauth.LoginForm): ...  # type: ignore[misc]


class SignupForm(RelabeledForm, allauth.SignupForm):  # type: ignore[misc]
    """An account that was never confirmed releases its username: to its owner at once, and to others on expiry."""

    unconfirmed_user: User | None = None

    def clean_username(self) -> str:
        username = self.cleaned_data["username"]
        if (user := find_unconfirmed_user(username)) and (has_confirmation_expired(user) or self.has_password_of(user)):
            self.unconfirmed_user = user
            return str(username)
        return str(super().clean_username())

    def has_password_of(self, user: User) -> bool:
        """Uses the adapter, so that the rate limit on failed logins applies."""
        adapter, password = get_adapter(), self.data.get("password1", "")
        return bool(adapter.authenticate(adapter.request, username=user.username, password=password) == user)

    def try_save(self, request: HttpRequest) -> Any:
        if user := self.unconfirmed_user:
            if user.email == self.cleaned_data["email"] and not has_confirmation_expired(user):
                return user, None  # links that were already sent remain valid
            delete_unconfirmed_user(user)
            self.validate_unique_email(self.cleaned_data["email"])  # the deleted account may have had this address
        return super().try_save(request)


class UsernameForm(forms.Form):
    username = User._meta.get_field("username").formfield(help_text="You sign in with it, and your posts show it.")

    def clean_username(self) -> str:
        username = self.cleaned_data["username"]
        # The database decides which names are equal, as it does at sign-in. Its case folding differs from Python's.
        matches = User.objects.filter(username__iexact=username).values_list("username", flat=True)
        is_current = list(matches) == [self.initial["username"]]
        return str(get_adapter().clean_username(username, shallow=is_current))


class TokenForm(forms.Form):
    name = forms.CharField(
        label="Name of a new token", max_length=60, help_text="Such as the computer that will use it."
    )

    def __init__(self, *args: Any, user: User, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.user = user

    def clean_name(self) -> str:
        """A unique name also keeps a page reload from creating a second token."""
        name = str(self.cleaned_data["name"])
        if self.user.tokens.filter(name=name).exists():
            raise forms.ValidationError(f"You already have a token called “{name}”. Revoke it, or choose another name.")
        return name


class ProviderSignupForm(RelabeledForm, social.SignupForm): ...  # type: ignore[misc]


class ChangePasswordForm(RelabeledForm, allauth.ChangePasswordForm): ...  # type: ignore[misc]


class SetPasswordForm(RelabeledForm, allauth.SetPasswordForm): ...  # type: ignore[misc]


class ResetPasswordForm(RelabeledForm, allauth.ResetPasswordForm): ...  # type: ignore[misc]


class ResetPasswordKeyForm(RelabeledForm, allauth.ResetPasswordKeyForm): ...  # type: ignore[misc]


class AddEmailForm(RelabeledForm, allauth.AddEmailForm):  # type: ignore[misc]
    def clean_email(self) -> str:
        return str(get_adapter().validate_unique_email(super().clean_email()))

    def save(self, request: HttpRequest) -> Any:
        """Without EMAIL_URL no confirmation link can be sent, so the change applies immediately."""
        record_former_email(self.user)
        if settings.EMAIL_URL:
            return super().save(request)
        with transaction.atomic():
            EmailAddress.objects.filter(user=self.user).delete()
            address = EmailAddress.objects.create(user=self.user, email=self.cleaned_data["email"])
            address.set_as_primary()
        return address
