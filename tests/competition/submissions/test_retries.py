"""Idempotent retries and the confirmation of duplicate uploads."""

import pytest

from tests.support.archives import build_zip
from tests.support.factories import (
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_phase_api_path,
    run_queued_jobs,
)

SUBMIT_PATH = "/competitions/emoji/submit/"
DUPLICATE_WARNING = "identical to your team"


@pytest.fixture
def fixture(db):
    return CompetitionFixture(trial={"limit": {"total": 5}})


def post_upload(fixture, content, user_client=None, name="run.txt", phase="trial", **fields):
    data = {"phase": fixture.get_phase(phase).pk, "file": build_upload(content, name), **fields}
    response = (user_client or fixture.captain).page.post(SUBMIT_PATH, data, headers={"HX-Request": "true"})
    run_queued_jobs()
    return response


def test_retry_with_same_idempotency_key_creates_one_submission(fixture):
    key = str(fixture.captain.page.get(SUBMIT_PATH).context["idempotency_key"])
    assert post_upload(fixture, build_predictions(), idempotency_key=key, check="").context["idempotency_key"] == key
    for _ in range(2):
        response = post_upload(fixture, build_predictions(), idempotency_key=key)
        assert DUPLICATE_WARNING not in response.text and key not in response.text
    assert fixture.otters.submissions.count() == 1
    post_upload(fixture, build_predictions(1), idempotency_key=key)
    assert fixture.otters.submissions.count() == 2


def test_retry_with_more_subtasks_submits_only_to_new_ones(fixture):
    content = build_zip({f"{language}.output.txt": build_predictions() for language in ("english", "spanish")})
    phase_ids = [fixture.get_phase("trial", language).pk for language in ("english", "spanish")]
    for confirmed in (phase_ids[:1], phase_ids):
        post_upload(fixture, content, name="run.zip", idempotency_key="key", confirmed=confirmed)
    assert sorted(fixture.otters.submissions.values_list("phase", flat=True)) == phase_ids
    response = post_upload(fixture, content, name="run.zip", confirmed=phase_ids)
    assert DUPLICATE_WARNING in response.text and response.text.count('name="confirmed"') == 2


def test_duplicate_of_last_upload_requires_confirmation(fixture):
    post_upload(fixture, build_predictions())
    post_upload(fixture, b"invalid")
    assert DUPLICATE_WARNING in post_upload(fixture, build_predictions(), fixture.teammate, name="renamed.txt").text
    assert fixture.otters.submissions.count() == 2
    post_upload(fixture, build_predictions(), fixture.teammate, allow_duplicate="on")
    assert fixture.otters.submissions.filter(status="scored").count() == 2


def test_other_duplicates_require_no_confirmation(fixture):
    for mistakes in (0, 1, 0):
        post_upload(fixture, build_predictions(mistakes))
    post_upload(fixture, build_predictions(), fixture.rival)
    for _ in range(2):
        post_upload(fixture, build_predictions(0, "test"), phase="test")  # no limit, so no attempt to lose
    assert (fixture.otters.submissions.count(), fixture.wrens.submissions.count()) == (5, 1)


def test_api_duplicate_returns_409_when_disallowed(fixture):
    statuses = [
        fixture.captain.api.post(
            f"{get_phase_api_path()}/submissions{query}", {"file": build_upload(build_predictions())}
        ).status_code
        for query in ("?allow_duplicate=false", "?allow_duplicate=false", "")
    ]
    assert statuses == [202, 409, 202]
