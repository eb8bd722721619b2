"""The deployment options, as far as they can be tested without a Docker engine."""

import json
import os
import shutil
import ssl
import subprocess
import sys
import tomllib
from contextlib import ExitStack, suppress

import httpx2
import pytest
import trustme
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.faults.cluster import DOCKER_DIRECTORY, IMAGE_ENV
from tests.released.sample import assert_restored, fetch_snapshot, populate_site
from tests.support.live_site import LiveSite, find_free_port, start_stalled_upload, wait_until
from tests.support.servers import Process, find_program


def test_embedded_backup_is_restored_to_postgres_and_s3(servers, tmp_path_factory, tmp_path):
    with LiveSite(tmp_path_factory.mktemp("embedded")) as source:
        headers = populate_site(source)
        snapshot = fetch_snapshot(source, headers)
        source.run_command("backup", tmp_path / "site.zip")
    servers.postgres.create_database("moved")
    target = LiveSite(
        tmp_path, **servers.get_env("moved", 1), TALLYBOARD_LEASE_SECONDS="600"
    )  # long leases, so that only Redis delivers jobs
    target.run_command("restore", tmp_path / "site.zip")
    with target:
        assert_restored(target, headers, snapshot)
    assert not [name for name in ("db.sqlite3", "files", "queue") if (tmp_path / "home" / name).exists()]
    with pytest.raises(AssertionError, match="would overwrite"):
        target.run_command("restore", tmp_path / "site.zip")


def test_proxy_sets_secure_cookies_and_real_client_address(tmp_path):
    port = find_free_port()
    url = f"https://localhost:{port}"
    # The real Caddyfile, bound to loopback, with a certificate authority that is not installed system-wide.
    options = "admin off\ndefault_bind 127.0.0.1\nskip_install_trust\nauto_https disable_redirects"
    (tmp_path / "Caddyfile").write_text((DOCKER_DIRECTORY / "Caddyfile").read_text().replace("admin off", options))
    with LiveSite(tmp_path, TALLYBOARD_SITE_URL=url, **IMAGE_ENV) as site:
        env = {
            "DOMAIN": f"localhost:{port}",
            "WEB_HOST": "127.0.0.1",
            "WEB_PORT": str(site.port),
            "HOME": str(tmp_path),
        }
        proxy = Process([find_program("caddy"), "run"], tmp_path / "proxy.log", cwd=tmp_path, env=env)
        proxy.start()
        try:
            ssl_context = ssl.create_default_context(cafile=wait_until(lambda: next(tmp_path.rglob("root.crt"), None)))
            transport = httpx2.HTTPTransport(verify=ssl_context, local_address="127.0.0.2")
            browser = httpx2.Client(base_url=url, transport=transport, headers={"X-Forwarded-For": "192.0.2.1"})

            def get_sign_up_page():
                with suppress(httpx2.TransportError):
                    return browser.get("/accounts/signup/").raise_for_status()

            assert "max-age=" in wait_until(get_sign_up_page).headers["Strict-Transport-Security"]
            form = {"username": "ada", "email": "ada@example.org", "password1": "correct horse battery"}
            form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
            assert browser.post("/accounts/signup/", data=form, headers={"Origin": url}).status_code == 302
        finally:
            proxy.stop()
        secure_cookies = {cookie.name for cookie in browser.cookies.jar if cookie.secure}
        assert {"sessionid", "csrftoken"} <= secure_cookies
        assert site.http.get("/").headers["Location"].startswith("https://")
    entries = [json.loads(line) for line in site.log.read_text().splitlines() if "/accounts/signup/" in line]
    assert {entry["client"] for entry in entries} == {"127.0.0.2"}


def test_proxy_survives_stalled_uploads_and_returns_413_for_oversized_ones(tmp_path):
    port, path = find_free_port(), "/api/v1/competitions/emoji/subtasks/english/phases/trial/submissions"
    caddyfile = (DOCKER_DIRECTORY / "Caddyfile").read_text().replace("admin off", "admin off\ndefault_bind 127.0.0.1")
    (tmp_path / "Caddyfile").write_text(caddyfile)
    client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=20, trust_env=False)

    def get_health():
        with suppress(httpx2.TransportError):
            return client.get("/healthz").is_success

    limits = {"TALLYBOARD_WEB_PROCESSES": "1", "TALLYBOARD_MAX_UPLOAD_BYTES": "20000000"}
    with LiveSite(tmp_path, **limits) as site, ExitStack() as stack:
        headers = populate_site(site)["Otters"]
        env = {"DOMAIN": f"http://127.0.0.1:{port}", "WEB_HOST": "127.0.0.1", "WEB_PORT": str(site.port)}
        env["HOME"] = str(tmp_path)
        proxy = Process([find_program("caddy"), "run"], tmp_path / "proxy.log", cwd=tmp_path, env=env)
        stack.callback(proxy.stop)
        proxy.start()
        wait_until(get_health)
        for _ in range(12):
            stack.enter_context(start_stalled_upload(port, path, headers))
        assert get_health()
        responses = [client.post(path, files={"file": b"0" * 60_000_000}, headers=headers) for _ in range(20)]
        assert {(response.status_code, "larger than" in response.text) for response in responses} == {(413, True)}


@pytest.mark.parametrize(
    ("host_name", "is_trusted", "connects"),
    [("127.0.0.1", True, True), ("127.0.0.1", False, False), ("other.test", True, False)],
)
def test_rediss_verifies_the_broker_certificate(tmp_path, host_name, is_trusted, connects):
    authority, port, pem = trustme.CA(), find_free_port(), tmp_path / "server.pem"
    authority.issue_cert(host_name).private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    tls = ["--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
    log = tmp_path / "redis.log"
    server = Process([find_program("redis-server"), "--bind", "127.0.0.1", "--port", "0", *tls], log, cwd=tmp_path)
    query = f"?ssl_ca_certs={tmp_path}/authority.pem" if is_trusted else ""
    env = LiveSite(tmp_path, REDIS_URL=f"rediss://127.0.0.1:{port}{query}").env
    scripts = [
        "app.connection_for_write().connect()",
        "from tallyboard.wsgi import application; from tallyboard.monitoring.health import check_redis; check_redis()",
    ]
    server.start()
    try:
        wait_until(lambda: "Ready to accept" in log.read_text())
        for script in scripts:
            command = [sys.executable, "-c", f"from tallyboard.celery import app; {script}"]
            result = subprocess.run(command, env=env, capture_output=True, text=True)
            assert (result.returncode == 0, "CERTIFICATE_VERIFY_FAILED" in result.stderr) == (connects, not connects)
    finally:
        server.stop()


def test_proxy_error_log_omits_invitation_keys(tmp_path):
    port = find_free_port()
    caddyfile = (DOCKER_DIRECTORY / "Caddyfile").read_text().replace("admin off", "admin off\ndefault_bind 127.0.0.1")
    (tmp_path / "Caddyfile").write_text(caddyfile.replace("lb_try_duration 10s", ""))
    url = f"http://127.0.0.1:{port}"
    env = {"DOMAIN": url, "WEB_HOST": "127.0.0.1", "WEB_PORT": str(find_free_port()), "HOME": str(tmp_path)}
    log = tmp_path / "proxy.log"
    proxy = Process([find_program("caddy"), "run"], log, cwd=tmp_path, env=env)

    def get_join_status():
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/join/invitation-key/", headers={"Referer": f"{url}/invitation-key/"}).status_code

    proxy.start()
    try:
        assert wait_until(get_join_status) == 502
        wait_until(lambda: "http.log.error" in log.read_text())
    finally:
        proxy.stop()
    assert "invitation-key" not in log.read_text()


def test_compose_file_is_valid_and_publishes_only_the_proxy(tmp_path):
    def run_compose_config():
        command = [find_program("docker-compose"), "config", "--format=json"]
        return subprocess.run(command, cwd=directory, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)

    directory = shutil.copytree(DOCKER_DIRECTORY, tmp_path / "docker")
    example = (DOCKER_DIRECTORY / "example.env").read_text()
    (directory / ".env").write_text(example)
    assert "in docker/.env" in run_compose_config().stderr  # no secret has a default
    (directory / ".env").write_text(example.replace("=\n", "=generated\n"))
    services = json.loads(run_compose_config().stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    assert all("healthcheck" in service for service in services.values())
    assert services["custom-worker"]["healthcheck"]["test"][-2:] == ["--queue", "custom"]  # checks the sandbox
    assert "start_period" in services["postgres"]["healthcheck"]  # the first start waits for it


def test_image_pins_every_dependency():
    def read_requirements(path):
        return [line for line in path.read_text().splitlines() if not line.startswith("#")]

    pins = dict(line.split("==") for line in read_requirements(DOCKER_DIRECTORY / "requirements.txt"))
    extras = tomllib.loads((DOCKER_DIRECTORY.parent / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    requirements = [
        *read_requirements(DOCKER_DIRECTORY.parent / "requirements.txt"),
        *extras["postgres"],
        *extras["s3"],
    ]
    assert (
        f"FROM python:{(DOCKER_DIRECTORY.parent / '.python-version').read_text().strip()}-"
        in (DOCKER_DIRECTORY / "Dockerfile").read_text()
    )
    for requirement in map(Requirement, requirements):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, "run `make pins`"
