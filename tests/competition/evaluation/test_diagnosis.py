"""The message on a file that belongs elsewhere, and a subtask's unscored label."""

from tests.support.factories import FUTURE, CompetitionFixture, build_predictions, run_queued_jobs
from tests.support.reports import build_run, create_large_competition, fetch_report


def get_refusal(fixture, content, phase):
    submission = fixture.upload(fixture.captain, content, phase)
    run_queued_jobs()
    submission.refresh_from_db()
    assert submission.status == "invalid"
    return submission.detail


def test_test_text_is_named(db):
    fixture = create_large_competition()
    phase = fixture.get_phase("test")
    phase.test_text = phase.downloads.get().file
    content = phase.test_text.read()
    assert get_refusal(fixture, content, "test").startswith("This file is the download test.text itself.")
    phase.save()
    content = content.replace(b"\n", b"\r\n")
    assert get_refusal(fixture, content, "test").startswith("This file is the test text itself.")


def test_file_for_another_phase_is_named(db):
    detail = get_refusal(create_large_competition(), build_predictions(0), "test")
    assert detail.startswith("This file seems to be for English · Trial")


def test_upcoming_phase_is_not_named(db):
    fixture = create_large_competition(test={"opens": FUTURE}, post={"opens": FUTURE})
    assert get_refusal(fixture, build_run(()), "trial").startswith("The file has 300 predictions")


def test_unscored_label_is_left_out_of_both_splits(db):
    phases = {"test": {"gold": "gold.txt", "private": {"share": 0.5, "seed": 1}}}
    subtask = {"slug": "english", "options": {"unscored_label": "tie"}, "phases": phases}
    fixture = CompetitionFixture(subtasks=[subtask], files={"gold.txt": b"a\nb\ntie\n" * 20})
    submission = fixture.upload(fixture.captain, b"a\nb\nb\n" * 20, "test")
    run_queued_jobs()
    assert [result.scores["accuracy"] for result in submission.results.all()] == [1, 1]
    assert sum(row["items"] for row in fetch_report(fixture.organizer)["tables"]["sizes"]["rows"]) == 40
