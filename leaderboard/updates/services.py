"""Starting the jobs that preview and apply an update."""

from collections.abc import Mapping
from typing import Any

from django.core.files import File
from django.shortcuts import get_object_or_404

from competition.core.errors import Conflict
from competition.models import BackgroundJob, Queue, Status
from competition.permissions.gold_visibility import ConfirmedFiles
from competition.permissions.viewer import Viewer
from competition.setup.services.jobs import start_setup_job, store_data_upload

UPDATE_HANDLER = "setup.update_competition"


def start_preview(
    viewer: Viewer,
    upload: File[Any],
    note: str,
    confirmed: ConfirmedFiles,
    omitted_files: Mapping[str, str] | None = None,
) -> BackgroundJob:
    """`omitted_files` maps paths that `upload` lacks to the SHA-256 of one of the competition's downloads."""
    viewer.require_organizer()
    arguments: dict[str, Any] = {"note": note, "confirmed": confirmed, "omitted_files": omitted_files or {}}
    # A folder can include a scorer, and only workers on the custom queue have the sandbox.
    return start_setup_job(viewer, UPDATE_HANDLER, Queue.CUSTOM, file=store_data_upload(upload).pk, **arguments)


def find_update_job(viewer: Viewer, pk: int) -> BackgroundJob:
    viewer.require_organizer()
    return get_object_or_404(viewer.competition.background_jobs, pk=pk, handler=UPDATE_HANDLER, user=viewer.account)


def start_update(viewer: Viewer, preview_job: BackgroundJob) -> BackgroundJob:
    """Apply the folder of `preview_job`. The job fails if the effects differ from the preview."""
    report = preview_job.result.get("report")
    if preview_job.status != Status.DONE or not report["changes"] or report["is_applied"]:
        raise Conflict("That job is not a finished preview with changes. Preview the update first.")
    return start_setup_job(viewer, UPDATE_HANDLER, Queue.CUSTOM, **preview_job.arguments | {"preview": report})
