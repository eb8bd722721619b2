from datetime import UTC, datetime

import pytest

from competition.models import Entry
from tests.support.factories import CompetitionFixture, get_phase_api_path, post_json
from tests.support.setup_pages import build_datetime_fields

RANKING_PATH = "/competitions/emoji/manage/rankings/english/trial/"


@pytest.fixture
def fixture(db):
    fixture = CompetitionFixture(trial={"closes": "2020-02-01T00:00:00Z"}, post={"counts": "chosen"})
    fixture.add_team("Tübingen NLP")
    return fixture


def post_extension(fixture, team, day):
    fields = {"extension-team": team, "extension-extra_attempts": 0, "extension-reason": "A power cut.", "extend": ""}
    deadline_fields = build_datetime_fields("extension-deadline", day, "23:59", "Etc/GMT+12")
    return fixture.organizer.page.post(RANKING_PATH, fields | deadline_fields, follow=True)


def test_extension_has_a_zone_and_includes_the_last_second(fixture):
    html = post_extension(fixture, "tubingen nlp", "2098-03-01").text
    assert Entry.objects.get(team__name="Tübingen NLP").deadline == datetime(2098, 3, 2, 11, 59, 59, tzinfo=UTC)
    assert "(1 Mar, 23:59 Anywhere on Earth)" in html and '<option value="Tübingen NLP">' in html


@pytest.mark.parametrize(
    ("team", "day", "field", "message"),
    [("Otters", "2021-01-01", "deadline", "already passed"), ("tub", "2098-03-01", "team", "Tübingen NLP")],
)
def test_extension_error_is_at_its_field(fixture, team, day, field, message):
    response = post_extension(fixture, team, day)
    assert message in response.context["extension"].errors[field][0]
    assert f'value="{day}"' in response.text and not Entry.objects.exists()


def test_only_run_has_no_rank_if_contrastive(fixture):
    submission = fixture.submit_run(fixture.captain, phase="post")
    post_json(fixture.captain, f"/api/v1/submissions/{submission.pk}/role", role="contrastive")
    rows = fixture.get_board(fixture.organizer, "post")["rows"]
    assert [(row["rank"], row["kind"]) for row in rows] == [(None, "contrastive")]


def test_run_page_shows_withdrawal(fixture):
    path = fixture.submit_run(fixture.captain, phase="post").get_absolute_url()
    assert "has withdrawn" not in fixture.captain.page.get(path).text
    post_json(fixture.captain, f"{get_phase_api_path('post')}/withdrawal", withdrawn=True)
    assert "has withdrawn" in fixture.captain.page.get(path).text
