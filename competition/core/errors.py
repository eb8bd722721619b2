"""User errors with a specific HTTP status, and storage errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from scoring.errors import UserError
from scoring.task import MEGABYTE


class Forbidden(UserError):
    status = 403


class Conflict(UserError):
    status = 409


class ConfirmationRequired(Conflict):
    """The action is allowed, once the user confirms the consequence that the message names."""


class TooLarge(UserError):
    status = 413

    def __init__(self, max_bytes: int) -> None:
        super().__init__(f"The file is larger than {max_bytes / MEGABYTE:g} MB. Try it zipped.")


class LimitReached(UserError):
    status = 429


class NotFound(UserError):
    status = 404


@contextmanager
def assign_errors_to_field(field: str) -> Iterator[None]:
    """Mark each `UserError` as caused by the input `field`, so that a form displays it there. Also a decorator."""
    try:
        yield
    except UserError as error:
        error.field = field  # type: ignore[attr-defined]
        raise


def get_http_status(error: UserError) -> int:
    return getattr(error, "status", 400)


class ErrorCollector:
    """On exit, raises one `UserError` with a line for each distinct error that `collect` caught."""

    def __init__(self) -> None:
        self.errors: dict[str, UserError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self.errors and error_type is None:
            raise UserError("\n".join(self.errors)) if len(self.errors) > 1 else next(iter(self.errors.values()))

    @contextmanager
    def collect(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.errors.setdefault(str(error), error)


class StorageUnavailable(OSError):
    """The storage is unreachable or full. Not a `UserError`: the input is valid, and the failure is transient."""

    def __init__(self) -> None:
        super().__init__("The site cannot store or read files just now. This cost you no attempt. Try again shortly.")


class StorageRejected(OSError):
    """The storage denied a request, and would deny it again. Teams see `cause`, so it names no file or bucket."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The site's file storage rejected a request: {cause}. "
            "This cost you no attempt. The site's operator has to fix it."
        )
