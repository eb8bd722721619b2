"""Commands that tests run in a site's environment: `python -m tests.faults.site_commands COMMAND`."""

import json
import sys
import time

from tallyboard.startup import open_site


def print_state():
    """Prints every submission, and the board rebuilt from scratch."""
    from django.db.models import Count

    from competition.models import Phase, Submission
    from leaderboard.standings.cache import compute_standings

    phase = Phase.objects.get()
    submissions = Submission.objects.annotate(result_count=Count("results"))
    rows = list(submissions.values("id", "team__name", "status", "result_count", "results__scores"))
    board = [[row.rank, row.team, row.scores] for row in compute_standings(phase, phase.scoring, "public")]
    print(json.dumps({"submissions": rows, "board": board}))


def resend_messages():
    """For two seconds, sends the latest submissions' messages again, whatever their status."""
    from competition.jobs.dispatch import dispatch_job
    from competition.models import Submission

    for _ in range(20):
        for submission in Submission.objects.all()[:10]:
            dispatch_job(submission)
        time.sleep(0.1)


if __name__ == "__main__":
    open_site()
    {"print-state": print_state, "resend-messages": resend_messages}[sys.argv[1]]()
