"""Middleware that limits the request rate."""

from collections import Counter
from collections.abc import Callable
from time import monotonic

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from tallyboard.middleware.errors import build_error_response

type Handler = Callable[[HttpRequest], HttpResponse]

WINDOW_SECONDS = 10


def limit_request_rate(get_response: Handler) -> Handler:
    """Limits each token or session. Each process counts in its own memory, which needs no round trip."""
    request_counts = Counter[int]()
    window_end = 0.0

    def handle_request(request: HttpRequest) -> HttpResponse:
        nonlocal window_end
        limit = settings.REQUESTS_PER_SECOND
        caller = request.META.get("HTTP_AUTHORIZATION") or request.COOKIES.get(settings.SESSION_COOKIE_NAME)
        if not (limit and caller):
            return get_response(request)
        if (now := monotonic()) >= window_end:
            window_end = now + WINDOW_SECONDS
            request_counts.clear()
        request_counts[hash(caller)] += 1
        if request_counts[hash(caller)] <= limit * WINDOW_SECONDS:
            return get_response(request)
        response = build_error_response(
            request, f"You are sending more than {limit} requests a second. Wait a moment.", 429
        )
        response["Retry-After"] = int(window_end - now) + 1
        return response

    return handle_request
