import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from scoring import UserError, detect_task, score
from tallyboard.cli.scoring import score as score_command
from tests.support.file_formats import GOLDS, LABELS, RUNS, format_cells, join_lines


@pytest.mark.parametrize(
    ("gold", "run"),
    [
        ([1, 2, 2, 1], np.array([1.0, 2.0, 1.0, 1.0])),
        (pd.Series(list("abba"), index=[7, 3, 9, 1]), pd.Series(list("abaa"))),
        ({np.int64(5): "a", 6: "b", 7: "b", 8: "a"}, {8: "a", 7: None, 6: "b", 5: "a"}),
        (b"t1,a\nt2,b\nt3,b\nt4,a\n", pd.DataFrame({"id": ["t4", "t3", "t2", "t1"], "prediction": list("aaba")})),
    ],
)
def test_scores_values_in_memory(gold, run):
    assert score(gold, run).scores["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [
        (pd.Series(list("abb"))[::-1], {}, "indexes differ in order"),
        ({"a", "b"}, {}, "A set has no order"),
        (list("abb"), {"type": "tagging"}, "no task type"),
        (list("abb"), {"average_over": "a,z"}, "Cannot average over 'z'"),
    ],
)
def test_invalid_values_in_memory_are_rejected(run, options, message):
    with pytest.raises(UserError, match=message):
        score(pd.Series(list("abb")), run, **options)


def test_average_over_selects_labels():
    assert score(list("aabc"), list("abbb"), average_over="a,b").scores["macro_f1"] == pytest.approx(
        (2 / 3 + 1 / 2) / 2
    )


@pytest.mark.parametrize(
    ("content", "task_type", "labels"),
    [
        ("0\n1\n2\n1\n", "classification", "0 1 2"),
        ("id,label\nt1,joy\nt2,fear\nt3,joy\n", "classification", "fear joy"),
        ("0,1\n1,0\n2,1\n3,1\n", "classification", "0 1"),
        ("joy,fear\njoy\nlove\n", "multilabel", "fear joy love"),
        ("id,joy,fear\nt1,1,1\nt2,0,1\n", "multilabel", "joy fear"),
        ("t1\t0.5\nt2\t0.25\n", "regression", ""),
        ("0,5\n0,25\n1,75\n", "regression", ""),
    ],
)
def test_detect_task_returns_type_and_labels(content, task_type, labels):
    task = detect_task(content.encode())
    assert (task.type, [label.id for label in task.labels]) == (task_type, labels.split())


@pytest.mark.parametrize("task_type", RUNS)
def test_score_command_prints_scores_and_interval(task_type, tmp_path):
    (tmp_path / "gold").write_text(join_lines(format_cells(GOLDS[task_type]) * 8))
    (tmp_path / "run").write_text(join_lines(format_cells(RUNS[task_type]) * 8))
    arguments = [str(tmp_path / "gold"), str(tmp_path / "run"), "--type", task_type, "--interval"]
    output = json.loads(CliRunner().invoke(score_command, [*arguments, "--json"]).stdout)
    assert output["scores"] == pytest.approx(
        score(GOLDS[task_type], RUNS[task_type], type=task_type, labels=LABELS[task_type]).scores
    )
    low, high = output["interval"]
    assert low < next(iter(output["scores"].values())) < high
    assert "95% interval" in CliRunner().invoke(score_command, arguments).stdout
