import json
import random

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import f1_score

from scoring import InvalidFile, Task, UserError, read_gold, read_predictions
from scoring.slices import evaluate_slices, find_revealing_slices, read_slices
from tallyboard.cli.scoring import score


def score_slices(gold_text, run_text, task_type="classification", columns=("language",)):
    gold = read_gold(gold_text.encode(), Task(task_type, slice_columns=columns))
    return evaluate_slices(gold, read_predictions(run_text.encode(), gold), read_slices(gold_text.encode(), gold))


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("seed", range(5))
def test_slice_scores_equal_scikit_learn_on_the_slice_items(seed):
    rng = random.Random(seed)
    items = [(f"t{index}", rng.choice(["de", "fr", "sw"]), *rng.choices("abc", k=2)) for index in range(120)]
    gold = "id,language,label\n" + "".join(f"{item_id},{language},{label}\n" for item_id, language, label, _ in items)
    run = "".join(f"{item[0]}\t{item[3]}\n" for item in rng.sample(items, len(items)))
    scores = score_slices(gold, run)
    for language in ("de", "fr", "sw"):
        expected, predicted = zip(*(item[2:] for item in items if item[1] == language), strict=True)
        assert scores[f"language:{language}"]["macro_f1"] == pytest.approx(
            f1_score(expected, predicted, average="macro")
        )


@pytest.mark.parametrize(
    ("gold", "run"),
    [
        ("id,label,language\n1,a,de\n2,b,DE \n3,a,fr\n4,b,fr\n", "id,language,label\n1,de,a\n2,de,b\n3,fr,a\n4,fr,a\n"),
        ("Test gold\n\nLanguage;id;label\nde;1;a\n\nde;2;b\nfr;3;a\nfr;4;b\n", "id,label\n4,a\n3,a\n2,b\n1,a\n"),
        ("language\tlabel\nde\ta\nde\tb\nfr\ta\nfr\tb\n", "a\nb\na\na\n"),
        (
            format_json_lines(
                {"id": f"t{index}", "label": "ab"[index % 2], "language": "de" if index < 2 else "fr"}
                for index in range(4)
            ),
            "t0,a\nt1,b\nt2,a\nt3,a\n",
        ),
    ],
)
def test_gold_layout_does_not_change_slice_scores(gold, run):
    accuracies = {name: scores["accuracy"] for name, scores in score_slices(gold, run).items()}
    assert accuracies == {"language:de": 1, "language:fr": 0.5}


def test_numeric_slice_column_is_neither_a_target_nor_a_label():
    gold = "id,level,joy,fear\nt1,1,1,0\nt2,1,0,1\nt3,0,1,1\nt4,0,0,1\n"
    run = "id,level,joy,fear\nt1,1,1,0\nt2,1,0,1\nt3,0,0,1\nt4,0,0,1\n"
    assert score_slices(gold, run, "multilabel", ("level",))["level:1"]["macro_f1"] == 1
    scores = score_slices(gold, run, "regression", ("level",))
    assert "mae:level" not in scores["level:0"]
    assert (scores["level:0"]["mae"], scores["level:1"]["mae"]) == (0.25, 0)


@pytest.mark.parametrize(
    ("task_type", "name", "correct", "incorrect", "key"),
    [
        ("qa", "answer", "Paris", "Rome", "exact_match"),
        ("generation", "reference", "the cat sat down", "xyz", "chrf"),
        ("span", "spans", [[0, 4]], [[6, 9]], "character_f1"),
        ("sequence", "tags", ["B-PER", "O"], ["O", "B-PER"], "entity_f1"),
    ],
)
def test_record_types_have_slices(task_type, name, correct, incorrect, key):
    gold = format_json_lines(
        {"id": f"t{index}", "language": language, name: correct} for index, language in enumerate("xy")
    )
    run = format_json_lines([{"id": "t1", name: incorrect}, {"id": "t0", name: correct}])
    scores = score_slices(gold, run, task_type)
    assert (scores["language:x"][key], scores["language:y"][key]) == (1, 0)


def test_missing_slice_column_is_named():
    with pytest.raises(InvalidFile, match=r"no slice column 'language'\. Its columns are 'id'"):
        score_slices("id,label\nt1,a\nt2,b\n", "t1,a\nt2,b\n")


def test_slice_column_with_too_many_values_is_refused():
    gold = "id,language,label\n" + "".join(f"t{index},l{index},{'ab'[index % 2]}\n" for index in range(501))
    with pytest.raises(InvalidFile, match="501 different values"):
        score_slices(gold, gold)


def test_value_column_cannot_be_a_slice_column():
    with pytest.raises(UserError, match="cannot hold the ids or the values"):
        Task(value_column="Label", slice_columns=("label",))


def test_score_command_prints_slices(tmp_path):
    path = tmp_path / "gold.csv"
    path.write_text("id,language,label\n1,de,a\n2,de,b\n3,fr,a\n4,fr,b\n")
    arguments = [str(path), str(path), "--slice-columns", "language"]
    assert "language:fr" in CliRunner().invoke(score, arguments).output
    assert (
        json.loads(CliRunner().invoke(score, [*arguments, "--json"]).output)["slices"]["language:de"]["accuracy"] == 1
    )


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [
        ({"l:a": (0, 30), "l:b": (30, 300)}, set()),
        ({"l:a": (0, 29), "l:b": (29, 69), "l:c": (69, 300)}, {"l:a", "l:b"}),
        ({"l:a": (0, 20), "l:b": (20, 45), "l:c": (45, 85), "l:d": (85, 300)}, {"l:a", "l:b"}),
        ({"l:a": (0, 100), "l:b": (100, 299)}, {"l:a"}),  # one item is in no slice
        ({"l:a": (0, 100), "l:b": (100, 300), "d:x": (0, 100), "d:y": (100, 300)}, set()),
        ({"l:a": (0, 100), "l:b": (100, 300), "d:x": (0, 150), "d:y": (150, 300)}, set()),
        ({"l:a": (0, 100), "l:b": (100, 200), "l:c": (200, 300), "d:x": (0, 101)}, {"l:a", "d:x"}),
        ({"l:a": (0, 100), "l:b": (100, 104), "l:c": (104, 150), "d:x": (0, 104)}, {"l:a", "l:b", "d:x"}),
    ],
)
def test_no_difference_of_visible_slices_isolates_few_items(ranges, expected):
    slices = {name: np.arange(*bounds) for name, bounds in ranges.items()}
    assert find_revealing_slices(slices, np.ones(300, bool)) == expected


def test_only_items_of_the_split_count_towards_the_minimum_slice_size():
    slices = {"l:a": np.arange(50), "l:b": np.arange(50, 130), "l:c": np.arange(130, 300)}
    assert find_revealing_slices(slices, np.arange(300) % 2 == 0) == {"l:a", "l:b"}
