"""Regression with several targets."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from scoring import InvalidFile, Predictions, Task, UserError, read_gold, score
from scoring.api import read_source
from scoring.audit import Split, audit, labels_of
from scoring.uncertainty import compare, groups, interval
from tallyboard.cli.scoring import score as score_command

GOLD = b"id,anger,joy\na,0,3\nb,1,2\nc,3,0\n"
RUN = b"id,anger,joy\na,3,3\nb,2,2\nc,0,0\n"  # anger is reversed


@pytest.mark.parametrize(
    "run",
    [
        RUN,
        b"joy;id;Anger\n0;c;0\n3;a;3\n2;b;2\n",
        b"a\t3\t3\nb\t2\t2\nc\t0\t0\n",
        {"a": {"joy": 3, "anger": 3}, "b": {"joy": 2, "anger": 2}, "c": {"joy": 0, "anger": 0}},
    ],
)
def test_score_is_the_mean_over_targets(run):
    scores = score(GOLD, run, type="regression").scores
    assert [scores[key] for key in ("pearson", "pearson:anger", "pearson:joy")] == pytest.approx([0, -1, 1])
    assert scores["mae"] == pytest.approx(7 / 6)


@pytest.mark.parametrize(
    ("header", "targets"),
    [
        ("id,anger,joy", ("anger", "joy")),
        ("id,anger_score,joy_score", ("anger_score", "joy_score")),
        ("id,anger,toxicity_index", ("anger", "toxicity_index")),
        ("id,intensity,confidence", ("intensity", "confidence")),
        ("id,x,y", ("x", "y")),
        ("id,score,year", ()),
    ],
)
def test_default_targets(header, targets):
    gold = read_gold(f"{header}\na,0.1,0.2\nb,0.3,0.4\n".encode(), Task("regression"))
    assert (gold.targets, gold.ids, gold.values_by_target[0].tolist()) == (targets, ["a", "b"], [0.1, 0.3])


@pytest.mark.parametrize("header", ["paper,score", "paper_id,score", "paper_id,anger"])
@pytest.mark.parametrize("ids", [["2101.00123", "2102.00456", "2103.00789"], ["1.1", "1.2", "2.1"]])
def test_decimal_ids_are_matched(header, ids):
    rows = [f"{item_id},{value}" for item_id, value in zip(ids, (0.5, 0.2, 0.3), strict=True)]
    gold, run = ("\n".join([header, *order]).encode() for order in (rows, rows[-1:] + rows[:-1]))
    assert score(gold, run, type="regression").scores["rmse"] == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"sentence_no,intensity\n1.1,0.5\n1.2,0.2\n2.1,0.3\n", "'sentence_no' could hold ids or a target"),
        (b'[{"paper": 1.1, "score": 0.5}, {"paper": 1.2, "score": 0.2}]', "'paper' could hold ids or a target"),
        (b"id,toxicity_index,anger\na,1,0.5\nb,3,0.2\nc,2,0.3\n", "'toxicity_index' could hold ids or a target"),
        (b"id,anger,joy\na,-,0.5\nb,-,0.2\nc,2,0.3\n", "'-' is no usable number"),
        (b'{"anger": {"0": 1, "1": 2}, "joy": {"0": 3, "1": 1}}', "'anger', 'joy' could be ids or column names"),
    ],
)
def test_gold_with_uncertain_targets_is_rejected(content, message):
    with pytest.raises(InvalidFile, match=message):
        read_gold(content, Task("regression"))


@pytest.mark.parametrize("id_name", ["id", "name"])
def test_integer_target_named_like_an_index_is_scored(id_name):
    content = f"{id_name},toxicity_index,user_id,anger\na,1,7,0.5\nb,3,7,0.2\nc,1,8,0.3\n".encode()
    gold = read_gold(content, Task("regression", id_column=id_name))
    assert gold.targets == ("toxicity_index", "anger")


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_nested_json_is_oriented_by_the_targets(orient):
    gold, run = (pd.read_csv(io.BytesIO(content), index_col="id").to_json(orient=orient) for content in (GOLD, RUN))
    for content, targets in ((GOLD, ()), (gold.encode(), ("anger", "joy"))):
        scores = score(content, run.encode(), type="regression", value_columns=targets).scores
        assert [scores["pearson:anger"], scores["pearson:joy"]] == pytest.approx([-1, 1])


def test_gold_without_ids_keeps_its_first_target():
    gold = read_gold(b"anger,joy\n0.1,0.2\n0.3,0.4\n", Task("regression"))
    assert (gold.targets, gold.ids) == (("anger", "joy"), None)
    with pytest.raises(InvalidFile, match="'anger' could hold ids or a target"):
        read_gold(b"anger,joy\n10,30\n55,20\n", Task("regression"))


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (b"id,joy\na,3\nb,2\nc,0\n", "0 columns named 'anger'"),
        (b"a,3\nb,2\nc,0\n", "cannot be matched to the targets"),
        (b"id,anger,joy\na,,3\nb,,2\nc,,0\n", "column 'anger' is empty"),
    ],
)
def test_missing_target_is_rejected(run, message):
    with pytest.raises(InvalidFile, match=message):
        score(GOLD, run, type="regression")


@pytest.mark.parametrize("options", [{"type": "ranking"}, {"type": "regression", "value_column": "joy"}])
def test_value_columns_conflicts_are_rejected(options):
    with pytest.raises(UserError, match="value_columns"):
        read_gold(GOLD, Task(value_columns=("anger",), **options))


def test_command_selects_and_prints_targets(tmp_path):
    (tmp_path / "gold").write_bytes(GOLD)
    (tmp_path / "run").write_bytes(RUN)
    arguments = [str(tmp_path / "gold"), str(tmp_path / "run"), "--type", "regression"]
    assert "anger -1.0000" in " ".join(CliRunner().invoke(score_command, arguments).output.split())
    output = CliRunner().invoke(score_command, [*arguments, "--value-columns", "anger", "--json"]).output
    scores = json.loads(output)["scores"]
    assert scores["pearson"] == scores["pearson:anger"] == pytest.approx(-1)
    assert "pearson:joy" not in scores


def test_score_of_one_target_may_be_primary():
    gold = read_gold(GOLD, Task("regression", metrics=("mae:joy", "mae")))
    assert interval(gold, Predictions(gold.values + np.array([5, 1]), [])) == pytest.approx((1, 1))
    with pytest.raises(UserError, match="no target 'fear'"):
        read_gold(GOLD, Task("regression", metrics=("mae:fear",)))


def test_analyses_use_every_target():
    rng = np.random.default_rng(0)
    values = rng.random((200, 2))
    gold = read_gold(read_source([{"anger": anger, "joy": joy} for anger, joy in values]), Task("regression"))
    noisy = values + rng.normal(0, 0.1, values.shape)
    runs = [Predictions(noisy, []), Predictions(noisy * [-1, 1], [])]
    low, high = interval(gold, runs[1])
    assert -0.05 < low < high < 0.05
    assert compare(gold, *runs).significant
    assert compare(gold, *runs, "pearson:joy").p_value == 1
    assert groups(gold, [0, 1], runs.__getitem__) == [[0], [1]]


def test_audit_finds_a_conflict_in_any_target():
    gold = read_gold(b"id,anger,joy\na,0,1\nb,1,1\nc,2,1\n", Task("regression"))
    findings = audit([Split("test", ["x", "y", "x"], labels_of(gold))])
    assert findings == audit([Split("test", ["x", "y", "x"], [0.0, 1.0, 2.0])]) != []
