from django.db import transaction

from competition.jobs.leases import finish_job
from competition.models import BackgroundJob, StoredFile
from competition.permissions.viewer import get_job_viewer
from competition.rosters.parsing import read_roster
from competition.rosters.services import invite_students
from competition.setup.services.jobs import get_object_or_error


def import_roster(job: BackgroundJob) -> None:
    """No row references the file, so the cleanup of orphaned files deletes it."""
    viewer, options = get_job_viewer(job), dict(job.arguments)
    students = read_roster(get_object_or_error(StoredFile, options.pop("file")).read())
    with transaction.atomic():
        finish_job(job, result={"report": invite_students(viewer, students, **options)})
