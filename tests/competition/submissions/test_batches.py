from datetime import UTC, datetime

import pytest

from competition.jobs import dispatch
from competition.models import Phase, StoredFile, Submission, UploadBatch
from competition.submissions import batches
from scoring.readers.routing import route_paths
from tests.support.archives import build_zip
from tests.support.factories import build_predictions, build_upload, get_phase_api_path, run_queued_jobs
from tests.support.tracks import TrackFixture, build_track_zip, get_track_api_path

ALL_TRACKS_PATH = "/api/v1/competitions/emoji/phases/trial"
SUBMIT_PATH = "/competitions/emoji/submit/"
EXPECTED_PATHS = {
    "a-de": "track_a/pred_de.csv",
    "a-fr": "track_a/pred_fr.csv",
    "b-de": "track_b/pred_de.csv",
    "c-de": "c/de",
}


@pytest.fixture
def fixture(db):
    return TrackFixture(trial={"limit": {"total": 2}})


def post_zip(fixture, content, path=None, query="", kind="submissions", **options):
    url = f"{path or get_track_api_path()}/{kind}{query}"
    return fixture.captain.api.post(url, {"file": build_upload(content, "upload.zip")}, **options)


def post_form(fixture, content, name="upload.zip", **fields):
    data = {"phase": fixture.get_phase("trial", "a-afr").pk, "file": build_upload(content, name)} | fields
    return fixture.captain.page.post(SUBMIT_PATH, data, headers={"HX-Request": "true"})


def list_accuracies():
    run_queued_jobs()
    return dict(Submission.objects.values_list("phase__subtask__slug", "results__scores__accuracy"))


@pytest.mark.parametrize(
    ("path", "preferred", "expected"),
    [
        ("track_b/pred_de.csv", ["a-de"], "b-de"),
        ("My run/Track_A/PRED_de.csv", [], "a-de"),
        ("pred_fr.csv", [], "a-fr"),
        ("pred_de.csv", ["b-de"], "b-de"),
        ("c/de.jsonl", [], "c-de"),
        ("pred_de.csv", [], None),
        ("pred_fr.csv", ["b-de"], None),
        ("track_b/pred_fr.csv", [], None),
        ("subtrack_a/pred_de.csv", [], None),
    ],
)
def test_path_is_routed_only_to_an_unambiguous_subtask(path, preferred, expected):
    routing = route_paths([path], EXPECTED_PATHS, preferred)
    assert (routing.subtasks.get(path), path in routing.errors) == (expected, expected is None)


def test_two_files_for_one_subtask_are_both_skipped():
    routing = route_paths(["old/track_a/pred_de.csv", "new/track_a/pred_de.csv", "pred_fr.csv"], EXPECTED_PATHS)
    assert (routing.subtasks, len(routing.errors)) == ({"pred_fr.csv": "a-fr"}, 2)


def test_zip_reaches_every_track_and_reports_skipped_files(fixture):
    content = build_track_zip({"a-deu": 0, "b-deu": 3}, files={"track_b/pred_afr.txt": b"0\n"})
    body = post_zip(fixture, content, ALL_TRACKS_PATH).json()
    assert body["skipped"] == [{"file": "track_b/pred_afr.txt", "detail": "Its path matches no subtask."}]
    assert list_accuracies() == {"a-deu": 1, "b-deu": pytest.approx(6 / 9)}
    (skipped,) = post_zip(fixture, build_track_zip({"a-eng": 0, "b-eng": 0})).json()["skipped"]
    assert skipped["detail"] == "It is for Track B: English, and this upload is for Track A."


def test_closed_exhausted_and_invalid_languages_do_not_affect_the_others(fixture):
    Phase.objects.filter(subtask__slug="a-afr").update(closes=datetime(2021, 1, 1, tzinfo=UTC))
    Phase.objects.filter(subtask__slug="a-deu").update(total_limit=0)
    content = build_track_zip({"a-afr": 0, "a-deu": 0, "a-eng": 0}, files={"track_b/pred_eng.txt": b"0\n"})
    preview = post_zip(fixture, content, ALL_TRACKS_PATH, "?preview=true")
    assert (preview.status_code, Submission.objects.count()) == (200, 0)
    body = post_zip(fixture, content, ALL_TRACKS_PATH).json()
    assert body["skipped"] == preview.json()["skipped"]
    closed, exhausted = (item["detail"] for item in body["skipped"])
    assert "closed on" in closed
    assert "no attempts left" in exhausted
    assert list_accuracies() == {"a-eng": 1, "b-eng": None}
    html = fixture.captain.page.get(SUBMIT_PATH).text
    assert all(text in html for text in ("1 scored", "1 invalid", "2 skipped", "track_a/pred_afr.txt", "100.00"))
    assert "upload.zip" not in fixture.rival.page.get(f"{SUBMIT_PATH}?batch={UploadBatch.objects.get().pk}").text


@pytest.mark.parametrize(("error_counts", "status"), [({"a-xyz": 0}, 400), ({"a-deu": 0, "a-xyz": 0}, 429)])
def test_upload_without_an_accepted_file_stores_nothing(fixture, error_counts, status):
    Phase.objects.update(total_limit=0)
    file_count = StoredFile.objects.count()
    response = post_zip(fixture, build_track_zip(error_counts))
    assert response.status_code == status
    assert "track_a/pred_xyz.txt: Its path matches no subtask." in response.json()["detail"]
    assert (StoredFile.objects.count(), UploadBatch.objects.count()) == (file_count, 0)


def test_retry_returns_the_same_batch_and_counts_as_one_upload(fixture, settings):
    settings.UPLOADS_PER_MINUTE = 2
    Phase.objects.update(total_limit=1)
    content = build_track_zip({"a-afr": 0, "a-deu": 0, "a-xyz": 0})
    first, second = (post_zip(fixture, content, headers={"Idempotency-Key": "key"}).json() for _ in range(2))
    assert (first, Submission.objects.count()) == (second, 2)


def test_large_member_is_stored_compressed(fixture, monkeypatch):
    monkeypatch.setattr(batches, "MAX_UNCOMPRESSED_BYTES", 5)
    assert post_zip(fixture, build_track_zip({"a-deu": 0})).json()["submissions"][0]["file"] == "pred_deu.txt.zip"
    assert list_accuracies() == {"a-deu": 1}


def test_page_previews_before_charging_and_skips_unchanged_files(fixture):
    content = build_track_zip({"a-afr": 0, "a-deu": 0, "b-deu": 0})
    response = post_form(fixture, content)
    assert "3 files would be submitted" in response.text
    assert not Submission.objects.exists()
    phase_ids = [route.phase.pk for route, _ in response.context["previewed_routes"]]
    post_form(fixture, content, confirmed=phase_ids[1:])
    assert list_accuracies() == {"a-deu": 1, "b-deu": 1}
    assert post_form(fixture, content, confirmed=phase_ids).text.count("is identical to your team") == 2
    assert Submission.objects.count() == 3


def test_page_submits_one_file_to_the_named_language(fixture):
    assert "Track A has no language Klingon." in post_form(fixture, b"0\n", "run.txt", language="Klingon").text
    post_form(fixture, build_predictions(), "run.txt", language="german")
    assert list_accuracies() == {"a-deu": 1}


def test_blind_batch_shows_no_score(fixture):
    post_zip(fixture, build_track_zip({"a-deu": 0}, "test"), get_track_api_path(phase="test"))
    run_queued_jobs()
    html = fixture.captain.page.get(SUBMIT_PATH).text
    assert "Score hidden." in html
    assert "100.00" not in html


def test_format_check_reports_each_file(fixture):
    content = build_track_zip({"a-deu": 0, "a-xyz": 0}, files={"track_a/pred_eng.txt": b"0\n"})
    check_id = post_zip(fixture, content, kind="checks").json()["id"]
    run_queued_jobs()
    check = fixture.captain.api.get(f"/api/v1/checks/{check_id}").json()
    assert [(file["subtask"], file["status"]) for file in check["files"]] == [("a-eng", "invalid"), ("a-deu", "done")]
    assert (check["status"], check["skipped"][0]["file"]) == ("invalid", "track_a/pred_xyz.txt")
    assert "Files that do not fit: 1 of 2." in fixture.captain.page.get(f"/checks/{check_id}/").text
    assert not Submission.objects.exists()


def test_subtask_endpoint_reads_only_its_own_tracks_file(fixture):
    path = get_phase_api_path("trial", "b-deu")
    post_zip(fixture, build_track_zip({"a-deu": 0, "b-deu": 3}), path)
    post_zip(fixture, build_zip({"track_b/pred_eng.txt": build_predictions()}), get_phase_api_path("trial", "a-eng"))
    assert list_accuracies() == {"b-deu": pytest.approx(6 / 9), "a-eng": None}


@pytest.mark.parametrize(("time_slice", "expected_count"), [(60, 3), (0, 1)])
def test_worker_continues_with_one_upload_until_its_time_slice_ends(fixture, monkeypatch, time_slice, expected_count):
    monkeypatch.setattr(dispatch, "TIME_SLICE_SECONDS", time_slice)
    for _ in range(2):
        post_zip(fixture, build_track_zip({"a-afr": 0, "a-deu": 0, "a-eng": 0}))
    dispatch.run_next_job(*dispatch.get_owner_queue(Submission.objects.first()))
    assert Submission.objects.filter(status="scored").count() == expected_count
