"""Stalled and oversized requests, against a real web process."""

import http.client
import socket
from contextlib import ExitStack, closing

import pytest

from tests.support.factories import build_competition_files, build_predictions
from tests.support.live_site import LiveSite, start_stalled_upload, wait_until

PHASE = "/api/v1/competitions/emoji/subtasks/english/phases/trial"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    env = {"TALLYBOARD_WEB_PROCESSES": "1", "TALLYBOARD_WORKERS": "live=1,custom=1"}
    with LiveSite(tmp_path_factory.mktemp("site"), **env) as site:
        site.import_competition(build_competition_files())
        site.headers = site.add_teams("Otters")["Otters"]
        yield site


def count_submissions(site):
    return site.http.get("/api/v1/competitions/emoji/submissions", headers=site.headers).json()["count"]


def test_stalled_clients_do_not_block_other_requests(site):
    with ExitStack() as connections:
        for _ in range(12):
            connections.enter_context(start_stalled_upload(site.port, f"{PHASE}/submissions", site.headers))
            connections.enter_context(socket.create_connection(("127.0.0.1", site.port))).sendall(b"GET / HTTP/1.1\r\n")
        assert site.http.get("/healthz", timeout=10).is_success
        assert (
            site.wait_for_submission(site.upload(PHASE, site.headers, build_predictions()), site.headers)["status"]
            == "scored"
        )


def test_truncated_upload_is_refused_and_creates_no_submission(site):
    count_before = count_submissions(site)
    with start_stalled_upload(site.port, f"{PHASE}/submissions", site.headers) as connection:
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(100).startswith(b"HTTP/1.1 408")
    assert count_submissions(site) == count_before


def test_oversized_upload_is_refused_before_its_body_arrives(site):
    with start_stalled_upload(site.port, f"{PHASE}/submissions", site.headers, content_length=10**10) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_chunked_request_is_drained_so_that_its_sender_gets_the_response(site):
    headers = site.headers | {"Content-Type": "text/plain"}
    with closing(http.client.HTTPConnection("127.0.0.1", site.port, timeout=20)) as connection:
        connection.request("POST", f"{PHASE}/submissions", (b"0" * 1_000_000 for _ in range(40)), headers)
        assert connection.getresponse().status == 411


def test_stalled_bodies_past_the_limit_get_503_and_leave_threads_for_other_requests(site):
    request = b"POST /api/v1/drafts HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n0"
    with ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(("127.0.0.1", site.port))) for _ in range(520)]
        for connection in connections:
            connection.sendall(request)
        wait_until(lambda: site.http.post("/api/v1/drafts", content=b"0").status_code == 503, timeout=20)
        assert site.http.get("/healthz", timeout=20).is_success
