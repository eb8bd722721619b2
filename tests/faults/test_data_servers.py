"""PostgreSQL or the storage fails during a burst of uploads."""

from tests.faults import outages
from tests.faults.load_generator import PHASE_PATH, build_run
from tests.support.live_site import wait_until


def test_postgres_restart_returns_503_and_loses_no_upload(cluster, load_generator):
    with load_generator.run_burst("slow-0.2"), outages.restart_postgres(cluster):
        response = load_generator.post_run("team-0", build_run(1))
        assert (response.status_code, "database" in response.json()["detail"]) == (503, True)
        for path in ("/", "/healthz", f"{PHASE_PATH}/leaderboard"):
            assert cluster.http.get(path).status_code == 503
    load_generator.assert_consistent()


def test_storage_outage_returns_503_and_retries_accepted_uploads(cluster, load_generator):
    def count_retries():
        return sum(worker.log.read_text().count(f"Submission {submission_id} waits") for worker in cluster.workers)

    with load_generator.run_burst():
        submission_id = load_generator.upload("team-0", "slow-1")
        with outages.stop_storage(cluster):
            response = load_generator.post_run("team-0", build_run(1))
            assert (response.status_code, response.headers["Retry-After"]) == (503, "5")
            assert "cost you no attempt" in response.json()["detail"]
            assert load_generator.fetch_board(cluster.url)
            wait_until(lambda: count_retries() >= 2)
    load_generator.assert_consistent()
