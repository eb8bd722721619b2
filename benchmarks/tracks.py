"""Times a task of many languages on a real site: its import, a zip of 28 languages, and the pages of 200 boards.

Usage: python -m benchmarks.tracks [DIRECTORY]

DIRECTORY has the development data of SemEval-2025 Task 11, as gold/track_a/afr.csv and runs/track_a/pred_afr.csv.
Without it, files of the same shape are generated.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import django
import httpx2

from benchmarks.references import measure_against_s
from benchmarks.timing import measure_seconds, wait_for_idle_cpu
from tests.support.archives import build_zip
from tests.support.live_site import LiveSite

EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")
TRACK_PATH = "/api/v1/competitions/emoji/tracks/a/phases/trial"
SESSION_SCRIPT = """
from django.test import Client
client = Client()
client.force_login(User.objects.get(username={!r}))
print(client.cookies["sessionid"].value)
"""


def generate_table(seed, max_value):
    generator = random.Random(seed)
    rows = (
        f"item_{index},Text {index},{','.join(str(generator.randint(0, max_value)) for _ in EMOTIONS)}"
        for index in range(300)
    )
    return "\n".join([f"id,text,{','.join(EMOTIONS)}", *rows, ""]).encode()


def generate_files(codes_a, codes_b):
    """Return the golds and one team's runs, by path."""
    golds = {f"gold/track_a/{code}.csv": generate_table(f"a {code}", 1) for code in codes_a}
    golds |= {f"gold/track_b/{code}.csv": generate_table(f"b {code}", 3) for code in codes_b}
    return golds, {f"track_a/pred_{code}.csv": generate_table(code, 1) for code in codes_a}


def read_files(directory):
    golds = {path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.glob("gold/*/*.csv")}
    return golds, {f"track_a/{path.name}": path.read_bytes() for path in directory.glob("runs/track_a/*.csv")}


def build_definition():
    tracks = [
        {
            "slug": slug,
            "type": task_type,
            "file": f"track_{slug}/pred_{{language}}.csv",
            "phases": {"trial": {"gold": f"gold/track_{slug}/{{language}}.csv"}},
        }
        for slug, task_type in (("a", "multilabel"), ("b", "regression"))
    ]
    phases = [{"slug": "trial", "opens": "2020-01-01", "limit": {"total": 100}}]
    definition = {"format": 1, "slug": "emoji", "title": "Emotions", "phases": phases, "tracks": tracks}
    return {"tallyboard.yaml": json.dumps(definition).encode()}


def print_result(title, result):
    print(f"{title:<62} {1000 * result[0]:7.0f} ms {result[1]:6.2f} S")


def measure_import(site, board_count):
    slugs = (f"copy-{index}" for index in itertools.count())
    command = partial(site.run_command, "import", site.directory / "competition-chair", "--owner", "chair", "--slug")
    print_result(
        f"Import of {board_count} boards", measure_against_s(lambda: measure_seconds(lambda: command(next(slugs))), 3)
    )


def upload_zip(site, headers, archive):
    """Return once every file is scored, and the table has been read."""
    body = (
        site.http.post(f"{TRACK_PATH}/submissions", files={"file": archive}, headers=headers).raise_for_status().json()
    )
    assert site.wait_for_submission(body["submissions"][-1]["id"], headers, interval=0.02)["status"] == "scored"
    site.http.get(f"{TRACK_PATH}/leaderboard", headers=headers).raise_for_status()


def measure_zip(site, runs):
    teams, archive = iter(site.add_teams(*(f"team{index}" for index in range(8))).values()), build_zip(runs)

    def measure_upload():
        wait_for_idle_cpu()
        return measure_seconds(lambda: upload_zip(site, next(teams), archive))

    print_result(f"Zip of {len(runs)} languages, the first", measure_against_s(measure_upload, 1))
    print_result(f"Zip of {len(runs)} languages", measure_against_s(measure_upload, 7))


def sign_in(site, username):
    command = [sys.executable, "manage.py", "shell", "--verbosity=0", "--command", SESSION_SCRIPT.format(username)]
    session_id = subprocess.check_output(command, env=site.env, text=True).strip()
    return httpx2.Client(base_url=site.url, cookies={"sessionid": session_id}, trust_env=False)


def measure_pages(site, runs, page_paths):
    (headers,) = site.add_teams("captain").values()
    upload_zip(site, headers, build_zip(runs))
    results = {}
    for role, paths in page_paths.items():
        with sign_in(site, "chair" if role == "organizer" else role) as client:
            for path in paths:
                client.get(path).raise_for_status()  # the checklist starts its audits
            wait_for_idle_cpu()
            for path in paths:
                results[path, role] = measure_against_s(partial(measure_seconds, partial(client.get, path)), 5)
    for (path, role), result in sorted(results.items(), key=lambda item: -item[1][1]):
        print_result(f"{path.removeprefix('/competitions/emoji')} as {role}", result)


def main(directory):
    from tests.support.tracks import PAGE_PATHS, list_language_codes

    codes = list_language_codes(100)
    golds, runs = read_files(Path(directory)) if directory else generate_files(codes[:28], codes[:11])
    with tempfile.TemporaryDirectory() as name, LiveSite(name) as site:
        site.import_competition(golds | build_definition())
        measure_import(site, len(golds))
        measure_zip(site, runs)
    golds, runs = generate_files(codes, codes)
    with tempfile.TemporaryDirectory() as name, LiveSite(name) as site:
        site.import_competition(golds | build_definition())
        measure_pages(site, runs, PAGE_PATHS)
        measure_import(site, len(golds))


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    main(sys.argv[1] if len(sys.argv) > 1 else None)
