"""Who may set up and run participants' code."""

from typing import Any

from django.conf import settings
from django.http import Http404

from competition.core.errors import Forbidden
from competition.models import Execution, StoredFile, Submission
from competition.permissions.viewer import Viewer


def require_code_allowed(competition_slug: str, environment: str) -> None:
    if not settings.ALLOW_CODE:
        raise Forbidden("This site does not run participants' code. Its operator can set TALLYBOARD_ALLOW_CODE=1.")
    if not can_use_environment(competition_slug, environment):
        raise Forbidden(f"The site's operator has reserved the environment {environment} for another competition.")


def can_use_environment(competition_slug: str, environment: str) -> bool:
    options: dict[str, Any] = settings.ENVIRONMENT_OPTIONS.get(environment, {})
    return competition_slug in options.get("competitions", [competition_slug])


def get_visible_execution(viewer: Viewer, submission: Submission) -> Execution | None:
    """What a program wrote may quote the hidden input, so its own team never sees it."""
    if not (viewer.is_organizer and submission.is_program):
        return None
    return Execution.objects.filter(submission=submission).first()


def find_execution_output(viewer: Viewer, submission: Submission) -> StoredFile:
    execution = get_visible_execution(viewer, submission)
    if execution is None or execution.predictions is None:
        raise Http404
    return execution.predictions
