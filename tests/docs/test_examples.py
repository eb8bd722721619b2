"""Runs the manual's shell and Python examples as written, on the tutorial's generated data."""

import json
import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from docs.example import write_example
from tallyboard.cli import main
from tests.docs.examples import DOCS_DIRECTORY, list_code_blocks
from tests.support.live_site import LiveSite


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("TALLYBOARD_URL", "TALLYBOARD_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    write_example(tmp_path / "emotions")
    return tmp_path


def run_shell(script, env):
    env = env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "no_proxy": "127.0.0.1"}
    script = f'curl() {{ command curl --silent --show-error --fail-with-body "$@"; }}\n{script}'
    result = subprocess.run(["bash", "-euo", "pipefail", "-c", script], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_commands(script, answers=()):
    """Runs `tallyboard` in process, which avoids its start-up time. `answers` are the replies to prompts."""
    output = ""
    for line in script.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "tallyboard":
            result = CliRunner().invoke(main, arguments, input="\n".join(answers), catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            output += result.stdout
        else:
            output += run_shell(line, dict(os.environ))
    return output


def get_script(page_name, index=0):
    return list_code_blocks("sh", page_name)[index].content


def test_site_examples(example_directory):
    with LiveSite(example_directory) as site:

        def get_site_script(page_name, index=0):
            script = get_script(page_name, index).replace("emotions-2", "emotions")
            return script.replace("http://127.0.0.1:8000", site.url).replace("https://tasks.example.org", site.url)

        # The demo and the virtual environment of the tutorial's first steps are replaced by `site`.
        (example_directory / "tutorial").mkdir()
        (example_directory / "tutorial/docs").symlink_to(DOCS_DIRECTORY)
        script = get_script("tutorial", 1).replace("source .venv/bin/activate", "cd tutorial")
        output = run_shell(f"{script}{get_site_script('tutorial', 2)}echo $TALLYBOARD_TOKEN", site.env).splitlines()
        organizer_token, team_token = output[0].removeprefix("ada\t"), output[-1]
        for track in ("a", "b"):
            path = f"/api/v1/competitions/emotions/tracks/{track}/phases/evaluation/leaderboard"
            assert [(row["team"], row["rank"]) for row in site.http.get(path).json()["rows"]] == [("Wrens", 1)]

        assert "N-gram SVM" in run_commands(get_site_script("participants"), [team_token])
        assert (example_directory / "data/b-sw/evaluation/sw.csv").exists()

        script = get_site_script("api") + f"TOKEN={organizer_token}\n" + get_site_script("api", 2)
        assert '"scored"' in run_shell(script, site.env | {"TOKEN": team_token})


@pytest.mark.parametrize(
    ("page_name", "expected"), [("task-types", '"pearson"'), ("analysis", '"p_value"'), ("baselines", "Macro F1")]
)
def test_offline_commands(example_directory, page_name, expected):
    assert expected in run_commands(get_script(page_name))


def test_item_scorer_example(example_directory):
    (block,) = list_code_blocks("python", "item-scorers")
    Path(block.title).write_text(block.content)
    output = run_commands(get_script("item-scorers").rstrip() + " --json")
    assert json.loads(output)["scores"] == {"within_one": 0.5, "rmse": 5}


def test_custom_scorer_example(example_directory, monkeypatch):
    for name, content in {"ref": "a\nb\n", "res": "a\nc\n"}.items():
        Path(name).mkdir()
        Path(name, "answers.txt").write_text(content)
    Path("score.py").write_text(list_code_blocks("python", "custom-scorers")[0].content)
    monkeypatch.setattr(sys, "argv", ["score.py", ".", "."])
    runpy.run_path("score.py")
    assert json.loads(Path("scores.json").read_text()) == {"accuracy": 0.5}


def test_python_examples(example_directory):
    Path("examples.py").write_text("\n".join(block.content for block in list_code_blocks("python", "python")))
    variables = runpy.run_path("examples.py")
    assert 0.7 < variables["evaluation"].scores["macro_f1"] < 0.85
    assert "balance" in {finding["check"] for finding in variables["findings"]}
