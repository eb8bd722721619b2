"""Creating, configuring and opening a competition."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest

from baselines.common.files import encode_lines
from baselines.datasets import TEMPLATES
from competition.definitions.exporter import export_competition
from competition.models import Competition, StoredFile
from competition.setup.services.checklist import build_checklist, list_schedule_warnings
from tests.support.archives import build_zip
from tests.support.factories import LABELS, UserClient, build_competition_files, build_upload, run_queued_jobs
from tests.support.setup_pages import SetupClient, build_datetime_fields

GOLD = encode_lines(["pos", "neg", "neg", "pos", "neutral", "pos"])
PHASE_PATH = "schedule/english/evaluation/"


@pytest.fixture
def organizer(db):
    return UserClient("chair", may_organize=True)


@pytest.fixture
def setup_client(organizer):
    setup_client = SetupClient(organizer, "irony")
    setup_client.post("/new/", "blank", title="Irony")
    return setup_client


def add_phase(setup_client, title, opens, closes=("", ""), **fields):
    dates = build_datetime_fields("opens", *opens) | build_datetime_fields("closes", *closes)
    subtasks = [subtask.pk for subtask in setup_client.competition.subtasks.all()]
    defaults = {"results": "public", "counts": "best", "subtasks": subtasks}
    return setup_client.post("schedule/new/", "rules", title=title, **dates, **defaults | fields)


def test_gold_is_previewed_and_required_to_open_competition(setup_client, client):
    assert "Add a gold file first" in setup_client.post("", "visibility", visibility="public")
    page = setup_client.upload_file(b"id,label\r\na,pos\r\nb,neg\r\nc,pos\r\n")
    assert all(part in page for part in ("<dd>Classification", "<dd>3<", "<dd>Id", "×2"))
    assert not setup_client.competition.subtasks.exists()

    setup_client.confirm_gold(title="English", primary="accuracy", results="blind")
    phase = setup_client.get_phase("english", "evaluation")
    assert (phase.state, phase.results, phase.scoring.items, phase.scoring.primary) == ("open", "blind", 3, "accuracy")
    assert client.get("/competitions/irony/").status_code == 404
    setup_client.post("", "visibility", visibility="unlisted")
    assert client.get("/competitions/irony/").status_code == 200
    assert "Irony" not in client.get("/").text
    setup_client.post("", "visibility", visibility="public")
    assert "Irony" in client.get("/").text


@pytest.mark.parametrize(
    ("gold", "expected_type"), [(b"0.5\n0.25\n0.75\n", "Regression"), (b"1\ta,b\n2\tb\n3\ta,c\n", "Multilabel")]
)
def test_task_type_is_detected(setup_client, gold, expected_type):
    assert f"<dd>{expected_type}" in setup_client.upload_file(gold)


def test_preview_rejects_misspelled_slice_column_and_counts_slices(setup_client):
    setup_client.upload_file(b"id,language,label\nt1,de,a\nt2,de,b\nt3,fr,a\nt4,fr,b\n")
    html = setup_client.post(setup_client.current_path, "reparse", type="classification", slice_columns="langauge")
    assert "has no slice column" in html and "Add the subtask" not in html
    html = setup_client.post(setup_client.current_path, "reparse", type="classification", slice_columns="language")
    assert "<dt>Slices</dt><dd>2</dd>" in html


def test_gold_can_be_reparsed_with_other_options(setup_client):
    assert "could not be read" in setup_client.upload_file(b"id\tlabel\na\t0\na\t1\nb\t2\n")
    page = setup_client.post(
        setup_client.current_path, "reparse", type="ranking", id_column="none", labels=build_upload(LABELS)
    )
    assert "😂" in page
    setup_client.confirm_gold(title="English", primary="coverage_error", results="public")
    task = setup_client.get_phase("english", "evaluation").scoring.task
    assert (task.type, task.id_column, task.labels[2].name) == ("ranking", "none", "fire")


def test_later_gold_adds_new_label(setup_client):
    setup_client.add_subtask("English", GOLD)
    add_phase(setup_client, "Test", ("2098-01-01", "00:00"))
    assert "will get them: mixed" in setup_client.upload_file(encode_lines(["pos", "mixed"]), "schedule/english/test/")
    setup_client.confirm_gold()
    for slug in ("evaluation", "test"):
        assert [label.id for label in setup_client.get_phase("english", slug).scoring.task.labels][-1] == "mixed"


@pytest.mark.parametrize("template", TEMPLATES)
def test_template_creates_draft(organizer, template):
    assert "generated gold is still in" in SetupClient(organizer).post("/new/", "template", template=template)
    run_queued_jobs()
    draft = organizer.user.organized.get()
    assert draft.visibility == "draft"
    assert {(job.status, job.detail) for job in draft.background_jobs.all()} == {("done", "")}  # with audit jobs


def test_zip_creates_draft_or_shows_error(organizer):
    setup_client, bundle = SetupClient(organizer), build_zip(build_competition_files())
    assert "What was imported" in setup_client.upload_file(bundle, "/new/", "zip")
    file_count = StoredFile.objects.count()
    assert "already a competition" in setup_client.upload_file(bundle, "/new/", "zip")
    assert (setup_client.competition.visibility, StoredFile.objects.count()) == ("draft", file_count)


def test_api_imports_and_opens_competition(organizer):
    job = organizer.api.post(
        "/api/v1/drafts", {"file": build_upload(build_zip(build_competition_files())), "slug": "mine"}
    ).json()
    assert job["status"] == "running"
    run_queued_jobs()
    assert organizer.api.get(f"/api/v1/setup-jobs/{job['id']}").json()["competition"] == "mine"

    def patch_settings(path="", **changes):
        return organizer.api.patch(
            f"/api/v1/competitions/mine{path}/settings", changes, content_type="application/json"
        )

    assert patch_settings(visibility="public", max_team_size=3).json()["visibility"] == "public"
    assert patch_settings(titel="Typo").status_code == 422
    assert patch_settings(title="x" * 300, visibility="draft").status_code == 400
    assert Competition.objects.get().visibility == "public"
    phase = "/subtasks/english/phases/test"
    assert patch_settings(phase, closes="2098-01-01T23:59:00-12:00").json()["closes"] == "2098-01-02T11:59:00Z"
    assert [patch_settings(phase, **changes).status_code for changes in ({"opens": None}, {"daily_limit": -1})] == [
        400,
        400,
    ]


def test_phase_dates_use_selected_time_zone(setup_client):
    setup_client.add_subtask("English", GOLD)
    dates = build_datetime_fields("opens", "2098-07-01", "09:00", "Europe/Madrid")
    page = setup_client.change_rules(
        "english", "evaluation", **dates, **build_datetime_fields("closes", "2098-07-14", "23:59", "Etc/GMT+12")
    )
    phase = setup_client.get_phase("english", "evaluation")
    assert phase.opens == datetime(2098, 7, 1, 7, tzinfo=UTC)
    assert phase.closes == datetime(2098, 7, 15, 11, 59, 59, tzinfo=UTC)
    assert 'value="2098-07-14"' in page
    assert 'value="Etc/GMT+12" selected' in page

    for message, closes in {
        "must open before it closes": ("2098-06-01", "12:00"),
        "Give a day and a time": ("2098-08-01", ""),
        "may not exist": ("2099-03-29", "02:30", "Europe/Madrid"),
    }.items():
        assert message in setup_client.change_rules("english", "evaluation", **build_datetime_fields("closes", *closes))


def test_schedule_gaps_and_overlaps_are_reported(setup_client):
    setup_client.add_subtask("English", GOLD)
    setup_client.add_subtask("Spanish", GOLD)
    add_phase(setup_client, "Late", ("2098-02-03", "00:00"), ("2098-03-01", "00:00"))
    assert "Evaluation has no deadline, so it overlaps Late" in setup_client.get("schedule/")
    subtask_ids = [subtask.pk for subtask in setup_client.competition.subtasks.all()]
    setup_client.change_rules(
        "english", "evaluation", subtasks=subtask_ids, **build_datetime_fields("closes", "2097-12-31", "23:59")
    )
    add_phase(setup_client, "Early", ("2098-01-01", "00:00"), ("2098-01-31", "23:59"))
    setup_client.change_rules("spanish", "early", **build_datetime_fields("closes", "2098-02-03", "12:00"))
    assert [warning.replace("\xa0", " ") for warning in list_schedule_warnings(setup_client.competition)] == [
        "English: There is a gap of 2 days between Early and Late.",
        "Spanish: Early and Late overlap by 12 hours.",
    ]
    assert [phase.slug for phase in setup_client.competition.subtasks.last().phases.all()] == [
        "evaluation",
        "early",
        "late",
    ]


def test_secret_gold_download_is_rejected_in_either_upload_order(setup_client):
    setup_client.add_subtask("English", GOLD, results="blind")
    file_count = StoredFile.objects.count()
    for content in (GOLD.replace(b"\n", b"\r\n"), build_zip({"text.txt": b"Hello", "data/answers": GOLD})):
        assert "which is secret" in setup_client.upload_file(content, PHASE_PATH, "downloads")
    assert StoredFile.objects.count() == file_count

    spanish = encode_lines(["sí", "no", "no"])  # no subtask can read it as a gold yet
    assert "Saved" in setup_client.upload_file(build_zip({"es.txt": spanish}), PHASE_PATH, "downloads")
    assert "which is secret" in setup_client.add_subtask("Spanish", spanish)
    assert not setup_client.competition.subtasks.filter(slug="spanish").exists()


def test_phase_cannot_become_blind_while_gold_is_a_download(setup_client):
    setup_client.add_subtask("English", GOLD)
    assert "Holds this phase's gold" in setup_client.upload_file(GOLD, PHASE_PATH, "downloads")
    assert "which is secret" in setup_client.change_rules("english", "evaluation", results="blind")
    setup_client.upload_file(b"Only text now.", PHASE_PATH, "downloads")  # replaces the same filename
    assert "Saved" in setup_client.change_rules("english", "evaluation", results="blind")


def test_checklist_tracks_completed_steps(setup_client):
    def list_pending_steps():
        return [step.key for step in build_checklist(setup_client.competition, audits=[]) if not step.done]

    assert list_pending_steps() == ["gold", "schedule", "downloads", "pages", "terms", "trial"]
    setup_client.add_subtask("English", GOLD)
    setup_client.upload_file(b"Some text", PHASE_PATH, "downloads")
    setup_client.post("pages/new/", title="Overview", body="Find the irony.")
    setup_client.post("pages/terms/", body="Play fair.")
    assert list_pending_steps() == ["trial"]
    setup_client.post(
        "/competitions/irony/submit/", phase=setup_client.get_phase("english", "evaluation").pk, file=build_upload(GOLD)
    )
    assert list_pending_steps() == []


def test_audit_detects_label_leakage_and_runs_once(setup_client):
    labels = ["heart", "fire", "joy", "sun"] * 100
    setup_client.add_subtask("English", encode_lines(labels))
    texts = [f"post {row} here" + "\ufe0f" * (label == "heart") for row, label in enumerate(labels)]
    setup_client.upload_file(encode_lines(texts), PHASE_PATH, "text")
    assert "Checking" in setup_client.get()
    run_queued_jobs()
    job_count = setup_client.competition.background_jobs.count()
    assert "U+FE0F" in setup_client.get()
    assert setup_client.competition.background_jobs.count() == job_count


def test_configured_competition_survives_export_and_import(setup_client, organizer):
    setup_client.add_subtask("English", GOLD, results="own")
    setup_client.post(
        "details/", "save", title="Irony ❤", summary="Or not.", slug="irony", logo=build_upload(b"<svg/>", "l.svg")
    )
    setup_client.post("pages/new/", title="Overview", body="One\r\n\r\ntwo")
    setup_client.post("pages/terms/", body="Play fair.")
    setup_client.post("registration/", "save", registration="approval", max_team_size=4)
    question = {"form-0-text": "Kind?", "form-0-choices": "Neural\r\nOther", "form-0-required": "on"}
    setup_client.post("registration/", "questions", **question, **{"form-TOTAL_FORMS": 1, "form-INITIAL_FORMS": 0})
    add_phase(
        setup_client, "Trial", ("2020-01-01", "00:00"), ("2020-02-01", "23:59", "Etc/GMT+12"), daily_limit=0, carry="on"
    )
    setup_client.post("schedule/english/trial/", "same_gold", object_id="evaluation")
    setup_client.confirm_gold()
    setup_client.add_subtask("Español", encode_lines([0.5, 0.25, 1]), primary="mae", phases=["trial"])
    setup_client.change_scoring("english", average_over=["pos", "neg"], label_list="pos\t👍\tgood\nneg\nneutral\t\tmeh")
    setup_client.post("subtasks/english/", "names", title="English", language="en", file="en.txt")
    setup_client.post("subtasks/english/", "training", text=build_upload(b"a\nb\n"), labels=build_upload(b"pos\nneg\n"))
    setup_client.upload_file(b"text", PHASE_PATH, "downloads")
    setup_client.upload_file(encode_lines("abcdef"), PHASE_PATH, "text")

    exported = organizer.page.get("/competitions/irony/manage/exports/competition.zip").getvalue()
    setup_client.post("/new/", "zip", file=build_upload(exported), slug="again")

    def read_export(slug):
        files = export_competition(Competition.objects.get(slug=slug))
        files["tallyboard.yaml"] = files["tallyboard.yaml"].replace(f"slug: {slug}".encode(), b"")
        return {name: file if isinstance(file, bytes) else file.read() for name, file in files.items()}

    assert read_export("again") == read_export("irony")
    definition = read_export("again")["tallyboard.yaml"].decode()
    expected = ("logo:", "Neural", "average_over", "train:", "test_text", "daily: 0", "primary: mae", "file: en.txt")
    assert [part for part in expected if part not in definition] == []
    for slug in ("english", "espanol"):
        original, copy = (
            Competition.objects.get(slug=competition_slug).subtasks.get(slug=slug)
            for competition_slug in ("irony", "again")
        )
        assert original.task == copy.task


def test_draft_with_trial_runs_can_be_deleted(setup_client):
    setup_client.add_subtask("English", GOLD)
    setup_client.post(
        "/competitions/irony/submit/", phase=setup_client.get_phase("english", "evaluation").pk, file=build_upload(GOLD)
    )
    assert "Irony is deleted" in setup_client.post("details/", "delete")
    assert not Competition.objects.exists()


def test_setup_pages_do_not_import_numpy():
    code = "import django, sys; django.setup(); import competition.setup.urls, competition.setup.api; "
    assert subprocess.run([sys.executable, "-c", code + "sys.exit('numpy' in sys.modules)"]).returncode == 0
