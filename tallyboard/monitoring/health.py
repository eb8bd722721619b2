"""The public health check, and the readiness and metrics endpoints, which need the metrics token."""

import logging
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.core.cache import caches
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.utils.crypto import constant_time_compare, get_random_string

from competition.models import Phase
from scoring.sandbox import require_sandbox
from scoring.task import ITEM_SCORER_TYPE

log = logging.getLogger(__name__)


def check_database() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


def check_storage() -> None:
    default_storage.delete(default_storage.save(f"probe-{get_random_string(12)}", ContentFile(b"probe")))


def check_redis() -> None:
    caches["redis"].get("probe")


def run_check(check: Callable[[], None]) -> bool:
    try:
        check()
    except Exception as error:
        log.warning("%s failed: %r", check.__name__, error.__cause__ or error)
        return False
    return True


def has_custom_scorers() -> bool:
    with suppress(DatabaseError):  # the database has its own check
        has_code = (
            Q(code__isnull=False) | Q(scoring__program__isnull=False) | Q(scoring__task_fields__type=ITEM_SCORER_TYPE)
        )
        return Phase.objects.filter(has_code).exists()
    return False


def run_readiness_checks(*, with_sandbox: bool) -> dict[str, bool]:
    checks: dict[str, Callable[[], None]] = {"database": check_database, "storage": check_storage}
    if settings.REDIS_URL:
        checks["redis"] = check_redis
    if with_sandbox:
        checks["sandbox"] = require_sandbox
    return {name: run_check(check) for name, check in checks.items()}


def require_operator(request: HttpRequest) -> None:
    token = settings.METRICS_TOKEN
    if not (token and constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}")):
        raise Http404


def get_health(request: HttpRequest) -> JsonResponse:
    """Checks only the database: uploads are accepted without Redis, and boards are served without storage."""
    if run_check(check_database):
        return JsonResponse({"status": "ok"})
    return JsonResponse({"detail": "The database does not answer."}, status=503)


def get_readiness(request: HttpRequest) -> JsonResponse:
    require_operator(request)
    # Without Redis, the workers run on this machine.
    results = run_readiness_checks(with_sandbox=not settings.REDIS_URL and has_custom_scorers())
    return JsonResponse(results, status=200 if all(results.values()) else 503)


def get_metrics(request: HttpRequest) -> HttpResponse:
    require_operator(request)
    from tallyboard.monitoring.metrics import render_metrics  # imported on the first scrape

    return HttpResponse(render_metrics(), content_type="text/plain; version=0.0.4; charset=utf-8")


urlpatterns = [path("healthz", get_health, name="healthz"), path("readyz", get_readiness), path("metrics", get_metrics)]
