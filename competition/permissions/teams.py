"""Access rules for creating, joining and managing a team, and for becoming an organizer."""

from allauth.account.models import EmailAddress
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from competition.core.errors import Conflict, Forbidden
from competition.models import Admission, Competition, Invitation, Registration, Status, Submission, Team, User
from competition.permissions.viewer import Viewer


def validate_eligibility(viewer: Viewer, team: Team | None = None) -> None:
    """Raise if the viewer cannot join `team` or, when `team` is None, create a team."""
    competition = viewer.competition
    if viewer.is_organizer:
        raise Forbidden("Organizers are not ranked in their own competition. You can upload trial runs without a team.")
    if competition.former_organizers.filter(user=viewer.account).exists():
        raise Forbidden("You have been an organizer of this competition, so you cannot be ranked in it.")
    if viewer.membership:
        raise Conflict(f"You are already in the team {viewer.membership.team}.")
    validate_email_domain(competition, viewer.account)
    if (former_teams := list_teams_left_after_upload(viewer.account, competition)) and team not in former_teams:
        raise Forbidden(
            f"You were in {former_teams[0]} when it had uploaded to a phase with limited attempts, so you cannot "
            "move to another team. To return to it, ask a member for its link."
        )
    if team and team.admission == Admission.REJECTED:
        raise Forbidden(f"The organizers did not approve {team}.")
    if team and competition.max_team_size and team.memberships.count() >= competition.max_team_size:
        raise Conflict(f"{team} is full: the limit on a team's size is {competition.max_team_size}.")


def validate_email_domain(competition: Competition, user: User) -> None:
    """A listed domain includes its subdomains, and blocking takes precedence."""
    if not (competition.allowed_domains or competition.blocked_domains):
        return
    if not EmailAddress.objects.filter(user=user, email__iexact=user.email, verified=True).exists():
        raise Forbidden("This competition needs a confirmed e-mail address. Add one on your account page.")
    domain = user.email.rpartition("@")[2].lower()

    def is_listed(domains: list[str]) -> bool:
        return any(f".{domain}".endswith(f".{listed_domain}") for listed_domain in domains)

    if is_listed(competition.blocked_domains):
        raise Forbidden(f"This competition takes no addresses at {domain}. Change yours on your account page.")
    if competition.allowed_domains and not is_listed(competition.allowed_domains):
        domains = ", ".join(competition.allowed_domains[:10])
        raise Forbidden(f"This competition takes addresses at {domains}. Change yours on your account page.")


def find_invitation(viewer: Viewer, code: str) -> Invitation | None:
    if not code:
        if viewer.competition.registration == Registration.INVITATION:
            raise Forbidden("Registration is by invitation. Open the link that the organizers sent, or ask for one.")
        rejections = viewer.account.former_memberships.filter(was_rejected=True, team__admission=Admission.REJECTED)
        if rejection := rejections.filter(team__competition=viewer.competition).first():
            raise Forbidden(
                f"The organizers did not approve your team {rejection.team}, "
                f"so you need their invitation to register another. {rejection.team.reason}".strip()
            )
        return None
    if invitation := viewer.competition.invitations.filter(code=code, team=None).first():
        return invitation
    raise Forbidden("This invitation is used or withdrawn. If your team has registered, ask a member for its link.")


def can_apply_invitation(viewer: Viewer, code: str) -> bool:
    """Whether a team member can use `code`: to approve the team, or to be linked to their own row of the roster."""
    roster = viewer.competition.invitations.exclude(roster_row=[])
    return not viewer.team or (roster.filter(code=code).exists() and not roster.filter(user=viewer.account).exists())


def validate_organizer_eligibility(competition: Competition, user: User) -> None:
    if not user.is_active:
        raise Conflict(f"The account of {user} is not active.")
    if former_memberships := user.former_memberships.filter(
        team__competition=competition, team__submissions__received_at__lte=F("left_at")
    ):
        team = former_memberships[0].team
        raise Conflict(f"{user} was in the team {team} when it had uploaded, and organizers are never ranked.")
    if membership := competition.memberships.filter(user=user).first():
        raise Conflict(f"{user} is in the team {membership.team}, and organizers are never ranked.")


def list_uploads_in_limited_phases() -> QuerySet[Submission]:
    return Submission.objects.filter(Q(phase__total_limit__isnull=False) | Q(phase__daily_limit__isnull=False))


def has_used_attempts(team: Team) -> bool:
    return list_uploads_in_limited_phases().filter(team=team).exists()


def get_leaving_error(team: Team) -> str:
    """Return why a member cannot leave `team`, or "" if they can. Only its last member is restricted."""
    if team.memberships.count() > 1:
        return ""
    if has_used_attempts(team):
        return (
            "Your team has uploaded to a phase with limited attempts, so you could join no other, and nobody would "
            "be left to let you back in. To take it off a board, withdraw its entry on the Submit page."
        )
    valid_uploads = team.submissions.exclude(status__in=(Status.INVALID, Status.FAILED))
    if team.entries.filter(withdrawn=False, phase__published_at=None, phase__in=valid_uploads.values("phase")).exists():
        return (
            "You are the only member of a team that has uploaded, and nobody may be on a board twice. "
            "To leave, first withdraw its entries on the Submit page."
        )
    return ""


def list_teams_left_after_upload(user: User, competition: Competition) -> list[Team]:
    """Return the teams that `user` left after an upload to a phase with attempt limits; they may join no other.

    Computed on each call, so that it also covers limits set after the departure.
    """
    uploaded_before = list_uploads_in_limited_phases().filter(
        team=OuterRef("team"), received_at__lte=OuterRef("left_at")
    )
    former_memberships = user.former_memberships.filter(Exists(uploaded_before), team__competition=competition)
    return [membership.team for membership in former_memberships.select_related("team")]


def require_team(viewer: Viewer) -> Team:
    if viewer.team is None:
        raise Forbidden("Only the team itself can do that.")
    return viewer.team


def require_team_captain(viewer: Viewer) -> Team:
    if not (viewer.membership and viewer.membership.is_captain):
        raise Forbidden("Only a team's captain can do that.")
    return viewer.membership.team
