"""Temporary PostgreSQL, Redis and S3 servers on loopback, which a test may stop, suspend and restart."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import boto3
import psycopg
import redis
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.live_site import NO_AWS_LOOKUP_ENV, find_free_port, wait_until


def find_program(name):
    """Searches PATH, the directory that `make test-services` installs to, and Debian's PostgreSQL directories."""
    directories = [Path(sys.prefix, "services/bin"), *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, directories)]))
    assert path, f"{name} is not installed. docs/architecture.md lists what these tests need."
    return path


class Process:
    """A command in a process group of its own."""

    stop_signal = signal.SIGKILL

    def __init__(self, command, log, **options):
        self.command, self.log, self.options = [str(argument) for argument in command], log, options
        self.process = None

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, process_group=0, **self.options)

    def start(self):
        self.launch()
        self.wait_until_ready()

    def wait_until_ready(self):
        def is_started():
            assert self.process.poll() is None, self.log.read_text()[-3000:]
            return self.is_ready()

        wait_until(is_started, interval=0.1)

    def is_ready(self):
        return True

    def send_signal(self, signal_number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal_number)

    def stop(self):
        if self.process:
            self.send_signal(self.stop_signal)
            self.process.wait()
            self.process = None


class Postgres(Process):
    stop_signal = signal.SIGQUIT  # immediate shutdown, with crash recovery at the next start

    def __init__(self, directory):
        self.port, data = find_free_port(), directory / "postgres"
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        data.mkdir()
        if user:
            shutil.chown(data, user)
        initdb = [find_program("initdb"), "--no-sync", "--username=tallyboard", "--encoding=UTF8", "--no-locale", data]
        subprocess.run(initdb, user=user, cwd=data, check=True, capture_output=True)
        command = [find_program("postgres"), "-F", "-D", data, "-k", "", "-h", "127.0.0.1", "-p", self.port]
        super().__init__(command, directory / "postgres.log", user=user, cwd=data)

    def get_url(self, database="postgres"):
        return f"postgres://tallyboard@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.get_url()):
            return True

    def create_database(self, database, template="template1"):
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database} TEMPLATE {template}")


class Redis(Process):
    def __init__(self, directory):
        self.port = find_free_port()
        self.client = redis.Redis("127.0.0.1", self.port, retry=None)
        command = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        super().__init__(command, directory / "redis.log", cwd=directory)

    def is_ready(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


class S3(Process):
    """SeaweedFS."""

    KEY, SECRET, BUCKET = "temporary", "temporary-secret", "tallyboard"

    def __init__(self, directory):
        data = directory / "s3"
        data.mkdir()
        credentials = [{"accessKey": self.KEY, "secretKey": self.SECRET}]
        identity = {"name": "site", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (data / "s3.json").write_text(json.dumps({"identities": [identity]}))
        components = ("master", "volume", "filer", "s3")
        options = {
            f"{component}.port{suffix}": find_free_port() for component in components for suffix in ("", ".grpc")
        }
        options |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false", "s3.port.iceberg": 0}
        options |= {"dir": data, "s3.config": data / "s3.json", "master.peers": "none", "volume.minFreeSpace": 0}
        options |= {"master.volumeSizeLimitMB": 1024, "volume.max": 32}
        options |= {f"{component}.localSocket": data / f"{component}.sock" for component in ("filer", "s3")}
        self.endpoint = f"http://127.0.0.1:{options['s3.port']}"
        client_options = {
            "aws_access_key_id": self.KEY,
            "aws_secret_access_key": self.SECRET,
            "region_name": "us-east-1",
        }
        config = Config(retries={"total_max_attempts": 1}, read_timeout=5)
        os.environ.update(NO_AWS_LOOKUP_ENV)
        self.client = boto3.client("s3", endpoint_url=self.endpoint, config=config, **client_options)
        command = [find_program("weed"), "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        super().__init__(command, directory / "s3.log", cwd=data)

    def is_ready(self):
        with suppress(BotoCoreError, ClientError):
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=self.BUCKET)
            # Three writes, because the second can block for many seconds while volumes are allocated.
            return [self.client.put_object(Bucket=self.BUCKET, Key="probe", Body=b"probe" * 1000) for _ in range(3)]


class Servers(NamedTuple):
    postgres: Postgres
    redis: Redis
    s3: S3

    def get_env(self, database="postgres", redis_database=0):
        return NO_AWS_LOOKUP_ENV | {
            "DATABASE_URL": self.postgres.get_url(database),
            "REDIS_URL": f"redis://127.0.0.1:{self.redis.port}/{redis_database}",
            "TALLYBOARD_S3_BUCKET": S3.BUCKET,
            "AWS_ENDPOINT_URL": self.s3.endpoint,
            "AWS_ACCESS_KEY_ID": S3.KEY,
            "AWS_SECRET_ACCESS_KEY": S3.SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
        }


@contextmanager
def run_servers():
    with tempfile.TemporaryDirectory(prefix="tallyboard-servers-") as name, ExitStack() as stack:
        directory = Path(name)
        directory.chmod(0o711)
        servers = Servers(Postgres(directory), Redis(directory), S3(directory))
        for server in servers:
            stack.callback(server.stop)
            server.launch()
        for server in servers:
            server.wait_until_ready()
        yield servers
