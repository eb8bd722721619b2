"""Access rules for reports, comparisons and error analyses."""

from django.db.models import Q, QuerySet

from competition.core.errors import Forbidden
from competition.models import Phase, Result, Submission
from competition.permissions.gold_visibility import is_gold_released
from competition.permissions.viewer import Viewer


def can_view_report(viewer: Viewer, phase: Phase, *, is_public: bool) -> bool:
    if viewer.is_organizer:
        return True
    return bool(phase.published_at) and viewer.can_view_board(phase) and viewer.can_view_details(phase) and is_public


def require_report_access(viewer: Viewer, phase: Phase, *, is_public: bool) -> None:
    if not can_view_report(viewer, phase, is_public=is_public):
        raise Forbidden("This report is not public.")


def list_comparable_uploads(viewer: Viewer, phase: Phase) -> QuerySet[Submission]:
    """Return the uploads that the viewer may compare, in addition to the rows of a visible board."""
    if not viewer.can_view_own_scores(phase):
        raise Forbidden("Runs can be compared once the organizers publish the results.")
    return viewer.list_submissions().filter(phase=phase, status=Submission.DONE)


def require_visible_result(viewer: Viewer, submission: Submission) -> Result:
    result = viewer.get_result(submission)
    if result is None or result.problem:
        raise Forbidden("This run has no scores to show, so it has no analysis.")
    return result


def can_view_gold(viewer: Viewer, phase: Phase) -> bool:
    """Publishing a phase does not release its gold: only a download does. Items of a hidden input never are."""
    return viewer.is_organizer or (not phase.code_id and viewer.can_view_details(phase) and is_gold_released(phase))


def can_view_item_statistics(viewer: Viewer, phase: Phase) -> bool:
    """Scores of single items or small groups help to infer a gold that another phase still uses."""
    return can_view_gold(viewer, phase) or (viewer.can_view_details(phase) and not is_gold_still_secret(phase))


def is_gold_still_secret(phase: Phase) -> bool:
    """Whether a phase on the same test set, or an unclosed phase of the subtask, may still score these items."""
    if phase.code_id:  # a program's answers to single items could quote the hidden input
        return True
    test_sets = phase.scorings.exclude(test_set="").values("test_set")
    others = Phase.objects.filter(subtask__competition=phase.subtask.competition_id).exclude(pk=phase.pk)
    unpublished = others.filter(published_at=None, scoring__isnull=False)
    same_test_set_ids = set(unpublished.filter(scorings__test_set__in=test_sets).values_list("pk", flat=True))
    related = unpublished.filter(Q(pk__in=same_test_set_ids) | Q(subtask=phase.subtask_id)).select_related("scoring")
    active = [other for other in related if other.pk in same_test_set_ids or other.state != "closed"]
    return not all(map(is_gold_released, active))
