"""HTTP requests to a site. Every failure becomes a `UserError`."""

import hashlib
import ssl
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import httpx2

from scoring.errors import UserError
from tallyboard.client import Json
from tallyboard.client.login import Login

RETRY_DELAYS = (0.5, 1, 2, 4, 8)


class SiteUnavailable(UserError):
    """A connection failure or a 5xx response, which may be retried."""


class ApiClient:
    def __init__(self, login: Login) -> None:
        self.url = login.url
        if not (login.token.isascii() and login.token.isprintable()):
            raise UserError("That is not an API token. Your account page makes one.")
        headers = {"Authorization": f"Bearer {login.token.strip()}"} if login.token.strip() else {}
        if not login.url.startswith(("http://", "https://")):
            raise UserError(f"{login.url} is not a site's URL. Start it with https://.")
        # Loading certificates is slow, and plain HTTP needs none. An empty context trusts no certificate.
        verify = login.url.startswith("https://") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.http = httpx2.Client(headers=headers, verify=verify, timeout=httpx2.Timeout(120, connect=10))

    @contextmanager
    def open_response(self, method: str, path: str, **options: Any) -> Iterator[httpx2.Response]:
        try:
            with self.http.stream(method, f"{self.url}/api/v1/{path}", **options) as response:
                if not response.is_success:
                    raise (SiteUnavailable if response.is_server_error else UserError)(self.describe_error(response))
                yield response
        except httpx2.InvalidURL as error:
            raise UserError(f"That is not a valid address: {error}") from error
        except httpx2.TransportError as error:
            raise SiteUnavailable(f"No answer from {self.url}: {error}") from error

    def describe_error(self, response: httpx2.Response) -> str:
        if response.headers.get("Content-Type", "").startswith("application/json"):
            response.read()
            return str(response.json().get("detail"))
        redirect = f", and points to {response.headers['Location']}" if response.has_redirect_location else ""
        return (
            f"{self.url} answered {response.status_code} {response.reason_phrase}{redirect}. Is it a Tallyboard site?"
        )

    def request_json(self, method: str, path: str, **options: Any) -> Any:
        with self.open_response(method, path, **options) as response:
            response.read()
        try:
            return response.json()
        except ValueError as error:
            raise UserError(f"{self.url} does not answer as a Tallyboard site does.") from error

    def get_json(self, path: str, **query: Any) -> Any:
        return self.request_json("GET", path, params=query)

    def request_with_retries(self, method: str, path: str, **options: Any) -> Any:
        """For idempotent requests."""
        for delay in RETRY_DELAYS:
            try:
                return self.request_json(method, path, **options)
            except SiteUnavailable:
                time.sleep(delay)
        return self.request_json(method, path, **options)

    def upload_file(self, path: str, name: str, file: IO[bytes], fields: Json) -> Json:
        """All retries share one idempotency key, so a lost response never costs a second attempt."""
        key = {"Idempotency-Key": uuid.uuid4().hex}
        return dict(self.request_with_retries("POST", path, files={"file": (name, file)}, data=fields, headers=key))

    def wait_for_job(self, path: str, on_poll: Callable[[Json], None] | None = None) -> Json:
        delay = 0.02
        while True:
            job: Json = self.request_with_retries("GET", path)
            if on_poll:
                on_poll(job)
            if job["status"] not in ("queued", "running"):
                return job
            time.sleep(delay)
            delay = min(1.3 * delay, 1)

    def download_file(
        self, path: str, target: Path, size: int, sha256: str, report_position: Callable[[int], None]
    ) -> None:
        """Resumes an interrupted download, and writes `target` atomically after verifying `sha256`."""
        target.parent.mkdir(parents=True, exist_ok=True)
        # The name includes the checksum, so that a part of a replaced file is never resumed.
        partial_path = target.with_name(f"{target.name[:50]}.{quote(sha256[:12], safe='')}.part")
        partial_path.touch()
        delays = iter(RETRY_DELAYS)
        while (offset := partial_path.stat().st_size) < size:
            try:
                self.append_remainder(path, partial_path, report_position)
                break
            except SiteUnavailable as error:
                if partial_path.stat().st_size > offset:
                    delays = iter(RETRY_DELAYS)
                if (delay := next(delays, None)) is None:
                    raise SiteUnavailable(f"{error} Run the command again to resume {target.name}.") from error
                time.sleep(delay)
        if compute_file_sha256(partial_path) != sha256:
            partial_path.unlink()
            raise UserError(f"{target.name} arrived damaged. Download it again.")
        partial_path.replace(target)

    def append_remainder(self, path: str, partial_path: Path, report_position: Callable[[int], None]) -> None:
        offset = partial_path.stat().st_size
        with (
            self.open_response("GET", path, headers={"Range": f"bytes={offset}-"} if offset else {}) as response,
            partial_path.open("ab" if response.status_code == 206 else "wb") as file,  # a proxy may ignore the range
        ):
            for chunk in response.iter_bytes():
                file.write(chunk)
                report_position(file.tell())


def compute_file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
