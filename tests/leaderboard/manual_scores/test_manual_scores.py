import csv
import io
import json
import zipfile

import pytest
from django.core.files.base import ContentFile

from competition.bundles.importer import import_source
from competition.definitions.exporter import export_competition
from competition.evaluation.versions import propose_correction
from competition.models import StoredFile, build_zip_response
from leaderboard.corrections.services import apply_correction
from leaderboard.manual_scores.parsing import read_score_sheet
from leaderboard.models import Publication
from leaderboard.rendering.spreadsheets import build_xlsx_response
from scoring.errors import UserError
from scoring.task import Metric
from tests.support.courses import UPLOAD_QUESTION, patch_settings, read_export, submit_to_division
from tests.support.factories import (
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_board_path,
    get_phase_api_path,
    post_json,
    run_queued_jobs,
)
from tests.support.setup_pages import SetupClient

pytestmark = pytest.mark.django_db
PAGE = "/competitions/emoji/manage/rankings/english/trial/manual/"
API = f"{get_phase_api_path()}/manual"
COLUMNS = [{"key": "fluency"}, {"key": "errors", "lower_is_better": True}]
METRICS = [Metric("fluency", "Fluency score")]
RUN_NAMES = {"run-0123456789": ["Otters"], "run-abcdefabcd": ["Wrens, Ltd"]}


def host_task(**rules):
    return CompetitionFixture(subtasks=[{"slug": "english", "phases": {"trial": rules}}])


def set_scores(fixture, note="", **scores_by_team):
    codes = {run["name"]: run["code"] for run in fixture.organizer.api.get(API).json()["runs"]}
    body = {"scores": {codes[team]: scores for team, scores in scores_by_team.items()}, "note": note}
    return fixture.organizer.api.patch(f"{API}/scores", body, content_type="application/json")


def get_ranking(fixture, key="fluency"):
    return [(row["rank"], row["team"], row["scores"].get(key)) for row in fixture.get_board(fixture.visitor)["rows"]]


def collect_files(fixture):
    for user_client, text in ((fixture.captain, b"draft"), (fixture.captain, b"a poem"), (fixture.rival, b"a song")):
        fixture.upload(user_client, text, name="final.Otters")
    run_queued_jobs()


def test_phase_without_a_gold_is_ranked_by_judges_of_anonymous_runs():
    fixture = host_task(manual={"columns": COLUMNS})
    collect_files(fixture)
    content = fixture.organizer.api.get(f"{API}/runs").getvalue()
    archive = zipfile.ZipFile(io.BytesIO(content))
    codes = [row["run"] for row in csv.DictReader(io.StringIO(archive.read("scores.csv").decode("utf-8-sig")))]
    texts = {code: archive.read(f"runs/{code}.txt") for code in codes}
    assert (sorted(texts.values()), codes, b"tters" in content) == ([b"a poem", b"a song"], sorted(codes), False)
    sheet = "run;Fluency\n" + "".join(f"{code};{'4,5' if text == b'a song' else 3}\n" for code, text in texts.items())
    assert fixture.organizer.api.post(f"{API}/scores", {"file": build_upload(sheet.encode())}).json() == {"changed": 2}
    assert get_ranking(fixture) == [(1, "Wrens", 4.5), (2, "Otters", 3)]


def test_every_page_of_a_phase_without_a_gold_opens():
    fixture = host_task(manual={"columns": COLUMNS}, results="blind")
    collect_files(fixture)
    set_scores(fixture, Otters={"fluency": 3})
    run_path = fixture.get_phase().submissions.first().get_absolute_url()
    paths = [get_board_path() + suffix for suffix in ("", "csv/", "report/", "compare/")]
    paths += [
        run_path,
        f"{run_path}analysis/",
        PAGE,
        PAGE.removesuffix("manual/"),
        PAGE.replace("manual/", "correction/"),
    ]
    paths += [
        f"/competitions/emoji/{path}" for path in ("submit/", "data/", "manage/submissions/", "manage/baselines/")
    ]
    paths += [
        f"/competitions/emoji/manage/setup/{path}"
        for path in ("", "audit/", "subtasks/english/", "schedule/english/trial/")
    ]
    api_paths = [f"/api/v1/competitions/emoji{path}" for path in ("", "/subtasks/english/kit", "/exports/archive.zip")]
    for _ in range(2):
        statuses = {path: fixture.organizer.page.get(path).status_code for path in paths}
        statuses |= {path: fixture.organizer.api.get(path).status_code for path in api_paths}
        run_queued_jobs()
    assert statuses == dict.fromkeys(statuses, 200)
    assert not fixture.competition.background_jobs.exclude(status="done").exists()
    assert not fixture.get_phase().scoring.analyses.exclude(status="done").exists()


def test_manual_primary_survives_rescoring_and_does_not_select_the_run():
    fixture = host_task(gold="trial.labels", manual={"columns": COLUMNS, "primary": "errors"})
    best_run, _, _ = (
        fixture.submit_run(*run) for run in ((fixture.captain, 0), (fixture.captain, 3), (fixture.rival, 2))
    )
    assert get_ranking(fixture, "errors") == [(None, "Otters", None), (None, "Wrens", None)]
    set_scores(fixture, Otters={"errors": 7}, Wrens={"errors": 2})
    gold = StoredFile.store_file(ContentFile(build_predictions(1), name="gold.txt"))
    correction = propose_correction(fixture.get_viewer(fixture.organizer), fixture.get_phase(), gold=gold)
    run_queued_jobs()
    correction.refresh_from_db()
    apply_correction(correction)
    assert get_ranking(fixture, "errors") == [(1, "Wrens", 2), (2, "Otters", 7)]
    scores = fixture.captain.api.get(f"/api/v1/submissions/{best_run.pk}").json()["scores"]
    assert (scores["errors"], scores["accuracy"] < 1) == (7, True)
    fixture.organizer.api.put(API, {"columns": COLUMNS[:1]}, content_type="application/json")
    assert get_ranking(fixture, "errors") == [(1, "Otters", None), (2, "Wrens", None)]


def test_manual_scores_are_blind_until_published_and_then_sealed():
    fixture = host_task(manual={"columns": COLUMNS}, results="blind")
    collect_files(fixture)
    set_scores(fixture, Otters={"fluency": 3.125})
    run = fixture.get_phase().submissions.exclude(manual_scores={}).get()
    for path in (run.get_absolute_url(), get_board_path(), "/competitions/emoji/submit/"):
        assert "3.12" not in fixture.captain.page.get(path).text
    assert fixture.captain.api.get(f"/api/v1/submissions/{run.pk}").json()["scores"] is None
    response = post_json(fixture.organizer, f"{get_phase_api_path()}/publish")
    assert (response.status_code, "Entries without a score for Fluency: 1" in response.text) == (409, True)
    post_json(fixture.organizer, f"{get_phase_api_path()}/publish?confirm=true")
    assert set_scores(fixture, Wrens={"fluency": 5}).status_code == 400
    assert set_scores(fixture, "A late judge.", Wrens={"fluency": 5}).status_code == 200
    second, first = (json.loads(publication.document) for publication in Publication.objects.all())
    assert (first["primary"], [row["scores"] for row in first["rows"]]) == ("fluency", [{"fluency": 3.125}, {}])
    assert "Wrens has new scores" in second["note"]
    assert "3.12" in fixture.visitor.page.get(f"{get_board_path()}versions/1/").text


def test_columns_and_scores_are_entered_in_the_browser():
    fixture = host_task()
    setup_client = SetupClient(fixture.organizer)
    assert "Saved." in setup_client.post(PAGE, "columns", title="Fluency", primary="*")
    collect_files(fixture)
    otters, wrens = (f"{run['code']}:fluency" for run in fixture.organizer.api.get(API).json()["runs"])
    assert "Enter a plain number" in setup_client.post(PAGE, "scores", **{otters: "good"})
    set_scores(fixture, Wrens={"fluency": 1})  # another judge, while the page is open
    assert "Changed 1 score." in setup_client.post(PAGE, "scores", **{otters: "4,5", wrens: ""})
    assert get_ranking(fixture) == [(1, "Otters", 4.5), (2, "Wrens", 1)]
    assert "need at least one manual column" in setup_client.post(PAGE, "columns", removed=["fluency"])


def test_gold_that_arrives_later_scores_the_collected_files():
    fixture = host_task(manual={"columns": COLUMNS})
    fixture.submit_run(fixture.captain, 0)
    set_scores(fixture, Otters={"fluency": 3})
    gold = StoredFile.store_file(ContentFile(build_predictions(), name="gold.txt"))
    correction = propose_correction(fixture.get_viewer(fixture.organizer), fixture.get_phase(), gold=gold)
    run_queued_jobs()
    correction.refresh_from_db()
    apply_correction(correction)
    assert (get_ranking(fixture), get_ranking(fixture, "accuracy")) == ([(1, "Otters", 3)], [(1, "Otters", 1)])


def test_gold_is_refused_if_a_metric_has_the_key_of_a_manual_column():
    fixture = host_task(manual={"columns": [{"key": "accuracy"}]})
    gold = StoredFile.store_file(ContentFile(build_predictions(), name="gold.txt"))
    with pytest.raises(UserError, match="has a manual column accuracy"):
        propose_correction(fixture.get_viewer(fixture.organizer), fixture.get_phase(), gold=gold)


def test_course_with_pseudonyms_and_divisions_is_graded_by_team_name():
    fixture = host_task(gold="trial.labels", manual={"columns": COLUMNS})
    patch_settings(fixture, pseudonyms=True, upload_question=UPLOAD_QUESTION)
    submit_to_division(fixture.captain, "Constrained", 0)
    submit_to_division(fixture.captain, "Unconstrained", 1)
    submit_to_division(fixture.rival, "Constrained", 2)
    names = [run["name"] for run in fixture.organizer.api.get(API).json()["runs"]]
    assert names == ["Otters · Constrained", "Otters · Unconstrained", "Wrens · Constrained"]
    response = fixture.organizer.api.post(f"{API}/scores", {"file": build_upload(b"team,fluency\nOtters,1\n")})
    assert "has several runs" in response.json()["detail"]
    sheet = "team;fluency\nWrens;3,125\nOtters · Constrained;4,5\n".encode()
    assert fixture.organizer.api.post(f"{API}/scores", {"file": build_upload(sheet)}).json() == {"changed": 2}
    grades = {row["team"]: row["english/trial fluency"] for row in read_export(fixture, "grades")}
    assert grades == {"Otters": "4.5", "Wrens": "3.125"}


def test_subtask_without_a_gold_is_created_in_the_browser():
    fixture = host_task()
    fixture.competition.subtasks.all().delete()
    setup_client = SetupClient(fixture.organizer)
    assert "people judge the files" in setup_client.get()
    fields = {"judged-title": "English", "judged-criterion": "Rank", "judged-results": "public"}
    assert "already has a column rank" in setup_client.post("subtasks/", "judged", **fields)
    setup_client.post("subtasks/", "judged", **fields | {"judged-criterion": "Overall quality"})
    assert "No gold: it collects files" in setup_client.get("subtasks/")
    phase = fixture.get_phase("evaluation")
    assert (phase.counts, [metric.title for metric in phase.board_metrics]) == ("last", ["Overall quality"])
    page_text = fixture.captain.page.get("/competitions/emoji/submit/").text
    assert [text in page_text for text in ("Upload a file", "Check my file", "CSV")] == [True, False, False]
    fixture.upload(fixture.captain, b"a poem", "evaluation")
    run_queued_jobs()
    assert [row["team"] for row in fixture.get_board(fixture.visitor, "evaluation")["rows"]] == ["Otters"]


def test_export_keeps_the_columns():
    fixture = host_task(manual={"columns": COLUMNS, "primary": "errors"})
    content = build_zip_response("export", export_competition(fixture.competition)).getvalue()
    competition, report = import_source(content, owner=fixture.organizer.user, slug="copy")
    assert "English is ranked by Errors (lower is better), and also shows Fluency" in " ".join(report.understood)
    phase = competition.subtasks.get().phases.get()
    assert (phase.board_metrics, phase.scoring.is_collection) == (fixture.get_phase().board_metrics, True)


@pytest.mark.parametrize(
    "content",
    [
        b"run,fluency\nrun-0123456789,4.5\nrun-abcdefabcd,3\n",
        "Judge 1\r\n\r\nRun;Comment;FLUENCY\r\nrun-0123456789;très bien;4,5\r\n;;\r\nrun-abcdefabcd;;3\r\n".encode(
            "cp1252"
        ),
        "team\tFluency score\notters\t4.5\nWrens, Ltd\t3\n".encode("utf-16"),
        build_xlsx_response("", [["run", "fluency"], ["run-0123456789", 4.5], ["run-abcdefabcd", 3]]).content,
    ],
)
def test_saved_forms_of_a_sheet_give_the_same_scores(content):
    expected = {"run-0123456789": {"fluency": 4.5}, "run-abcdefabcd": {"fluency": 3}}
    assert read_score_sheet(content, METRICS, RUN_NAMES) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"run,adequacy\nrun-0123456789,1\n", "at least one of: fluency"),
        (b"team,fluency\nOtters,1\nMoles,2\n", "Line 3: 'Moles' is no run or team"),
        (b"team,fluency\nOtters,1\nOtters,2\n", "Line 3 repeats"),
        (b"team,comment,score,fluency\nMoles,very good,,4\nOtters,,,3\n", "Moles"),
        (b"team,fluency\nOtters,nan\n", "not a plain number"),
        (b'team,fluency\nOtters,"1,250"\n', "not a plain number"),
        (b"run;fluency\nrun-0123456789;1.250\nrun-abcdefabcd;3,5\n", "not a plain number"),
        (b"run,fluency\nrun-0123456789,4,5\nrun-abcdefabcd,3,5\n", "header|column"),
    ],
)
def test_ambiguous_sheet_is_refused(content, message):
    with pytest.raises(UserError, match=message):
        read_score_sheet(content, METRICS, RUN_NAMES)
