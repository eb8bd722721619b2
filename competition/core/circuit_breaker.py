"""A circuit breaker for servers that may be unavailable."""

import time
from collections.abc import Callable
from logging import Logger

COOLDOWN_SECONDS = 3


class CircuitBreaker:
    """Skips calls for `COOLDOWN_SECONDS` after a failure, so that requests do not each wait for a timeout."""

    def __init__(self, name: str, log: Logger) -> None:
        self.name, self.log = name, log
        self.open_until = 0.0

    def call[T](self, action: Callable[[], T], fallback: Callable[[], T]) -> T:
        if time.monotonic() >= self.open_until:
            try:
                return action()
            except Exception as error:
                self.log.warning("%s does not answer: %s", self.name, error)
                self.open_until = time.monotonic() + COOLDOWN_SECONDS
        return fallback()
