"""Log formatters and the request log. They show routes, not paths, which may contain an invitation or reset key."""

import json
import logging
import os
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse

log = logging.getLogger(__name__)


@cache
def compile_secret_pattern() -> re.Pattern[str]:
    """Matches API tokens, passwords in URLs, and the site's secret keys."""
    names = [name for name in os.environ if re.search("SECRET|PASSWORD|TOKEN", name)]
    secret_values = [
        re.escape(value) for value in (settings.SECRET_KEY, *map(os.environ.__getitem__, names)) if len(value) > 7
    ]
    return re.compile("|".join([r"\btb_[\w-]{20,}", r"(?<=://)[^/\s@]+(?=@)", *secret_values]))


def get_route(request: HttpRequest) -> str:
    return f"/{request.resolver_match.route}" if request.resolver_match else "(no route)"


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = self.build_entry(record)
        prefix = "{} {} {}: {}".format(*(entry.pop(key) for key in ("time", "level", "logger", "message")))
        traceback = f"\n{entry.pop('exception')}" if "exception" in entry else ""
        return " ".join([prefix, *(f"{key}={value}" for key, value in entry.items())]) + traceback

    def build_entry(self, record: logging.LogRecord) -> dict[str, Any]:
        texts = {"message": record.getMessage()}
        if isinstance(request := getattr(record, "request", None), HttpRequest):
            texts["message"] = texts["message"].replace(request.path, get_route(request))
        if record.exc_info:
            texts["exception"] = self.formatException(record.exc_info)
        return {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            **{key: compile_secret_pattern().sub("[secret]", text) for key, text in texts.items()},
            **getattr(record, "fields", {}),
        }


class JsonFormatter(TextFormatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.build_entry(record), default=str)


def log_requests(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    if not log.isEnabledFor(logging.INFO):
        raise MiddlewareNotUsed
    from allauth.account.adapter import get_adapter  # logging loads this module before the apps

    def handle_request(request: HttpRequest) -> HttpResponse:
        start = time.perf_counter()
        response = get_response(request)
        fields: dict[str, object] = {
            "method": request.method,
            "route": get_route(request),
            "status": response.status_code,
        }
        fields |= {"ms": round(1000 * (time.perf_counter() - start), 1), "client": get_adapter().get_client_ip(request)}
        log.info("Request handled.", extra={"fields": fields})
        return response

    return handle_request
