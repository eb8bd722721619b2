"""Populates a site with generated teams, ten submissions each. Prints the sessions and tokens that a benchmark needs.

The submissions share a pool of files. Each file is scored once, and its submissions copy the result and interval.
"""

import json
import random
import sys
from datetime import timedelta

from benchmarks.competition_data import TYPICAL_SIZE, generate_runs
from tallyboard.startup import open_site

FILE_COUNT = 50
TOKEN_COUNT = 50


def main(team_count):
    from django.core.files.base import ContentFile
    from django.db import connection, transaction
    from django.test import Client
    from django.utils import timezone

    from competition.accounts.services import create_token
    from competition.evaluation.runner import compute_results
    from competition.models import Entry, Membership, Phase, Result, StoredFile, Submission, Team, User
    from leaderboard.models import BOARD, Analysis
    from leaderboard.reports.workers.board import analyse_board
    from leaderboard.reports.workers.runs import BoardRuns
    from scoring.uncertainty import interval_from_confusion

    def create_session_cookie(user):
        client = Client()
        client.force_login(user)
        return client.cookies["sessionid"].value

    phase = Phase.objects.get(subtask__slug=f"n{TYPICAL_SIZE}")
    competition, rng, now = phase.subtask.competition, random.Random(0), timezone.now()
    files = [StoredFile.store_file(ContentFile(run, name="run.txt")) for run in generate_runs(TYPICAL_SIZE, FILE_COUNT)]
    results_by_file = {file: compute_results(Submission(file=file, phase=phase), phase.scoring)[0][0] for file in files}
    names = [f"team{index}" for index in range(team_count)]
    with transaction.atomic():
        users = User.objects.bulk_create(User(username=name, email=f"{name}@example.org") for name in names)
        teams = Team.objects.bulk_create(Team(competition=competition, name=name, folded_name=name) for name in names)
        pairs = list(zip(teams, users, strict=True))
        Membership.objects.bulk_create(
            Membership(team=team, user=user, competition=competition, is_captain=True) for team, user in pairs
        )
        Entry.objects.bulk_create(Entry(team=team, phase=phase) for team in teams)
        timestamps = sorted(now - timedelta(days=rng.uniform(1, 30)) for _ in range(10 * team_count))
        submissions = Submission.objects.bulk_create(
            Submission(
                phase=phase,
                team=team,
                uploader=user,
                file=rng.choice(files),
                status="scored",
                received_at=timestamp,
                finished_at=timestamp,
            )
            for (team, user), timestamp in zip(pairs * 10, timestamps, strict=True)
        )
        result_fields = ("scoring", "sort_score", "scores", "labels", "confusion")
        results = (
            Result(
                submission=submission, **{key: getattr(results_by_file[submission.file], key) for key in result_fields}
            )
            for submission in submissions
        )
        Result.objects.bulk_create(results, batch_size=1000)
        phase.increment_revision()
        intervals = {
            file: interval_from_confusion(phase.scoring.task, result.confusion)
            for file, result in results_by_file.items()
        }
        previous_result = {"intervals": {submission.pk: intervals[submission.file] for submission in submissions}}
        analysis = {
            "public": analyse_board(BoardRuns(phase, phase.scoring, "public"), json.loads(json.dumps(previous_result)))
        }
        Analysis.objects.create(
            scoring=phase.scoring, subject=BOARD, status="done", finished_at=now, revision=1, result=analysis
        )
        tokens = [create_token(user, "benchmark") for user in users[:TOKEN_COUNT]]
        sessions = {
            "team": create_session_cookie(users[0]),
            "organizer": create_session_cookie(competition.organizers.get()),
        }
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")  # autovacuum has not run after the bulk inserts
    print(json.dumps({"tokens": tokens, "sessions": sessions}))


if __name__ == "__main__":
    open_site()
    main(int(sys.argv[1]))
