"""Redis fails during a burst of uploads."""

import time

import httpx2
import pytest

from tests.faults import outages
from tests.faults.cluster import OPERATOR_HEADERS


@pytest.mark.parametrize("fault", [outages.stop_redis, outages.suspend_redis, outages.flush_redis])
def test_uploads_and_boards_work_during_redis_outage(cluster, load_generator, fault):
    load_generator.statuses.clear()
    with load_generator.run_burst(), fault(cluster):
        load_generator.wait_for_uploads(16)
        assert cluster.http.get("/competitions/emoji/leaderboard/english/test/").is_success
        assert cluster.http.get("/healthz").is_success
    assert set(load_generator.statuses) == {202}
    load_generator.assert_consistent()


def test_sign_in_works_and_is_rate_limited_while_redis_is_down(cluster, load_generator):
    def post_wrong_password():
        client.get("/accounts/login/")
        form = {"login": "team-0", "password": "wrong", "csrfmiddlewaretoken": client.cookies["csrftoken"]}
        return client.post("/accounts/login/", data=form).raise_for_status().text

    with httpx2.Client(base_url=cluster.url, trust_env=False, timeout=60) as client, outages.stop_redis(cluster):
        assert ["Too many failed" in post_wrong_password() for _ in range(11)] == [False] * 10 + [True]
        readiness = cluster.http.get("/readyz", headers=OPERATOR_HEADERS)
        assert (readiness.status_code, readiness.json()) == (503, {"database": True, "storage": True, "redis": False})
    recovered_at = time.monotonic()
    load_generator.upload("team-0")
    load_generator.wait_for_scoring()
    assert time.monotonic() - recovered_at < 30
    assert cluster.run_command("ready") == "Ready.\n"
