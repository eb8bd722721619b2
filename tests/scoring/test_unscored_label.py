"""Items whose gold has the `unscored_label` count in no score."""

import pytest

from scoring import InvalidFile, Task, read_gold, read_predictions, score
from scoring.api import read_source
from scoring.leakage.gold_search import GoldMatcher
from scoring.readers.table import Table
from scoring.uncertainty import interval

OPTIONS = {"unscored_label": "tie"}


@pytest.mark.parametrize(
    ("options", "gold", "run"),
    [
        ({}, ["tie", "a", "b", "Tie", "b"], ["b", "a", "a", "a", "b"]),
        ({"labels": ["a", "b"]}, ["tie", "a", "b", "tie", "b"], ["tie", "a", "a", "a", "b"]),
        ({"labels": ["a", "b", "tie"]}, ["tie", "a", "b", "tie", "b"], ["tie", "a", "tie", "a", "b"]),
        ({"type": "ranking"}, ["tie", "a", "b", "tie", "b"], [["a", "b"]] * 4 + [["b", "a"]]),
        ({"type": "multilabel"}, [["tie"], ["a"], ["a", "b"], ["a", "tie"], ["b"]], [["a"]] * 5),
        ({"type": "regression"}, ["tie", 0.5, 0.25, "tie", 2.5], [9.5, 0.5, 1.5, -3.5, 2.5]),
        ({"type": "probability"}, ["tie", 0, 1, "tie", 1], [0.9, 0.2, 0.1, 0.5, 0.7]),
    ],
)
def test_scores_equal_those_without_the_items(options, gold, run):
    expected = score(*([values[index] for index in (1, 2, 4)] for values in (gold, run)), **options)
    actual = score(gold, run, options=OPTIONS, **options)
    assert (actual.items, actual.scores, actual.labels) == (3, expected.scores, expected.labels)


def test_interval_and_preview_skip_the_items():
    gold = read_gold(read_source(["a", "tie", "b", "tie"] * 10), Task(options=OPTIONS))
    assert interval(gold, read_predictions(read_source(["a", "b", "b", "b"] * 10), gold)) == (1, 1)
    assert gold.format_preview(2) == [("1", "a"), ("2", "tie")]


def test_gold_without_scored_items_is_refused():
    with pytest.raises(InvalidFile, match="Every item has the unscored label"):
        score(["tie", "tie"], ["a", "b"], options=OPTIONS)


def test_copy_of_the_gold_is_detected():
    cells = [["a", "b", "tie"][index * index // 7 % 11 % 3] for index in range(300)]
    matcher = GoldMatcher(read_gold(read_source(cells), Task(options=OPTIONS)))
    assert matcher.matches_table(Table([cells], range(300)))
