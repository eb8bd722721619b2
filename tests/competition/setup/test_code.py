import pytest

from competition.definitions.source import open_zip
from tests.competition.starter_kits.test_starter_kits import download_kit
from tests.support.archives import build_zip
from tests.support.code import CodeFixture
from tests.support.factories import (
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_phase_api_path,
    run_queued_jobs,
)
from tests.support.sandbox import needs_sandbox
from tests.support.setup_pages import SetupClient

pytestmark = [pytest.mark.django_db, needs_sandbox]
PAGE = "schedule/english/trial/code/"
FIELDS = {"command": "sh run.sh $input $output", "seconds": 5, "columns": ["runtime_seconds"]}


@pytest.fixture(autouse=True)
def code_settings(settings, tmp_path):
    settings.ALLOW_CODE, settings.HOME = True, tmp_path


def test_phase_is_set_up_in_the_browser_and_keeps_its_input_once_used():
    fixture = CompetitionFixture()
    setup_client = SetupClient(fixture.organizer)
    assert "holds the gold" in setup_client.post(PAGE, "code", input=build_upload(build_predictions()), **FIELDS)
    assert "no closing quotation" in setup_client.post(PAGE, "code", **FIELDS | {"command": "sh 'run"}).lower()
    setup_client.upload_file(b"a sample", "schedule/english/trial/", "downloads", "sample.txt")
    sample = fixture.get_phase().downloads.get(file__name="sample.txt")
    assert "cannot be the hidden input" in setup_client.post(
        PAGE, "code", input=build_upload(b"a sample"), sample_input=sample.pk, **FIELDS
    )
    assert "Saved." in setup_client.post(
        PAGE, "code", input=build_upload(b"a\n" * 9, "a.txt"), sample_input=sample.pk, **FIELDS
    )
    assert fixture.get_phase().downloads.get(is_sample_input=True) == sample
    submission = fixture.upload(fixture.captain, build_zip({"run.sh": b'sed s/a/0/ "$1/a.txt" > "$2/labels"'}))
    run_queued_jobs()
    assert submission.results.get().scores["accuracy"] == pytest.approx(4 / 9)
    assert "incomparable" in setup_client.post(PAGE, "code", input=build_upload(b"b\n" * 9), **FIELDS)
    assert "Teams have uploaded programs" in setup_client.post(PAGE, "remove")


def test_api_sets_and_removes_the_code_set_up():
    fixture, path = CompetitionFixture(), f"{get_phase_api_path()}/code"
    assert fixture.organizer.api.post(path, {"input": build_upload(b"text"), "seconds": 9}).status_code == 202
    run_queued_jobs()
    assert fixture.get_phase().code.seconds == 9
    assert fixture.organizer.api.delete(path).status_code == 204
    assert fixture.get_phase().code is None


@pytest.mark.parametrize(
    ("task_type", "gold", "hidden_input"),
    [
        ("classification", b"a\nb\nb\n", b"one\ntwo\nthree\n"),
        (
            "classification",
            b"id,label\nsecret1,a\nsecret2,b\nsecret3,b\n",
            b'id,text\nsecret1,"a, b"\nsecret2,c\nsecret3,d\n',
        ),
        ("regression", b"secret1\t0.5\nsecret2\t0.25\n", b"secret1\tone\nsecret2\ttwo\n"),
        ("qa", b'{"id": "secret1", "answer": "Paris"}\n', b'{"id": "secret1", "question": "Where?"}\n'),
        ("sequence", b"Ann B-PER\nruns O\n\nGo O\n", b"Ann\nruns\n\nGo\n"),
        (
            "sequence",
            b'{"id": "secret1", "tags": ["B-PER", "O"]}\n{"id": "secret2", "tags": ["O"]}\n',
            b'{"id": "secret1", "tokens": ["Ann", "runs"]}\n{"id": "secret2", "tokens": ["Go"]}\n',
        ),
        ("retrieval", b"secret1 0 d1 1\nsecret2 0 d2 1\n", b"secret1\tcats\nsecret2\tdogs\n"),
    ],
)
def test_starter_program_is_scored_and_holds_no_hidden_id(task_type, gold, hidden_input):
    fixture = CodeFixture(subtask={"type": task_type}, files={"parity.txt": gold, "hidden/numbers.txt": hidden_input})
    kit = download_kit(fixture.captain)
    assert b"tallyboard run samples/trial.zip data/sample.zip" in kit["README.txt"]
    assert not any(b"secret" in content for content in open_zip(kit["samples/trial.zip"]).read_all().values())
    submission = fixture.submit_program(content=kit["samples/trial.zip"])
    assert submission.status == "scored", (submission.execution.log, submission.execution.error)
