"""`tallyboard serve`, with real processes."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.custom_scorer import build_custom_scorer_files
from tests.support.live_site import COMMAND, LiveSite, wait_until
from tests.support.sandbox import needs_sandbox

BOARD = "/api/v1/competitions/demo/subtasks/{}/phases/trial/leaderboard"


def count_ranked_teams(site, language):
    return sum(bool(row["rank"]) for row in site.http.get(BOARD.format(language)).json()["rows"])


def test_demo_is_scored_created_once_and_stopped_by_sigint(tmp_path):
    with LiveSite(tmp_path, "--demo") as site:
        for language in ("english", "spanish"):
            wait_until(lambda language=language: count_ranked_teams(site, language) == 10)
        assert "generated" in site.http.get("/competitions/demo/").text
        assert site.http.get("/static/site.css").is_success
        assert site.run_command("user", "link", "demo-organizer").startswith(f"{site.url}/accounts/")

        second_server = subprocess.run(
            [COMMAND, "serve", "--port", str(site.port)], env=site.env, capture_output=True, text=True
        )
        assert (second_server.returncode, "Try another --port" in second_server.stderr) == (1, True)

        os.killpg(site.process.pid, signal.SIGINT)
        assert site.process.wait(15) == 0
        with pytest.raises(ProcessLookupError):
            wait_until(lambda: os.killpg(site.process.pid, 0), timeout=5)
    output = site.log.read_text()
    assert "Traceback" not in output
    assert Path(re.search(r"Trial: (.*)", output)[1]).is_file()
    with site:
        assert count_ranked_teams(site, "english") == 10
    assert len(set(re.findall(r"Sign in as .*", site.log.read_text()))) == 2


@needs_sandbox
def test_ready_fails_where_a_required_sandbox_cannot_start(tmp_path):
    site = LiveSite(tmp_path)

    def check_without_bubblewrap(*options):
        result = subprocess.run(
            [COMMAND, "ready", *options], env=site.env | {"PATH": ""}, capture_output=True, text=True
        )
        return result.returncode, "Not ready: sandbox." in result.stderr

    assert check_without_bubblewrap() == (0, False)
    assert check_without_bubblewrap("--queue", "custom") == (1, True)
    site.import_competition(build_custom_scorer_files())
    assert check_without_bubblewrap() == (1, True)
    assert check_without_bubblewrap("--queue", "live") == (0, False)
    assert site.run_command("ready") == "Ready.\n"


def test_the_web_process_loads_no_numerical_library(tmp_path):
    script = "import sys, tallyboard.wsgi, tallyboard.urls; print({'numpy', 'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], env=LiveSite(tmp_path).env, text=True) == "set()\n"
