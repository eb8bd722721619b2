"""Times the public table of 300 generated teams by 100 languages. It needs wrk."""

import os
import random
import subprocess
import sys
import tempfile
from functools import partial

import django

from benchmarks.references import measure_against_f, measure_against_s, run_minimal_server
from benchmarks.timing import measure_seconds, run_load_test
from tallyboard.startup import open_site
from tests.support.live_site import LiveSite

TEAM_COUNT, LANGUAGE_COUNT = 300, 100
PATHS = {
    "API": "/api/v1/competitions/emoji/tracks/a/phases/trial/leaderboard",
    "page": "/competitions/emoji/leaderboards/a/trial/",
}


def seed_results():
    """Every tenth team skips some languages. The scores are random, and the boards' analyses count as done."""
    from django.db import transaction

    from competition.models import Entry, Phase, Result, Submission, Team
    from leaderboard.models import BOARD, Analysis

    rng, phases = random.Random(0), Phase.objects.filter(slug="trial").select_related("subtask", "scoring")
    names = [f"Generated team {index}" for index in range(TEAM_COUNT)]
    with transaction.atomic():
        competition_id = phases[0].subtask.competition_id
        teams = Team.objects.bulk_create(Team(competition_id=competition_id, name=n, folded_name=n) for n in names)
        skills = {team: rng.uniform(0.5, 1) for team in teams}
        for phase in phases:
            entrants, ceiling = [team for team in teams if team.pk % 10 or rng.random() < 0.7], rng.uniform(0.4, 0.9)
            Entry.objects.bulk_create(Entry(team=team, phase=phase) for team in entrants)
            runs = Submission.objects.bulk_create(
                Submission(phase=phase, team=team, file_id=phase.scoring.gold_id, status="scored") for team in entrants
            )
            scores = {run: ceiling * skills[run.team] * rng.uniform(0.85, 1) for run in runs}
            Result.objects.bulk_create(
                Result(submission=run, scoring=phase.scoring, sort_score=score, scores={"macro_f1": score})
                for run, score in scores.items()
            )
            Analysis.objects.create(scoring=phase.scoring, subject=BOARD, status="done", revision=1)
            phase.increment_revision()


def populate_site(site):
    from babel import Locale

    from tests.support.factories import build_competition_files
    from tests.support.tracks import build_track_overrides

    codes = sorted(code for code in Locale("en").languages if len(code) == 2)[:LANGUAGE_COUNT]
    overrides = build_track_overrides({"a": codes})
    for path, gold in overrides["files"].items():  # identical golds would count as one test set
        overrides["files"][path] = gold + b"".join(random.Random(path).choices(gold.splitlines(keepends=True), k=50))
    site.import_competition(build_competition_files(**overrides))
    subprocess.check_call([sys.executable, "-m", "benchmarks.track_table", "--seed"], env=site.env)


def main():
    with tempfile.TemporaryDirectory() as directory, LiveSite(directory, TALLYBOARD_REQUESTS_PER_SECOND="0") as site:
        populate_site(site)
        headers = site.add_users("reader")["reader"]
        print(f"First request after a start: {measure_seconds(partial(site.http.get, PATHS['API'])):.2f} s")
        with run_minimal_server(site.env) as url:
            for name, path in PATHS.items():
                run_load_test(site.url + path)  # each process reads the boards once
                rate, ratio, _ = measure_against_f(partial(run_load_test, site.url + path), url)
                request = partial(site.http.get, path, headers=headers)
                seconds, s_ratio = measure_against_s(partial(measure_seconds, request))
                print(
                    f"{name}: {rate:,.0f} a second = {ratio:.2f} F; uncached {1000 * seconds:.0f} ms = {s_ratio:.2f} S"
                )


if __name__ == "__main__":
    if "--seed" in sys.argv:
        open_site()
        seed_results()
    else:
        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
        django.setup()
        main()
