import io
import json

import numpy as np
import pytest
from openpyxl import Workbook

from benchmarks.task_types import score_answer
from scoring.errors import InvalidFile
from scoring.metrics import qa
from scoring.readers import qa as reader
from scoring.readers.records import Items
from tests.scoring.task_type_support import (
    SAVE_VARIANTS,
    assert_scores_equal,
    create_context,
    format_json_lines,
    generate_weights,
    repeat_items,
)

GOLD = Items(["q1", "q2"], [["Paris", "# 1, Paris"], []])
QUESTIONS = [
    {"id": "q1", "answers": [{"text": "Paris", "answer_start": 0}, {"text": "# 1, Paris"}]},
    {"id": "q2", "answers": [], "plausible_answers": [{"text": "Rome"}], "is_impossible": True},
]


@pytest.mark.parametrize("seed", range(10))
def test_scores_equal_squad_definition(seed):
    random = np.random.default_rng(seed)

    def generate_text():
        return " ".join(random.choice(["The", "a", "an,", "cat", "Cat!", "the—end", "é", "x-y"], random.integers(4)))

    answers = [[generate_text() for _ in range(random.integers(4))] for _ in range(40)]
    predictions = [generate_text() for _ in answers]
    scores = [
        np.max([score_answer(t, prediction) for t in [t for t in texts if not score_answer(t, "")[1]] or [""]], axis=0)
        for texts, prediction in zip(answers, predictions, strict=True)
    ]
    assert_scores_equal(
        qa.FORMULAS,
        qa.compute_item_statistics(qa.prepare_gold(answers), predictions),
        generate_weights(random, 40),
        lambda counts: dict(zip(("token_f1", "exact_match"), np.mean(repeat_items(scores, counts), 0), strict=True)),
    )
    assert qa.build_signature().startswith("normalization:squad-2.0|")


@pytest.mark.parametrize("encode", SAVE_VARIANTS)
@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"version": "v2.0", "data": [{"paragraphs": [{"qas": QUESTIONS}]}]}, indent=1),
        format_json_lines({"header": {}}, {"qas": [{"qid": "q1", "answers": GOLD.values[0]}, QUESTIONS[1]]}),
        format_json_lines({"id": "q1", "answers": {"text": GOLD.values[0]}}, {"id": "q2", "answers": {"text": []}}),
        '{"q1": ["Paris", "# 1, Paris"], "q2": []}',
        'id,question,answer\nq1,?,Paris\nq1,?,"# 1, Paris"\nq2,?,[]\n',
    ],
)
def test_gold_forms_read_the_same(text, encode):
    assert reader.read_gold(encode(text), create_context()) == GOLD


@pytest.mark.parametrize(
    "text",
    [
        '{"q2": "", "q1": "1990"}',
        '{"q1": 1990, "q2": []}',
        "q1\t1990\nq2\t\n",
        '[{"id": "q1", "prediction_text": "1990", "no_answer_probability": 0}, {"id": "q2", "prediction_text": ""}]',
        "id\tanswer\nq1\t1990\nq2\t\n",
    ],
)
def test_prediction_forms_read_the_same(text):
    assert reader.read_predictions(text.encode(), create_context(GOLD)) == ["1990", ""]


def test_workbook_is_read():
    workbook, file = Workbook(), io.BytesIO()
    for row in ("id", "answer"), ("q2", None), ("q1", "# 1"):
        workbook.active.append(row)
    workbook.save(file)
    assert reader.read_predictions(file.getvalue(), create_context(GOLD)) == ["# 1", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"q1": "x"}', "1 missing id"),
        ('{"q1": ["x", "y"], "q2": ""}', "Item 1: expected one text"),
        ('{"q1": "", "q2": NaN}', "Item 2: expected one text"),
        ('{"q1": "\\ud800", "q2": ""}', "not valid JSON"),
        ('{\n"q1": "x",\n"q2" ""}', "Line 3 is not valid JSON"),
        ("id,answer\nq1,x,y\nq2,\n", "Line 2 has 3 columns"),
        pytest.param(json.dumps({"q1": "x" * 100_001, "q2": ""}), "limit is 100,000", id="length"),
    ],
)
def test_invalid_predictions_are_rejected(text, message):
    with pytest.raises(InvalidFile, match=message):
        reader.read_predictions(text.encode(), create_context(GOLD))
