import gzip
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from scoring import TASK_TYPES, InvalidFile, Label, Task, detect_task, read_gold, read_labels, score

fast_settings = settings(derandomize=True, deadline=None, max_examples=60, database=None)
LABELS = (Label("0", "❤", "_red_heart_"), Label("1", "😂", "joy"), Label("2", "🔥", "fire"))


def build_pair_strategy(gold, predicted):
    return st.lists(st.tuples(gold, predicted), min_size=3, max_size=30).map(lambda rows: list(zip(*rows, strict=True)))


@fast_settings
@given(build_pair_strategy(st.integers(0, 2), st.integers(-1, 2)).filter(lambda pair: max(pair[1]) >= 0))
def test_classification_agrees_with_scikit_learn(pair):
    gold, run = pair
    scores = score(gold, [None if label < 0 else label for label in run], labels=LABELS).scores
    for average in ("macro", "micro", "weighted"):
        labels = [0, 1, 2] if average == "micro" else sorted(set(gold))
        expected = metrics.f1_score(gold, run, labels=labels, average=average, zero_division=0)
        assert scores[f"{average}_f1"] == pytest.approx(expected)
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(gold, run))


@fast_settings
@given(build_pair_strategy(st.integers(0, 6), st.permutations(range(7))))
def test_ranking_agrees_with_scikit_learn(pair):
    gold, run = pair
    scores, weights = score(gold, run, type="ranking", labels=range(7)).scores, -np.argsort(run)
    assert scores["coverage_error"] == pytest.approx(metrics.coverage_error(np.eye(7)[list(gold)], weights))
    assert scores["accuracy_at_5"] == pytest.approx(metrics.top_k_accuracy_score(gold, weights, k=5, labels=range(7)))


@fast_settings
@given(build_pair_strategy(st.sets(st.sampled_from("abc")), st.sets(st.sampled_from("abc"))))
def test_multilabel_agrees_with_scikit_learn(pair):
    scores = score(*pair, type="multilabel", labels=list("abc"), average_over=list("abc")).scores
    gold, run = ([[label in row for label in "abc"] for row in rows] for rows in pair)
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(gold, run, average="macro", zero_division=0))
    assert scores["jaccard"] == pytest.approx(metrics.jaccard_score(gold, run, average="samples", zero_division=1))


@fast_settings
@given(build_pair_strategy(*[st.integers(-20, 20).map(lambda number: number / 10)] * 2))
def test_regression_agrees_with_scipy(pair):
    scores = score(*pair, type="regression").scores
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(*pair))
    is_nonconstant = all(len(set(values)) > 1 for values in pair)
    for key, reference in (("pearson", stats.pearsonr), ("spearman", stats.spearmanr)):
        assert scores[key] == (pytest.approx(reference(*pair).statistic, abs=1e-9) if is_nonconstant else None)


SPELLINGS = (
    lambda label: f"{label.id}.0",
    lambda label: f"__label__{label.id}",
    lambda label: f' "{label.id}" ',
    lambda label: label.symbol + "\ufe0f",
    lambda label: label.name.strip("_").upper(),
)
LAYOUTS = (
    lambda run: run,
    lambda run: ["My run", "", "Label", *run, ""],
    lambda run: ["# seed 1", *run],
    lambda run: [",0", *(f"{row},{cell}" for row, cell in enumerate(run))],
    lambda run: ["id;label", *reversed([f"{row};{cell}" for row, cell in enumerate(run, 1)])],
    lambda run: [f"{row}\t{cell}" for row, cell in enumerate(run)],
    lambda run: [json.dumps({"label": cell, "id": row}) for row, cell in enumerate(run)],
)
ENCODERS = (str.encode, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode("utf-8-sig")))


@settings(fast_settings, max_examples=400)
@given(
    build_pair_strategy(st.integers(0, 2), st.integers(0, 2)),
    *map(st.sampled_from, (SPELLINGS, LAYOUTS, ENCODERS, ("\n", "\r\n", "\r"))),
)
def test_score_is_independent_of_spelling_layout_and_encoding(pair, format_label, format_lines, encode_text, line_end):
    gold, run = pair
    content = encode_text(line_end.join(format_lines([format_label(LABELS[label]) for label in run])))
    assert score(gold, content, labels=LABELS).scores == score(gold, run, labels=LABELS).scores


TOKENS = [
    *'\n\n\n\t,; "[]{}:#01ab',
    '"id"',
    '"label"',
    "id",
    "label",
    "1e999",
    "null",
    "'",
    "'a':",
    "np.int64(",
    ")",
    "PK\x03\x04",
]


@settings(fast_settings, max_examples=400)
@given(st.binary() | st.lists(st.sampled_from(TOKENS), max_size=25).map(lambda tokens: "".join(tokens).encode()))
def test_arbitrary_bytes_are_scored_or_raise_invalid_file(content):
    for read in (read_labels, detect_task):
        with suppress(InvalidFile):
            assert read(content)
    for task_type in TASK_TYPES:
        with suppress(InvalidFile):
            assert read_gold(content, Task(task_type)).items
        for gold in (b"0\n1\n", b"a\t0\nb\t1\n"):
            with suppress(InvalidFile):
                assert score(gold, content, type=task_type).items == (1 if task_type == "sequence" else 2)
