"""Headers, limits and the settings of a deployed site."""

import subprocess
import sys

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import HttpResponse
from django.test import Client

from competition.core.errors import LimitReached
from competition.jobs.dispatch import start_background_job
from competition.models import Submission
from tallyboard.middleware import rate_limit
from tests.support.factories import PASSWORD, build_predictions, build_upload, get_phase_api_path, run_queued_jobs
from tests.support.live_site import LiveSite


def test_djangos_deployment_check_is_clean(tmp_path):
    site = LiveSite(tmp_path, TALLYBOARD_SITE_URL="https://tasks.example.org")
    command = [sys.executable, "-m", "django", "check", "--deploy", "--fail-level=WARNING"]
    result = subprocess.run([*command, "--settings=tallyboard.settings"], env=site.env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("path", ["/", "/accounts/login/", "/nothing/", "/api/v1/docs"])
def test_pages_may_run_only_the_sites_own_scripts(db, client, path):
    policy = client.get(path)["Content-Security-Policy"]
    assert policy.startswith("default-src 'self';") and "script-src" not in policy


def test_rate_limit_allows_50_requests_a_second_and_applies_per_token(rf, monkeypatch):
    def iter_statuses(count, per_second, token):
        for _ in range(count):
            clock[0] += 1 / per_second
            yield middleware(rf.get("/api/v1/submissions/1", headers={"Authorization": token})).status_code

    clock = [0.0]
    monkeypatch.setattr(rate_limit, "monotonic", lambda: clock[0])
    middleware = rate_limit.limit_request_rate(lambda _: HttpResponse())
    assert set(iter_statuses(1500, 50, "polling")) == {200}
    assert list(iter_statuses(2100, 2000, "flooding"))[-1] == 429
    assert set(iter_statuses(1, 50, "polling")) == set(iter_statuses(1, 0.1, "flooding")) == {200}


def test_60_users_sign_up_and_in_from_one_ip_address(db):
    for index in range(60):
        name = f"student{index}"
        form = {"username": name, "email": f"{name}@example.org", "password1": PASSWORD}
        assert Client().post("/accounts/signup/", form).status_code == 302
        client = Client()
        assert client.post("/accounts/login/", {"login": name, "password": "a typo"}).status_code == 200
        assert client.post("/accounts/login/", {"login": name, "password": PASSWORD}).status_code == 302


def test_login_rate_limit_ignores_x_forwarded_for(fixture):
    def guess_password(index):
        client = Client(headers={"X-Forwarded-For": f"192.0.2.{index}"})
        return client.post("/accounts/login/", {"login": "captain", "password": f"guess {index}"}).text

    assert ["Too many failed" in guess_password(index) for index in range(11)] == [False] * 10 + [True]


def test_format_checks_are_rate_limited_per_user(fixture, settings):
    settings.UPLOADS_PER_MINUTE = 2
    for user_client in (fixture.captain, fixture.captain, fixture.rival):
        start_background_job("any.handler", user=user_client.user)
    with pytest.raises(LimitReached, match="2 checks in a minute"):
        start_background_job("any.handler", user=fixture.captain.user)


def test_chunked_body_returns_411(fixture):
    chunked = {"Transfer-Encoding": "chunked"}
    response = fixture.captain.api.post(
        f"{get_phase_api_path()}/submissions", {"file": build_upload(build_predictions())}, headers=chunked
    )
    assert (response.status_code, "Content-Length" in response.json()["detail"]) == (411, True)


@pytest.mark.parametrize("name", ["run.txt", "run." + "x" * 300, "run." + "é" * 200], ids=len)
def test_a_large_upload_is_accepted_whatever_its_extension(fixture, name):
    file = SimpleUploadedFile(name, b"0\n" * 1_500_000)
    assert fixture.captain.api.post(f"{get_phase_api_path()}/submissions", {"file": file}).status_code == 202
    stored = Submission.objects.get().file
    assert (stored.name, len(stored.read())) == (file.name, 3_000_000)


def test_a_nul_character_breaks_neither_a_job_nor_a_request(fixture):
    submission = fixture.upload(fixture.captain, b"0\x00\n" + build_predictions()[2:])
    run_queued_jobs()
    submission.refresh_from_db()
    assert submission.status == "invalid"
    assert Client().post("/accounts/login/", {"login": "a\0", "password": "b"}).status_code < 500
    assert fixture.organizer.page.get("/competitions/emoji/manage/submissions/?q=%00").status_code < 500
