import csv
import io
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from leaderboard.standings.cache import clear_caches
from tests.support.factories import (
    CompetitionFixture,
    build_predictions,
    get_board_path,
    get_phase_api_path,
    run_queued_jobs,
)


def get_ranking(fixture, phase="trial"):
    return [(row["rank"], row["team"]) for row in fixture.get_board(fixture.visitor, phase)["rows"]]


def parse_team_names(page):
    return re.findall(r'<th scope="row">(?:<a [^>]*>)?([^<]*?) ?<', page.text)


def test_tied_scores_share_rank_and_sort_by_upload_time(fixture):
    for user_client, mistakes in (
        (fixture.rival, 1),
        (fixture.captain, 1),
        (fixture.add_team("Moles"), 4),
        (fixture.add_team("Newts"), 0),
    ):
        fixture.submit_run(user_client, mistakes)
    assert get_ranking(fixture) == [(1, "Newts"), (2, "Wrens"), (2, "Otters"), (4, "Moles")]
    page = fixture.visitor.api.get(f"{get_phase_api_path()}/leaderboard?limit=2&offset=2").json()
    assert (page["count"], [row["rank"] for row in page["rows"]]) == (4, [2, 4])


@pytest.mark.parametrize(("counts", "accuracy"), [("best", 1), ("last", 7 / 9)])
def test_selection_rule_determines_counted_upload(db, counts, accuracy):
    fixture = CompetitionFixture(trial={"counts": counts})
    for content in (build_predictions(3), build_predictions(0), build_predictions(2), b"nonsense"):
        fixture.upload(fixture.captain, content)
    run_queued_jobs()
    assert [row["scores"]["accuracy"] for row in fixture.get_board(fixture.visitor)["rows"]] == pytest.approx(
        [accuracy]
    )


def test_board_page_sorts_filters_and_highlights_viewer_team(fixture):
    fixture.submit_run(fixture.rival, 0)
    fixture.submit_run(fixture.captain, 1)
    assert parse_team_names(fixture.visitor.page.get(get_board_path())) == ["Wrens", "Otters"]
    assert parse_team_names(fixture.visitor.page.get(get_board_path(), {"sort": "team"})) == ["Otters", "Wrens"]
    assert parse_team_names(fixture.visitor.page.get(get_board_path(), {"sort": "-accuracy"})) == ["Otters", "Wrens"]
    assert parse_team_names(
        fixture.visitor.page.get(get_board_path(), {"q": "OTT", "sort": "nonsense", "page": "x"})
    ) == ["Otters"]
    assert re.search(r"Otters</a> <span[^>]*>Your team", fixture.teammate.page.get(get_board_path()).text)


def test_team_name_is_escaped_in_page_and_csv(fixture):
    fixture.submit_run(fixture.add_team("=1+1<script>"))
    assert "=1+1&lt;script&gt;" in fixture.visitor.page.get(get_board_path()).text
    header, row = csv.reader(
        io.StringIO(fixture.visitor.page.get(f"{get_board_path()}csv/").content.decode("utf-8-sig"))
    )
    assert (header[:3], row[:3]) == (["rank", "team", "macro_f1"], ["1", "'=1+1<script>", "1.0"])


def test_etag_returns_304_until_board_changes(fixture):
    url = f"{get_phase_api_path()}/leaderboard"
    etag_headers = {"If-None-Match": fixture.visitor.api.get(url)["ETag"]}
    assert fixture.visitor.api.get(url, headers=etag_headers).status_code == 304
    fixture.submit_run(fixture.captain)
    assert fixture.visitor.api.get(url, headers=etag_headers).json()["count"] == 1


def test_query_count_is_independent_of_team_count(fixture):
    def count_rows_and_queries(team_count):
        while (index := fixture.competition.teams.count()) < team_count:
            fixture.upload(fixture.add_team(f"Team {index}"), build_predictions(index % 9))
        run_queued_jobs()
        clear_caches()
        with CaptureQueriesContext(connection) as queries:
            page = fixture.rival.page.get(get_board_path())
        return len(parse_team_names(page)), len(queries)

    _, small_board, large_board = map(count_rows_and_queries, (4, 7, 62))  # the first visit also signs in
    assert large_board == (50, small_board[1])
