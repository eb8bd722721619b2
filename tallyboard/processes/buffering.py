"""Keeps slow clients away from Django's threads, each of which holds a database connection.

The server's many I/O threads receive requests and send responses. Django gets a request only once it is complete.
"""

import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from tempfile import SpooledTemporaryFile
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.core.handlers.wsgi import WSGIRequest
from django.db import Error as DatabaseError
from django.db import close_old_connections, connections
from django.http import HttpResponse

from competition.core.errors import TooLarge
from scoring.task import MEGABYTE
from tallyboard.middleware.body_limits import find_exceeded_limit, get_default_body_bytes
from tallyboard.middleware.errors import build_error_response, build_outage_response

APPLICATION_THREADS = 8
IO_THREADS = 500  # started on demand
MAX_CONCURRENT_BODIES = 400  # the other I/O threads remain for requests without a body
MAX_CONCURRENT_LARGE_BODIES = 4  # each occupies gigabytes of the disk, and then an application thread for seconds
MAX_CONCURRENT_LARGE_RESPONSES = 64  # each occupies an I/O thread for minutes
IN_MEMORY_BYTES = 2 * MEGABYTE
DRAIN_SECONDS = 30
TOO_MANY_UPLOADS = "The site is receiving too many uploads at once, so nothing was stored. Try again shortly."
TOO_MANY_DOWNLOADS = "The site is sending too many large files at once. Try again shortly."
INCOMPLETE_BODY = "The request ended or stalled before all of it arrived, so nothing was stored. Send it again."


class BufferedApplication:
    def __init__(self, application: WSGIApplication) -> None:
        self.application = application
        self.executor = ThreadPoolExecutor(APPLICATION_THREADS)
        self.body_slots = threading.Semaphore(MAX_CONCURRENT_BODIES)
        self.large_body_slots = threading.Semaphore(MAX_CONCURRENT_LARGE_BODIES)
        self.large_response_slots = threading.Semaphore(MAX_CONCURRENT_LARGE_RESPONSES)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        content_length = int(environ.get("CONTENT_LENGTH") or 0)
        is_large = content_length > get_default_body_bytes()
        if is_large and (refusal := self.executor.submit(refuse_large_body, environ).result()):
            return self.drain_after_response(send_response(refusal, start_response), environ)
        if "HTTP_TRANSFER_ENCODING" in environ:  # Django refuses it unread
            return self.drain_after_response(self.run_application(environ, start_response), environ)
        if not content_length:
            return self.run_application(environ, start_response)
        slots = self.large_body_slots if is_large else self.body_slots
        if not slots.acquire(blocking=False):
            return send_response(build_error_response(WSGIRequest(environ), TOO_MANY_UPLOADS, 503), start_response)
        with ExitStack() as stack:
            stack.callback(slots.release)
            body = stack.enter_context(SpooledTemporaryFile(IN_MEMORY_BYTES))
            try:
                shutil.copyfileobj(environ["wsgi.input"], body)
                if body.tell() < content_length:
                    raise ConnectionAbortedError
                body.seek(0)
            except OSError as error:
                request = WSGIRequest(environ)
                response = build_outage_response(request, error) or build_error_response(request, INCOMPLETE_BODY, 408)
                return self.drain_after_response(send_response(response, start_response), environ)
            return self.run_application(environ | {"wsgi.input": body}, start_response)

    def drain_after_response(self, response: Any, environ: WSGIEnvironment) -> Iterator[bytes]:
        """Closing a socket with unread data resets it, and a proxy then reports 502 in place of `response`."""
        with closing(response):
            yield from response
        if self.body_slots.acquire(blocking=False):
            deadline = time.monotonic() + DRAIN_SECONDS
            try:
                with suppress(OSError):
                    while environ["wsgi.input"].read(64 * 1024) and time.monotonic() < deadline:
                        pass
            finally:
                self.body_slots.release()

    def run_application(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        head: list[Any] = []  # the status and the headers, which are discarded if the response is refused
        response = self.executor.submit(self.application, environ, lambda *values: head.extend(values)).result()  # type: ignore[arg-type]
        is_streaming = getattr(response, "streaming", False)
        if is_streaming and int(dict(head[1]).get("Content-Length", 0)) > get_default_body_bytes():
            return self.send_large_response(response, head, environ, start_response)
        start_response(*head)
        return disconnect_after_response(response) if is_streaming else response

    def send_large_response(
        self, response: Any, head: list[Any], environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterator[bytes]:
        if not self.large_response_slots.acquire(blocking=False):
            response.close()
            yield from send_response(
                build_error_response(WSGIRequest(environ), TOO_MANY_DOWNLOADS, 503), start_response
            )
            return
        try:
            start_response(*head)
            yield from disconnect_after_response(response)
        finally:
            self.large_response_slots.release()


def refuse_large_body(environ: WSGIEnvironment) -> HttpResponse | None:
    request = WSGIRequest(environ)
    close_old_connections()
    try:
        max_bytes = find_exceeded_limit(request)
    except DatabaseError as error:
        return build_outage_response(request, error)
    return build_error_response(request, str(TooLarge(max_bytes)), TooLarge.status) if max_bytes else None


def send_response(response: HttpResponse, start_response: StartResponse) -> HttpResponse:
    response["Content-Length"] = len(response.content)
    start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
    return response


def disconnect_after_response(response: Any) -> Iterator[bytes]:
    """A streaming response may query the database from the I/O thread, which must not keep that connection."""
    try:
        with closing(response):
            yield from response
    finally:
        connections.close_all()
