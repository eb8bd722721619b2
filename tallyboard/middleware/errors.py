"""Converts a `UserError` or an outage to an HTTP response: JSON under /api/, and a page elsewhere."""

import errno
import logging
import re
import sys
from collections.abc import Callable
from typing import Any

from django.core.files.uploadhandler import MemoryFileUploadHandler, TemporaryFileUploadHandler
from django.db import DataError, InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views import defaults

from competition.core.errors import StorageRejected, StorageUnavailable, TooLarge, get_http_status
from scoring.errors import UserError
from tallyboard.middleware.body_limits import find_exceeded_limit

DATABASE_OUTAGE_MESSAGE = "The site cannot use its database just now. Accepted uploads are safe. Try again shortly."
log = logging.getLogger(__name__)


def is_api_request(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def build_error_response(request: HttpRequest, message: str, status: int) -> HttpResponse:
    if is_api_request(request):
        return JsonResponse({"detail": message}, status=status)
    context = {"message": message, "status": status}
    # In an outage, or before the middleware has run, the user is unknown.
    return render(None if status in (408, 413, 503) else request, "error.html", context, status=status)


def handle_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return build_error_response(request, "There is nothing at this address, or it is not yours to see.", 404)


def handle_server_error(request: HttpRequest) -> HttpResponse:
    """Also handles outages raised in middleware, such as a full disk while a form is parsed."""
    if response := build_outage_response(request, sys.exception()):
        return response
    if is_api_request(request):
        return build_error_response(request, "Something went wrong on our side. Try again shortly.", 500)
    return defaults.server_error(request)


def build_outage_response(request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
    if isinstance(error, OperationalError | InterfaceError):
        message = DATABASE_OUTAGE_MESSAGE
    elif isinstance(error, StorageRejected):
        message = str(error)
    elif isinstance(error, StorageUnavailable) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        message = str(StorageUnavailable())
    else:
        return None
    log.error("Unavailable: %r", getattr(error, "__cause__", None) or error)
    response = build_error_response(request, message, 503)
    response["Retry-After"] = 5
    return response


class UserErrorMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        # Checked before the body is read, so that an oversized body is never stored.
        if max_bytes := find_exceeded_limit(request):
            return build_error_response(request, str(TooLarge(max_bytes)), TooLarge.status)
        if "HTTP_TRANSFER_ENCODING" in request.META and request.content_type:  # Django would read it as empty
            return build_error_response(request, "Send the request with a Content-Length header, not in chunks.", 411)
        request.upload_handlers = [MemoryFileUploadHandler(request), LargeUploadHandler(request)]
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, UserError):
            return build_error_response(request, str(error), get_http_status(error))
        if isinstance(error, DataError) and re.search(
            r"\bNUL\b|\\u0000", str(error)
        ):  # PostgreSQL text cannot contain NUL
            return build_error_response(
                request, "The text has a NUL character, which cannot be stored or searched for.", 400
            )
        return build_outage_response(request, error)


class LargeUploadHandler(TemporaryFileUploadHandler):
    """Omits the upload's extension from the temporary file name, since the file system may reject it."""

    def new_file(self, field_name: str, file_name: str, *args: Any, **kwargs: Any) -> None:
        super().new_file(field_name, "file", *args, **kwargs)
        self.file.name = file_name
