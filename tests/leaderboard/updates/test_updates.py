"""Updating a competition from its folder, through the API."""

import json

import pytest

from baselines.common.files import encode_lines
from baselines.datasets import write_template
from competition.bundles.importer import import_source
from competition.definitions.exporter import export_competition
from competition.definitions.source import open_source, open_zip
from competition.models import Competition, Phase, Program, ScoringVersion, StoredFile, Track, build_zip_response
from competition.permissions.viewer import Viewer
from leaderboard.corrections.services import switch_to_correction
from leaderboard.updates import updater
from leaderboard.updates.changes import build_state
from tests.support.archives import build_zip
from tests.support.custom_scorer import SCORER, CustomScorerFixture, build_custom_scorer_files
from tests.support.factories import (
    FUTURE,
    GOLD,
    PAST,
    CompetitionFixture,
    build_competition_files,
    build_predictions,
    build_upload,
    run_queued_jobs,
)
from tests.support.tracks import LANGUAGES, build_track_overrides

UPDATES_PATH = "/api/v1/competitions/emoji/updates"
NEW_GOLD = {"test.labels": build_predictions(1, "test")}


def finish_job(fixture, response):
    assert response.status_code == 202, response.json()
    run_queued_jobs()
    return fixture.organizer.api.get(f"/api/v1/setup-jobs/{response.json()['id']}").json()


def preview_update(fixture, files, **fields):
    upload = build_upload(files if isinstance(files, bytes) else build_zip(files), "folder.zip")
    return finish_job(fixture, fixture.organizer.api.post(UPDATES_PATH, {"file": upload, **fields}))


def apply_preview(fixture, preview):
    return finish_job(fixture, fixture.organizer.api.post(f"{UPDATES_PATH}/{preview['id']}/apply"))


def update_competition(fixture, files, **fields):
    """Also asserts that the preview changes nothing, and that a second update finds no change."""
    old_state = build_state(fixture.competition)
    preview = preview_update(fixture, files, **fields)
    assert (preview["detail"], build_state(fixture.competition)) == ("", old_state)
    job = apply_preview(fixture, preview)
    assert (job["status"], job["detail"]) == ("done", "")
    assert preview_update(fixture, files)["report"]["changes"] == []
    assert Competition.objects.count() == 1
    return job["report"]


def edit_definition(files, edit):
    definition = json.loads(files["tallyboard.yaml"])
    edit(definition)
    return files | {"tallyboard.yaml": json.dumps(definition).encode()}


def test_an_unchanged_folder_or_export_changes_nothing(db):
    overrides = {"test": {"private": {"share": 0.5}}, "files": {"overview.md": b"One\r\nTwo"}}
    fixture = CompetitionFixture(**overrides)
    export = build_zip_response("export", export_competition(fixture.competition)).getvalue()
    audit_count, file_count = fixture.competition.audit_entries.count(), StoredFile.objects.count()
    for files in (build_competition_files(**overrides), export):
        preview = preview_update(fixture, files)
        assert (preview["report"]["changes"], preview["report"]["warnings"]) == ([], [])
    assert fixture.organizer.api.post(f"{UPDATES_PATH}/{preview['id']}/apply").status_code == 409
    assert (fixture.competition.audit_entries.count(), StoredFile.objects.count()) == (audit_count, file_count + 2)


def test_details_pages_rules_and_downloads_are_updated(fixture):
    fixture.submit_run(fixture.captain)
    files = build_competition_files(
        title="Emoji 2",
        registration="invitation",
        members_only="boards",
        pseudonyms=True,
        questions=[{"text": "Affiliation"}],
        upload_question={"text": "Data", "choices": ["Open", "Closed"]},
        pages={"News": "news.md", "Overview": "overview.md"},
        trial={"closes": FUTURE, "limit": {"daily": 3}, "counts": "last"},
        files={"news.md": b"Hello\r\n", "terms.md": b"Be kind.", "test.text": encode_lines(["a post"] * 11)},
    )
    report = update_competition(fixture, files)
    assert {
        "Competition: title from Emoji to Emoji 2",
        "Page News: added",
        "Phases english/trial, spanish/trial: limit.daily from none to 3",
        "Phases english/test, spanish/test: downloads: replace test.text",
    } <= set(report["changes"])
    assert "Different runs may be selected" in report["warnings"][0]
    assert [page.title for page in fixture.competition.pages.all()] == ["News", "Overview"]
    assert "title from Emoji to Emoji 2" in fixture.competition.audit_entries.first().action


def test_a_new_gold_is_a_correction_only_where_teams_have_uploaded(fixture):
    fixture.submit_run(fixture.captain, phase="test")
    files = build_competition_files(files=NEW_GOLD)
    update_competition(fixture, files)
    assert fixture.get_phase("test").scoring.gold.read() == encode_lines(GOLD["test"])
    assert fixture.get_phase("test", "spanish").scoring.gold.read() == NEW_GOLD["test.labels"]
    assert not fixture.get_board(fixture.rival, "post")["visible"]
    assert "English · Test has a pending correction" in preview_update(fixture, files)["report"]["warnings"][0]
    switch_to_correction(fixture.get_viewer(fixture.organizer), fixture.get_phase("test"))
    assert fixture.get_phase("test").scoring.gold.read() == NEW_GOLD["test.labels"]
    assert preview_update(fixture, files)["report"]["warnings"] == []


def test_a_new_phase_with_a_corrected_blind_gold_is_blind(fixture):
    def add_phase(definition):
        definition["phases"].append({"slug": "extra", "opens": PAST})
        definition["subtasks"][0]["phases"]["extra"] = {"gold": "extra.labels", "downloads": ["test.text"]}

    files = edit_definition(build_competition_files(files={"extra.labels": NEW_GOLD["test.labels"]}), add_phase)
    assert update_competition(fixture, files)["changes"] == ["Phase english/extra: added"]
    assert fixture.submit_run(fixture.captain, phase="extra").status == "scored"
    assert not fixture.get_board(fixture.rival, "extra")["visible"]


def test_languages_and_tracks_are_added_and_unused_ones_deleted(db):
    fixture = CompetitionFixture(**build_track_overrides())
    languages = {"a": ["afr", "amh", "deu"], "b": LANGUAGES["b"], "c": ["deu"]}
    files = build_competition_files(**build_track_overrides(languages, {"language_names": {"deu": "Deutsch"}}))
    assert "Subtasks a-amh, c-deu: added" in update_competition(fixture, files)["changes"]
    assert {
        track.slug: [subtask.language for subtask in track.subtasks.all()] for track in Track.objects.all()
    } == languages
    assert fixture.submit_run(fixture.captain, subtask="c-deu").status == "scored"


def test_scoring_keys_are_updated(fixture):
    def edit_scoring(definition):
        definition["subtasks"][0] |= {"slice_columns": ["language"], "primary": "accuracy", "value_column": "label"}
        definition["subtasks"][0]["phases"] = {
            "test": {"gold": "table.csv", "excluded_items": "excluded.txt", "private": {"share": 0.5}}
        }

    table = encode_lines(["id,language,label", *(f"i{row},{'de' if row % 2 else 'en'},{row % 3}" for row in range(80))])
    files = build_competition_files(files={"table.csv": table, "excluded.txt": b"i3\n"})
    update_competition(fixture, edit_definition(files, edit_scoring))
    scoring = fixture.get_phase("test").scoring
    assert (len(scoring.slices), scoring.primary, scoring.excluded_items) == (2, "accuracy", ["i3"])


def test_code_is_added_changed_and_removed(fixture, settings):
    def build_files(**code):
        def add_code(definition):
            definition["subtasks"][0]["phases"]["post"]["code"] = {"input": "test.text", **code}

        return edit_definition(build_competition_files(), add_code)

    settings.ALLOW_CODE = True
    update_competition(fixture, build_files(sample_input="terms.md"))
    assert fixture.get_phase("post").downloads.get().is_sample_input
    update_competition(fixture, build_files(seconds=7))
    assert fixture.get_phase("post").code.seconds == 7
    update_competition(fixture, build_competition_files())
    assert fixture.get_phase("post").code is None


def test_a_new_title_keeps_the_slug_of_a_phase_in_a_draft(fixture):
    Competition.objects.update(visibility="draft")
    update_competition(fixture, build_competition_files(trial={"title": "Practice"}))
    assert fixture.get_phase("trial").title == "Practice"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda subtasks: subtasks.pop(0), "English · Trial has teams' uploads"),
        (lambda subtasks: subtasks[0]["phases"].pop("trial"), "English · Trial has teams' uploads"),
        (lambda subtasks: subtasks[0]["phases"]["trial"].pop("downloads"), "does not remove its download trial.labels"),
        (lambda subtasks: subtasks[0]["phases"]["post"].pop("gold"), "gold of the phase english/post cannot be"),
        (lambda subtasks: subtasks[0]["phases"]["post"].update(downloads=["test.labels"]), "which is secret"),
        (lambda subtasks: subtasks[0]["phases"]["test"].update(gold="trial.labels"), "which is secret"),
        (lambda subtasks: subtasks[0].update(file="other.txt"), "could not be rescored"),
    ],
)
def test_a_refused_update_changes_nothing(fixture, edit, message):
    fixture.submit_run(fixture.captain)
    old_state, version_count = build_state(fixture.competition), ScoringVersion.objects.count()
    files = edit_definition(build_competition_files(title="New"), lambda definition: edit(definition["subtasks"]))
    assert message in preview_update(fixture, files)["detail"]
    assert (build_state(fixture.competition), ScoringVersion.objects.count()) == (old_state, version_count)


def test_a_download_is_checked_against_the_replaced_gold(fixture):
    fixture.submit_run(fixture.captain, phase="test")
    files = build_competition_files(
        files={"test.labels": encode_lines("22110022110"), "test.text": encode_lines(GOLD["test"])}
    )
    assert "which is secret" in preview_update(fixture, files)["detail"]


def test_a_key_without_a_service_is_refused_by_name(fixture, monkeypatch):
    monkeypatch.setitem(updater.UPDATABLE_KEYS, "phase", set())
    detail = preview_update(fixture, build_competition_files(trial={"counts": "last"}))["detail"]
    assert "The key counts of the phase english/trial cannot be updated." in detail


def test_a_published_phase_needs_a_note_and_keeps_its_rules(fixture):
    Phase.objects.filter(slug="test").update(published_at=PAST)
    assert "is published" in preview_update(fixture, build_competition_files(test={"counts": "last"}))["detail"]
    assert "needs a note" in preview_update(fixture, build_competition_files(files=NEW_GOLD))["detail"]
    update_competition(fixture, build_competition_files(files=NEW_GOLD), note="One label was wrong.")
    assert fixture.get_phase("test").corrections.get().note == "One label was wrong."


def test_an_outdated_preview_is_not_applied(fixture):
    preview = preview_update(fixture, build_competition_files(trial={"counts": "last"}))
    fixture.submit_run(fixture.captain)
    assert "changed since the preview" in apply_preview(fixture, preview)["detail"]
    assert fixture.get_phase().counts == "best"


def test_an_omitted_file_is_taken_from_the_downloads(fixture):
    files = build_competition_files()
    del files["test.text"]
    sha256 = fixture.get_phase("test").downloads.get().file.sha256
    assert preview_update(fixture, files, omitted_files=json.dumps({"test.text": sha256}))["report"]["changes"] == []
    assert "no download" in preview_update(fixture, files, omitted_files='{"test.text": "0"}')["detail"]


@pytest.mark.parametrize("template", ["semeval2018-task2", "multilabel", "generation", "regression"])
def test_a_template_and_its_export_equal_the_imported_competition(fixture, tmp_path, template):
    write_template(template, tmp_path / "folder", None)
    competition, _ = import_source(tmp_path / "folder", owner=fixture.organizer.user, slug="copy")
    export = open_zip(build_zip_response("export", export_competition(competition)).getvalue())
    for source in (open_source(tmp_path / "folder"), export):
        assert updater.update_competition(Viewer(fixture.organizer.user, competition), source).changes == []


def test_a_new_scorer_is_a_correction_and_leaves_no_staged_program(db):
    fixture = CustomScorerFixture()
    program_ids = set(Program.objects.values_list("pk", flat=True))
    report = update_competition(fixture, build_custom_scorer_files(files={"scorer/score.py": SCORER + b"\n# new\n"}))
    assert report["changes"] == ["Phases english/trial, english/test, english/post: scorer.program is replaced"]
    current_ids = set(ScoringVersion.objects.values_list("program", flat=True))
    assert set(Program.objects.values_list("pk", flat=True)) - program_ids == current_ids


def test_manual_columns_are_updated_but_not_removed_with_scores(fixture):
    def build_files(*keys):
        def add_columns(definition):
            manual = {"columns": [{"key": key} for key in keys]}
            definition["phases"].append({"slug": "judged", "opens": PAST})
            definition["subtasks"][0]["phases"]["judged"] = {"manual": manual}
            definition["subtasks"][0]["phases"]["trial"]["manual"] = manual

        return edit_definition(build_competition_files(), add_columns)

    update_competition(fixture, build_files("fluency"))
    update_competition(fixture, build_files("fluency", "adequacy"))
    for slug in ("trial", "judged"):
        assert [column["key"] for column in fixture.get_phase(slug).manual_columns] == ["fluency", "adequacy"]
    fixture.submit_run(fixture.captain)
    fixture.get_phase().submissions.update(manual_scores={"fluency": 4})
    assert "fluency of the phase english/trial has scores" in preview_update(fixture, build_files("adequacy"))["detail"]


def test_folder_without_members_only_keeps_the_stored_value(db):
    fixture = CompetitionFixture()
    files = build_competition_files(registration="invitation")
    assert "Competition: members_only from none to all" in preview_update(fixture, files)["report"]["changes"]
    Competition.objects.update(registration="invitation")
    assert preview_update(fixture, files)["report"]["changes"] == []
