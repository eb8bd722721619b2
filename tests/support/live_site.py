"""A real site, run by `tallyboard serve` on a free loopback port, for tests and benchmarks."""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx2

COMMAND = str(Path(sys.executable).with_name("tallyboard"))
NO_AWS_LOOKUP_ENV = {  # boto3 must use only the credentials that a test passes
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
SHOW_DEPRECATIONS = {"PYTHONWARNINGS": "default::DeprecationWarning,default::PendingDeprecationWarning"}
PROJECT_DEPRECATION_PATTERN = (
    r"use of fork\(\)|RemovedInDjango|/(baselines|competition|leaderboard|scoring|tallyboard)/\S+: \w*Deprecation"
)


def find_free_port():
    """A port below the ephemeral range, so that no outgoing connection takes it while its server restarts."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 10_000 + secrets.randbelow(22_000))) as listener:
            return listener.getsockname()[1]


def exit_abruptly(*arguments, **options):
    """For a spawned subprocess, which can import this module without Django."""
    os._exit(9)


def start_stalled_upload(port, path, headers, content_length=20_000_000):
    """A socket that has sent 9 MB of a multipart upload, which is more than the proxy buffers."""
    connection = socket.create_connection(("127.0.0.1", port), timeout=20)
    headers = headers | {
        "Host": f"127.0.0.1:{port}",
        "Content-Type": "multipart/form-data; boundary=x",
        "Content-Length": content_length,
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    part = '--x\r\nContent-Disposition: form-data; name="file"; filename="run.txt"\r\n\r\n'
    connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n{part}".encode() + b"0\n" * 4_500_000)
    return connection


def wait_until(condition, timeout=60, interval=0.05):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition is still false after {timeout} s"
        time.sleep(interval)
    return result


class LiveSite:
    """Uses SQLite and the embedded queue unless `env` overrides them. Runs while its context manager is active."""

    executable = COMMAND
    launcher = ()  # a prefix for each command line

    def __init__(self, directory, *options, **env):
        self.directory, self.options, self.port = Path(directory), options, find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        project_prefixes = ("TALLYBOARD_", "DATABASE_URL", "REDIS_URL", "DJANGO_", "AWS_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(project_prefixes)}
        self.env = (
            inherited | NO_AWS_LOOKUP_ENV | SHOW_DEPRECATIONS | {"TALLYBOARD_HOME": str(self.directory / "home")} | env
        )
        self.log = self.directory / "serve.log"
        self.http = httpx2.Client(base_url=self.url, timeout=60, trust_env=False)

    def build_command(self):
        return [self.executable, "serve", "--port", str(self.port), *self.options]

    def __enter__(self):
        with self.log.open("ab") as log:
            command = self.build_command()
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log, start_new_session=True)
        try:
            wait_until(self.is_up)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *error):
        self.kill()
        assert not re.search(PROJECT_DEPRECATION_PATTERN, logs := self.read_logs()), logs

    def read_logs(self):
        return self.log.read_text()

    def is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx2.TransportError):
            return self.http.get("/healthz").is_success

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def run_command(self, *arguments):
        command = [*self.launcher, self.executable, *map(str, arguments)]
        result = subprocess.run(command, env=self.env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def add_users(self, *arguments):
        """Each user's request headers, by name."""
        rows = (line.split("\t") for line in self.run_command("user", "add", *arguments).splitlines())
        return {name: {"Authorization": f"Bearer {token}"} for name, token in rows}

    def import_competition(self, files, owner="chair"):
        """Imports a competition folder for a new organizer, and returns their headers."""
        directory = self.directory / f"competition-{owner}"
        directory.mkdir()
        for name, content in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(content)
        headers = self.add_users(owner, "--organizer")[owner]
        self.run_command("import", directory, "--owner", owner)
        return headers

    def add_teams(self, *names, competition="emoji"):
        users = self.add_users(*names)
        for name, headers in users.items():
            team = {"name": name, "accept_terms": True}
            self.http.post(f"/api/v1/competitions/{competition}/teams", json=team, headers=headers).raise_for_status()
        return users

    def upload(self, phase_path, headers, content):
        return (
            self.http.post(f"{phase_path}/submissions", files={"file": content}, headers=headers)
            .raise_for_status()
            .json()["id"]
        )

    def wait_for_submission(self, submission_id, headers, interval=0.05):
        def get_finished_submission():
            body = self.http.get(f"/api/v1/submissions/{submission_id}", headers=headers).json()
            return body if body["status"] not in ("queued", "running") else None

        return wait_until(get_finished_submission, interval=interval)
