"""Organizers' actions: finding, renaming and admitting teams, and granting the organizer role."""

from django.db import transaction
from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet
from django.urls import reverse

from competition.core.errors import Conflict, NotFound
from competition.core.text import build_search_filter
from competition.mail.services import enqueue_email
from competition.models import (
    Admission,
    Competition,
    FormerOrganizer,
    Membership,
    Submission,
    Team,
    TermsAcceptance,
    User,
)
from competition.permissions.teams import validate_organizer_eligibility
from competition.permissions.viewer import Viewer
from competition.teams.services.members import apply_team_name, cancel_admission_retries, lock_all_phases


@transaction.atomic
def rename_team(viewer: Viewer, team: Team, name: str) -> None:
    team = viewer.lock_as_organizer().teams.get(pk=team.pk)
    old_name = team.name
    apply_team_name(team, name)
    viewer.record_action(f"Renamed the team {old_name} to {team}.")


def search_teams(viewer: Viewer, search: str = "", admission: str = "") -> QuerySet[Team]:
    """Return teams newest first. `search` matches team names, and members' usernames and emails."""
    viewer.require_organizer()
    teams = viewer.competition.teams.order_by("-pk")
    if admission:
        teams = teams.filter(admission=admission)
    if search := search.strip():
        memberships = viewer.competition.memberships.filter(
            build_search_filter(search, "user__username", "user__email")
        )
        teams = teams.filter(
            build_search_filter(search, "name", "folded_name", "pseudonym") | Q(pk__in=memberships.values("team"))
        )
    prefetch = Prefetch("memberships", Membership.objects.select_related("user"))
    return teams.annotate(has_uploaded=Exists(Submission.objects.filter(team=OuterRef("pk")))).prefetch_related(
        prefetch
    )


def get_team(teams: QuerySet[Team], pk: int) -> Team:
    if team := teams.filter(pk=pk).first():
        return team
    raise NotFound("This competition has no such team. A team without uploads is deleted when its last member leaves.")


def list_acceptances(viewer: Viewer) -> QuerySet[TermsAcceptance]:
    viewer.require_organizer()
    queryset = TermsAcceptance.objects.filter(terms__competition=viewer.competition)
    return queryset.select_related("user", "terms").defer("terms__text")


@transaction.atomic
def decide_admission(viewer: Viewer, team_id: int, *, approve: bool, reason: str = "", site_url: str) -> Team:
    """Leaderboards are unaffected: only approved teams upload, and a team with uploads cannot be rejected."""
    competition = viewer.lock_as_organizer()
    team = get_team(competition.teams.all(), team_id)
    if not approve:
        lock_all_phases(competition)
        if team.submissions.exists():
            raise Conflict(f"{team} has uploaded, so it cannot be rejected. Disqualify its entries under Rankings.")
    decision = (Admission.APPROVED, "") if approve else (Admission.REJECTED, reason.strip())
    if (team.admission, team.reason) != decision:
        team.admission, team.reason = decision
        team.save()
        viewer.record_action(f"{team.get_admission_display()} the team {team}. {team.reason}".strip())
        text = f"The organizers have {team.admission} your team, {team}. {team.reason}".strip()
        link = site_url + reverse("team", args=[competition.slug])
        cancel_admission_retries(team)
        for address in team.memberships.exclude(user__email="").values_list("user__email", flat=True):
            enqueue_email(competition, address, f"Your team is {team.admission}", f"{text}\n\n{link}\n", team=team)
    return team


@transaction.atomic
def grant_organizer_role(competition: Competition, user: User) -> None:
    """A user is never both an organizer and ranked, even at different times."""
    competition.lock()
    validate_organizer_eligibility(competition, user)
    competition.organizers.add(user)


@transaction.atomic
def revoke_organizer_role(competition: Competition, user: User) -> None:
    competition.lock()
    competition.organizers.remove(user)
    FormerOrganizer.objects.get_or_create(competition=competition, user=user)
