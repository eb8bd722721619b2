"""Caches board responses for anonymous users.

Every request reads the board's revision and visibility inputs in one query, so a change of visibility invalidates
the cached response immediately. So does a new score, except under high load: requests would queue behind repeated
rendering, so they get a response up to `MAX_AGE_SECONDS` old while the next one is rendered in the background.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

from django.conf import settings
from django.db import close_old_connections, connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import Resolver404, resolve

from competition.permissions.boards import list_visibility_inputs

BOARD_VIEWS = {"board", "track_board", "api:get_leaderboard", "api:get_track_leaderboard"}
MAX_AGE_SECONDS = 1  # bounds the staleness of the rest of the page, such as its title and the time
HIGH_LOAD_REQUEST_COUNT = 100  # per process within MAX_AGE_SECONDS
refresh_executor = ThreadPoolExecutor(1)

type Renderer = Callable[[], HttpResponseBase]


class PhaseStates(NamedTuple):
    read_at: float  # taken just before the query
    revisions: tuple[Any, ...] = ()
    visibility_inputs: tuple[Any, ...] = ()


class StateReader:
    """Reads a competition's `PhaseStates`. Concurrent requests share a query that started after they arrived."""

    def __init__(self, competition_slug: str) -> None:
        # Compiled once, since the ORM takes longer to build the SQL than the database takes to run it.
        self.query = list_visibility_inputs(competition_slug, "revision").query.sql_with_params()
        self.latest = PhaseStates(-inf)
        self.lock = threading.Lock()

    def read_states(self, request_time: float) -> PhaseStates:
        with self.lock:
            if self.latest.read_at <= request_time:
                read_at = time.monotonic()
                with connection.cursor() as cursor:
                    cursor.execute(*self.query)
                    columns = tuple(zip(*cursor.fetchall(), strict=True))
                self.latest = PhaseStates(read_at, columns[:1], columns[1:])
            return self.latest


@dataclass(frozen=True)
class CachedResponse:
    reader: StateReader
    states: PhaseStates
    response: HttpResponse

    def is_valid(self, request_time: float, is_high_load: bool) -> bool:
        if request_time >= self.states.read_at + MAX_AGE_SECONDS:
            return False
        states = self.reader.read_states(request_time)
        is_equally_visible = states.visibility_inputs == self.states.visibility_inputs
        return is_equally_visible and (is_high_load or states.revisions == self.states.revisions)

    def copy_response(self) -> HttpResponse:
        return HttpResponse(self.response.content, status=self.response.status_code, headers=self.response.headers)


class CacheEntry:
    """The latest response for one URL and set of headers."""

    def __init__(self, competition_slug: str) -> None:
        self.reader = StateReader(competition_slug)
        self.cached: CachedResponse | None = None
        self.render_lock = threading.Lock()
        self.request_times = deque([-inf] * HIGH_LOAD_REQUEST_COUNT, HIGH_LOAD_REQUEST_COUNT)

    def get_response(self, render: Renderer) -> HttpResponseBase:
        now, cached = time.monotonic(), self.cached
        self.request_times.append(now)
        is_high_load = now < self.request_times[0] + MAX_AGE_SECONDS
        if cached and cached.is_valid(now, is_high_load):
            is_expiring = now > cached.states.read_at + 0.7 * MAX_AGE_SECONDS
            if is_high_load and is_expiring and self.render_lock.acquire(blocking=False):
                refresh_executor.submit(self.refresh_in_background, render)
            return cached.copy_response()
        with self.render_lock:  # one thread renders; requests that arrived before it started reuse its response
            if (newer := self.cached) and newer is not cached and newer.is_valid(now, is_high_load):
                return newer.copy_response()
            return self.refresh_response(render)

    def refresh_in_background(self, render: Renderer) -> None:
        """If `render` fails, the cached response expires and a later request raises the error."""
        try:
            close_old_connections()
            self.refresh_response(render)
        finally:
            self.render_lock.release()

    def refresh_response(self, render: Renderer) -> HttpResponseBase:
        states, response = self.reader.read_states(time.monotonic()), render()
        if isinstance(response, HttpResponse) and response.status_code in (200, 204, 304) and not response.cookies:
            self.cached = CachedResponse(self.reader, states, response)
        return response


@lru_cache(maxsize=128)
def get_cache_entry(path: str, *variant: object) -> CacheEntry | None:
    try:
        match = resolve(path)
    except Resolver404:
        return None
    return CacheEntry(match.kwargs["competition"]) if match.view_name in BOARD_VIEWS else None


class VisitorCacheMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        meta, cookies = request.META, request.COOKIES
        is_personal = "HTTP_AUTHORIZATION" in meta or settings.SESSION_COOKIE_NAME in cookies or "messages" in cookies
        if request.method == "GET" and "/leaderboard" in request.path_info and not is_personal:
            variant = map(meta.get, ("HTTP_HOST", "QUERY_STRING", "HTTP_IF_NONE_MATCH", "HTTP_X_BOARD_VERSION"))
            if entry := get_cache_entry(request.path_info, *variant):
                return entry.get_response(lambda: self.get_response(request))
        return self.get_response(request)
