"""Team pages for participants and for organizers."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from competition.core.errors import NotFound
from competition.models import Admission, DeliveryStatus, Team, hash_terms
from competition.permissions.teams import (
    can_apply_invitation,
    find_invitation,
    get_leaving_error,
    has_used_attempts,
    require_team_captain,
    validate_eligibility,
)
from competition.permissions.viewer import Viewer
from competition.teams.forms import DecisionForm, InvitationForm, NameForm, RegistrationForm, TeamForm, TermsForm
from competition.teams.services import administration, invitations, members
from competition.web.pages import (
    PAGE_SIZE,
    bind_form,
    get_site_url,
    paginate_rows,
    report_errors_on_form,
    require_organizer,
    resolve_registration,
)
from scoring.errors import UserError


@login_required
@resolve_registration
def show_or_register_team(request: HttpRequest, viewer: Viewer, invitation: str = "") -> HttpResponse:
    if viewer.membership and invitation:
        return apply_invitation(request, viewer, invitation)
    if viewer.membership:
        return render_team_page(request, viewer, viewer.membership.team)
    form = bind_form(request, RegistrationForm, competition=viewer.competition)
    if form.is_valid():
        with report_errors_on_form(form):
            name, answers = form.cleaned_data["name"], form.answers
            team = members.create_team(viewer, name, accept_terms=True, answers=answers, invitation=invitation)
            return redirect_to_team(request, viewer, f"{team} is registered.")
    context = {"form": form, "invitation": invitation, "error": get_registration_error(viewer, invitation=invitation)}
    return TemplateResponse(request, "teams/register.html", context)


def apply_invitation(request: HttpRequest, viewer: Viewer, code: str) -> HttpResponse:
    """Offer the invitation to a user who already has a team."""
    error = ""
    if not can_apply_invitation(viewer, code):
        error = f"Your team, {viewer.team}, is already approved, so it needs no invitation."
    try:
        if not error and find_invitation(viewer, code) and request.method == "POST":
            team = members.apply_invitation(viewer, code)
            return redirect_to_team(request, viewer, "Saved." if viewer.team else f"{team} is approved.")
    except UserError as invitation_error:
        error = str(invitation_error)
    return TemplateResponse(request, "teams/apply_invitation.html", {"error": error})


def render_team_page(request: HttpRequest, viewer: Viewer, team: Team) -> HttpResponse:
    has_accepted = members.has_accepted_terms(viewer)
    form = None if has_accepted else bind_form(request, TermsForm, competition=viewer.competition)
    if form and form.is_valid():
        members.accept_new_terms(viewer)
        return redirect_to_team(request, viewer, "You have accepted the new terms.")
    page = paginate_rows(request, team.memberships.select_related("user"))
    context = {"team": team, "page": page, "form": form, "has_used_attempts": has_used_attempts(team)}
    context["leaving_error"] = get_leaving_error(team)
    return TemplateResponse(request, "teams/team.html", context)


@login_required
@resolve_registration
def join_team(request: HttpRequest, viewer: Viewer, code: str) -> HttpResponse:
    if not (team := viewer.competition.teams.filter(invite_code=code).first()):
        raise NotFound("This link no longer works: the team has replaced it, or has no members. Ask for its new link.")
    if viewer.membership and viewer.membership.team == team:
        return redirect("team", viewer.competition.slug)
    form = bind_form(request, TermsForm, competition=viewer.competition)
    if form.is_valid():
        with report_errors_on_form(form):
            members.join_team(viewer, team, accept_terms=True)
            return redirect_to_team(request, viewer, f"You have joined {team}.")
    context = {"form": form, "team": team, "error": get_registration_error(viewer, team)}
    return TemplateResponse(request, "teams/register.html", context)


def get_registration_error(viewer: Viewer, team: Team | None = None, invitation: str = "") -> str:
    """Return the error to display instead of a form that would be rejected, or "" if there is none."""
    try:
        validate_eligibility(viewer, team)
        if not team:
            find_invitation(viewer, invitation)
    except UserError as error:
        return str(error)
    return ""


@login_required
@resolve_registration
def edit_team(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    team = require_team_captain(viewer)
    initial = {"name": team.name}
    form = bind_form(request, TeamForm, competition=viewer.competition, answers=team.answers, initial=initial)
    if form.is_valid():
        with report_errors_on_form(form):
            members.edit_team(viewer, form.cleaned_data["name"], form.answers)
            return redirect_to_team(request, viewer, "Saved.")
    return TemplateResponse(request, "teams/edit.html", {"form": form})


@require_POST
@login_required
@resolve_registration
def renew_invite_link(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    members.renew_invite_link(viewer)
    return redirect_to_team(request, viewer, "The old link no longer works.")


@require_POST
@login_required
@resolve_registration
def leave_team(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    members.leave_team(viewer)
    return redirect_to_team(request, viewer, "You have left the team.")


@require_POST
@login_required
@resolve_registration
def remove_member(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    removed = members.remove_member(viewer, pk)
    return redirect_to_team(request, viewer, f"{removed.user} is no longer in the team, and the team has a new link.")


@require_POST
@login_required
@resolve_registration
def transfer_captaincy(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    return redirect_to_team(request, viewer, f"{members.transfer_captaincy(viewer, pk).user} is now the captain.")


def redirect_to_team(request: HttpRequest, viewer: Viewer, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect("team", viewer.competition.slug)


@require_organizer
def list_teams(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    queryset = administration.search_teams(viewer, request.GET.get("q", ""), request.GET.get("admission", ""))
    pending_count = viewer.competition.teams.filter(admission=Admission.PENDING).count()
    context = {"page": paginate_rows(request, queryset), "admissions": list(Admission), "pending_count": pending_count}
    return TemplateResponse(request, "teams/list.html", context)


@require_organizer
def manage_team(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    team = administration.get_team(administration.search_teams(viewer), pk)
    form = bind_form(request, NameForm, initial={"name": team.name})
    if form.is_valid():
        with report_errors_on_form(form):
            administration.rename_team(viewer, team, form.cleaned_data["name"])
            messages.success(request, "The team is renamed.")
            return redirect(request.path)
    deliveries = team.deliveries.order_by("-pk")[:PAGE_SIZE]
    return TemplateResponse(request, "teams/detail.html", {"team": team, "form": form, "deliveries": deliveries})


@require_POST
@require_organizer
def decide_admission(request: HttpRequest, viewer: Viewer, pk: int, approve: bool) -> HttpResponse:
    form = DecisionForm(request.POST)
    if not form.is_valid():
        raise UserError(f"The reason: {form.errors['reason'][0]}")
    team = administration.decide_admission(
        viewer, pk, approve=approve, site_url=get_site_url(request), **form.cleaned_data
    )
    messages.success(request, f"{team} is {team.admission}.")
    return redirect(reverse("manage_teams", args=[viewer.competition.slug], query=request.GET))


@require_organizer
def manage_invitations(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form, site_url = bind_form(request, InvitationForm), get_site_url(request)
    if form.is_valid() and "edit" not in request.POST:
        if "send" not in request.POST:
            return TemplateResponse(request, "teams/invitation_preview.html", {"form": form})
        invitation_rows = invitations.create_invitations(
            viewer, form.data["recipients"].splitlines(), site_url=site_url
        )
        messages.success(request, f"Invitations made: {len(invitation_rows)}.")
        return redirect(request.path)
    context = {"form": form, "page": paginate_rows(request, invitations.list_invitations(viewer)), "site_url": site_url}
    unattempted = viewer.competition.deliveries.filter(outcome=DeliveryStatus.WAITING, error="", announcement=None)
    return TemplateResponse(request, "teams/invitations.html", context | {"is_sending": unattempted.exists()})


@require_POST
@require_organizer
def withdraw_invitation(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    invitations.withdraw_invitation(viewer, pk)
    messages.success(request, "That link no longer works.")
    return redirect("invitations", viewer.competition.slug)


@require_organizer
def list_acceptances(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    page = paginate_rows(request, administration.list_acceptances(viewer))
    context = {"page": page, "current_digest": hash_terms(viewer.competition)}
    return TemplateResponse(request, "teams/acceptances.html", context)


@require_organizer
def show_accepted_terms(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    terms = get_object_or_404(viewer.competition.accepted_terms, pk=pk)
    return TemplateResponse(request, "teams/accepted_terms.html", {"terms": terms})
