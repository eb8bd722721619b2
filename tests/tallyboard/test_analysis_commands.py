import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from scoring import UserError
from tallyboard.cli.analysis import audit, compare


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gold").write_text("0\n1\n" * 50)
    Path("weak").write_text("0\n1\n" * 25 + "1\n0\n" * 25)
    Path("text").write_text("".join(f"post {row}" + "\ufe0f" * (row % 2) + "\n" for row in range(100)), "utf-8")


def run_command(command, arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False).stdout


def test_compare_prints_a_minus_b():
    result = json.loads(run_command(compare, "gold weak gold --metric accuracy --json"))
    assert result["interval"][0] < result["difference"] == -0.5 < result["interval"][1]
    assert 0 < result["p_value"] < 0.01


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ("gold gold weak", "A is better"),
        ("gold weak gold --type regression --metric mae", "B is better"),
        ("gold weak weak", "cannot tell A and B apart"),
    ],
)
def test_compare_names_the_better_run(arguments, verdict):
    assert verdict in run_command(compare, arguments)


def test_an_unknown_metric_is_refused_with_the_choices():
    with pytest.raises(UserError, match="Choose one of: macro_f1"):
        run_command(compare, "gold gold weak --metric f1")


def test_audit_reports_leaks_and_overlap():
    assert run_command(audit, "text gold").startswith("Problem: The invisible character U+FE0F")
    findings = json.loads(run_command(audit, "text gold --against text --against-labels weak --json"))["findings"]
    assert [finding["check"] for finding in findings if finding["severity"] == "problem"] == ["giveaway", "overlap"]


def test_audit_refuses_texts_and_labels_of_different_lengths():
    Path("short").write_text("one\ntwo\n")
    with pytest.raises(UserError, match="short has 2 texts but 100 labels"):
        run_command(audit, "short gold")
