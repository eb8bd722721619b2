"""Exceptions whose messages are shown to users."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """An operation was rejected. The message states the cause and the remedy."""


class InvalidFile(UserError):
    """A file does not have the expected format.

    `reason` is a fixed error category, which is stored so that organizers can count errors by category.
    """

    def __init__(self, message: str, reason: str = "unreadable file") -> None:
        super().__init__(message)
        self.reason = reason


@contextmanager
def prefix_errors(file_name: object) -> Iterator[None]:
    """Start the message of an `InvalidFile` with `file_name`."""
    try:
        yield
    except InvalidFile as error:
        raise InvalidFile(f"{file_name}: {error}", error.reason) from error
