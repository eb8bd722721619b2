"""Starting and polling the setup jobs that read files, and scheduling the deletion of unreferenced files."""

import time
from functools import lru_cache
from typing import Any, NamedTuple

from django.conf import settings
from django.core.files import File
from django.db.models import Exists, ManyToOneRel, Model, OuterRef, QuerySet

from competition.core.errors import TooLarge
from competition.jobs.dispatch import start_background_job
from competition.models import BackgroundJob, Correction, Queue, Status, StoredFile
from competition.permissions.viewer import Viewer
from competition.submissions.services import validate_upload_size
from scoring.errors import UserError

CLEANUP_HANDLER = "files.delete_orphans"
CLEANUP_INTERVAL_SECONDS = 3600


def start_setup_job(viewer: Viewer, handler: str, queue: Queue = Queue.BULK, **arguments: Any) -> BackgroundJob:
    viewer.require_organizer()
    owners = {"competition": viewer.competition, "user": viewer.account}
    return start_background_job(handler, queue=queue, arguments=arguments, **owners)


def store_upload(upload: File[Any]) -> StoredFile:
    validate_upload_size(upload)
    return StoredFile.store_file(upload)


def store_data_upload(upload: File[Any]) -> StoredFile:
    """Store a download or a competition's zip. These have a higher size limit, since they are streamed."""
    if upload.size > settings.MAX_DATA_BYTES:
        raise TooLarge(settings.MAX_DATA_BYTES)
    return StoredFile.store_file(upload)


class JobOutcome(NamedTuple):
    status: str
    detail: str

    @property
    def is_unfinished(self) -> bool:
        return self.status == Status.RUNNING


def get_job_outcome(job: BackgroundJob) -> JobOutcome:
    """Combine the status of `job` with that of its corrections that have `switch_when_ready` set."""
    corrections = Correction.objects.filter(pk__in=job.result.get("corrections", []), switch_when_ready=True)
    jobs = [job, *corrections]
    if any(related.is_unfinished for related in jobs):
        return JobOutcome(Status.RUNNING, "")
    reported_job = next((related for related in jobs if related.status != Status.DONE), job)
    return JobOutcome(reported_job.status, reported_job.detail)


def get_object_or_error[Row: Model](model: type[Row], pk: int) -> Row:
    if (row := model._default_manager.filter(pk=pk).first()) is None:
        raise UserError(f"The {model._meta.verbose_name} has been deleted meanwhile.")
    return row


def schedule_file_cleanup() -> None:
    """Called periodically with the sweep. Starts at most one job per CLEANUP_INTERVAL_SECONDS."""
    start_cleanup_once(int(time.time()) // CLEANUP_INTERVAL_SECONDS)


@lru_cache(maxsize=1)
def start_cleanup_once(interval_index: int) -> None:
    if newest_orphan := list_orphaned_files().order_by("pk").last():
        start_background_job(CLEANUP_HANDLER, queue=Queue.BULK, arguments={"newest": newest_orphan.pk})


def list_orphaned_files() -> QuerySet[StoredFile]:
    """These are unconfirmed gold uploads, and replaced or deleted files."""
    files = StoredFile.objects.all()
    for relation in StoredFile._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel):
            references = relation.field.model._base_manager.filter(**{relation.field.name: OuterRef("pk")})
            files = files.exclude(Exists(references))
    return files
