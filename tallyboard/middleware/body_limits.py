"""The size limit of a request's body. Only a program, or an organizer's data, may exceed the default."""

from contextlib import suppress
from importlib import import_module

from django.conf import settings
from django.contrib.auth import get_user
from django.http import Http404, HttpRequest
from django.urls import resolve

from competition.core.errors import Forbidden
from competition.models import User
from competition.permissions.viewer import AnyUser, Viewer, require_creator
from competition.web.api import TOKEN_AUTH
from scoring.sandbox.programs import CodeLimits

FORM_OVERHEAD_BYTES = 1 << 20
# Each of these views validates the size of its file again.
PROGRAM_VIEWS = {"submit", "api:create_submission", "api:create_check", "upload_for_team", "api:create_team_submission"}
INPUT_VIEWS = {"setup_code", "api:set_code"}
DATA_VIEWS = {"setup_phase", "api:add_download", "setup_update", "api:preview_update"}
IMPORT_VIEWS = {"new_competition", "api:create_competition"}


def get_default_body_bytes() -> int:
    return settings.FILE_LIMITS.upload_bytes + FORM_OVERHEAD_BYTES


def get_max_file_bytes(request: HttpRequest) -> int:
    """It reads no body and needs no middleware, so the server calls it before it receives a large body."""
    with suppress(Http404, Forbidden):
        match = resolve(request.path_info)
        if match.view_name in IMPORT_VIEWS and isinstance(user := authenticate_request(request), User):
            require_creator(user)
            return settings.MAX_DATA_BYTES
        if match.view_name in DATA_VIEWS:
            Viewer.from_slug(authenticate_request(request), match.kwargs["competition"]).require_organizer()
            return settings.MAX_DATA_BYTES
        if settings.ALLOW_CODE and match.view_name in PROGRAM_VIEWS | INPUT_VIEWS:
            viewer = Viewer.from_slug(authenticate_request(request), match.kwargs["competition"])
            limits = CodeLimits(**settings.CODE_LIMITS)
            if match.view_name in INPUT_VIEWS and viewer.is_organizer:
                return limits.input_bytes
            if (
                match.view_name in PROGRAM_VIEWS
                and (viewer.team or viewer.is_organizer)
                and any(phase.code_id for phase in viewer.phases)
            ):
                return limits.program_bytes
    return settings.FILE_LIMITS.upload_bytes


def authenticate_request(request: HttpRequest) -> AnyUser:
    if not hasattr(request, "session"):
        session_key = request.COOKIES.get(settings.SESSION_COOKIE_NAME)
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    return TOKEN_AUTH(request) or get_user(request)


def find_exceeded_limit(request: HttpRequest) -> int | None:
    """Return the file size limit, if the body is too large for it."""
    content_length = int(request.META.get("CONTENT_LENGTH") or 0)
    if content_length <= get_default_body_bytes():
        return None
    max_bytes = get_max_file_bytes(request)
    return max_bytes if content_length > max_bytes + FORM_OVERHEAD_BYTES else None
