import io
import os
import signal
import sys
import time
import zipfile
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner
from django.core.files.base import ContentFile
from django.utils import timezone

from competition.definitions.exporter import export_competition
from competition.definitions.source import open_zip
from competition.evaluation import directories, execution
from competition.evaluation.versions import propose_correction
from competition.models import CodeSetup, Entry, Execution, StoredFile, Submission, build_zip_response
from competition.setup.services.phases import delete_unused_phase
from competition.submissions.services import count_remaining_attempts
from leaderboard.corrections.services import apply_correction
from leaderboard.decisions.services import copy_submission
from leaderboard.exports.services import build_archive_files
from scoring.errors import UserError
from tallyboard.cli.programs import run_program
from tests.support.archives import build_zip
from tests.support.code import CORRECT_SOURCE, NUMBERS, CodeFixture, build_program
from tests.support.factories import (
    build_upload,
    get_board_path,
    get_phase_api_path,
    import_competition,
    post_json,
    run_queued_jobs,
)
from tests.support.sandbox import needs_sandbox

pytestmark = [pytest.mark.django_db, needs_sandbox]
LIMITED = {"limit": {"total": 5}}
SECRET = str(NUMBERS[0])


@pytest.fixture(autouse=True)
def code_settings(settings, tmp_path):
    settings.ALLOW_CODE, settings.HOME = True, tmp_path


def count_used_attempts(fixture):
    return 5 - count_remaining_attempts(Entry.objects.get(), timezone.now()).total


def collect_team_responses(fixture, submission):
    page_paths = [f"/submissions/{submission.pk}/{suffix}" for suffix in ("", "analysis/", "output/", "report/")]
    api_paths = [f"/api/v1/submissions/{submission.pk}{suffix}" for suffix in ("", "/analysis", "/output")]
    responses = [
        *map(fixture.captain.page.get, [*page_paths, "/competitions/emoji/submit/"]),
        *map(fixture.captain.api.get, api_paths),
    ]
    return b"".join(response.getvalue() for response in responses).decode()


def test_program_in_a_directory_is_scored_with_its_resources():
    fixture = CodeFixture(columns=["peak_memory_bytes"])
    submission = fixture.submit_program(content=build_program("memory = b'x' * 100 * 2**20\n" + CORRECT_SOURCE, "src/"))
    scores = submission.results.get().scores
    assert scores["accuracy"] == 1
    assert 100 * 2**20 < scores["peak_memory_bytes"] < 150 * 2**20
    assert 0 < scores["runtime_seconds"] < 30
    html = fixture.visitor.page.get(get_board_path()).text
    assert ("Peak memory (MB)" in html, "Run time" in html) == (True, False)


def test_program_is_confined():
    checks = """
import ctypes, errno, socket
names = sorted(path.name for path in pathlib.Path("/app").rglob("*.*") if ".python" not in path.parts)
assert names == ["numbers.txt", "predict.py"]
assert not any(os.access(path, os.W_OK) for path in (".", "predict.py", input_directory))
assert [name for _, name in socket.if_nameindex()] == ["lo"]
assert ctypes.CDLL(None, use_errno=True).unshare(0) == -1 and ctypes.get_errno() == errno.ENOSYS
"""
    submission = CodeFixture().submit_program(checks + CORRECT_SOURCE)
    assert submission.status == "scored", submission.execution.log


@pytest.mark.parametrize(
    ("source", "expected_detail"),
    [
        ("print(numbers); raise ValueError(numbers)", "stopped with an error"),
        ("write_labels(numbers)", "not a valid predictions file"),
        ("for number in numbers: (output_directory / str(number)).write_text('odd')", "wrote several files"),
        ("import subprocess; [subprocess.Popen(['sleep', '9']) for _ in range(50)]", "more than 10 processes"),
        ("(output_directory / str(numbers[0])).symlink_to(input_directory / 'numbers.txt')", "link or a special file"),
        (CORRECT_SOURCE + "os.mkfifo(output_directory / 'pipe')", "link or a special file"),
        ("print(numbers)", "wrote no predictions"),
        ("memory = bytearray(2**30)", "more than 200 MB of memory"),
        ("print(str(numbers) * 10_000)", "wrote more than 1 MB"),
    ],
)
def test_failure_uses_an_attempt_and_reveals_only_its_kind(settings, source, expected_detail):
    settings.CODE_LIMITS = {"memory_bytes": 200 * 2**20, "output_bytes": 2**20, "processes": 10}
    fixture = CodeFixture(rules=LIMITED)
    submission = fixture.submit_program(source)
    assert (submission.status, count_used_attempts(fixture)) == ("invalid", 1)
    assert expected_detail in submission.detail
    assert SECRET not in collect_team_responses(fixture, submission)


def test_only_organizers_see_the_log_notes_and_output():
    fixture = CodeFixture()
    source = "print(numbers[0]); write_labels([f'Run on {numbers[0]}', '', *(['even', 'odd'][n % 2] for n in numbers)])"
    submission = fixture.submit_program(source)
    post_json(fixture.organizer, f"{get_phase_api_path()}/publish")
    assert submission.status == "scored"
    assert SECRET not in collect_team_responses(fixture, submission)
    assert SECRET in fixture.organizer.page.get(submission.get_absolute_url()).text
    assert SECRET.encode() in fixture.organizer.api.get(f"/api/v1/submissions/{submission.pk}/output").getvalue()


def test_analysis_of_generated_text_is_hidden_even_if_the_gold_is_released():
    fixture = CodeFixture(subtask={"type": "generation"}, rules={"downloads": ["parity.txt"]})
    submission = fixture.submit_program("write_labels(numbers)")
    for user_client in (fixture.organizer, fixture.captain):
        user_client.api.get(f"/api/v1/submissions/{submission.pk}/analysis")
    run_queued_jobs()
    assert SECRET in fixture.organizer.api.get(f"/api/v1/submissions/{submission.pk}/analysis").text
    assert SECRET not in collect_team_responses(fixture, submission)


@pytest.mark.parametrize(
    ("content", "expected_detail"),
    [
        (b"odd\n" * len(NUMBERS), "Upload a zip with your program"),
        (build_zip({"main.py": b"", "model.bin": b""}), "has no predict.py at its top. It holds 'main.py'"),
        (build_zip({"predict.py": b"", "../escaped": b""}), "leaves the zip"),
        (build_zip({"predict.py": b"", "predict.py/a": b""}), "a file and a directory of one name"),
        (build_zip({"predict.py": bytes(2**21)}), "unpacks to more than 1 MB"),
    ],
)
def test_upload_that_cannot_start_uses_no_attempt(settings, content, expected_detail):
    settings.CODE_LIMITS = {"program_bytes": 2**20}
    fixture = CodeFixture(rules=LIMITED)
    assert expected_detail in fixture.submit_program(content=content).detail
    assert count_used_attempts(fixture) == 0


def test_missing_device_is_our_failure(settings):
    settings.ENVIRONMENT_OPTIONS = {"gpu": {"path": sys.prefix, "devices": ["/dev/absent"], "queue": "code-lab"}}
    fixture = CodeFixture(rules=LIMITED, environment="gpu")
    submission = fixture.submit_program()
    assert (submission.status, submission.queue, count_used_attempts(fixture)) == ("failed", "code-lab", 0)


def test_corrected_gold_needs_no_second_run(monkeypatch):
    fixture = CodeFixture(rules=LIMITED)
    program, predictions = fixture.submit_program(), fixture.submit_program(content=b"even\n" * len(NUMBERS))
    monkeypatch.delattr(execution, "run_participant_program")
    gold = StoredFile.store_file(ContentFile(b"even\n" * (len(NUMBERS) - 1) + b"odd\n", name="gold.txt"))
    correction = propose_correction(fixture.get_viewer(fixture.organizer), fixture.get_phase(), gold=gold)
    run_queued_jobs()
    correction.refresh_from_db()
    apply_correction(correction)
    (row,) = fixture.get_board(fixture.visitor)["rows"]
    assert (row["run"], row["scores"]["accuracy"] < 1, "runtime_seconds" in row["scores"]) == (program.pk, True, True)
    assert Submission.objects.get(pk=predictions.pk).status == "invalid"


def test_team_sees_its_position_and_cancels_for_free_before_the_start():
    fixture = CodeFixture(rules=LIMITED)
    fixture.upload(fixture.organizer, build_program())
    path = f"/api/v1/submissions/{fixture.upload(fixture.captain, build_program()).pk}"
    assert fixture.captain.api.get(path).json()["queue_position"] == 2
    assert "Position 2 in the queue" in fixture.captain.page.get("/competitions/emoji/submit/").text
    assert [
        post_json(client, f"{path}/cancel").status_code for client in (fixture.rival, fixture.captain, fixture.captain)
    ] == [404, 200, 409]
    run_queued_jobs()
    assert (fixture.captain.api.get(path).json()["status"], count_used_attempts(fixture)) == ("invalid", 0)


def test_cancelling_a_running_program_stops_it_and_uses_an_attempt(monkeypatch):
    fixture, run_participant_program = CodeFixture(rules=LIMITED), execution.run_participant_program

    def cancel_and_run(*arguments, **options):
        post_json(fixture.captain, f"/api/v1/submissions/{Submission.objects.get().pk}/cancel")
        return run_participant_program(*arguments, **options)

    monkeypatch.setattr(execution, "run_participant_program", cancel_and_run)
    submission = fixture.submit_program("print('started'); time.sleep(60)")
    assert (submission.reason, submission.execution.log, count_used_attempts(fixture)) == ("cancelled", "", 1)


def test_run_that_the_host_terminates_is_repeated_and_uses_one_attempt(monkeypatch):
    fixture, run_participant_program = CodeFixture(rules=LIMITED), execution.run_participant_program

    def terminate_launcher(log_file):
        for child in psutil.Process().children():
            if "-ISc" in child.cmdline():
                child.send_signal(signal.SIGTERM)

    with monkeypatch.context() as patch:
        patch.setattr(
            execution,
            "run_participant_program",
            lambda run, **options: run_participant_program(run, **options | {"on_poll": terminate_launcher}),
        )
        assert fixture.submit_program("time.sleep(0.3)\n" + CORRECT_SOURCE).status == "running"
    Submission.objects.update(status="queued")  # as the sweep does
    run_queued_jobs()
    assert (Submission.objects.get().status, count_used_attempts(fixture)) == ("scored", 1)


def test_memory_that_forked_processes_share_counts_once(settings):
    settings.CODE_LIMITS = {"memory_bytes": 200 * 2**20}
    source = "model = b'x' * 80 * 2**20\nis_parent = all([os.fork(), os.fork()])\ntime.sleep(0.3)\nif is_parent: "
    submission = CodeFixture().submit_program(source + CORRECT_SOURCE)
    assert 80 * 2**20 < submission.results.get().scores["peak_memory_bytes"] < 130 * 2**20


def test_program_that_an_organizer_uploads_for_a_team_is_executed():
    fixture = CodeFixture()
    path = f"{get_phase_api_path()}/teams/{fixture.otters.pk}/submissions"
    fixture.organizer.api.post(path, {"file": build_upload(build_program(), "program.zip"), "reason": "An outage."})
    run_queued_jobs()
    assert Submission.objects.get().results.get().scores["accuracy"] == 1


def test_program_carried_into_a_phase_without_code_is_invalid():
    fixture = CodeFixture()
    original, phase = fixture.submit_program(), fixture.get_phase()
    assert copy_submission(original, phase).queue == "code"
    phase.code = None
    copy = copy_submission(original, phase)
    assert (copy.status, copy.is_program, "runs no code" in copy.detail) == ("invalid", True, True)


def test_archive_has_the_program_and_its_predictions():
    fixture = CodeFixture()
    submission = fixture.submit_program(CORRECT_SOURCE + "(output_directory / 'done.txt').touch()")
    files, run_name = build_archive_files(fixture.competition), f"{submission.pk}-otters"
    assert files[f"results/english/trial/programs/{run_name}/program.zip"] == submission.file
    assert len(files[f"results/english/trial/predictions/{run_name}/predictions"].read().split()) == len(NUMBERS)


def test_deleting_a_phase_deletes_its_code_setup():
    fixture = CodeFixture()
    fixture.upload(fixture.organizer, build_program())
    run_queued_jobs()
    delete_unused_phase(fixture.get_phase())
    assert not (CodeSetup.objects.exists() or Execution.objects.exists())


def test_check_rejects_several_output_files():
    fixture, program = CodeFixture(), build_program(CORRECT_SOURCE + "(output_directory / 'a.txt').write_text('a')")
    response = fixture.captain.api.post(f"{get_phase_api_path()}/checks", {"file": build_upload(program, "p.zip")})
    run_queued_jobs()
    assert "wrote several files" in fixture.captain.api.get(f"/api/v1/checks/{response.json()['id']}").json()["detail"]


def test_check_runs_on_the_sample_and_shows_the_log():
    fixture, path = CodeFixture(rules=LIMITED), f"{get_phase_api_path()}/checks"
    check_ids = [
        fixture.captain.api.post(path, {"file": build_upload(build_program(source), "program.zip")}).json()["id"]
        for source in ("time.sleep(60)", "print('<b>', numbers)\n" + CORRECT_SOURCE)
    ]
    run_queued_jobs()
    replaced, check = (fixture.captain.api.get(f"/api/v1/checks/{pk}").json() for pk in check_ids)
    assert (replaced["status"], check["status"], check["log"]) == ("invalid", "done", "<b> [1, 2, 3]\n")
    assert "'predictions.txt' (3 lines)" in check["notes"][0]
    assert "&lt;b&gt; [1, 2, 3]" in fixture.captain.page.get(f"/checks/{check['id']}/").text
    assert not (Submission.objects.exists() or Execution.objects.exists())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input": "parity.txt"}, "holds the gold"),
        ({"input": "./"}, "holds the gold"),
        ({"sample_input": "./hidden"}, "cannot be the hidden input"),
        ({"sample_input": "parity.txt", "rules": {"results": "blind"}}, "which is secret"),
        ({"input": "broken.zip", "files": {"broken.zip": b"PK"}}, "broken.zip: The zip is damaged"),
        ({"environment": "gpu"}, "reserved the environment gpu"),
    ],
)
def test_unsafe_definition_is_refused(settings, options, message):
    settings.ENVIRONMENT_OPTIONS = {"gpu": {"path": sys.prefix, "competitions": ["other"]}}
    with pytest.raises(UserError, match=message):
        CodeFixture(**options)


def test_code_is_refused_unless_the_operator_allows_it(settings):
    fixture = CodeFixture()
    settings.ALLOW_CODE = False
    with pytest.raises(UserError, match="TALLYBOARD_ALLOW_CODE"):
        fixture.submit_program()


def test_only_a_team_may_send_a_body_above_the_usual_limit(settings):
    fixture, content = CodeFixture(), build_zip({"predict.py": b"", "weights.bin": os.urandom(2**21)})
    settings.FILE_LIMITS = type(settings.FILE_LIMITS)(upload_bytes=1000)
    statuses = [
        user_client.api.post(f"{get_phase_api_path()}/submissions", {"file": build_upload(content)}).status_code
        for user_client in (fixture.captain, fixture.stranger, fixture.visitor)
    ]
    assert statuses == [202, 413, 413]


def test_export_keeps_the_code_set_up():
    fixture = CodeFixture(columns=["runtime_seconds"], command="python3 predict.py $input $output")
    content = build_zip_response("export", export_competition(fixture.competition)).getvalue()
    original, phase = (
        fixture.get_phase(),
        import_competition(open_zip(content), owner=fixture.organizer.user, slug="copy").subtasks.get().phases.get(),
    )
    for field in ("command", "seconds", "columns"):
        assert getattr(phase.code, field) == getattr(original.code, field)
    assert zipfile.ZipFile(io.BytesIO(phase.code.input.read())).namelist() == ["numbers.txt"]
    assert phase.downloads.get().is_sample_input


def test_submit_page_lists_the_python_and_packages():
    fixture = CodeFixture()
    execution.record_environments("code")
    html = fixture.captain.page.get("/competitions/emoji/submit/").text
    assert f"Python {sys.version.split()[0]}" in html
    assert "scikit-learn " in html


def test_only_old_unlocked_directories_are_deleted():
    root, ages = (
        directories.get_root_directory(),
        {"temporary-a": 60, "temporary-b": 60, "input-1": 60, "input-2": 10**6},
    )
    for name, age in ages.items():
        (root / name).mkdir()
        os.utime(root / name, (time.time() - age,) * 2)
    with directories.lock_directory(root / "temporary-b"):
        directories.delete_unused_directories()
    assert sorted(path.name for path in root.iterdir() if path.is_dir()) == ["input-1", "temporary-b"]


def test_run_command_writes_the_predictions(tmp_path):
    (tmp_path / "program.zip").write_bytes(build_program("print('loaded')\n" + CORRECT_SOURCE))
    (tmp_path / "numbers.txt").write_text("1 2")
    arguments = [tmp_path / "program.zip", tmp_path / "numbers.txt", "--output", tmp_path / "output"]
    assert "loaded" in CliRunner().invoke(run_program, list(map(str, arguments))).stderr
    assert (tmp_path / "output/predictions.txt").read_text() == "odd\neven"


def test_device_of_the_environment_is_passed_through(settings):
    devices = [path for path in ("/dev/fuse", "/dev/kmsg", "/dev/net/tun") if Path(path).exists()]
    if not devices:
        pytest.skip("This machine has only the devices that every sandbox has.")
    settings.ENVIRONMENT_OPTIONS = {"lab": {"path": sys.prefix, "devices": devices[:1]}}
    source = f"assert [path for path in {devices} if os.path.exists(path)] == {devices[:1]}\n{CORRECT_SOURCE}"
    assert CodeFixture(environment="lab").submit_program(source).status == "scored"
