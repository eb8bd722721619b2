"""The services of docker/compose.yaml, with the same commands, as plain processes that share no directory."""

import secrets
from contextlib import suppress
from pathlib import Path

import httpx2
import yaml

from tests.support.live_site import COMMAND, LiveSite, find_free_port
from tests.support.servers import Process

DOCKER_DIRECTORY = Path(__file__).parents[2] / "docker"
SERVICES = yaml.safe_load((DOCKER_DIRECTORY / "compose.yaml").read_text())["services"]
IMAGE_ENV = {"TALLYBOARD_LOG_FORMAT": "json", "TALLYBOARD_LOG_LEVEL": "info"}
OPERATOR_HEADERS = {"Authorization": "Bearer token-of-the-operator"}


class Service(Process):
    def __init__(self, name, directory, env, *options):
        directory.mkdir()
        command = [COMMAND, *SERVICES[name]["command"], *options]
        super().__init__(command, directory / "log", env=env | {"TALLYBOARD_HOME": str(directory / "home")})


class WebService(Service):
    def __init__(self, directory, env, port):
        self.url = f"http://127.0.0.1:{port}"
        super().__init__("web", directory, env, "--host", "127.0.0.1", "--port", port)  # the last --host wins

    def is_ready(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/healthz", trust_env=False, verify=False).is_success


class Cluster(LiveSite):
    """Two web services, two worker services, the custom worker and the sweep. `http` targets the first web service."""

    def __init__(self, directory, servers, **env):
        secret_env = {
            "TALLYBOARD_SECRET_KEY": secrets.token_hex(32),
            "TALLYBOARD_METRICS_TOKEN": "token-of-the-operator",
        }
        super().__init__(directory, **servers.get_env() | IMAGE_ENV | secret_env | env)
        self.servers = servers
        self.web_services = [
            WebService(directory / f"web-{port}", self.env, port) for port in (self.port, find_free_port())
        ]
        self.workers = [Service("worker", directory / f"worker-{index}", self.env) for index in (1, 2)]
        other_services = [Service(name, directory / name, self.env) for name in ("custom-worker", "sweep")]
        self.services = [*self.web_services, *self.workers, *other_services]
        self.urls = [web.url for web in self.web_services]

    def __enter__(self):
        self.run_command(*SERVICES["migrate"]["command"])
        try:
            start_processes(self.services)
        except BaseException:
            self.kill()
            raise
        return self

    def read_logs(self):
        return "".join(service.log.read_text() for service in self.services)

    def kill(self):
        for service in self.services:
            service.stop()


def start_processes(processes):
    for process in processes:
        process.launch()
    for process in processes:
        process.wait_until_ready()
