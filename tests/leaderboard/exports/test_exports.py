import csv
import io
import zipfile

import openpyxl
from django.core.files.uploadedfile import SimpleUploadedFile

from competition.accounts.services import delete_account
from competition.definitions.exporter import export_competition
from competition.definitions.source import open_zip
from leaderboard.corrections.services import switch_to_correction
from leaderboard.decisions.services import mark_baseline, set_standing, set_withdrawn
from leaderboard.exports.services import build_archive_files
from tests.support.factories import (
    CompetitionFixture,
    build_predictions,
    get_phase_api_path,
    import_competition,
    post_json,
    run_queued_jobs,
)


def download_export(fixture, name):
    return fixture.organizer.api.get(f"/api/v1/competitions/emoji/exports/{name}").getvalue()


def read_export_rows(fixture, name):
    return list(csv.DictReader(io.StringIO(download_export(fixture, name).decode("utf-8-sig"))))


def test_participants_export_includes_team_without_members(fixture):
    fixture.submit_run(fixture.rival)
    delete_account(fixture.rival.user)
    assert [row["user"] for row in read_export_rows(fixture, "participants.csv") if row["team"] == "Wrens"] == [""]


def test_submissions_export_marks_withdrawn_and_disqualified_teams(fixture):
    for user_client in (fixture.captain, fixture.rival):
        fixture.submit_run(user_client)
    set_withdrawn(fixture.get_viewer(fixture.captain), fixture.get_phase(), withdrawn=True)
    set_standing(fixture.get_viewer(fixture.organizer), fixture.get_phase(), "Wrens", "disqualified", "Two accounts.")
    rows = read_export_rows(fixture, "submissions.csv")
    assert [(row["team_standing"], row["rank"]) for row in rows] == [("withdrawn", ""), ("disqualified", "")]


def test_superseded_scores_have_no_rank_and_their_gold_is_archived(fixture):
    fixture.submit_run(fixture.captain)
    old_gold = fixture.get_phase().scoring.gold.read()
    corrected = SimpleUploadedFile("new.txt", build_predictions(1))
    fixture.organizer.api.post(f"{get_phase_api_path()}/correction", {"gold": corrected})
    run_queued_jobs()
    switch_to_correction(fixture.get_viewer(fixture.organizer), fixture.get_phase())
    rows = read_export_rows(fixture, "submissions.csv")
    actual = sorted((row["scoring_version"], row["current_scoring_version"], row["rank"]) for row in rows)
    assert actual == [("1", "2", ""), ("2", "2", "1")]
    archive = zipfile.ZipFile(io.BytesIO(download_export(fixture, "archive.zip")))
    golds = [archive.read(name) for name in sorted(archive.namelist()) if "english/trial/scoring-" in name]
    assert golds == [old_gold, build_predictions(1)]


def test_submissions_export_includes_both_splits(db):
    fixture = CompetitionFixture(test={"private": {"share": 0.5}})
    fixture.upload(fixture.rival, b"nonsense")
    fixture.submit_run(fixture.captain, 0, "test")
    rows = csv.DictReader(io.StringIO(download_export(fixture, "submissions.csv").decode("utf-8-sig")))
    actual = sorted((row["team"], row["status"], row["split"], row["accuracy"]) for row in rows)
    assert actual == [
        ("Otters", "scored", "private", "1.0"),
        ("Otters", "scored", "public", "1.0"),
        ("Wrens", "invalid", "", ""),
    ]


def test_exports_escape_formulas(fixture):
    names = ["=1+1", "{=1+1}", "@SUM(A1)"]
    for name in names:
        fixture.add_team(name)
    cells = openpyxl.load_workbook(io.BytesIO(download_export(fixture, "participants.xlsx"))).active["A"][-3:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in names]
    assert b"\n'=1+1," in download_export(fixture, "participants.csv")


def test_archive_contains_counted_files_and_reimports_identically(db):
    fixture = CompetitionFixture(
        test={"private": {"share": 0.5}, "closes": "2098-01-01T00:00:00-12:00", "limit": {"total": 0}}
    )
    counted, _ = fixture.submit_run(fixture.captain, 1), fixture.submit_run(fixture.captain, 2)
    post_json(fixture.organizer, f"{get_phase_api_path()}/publish")
    content = download_export(fixture, "archive.zip")
    archive = zipfile.ZipFile(io.BytesIO(content))
    (name,) = [name for name in archive.namelist() if "/predictions/" in name]
    assert (name, archive.read(name)) == (
        f"results/english/trial/predictions/{counted.pk}-otters/run.txt",
        build_predictions(1),
    )
    assert b"Otters" in archive.read("results/english/trial/version-1.json")

    copy = import_competition(open_zip(content), owner=fixture.organizer.user, slug="copy")
    copy.slug = "emoji"
    original, reimported = (
        {name: getattr(file, "sha256", file) for name, file in export_competition(competition).items()}
        for competition in (fixture.competition, copy)
    )
    assert reimported == original
    assert (
        copy.subtasks.first().phases.get(slug="test").scoring.split_rule == fixture.get_phase("test").scoring.split_rule
    )


def test_export_preserves_primary_metric_of_each_phase(fixture):
    fixture.organizer.api.post(f"{get_phase_api_path()}/correction", {"primary": "accuracy"})
    run_queued_jobs()
    copy = import_competition(
        open_zip(download_export(fixture, "competition.zip")), owner=fixture.organizer.user, slug="copy"
    )
    assert [phase.scoring.primary for phase in copy.subtasks.first().phases.all()] == [
        "accuracy",
        "macro_f1",
        "macro_f1",
    ]


def test_entry_marked_as_baseline_is_archived_under_both_names(fixture):
    run = fixture.submit_run(fixture.captain)
    mark_baseline(fixture.get_viewer(fixture.organizer), run, is_baseline=True, note="")
    directories = {name.split("/")[-2] for name in build_archive_files(fixture.competition) if "/predictions/" in name}
    assert directories == {f"{run.pk}-otters", f"{run.pk}-baseline"}
