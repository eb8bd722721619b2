import csv
import io
import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from competition.models import Phase
from leaderboard.standings.cache import clear_caches
from tests.support.factories import get_phase_api_path, post_json
from tests.support.tracks import TrackFixture, build_track, get_track_api_path

pytestmark = pytest.mark.django_db
PAGE = "/competitions/emoji/leaderboards/a/{}/"
ALL_LANGUAGES = {"a-afr": 0, "a-deu": 1, "a-eng": 2}


def get_table(user_client, phase="trial"):
    return user_client.api.get(f"{get_track_api_path('a', phase)}/leaderboard").json()


def summarize_table(table):
    return [(row["rank"], row["team"], row["mean"]) for row in table["rows"]]


def submit_complete_and_partial_runs(fixture, phase="trial"):
    """Return the primary scores of the Otters. The Wrens enter one language, with a perfect score."""
    fixture.submit_runs(fixture.rival, {"a-deu": 0}, phase)
    return [run.results.get().scores["macro_f1"] for run in fixture.submit_runs(fixture.captain, ALL_LANGUAGES, phase)]


def test_team_that_skips_a_language_has_no_rank():
    fixture = TrackFixture()
    scores = submit_complete_and_partial_runs(fixture)
    table = get_table(fixture.visitor)
    assert summarize_table(table) == [(1, "Otters", pytest.approx(sum(scores) / 3)), (None, "Wrens", None)]
    assert [row["scores"] for row in table["rows"]] == [dict(zip(table["languages"], scores, strict=True)), {"deu": 1}]


def test_missing_zero_ranks_a_team_that_skips_a_language():
    fixture = TrackFixture(track_fields={"missing": "zero"})
    submit_complete_and_partial_runs(fixture)
    assert summarize_table(get_table(fixture.visitor))[1] == (2, "Wrens", pytest.approx(1 / 3))


def test_skipped_language_never_improves_an_error_metric():
    fixture = TrackFixture(track_fields={"missing": "zero", "type": "regression", "primary": "rmse"})
    fixture.submit_runs(fixture.rival, {"a-deu": 1})
    assert summarize_table(get_table(fixture.visitor)) == [(None, "Wrens", None)]


def test_page_marks_best_scores_and_sorts_by_language():
    fixture = TrackFixture()
    submit_complete_and_partial_runs(fixture)
    assert fixture.visitor.page.get("/competitions/emoji/leaderboard/").url == PAGE.format("trial")
    html = fixture.visitor.page.get(PAGE.format("trial") + "?sort=language:deu").text
    assert html.index("Wrens") < html.index("Otters")
    assert (html.count("<strong>100.00</strong>"), html.count("<strong>")) == (2, 3)
    assert "Afrikaans" in html


def test_downloads_and_report_have_every_language():
    fixture = TrackFixture()
    submit_complete_and_partial_runs(fixture)
    (baseline,) = fixture.submit_runs(fixture.organizer, {"a-eng": 3})
    post_json(fixture.organizer, f"/api/v1/submissions/{baseline.pk}/baseline")
    content = fixture.visitor.page.get(PAGE.format("trial") + "?file=ranking.csv").content.decode("utf-8-sig")
    rows = list(csv.reader(io.StringIO(content)))
    assert rows[0] == ["rank", "team", "mean", "afr", "deu", "eng"]
    assert ["", "Wrens", "", "", "1.0", ""] in rows
    assert "Track A, Trial" in fixture.visitor.page.get(PAGE.format("trial") + "?file=ranking.tex").text
    tables = fixture.visitor.api.get(f"{get_track_api_path()}/report").json()["tables"]
    winners = [(row["language"], row["team"]) for row in tables["best_systems"]["rows"] if row["rank"] == 1]
    assert winners == [("Afrikaans", "Otters"), ("German", "Wrens"), ("English", "Otters")]
    baseline_scores = [row["baseline:Baseline"] for row in tables["baselines"]["rows"]]
    assert baseline_scores == [None, None, baseline.results.get().scores["macro_f1"]]


def test_table_is_hidden_until_every_language_is_published():
    fixture = TrackFixture()
    submit_complete_and_partial_runs(fixture, "test")
    post_json(fixture.organizer, f"{get_phase_api_path('test', 'a-deu')}/publish")
    assert (get_table(fixture.captain, "test")["rows"], get_table(fixture.organizer, "test")["count"]) == ([], 2)
    for path in ("?file=ranking.csv", "report/"):
        assert fixture.captain.page.get(PAGE.format("test") + path).status_code == 403
    assert fixture.organizer.page.post(PAGE.format("test") + "publish/").url == PAGE.format("test")
    fixture.competition.teams.update(name="Renamed")
    clear_caches()
    assert [row["team"] for row in get_table(fixture.visitor, "test")["rows"]] == ["Otters", "Wrens"]


def test_one_blocked_language_prevents_publishing_any():
    fixture = TrackFixture()
    fixture.upload(fixture.captain, b"unscored", "test", "a-eng")
    response = post_json(fixture.organizer, f"{get_track_api_path('a', 'test')}/publish")
    assert response.status_code == 409
    assert response.json()["detail"].startswith("Track A: English: Uploads received in time")
    assert "1 language cannot be published" in fixture.organizer.page.get(PAGE.format("test") + "publish/").text
    assert not Phase.objects.exclude(published_at=None).exists()


def test_overall_board_has_no_mean_for_tracks_with_different_scales():
    fixture = TrackFixture(tracks=[build_track("a"), build_track("b", type="regression", primary="rmse")])
    fixture.submit_runs(fixture.captain, dict.fromkeys([*ALL_LANGUAGES, "b-deu", "b-eng"], 0))
    (row,) = fixture.visitor.api.get("/api/v1/competitions/emoji/overall/trial").json()["rows"]
    assert (row["rank"], row["scores"]) == (None, {"track:a": 1, "track:b": 0, "mean": None})
    assert "there is no mean" in fixture.visitor.page.get("/competitions/emoji/overall/trial/").text


def test_incremental_table_equals_full_recomputation():
    fixture, rng = TrackFixture(), random.Random(0)
    teams = {"Otters": fixture.captain, "Wrens": fixture.rival}
    for _ in range(12):
        get_table(fixture.visitor)
        team, slugs = rng.choice(list(teams)), rng.sample(list(ALL_LANGUAGES), 2)
        fixture.submit_runs(teams[team], {slug: rng.randrange(4) for slug in slugs})
        withdrawal_path = f"{get_phase_api_path('trial', slugs[0])}/withdrawal"
        post_json(teams[team], withdrawal_path, withdrawn=rng.random() < 0.3)
        incremental = get_table(fixture.captain)
        clear_caches()
        assert incremental == get_table(fixture.captain)
        post_json(teams[team], withdrawal_path, withdrawn=False)


def test_query_count_is_independent_of_the_language_count():
    fixture = TrackFixture(languages={"a": ["afr", "deu"], "b": ["afr", "amh", "deu", "eng", "hau", "ibo", "swa"]})
    fixture.submit_runs(fixture.captain, {subtask.slug: 1 for subtask in fixture.competition.subtasks.all()})

    def count_queries(path):
        clear_caches()
        with CaptureQueriesContext(connection) as queries:
            assert fixture.organizer.page.get(f"/competitions/emoji/leaderboards/{path}").status_code == 200
        return len(queries)

    count_queries("a/trial/")
    for suffix in ("", "report/", "publish/"):
        assert count_queries(f"a/trial/{suffix}") == count_queries(f"b/trial/{suffix}")
