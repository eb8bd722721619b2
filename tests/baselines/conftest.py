import json

import pytest
from click.testing import CliRunner

from tallyboard.cli import main


@pytest.fixture
def tallyboard(tmp_path, monkeypatch):
    """Runs a command in an empty directory, checks its exit status, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run_command(command, exit_code=0):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run_command


@pytest.fixture
def scores(tallyboard):
    return lambda arguments: json.loads(tallyboard(f"score {arguments} --json"))["scores"]
