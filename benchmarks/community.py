"""Times the dashboard and the lists of a large competition, in process, relative to its static terms page.

Usage: python -m benchmarks.community [TEAMS]
"""

import os
import statistics
import sys
import time

import django


def measure_milliseconds(request):
    """The median wall-clock time and the median CPU time of `request`."""
    times = []
    for _ in range(11):
        wall_time, cpu_time = time.perf_counter(), time.process_time()
        assert request().status_code == 200
        times.append((time.perf_counter() - wall_time, time.process_time() - cpu_time))
    return [1000 * statistics.median(column) for column in zip(*times, strict=True)]


def main(team_count):
    from django.conf import settings
    from django.db import connection

    from tests.support.community_data import build_community_requests, generate_community_data
    from tests.support.factories import CompetitionFixture

    settings.ALLOWED_HOSTS = ["testserver"]
    database_name = connection.settings_dict["NAME"]
    connection.creation.create_test_db(verbosity=0)
    try:
        fixture = CompetitionFixture()
        fixture.submit_run(fixture.captain)
        generate_community_data(fixture.competition, range(team_count), uploads_per_team=10)
        reference_ms = measure_milliseconds(lambda: fixture.organizer.page.get("/competitions/emoji/terms/"))[0]
        print(f"{team_count:,} teams with ten uploads each, on {connection.vendor}. Terms page: {reference_ms:.1f} ms.")
        for title, request in build_community_requests(fixture).items():
            wall_time, cpu_time = measure_milliseconds(request)
            ratio = wall_time / reference_ms
            print(f"{title:<18} {wall_time:6.1f} ms ({cpu_time:5.1f} ms of CPU) {ratio:5.1f} times the terms page")
    finally:
        connection.creation.destroy_test_db(database_name, verbosity=0)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5000)
