import time
from types import SimpleNamespace

import pytest
from django.db import connections

from competition.models import Competition, Phase, ScoringVersion
from leaderboard.boards import middleware
from tests.support.factories import CompetitionFixture, get_board_path, get_phase_api_path

URLS = [get_board_path(), f"{get_phase_api_path()}/leaderboard"]


def add_blind_phase_with_same_gold():
    """Add it in a subtask that did not exist when the response was cached."""
    trial = Phase.objects.get(slug="trial", subtask__slug="english")
    subtask, scoring = trial.subtask, trial.scoring
    subtask.pk, subtask.slug, subtask.file = None, "french", ""
    subtask.save()
    scoring.pk, scoring.phase = None, subtask.phases.create(slug="test", opens=trial.opens, results="blind")
    scoring.save()


VISIBILITY_CHANGES = {
    "new phase with same gold": add_blind_phase_with_same_gold,
    "blind": lambda: Phase.objects.filter(slug="trial").update(results="blind"),
    "draft": lambda: Competition.objects.update(visibility="draft"),
    "same test set": lambda: ScoringVersion.objects.update(test_set="the same"),
}


@pytest.fixture(autouse=True)
def long_max_age(monkeypatch):
    monkeypatch.setattr(middleware, "MAX_AGE_SECONDS", 1000)


@pytest.mark.parametrize("url", URLS)
def test_cache_hit_costs_one_query_and_new_score_invalidates_it(fixture, url, django_assert_num_queries):
    fixture.submit_run(fixture.captain)
    first = fixture.visitor.page.get(url)
    with django_assert_num_queries(1):
        second = fixture.visitor.page.get(url)
    assert (second.content, dict(second.headers)) == (first.content, dict(first.headers))
    fixture.submit_run(fixture.rival)
    assert "Wrens" in fixture.visitor.page.get(url).text


@pytest.mark.parametrize("url", URLS)
def test_high_load_serves_stale_response_until_max_age(fixture, url, monkeypatch):
    for _ in range(middleware.HIGH_LOAD_REQUEST_COUNT):
        fixture.visitor.page.get(url)
    fixture.submit_run(fixture.rival)
    assert "Wrens" not in fixture.visitor.page.get(url).text
    monkeypatch.setattr(middleware, "MAX_AGE_SECONDS", 0)
    assert "Wrens" in fixture.visitor.page.get(url).text


@pytest.mark.parametrize("url", URLS)
@pytest.mark.parametrize("change", VISIBILITY_CHANGES)
@pytest.mark.parametrize("request_count", [1, middleware.HIGH_LOAD_REQUEST_COUNT])
def test_visibility_change_invalidates_cached_response(fixture, url, change, request_count):
    fixture.submit_run(fixture.captain)
    assert all("Otters" in fixture.visitor.page.get(url).text for _ in range(request_count))
    VISIBILITY_CHANGES[change]()
    assert "Otters" not in fixture.visitor.page.get(url).text


def test_high_load_refreshes_response_in_background(transactional_db, monkeypatch, django_assert_num_queries):
    fixture, url = CompetitionFixture(), URLS[1]
    for _ in range(middleware.HIGH_LOAD_REQUEST_COUNT):
        fixture.visitor.page.get(url)
    fixture.submit_run(fixture.rival)
    later = time.monotonic() + 0.8 * middleware.MAX_AGE_SECONDS
    monkeypatch.setattr(middleware, "time", SimpleNamespace(monotonic=lambda: later))
    with django_assert_num_queries(1):
        assert "Wrens" not in fixture.visitor.page.get(url).text
    middleware.refresh_executor.submit(connections.close_all).result()
    assert "Wrens" in fixture.visitor.page.get(url).text


def test_authenticated_response_is_not_cached(fixture):
    fixture.submit_run(fixture.captain, 0, "test")
    for client, url in (
        (fixture.organizer.page, get_board_path("test")),
        (fixture.organizer.api, f"{get_phase_api_path('test')}/leaderboard"),
    ):
        assert "Otters" in client.get(url).text
        assert "Otters" not in fixture.visitor.page.get(url).text
