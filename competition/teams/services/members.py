"""Registering and editing a team, and changing its members."""

import unicodedata
from collections.abc import Mapping
from dataclasses import replace

from django.db import transaction

from competition.core.errors import Conflict, Forbidden, assign_errors_to_field
from competition.core.text import fold_name, is_displayable
from competition.models import (
    Admission,
    Competition,
    DeliveryStatus,
    FormerMembership,
    Invitation,
    Membership,
    Phase,
    Registration,
    Team,
    TermsAcceptance,
    User,
    generate_invite_code,
    hash_terms,
    mark_boards_changed,
    mark_entry_changed,
    record_audit_entry,
)
from competition.permissions.settings import require_no_published_phase
from competition.permissions.teams import (
    can_apply_invitation,
    find_invitation,
    get_leaving_error,
    require_team_captain,
    validate_eligibility,
)
from competition.permissions.viewer import Viewer
from competition.teams.pseudonyms import generate_pseudonym
from scoring.errors import UserError

MAX_NAME_LENGTH = 60
MAX_ANSWER_LENGTH = 2000


@transaction.atomic
def create_team(
    viewer: Viewer, name: str, *, accept_terms: bool, answers: Mapping[str, str] | None = None, invitation: str = ""
) -> Team:
    viewer = lock_and_reload_viewer(viewer)
    competition = viewer.competition
    if invitation and viewer.membership and can_apply_invitation(viewer, invitation):
        return apply_invitation(viewer, invitation)
    validate_eligibility(viewer)
    invitation_row = find_invitation(viewer, invitation)
    needs_approval = competition.registration == Registration.APPROVAL and not invitation_row
    team = Team(competition=competition, answers=validate_answers(competition, answers or {}))
    team.admission = Admission.PENDING if needs_approval else Admission.APPROVED
    set_team_name(team, name)
    if competition.pseudonyms:
        team.pseudonym = generate_pseudonym(set(competition.teams.values_list("pseudonym", flat=True)))
    team.save()
    add_member(viewer, team, accept_terms, is_captain=True)
    if invitation_row:
        invitation_row.team, invitation_row.user = team, viewer.account
        invitation_row.save()
    return team


@transaction.atomic
def apply_invitation(viewer: Viewer, code: str) -> Team:
    """Link the invitation `code` to the viewer and their team, and approve the team if it is pending or rejected."""
    viewer = lock_and_reload_viewer(viewer)
    if not (viewer.membership and can_apply_invitation(viewer, code) and (invitation := find_invitation(viewer, code))):
        raise Conflict("You are in no team that needs approval.")
    team = invitation.team = viewer.membership.team
    invitation.user = viewer.account
    if team.is_admitted:
        invitation.save()
        return team
    team.admission, team.reason = Admission.APPROVED, ""
    team.save()
    # The one that it registered with, if it was rejected. A roster keeps its rows.
    viewer.competition.invitations.filter(team=team, roster_row=[]).delete()
    invitation.save()
    cancel_admission_retries(team)
    record_audit_entry(viewer.competition, None, f"Approved the team {team}, which used an invitation.")
    return team


@transaction.atomic
def join_team(viewer: Viewer, team: Team, *, accept_terms: bool) -> None:
    viewer = lock_and_reload_viewer(viewer)
    if not (current_team := viewer.competition.teams.filter(invite_code=team.invite_code).first()):
        raise Conflict("This link no longer works. Ask the team for its new one.")
    validate_eligibility(viewer, current_team)
    add_member(viewer, current_team, accept_terms, is_captain=False)


@transaction.atomic
def edit_team(viewer: Viewer, name: str, answers: Mapping[str, str]) -> None:
    team = require_team_captain(lock_and_reload_viewer(viewer))
    competition, old_answers = team.competition, team.answers
    team.answers = old_answers | validate_answers(competition, answers)  # answers to removed questions are kept
    team.save()
    apply_team_name(team, name)
    questions = {division.question for division in competition.divisions if not division.is_per_upload}
    if any(old_answers.get(question, "") != team.answers[question] for question in questions):
        mark_team_changed(team, f"{team} is ranked in published results, so it keeps its division.")
        viewer.record_action(f"{team} changed its division.")


@transaction.atomic
def accept_new_terms(viewer: Viewer) -> None:
    if not (membership := lock_and_reload_viewer(viewer).membership):
        raise Forbidden("Create or join a team first.")
    if not has_accepted_terms(viewer):
        record_acceptance(viewer, membership.team)


def has_accepted_terms(viewer: Viewer) -> bool:
    acceptances = viewer.account.acceptances.filter(terms__competition=viewer.competition)
    return acceptances.filter(terms__sha256=hash_terms(viewer.competition)).exists()


@assign_errors_to_field("name")
def set_team_name(team: Team, name: str) -> None:
    name = " ".join(unicodedata.normalize("NFKC", name).split())
    if not (0 < len(name) <= MAX_NAME_LENGTH and is_displayable(name)):
        raise UserError(f"A team's name has 1 to {MAX_NAME_LENGTH} visible characters.")
    if team.competition.teams.filter(folded_name=fold_name(name)).exclude(pk=team.pk).exists():
        raise Conflict(f"There is already a team called {name}. Choose another name, or ask a member for its link.")
    team.name, team.folded_name = name, fold_name(name)


@assign_errors_to_field("name")
def apply_team_name(team: Team, name: str) -> None:
    old_name = team.name
    set_team_name(team, name)
    if team.name == old_name:
        return
    mark_team_changed(team, f"{old_name} is named in published results, so it keeps its name.")
    team.save()


def mark_team_changed(team: Team, published_message: str) -> None:
    """Update the team's rows on every board, or raise `published_message` if one of its boards is sealed."""
    lock_all_phases(team.competition)
    if team.submissions.filter(phase__published_at__isnull=False).exists():
        raise Conflict(published_message)
    for entry in team.entries.select_related("phase"):
        mark_entry_changed(entry.phase, team.pk)


def reset_pseudonyms(competition: Competition) -> None:
    """Give each team a new pseudonym, or none, as `competition.pseudonyms` says. Requires the competition lock."""
    lock_all_phases(competition)
    require_no_published_phase(competition, "use of pseudonyms")
    teams, pseudonyms = list(competition.teams.all()), set[str]()
    for team in teams:
        team.pseudonym = generate_pseudonym(pseudonyms) if competition.pseudonyms else ""
        pseudonyms.add(team.pseudonym)
    Team.objects.bulk_update(teams, ["pseudonym"], batch_size=500)
    mark_boards_changed(competition)


def add_member(viewer: Viewer, team: Team, accept_terms: bool, *, is_captain: bool) -> None:
    if not accept_terms:
        raise UserError("Accept the competition's terms to take part.")
    Membership.objects.create(team=team, competition=viewer.competition, user=viewer.account, is_captain=is_captain)
    record_acceptance(viewer, team)


def record_acceptance(viewer: Viewer, team: Team) -> None:
    digest, text = hash_terms(viewer.competition), viewer.competition.terms
    terms, _ = viewer.competition.accepted_terms.get_or_create(sha256=digest, defaults={"text": text})
    TermsAcceptance.objects.create(terms=terms, user=viewer.account, team=team.name)


def validate_answers(competition: Competition, raw_answers: Mapping[str, str]) -> dict[str, str]:
    """Return the answers keyed by question text. A choice is normalized to the organizers' spelling."""
    question_texts = [question["text"] for question in competition.questions]
    if unknown := [text for text in raw_answers if text not in question_texts]:
        raise UserError(f"The organizers do not ask “{unknown[0]}”.")
    answers = {}
    for question in competition.questions:
        text = question["text"]
        answer = raw_answers.get(text, "").strip()
        choices = {choice.casefold(): choice for choice in question.get("choices") or []}
        if not answer and question.get("required"):
            raise UserError(f"Answer the organizers' question “{text}”.")
        if answer and choices and answer.casefold() not in choices:
            raise UserError(f"The answer to “{text}” is one of: {', '.join(choices.values())}.")
        if len(answer) > MAX_ANSWER_LENGTH or "\0" in answer:
            raise UserError(f"The answer to “{text}” is text of at most {MAX_ANSWER_LENGTH:,} characters.")
        answers[text] = choices.get(answer.casefold(), answer)
    return answers


@transaction.atomic
def leave_team(viewer: Viewer) -> None:
    if not (membership := lock_and_reload_viewer(viewer).membership):
        raise Conflict("You are not in a team.")
    lock_all_phases(viewer.competition)
    if error := get_leaving_error(membership.team):
        raise Conflict(error)
    end_membership(membership)


@transaction.atomic
def remove_member(viewer: Viewer, membership_id: int) -> Membership:
    membership = get_teammate(require_team_captain(lock_and_reload_viewer(viewer)), membership_id)
    lock_all_phases(viewer.competition)
    end_membership(membership)
    rotate_invite_code(membership.team)  # so that the removed member cannot rejoin
    return membership


@transaction.atomic
def transfer_captaincy(viewer: Viewer, membership_id: int) -> Membership:
    team = require_team_captain(lock_and_reload_viewer(viewer))
    successor = get_teammate(team, membership_id)
    team.memberships.update(is_captain=False)
    team.memberships.filter(pk=successor.pk).update(is_captain=True)
    return successor


@transaction.atomic
def renew_invite_link(viewer: Viewer) -> None:
    rotate_invite_code(require_team_captain(lock_and_reload_viewer(viewer)))


def end_membership(membership: Membership) -> None:
    """Requires the competition and phase locks. An empty team with uploads is kept, since leaderboards list it.

    So is a rejected one, since its rejection still binds its former members.
    """
    team = membership.team
    is_rejected = team.admission == Admission.REJECTED
    membership.delete()
    FormerMembership.objects.create(team=team, user=membership.user, was_rejected=is_rejected)
    if oldest_membership := team.memberships.first():
        if membership.is_captain:
            team.memberships.filter(pk=oldest_membership.pk).update(is_captain=True)
    elif is_rejected or team.submissions.exists():
        rotate_invite_code(team)
    else:
        team.delete()


def delete_empty_rejected_teams(user: User) -> None:
    """Delete the rejected teams that `user` left, and that have no member."""
    teams = Team.objects.filter(former_memberships__user=user, admission=Admission.REJECTED, memberships=None)
    Invitation.objects.filter(team__in=teams).delete()  # otherwise they would become reusable
    teams.delete()


def get_teammate(team: Team, membership_id: int) -> Membership:
    if membership := team.memberships.filter(pk=membership_id, is_captain=False).first():
        return membership
    raise Conflict("That person is not one of your teammates.")


def rotate_invite_code(team: Team) -> None:
    Team.objects.filter(pk=team.pk).update(invite_code=generate_invite_code())


def lock_and_reload_viewer(viewer: Viewer) -> Viewer:
    """Lock the competition and return a fresh viewer, since a concurrent request may have changed the team."""
    return replace(viewer, competition=viewer.competition.lock())


def lock_all_phases(competition: Competition) -> None:
    """Block concurrent uploads, for decisions that depend on whether a team has uploaded."""
    for phase in Phase.objects.filter(subtask__competition=competition).order_by("pk"):
        phase.lock()


def cancel_admission_retries(team: Team) -> None:
    """Otherwise the email of an earlier decision could arrive after that of the current one."""
    team.deliveries.exclude(outcome=DeliveryStatus.SENT).exclude(error="").delete()
