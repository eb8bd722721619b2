"""Error analyses and reports of the task types that have their own sections."""

import json

import pytest

from tests.support.factories import PAST, CompetitionFixture, get_board_path, get_phase_api_path, run_queued_jobs
from tests.support.reports import fetch_report, fetch_when_ready, run_due_analyses

CONLL = "<b>Ada</b>\t{}\nLovelace\t{}\nwrote\tO\n\nIn\tO\nLondon\t{}\n"
SPAN_GOLD = 'id,text,spans\na,You <i>fool</i>,"[[4, 15]]"\nb,Good day,[]\nc,Bad dog,"[[0, 3]]"\n'
QUESTIONS = {"q1": ["Paris"], "q2": ["blue whale"], "q3": []}
CASES = {  # the gold, a run, and the keys of the type's tables
    "sequence": (
        CONLL.format("B-PER", "I-PER", "B-LOC"),
        CONLL.format("B-PER", "O", "B-ORG"),
        ["entity-types", "entity-errors"],
    ),
    "span": (SPAN_GOLD, 'id,spans\na,"[[0, 3]]"\nb,[]\nc,"[[0, 3]]"\n', ["entity-types", "entity-errors"]),
    "generation": ("the cat sat on the mat\nit rains\n", "the cat sat on a mat\nit rains\n", ["segment-lengths"]),
    "retrieval": ("q1 0 d1 1\nq2 0 d2 1\n", "q1 Q0 d1 1 0.9 run\nq2 Q0 d7 1 0.9 run\n", ["queries"]),
    "qa": (json.dumps(QUESTIONS), json.dumps({"q1": "Paris", "q2": "a whale", "q3": ""}), ["answerability"]),
    "probability": ("0\n1\n1\n0\n", "0.1\n0.8\n0.4\n0.3\n", ["roc", "calibration"]),
}


def create_scored_run(task_type, downloads=("gold.txt",)):
    gold, run, _ = CASES[task_type]
    trial = {"gold": "gold.txt", "downloads": list(downloads)}
    fixture = CompetitionFixture(
        files={"gold.txt": gold.encode()},
        phases=[{"slug": "trial", "opens": PAST}],
        subtasks=[{"slug": "english", "type": task_type, "phases": {"trial": trial}}],
    )
    fixture.run = fixture.upload(fixture.captain, run.encode())
    run_queued_jobs()
    return fixture


def fetch_tables(fixture, user_client):
    return fetch_when_ready(user_client, f"/api/v1/submissions/{fixture.run.pk}/analysis").json()["tables"]


@pytest.mark.parametrize("task_type", CASES)
def test_analysis_and_report_have_the_tables_of_the_type_in_every_format(db, task_type):
    fixture, keys = create_scored_run(task_type), CASES[task_type][2]
    path = f"/submissions/{fixture.run.pk}/analysis/"
    assert "being computed" in fixture.captain.page.get(path).text
    tables = fetch_tables(fixture, fixture.captain)
    assert list(tables) == [*keys, "examples", "progress"]
    assert "Gold and prediction" in fixture.captain.page.get(path).text
    for key, table in tables.items():
        for suffix in ("tex", "md", "csv", *(("svg", "pdf") if table["figure"] else ())):
            assert fixture.captain.page.get(path, {"file": f"{key}.{suffix}"}).status_code == 200
    run_due_analyses()
    assert set(keys) <= fetch_report(fixture.organizer, "trial")["tables"].keys()
    assert fixture.organizer.page.get(f"{get_board_path()}report/").text.count("Signature: ") == 1


@pytest.mark.parametrize(
    ("task_type", "gold", "predicted"),
    [
        (
            "sequence",
            [["<b>Ada</b> Lovelace", "PER"], [" wrote", None]],
            [["<b>Ada</b>", "PER"], [" Lovelace wrote", None]],
        ),
        ("span", [["You ", None], ["<i>fool</i>", ""]], [["You", ""], [" <i>fool</i>", None]]),
    ],
)
def test_spans_are_highlighted_in_the_escaped_text(db, task_type, gold, predicted):
    fixture = create_scored_run(task_type)
    row = fetch_tables(fixture, fixture.captain)["examples"]["rows"][0]
    assert (row["gold"]["segments"], row["predicted"]["segments"]) == (gold, predicted)
    page = fixture.captain.page.get(f"/submissions/{fixture.run.pk}/analysis/").text
    assert "<mark>&lt;" in page and "<b>Ada" not in page and "<i>fool" not in page


def test_team_sees_sections_after_publishing_but_never_an_unreleased_gold(db):
    fixture = create_scored_run("generation", downloads=())
    assert list(fetch_tables(fixture, fixture.captain)) == ["progress"]
    assert list(fetch_tables(fixture, fixture.organizer)) == ["segment-lengths", "examples", "progress"]
    assert fixture.organizer.api.post(f"{get_phase_api_path()}/publish").status_code == 200
    assert list(fetch_tables(fixture, fixture.captain)) == ["segment-lengths", "progress"]
    path = f"/submissions/{fixture.run.pk}/analysis/"
    assert fixture.captain.page.get(path, {"file": "examples.csv"}).status_code == 404


def test_examples_are_ordered_by_item_score(db, monkeypatch):
    run = json.dumps({"q1": "in Paris", "q2": "a dolphin", "q3": ""})
    monkeypatch.setitem(CASES, "qa", (json.dumps(QUESTIONS), run, []))
    fixture = create_scored_run("qa")
    assert [row["item"] for row in fetch_tables(fixture, fixture.captain)["examples"]["rows"]] == ["q2", "q1"]


def test_roc_curve_is_a_figure(db):
    fixture = create_scored_run("probability")
    assert fetch_tables(fixture, fixture.captain)["roc"]["figure"]
    assert "False positive rate (%)" in fixture.captain.page.get(f"/submissions/{fixture.run.pk}/analysis/").text
