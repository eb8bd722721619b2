"""Handlers of the jobs that create a competition from a set of gold files."""

from django.db import transaction

from competition.core.validation import validate_model
from competition.definitions.importer import prepare_import
from competition.definitions.source import SourceFiles, open_zip
from competition.definitions.track_detection import propose_definition
from competition.jobs.leases import finish_job
from competition.models import BackgroundJob, StoredFile, Visibility
from competition.schema import Definition
from scoring.errors import UserError


def open_golds(job: BackgroundJob) -> SourceFiles:
    """The zip is kept for another try after an error, until the cleanup of unreferenced files deletes it."""
    if (file := StoredFile.objects.filter(pk=job.arguments["file"]).first()) is None:
        raise UserError("These gold files were not in use, and have been erased. Drop them again.")
    return open_zip(file.read())


def detect_tracks(job: BackgroundJob) -> None:
    finish_job(job, result=propose_definition(open_golds(job)))


def import_tracks(job: BackgroundJob) -> None:
    if job.user is None:
        raise UserError("The account has been deleted meanwhile.")
    definition = validate_model(Definition, job.arguments["definition"], "The tracks")
    with prepare_import(open_golds(job), definition) as importer, transaction.atomic():
        finish_job(job, competition=importer.save(job.user, Visibility.DRAFT))
