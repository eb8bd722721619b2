"""Baseline training and starting kits."""

import io
import shlex
import subprocess
import zipfile
from pathlib import Path

import pytest

from baselines.common.files import encode_lines
from competition.models import BackgroundJob
from competition.starter_kits import workers
from leaderboard.publication.services import publish_results
from scoring import Label, Task, read_gold, read_predictions
from tests.support.factories import FUTURE, GOLD, CompetitionFixture, get_phase_api_path, post_json, run_queued_jobs
from tests.support.live_site import COMMAND, exit_abruptly

pytestmark = pytest.mark.django_db
TEXT_BY_LABEL = {"0": "love you", "1": "so funny", "2": "on fire"}
API_PATH = "/api/v1/competitions/emoji"


def create_fixture_with_texts(text="train.text", test=None, **changes):
    files = {f"{part}.text": encode_lines(TEXT_BY_LABEL[label] for label in gold) for part, gold in GOLD.items()}
    files |= {text: encode_lines([*TEXT_BY_LABEL.values()] * 4), "train.labels": encode_lines([*TEXT_BY_LABEL] * 4)}
    phases = {
        "trial": {"gold": "trial.labels", "test_text": "trial.text"},
        "test": {"gold": "test.labels", "test_text": "test.text", "downloads": ["test.text"]},
    }
    phases["trial"]["downloads"] = [text, "train.labels", "trial.text", "trial.labels"]
    train = {"text": text, "labels": "train.labels"}
    subtask = {"slug": "english", "labels": "labels.txt", "train": train, "phases": phases}
    return CompetitionFixture(files=files, test=test, subtasks=[subtask | changes])


def post_training(fixture, name="majority", phase="trial"):
    return post_json(fixture.organizer, f"{get_phase_api_path(phase)}/baselines", name=name)


def fetch_finished_training(fixture, response):
    run_queued_jobs()
    return fixture.organizer.api.get(f"{API_PATH}/baselines/{response.json()['id']}").json()


def download_kit(user_client):
    user_client.api.get(f"{API_PATH}/subtasks/english/kit")
    run_queued_jobs()
    archive = zipfile.ZipFile(io.BytesIO(user_client.api.get(f"{API_PATH}/subtasks/english/kit").getvalue()))
    return {name.removeprefix("emoji-english-kit/"): archive.read(name) for name in archive.namelist()}


def test_trained_baseline_is_listed_with_full_ranking():
    fixture = create_fixture_with_texts(type="ranking")
    job = fetch_finished_training(fixture, post_training(fixture, "tfidf-logreg"))
    assert (job["status"], job["progress"], job["detail"]) == ("done", 1, "")
    [row] = fixture.get_board(fixture.visitor)["rows"]
    assert (row["team"], row["rank"], row["scores"]["coverage_error"]) == ("tfidf-logreg", None, 1)
    assert "Put the baseline tfidf-logreg" in fixture.competition.audit_entries.first().action


def test_retraining_replaces_baseline_row():
    fixture = create_fixture_with_texts()
    assert post_training(fixture).json()["id"] == post_training(fixture).json()["id"]
    run_queued_jobs()
    assert fetch_finished_training(fixture, post_training(fixture))["status"] == "done"
    assert [row["team"] for row in fixture.get_board(fixture.visitor)["rows"]] == ["majority"]


def test_publishing_during_training_leaves_leaderboard_unchanged():
    fixture = create_fixture_with_texts()
    response = post_training(fixture, phase="test")
    publish_results(fixture.get_viewer(fixture.organizer), fixture.get_phase("test"))
    job = fetch_finished_training(fixture, response)
    assert (job["detail"], fixture.get_board(fixture.visitor, "test")["rows"]) == (workers.PUBLISHED_MESSAGE, [])
    assert fixture.organizer.api.get(f"/api/v1/submissions/{job['submission']}").json()["scores"]


def test_missing_training_data_and_unknown_baseline_are_rejected():
    fixture = CompetitionFixture()
    assert (post_training(fixture).status_code, post_training(fixture, "gpt").status_code) == (409, 400)
    assert "English has no training data" in fixture.organizer.page.get("/competitions/emoji/manage/baselines/").text


def test_mismatched_training_data_is_reported():
    fixture = create_fixture_with_texts()
    fixture.competition.subtasks.update(train_text=fixture.get_phase().test_text)  # as an earlier release allowed
    job = fetch_finished_training(fixture, post_training(fixture))
    assert (job["status"], "9 training texts but 12 labels" in job["detail"]) == ("invalid", True)


def test_crashed_training_is_not_retried(monkeypatch):
    monkeypatch.setattr(workers, "make_submission", exit_abruptly)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))  # the subprocess imports `exit_abruptly` from the tests
    fixture = create_fixture_with_texts()
    assert (
        fetch_finished_training(fixture, post_training(fixture))["detail"],
        BackgroundJob.objects.get().claim_count,
    ) == (
        workers.CRASH_MESSAGE,
        1,
    )


def test_kit_contains_only_released_files():
    fixture = create_fixture_with_texts(test={"opens": FUTURE})
    assert fixture.captain.api.get(f"{API_PATH}/subtasks/english/kit").status_code == 202
    data = {f"data/{part}.{kind}" for part in ("train", "trial") for kind in ("text", "labels")}
    assert download_kit(fixture.captain).keys() == data | {"README.txt", "labels.txt", "samples/trial.txt"}
    assert download_kit(fixture.organizer).keys() >= {"data/test.text", "samples/test.txt"}


def test_readme_commands_quote_special_characters(tmp_path):
    fixture = create_fixture_with_texts(text="it's $(touch x) `a`.txt", title="A\n    touch x", average_over=["0", "1"])
    for name, content in download_kit(fixture.captain).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    commands = [line for line in (tmp_path / "README.txt").read_text().splitlines() if line.startswith("    ")]
    actions = [shlex.split(line)[1] for line in commands]
    assert actions == ["login", "baseline", "score", "check", "submit", "baseline", "check", "submit"]
    script = " &&".join(commands[1:3]).replace("tallyboard", shlex.quote(str(COMMAND)))
    assert "100.00%" in subprocess.check_output(script, shell=True, cwd=tmp_path, text=True)
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize("kind", ["classification", "ranking", "multilabel", "regression"])
@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ("{1}", {}),
        ("t{0}\t{1}", {}),
        ("some text\t{1}\tt{0}", {"id_column": "3", "value_column": "2"}),
    ],
)
def test_sample_is_valid_and_independent_of_gold_values(kind, row, columns):
    task = Task(kind, () if kind == "regression" else (Label("0"), Label("1"), Label("2")), **columns)
    one, other = (
        read_gold(encode_lines(row.format(n, (n * step) % 3) for n in range(9)[::step]), task) for step in (1, -1)
    )
    for metric in one.task_type.metrics:
        sample = one.task_type.write_sample(one.schema, metric)
        assert sample == other.task_type.write_sample(other.schema, metric)
        assert len(read_predictions(sample, one).values) == 9


def test_sample_is_ranked_when_metric_needs_full_rankings():
    fixture = create_fixture_with_texts(type="ranking", primary="coverage_error")
    fixture.upload(fixture.captain, download_kit(fixture.captain)["samples/trial.txt"])
    run_queued_jobs()
    assert fixture.get_board(fixture.visitor)["rows"][0]["rank"] == 1


def test_data_page_links_kit_only_with_download_access():
    fixture = CompetitionFixture()
    pages = [
        user_client.page.get("/competitions/emoji/data/").text for user_client in (fixture.captain, fixture.visitor)
    ]
    assert [page.count("Download the starting kit") for page in pages] == [2, 0]
