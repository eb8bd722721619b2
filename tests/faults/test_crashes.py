"""Processes are killed during a burst of uploads, on PostgreSQL, Redis and S3."""

import json

import pytest

from tests.faults import outages
from tests.faults.load_generator import build_run
from tests.support.live_site import wait_until


@pytest.mark.parametrize("fault", [outages.kill_web_service, outages.kill_all_services, outages.duplicate_messages])
def test_each_accepted_upload_is_scored_once(cluster, load_generator, fault):
    with load_generator.run_burst("slow-0.2"), fault(cluster):
        pass
    load_generator.assert_consistent()


def test_job_of_killed_worker_is_finished_by_another_worker(cluster, load_generator):
    killed_worker, other_worker = cluster.workers
    with load_generator.run_burst():
        with outages.stop_processes(other_worker):
            submission_id = load_generator.upload("team-0", "slow-3")
            wait_until(lambda: load_generator.get_status(submission_id) == "running")
            killed_worker.stop()
        killed_worker.start()
    load_generator.assert_consistent()


def test_retry_with_same_idempotency_key_returns_same_submission(cluster, load_generator):
    submission_id = load_generator.post_run("team-1", build_run(7), key="retry").json()["id"]
    load_generator.accepted[submission_id] = "team-1", 7
    load_generator.pending.add(submission_id)
    with outages.stop_processes(*cluster.web_services):
        pass
    assert load_generator.post_run("team-1", build_run(7), key="retry").json()["id"] == submission_id
    load_generator.wait_for_scoring()
    load_generator.assert_consistent()


def test_every_log_line_is_json_without_secrets(cluster, load_generator):
    load_generator.upload("team-2")
    load_generator.wait_for_scoring()
    logs = cluster.read_logs()
    assert {"Request handled.", "Job ended."} <= {json.loads(line)["message"] for line in logs.splitlines()}
    tokens = [headers["Authorization"].split()[1] for headers in load_generator.teams.values()]
    keys = [cluster.env[name] for name in ("TALLYBOARD_SECRET_KEY", "AWS_SECRET_ACCESS_KEY")]
    assert not [secret for secret in tokens + keys if secret in logs]
