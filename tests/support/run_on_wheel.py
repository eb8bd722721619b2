"""Installs the built wheel on the newest Python, outside the checkout, and uses it.

Each argument is a script that finds the installed command in the variable TALLYBOARD.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"

import django

django.setup()
del os.environ["DJANGO_SETTINGS_MODULE"]  # the wheel has no `tests` package

from tests.support.custom_scorer import build_custom_scorer_files
from tests.support.live_site import LiveSite

NEWEST_PYTHON = "python3.15"


def install_wheel(directory):
    subprocess.run([NEWEST_PYTHON, "-m", "venv", directory / "venv"], check=True)
    pip = [directory / "venv/bin/pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", directory, Path.cwd()], check=True)
    (wheel,) = directory.glob("*.whl")
    subprocess.run([*pip, "install", "--no-compile", f"{wheel}[baselines,postgres,s3]"], check=True)
    return str(directory / "venv/bin/tallyboard")


def check_custom_scorer(directory, executable):
    site = LiveSite(directory)
    site.executable = executable
    with site:
        site.import_competition(build_custom_scorer_files())
        headers = site.add_teams("Otters")["Otters"]
        url = "/api/v1/competitions/emoji/subtasks/english/phases/trial/submissions"
        response = site.http.post(url, files={"file": ("answer.txt", b"a\nb\nc\nx\n")}, headers=headers)
        assert site.wait_for_submission(response.json()["id"], headers)["scores"]["right"] == 0.75
        assert "Otters" in site.http.get("/competitions/emoji/leaderboard/english/trial/").text


with tempfile.TemporaryDirectory() as name:
    checks = [Path(check).resolve() for check in sys.argv[1:]]
    executable = install_wheel(Path(name))
    os.chdir(name)
    check_custom_scorer(Path(name), executable)
    for check in checks:
        subprocess.run([NEWEST_PYTHON, check], env=os.environ | {"TALLYBOARD": executable}, check=True)
    print(f"The wheel works on {NEWEST_PYTHON}.")
