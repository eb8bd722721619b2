"""Gold columns and labels in imports, setup pages, the API and migrations."""

import random

import pytest
from django.db import transaction

from baselines.common.files import encode_lines
from competition.definitions.exporter import export_competition
from competition.evaluation.gold_cache import cached_golds
from competition.evaluation.runner import get_gold
from competition.models import Phase, Result, ScoringVersion, Subtask
from competition.schema import parse_definition
from scoring import Task, UserError, read_gold, read_predictions
from tests.support.archives import build_zip
from tests.support.factories import (
    CompetitionFixture,
    build_competition_files,
    build_upload,
    get_phase_api_path,
    run_queued_jobs,
)
from tests.support.migrations import rerun_migrations_after
from tests.support.reports import fetch_report, fetch_when_ready, run_due_analyses
from tests.support.setup_pages import SetupClient

pytestmark = pytest.mark.django_db

RANDOM = random.Random(0)
ROWS = [(f"t{index}", round(RANDOM.random(), 3), round(RANDOM.random(), 3)) for index in range(200)]
GOLD = encode_lines(["id,anger,joy", *(f"{id_},{anger},{joy}" for id_, anger, joy in ROWS)])
RUN = encode_lines(["id,anger,joy", *(f"{id_},{-anger},{joy}" for id_, anger, joy in ROWS)])
MISREAD_GOLD = encode_lines(f"t{index}:{'ab'[index % 2]}" for index in range(400))


def create_fixture(gold, *, files=None, phase="trial", phase_keys=None, **keys):
    subtask = {"slug": "english", "phases": {phase: {"gold": "gold.csv", **(phase_keys or {})}}, **keys}
    return CompetitionFixture(subtasks=[subtask], files={"gold.csv": gold, **(files or {})})


def score_run(fixture, content, user_client=None):
    submission = fixture.upload(user_client or fixture.captain, content)
    run_queued_jobs()
    return submission.results.get()


def test_targets_are_scored_exported_and_analysed():
    fixture = create_fixture(GOLD, type="regression", value_columns=["anger", "joy"])
    results = [score_run(fixture, RUN), score_run(fixture, RUN.replace(b"-", b"1"), fixture.rival)]
    scores = fixture.get_board(fixture.visitor)["rows"][1]["scores"]
    assert [scores[key] for key in ("pearson", "pearson:anger", "pearson:joy")] == pytest.approx([0, -1, 1])
    exported = parse_definition(export_competition(fixture.competition)["tallyboard.yaml"])
    assert exported.subtasks[0].value_columns == ["anger", "joy"]
    gold = get_gold(fixture.get_phase().scoring)
    assert read_predictions(
        gold.task_type.write_sample(gold.schema, gold.task_type.get_metric()), gold
    ).values.shape == (200, 2)
    run_due_analyses()
    assert fetch_report(fixture.organizer, "trial")["tables"]["unsolved"]["rows"][0]["gold"].startswith("anger ")
    query = f"a={results[0].submission_id}&b={results[1].submission_id}"
    assert fetch_when_ready(fixture.visitor, f"{get_phase_api_path()}/compare?{query}").json()["p_value"] < 0.01


@pytest.mark.parametrize(
    "download", [GOLD, encode_lines(f"{id_}\t{anger}" for id_, anger, _ in ROWS)], ids=["all", "one"]
)
@pytest.mark.parametrize("value_columns", [[], ["anger", "joy"]])
def test_download_with_a_blind_target_is_rejected(download, value_columns):
    with pytest.raises(UserError, match=r"data\.csv"):
        create_fixture(
            GOLD,
            files={"data.csv": download},
            phase="test",
            phase_keys={"downloads": ["data.csv"]},
            type="regression",
            value_columns=value_columns,
        )


def test_gold_with_one_corrected_target_is_the_same_test_set():
    phases = {"test": {"gold": "gold.csv"}, "post": {"gold": "corrected.csv"}}
    fixture = create_fixture(GOLD, files={"corrected.csv": RUN}, type="regression", phases=phases)
    assert fixture.get_phase("test").scoring.test_set == fixture.get_phase("post").scoring.test_set


@pytest.mark.parametrize(
    "content",
    [
        b"2\t0.5\n0\t0.1\n1\t0.2\n",
        b"2\t0.5\t1\n0\t0.1\t2\n1\t0.2\t3\n",
        b"anger,joy\n0.5,1\n0.1,2\n0.2,3\n",
        b"id,anger,joy\n2,0.5,1\n0,0.1,2\n1,0.2,3\n",
    ],
)
def test_sample_is_a_valid_run(content):
    gold = read_gold(content, Task("regression"))
    assert (
        read_predictions(gold.task_type.write_sample(gold.schema, gold.task_type.get_metric()), gold).values.shape
        == gold.values.shape
    )


def test_page_selects_targets():
    fixture = create_fixture(GOLD, type="regression")
    setup_client = SetupClient(fixture.organizer)
    assert "mean over 2 targets" in setup_client.upload_file(RUN)
    assert "mean over 1 target" in setup_client.post(
        setup_client.current_path, "reparse", type="regression", value_columns="joy"
    )
    assert "not both" in setup_client.change_scoring("english", value_column="joy", value_columns="anger")
    assert 'value="anger"' in setup_client.change_scoring("english", value_columns="anger")
    assert score_run(fixture, RUN).scores["pearson"] == pytest.approx(-1)


def test_imported_labels_keep_the_gold_column_order():
    fixture = create_fixture(b"id,joy,anger\nt1,1,0\nt2,0,1\nt3,1,1\n", type="multilabel")
    assert score_run(fixture, b'{"t1": [1, 0], "t2": [0, 1], "t3": [1, 1]}').scores["macro_f1"] == 1


def test_lookalike_labels_in_two_golds_are_rejected():
    phases = {"trial": {"gold": "gold.csv"}, "test": {"gold": "other.csv"}}
    with pytest.raises(UserError, match="one label or two"):
        create_fixture(b"pos\nneg\n", files={"other.csv": b"pos.\nneg\n"}, phases=phases)


def test_distinct_labels_are_rejected_in_a_folder():
    with pytest.raises(UserError, match="nearly all distinct"):
        create_fixture(MISREAD_GOLD)


def test_distinct_labels_are_rejected_on_pages(fixture):
    setup_client = SetupClient(fixture.organizer)
    assert "nearly all distinct" in setup_client.upload_file(MISREAD_GOLD)
    assert "nearly all distinct" in setup_client.upload_file(MISREAD_GOLD, "schedule/english/test/")
    assert len(fixture.get_phase().subtask.task.labels) == 3


def test_distinct_labels_are_rejected_by_the_api(fixture):
    subtask = {"slug": "english", "phases": {"test": {"gold": "gold.csv"}}}
    archive = build_zip(build_competition_files("misread", files={"gold.csv": MISREAD_GOLD}, subtasks=[subtask]))
    job = fixture.organizer.api.post("/api/v1/drafts", {"file": build_upload(archive, "folder.zip")}).json()
    run_queued_jobs()
    assert "nearly all distinct" in fixture.organizer.api.get(f"/api/v1/setup-jobs/{job['id']}").json()["detail"]


def test_yaml_scalars_are_text_as_typed():
    definition = parse_definition(b"""
format: 1
slug: 010
title: 1.10
phases: [{slug: 2027-01-01, opens: 2027-01-01, carry: no, limit: {total: 010}}]
subtasks: [{slug: no, language: no, average_over: [010, 1.10, 0x1F, 1_0, 1:30, On, null, +1], phases: {2027-01-01: {}}}]
""")
    (phase,), (subtask,) = definition.phases, definition.subtasks
    assert (definition.slug, definition.title, subtask.slug, subtask.language) == ("010", "1.10", "no", "no")
    assert subtask.average_over == ["010", "1.10", "0x1F", "1_0", "1:30", "On", "null", "+1"]
    assert (phase.opens.isoformat(), phase.carry, phase.limit.total) == ("2027-01-01T00:00:00+00:00", False, 10)


@pytest.mark.parametrize(
    ("type_", "gold", "metric"),
    [
        ("regression", GOLD, "pearson"),
        ("classification", b"id,topic,sentiment\nt1,a,b\nt2,b,a\nt3,b,b\n", "accuracy"),
    ],
    ids=["regression", "classification"],
)
@pytest.mark.django_db(transaction=True)
def test_migration_keeps_the_value_column(type_, gold, metric):
    fixture = create_fixture(gold, type=type_, value_column="3")
    for row in (Subtask.objects.get(), ScoringVersion.objects.get()):
        del row.task_fields["value_columns"]
        row.task_fields["value_column"] = ""
        row.save()
    rerun_migrations_after("competition", "0002")
    cached_golds.clear()
    phase = fixture.get_phase()
    assert phase.subtask.task == phase.scoring.task
    assert get_gold(phase.scoring).fingerprint == phase.scoring.fingerprint
    run = encode_lines(",".join(line.split(",")[::2]) for line in gold.decode().splitlines())
    assert score_run(fixture, run).scores[metric] == pytest.approx(1)


@pytest.mark.parametrize("type_", ["classification", "multilabel"])
@pytest.mark.parametrize(("is_published", "expected"), [(False, 0.75), (True, 6 / 7)])
@pytest.mark.django_db(transaction=True)
def test_migration_recomputes_unsealed_micro_f1(type_, is_published, expected):
    fixture = create_fixture(
        encode_lines("aabb"), files={"abc": encode_lines("abc")}, type=type_, labels="abc", primary="micro_f1"
    )
    result = score_run(fixture, encode_lines("acbb"))
    Result.objects.update(scores=result.scores | {"micro_f1": 6 / 7}, sort_score=6 / 7)
    if is_published:
        Phase.objects.update(published_at=result.submission.received_at)
    rerun_migrations_after("leaderboard", "0001")
    run_queued_jobs()
    result.refresh_from_db()
    assert (result.scores["micro_f1"], result.sort_score) == pytest.approx((expected, expected))


def test_decimal_comma_is_rejected_in_a_new_gold_but_not_in_a_stored_one():
    gold = b"t1,0,25\nt2,0,5\nt3,1,75\n"
    with pytest.raises(UserError, match="decimal comma"), transaction.atomic():
        create_fixture(gold, type="regression", value_column="-1")
    fixture = create_fixture(gold, type="regression", value_column="3")
    for row in (Subtask.objects.get(), ScoringVersion.objects.get()):
        row.task_fields["value_column"] = "-1"  # as after the upgrade
        row.save()
    cached_golds.clear()
    assert score_run(fixture, b"t1,25\nt2,5\nt3,75\n").scores["rmse"] == 0


def test_scored_run_that_no_longer_parses_does_not_fail_analysis():
    fixture = create_fixture(GOLD, type="regression")
    invalid_submission, _ = score_run(fixture, RUN).submission, score_run(fixture, GOLD, fixture.rival)
    invalid_submission.file = fixture.upload(fixture.captain, b"id,anger,joy\n").file
    invalid_submission.save(update_fields=["file"])
    run_due_analyses()
    assert {analysis.status for analysis in fixture.get_phase().scoring.analyses.all()} == {"done"}
    assert len(fetch_report(fixture.organizer, "trial")["tables"]["ranking"]["rows"]) == 2
