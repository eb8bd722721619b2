from typing import get_args

from allauth.account.models import EmailAddress
from allauth.core import ratelimit
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from competition.accounts import services
from competition.accounts.forms import TokenForm, UsernameForm
from competition.accounts.services import AccountPermission
from competition.core.errors import LimitReached, assign_errors_to_field
from competition.models import Membership, User
from competition.web.pages import bind_form, get_signed_in_user, paginate_rows, report_errors_on_form
from scoring.errors import UserError

PERMISSION_CHANGES = {
    f"{permission}-{state}": (permission, state == "on")
    for permission in get_args(AccountPermission)
    for state in ("on", "off")
}


class ResendForm(forms.Form):
    email = forms.EmailField(label="E-mail address")


class DeletionForm(forms.Form):
    username = forms.CharField(label="Type your username to confirm")


@never_cache
@login_required
def show_account(request: HttpRequest) -> HttpResponse:
    user = get_signed_in_user(request)
    form, secret = bind_form(request, TokenForm, user=user), ""
    if form.is_valid():
        form, secret = TokenForm(user=user), services.create_token(user, form.cleaned_data["name"])
    tokens = paginate_rows(request, user.tokens.all())
    context = {"form": form, "secret": secret, "page": tokens, "memberships": list_memberships(user)}
    return render(request, "accounts/account.html", context | {"has_providers": bool(settings.SOCIALACCOUNT_PROVIDERS)})


@login_required
def change_username(request: HttpRequest) -> HttpResponse:
    user = get_signed_in_user(request)
    form = bind_form(request, UsernameForm, initial={"username": user.username})
    if form.is_valid():
        services.change_username(user, form.cleaned_data["username"])
        messages.success(request, f"Your username is now {user}.")
        return redirect("account")
    return render(request, "accounts/username.html", {"form": form})


@login_required
def list_user_teams(request: HttpRequest) -> HttpResponse:
    memberships = list_memberships(get_signed_in_user(request))
    return render(request, "accounts/teams.html", {"page": paginate_rows(request, memberships)})


def list_memberships(user: User) -> QuerySet[Membership]:
    return user.memberships.select_related("team", "competition").order_by("-pk")


@require_POST
@login_required
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(get_signed_in_user(request).tokens, pk=pk)
    token.delete()
    messages.success(request, f"The token “{token.name}” no longer works.")
    return redirect("account")


def resend_confirmation(request: HttpRequest) -> HttpResponse:
    """The response is identical whether or not the email belongs to an account."""
    form = bind_form(request, ResendForm)
    if form.is_valid():
        with report_errors_on_form(form):
            email = form.cleaned_data["email"].lower()
            # Shares the password reset's rate limit.
            if not ratelimit.consume(request, action="reset_password", key=email):
                raise LimitReached("Too many e-mails were requested. Try again in a minute.")
            for address in EmailAddress.objects.filter(email=email, verified=False, user__is_active=True):
                address.send_confirmation(request)
            messages.success(
                request, f"If {email} is waiting to be confirmed, the site will try to mail it a new link."
            )
            return redirect("account_email_verification_sent")
    return render(request, "accounts/resend.html", {"form": form})


@login_required
def confirm_account_deletion(request: HttpRequest) -> HttpResponse:
    user, form = get_signed_in_user(request), bind_form(request, DeletionForm)
    if form.is_valid():
        with report_errors_on_form(form):
            if form.cleaned_data["username"].casefold() != user.username.casefold():
                with assign_errors_to_field("username"):
                    raise UserError("That is not your username.")
            services.delete_account(user)
            logout(request)
            messages.success(request, "Your account is deleted.")
            return redirect("home")
    memberships = services.list_memberships_for_deletion(user)
    return render(request, "accounts/delete.html", {"form": form, "memberships": memberships})


@never_cache
@login_required
def list_accounts(request: HttpRequest) -> HttpResponse:
    users = services.search_accounts(get_signed_in_user(request), request.GET.get("q", "").strip())
    return render(request, "accounts/administration.html", {"page": paginate_rows(request, users)})


@never_cache
@login_required
def show_administration_log(request: HttpRequest) -> HttpResponse:
    entries = services.list_administration_entries(get_signed_in_user(request))
    return render(request, "accounts/administration_log.html", {"page": paginate_rows(request, entries)})


@require_POST
@login_required
def change_permission(request: HttpRequest, pk: int) -> HttpResponse:
    if not (change := PERMISSION_CHANGES.get(request.POST.get("change", ""))):
        raise UserError("The requested account change is missing or unknown.")
    user = services.set_permission(get_signed_in_user(request), pk, *change)
    messages.success(request, f"The account of {user} is changed.")
    return redirect(reverse("administration", query=request.GET))
