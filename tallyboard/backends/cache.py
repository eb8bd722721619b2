"""A Redis cache that falls back to a local one, so sign-in and its rate limits work during an outage."""

import logging
from typing import Any

from django.core.cache import caches
from django.core.cache.backends.base import BaseCache

from competition.core.circuit_breaker import CircuitBreaker

redis_breaker = CircuitBreaker("The cache", logging.getLogger(__name__))


def create_fallback_method(name: str) -> Any:
    def call_with_fallback(self: BaseCache, *args: Any, **kwargs: Any) -> Any:
        return redis_breaker.call(
            lambda: getattr(caches["redis"], name)(*args, **kwargs),
            fallback=lambda: getattr(caches["local"], name)(*args, **kwargs),
        )

    return call_with_fallback


class FallbackCache(BaseCache):
    add, get, set, touch, delete, clear = map(create_fallback_method, ["add", "get", "set", "touch", "delete", "clear"])

    def __init__(self, location: str, params: dict[str, Any]) -> None:
        super().__init__(params)
