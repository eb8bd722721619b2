import io
import sys
import zipfile
from datetime import UTC, datetime

import pytest
import yaml
from click.testing import CliRunner
from django.core.files.base import ContentFile

from competition.accounts.services import add_user
from competition.bundles.importer import import_source
from competition.models import Competition, list_phases
from competition.permissions.viewer import Viewer
from competition.submissions.services import submit_predictions
from scoring.errors import UserError
from tallyboard import startup
from tallyboard.cli.competitions import import_competition
from tests.support.archives import build_zip
from tests.support.factories import run_queued_jobs
from tests.support.sandbox import needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.django_db]

CODABENCH = """
version: 2
title: Bird Calls
image: logo.svg
terms: terms.md
pages: [{title: About, file: about.html}]
fact_sheet: {}
tasks:
  - {index: 7, name: Spring, scoring_program: scoring/, reference_data: spring, is_public: true}
  - {index: 3, name: Autumn, scoring_program: scoring/, reference_data: autumn.zip}
phases:
  - {index: 1, name: Final, start: 2-1-2031, tasks: [3], max_submissions: 0, max_submissions_per_day: null,
     auto_migrate_to_this_phase: true, hide_output: true}
  - {index: 0, name: Practice, start: 2020-01-01 14:30:00, end: "2031-01-30T23:59:00-12:00", tasks: [7],
     starting_kit: kit}
leaderboards:
  - submission_rule: Force_Last
    primary_index: 2
    columns:
      - {index: 1, key: missed, title: Missed, sorting: asc, precision: 0}
      - {index: 0, key: heard, title: Heard}
      - {index: 2, key: both, title: Both, computation: avg, computation_indexes: [0, 1, 3]}
      - {index: 3, key: absent, title: Absent, hidden: true}
"""
CODALAB = """
title: Bird Calls
has_registration: true
end_date: 2033-01-01
allow_teams: true
html: {terms: terms.md, data: terms.md, overview: about.html, prize_list: terms.md}
phases:
  1: {phasenumber: 1, label: Practice, start_date: 2020-01-01, scoring_program: program.zip, reference_data: spring.zip,
      force_best_submission_to_leaderboard: true, datasets: {1: {name: Calls, url: "https://example.org/calls"}}}
  2: {phasenumber: 2, label: Final, start_date: 2031-01-30T23:59:00-12:00, scoring_program: program.zip, color: red,
      reference_data: autumn.zip, leaderboard_management_mode: hide_results, max_submissions: 0, auto_migration: true}
  3: {phasenumber: 3, label: Later, start_date: 2032-01-01, scoring_program: program.zip, reference_data: autumn.zip,
      phase_never_ends: true}
leaderboard:
  leaderboards: {Results: &RESULTS {label: Results, rank: 1}}
  columns:
    missed: {leaderboard: *RESULTS, label: Missed, sort: asc, numeric_format: "0", rank: 3}
    heard: {leaderboard: *RESULTS, rank: 2, selection_default: 1}
    place: {leaderboard: *RESULTS, rank: 1, sort: asc, computed: {operation: Avg, fields: "heard, missed"}}
"""
SCORER_SOURCE = """
import os, sys
input_directory, output = sys.argv[1:] or ("/app/input", "/app/output")
assert os.getcwd() == ("/app" if sys.argv[1:] else "/app/program")
assert "submitted-by" in open(input_directory + "/metadata").read()
heard, gold = (
    set(open(os.path.join(input_directory, name)).read().split()) for name in ("res/birds.txt", "ref/birds.txt")
)
open(output + "/scores.txt", "w").write("heard:%d\\nmissed: %d" % (len(heard & gold), len(gold - heard)))
"""
FILES = {
    "logo.svg": "<svg/>",
    "terms.md": "Be kind to birds.",
    "about.html": "<html><title>Tab</title>\n\n    <p>Listen</p>\n\n    <p>closely</p><script>1</script></html>",
    "scoring/metadata.yaml": "command: python3 compare.py\r\n",
    "scoring/compare.py": SCORER_SOURCE,
    "program.zip": build_zip(
        {"p/metadata": "command: [python -V, python $program/compare.py $input $output]", "p/compare.py": SCORER_SOURCE}
    ),
    "spring/birds.txt": "wren robin lark",
    "autumn.zip": build_zip({"birds.txt": "crow owl"}),
    "kit/readme.md": "Start here.",
    "__MACOSX/._competition.yaml": "\0",
}


@pytest.fixture
def organizer():
    return add_user("chair")


def build_bundle(definition, *edits, files=None):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in definition
        definition = definition.replace(old, new)
    contents = FILES | {"competition.yaml": definition} | (files or {})
    return build_zip({f"wrapper/{name}": content for name, content in contents.items()})


def score_trial_upload(phase, organizer):
    upload = ContentFile(build_zip({"birds.txt": "wren robin gull"}), name="run.zip")
    (submission,) = submit_predictions(Viewer(organizer, phase.subtask.competition), [phase], upload)
    run_queued_jobs()
    assert submission.results.exists(), submission.outputs.get().log
    return submission.results.get().scores


def get_rules(phase):
    return phase.slug, phase.results, phase.counts, phase.total_limit, phase.daily_limit, phase.carry


def get_columns(phase):
    return [(metric.key, metric.lower_is_better, metric.decimals) for metric in phase.scoring.metrics]


def test_codabench_bundle_is_converted(organizer, client):
    competition, report = import_source(build_bundle(CODABENCH), owner=organizer)
    practice, final = list_phases(competition)
    assert (competition.slug, competition.registration, competition.logo.name) == ("bird-calls", "approval", "logo.svg")
    assert get_rules(practice) == ("practice", "public", "last", 100, 5, False)
    assert get_rules(final) == ("final", "public", "last", None, None, True)
    assert get_columns(practice) == [("both", False, 2), ("heard", False, 2), ("missed", True, 0)]
    assert [str(download) for download in practice.downloads.all()] == ["kit.zip"]
    assert score_trial_upload(practice, organizer) == {"heard": 2, "missed": 1, "both": 1.5}
    assert [line.partition(":")[0] for line in report.ignored] == ["fact_sheet", "tasks.0.is_public"]
    assert "from 2020-01-01 14:30:00 UTC to 2031-01-31 11:59:00 UTC" in " ".join(report.understood)
    assert "<p>closely</p>" in client.get(competition.get_absolute_url()).text


def test_codalab_bundle_is_converted(organizer):
    competition, report = import_source(build_bundle(CODALAB), owner=organizer)
    practice, final, later = list_phases(competition)
    assert list(map(str, competition.pages.all())) == ["Overview", "Data", "Prize list"]
    assert get_rules(practice) == ("practice", "public", "best", 100, 999, False)
    assert get_rules(final) == ("final", "blind", "last", 0, 999, True)
    assert (practice.closes, later.closes) == (datetime(2031, 1, 31, 11, 59, tzinfo=UTC), None)
    assert get_columns(practice) == [("heard", False, 2), ("place", True, 2), ("missed", True, 1)]
    assert b"https://example.org/calls" in practice.downloads.get().file.read()
    assert score_trial_upload(practice, organizer) == {"heard": 2, "missed": 1, "place": None}
    assert [line.partition(":")[0] for line in report.ignored] == ["allow_teams", "phases.2.color"]
    assert "Later shares its gold" in report.changed[-1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2031-12-31", "2031-12-31 00:00"),
        ("2-3-2031", "2031-02-03 00:00"),
        ("13-2-2031", "2031-02-13 00:00"),
        ("2031-12-31 14:30", "2031-12-31 14:30"),
        ("2031-02-27T23:59:00-12:00", "2031-02-28 11:59"),
        ("'27 February 2031 23:59 UTC-12'", "2031-02-28 11:59"),
        ("'2031-02-27 23:59 UTC -12:00'", "2031-02-28 11:59"),
    ],
)
def test_dates_keep_time_and_utc_offset(organizer, text, expected):
    competition, _ = import_source(build_bundle(CODABENCH, "2-1-2031", text), owner=organizer)
    assert f"{list_phases(competition)[1].opens:%Y-%m-%d %H:%M}" == expected


@pytest.mark.parametrize(("hidden", "expected"), [("false", [True, False]), ("true", [False, False])])
def test_show_log_is_off_with_hide_output_or_hidden_column(organizer, hidden, expected):
    competition, _ = import_source(build_bundle(CODABENCH, "hidden: true", f"hidden: {hidden}"), owner=organizer)
    assert [phase.scoring.program.show_log for phase in list_phases(competition)] == expected


def test_scorer_receives_bundle_phase_number(organizer):
    scorer = SCORER_SOURCE + "assert 'competition-phase: 0' in open(input_directory + '/metadata').read()"
    program = build_zip({"metadata": "command: python $program/compare.py $input $output", "compare.py": scorer})
    content = build_bundle(CODALAB, "phasenumber: 1", "phasenumber: 0", files={"program.zip": program})
    assert score_trial_upload(list_phases(import_source(content, owner=organizer)[0])[0], organizer)["heard"] == 2


@pytest.mark.parametrize(
    ("definition", "edit", "expected_message"),
    [
        (CODALAB, ("has_registration: true", "title: Again"), "title in line 2"),
        (CODALAB, ("operation: Avg", "operation: MRR, weights: '1, 2'"), "place.computed.weights"),
        (CODABENCH, ("computation: avg, ", ""), "computation_indexes of the column both"),
    ],
    ids=["repeated", "weights", "indexes"],
)
def test_ineffective_key_is_reported_as_ignored(organizer, definition, edit, expected_message):
    assert expected_message in " ".join(import_source(build_bundle(definition, *edit), owner=organizer)[1].ignored)


def test_task_joins_subtask_with_most_similar_name(organizer):
    third = "  - {index: 5, name: Late autumn, scoring_program: scoring/, reference_data: late}\nphases:"
    edits = ("[3]", "[5]", "tasks: [7]", "tasks: [7, 3]", "phases:", third)
    competition, report = import_source(
        build_bundle(CODABENCH, *edits, files={"late/birds.txt": "jay"}), owner=organizer
    )
    assert [phase.subtask.slug for phase in list_phases(competition) if phase.slug == "final"] == ["autumn"]
    assert "These tasks are one subtask, Autumn: Autumn, then Late autumn." in report.changed


@pytest.mark.parametrize(
    "edit",
    [
        ("primary_index: 2", "hidden: true"),
        ("primary_index: 2", "primary_index: 3"),
        ("fact_sheet: {}", "auto_run_submissions: false"),
    ],
)
def test_bundle_with_hidden_scores_imports_as_blind(organizer, edit):
    assert {
        phase.results for phase in list_phases(import_source(build_bundle(CODABENCH, *edit), owner=organizer)[0])
    } == {"blind"}


def test_parallel_tasks_become_subtasks(organizer):
    competition, _ = import_source(
        build_bundle(CODABENCH, "[3]", "[3, 7]", "tasks: [7]", "tasks: [7, 3]"), owner=organizer
    )
    golds = [(phase.subtask.slug, phase.scoring.gold.name) for phase in list_phases(competition)]
    assert sorted(golds) == [("autumn", "autumn.zip")] * 2 + [("spring", "spring.zip")] * 2


@pytest.mark.parametrize(
    ("definition", "edit"),
    [
        (CODABENCH, ("scoring/,", "scoring/, ingestion_program: kit,")),
        (CODALAB, ("label:", "is_scoring_only: no, label:")),
    ],
    ids=["codabench", "codalab"],
)
def test_code_bundle_is_rejected_unless_it_accepts_results(organizer, definition, edit):
    with pytest.raises(UserError, match="only work by running participants' code"):
        import_source(build_bundle(definition, *edit), owner=organizer)
    competition, report = import_source(
        build_bundle(definition, *edit, files={"sample_result_submission/a": "a"}), owner=organizer
    )
    assert score_trial_upload(list_phases(competition)[0], organizer)["heard"] == 2
    assert any("takes result files only" in line for line in report.changed)


@pytest.mark.parametrize(
    ("definition", "edit", "expected_message"),
    [
        (CODABENCH, ("version: 2", "version: 3"), "has version 3"),
        (CODABENCH, ("leaderboards:", "leaderboard:"), "leaderboards: Field required"),
        (CODABENCH, ("[3]", "[4]"), "no task has that index"),
        (CODABENCH, ("autumn.zip", "12345678-1234-1234-1234-123456789abc"), "stored on the original server"),
        (CODABENCH, ("autumn.zip", "../../autumn.zip"), "has no file"),
        (CODABENCH, ("scoring/", "kit"), "no metadata file"),
        (CODABENCH, ("2-1-2031", "March"), "needs a year, a month and a day"),
        (CODABENCH, ("2-1-2031", "2-1-2031 9:00 EST"), "as an offset"),
        (CODABENCH, ("2-1-2031", "2031-02-30"), "line 12: 2031-02-30 is not a possible date"),
        (CODABENCH, ("[0, 1, 3]", "[9]"), "not index 9"),
        (CODALAB, ("color: red", "public_data: autumn.zip"), "holds birds.txt, from the gold of Main · Final"),
        (CODALAB, (CODALAB, "- a list"), "must hold keys"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_invalid_bundle_is_rejected_with_reason(organizer, definition, edit, expected_message):
    with pytest.raises(UserError, match=expected_message):
        import_source(build_bundle(definition, *edit), owner=organizer)
    assert not Competition.objects.exists()


def test_external_symlink_in_gold_is_rejected(organizer, tmp_path):
    zipfile.ZipFile(io.BytesIO(build_bundle(CODABENCH))).extractall(tmp_path / "bundle")
    (tmp_path / "outside.txt").write_text("owl")
    (tmp_path / "bundle/wrapper/spring/more.txt").symlink_to(tmp_path / "outside.txt")
    with pytest.raises(UserError, match=r"more\.txt is a symlink"):
        import_source(tmp_path / "bundle", owner=organizer)


def test_scorer_environments_maps_image_to_interpreter(organizer, settings):
    competition, report = import_source(
        build_bundle(CODABENCH, files={"scoring/old.py": "print 'hello'"}), owner=organizer
    )
    assert any("Python 2" in line for line in report.changed)
    settings.SCORER_ENVIRONMENTS = {"codalab/codalab-legacy:py37": "/nowhere/python"}
    phase = list_phases(competition)[0]
    submit_predictions(Viewer(organizer, competition), [phase], ContentFile(b"wren", name="birds.txt"))
    run_queued_jobs()
    assert "/nowhere/python has no working Python" in phase.submissions.get().detail
    settings.SCORER_ENVIRONMENTS = {"codalab/codalab-legacy:py37": sys.prefix}
    assert score_trial_upload(phase, organizer)["heard"] == 2


def test_scorer_gets_removed_numpy_aliases_and_run_metadata(organizer):
    scorer = (
        "import numpy as np; np.float(1); assert 'elapsedTime' in open('/app/input/res/metadata').read()"
        + SCORER_SOURCE
    )
    competition, _ = import_source(build_bundle(CODABENCH, files={"scoring/compare.py": scorer}), owner=organizer)
    assert score_trial_upload(list_phases(competition)[0], organizer)["heard"] == 2


def test_import_command_prints_report_and_unique_slug(organizer, tmp_path, monkeypatch):
    monkeypatch.setattr(startup, "open_site", lambda **options: None)
    for name, content in (FILES | {"birds.yaml": yaml.safe_dump(yaml.safe_load(CODALAB))}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    first, second = (
        CliRunner().invoke(import_competition, [str(tmp_path), "--owner", "chair"]).output for _ in range(2)
    )
    assert "Ignored:\n- allow_teams" in first
    assert (first.split()[-1], second.split()[-1]) == ("bird-calls", "bird-calls-2")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"title: no zip", "This is not a competition"),
        (build_zip({"a/competition.yaml": "", "b/competition.yaml": ""}), "several competitions"),
        (build_zip(FILES)[:200], "damaged"),
    ],
    ids=["no zip", "two", "cut off"],
)
def test_source_without_exactly_one_competition_is_rejected(organizer, content, expected_message):
    with pytest.raises(UserError, match=expected_message):
        import_source(content, owner=organizer)
