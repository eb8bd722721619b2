"""Access rules for uploads, format checks and the output of custom scorers."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models.functions import Length

from competition.core.errors import Forbidden
from competition.core.times import format_utc
from competition.models import Entry, Phase, RankingStatus, Submission
from competition.permissions.viewer import Viewer


def require_entrant(viewer: Viewer) -> None:
    if viewer.team or viewer.is_organizer:
        return
    if not viewer.user.is_authenticated:
        raise Forbidden("You are signed out, so nothing was uploaded. Sign in, and upload the file again.")
    if viewer.membership:
        raise Forbidden("The organizers have not approved your team.")
    raise Forbidden("Only teams can upload. Create or join a team in this competition first.")


def require_same_team(viewer: Viewer) -> None:
    """Call under the phase locks: the user may have left the team, or it was rejected, while the file was stored."""
    if viewer.team and Viewer(viewer.user, viewer.competition).team != viewer.team:
        raise Forbidden("Your team changed while the file was on its way, so the upload was not taken.")


def require_open_entry(entry: Entry, now: datetime) -> None:
    phase = entry.phase
    match entry.get_state_at(now):
        case "upcoming":
            raise Forbidden(f"{phase} opens on {format_utc(phase.opens)}.")
        case "closed" if entry.closes:
            raise Forbidden(f"{phase} closed on {format_utc(entry.closes)}.")
        case "published":
            raise Forbidden(f"{phase} is closed, and its results are published.")
    if entry.standing == RankingStatus.DISQUALIFIED:
        raise Forbidden(f"Your team is disqualified from {phase}.")
    if entry.withdrawn:
        raise Forbidden(f"Your team has withdrawn from {phase}. It can return on the Submit page.")


def get_retraction_error(entry: Entry, submission: Submission) -> str:
    """Return why the team cannot retract `submission`, or "". It depends on no score, so it reveals none."""
    if not entry.is_open:
        return f"{entry.phase} is closed, so its uploads can no longer be retracted."
    if submission.status != Submission.DONE:
        return "Only an accepted upload can be retracted."
    if entry.team.submissions.filter(phase=entry.phase, is_retracted=True).exists():
        return f"Your team has already retracted an upload in {entry.phase}, and can retract only one."
    return ""


def require_check_access(viewer: Viewer, phase: Phase) -> None:
    require_entrant(viewer)
    if phase.scoring is None or not viewer.can_download(phase):
        raise Forbidden(f"Files for {phase} can be checked once it is open.")


@dataclass(frozen=True)
class VisibleOutput:
    log: str
    has_report: bool
    scores: list[tuple[str, float | None]]  # every score that the program wrote; empty except for organizers


def get_program_output(viewer: Viewer, submission: Submission) -> VisibleOutput | None:
    """Return the parts of the output that the viewer may see. `submission` must be in `viewer.list_submissions()`."""
    phase, scoring = submission.phase, submission.phase.scoring
    if scoring is None or submission.is_unfinished or (submission.is_program and not viewer.is_organizer):
        return None
    if not (program := scoring.program) and not (scoring.task.item_scorer and viewer.is_organizer):
        return None
    outputs = submission.outputs.filter(scoring=scoring).defer("report").annotate(size=Length("report"))
    if (output := outputs.first()) is None:
        return None
    return VisibleOutput(
        log=output.log if viewer.can_view_scorer_output(phase, bool(program and program.show_log)) else "",
        has_report=bool(output.size) and viewer.can_view_scorer_output(phase, bool(program and program.show_report)),
        scores=list(output.scores.items()) if viewer.is_organizer else [],
    )
