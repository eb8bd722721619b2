import json

import numpy as np
import pytest

from scoring.errors import InvalidFile
from scoring.metrics import span
from scoring.readers import span as reader
from tests.scoring.task_type_support import (
    SAVE_VARIANTS,
    assert_scores_equal,
    create_context,
    format_json_lines,
    generate_weights,
    repeat_items,
)

SPANS = [[(0, 2, ""), (5, 6, "")], [], [(3, 4, "")]]
GOLD = reader.read_gold(b'{"a": [0, 1, 5], "b": [], "c": [3]}', create_context())
FORMS = [
    "a\t[5, 0, 1, 1]\nb\t[]\nc\t[3]\n",
    'id,spans,text\na,"[[0, 2], [5, 6]]","x,\ny"\nb,[],z\nc,"[(3, 4)]",z\n',
    '{"a": [{"start": 0, "end": 2}, {"start": 5, "end": 6}], "b": [], "c": [[3, 4], [3, 4], [7, 7]]}\n',
    format_json_lines(
        *({"id": key, "soft_labels": [], "hard_labels": spans} for key, spans in zip("abc", SPANS, strict=True))
    ),
]


@pytest.mark.parametrize("seed", range(20))
def test_scores_equal_set_definitions(seed):
    random = np.random.default_rng(seed)
    gold, predictions = (
        [
            {
                (start, start + size + 1, "xy"[label % 2])
                for start, size, label in random.integers(0, 4, (n, 3)).tolist()
            }
            for n in random.integers(0, 4, 25)
        ]
        for _ in range(2)
    )

    def compute_expected(counts):
        pairs = repeat_items(list(zip(gold, predictions, strict=True)), counts)
        offsets = [[{i for start, end, _ in side for i in range(start, end)} for side in pair] for pair in pairs]
        matches, support, predicted = np.sum([(len(a & b), len(a), len(b)) for a, b in pairs], axis=0)
        return {
            "character_f1": np.mean([2 * len(a & b) / (len(a) + len(b)) if a | b else 1 for a, b in offsets]),
            "character_iou": np.mean([len(a & b) / len(a | b) if a | b else 1 for a, b in offsets]),
            "span_f1": 2 * matches / (support + predicted),
            "span_precision": matches / predicted,
            "span_recall": matches / support,
        }

    statistics = span.compute_item_statistics(span.prepare_gold(gold), predictions)
    assert_scores_equal(span.FORMULAS, statistics, generate_weights(random, 25), compute_expected)


@pytest.mark.parametrize("encode", SAVE_VARIANTS)
@pytest.mark.parametrize("text", FORMS)
def test_forms_read_the_same(text, encode):
    assert reader.read_gold(encode(text), create_context()) == GOLD
    assert reader.read_predictions(encode(text), create_context(GOLD)) == SPANS


def test_span_of_a_billion_characters_is_scored():
    predictions = reader.read_predictions(b'{"c": [[0, 1000000000]], "b": [], "a": []}', create_context(GOLD))
    statistics = span.compute_item_statistics(span.prepare_gold(SPANS), predictions)
    assert statistics["character_iou"].ravel().tolist() == [0, 1, 1e-9]


def test_no_spans_on_either_side():
    statistics = span.compute_item_statistics(span.prepare_gold([[]]), [[]])
    assert (statistics["character_f1"].item(), statistics["predicted"].sum()) == (1, 0)


def test_predicted_labels_are_ignored_for_unlabelled_gold():
    gold = span.prepare_gold([[(0, 2, "")]])
    statistics = span.compute_item_statistics(gold, [[(0, 2, "x"), (0, 2, "y")]])
    assert (statistics["true_positives"].sum(), statistics["predicted"].sum()) == (1, 1)
    assert span.build_signature(gold).startswith("labels:no|")


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([-1], "negative"),
        ([[4, 2]], "ends before it starts"),
        ([[0, 10**9 + 1]], "limit of 1,000,000,000"),
        ([[0, 1.5]], "not a whole number"),
        ([float("nan")], "not a whole number"),
        ([True], "not a whole number"),
        ([{"start": 1}], "not a span"),
        ([{"start": 1, "end": 2, "prob": 0.1}], "soft labels"),
        (None, "expected a list"),
    ],
)
def test_invalid_spans_are_rejected(spans, message):
    text = format_json_lines({"id": "a", "spans": []}, {"id": "b", "spans": spans}, {"id": "c", "spans": []})
    with pytest.raises(InvalidFile, match=f"Line 2: .*{message}"):
        reader.read_predictions(text.encode(), create_context(GOLD))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\t[]\nb\t[]\n", "1 missing id"),
        ("a\t[]\nb\t[1,\nc\t[]\n", "Line 2: .* not a valid list"),
        ('{"a": [], "a": []}', "repeats the key 'a'"),
        pytest.param("[" * 500_000, "not valid JSON", id="nesting"),
        pytest.param(json.dumps({"a": [[0, 1, str(i)] for i in range(2001)], "b": [], "c": []}), "2,000", id="labels"),
    ],
)
def test_invalid_files_are_rejected(text, message):
    with pytest.raises(InvalidFile, match=message):
        reader.read_predictions(text.encode(), create_context(GOLD))
