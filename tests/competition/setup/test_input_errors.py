"""Stale forms, repeated submits and wrong files."""

import re

import pytest
from django.core.files.storage import default_storage

from baselines.common.files import encode_lines
from competition.models import BackgroundJob, Competition, Status, StoredFile
from competition.setup.services.checklist import build_checklist
from competition.setup.services.jobs import schedule_file_cleanup, start_cleanup_once
from tests.support.factories import GOLD, build_upload, run_queued_jobs
from tests.support.setup_pages import SetupClient

GOLD_WITH_IDS = encode_lines(f"{row}\t{label}" for row, label in enumerate(GOLD["test"]))


@pytest.fixture
def setup_client(fixture):
    return SetupClient(fixture.organizer)


def extract_state_digest(page, form_index=0):
    return re.findall(r'name="state_digest" value="(\w+)"', page)[form_index]


def test_stale_form_cannot_revert_blind_phase_to_public(fixture, setup_client):
    digest = extract_state_digest(setup_client.get("schedule/english/post/"))
    for _ in range(2):
        assert "Saved" in setup_client.change_rules("english", "post", results="blind", state_digest=digest)
    page = setup_client.change_rules("english", "post", results="public", state_digest=digest)
    assert "would replace: Results" in page
    assert fixture.get_phase("post").results == "blind"
    assert "Saved" in setup_client.change_rules(
        "english", "post", results="public", state_digest=extract_state_digest(page)
    )


@pytest.mark.parametrize(
    ("path", "form_index", "action", "field", "other_fields"),
    [
        ("pages/{page}/", 0, "", "body", {"title": "Overview"}),
        ("pages/terms/", 0, "", "body", {}),
        ("details/", 0, "save", "title", {"slug": "emoji"}),
        ("registration/", 0, "save", "max_team_size", {"registration": "open"}),
        ("registration/", 1, "questions", "form-0-text", {"form-TOTAL_FORMS": 1, "form-INITIAL_FORMS": 0}),
        ("subtasks/english/", 1, "names", "title", {}),
    ],
)
def test_stale_form_shows_error_and_keeps_input(setup_client, path, form_index, action, field, other_fields):
    path = path.format(page=setup_client.competition.pages.get().pk)
    digest = extract_state_digest(setup_client.get(path), form_index)
    assert "Saved" in setup_client.post(path, action, state_digest=digest, **other_fields, **{field: "123"})
    page = setup_client.post(path, action, state_digest=digest, **other_fields, **{field: "987"})
    assert "changed while your page was open" in page
    assert re.search(r'value="987"|\n987</textarea>', page)


def test_stale_scoring_form_cannot_revert_metric(fixture, setup_client):
    digest = extract_state_digest(setup_client.get("subtasks/english/"))
    setup_client.change_scoring("english", primary="accuracy", state_digest=digest)
    assert "would replace: Rank teams by." in setup_client.change_scoring(
        "english", primary="macro_f1", state_digest=digest
    )


def test_preview_of_confirmed_gold_lists_phases_using_it(setup_client):
    assert "Nothing has changed yet" in setup_client.upload_file(b"a\nb\nb\n")
    preview_path = setup_client.current_path
    setup_client.confirm_gold(title="French", primary="accuracy", phases=["test"])
    assert "already the gold of French · Test" in setup_client.get(preview_path)


def test_text_uploaded_as_gold_shows_warning(setup_client):
    assert "Are these the texts" in setup_client.upload_file(encode_lines(f"word{row}" for row in range(30)))
    assert "The wrong file?" in setup_client.upload_file(b"id\tlabel\na\t0\na\t1\n")


def test_gold_is_rejected_as_label_list(fixture, setup_client):
    setup_client.upload_file(GOLD_WITH_IDS)
    preview_path = setup_client.current_path
    assert "list of labels is public" in setup_client.post(
        preview_path, "reparse", type="classification", labels=build_upload(GOLD_WITH_IDS)
    )
    setup_client.post(preview_path, "confirm", title="French", primary="accuracy", phases=["test"])
    for slug in ("french", "english"):
        assert "list of labels is public" in setup_client.change_scoring(slug, labels_file=build_upload(GOLD_WITH_IDS))
        assert "list of labels is public" in setup_client.change_scoring(
            slug, label_list=GOLD_WITH_IDS.decode().replace("\n", "\r\n")
        )
        assert len(fixture.get_phase("test", slug).subtask.task.labels) == 3


def test_checklist_warns_when_last_gold_is_a_download(fixture, setup_client):
    def get_detail():
        return next(
            step.detail for step in build_checklist(setup_client.competition, audits=[]) if step.key == "downloads"
        )

    assert "copy the answers" not in get_detail()
    for phase in ("post", "test"):
        setup_client.post(f"schedule/english/{phase}/", "delete")
    assert "gold of English · Trial, so teams can copy the answers" in get_detail()


def test_removing_download_is_idempotent(fixture, setup_client):
    pk = fixture.get_phase().downloads.get().pk
    for download_id in (pk, pk, "9" * 5000):
        assert "Saved" in setup_client.post("schedule/english/trial/", "remove_download", object_id=download_id)
    assert not fixture.get_phase().downloads.exists()


def test_home_page_counts_only_admitted_teams(fixture):
    Competition.objects.update(registration="approval")
    fixture.add_team("Moles")
    assert "2 teams" in fixture.visitor.page.get("/").text


def test_cleanup_deletes_only_old_orphaned_files(fixture, setup_client):
    def run_file_cleanup():
        start_cleanup_once.cache_clear()
        schedule_file_cleanup()
        run_queued_jobs()

    fixture.submit_run(fixture.captain)
    used = set(StoredFile.objects.all())
    setup_client.upload_file(GOLD_WITH_IDS, name="abandoned.txt")
    preview_path, key = setup_client.current_path, StoredFile.objects.get(name="abandoned.txt").content.name
    run_file_cleanup()
    BackgroundJob.objects.update(received_at="2020-01-01T00:00Z")
    setup_client.upload_file(GOLD_WITH_IDS, name="fresh.txt")
    running_job = BackgroundJob.objects.create(status=Status.RUNNING, received_at="2020-01-01T12:00Z")
    run_file_cleanup()
    assert default_storage.exists(key)

    running_job.delete()
    run_file_cleanup()
    assert not default_storage.exists(key)
    assert set(StoredFile.objects.exclude(name="fresh.txt")) == used
    assert all(file.read() for file in [*used, StoredFile.objects.get(name="fresh.txt")])
    assert "Drop the file again" in setup_client.get(preview_path)


@pytest.mark.parametrize("text", ["\ud800", "\0"])
def test_unstorable_text_returns_422(fixture, text):
    api, path, content_type = fixture.organizer.api, "/api/v1/competitions/emoji", "application/json"
    assert api.patch(f"{path}/settings", {"terms": text}, content_type).status_code == 422
    assert api.put(f"{path}/pages", {"title": "Data", "body": text}, content_type).status_code == 422
    assert api.put(f"{path}/pages", {"title": " ", "body": ""}, content_type).status_code == 422


@pytest.mark.parametrize(
    "row", ["post {n}\t{label}", "same post\t{label}", "{n},hi,{label}", "{label}\tpost {n}", "{n}\t{label}\tpost {n}"]
)
def test_labelled_test_text_is_rejected_as_download(setup_client, row):
    labelled = encode_lines(row.format(n=99 - index, label=label) for index, label in enumerate(GOLD["test"]))
    assert "which is secret" in setup_client.upload_file(labelled, "schedule/english/trial/", "downloads")
