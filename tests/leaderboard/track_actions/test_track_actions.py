import pytest
from django.utils import timezone

from competition.models import AuditEntry, BackgroundJob, Download, Entry, Phase, Submission
from competition.setup.services.phases import add_phase
from leaderboard.publication.services import publish_results
from tests.support.archives import build_zip
from tests.support.factories import build_predictions, build_upload, post_json, run_queued_jobs
from tests.support.tracks import TrackFixture, build_track_zip, get_track_api_path

API_PATH = get_track_api_path()
PAGE_PATH = "/competitions/emoji/manage/tracks/a/trial/"
TRACK_A = ["a-afr", "a-deu", "a-eng"]


@pytest.fixture
def fixture(db):
    return TrackFixture(trial={"closes": "2098-01-01T00:00:00Z"})


def list_slugs(rows, path="phase__subtask__slug"):
    return sorted(rows.values_list(path, flat=True))


def post_zip(fixture, endpoint, members, **fields):
    data = {"file": build_upload(build_zip(members), "files.zip")} | fields
    return fixture.organizer.api.post(f"{API_PATH}/{endpoint}", data)


def test_rules_are_previewed_then_applied_to_the_track_only(fixture):
    fixture.submit_runs(fixture.captain, {"a-deu": 0})
    body, audit_count = {"total_limit": 3, "results": "own"}, AuditEntry.objects.count()
    preview = fixture.organizer.api.patch(f"{API_PATH}?preview=true", body, content_type="application/json").json()
    assert [effect["languages"] for effect in preview["effects"]] == [["Afrikaans", "German", "English"]]
    assert [warning["languages"] for warning in preview["warnings"]] == [["German"]]
    assert (preview["applied"], Phase.objects.filter(total_limit=3).count()) == (False, 0)
    assert AuditEntry.objects.count() == audit_count
    assert fixture.organizer.api.patch(API_PATH, body, content_type="application/json").json()["applied"]
    assert list_slugs(Phase.objects.filter(total_limit=3, results="own"), "subtask__slug") == TRACK_A


def test_rules_form_keeps_the_differences_in_unchanged_fields(fixture):
    Phase.objects.filter(subtask__slug="a-afr").update(daily_limit=9)
    data = {"title": "Trial", "results": "public", "counts": "best", "total_limit": 4}
    for name, day in (("opens", "2020-01-01"), ("closes", "2098-01-01")):
        data |= {f"{name}_day": day, f"{name}_time": "00:00", f"{name}_zone": "UTC"}
    digest = fixture.organizer.page.post(PAGE_PATH, data).context["outcome"].digest
    assert fixture.organizer.page.post(PAGE_PATH, data | {"confirm": digest}).status_code == 302
    limits = Phase.objects.filter(total_limit=4).order_by("subtask__slug").values_list("daily_limit", flat=True)
    assert list(limits) == [9, None, None]


def test_page_applies_only_the_previewed_change(fixture):
    path = f"{PAGE_PATH}?action=extension"
    data = {"extension-team": "Otters", "extension-extra_attempts": 2, "extension-reason": "Outage"}
    digest = fixture.organizer.page.post(path, data).context["outcome"].digest
    assert fixture.organizer.page.post(path, data | {"extension-team": "Wrens", "confirm": digest}).status_code == 200
    assert not Entry.objects.exists()
    assert fixture.organizer.page.post(path, data | {"confirm": digest}).status_code == 302
    assert list_slugs(Entry.objects.filter(team=fixture.otters, extra_attempts=2)) == TRACK_A


def test_refusal_of_one_language_changes_none(fixture):
    publish_results(fixture.get_viewer(fixture.organizer), fixture.get_phase("trial", "a-eng"))
    extension = {"team": "Otters", "extra_attempts": 1, "reason": "Outage"}
    response = post_json(fixture.organizer, f"{API_PATH}/extensions", **extension)
    assert (response.status_code, Entry.objects.count()) == (409, 0)
    assert response.json()["detail"].startswith("English: ")
    post_json(fixture.organizer, f"{API_PATH}/extensions?languages=afr&languages=deu", **extension)
    assert list_slugs(Entry.objects.all()) == TRACK_A[:2]


def test_previewed_ruling_leaves_a_published_board_unchanged(fixture):
    fixture.submit_runs(fixture.captain, {"a-deu": 0, "b-deu": 0})
    publish_results(fixture.get_viewer(fixture.organizer), fixture.get_phase("trial", "a-deu"))
    ruling = {"team": "Otters", "standing": "disqualified", "reason": "Used the test labels"}
    post_json(fixture.organizer, f"{API_PATH}/rulings?preview=true", **ruling)
    assert fixture.get_board(fixture.visitor, "trial", "a-deu")["count"] == 1
    post_json(fixture.organizer, f"{API_PATH}/rulings", **ruling)
    assert [fixture.get_board(fixture.rival, "trial", slug)["count"] for slug in ("a-deu", "b-deu")] == [0, 1]


def test_zip_of_an_organizer_becomes_the_baselines(fixture):
    upload = {"file": build_upload(build_track_zip({"a-afr": 1, "a-deu": 2}), "majority.zip")}
    first_id = fixture.organizer.api.post(f"{API_PATH}/submissions", upload).json()["submissions"][0]["id"]
    run_queued_jobs()
    assert fixture.organizer.page.get(f"{PAGE_PATH}?action=baselines").text.count("majority.zip") == 1
    outcome = post_json(fixture.organizer, f"{API_PATH}/baselines", submission=first_id).json()
    assert outcome["applied"]
    assert [effect["languages"] for effect in outcome["effects"]] == [["Afrikaans", "German"]]
    assert list_slugs(Submission.objects.filter(is_baseline=True)) == TRACK_A[:2]


def test_downloads_are_assigned_by_language_and_scanned(fixture):
    members = {
        "README.md": b"Read me",
        "track_a/train_deu.txt": b"Hallo Welt",
        "track_b/train_deu.txt": b"Guten Tag",
        "track_a/eng/answers.txt": build_predictions(0, "test"),
    }
    assert "track_b/train_deu.txt" in post_zip(fixture, "downloads?preview=true", members).json()["warnings"][0]["text"]
    run_queued_jobs()
    assert not Download.objects.exists()
    post_zip(fixture, "downloads", members)
    run_queued_jobs()
    expected = [("a-afr", "README.md"), ("a-deu", "README.md"), ("a-deu", "train_deu.txt")]
    assert sorted(Download.objects.values_list("phase__subtask__slug", "file__name")) == expected
    assert "answers.txt holds the gold" in fixture.organizer.page.get(f"{PAGE_PATH}?action=downloads").text


def test_corrections_share_one_preview_and_one_switch(fixture):
    fixture.submit_runs(fixture.captain, dict.fromkeys(TRACK_A, 0))
    fixture.submit_runs(fixture.rival, dict.fromkeys(TRACK_A, 2))
    golds = {"afr.txt": build_predictions(2), "deu.txt": build_predictions(2), "eng.txt": build_predictions(0)}
    post_zip(fixture, "corrections", golds)
    run_queued_jobs()
    previews = fixture.organizer.api.get(f"{API_PATH}/corrections").json()
    assert [(row["language"], row["changes"][0]["team"]) for row in previews] == [("afr", "Wrens"), ("deu", "Wrens")]
    assert fixture.organizer.page.get(f"{PAGE_PATH}?action=correction").text.count("Wrens: 2 → 1") == 2
    corrections = {row["id"]: 0 for row in previews}
    stale_response = post_json(fixture.organizer, f"{API_PATH}/corrections/switch", corrections=corrections | {0: 0})
    assert stale_response.status_code == 409
    data = {"switch": "", "correction": [f"{pk}:0" for pk in corrections]}
    assert fixture.organizer.page.post(f"{PAGE_PATH}?action=correction", data).status_code == 302
    leaders = [fixture.get_board(fixture.rival, "trial", slug)["rows"][0]["team"] for slug in TRACK_A]
    assert leaders == ["Wrens", "Wrens", "Otters"]


def test_zip_gives_a_new_phase_its_golds(fixture):
    rules = {"title": "Final", "opens": timezone.now()}
    add_phase(fixture.get_viewer(fixture.organizer), list(fixture.get_track().subtasks.all()), rules)
    archive = build_zip({f"final/{code}.txt": b"0\n1\n2\n" for code in ("afr", "deu", "eng")})
    fixture.organizer.api.post(f"{get_track_api_path(phase='final')}/corrections", {"file": build_upload(archive)})
    run_queued_jobs()
    assert list_slugs(Phase.objects.filter(slug="final", scoring__items=3), "subtask__slug") == TRACK_A


def test_baseline_is_trained_for_every_language(db):
    phases = {"trial": {"gold": "gold/trial/track_a/{language}.txt", "test_text": "trial.text"}}
    track_fields = {"phases": phases, "train": {"text": "test.text", "labels": "test.labels"}}
    fixture = TrackFixture(
        languages={"a": ["afr", "deu", "eng"]}, track_fields=track_fields, files={"trial.text": b"post\n" * 9}
    )
    post_json(fixture.organizer, f"{API_PATH}/baselines?preview=true", name="majority")
    assert not BackgroundJob.objects.exists()
    post_json(fixture.organizer, f"{API_PATH}/baselines", name="majority")
    assert BackgroundJob.objects.filter(arguments__name="majority").count() == 3


def test_renaming_a_track_renames_its_languages(fixture):
    path, data = f"{PAGE_PATH}?action=names", {"title": "Emotions", "missing": "zero", "language_names": "deu Deutsch"}
    digest = fixture.organizer.page.post(path, data).context["outcome"].digest
    fixture.organizer.page.post(path, data | {"confirm": digest})
    titles = [subtask.title for subtask in fixture.get_track().subtasks.all()]
    assert titles == ["Emotions: Afrikaans", "Emotions: Deutsch", "Emotions: English"]
