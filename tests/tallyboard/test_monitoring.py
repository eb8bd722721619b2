"""Readiness, metrics and logs."""

import json
import logging
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from competition.accounts.services import build_password_link
from competition.core.errors import StorageUnavailable
from competition.models import Phase, Submission
from tallyboard.middleware.logs import JsonFormatter, TextFormatter
from tests.support.factories import build_predictions, build_upload


@pytest.fixture
def operator(settings):
    settings.METRICS_TOKEN = "token-of-the-operator"
    return Client(headers={"Authorization": "Bearer token-of-the-operator"})


@pytest.mark.parametrize("path", ["/metrics", "/readyz"])
def test_endpoint_requires_the_metrics_token(fixture, operator, path, settings):
    callers = (operator, fixture.visitor.api, fixture.organizer.api)
    assert [caller.get(path).status_code for caller in callers] == [200, 404, 404]
    settings.METRICS_TOKEN = ""
    assert Client(headers={"Authorization": "Bearer "}).get(path).status_code == 404


def test_metrics_report_queue_depth_job_counts_and_scoring_time(fixture, operator):
    fixture.upload(fixture.rival, b"nonsense")
    scored = fixture.submit_run(fixture.captain)
    queued_submission = fixture.upload(fixture.captain, build_predictions())
    Submission.objects.filter(pk=queued_submission.pk).update(received_at=timezone.now() - timedelta(seconds=90))
    families = text_string_to_metric_families(operator.get("/metrics").text)
    samples = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert samples["tallyboard_queue_depth", "live"] == 1
    assert 90 <= samples["tallyboard_oldest_job_age_seconds", "live"] < 120
    assert samples["tallyboard_queue_depth", "custom"] == samples["tallyboard_oldest_job_age_seconds", "custom"] == 0
    assert [samples["tallyboard_jobs_total", "submission", status] for status in ("scored", "invalid", "failed")] == [
        1,
        1,
        0,
    ]
    assert samples["tallyboard_scoring_seconds_bucket", "+Inf"] == 1
    assert samples["tallyboard_scoring_seconds_sum",] == pytest.approx(scored.seconds) and scored.seconds > 0


def test_age_of_carried_or_retried_job_ignores_received_at(fixture, operator):
    original, carried, retried = (fixture.submit_run(fixture.captain) for _ in range(3))
    now = timezone.now()
    queued = {"status": "queued", "received_at": now - timedelta(days=9)}
    Submission.objects.filter(pk=carried.pk).update(carried_from=original, finished_at=None, **queued)
    Submission.objects.filter(pk=retried.pk).update(finished_at=now - timedelta(days=8), **queued)
    Phase.objects.update(carried_at=now - timedelta(seconds=30))
    families = text_string_to_metric_families(operator.get("/metrics").text)
    samples = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert samples["tallyboard_queue_depth", "live"] == 2
    assert 30 <= samples["tallyboard_oldest_job_age_seconds", "live"] < 90


def test_storage_outage_fails_readiness_but_not_liveness(fixture, operator, monkeypatch):
    def raise_unavailable(*arguments):
        raise StorageUnavailable

    monkeypatch.setattr(default_storage, "_save", raise_unavailable)
    assert (operator.get("/readyz").status_code, operator.get("/readyz").json()["storage"]) == (503, False)
    assert operator.get("/healthz").status_code == 200
    response = fixture.captain.page.post(
        "/competitions/emoji/submit/", {"phase": fixture.get_phase().pk, "file": build_upload(b"0")}
    )
    assert (response.status_code, "cost you no attempt" in response.text) == (503, True)
    assert not Submission.objects.exists()


def test_request_log_has_route_pattern_without_keys(fixture, caplog):
    caplog.set_level(logging.INFO, "tallyboard")
    link = build_password_link(fixture.captain.user)
    Client().get(link)
    (entry,) = [json.loads(JsonFormatter().format(record)) for record in caplog.records]
    assert (entry["method"], entry["status"], entry["client"]) == ("GET", 302, "127.0.0.1")
    assert entry["route"].startswith("/accounts/password/reset/key/")
    assert link.split("-", 1)[1].strip("/") not in str(entry)


@pytest.mark.parametrize("formatter", [TextFormatter, JsonFormatter])
def test_errors_are_logged_without_secrets(formatter, caplog, settings, rf):
    secrets = [settings.SECRET_KEY, "tb_" + "x" * 43, "hunter2", "invitation-key"]
    request = rf.get("/join/invitation-key/")
    error = RuntimeError(f"{secrets[0]} {secrets[1]} postgres://site:hunter2@database/site")
    logging.getLogger("django.request").error("Failed: %s", request.path, exc_info=error, extra={"request": request})
    line = formatter().format(caplog.records[0])
    assert "RuntimeError" in line
    assert not [secret for secret in secrets if secret in line]
