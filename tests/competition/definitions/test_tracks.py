import pytest
import yaml

from competition.core.languages import get_language_name
from competition.definitions.exporter import export_competition
from competition.definitions.source import SourceFiles
from competition.models import Competition
from scoring.errors import UserError
from tests.support.factories import import_competition
from tests.support.tracks import TrackFixture

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("de", "German"),
        ("deu", "German"),
        ("pcm", "Nigerian Pidgin"),
        ("pt-BR", "Portuguese (Brazil)"),
        ("zho_Hant", "Chinese (Traditional)"),
        ("en-de", "en-de"),
        ("ptbr", "ptbr"),
        ("", ""),
    ],
)
def test_language_name(code, expected):
    assert get_language_name(code) == expected


def test_track_expands_to_one_subtask_per_matching_gold():
    fixture = TrackFixture(track_fields={"language_names": {"eng": "British"}})
    assert [(row.slug, row.title, row.file, row.track.slug) for row in fixture.competition.subtasks.all()] == [
        ("a-afr", "Track A: Afrikaans", "track_a/pred_afr.txt", "a"),
        ("a-deu", "Track A: German", "track_a/pred_deu.txt", "a"),
        ("a-eng", "Track A: British", "track_a/pred_eng.txt", "a"),
        ("b-deu", "Track B: German", "track_b/pred_deu.txt", "b"),
        ("b-eng", "Track B: British", "track_b/pred_eng.txt", "b"),
    ]
    assert [submission.status for submission in fixture.submit_runs(fixture.captain, {"a-afr": 0})] == ["scored"]


def test_overrides_apply_to_one_language():
    overrides = {"deu": {"primary": "accuracy", "phases": {"trial": {"limit": {"total": 2}}, "test": None}}}
    fixture = TrackFixture(track_fields={"overrides": overrides})
    phase = fixture.get_phase("trial", "a-deu")
    assert (phase.total_limit, phase.scoring.primary, phase.subtask.phases.count()) == (2, "accuracy", 1)
    assert fixture.get_phase("trial", "a-eng").total_limit is None


def test_all_gold_errors_are_reported_with_whole_paths():
    files = {
        "gold/trial/track_a/deu.txt": b"",
        "gold/test/track_b/deu.txt": b"",
        "gold/test/track_b/fra.txt": b"0\n1\n",
    }
    with pytest.raises(UserError) as error:
        TrackFixture(files=files)
    first_line, second_line, third_line = str(error.value).splitlines()
    assert first_line.startswith("gold/trial/track_a/deu.txt: ")
    assert second_line.startswith("gold/test/track_b/deu.txt: ")
    assert third_line == "The competition folder has no file gold/trial/track_b/fra.txt."
    assert not Competition.objects.exists()


@pytest.mark.parametrize(
    ("track_fields", "message"),
    [
        ({"colour": "red"}, "^tallyboard.yaml, track a: unknown key colour$"),
        ({"file": "run.txt"}, "file must contain {language}"),
        ({"language": "de"}, "a track has languages, not language"),
        ({"languages": ["deu", "deu"]}, "two subtasks have the slug a-deu"),
        ({"overrides": {"fra": {}}}, "overrides names fra"),
        ({"phases": {"trial": {"gold": "trial.labels"}}}, "needs either languages, or a gold path with"),
        ({"phases": {"trial": {"gold": "x/{language}.csv"}}}, "No file matches x/{language}.csv"),
    ],
)
def test_invalid_track_is_rejected(track_fields, message):
    with pytest.raises(UserError, match=message):
        TrackFixture(languages={"a": ["deu"]}, track_fields=track_fields)


def export_files(competition):
    files = export_competition(competition)
    return {path: file if isinstance(file, bytes) else file.read() for path, file in files.items()}


def test_export_writes_tracks_and_round_trips():
    overrides = {
        "afr": {"phases": {"test": None}},
        "deu": {"primary": "accuracy", "phases": {"trial": {"limit": {"total": 2}}}},
    }
    phases = {
        "trial": {"gold": "gold/trial/track_a/{language}.txt", "downloads": ["test.text", "texts/{language}.txt"]},
        "test": {"gold": "gold/test/track_a/{language}.txt"},
    }
    languages = ["afr", "deu", "eng", "no"]
    fixture = TrackFixture(
        languages={"a": languages},
        track_fields={"overrides": overrides, "phases": phases, "missing": "zero", "language_names": {"no": "Norsk"}},
        files={f"texts/{language}.txt": f"Text in {language}".encode() for language in languages},
    )
    files = export_files(fixture.competition)
    definition = yaml.safe_load(files["tallyboard.yaml"])
    (track,) = definition["tracks"]
    assert "subtasks" not in definition
    assert (track["languages"], track["missing"], track["overrides"]) == (languages, "zero", overrides)
    assert track["phases"]["trial"] == {
        "gold": "data/a-{language}/trial/{language}.txt",
        "downloads": ["data/test.text", "data/a-{language}/trial/downloads/{language}.txt"],
    }
    fixture.competition.slug = "original"
    fixture.competition.save()
    assert export_files(import_competition(SourceFiles(files), owner=fixture.organizer.user)) == files


def test_tracks_with_the_same_upload_path_are_rejected():
    with pytest.raises(UserError, match=r"Two subtasks have the file deu\.txt"):
        TrackFixture(track_fields={"file": "{language}.txt"})
