from django.db.models import Exists, F, OuterRef, Q, QuerySet

from competition.core.errors import Forbidden
from competition.models import (
    Admission,
    Announcement,
    Audience,
    Competition,
    Post,
    Registration,
    Status,
    Submission,
    Team,
)
from competition.permissions.viewer import Viewer


def list_audience_teams(competition: Competition, audience: str, phase_id: int | None) -> QuerySet[Team]:
    valid_uploads = Submission.objects.filter(team=OuterRef("pk"), status=Status.SCORED)
    if phase_id:  # "+ 0" stops SQLite from using the phase index, which would scan all uploads for each team
        valid_uploads = valid_uploads.alias(in_phase=F("phase") + 0).filter(in_phase=phase_id)
    has_uploaded = Exists(valid_uploads)
    is_admitted = Q(admission=Admission.APPROVED)
    conditions = {
        Audience.EVERYONE: ~Q(admission=Admission.REJECTED),
        Audience.ADMITTED: is_admitted,
        Audience.PENDING: Q(admission=Admission.PENDING),
        Audience.UPLOADED: is_admitted & has_uploaded,
        Audience.IDLE: is_admitted & ~has_uploaded,
    }
    return competition.teams.filter(conditions[Audience(audience)])


def list_visible_announcements(viewer: Viewer) -> QuerySet[Announcement]:
    """A team sees an announcement for as long as it belongs to the audience."""
    announcements = viewer.competition.announcements.select_related("phase__subtask")
    if viewer.is_organizer:
        return announcements
    is_visible = Q(audience=Audience.EVERYONE)
    if viewer.membership:
        audiences = announcements.exclude(is_visible).order_by().values_list("audience", "phase").distinct()
        for audience, phase_id in audiences:
            teams = list_audience_teams(viewer.competition, audience, phase_id)
            is_visible |= Q(Exists(teams.filter(pk=viewer.membership.team_id)), audience=audience, phase=phase_id)
    return announcements.filter(is_visible)


def require_forum_access(viewer: Viewer) -> None:
    """Posts may quote the data, so an invitation-only competition restricts its forum to its teams."""
    if viewer.competition.registration == Registration.INVITATION and not viewer.is_member:
        raise Forbidden("This forum is for the invited teams. Sign in as a member of one to read it.")
    if not viewer.is_in_board_audience:
        raise Forbidden("This forum is for the competition's teams. Sign in as a member of one to read it.")


def list_visible_posts(viewer: Viewer) -> QuerySet[Post]:
    """Hiding a question also hides its replies."""
    require_forum_access(viewer)
    posts = viewer.competition.posts.select_related("author")
    return posts if viewer.is_organizer else posts.filter(hidden=False).exclude(question__hidden=True)


def get_posting_error(viewer: Viewer, question: Post | None = None) -> str:
    """Return why the signed-in viewer cannot post, or "" if they can."""
    require_forum_access(viewer)
    if viewer.is_organizer:
        return ""
    if viewer.competition.muted_users.filter(user=viewer.account).exists():
        return "The organizers have muted you in this forum."
    return "The organizers have locked this question." if question and question.locked else ""


def require_post_author(viewer: Viewer, post: Post) -> None:
    if post.author != viewer.account:
        raise Forbidden("Only its author can erase a post.")
