import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from scoring.errors import InvalidFile
from scoring.metrics import probability
from scoring.readers import probability as reader
from tests.scoring.task_type_support import (
    SAVE_VARIANTS,
    create_context,
    format_json_lines,
    generate_weights,
    sum_weighted_statistics,
)

BINARY = b"id,label\na,0\nb,1\nc,1\n"
MULTICLASS = b"id,label\na,x\nb,y\nc,z\n"


def read_predictions(content, gold_content=BINARY):
    gold, classes = reader.read_gold(gold_content, create_context())
    return reader.read_predictions(content, classes, create_context(gold)).tolist()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("class_count", [2, 3])
def test_scores_equal_scikit_learn(seed, class_count):
    random = np.random.default_rng(seed)
    gold = random.integers(class_count, size=60)
    values = random.dirichlet([1] * class_count, 60)
    if seed % 2:  # ties, zeros and ones
        values = random.multinomial(4, values) / 4
    values, targets = (values[:, 1], gold) if class_count == 2 else (values, np.eye(class_count)[gold])
    statistics, weights = (
        probability.compute_item_statistics(gold, values.reshape(60, -1)),
        generate_weights(random, 60),
    )
    scores = {
        key: formula(sum_weighted_statistics(statistics, weights)) for key, formula in probability.FORMULAS.items()
    }
    scores |= {key: formula(statistics, weights) for key, formula in probability.ITEM_FORMULAS.items()}
    for key, oracle, expected in [
        ("roc_auc", metrics.roc_auc_score, targets),
        ("average_precision", metrics.average_precision_score, targets),
        ("log_loss", metrics.log_loss, gold),
        ("brier", metrics.brier_score_loss, gold),
    ]:
        assert scores[key] == pytest.approx([oracle(expected, values, sample_weight=w) for w in weights], abs=1e-7)


def test_curves_equal_scikit_learn():
    random = np.random.default_rng(0)
    gold, values = random.integers(2, size=300), random.random(300).round(2)
    statistics, weights = probability.compute_item_statistics(gold, values[:, None]), np.ones(300)
    expected = metrics.roc_curve(gold, values, drop_intermediate=False)[:2]
    np.testing.assert_allclose(probability.compute_roc_curve(statistics, weights), expected)
    curve = probability.compute_calibration_curve(sum_weighted_statistics(statistics, weights))
    np.testing.assert_allclose(curve[::-1], calibration_curve(gold, values, n_bins=10, strategy="uniform"))
    assert np.isnan(probability.compute_roc_auc(statistics, gold))
    assert probability.build_signature(2).startswith("classes:2|average:binary|")


@pytest.mark.parametrize("encode", SAVE_VARIANTS)
@pytest.mark.parametrize(
    "text",
    [
        "id,probability\na,0.25\nb,1\nc,0.5\n",
        "id,probability\nc,0.5\na,0.25\nb,1\n",
        "a\t0.25\nb\t1\nc\t0.5\n",
        "id;score\na;0,25\nb;1\nc;0,5\n",
        "id,prediction,probability\na,0,0.25\nb,1,1\nc,1,0.5\n",
        "id,p_1,p_0\na,0.25,0.75\nb,1,0\nc,0.5,0.5\n",
        '{"a": 0.25, "b": 1, "c": 0.5}',
        format_json_lines({"id": "a", "value": [0.25]}, {"id": "b", "value": [1]}, {"id": "c", "value": [0.5]}),
    ],
)
def test_binary_forms_read_the_same(text, encode):
    assert read_predictions(encode(text)) == [[0.25], [1], [0.5]]


@pytest.mark.parametrize(
    "text",
    [
        "id,z,y,x\na,0,0,1\nb,0.5,0.5,0\nc,1,0,0\n",
        '{"a": [1, 0, 0], "b": {"z": 0.5, "y": 0.5, "x": 0}, "c": [0, 0, 1]}',
    ],
)
def test_multiclass_forms_read_the_same(text):
    assert read_predictions(text.encode(), MULTICLASS) == [[1, 0, 0], [0, 0.5, 0.5], [0, 0, 1]]


def test_rows_without_ids_match_by_position():
    assert read_predictions(b"0.25\n1\n0.5\n", b"false\ntrue\ntrue\n") == [[0.25], [1], [0.5]]


def test_second_declared_class_is_positive():
    gold, classes = reader.read_gold(b"id,label\na,fake\nb,real\n", create_context(), classes=["real", "fake"])
    assert (gold.values.tolist(), classes) == ([1, 0], ("real", "fake"))


@pytest.mark.parametrize("value", ["1.01", "-0.1", "NaN", "inf", "", "high", "0_1"])
def test_invalid_probabilities_are_rejected(value):
    with pytest.raises(InvalidFile, match=r"Line 3: .* is not a probability"):
        read_predictions(f"id,probability\na,0.5\nb,{value}\nc,0.5\n".encode())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x,y,z\na,1,0,0\nb,0.5,0.6,0\nc,1,0,0\n", r"Line 3: the probabilities add up to 1\.1"),
        ("id,x,y\na,1,0\nb,1,0\nc,1,0\n", "no column for the classes 'z'"),
        ("id,score\na,1\nb,1\nc,1\n", "one probability for each"),
        ("id,x,y,z\na,1,0,0\nb,1,0,0\nb,1,0,0\n", "1 missing id"),
    ],
)
def test_invalid_multiclass_files_are_rejected(text, message):
    with pytest.raises(InvalidFile, match=message):
        read_predictions(text.encode(), MULTICLASS)
