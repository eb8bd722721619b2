"""The handler of the jobs that preview and apply an update."""

import posixpath
from dataclasses import asdict

from competition.definitions.source import open_archive
from competition.jobs.leases import finish_job
from competition.models import BackgroundJob, Download, StoredFile
from competition.permissions.viewer import get_job_viewer
from leaderboard.updates.updater import UpdateReport, update_competition
from scoring.errors import UserError


def run_update(job: BackgroundJob) -> None:
    """The zip is kept for the job that applies a preview, until the cleanup of unreferenced files deletes it."""

    def finish_update(report: UpdateReport) -> None:
        finish_job(job, result={"report": asdict(report), "corrections": report.corrections})

    viewer, arguments = get_job_viewer(job), job.arguments
    if (file := StoredFile.objects.filter(pk=arguments["file"]).first()) is None:
        raise UserError("The zip of this preview has expired. Preview the update again.")
    preview = UpdateReport(**arguments["preview"]) if "preview" in arguments else None
    downloads = Download.objects.filter(phase__subtask__competition=viewer.competition)
    with file.open_content() as content, open_archive(content, file.size) as source:
        for path, sha256 in arguments["omitted_files"].items():
            if (download := downloads.filter(file__sha256=sha256).first()) is None:
                raise UserError(f"{path} was omitted, but the competition has no download with its checksum.")
            source.entries[posixpath.normpath(path)] = download.file
        report = update_competition(viewer, source, arguments["note"], arguments["confirmed"], preview, finish_update)
    if not report.is_applied:
        finish_update(report)
