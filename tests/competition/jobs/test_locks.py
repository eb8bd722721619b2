"""No job holds a transaction while it reads, parses or scores a file: on SQLite, that would block every upload."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from click.testing import CliRunner
from django.core.files.storage import Storage
from django.db import connection

from competition.definitions.source import SourceFiles
from competition.jobs import leases
from competition.jobs.dispatch import start_background_job
from competition.jobs.registry import HANDLERS
from competition.models import BackgroundJob, Competition, Status
from competition.rosters.services import start_roster_import
from competition.setup.services import jobs
from competition.setup.services.tracks import start_track_detection, start_track_import
from competition.submissions.services import start_check
from leaderboard.updates.services import start_preview
from scoring import evaluate, read_members
from scoring.readers.formats import read_table
from tallyboard import demo
from tallyboard.cli import competitions
from tests.competition.starter_kits.test_starter_kits import create_fixture_with_texts, download_kit, post_training
from tests.support.archives import build_zip
from tests.support.factories import (
    build_competition_files,
    build_predictions,
    build_upload,
    get_phase_api_path,
    run_queued_jobs,
)
from tests.support.reports import fetch_report
from tests.support.sandbox import needs_sandbox
from tests.support.setup_pages import SetupClient

FILE_OPERATIONS = {
    function.__code__
    for function in (Storage.open, Storage.save, SourceFiles.read_bytes, read_members, read_table, evaluate)
}
UPLOAD_TIMEOUT_SECONDS = 10


class Monitor:
    """Records file operations in a transaction, and uploads from another connection during each kind of work."""

    def __init__(self, fixture):
        self.fixture, self.locked_operations, self.upload_statuses = fixture, set(), {}

    def post_upload(self):
        try:
            return self.fixture.organizer.api.post(
                f"{get_phase_api_path()}/submissions", {"file": build_upload(build_predictions())}
            )
        finally:
            connection.close()

    def upload_once(self, name):
        if name not in self.upload_statuses:
            with ThreadPoolExecutor(1) as pool:
                self.upload_statuses[name] = pool.submit(self.post_upload).result(UPLOAD_TIMEOUT_SECONDS).status_code

    @contextmanager
    def watch_operations(self, name):
        def record_call(frame, event, argument):
            if event == "call" and frame.f_code in FILE_OPERATIONS:
                if not connection.in_atomic_block:
                    self.upload_once(name)
                else:
                    self.locked_operations.add((name, frame.f_code.co_qualname))

        sys.setprofile(record_call)
        try:
            yield
        finally:
            sys.setprofile(None)
        self.upload_once(name)  # some handlers read no file


@pytest.fixture
def monitor(transactional_db, settings):
    settings.UPLOADS_PER_MINUTE = 1000
    return Monitor(create_fixture_with_texts())


def run_every_kind_of_job(fixture):
    viewer, setup_client, phase = (
        fixture.get_viewer(fixture.organizer),
        SetupClient(fixture.organizer),
        fixture.get_phase(),
    )
    phase_item_count = fixture.get_phase("test").scoring.items
    start_preview(viewer, build_upload(build_zip(build_competition_files(title="New")), "new.zip"), "", {})
    run_queued_jobs()
    fixture.submit_run(fixture.captain)
    start_check(viewer, phase, build_upload(build_predictions()))
    post_training(fixture)
    download_kit(fixture.captain)
    fetch_report(fixture.organizer, "trial")
    setup_client.get()
    setup_client.upload_file(b"Hello", "schedule/english/test/", "downloads")
    setup_client.upload_file(b"a post\n" * phase_item_count, "schedule/english/test/", "text")
    setup_client.post("subtasks/english/", "training", text=build_upload(b"a\nb\n"), labels=build_upload(b"0\n1\n"))
    setup_client.add_subtask("Spanish", b"a\nb\nb\na\n", phases=["test"])
    setup_client.change_scoring("english", primary="accuracy")
    setup_client.post("/new/", "template", template="semeval2018-task2")
    setup_client.post("/new/", "zip", file=build_upload(build_zip(build_competition_files("second")), "task.zip"))
    detection = start_track_detection(viewer.account, {"de.txt": build_upload(build_predictions())})
    run_queued_jobs()
    detection.refresh_from_db()
    start_track_import(viewer.account, detection, "Tracks", detection.result["tracks"])
    setup_client.post(
        "schedule/english/test/code/", "code", input=build_upload(b"text"), command="sh run.sh $output", seconds=30
    )
    program = build_zip({"run.sh": b'cp labels "$1"', "labels": b"0\n" * phase_item_count})
    start_check(viewer, fixture.get_phase("test"), build_upload(program))
    fixture.upload(fixture.organizer, program, "test")
    start_roster_import(
        viewer, build_upload(b"email\nada@example.org\n"), send_email=False, site_url="http://testserver"
    )
    start_background_job(jobs.CLEANUP_HANDLER, arguments={"newest": 0})
    start_background_job("corrections.recompute_micro_f1", arguments={"scoring": phase.scoring_id})
    run_queued_jobs()


@needs_sandbox
def test_upload_succeeds_during_every_job(monitor, monkeypatch, settings, tmp_path):
    settings.ALLOW_CODE, settings.HOME = True, tmp_path
    call_handler = leases.call_handler

    def call_monitored_handler(job):
        with monitor.watch_operations(job.handler):
            call_handler(job)

    monkeypatch.setattr(leases, "call_handler", call_monitored_handler)
    run_every_kind_of_job(monitor.fixture)
    assert monitor.locked_operations == set()
    assert monitor.upload_statuses == dict.fromkeys(HANDLERS, 202)
    assert not BackgroundJob.objects.exclude(status=Status.DONE).values_list("handler", "detail")


def test_upload_succeeds_during_the_import_command(monitor, monkeypatch, tmp_path):
    monkeypatch.setattr(competitions, "open_site", lambda: None)
    (path := tmp_path / "task.zip").write_bytes(
        build_zip(build_competition_files("second", files={"test.text": b"PAR1\0"}))
    )
    with monitor.watch_operations("import"):
        result = CliRunner().invoke(
            competitions.import_competition, [str(path), "--owner", "organizer", "--confirm-unsearchable", "test.text"]
        )
    assert (result.exit_code, monitor.locked_operations, monitor.upload_statuses) == (0, set(), {"import": 202})


def test_upload_succeeds_while_the_demo_is_added(monitor, monkeypatch, tmp_path):
    for name in ("DEMO_DIRECTORY", "LOGINS_PATH", "SAMPLE_PATH"):
        monkeypatch.setattr(demo, name, tmp_path / getattr(demo, name).relative_to(demo.HOME / "demo"))
    monkeypatch.setattr(demo, "TEAMS", demo.TEAMS[:1])
    with monitor.watch_operations("demo"):
        demo.ensure_demo()
    assert (monitor.locked_operations, monitor.upload_statuses) == (set(), {"demo": 202})


def test_import_that_loses_its_lease_saves_nothing(monitor):
    content = build_zip(build_competition_files("second"))
    job = monitor.fixture.organizer.api.post("/api/v1/drafts", {"file": build_upload(content, "task.zip")}).json()
    unclaimed_job = BackgroundJob.objects.get(pk=job["id"])  # unclaimed, so `finish_job` finds no lease
    with pytest.raises(leases.LeaseLost):
        leases.call_handler(unclaimed_job)
    assert list(Competition.objects.values_list("slug", flat=True)) == ["emoji"]
