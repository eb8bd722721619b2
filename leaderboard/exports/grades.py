"""The exports of a course: the invitation links, and the grade sheet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from competition.mail.recipients import get_recipient_key
from competition.models import Competition, Entry, Invitation, RankingStatus, Submission, Team, User, list_phases
from leaderboard.standings.cache import get_final_split, list_standings

type Rows = Iterator[Sequence[object]]


class Participant(NamedTuple):
    invitation: Invitation | None
    user: User | None
    team: Team | None


def list_participants(competition: Competition) -> list[Participant]:
    """Return one per invitation, then one per member without an invitation.

    An invitation belongs to the user who used it, or else to the member with its e-mail address.
    """
    memberships = list(competition.memberships.select_related("user", "team"))
    teams = {membership.user: membership.team for membership in memberships}
    invitations = list(competition.invitations.select_related("user", "team").order_by("pk"))
    unlinked_users = teams.keys() - {invitation.user for invitation in invitations}
    users_by_email = {user.email.lower(): user for user in unlinked_users if user.email}
    participants = []
    for invitation in invitations:
        user = invitation.user or users_by_email.pop(get_recipient_key(invitation.recipient), None)
        participants.append(Participant(invitation, user, teams.get(user) if user else invitation.team))
    invited_users = {participant.user for participant in participants}
    return participants + [Participant(None, user, team) for user, team in teams.items() if user not in invited_users]


def generate_identity_rows(participants: list[Participant]) -> Iterator[list[object]]:
    """Yield a header, and each participant's roster cells, account and team."""
    roster_rows = [dict(invitation.roster_row if invitation else ()) for invitation, _, _ in participants]
    titles = list(dict.fromkeys(title for row in roster_rows for title in row))
    account_titles = ["invited_as", "account", "account_email", "team", "pseudonym"]
    yield [*(f"roster {title}" if title in account_titles else title for title in titles), *account_titles]
    for (invitation, user, team), roster_row in zip(participants, roster_rows, strict=True):
        account_cells = (user.username, user.email) if user else (None, None)
        team_cells = (team.name, team.pseudonym) if team else (None, None)
        yield [*map(roster_row.get, titles), invitation and invitation.recipient, *account_cells, *team_cells]


def generate_invitation_rows(competition: Competition, site_url: str) -> Rows:
    """A used invitation has no link."""
    participants = [participant for participant in list_participants(competition) if participant.invitation]
    rows = generate_identity_rows(participants)
    yield [*next(rows), "link"]
    for (invitation, _, _), cells in zip(participants, rows, strict=True):
        yield [*cells, site_url + invitation.get_absolute_url() if invitation and not invitation.team else None]


def generate_grade_rows(competition: Competition) -> Rows:
    """Yield a header and one row per participant, with the team's counted run on the final split of each phase."""
    phases = list(list_phases(competition).filter(scoring__isnull=False))
    splits = {phase: get_final_split(phase.scoring) for phase in phases if phase.scoring}
    metric_keys = {
        phase: list(dict.fromkeys(metric.key for metric in (phase.board_metrics[0], *phase.manual_metrics)))
        for phase in phases
    }
    boards = [{row.team_id: row for row in rows if row.is_entry} for rows in list_standings(splits)]
    uploads = Submission.objects.filter(phase__in=phases, carried_from=None).order_by()
    upload_counts = Counter(uploads.values_list("phase", "team"))
    standings = load_standings(competition)
    participants = list_participants(competition)
    rows = generate_identity_rows(participants)
    yield next(rows) + [
        f"{phase.subtask.slug}/{phase.slug} {column}"
        for phase in phases
        for column in (*metric_keys[phase], "rank", "uploads", "status")
    ]
    for (_, _, team), cells in zip(participants, rows, strict=True):
        for phase, board in zip(phases, boards, strict=True):
            row = board.get(team.pk) if team else None
            cells += [row and row.scores.get(key) for key in metric_keys[phase]]
            if team is None:
                cells += [None, 0, "not registered"]
            elif row:
                cells += [row.rank, upload_counts[phase.pk, team.pk], row.kind]
            else:
                upload_count, status = upload_counts[phase.pk, team.pk], standings.get((phase.pk, team.pk))
                if status not in ("withdrawn", RankingStatus.DISQUALIFIED):
                    status = "no valid upload" if upload_count else "no upload"
                cells += [None, upload_count, status]
        yield cells


def load_standings(competition: Competition) -> dict[tuple[int, int], str]:
    """Return each entry's `RankingStatus`, or "withdrawn", by phase id and team id."""
    entries = Entry.objects.filter(phase__subtask__competition=competition)
    return {
        (phase_id, team_id): "withdrawn" if withdrawn and standing != RankingStatus.DISQUALIFIED else standing
        for phase_id, team_id, standing, withdrawn in entries.values_list("phase", "team", "standing", "withdrawn")
    }
