"""Every export can be imported, and downloads that reveal a secret gold are withheld in the copy."""

import io
import zipfile

import pytest

from competition.bundles.importer import import_source
from competition.models import Phase, list_phases
from competition.permissions.viewer import Viewer
from competition.setup.services.competitions import create_blank_competition
from competition.teams.services.members import create_team
from scoring.errors import UserError
from tests.competition.gold.test_documents import PICKLE, post_download
from tests.support.archives import build_zip
from tests.support.factories import (
    FUTURE,
    CompetitionFixture,
    build_competition_files,
    build_predictions,
    get_phase_api_path,
    run_queued_jobs,
)
from tests.support.setup_pages import SetupClient

# As release 0.1.0 wrote it, for a published phase without a deadline.
RELEASED_DEFINITION = """\
format: 1
slug: copy
title: Finished
registration: open
pages: {}
phases:
- slug: test
  title: Test
  opens: 2020-01-01 00:00:00+00:00
  results: blind
  counts: best
  carry: false
subtasks:
- slug: english
  title: English
  primary: macro_f1
  type: classification
  labels: labels/english.txt
  phases:
    test:
      gold: data/test.labels
      downloads:
      - data/answers
"""
COPY_API = "/api/v1/competitions/copy"


def build_released_export(definition=RELEASED_DEFINITION, **changes):
    gold = build_predictions(0, "test")
    files = {"labels/english.txt": changes.get("labels", b"0\n1\n2\n"), "data/test.labels": changes.get("gold", gold)}
    return build_zip({"tallyboard.yaml": definition, "data/answers": changes.get("download", gold)} | files)


def import_copy(fixture, slug="emoji", copy_slug="copy"):
    content = fixture.organizer.api.get(f"/api/v1/competitions/{slug}/exports/competition.zip").getvalue()
    return import_source(content, owner=fixture.organizer.user, slug=copy_slug)


def assert_withheld_until_published(fixture, copy):
    create_team(Viewer(fixture.captain.user, copy), "Otters", accept_terms=True)
    path = f"{COPY_API}/downloads/{list_phases(copy).get(slug='test').downloads.get(file__name='answers').pk}"
    assert (fixture.organizer.api.get(path).status_code, fixture.captain.api.get(path).status_code) == (200, 404)
    assert "answers" not in fixture.captain.api.get(f"{COPY_API}/downloads").text
    assert ">answers<" not in fixture.captain.page.get("/competitions/copy/data/").text
    fixture.captain.api.get(f"{COPY_API}/subtasks/english/kit")
    run_queued_jobs()
    kit = zipfile.ZipFile(io.BytesIO(fixture.captain.api.get(f"{COPY_API}/subtasks/english/kit").getvalue()))
    assert not any(name.endswith("answers") for name in kit.namelist())
    assert fixture.organizer.api.post(f"{COPY_API}/subtasks/english/phases/test/publish").status_code == 200
    assert fixture.captain.api.get(path).status_code == 200


@pytest.fixture
def published_fixture(db):
    phases = {"trial": {"gold": "trial.labels"}, "test": {"gold": "test.labels"}}
    fixture = CompetitionFixture(subtasks=[{"slug": "english", "phases": phases}])
    fixture.submit_run(fixture.captain, phase="test")
    fixture.organizer.api.post(f"{get_phase_api_path('test')}/publish")
    assert post_download(fixture, build_predictions(0, "test"), "answers")["status"] == "done"
    return fixture


def test_finished_competition_imports_with_its_gold_withheld(published_fixture):
    copy, report = import_copy(published_fixture)
    assert "answers is withheld from teams" in " ".join(report.changed)
    assert_withheld_until_published(published_fixture, copy)


def test_withheld_download_survives_new_dates_and_another_export(published_fixture):
    list_phases(import_copy(published_fixture)[0]).update(opens=FUTURE)
    second, _ = import_copy(published_fixture, "copy", "second")
    assert list_phases(second).get(slug="test").downloads.get().is_withheld


@pytest.mark.parametrize("download", [build_predictions(0, "test"), PICKLE], ids=["gold", "unsearchable"])
def test_export_of_the_first_release_imports(fixture, download):
    copy, _ = import_source(build_released_export(download=download), owner=fixture.organizer.user)
    assert_withheld_until_published(fixture, copy)


@pytest.mark.parametrize(
    "changes",
    [{"labels": b"a\nb\nc\n"}, {"gold": b"id,first,second\na,0,1\nb,1,1\nc,2,0\nd,0,2\n"}],
    ids=["labels changed after publishing", "several label columns"],
)
def test_export_of_first_release_keeps_gold_parsing(fixture, changes):
    copy, _ = import_source(build_released_export(download=b"Hello", **changes), owner=fixture.organizer.user)
    assert [label.id for label in list_phases(copy).get().scoring.task.labels] == ["0", "1", "2"]


def test_export_with_gold_download_of_upcoming_phase_is_rejected(fixture):
    with pytest.raises(UserError, match="answers holds the gold"):
        import_source(build_released_export(RELEASED_DEFINITION.replace("2020", "2099")), owner=fixture.organizer.user)


def test_gold_download_of_closed_phase_is_withheld_on_import(fixture):
    files = build_competition_files(
        "copy", test={"closes": "2021-01-01"}, files={"test.text": build_predictions(0, "test")}
    )
    copy, _ = import_source(build_zip(files), owner=fixture.organizer.user)
    assert [phase.team_downloads for phase in list_phases(copy).filter(slug="test")] == [[], []]


def test_draft_without_subtasks_imports_as_a_draft(fixture):
    create_blank_competition(fixture.organizer.user, "Empty", "empty")
    copy, _ = import_copy(fixture, "empty")
    assert (copy.title, copy.visibility, copy.subtasks.count()) == ("Empty", "draft", 0)


def test_subtask_without_phases_imports(db):
    fixture = CompetitionFixture()
    Phase.objects.all().delete()
    assert [subtask.slug for subtask in import_copy(fixture)[0].subtasks.all()] == ["english", "spanish"]


def test_published_phase_keeps_its_own_task(published_fixture):
    SetupClient(published_fixture.organizer).change_scoring("english", type="regression", primary="pearson")
    scorings = [phase.scoring for phase in list_phases(import_copy(published_fixture)[0])]
    assert [(scoring.task.type, scoring.primary) for scoring in scorings] == [
        ("regression", "pearson"),
        ("classification", "macro_f1"),
    ]
