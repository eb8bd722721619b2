import weakref
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import rankdata

from scoring import Predictions, Task, UserError, evaluate, read_gold
from scoring.metrics.correlation import compute_moments, compute_pearson, compute_ranks
from scoring.task_types import get_task_type
from scoring.uncertainty import compare, grouping, groups, interval, interval_from_confusion
from tests.support.generated_runs import GENERATED_TYPES, generate_gold, generate_run

ALL_METRICS = [(task_type, metric) for task_type in GENERATED_TYPES for metric in get_task_type(task_type).metrics]


@cache
def resample_naively(task_type):
    """Two runs on part of a gold, with their scores on 1,000 resamples of those items."""
    gold = generate_gold(task_type, 900, average_over=("l1", "l4", "l6") if task_type != "ranking" else ())
    runs, subset = [generate_run(gold, 0.5, 1), generate_run(gold, 0.46, 2)], np.arange(gold.items) % 3 > 0
    draws = np.random.default_rng(5).choice(np.flatnonzero(subset), (1000, subset.sum()))
    scores = [[], []]
    for rows in draws:
        resampled_gold = replace(gold, values=gold.values[rows])
        for run, run_scores in zip(runs, scores, strict=True):
            run_scores.append(evaluate(resampled_gold, Predictions(run.values[rows], [])).scores)
    return gold, runs, subset, scores


@pytest.mark.parametrize(("task_type", "metric"), ALL_METRICS, ids=lambda value: getattr(value, "key", value))
def test_intervals_and_p_values_match_naive_bootstrap(task_type, metric):
    gold, runs, subset, scores = resample_naively(task_type)
    a, b = np.array([[resample[metric.key] for resample in run] for run in scores])
    actual = interval(gold, runs[0], metric.key, subset=subset)
    assert actual == pytest.approx(np.quantile(a, [0.025, 0.975]), abs=0.4 * a.std())
    result = compare(gold, *runs, metric.key, subset=subset)
    assert result.scores == tuple(evaluate(gold, run, subset).scores[metric.key] for run in runs)
    assert result.interval == pytest.approx(np.quantile(a - b, [0.025, 0.975]), abs=0.4 * (a - b).std())
    assert result.p_value == pytest.approx(min(1, 2 * (a <= b).mean(), 2 * (a >= b).mean()), abs=0.1)


def test_rare_labels_keep_score_in_interval_and_give_no_false_significance():
    """Resamples omit the rare labels' true positives, so the leader has the lower score in most of them."""
    labels = np.repeat(np.arange(600), [2] * 300 + [20] * 300)
    gold, rows = read_gold("".join(f"l{label}\n" for label in labels).encode(), Task()), np.arange(len(labels))
    leader = Predictions(np.where((labels < 250) & (rows % 2 == 0), -1, gold.values), [])
    second = Predictions(np.where((labels >= 300) & (rows % 20 < 9), -1, gold.values), [])
    evaluation = evaluate(gold, leader)
    actual = interval(gold, leader, resamples=200)
    assert actual[0] < evaluation.scores["macro_f1"] == actual[1]
    assert interval_from_confusion(gold.task, evaluation.confusion, resamples=200) == actual
    result = compare(gold, leader, second, resamples=200)
    assert result.difference > 0
    assert result.p_value == 1


@pytest.mark.parametrize("task_type", GENERATED_TYPES)
def test_false_positive_rate_is_about_five_percent(task_type):
    gold = generate_gold(task_type, 200)
    pairs = ((generate_run(gold, 0.5, 2 * trial), generate_run(gold, 0.5, 2 * trial + 1)) for trial in range(400))
    rejected = [compare(gold, *pair, resamples=199, seed=seed).p_value <= 0.05 for seed, pair in enumerate(pairs)]
    assert 0.025 <= np.mean(rejected) <= 0.08


@pytest.mark.parametrize("task_type", GENERATED_TYPES)
def test_results_are_deterministic_and_symmetric(task_type):
    gold = generate_gold(task_type, 200)
    a, b = generate_run(gold, 0.5, 1), generate_run(gold, 0.5, 2)
    assert interval(gold, a) == interval(gold, a) != interval(gold, a, seed=1)
    forward, backward = compare(gold, a, b), compare(gold, b, a)
    assert forward.p_value == backward.p_value
    assert forward.interval == pytest.approx((-backward.interval[1], -backward.interval[0]))


@pytest.mark.parametrize("task_type", GENERATED_TYPES)
def test_p_value_is_one_for_identical_runs_and_never_zero(task_type):
    gold = generate_gold(task_type, 300)
    accurate_run = generate_run(gold, 0.9, 1)
    identical = compare(gold, accurate_run, accurate_run)
    assert (identical.difference, identical.interval, identical.p_value) == (0, (0, 0), 1)
    assert 0 < compare(gold, accurate_run, generate_run(gold, 0.1, 2)).p_value < 0.001


def test_three_items_are_not_significant():
    gold = read_gold(b"a\nb\na\n", Task())
    runs = [Predictions(gold.values, []), Predictions(1 - gold.values, [])]
    assert compare(gold, *runs).p_value == 0.25
    assert groups(gold, [0, 1], runs.__getitem__) == [[0, 1]]


def test_floating_point_error_is_not_a_difference():
    gold = generate_gold("regression", 300)
    run = generate_run(gold, 0.5, 1)
    assert compare(gold, run, Predictions(run.values * 3 + 0.1, [])).p_value == 1


@pytest.mark.parametrize("task_type", ["classification", "ranking"])
@pytest.mark.parametrize("items", [100, 5000])
def test_confusion_matrix_gives_same_interval(task_type, items):
    gold = generate_gold(task_type, items, average_over=("l0", "l3"))
    run = generate_run(gold, 0.5, 1)
    assert interval_from_confusion(gold.task, evaluate(gold, run).confusion) == interval(gold, run)


def test_ranks_within_resamples_agree_with_scipy():
    rng = np.random.default_rng(0)
    values, draws = rng.integers(9, size=40) / 2, rng.integers(40, size=(30, 40))
    weights = np.array([np.bincount(row, minlength=40) for row in draws])
    ranks = compute_ranks(np.unique(values, return_inverse=True)[1], weights)
    assert (np.take_along_axis(ranks, draws, 1) == rankdata(values[draws], axis=1)).all()


def test_pearson_is_accurate_on_resamples_without_an_outlier():
    x, y = np.array([1e12, 1, 2, 3, 3]), np.array([0.0, 1, 3, 2, 5])
    weights = np.array([[0.0, 2, 1, 1, 1], [1, 1, 1, 1, 1], [0, 0, 0, 2, 3]])
    with np.errstate(all="ignore"):
        scores = compute_pearson(x, y, compute_moments(x, y), weights)
    expected = [np.corrcoef(x.repeat(row), y.repeat(row))[0, 1] for row in weights[:2].astype(int)]
    assert scores == pytest.approx([*expected, np.nan], nan_ok=True)


def test_undefined_score_has_no_interval_test_or_group():
    gold = generate_gold("regression", 50)
    runs = [generate_run(gold, 0.5, 1), Predictions(np.ones(50), [])]
    assert interval(gold, runs[1]) is None
    assert groups(gold, [0, 1], runs.__getitem__) == [[0]]
    with pytest.raises(UserError, match="Pearson is undefined for the second run"):
        compare(gold, *runs)


def test_single_labels_are_compared_with_full_ranking_on_shared_metrics():
    gold = generate_gold("ranking", 50)
    full_ranking = generate_run(gold, 0.5, 1)
    first_label = Predictions(full_ranking.values[:, :1], [])
    assert compare(gold, full_ranking, first_label).p_value == 1
    assert interval(gold, first_label, "coverage_error") is None


@pytest.mark.parametrize(
    ("task_type", "metric"), [*((task_type, "") for task_type in GENERATED_TYPES), ("regression", "rmse")]
)
def test_groups_split_at_significant_differences(task_type, metric):
    gold = generate_gold(task_type, 1500)
    accuracies = [0.9, 0.9, 0.6, 0.6, 0.6, 0.1]
    actual = groups(gold, range(6), lambda team: generate_run(gold, accuracies[team], team), metric)
    assert actual == [[0, 1], [2, 3, 4], [5]]


def test_equal_runs_form_one_group_below_a_significantly_better_run(monkeypatch):
    gold, loaded_counts, loaded_runs = generate_gold("classification", 1000), [], weakref.WeakSet()
    p_value = grouping._compute_p_value
    monkeypatch.setattr(
        grouping, "_compute_p_value", lambda *runs: loaded_counts.append(len(loaded_runs)) or p_value(*runs)
    )

    def load_run(team):
        loaded_runs.add(run := generate_run(gold, 0.5 if team else 0.9, team))
        return run

    ranked = sorted(range(150), key=lambda team: -evaluate(gold, load_run(team)).scores["macro_f1"])
    assert groups(gold, ranked, load_run) == [[0], ranked[1:]]
    assert len(loaded_counts) < 150
    assert max(loaded_counts) <= 2
