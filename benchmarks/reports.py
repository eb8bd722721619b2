"""Times intervals, groups and reports in workers and pages, in one process, on generated runs.

Usage: python -m benchmarks.reports
"""

import os
import tempfile
from functools import partial

import django

from benchmarks.uncertainty import LABEL_COUNT, generate_gold, generate_run, measure_cpu_seconds

SIZES = ((50, 50_000), (500, 1000), (5000, 1000))  # teams and items


def create_populated_board(team_count, item_count):
    """A public board with one distinct, scored run for each team."""
    from django.core.files.base import ContentFile

    from baselines.common.files import encode_lines
    from competition.evaluation.runner import compute_results
    from competition.models import Entry, Result, StoredFile, Submission, Team, mark_entry_changed
    from tests.support.factories import CompetitionFixture

    gold = generate_gold("classification", item_count)
    files = {"labels.txt": encode_lines(range(LABEL_COUNT)), "test.labels": encode_lines(gold.values.tolist())}
    fixture = CompetitionFixture(
        test={"results": "public"},
        files=files | {"test.text": encode_lines(f"post {row}" for row in range(item_count))},
    )
    phase = fixture.get_phase("test")

    def add_team_run(index):
        team = Team.objects.create(competition=fixture.competition, name=f"team {index}", folded_name=str(index))
        Entry.objects.create(phase=phase, team=team)
        content = ContentFile(encode_lines(generate_run(gold, index, team_count).values.tolist()), name="run.txt")
        run = Submission.objects.create(phase=phase, team=team, file=StoredFile.store_file(content), status="scored")
        Result.objects.bulk_create(compute_results(run, phase.scoring)[0])
        mark_entry_changed(phase, team.pk)
        return run.pk

    return fixture, [add_team_run(index) for index in range(team_count)], add_team_run


def measure_reports(team_count, item_count):
    from leaderboard.models import BOARD
    from leaderboard.reports.services.scheduling import schedule_due_analyses, start_analysis
    from leaderboard.standings.intervals import get_uncertainty
    from tests.support.factories import get_board_path, get_phase_api_path, run_queued_jobs

    fixture, run_ids, add_team_run = create_populated_board(team_count, item_count)

    def analyse_board():
        while not get_uncertainty(fixture.get_phase("test"), "public").is_complete:
            start_analysis(fixture.get_phase("test").scoring, BOARD, skip_cooldown=True)
            run_queued_jobs()

    def request_path(path):
        assert (fixture.organizer.api if path.startswith("/api") else fixture.organizer.page).get(
            path
        ).status_code == 200

    def print_timing(title, duration):
        print(f"  {title:<42}{1000 * duration:>10,.1f} ms")

    page = get_board_path("test")
    print(f"{team_count:,} teams, {item_count:,} items")
    print_timing("Board page, before its intervals", measure_cpu_seconds(partial(request_path, page), 9))
    print_timing("Worker: all intervals and groups", measure_cpu_seconds(analyse_board))
    add_team_run(team_count)
    print_timing("Worker: the same after one more upload", measure_cpu_seconds(analyse_board))
    for title, path in (
        ("the rest of the report", "report/"),
        ("a comparison", f"compare/?a={run_ids[0]}&b={run_ids[1]}"),
    ):
        request_path(page + path)
        print_timing(f"Worker: {title}", measure_cpu_seconds(run_queued_jobs))
    for title, path in {
        "Board page": page,
        "Report page": f"{page}report/",
        "Report through the API": f"{get_phase_api_path('test')}/report",
        "Ranking as LaTeX": f"{page}report/?file=ranking.tex",
        "Confusion matrix as PDF": f"{page}report/?file=confusions.pdf",
        "Compare page": f"{page}compare/?a={run_ids[0]}&b={run_ids[1]}",
        "Error analysis page": f"/submissions/{run_ids[0]}/analysis/",
    }.items():
        print_timing(title, measure_cpu_seconds(partial(request_path, path), 5))
    print_timing("Idle sweep", measure_cpu_seconds(schedule_due_analyses, 9))


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"DJANGO_SETTINGS_MODULE": "tests.settings", "TALLYBOARD_HOME": home}
        django.setup()
        from django.conf import settings
        from django.db import connection, transaction

        from leaderboard.standings.cache import clear_caches

        settings.ALLOWED_HOSTS = ["testserver"]
        database_name = connection.settings_dict["NAME"]
        connection.creation.create_test_db(verbosity=0)
        try:
            for team_count, item_count in SIZES:
                with transaction.atomic():
                    measure_reports(team_count, item_count)
                    transaction.set_rollback(True)
                clear_caches()
        finally:
            connection.creation.destroy_test_db(database_name, verbosity=0)


if __name__ == "__main__":
    main()
