from collections import Counter
from datetime import UTC, date, datetime, timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from competition.community.services import MAX_BARS, build_chart
from competition.models import Submission
from tests.routes.table import COMPETITION_PATH
from tests.support.community_data import build_community_requests, generate_community_data
from tests.support.factories import build_predictions, run_queued_jobs

TODAY = date(2030, 6, 1)


def test_dashboard_counts_only_its_competitions_teams_and_uploads(fixture):
    generate_community_data(fixture.import_competition(fixture.stranger, slug="other"), range(5), uploads_per_team=5)
    fixture.add_team("Moles")
    fixture.competition.teams.filter(name="Moles").update(admission="pending")
    for content in (b"0\n", b"1\n", b"7\n" * 9):
        fixture.upload(fixture.rival, content)
    run_queued_jobs()
    fixture.submit_run(fixture.organizer)
    failed = fixture.submit_run(fixture.captain)
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    Submission.objects.filter(pk=failed.pk).update(status="failed", received_at=midnight - timedelta(seconds=1))
    queued = fixture.upload(fixture.captain, build_predictions())

    context = fixture.organizer.page.get(f"{COMPETITION_PATH}/manage/").context
    assert (context["teams"], context["member_count"]) == ({"approved": 2, "pending": 1, "rejected": 0}, 4)
    assert context["registrations"].total == 3
    assert [(bar.count, bar.highlighted_count) for bar in context["uploads"].bars[-3:]] == [(0, 0), (1, 0), (4, 3)]
    assert context["queue"] == {"queued": 1, "running": 0, "failed": 1, "oldest": queued.received_at}
    reasons = Counter(fixture.wrens.submissions.values_list("reason", flat=True)).most_common()
    assert [(row["reason"], row["files"]) for row in context["reasons"]] == reasons


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.dates(date(2025, 1, 1), TODAY)))
def test_chart_assigns_each_day_to_its_bar(days):
    chart = build_chart(Counter(days), TODAY)
    assert len(chart.bars) <= MAX_BARS and chart.total == len(days)
    for bar in chart.bars:
        assert bar.count == sum(0 <= (day - bar.start).days < chart.days_per_bar for day in days)


def test_list_size_and_query_count_are_bounded_at_5000_teams(fixture):
    def count_queries(request):
        request()  # signs in
        with CaptureQueriesContext(connection) as captured:
            response = request()
        assert response.status_code == 200 and len(response.content) < 150_000
        return len(captured)

    fixture.submit_run(fixture.captain)
    counts = []
    for numbers in (range(2, 10), range(10, 5000)):
        generate_community_data(fixture.competition, numbers, uploads_per_team=1)
        counts.append({name: count_queries(request) for name, request in build_community_requests(fixture).items()})
    assert counts[0] == counts[1]
