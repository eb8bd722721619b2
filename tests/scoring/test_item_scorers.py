"""Item scorers that run in the user's own process."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import f1_score

from scoring import InvalidFile, Task, UserError, evaluate, read_gold, read_predictions, score
from scoring.item_scorers.execution import ItemScorerFailed, LocalItemScorer
from scoring.uncertainty import compare, interval
from tallyboard.cli.scoring import score as score_command

GOLD = b"id,question,result\na,one,1\nb,five,5\nc,nine,9\nd,two,2\n"
RUN = b"id,result\nd,2\nc,1\nb,6\na,0\n"
DISTANCE = """
LOWER_IS_BETTER = ["distance"]
PROPORTIONS = ["within_one"]

def validate_prediction(prediction):
    if not prediction["result"].isdigit():
        raise ValueError("result must be an integer")

def score_item(gold, prediction):
    print("debugging")
    distance = abs(int(gold["result"]) - int(prediction["result"]))
    return {"distance": distance, "within_one": distance <= 1}
"""
MACRO_F1 = """
def score_item(gold, prediction):
    a, b = gold["label"], prediction["label"]
    return {"hit " + a: a == b, "gold " + a: 1, "predicted " + b: 1}

def compute_scores(totals, item_count):
    scores = [2 * totals.get("hit " + x, 0) / (totals["gold " + x] + totals.get("predicted " + x, 0)) for x in "abc"]
    return {"macro_f1": sum(scores) / 3, "item_count": item_count}
"""


def read_scored_gold(source, content=GOLD, **fields):
    return read_gold(content, Task(item_scorer=LocalItemScorer("metric.py", source), **fields))


def test_scores_are_means_in_the_order_of_the_first_result(tmp_path):
    for name, content in {"metric.py": DISTANCE.encode(), "gold": GOLD, "run": RUN}.items():
        (tmp_path / name).write_bytes(content)
    expected = {"distance": 2.5, "within_one": 0.75}
    assert score(GOLD, RUN, item_scorer=tmp_path / "metric.py").scores == expected
    assert score(GOLD, RUN, item_scorer=tmp_path / "metric.py", metrics=["within_one"]).scores == {"within_one": 0.75}
    arguments = [f"{tmp_path}/gold", f"{tmp_path}/run", f"--item-scorer={tmp_path}/metric.py"]
    assert json.loads(CliRunner().invoke(score_command, [*arguments, "--json"]).stdout)["scores"] == expected
    assert "75.00%" in CliRunner().invoke(score_command, [*arguments, "--interval"]).stdout
    metrics = read_scored_gold(DISTANCE).task_type.selected_metrics
    assert [(metric.key, metric.lower_is_better) for metric in metrics] == [("distance", True), ("within_one", False)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,result\nd,2\n\nc,x\nb,6\na,0\n", "Line 4: result must be an integer"),
        (RUN.replace(b"result", b"output"), "Line 2: The field 'result' is missing"),
        (b'{"a": {"result": "1"}, "b": {"result": 5}, "c": {}, "d": {}}', "Item 2: A value is missing or has"),
        (b"id,result,result\nd,2,0\nc,1,0\nb,6,0\na,0,0\n", "repeats the column 'result'"),
        (RUN.replace(b"c,", b"e,"), "'e'"),
    ],
)
def test_invalid_prediction_has_a_line_number(content, message):
    with pytest.raises(InvalidFile, match=message):
        read_predictions(content, read_scored_gold(DISTANCE))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def score_item(", "SyntaxError"),
        ("import absent_module", "line 1, in <module>"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "must define score_item"),
        ("score_item = lambda g, p: 1.0", "dict of numbers"),
        ("score_item = lambda g, p: {'x': '1'}", "strings to numbers"),
        ("score_item = lambda g, p: {'x': float('nan')}", "not a finite number"),
        ("score_item = lambda g, p: {g['id']: 1}", "for the first item"),
        ("score_item = lambda g, p: {'a:b': 1}", "letters, digits"),
        ("score_item = lambda g, p: {'x': p['output']}", "SAMPLE_PREDICTION"),
        ("score_item = lambda g, p: {'x': 1}\nLOWER_IS_BETTER = ['y']", "LOWER_IS_BETTER"),
    ],
)
def test_unusable_scorer_is_rejected_with_the_gold(source, message):
    with pytest.raises(UserError, match=f"(?s)metric.py cannot be used.*{message}"):
        read_scored_gold(source)


def test_exception_in_score_item_is_not_an_invalid_file():
    gold = read_scored_gold("score_item = lambda g, p: {'x': 1 / int(p['result'])}")
    with pytest.raises(ItemScorerFailed, match=r"(?s)line 1.*ZeroDivisionError.*item 1 of the gold"):
        evaluate(gold, read_predictions(RUN, gold))


def test_compute_scores_matches_the_built_in_metric_with_one_request_for_all_resamples(monkeypatch):
    rng = np.random.default_rng(0)
    labels = rng.choice(list("abc"), (3, 3000)).tolist()
    labels[2] = labels[0][:1000] + labels[2][1000:2999] + ["unknown"]
    contents = [json.dumps([{"id": f"t{i}", "label": x} for i, x in enumerate(row)]).encode() for row in labels]
    gold, built_in_gold = read_scored_gold(MACRO_F1, contents[0]), read_gold(contents[0], Task())
    first, second = (read_predictions(content, gold) for content in contents[1:])
    expected = f1_score(labels[0][:100], labels[1][:100], average="macro")
    assert evaluate(gold, first, np.arange(3000) < 100).scores == pytest.approx(
        {"macro_f1": expected, "item_count": 100}
    )
    requests, send_request = [], LocalItemScorer.send_request
    monkeypatch.setattr(LocalItemScorer, "send_request", lambda *call: requests.append(call) or send_request(*call))
    monkeypatch.setattr("scoring.uncertainty.resampling._MAX_BATCH_ELEMENTS", 100)
    expected = interval(built_in_gold, read_predictions(contents[1], built_in_gold), "macro_f1")
    assert interval(gold, first) == pytest.approx(expected, abs=0.003)
    assert len(requests) == 2  # the score, and the resamples
    assert compare(gold, second, first).significant
    assert compare(gold, first, first).p_value == 1


def test_resample_with_a_division_by_zero_is_skipped():
    source = "score_item = lambda g, p: {'n': g['id'] == 'a'}\ncompute_scores = lambda t, count: {'x': 1 / t['n']}"
    gold = read_scored_gold(source)
    assert interval(gold, read_predictions(RUN, gold))[1] == 1


def test_sample_has_placeholders_or_the_declared_prediction():
    def write_sample(source):
        gold = read_scored_gold(source)
        return gold.task_type.write_sample(gold.schema, gold.task_type.get_metric()).splitlines()[0]

    assert write_sample(DISTANCE) == b'{"id": "a", "result": "0"}'
    source = "score_item = lambda g, p: {'x': g['result'] in p['top']}\nSAMPLE_PREDICTION = {'top': ['7']}"
    assert write_sample(source) == b'{"id": "a", "top": ["7"]}'
    with pytest.raises(UserError, match="defines no SAMPLE_PREDICTION"):
        write_sample("score_item = lambda g, p: {'x': 1 / int(p['result'])}")


def test_type_and_item_scorer_are_exclusive():
    with pytest.raises(UserError, match="either type or item_scorer"):
        read_scored_gold(DISTANCE, type="qa")


def test_first_column_that_could_hold_ids_requires_id_column():
    content, run = b"n,result\n7,5\n8,1\n", b"n,result\n8,1\n7,5\n"
    with pytest.raises(InvalidFile, match="'n' could hold the items' ids"):
        read_scored_gold(DISTANCE, content)
    for id_column, expected in (("n", 0), ("none", 4)):
        gold = read_scored_gold(DISTANCE, content, id_column=id_column)
        assert evaluate(gold, read_predictions(run, gold)).scores["distance"] == expected
    assert read_scored_gold(DISTANCE, b"result,n\n5,7\n1,8\n").ids is None


def test_totals_of_a_subset_have_only_the_statistics_of_its_items():
    source = """
def score_item(gold, prediction):
    return {gold["id"]: gold["result"] == prediction["result"]}

def compute_scores(totals, item_count):
    return {"mean": sum(totals.values()) / len(totals), "omitted": totals["b"]}
"""
    gold = read_scored_gold(source)
    mask = np.array([True, False, False, True])
    assert evaluate(gold, read_predictions(RUN, gold), mask).scores == {"mean": 0.5, "omitted": 0}
    assert interval(gold, read_predictions(GOLD, gold))[0] >= 1


def test_built_in_record_type_requires_id_column_for_the_same_gold():
    content, run = b"n,answer\n7,cat\n8,dog\n", b"n,answer\n8,dog\n7,cat\n"
    with pytest.raises(InvalidFile, match="'n' could hold the items' ids"):
        score(content, run, type="qa")
    assert score(content, run, type="qa", id_column="n").scores["exact_match"] == 1
