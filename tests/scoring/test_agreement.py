import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import kendalltau
from sklearn import metrics

from scoring.metrics import agreement
from scoring.metrics.totals import build_mean_formula
from tests.scoring.task_type_support import generate_weights, sum_weighted_statistics


def assert_equals_oracle(scores, oracle, gold, predicted, weights, /, **options):
    expected = [oracle(gold.repeat(counts, 0), predicted.repeat(counts, 0), **options) for counts in weights]
    assert scores == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_classification_scores_equal_scikit_learn(seed):
    random = np.random.default_rng(seed)
    (gold, predicted), weights = random.integers(4, size=(2, 50)), generate_weights(random, 50)
    statistics = agreement.compute_ordinal_statistics(gold, predicted)
    scores = agreement.compute_quadratic_kappa(sum_weighted_statistics(statistics, weights))
    assert_equals_oracle(scores, metrics.cohen_kappa_score, gold, predicted, weights, weights="quadratic")
    predicted[:seed] = -1  # no answer
    gold_flags, predicted_flags = gold[:, None] == np.arange(4), predicted[:, None] == np.arange(4)
    counts = weights @ (gold_flags & predicted_flags), weights @ predicted_flags, weights @ gold_flags
    assert_equals_oracle(agreement.compute_mcc(*counts), metrics.matthews_corrcoef, gold, predicted, weights)
    assert_equals_oracle(agreement.compute_cohen_kappa(*counts), metrics.cohen_kappa_score, gold, predicted, weights)


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
def test_multilabel_scores_equal_scikit_learn(convert):
    random = np.random.default_rng(0)
    (gold, predicted), weights = random.random((2, 80, 3)) < 0.3, generate_weights(random, 80)
    totals = sum_weighted_statistics(
        agreement.compute_multilabel_statistics(convert(gold), convert(predicted)), weights
    )
    sample_f1, exact_match = (build_mean_formula(key)(totals) for key in ("sample_f1", "exact_match"))
    assert_equals_oracle(sample_f1, metrics.f1_score, gold, predicted, weights, average="samples", zero_division=0)
    assert_equals_oracle(exact_match, metrics.accuracy_score, gold, predicted, weights)


@pytest.mark.parametrize("seed", range(5))
def test_regression_scores_equal_scikit_learn_and_scipy(seed):
    random = np.random.default_rng(seed)
    (gold, predicted), weights = random.normal(1e6, 1, (2, 50)).round(1), generate_weights(random, 50)
    assert_equals_oracle(agreement.compute_r2(gold, predicted, weights), metrics.r2_score, gold, predicted, weights)
    scores = agreement.compute_kendall(gold, predicted, weights)
    assert_equals_oracle(scores, lambda *sides: kendalltau(*sides).statistic, gold, predicted, weights)
    assert np.isnan(agreement.compute_r2(np.full(50, 0.1), predicted, weights[0]))
