"""Decorators, form helpers and pagination shared by all views."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import ValidationError
from django.core.paginator import Page, Paginator
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponseBase
from django.template.response import TemplateResponse
from django.utils.cache import patch_cache_control

from competition.models import User
from competition.permissions.viewer import Viewer, find_phase, find_track_phases
from scoring.errors import UserError

type View = Callable[..., HttpResponseBase]
PAGE_SIZE = 50
MAX_EXPANDED_ROWS = 6  # a longer list of subtasks is collapsed


def resolve_competition(view: View, *, is_registering: bool = False) -> View:
    """Calls `view(request, viewer, ...)`, and gives its template `viewer` and `competition`.

    If the URL also names a subtask and a phase, it calls `view(request, viewer, phase, ...)`. If it names a
    track and a phase, it calls `view(request, viewer, track, phases, ...)`.
    """

    @wraps(view)
    def wrapper(request: HttpRequest, competition: str, **path: Any) -> HttpResponseBase:
        if "track" in path and "phase" in path:
            viewer, track, phases = find_track_phases(request.user, competition, path.pop("track"), path.pop("phase"))
            return add_competition_context(view(request, viewer, track, phases, **path), viewer)
        if "phase" in path:
            viewer, phase = find_phase(request.user, competition, path.pop("subtask"), path.pop("phase"))
            return add_competition_context(view(request, viewer, phase, **path), viewer)
        viewer = Viewer.from_slug(request.user, competition, is_registering=is_registering)
        return add_competition_context(view(request, viewer, **path), viewer)

    return wrapper


def resolve_registration(view: View) -> View:
    """Like `resolve_competition`, but also serves the non-members of a members-only competition."""
    return resolve_competition(view, is_registering=True)


def require_organizer(view: View) -> View:
    """Like `resolve_competition`, but restricted to the competition's organizers."""

    @wraps(view)
    def wrapper(request: HttpRequest, viewer: Viewer, *args: Any, **path: Any) -> HttpResponseBase:
        viewer.require_organizer()
        return view(request, viewer, *args, **path)

    return login_required(resolve_competition(wrapper))


def add_competition_context(response: HttpResponseBase, viewer: Viewer) -> HttpResponseBase:
    if isinstance(response, TemplateResponse):
        response.context_data = {"viewer": viewer, "competition": viewer.competition, **(response.context_data or {})}
    patch_cache_control(response, private=True, no_cache=True)  # a cached response could outlast a visibility change
    return response


def get_signed_in_user(request: HttpRequest) -> User:
    assert isinstance(request.user, User), "the view must require signing in"
    return request.user


def bind_form[FormT: BaseForm](request: HttpRequest, form: type[FormT], **options: Any) -> FormT:
    return form(request.POST, request.FILES, **options) if request.method == "POST" else form(**options)


@contextmanager
def report_errors_on_form(form: BaseForm) -> Iterator[None]:
    """Add a `UserError` to the form, at the field that `assign_errors_to_field` set if the form has that field."""
    try:
        yield
    except UserError as error:
        field = getattr(error, "field", None)
        form.add_error(field if field in form.fields else None, str(error))


@contextmanager
def convert_to_validation_error() -> Iterator[None]:
    """For a form's `clean_FIELD` method that calls a service."""
    try:
        yield
    except UserError as error:
        raise ValidationError(str(error)) from error


def get_site_url(request: HttpRequest) -> str:
    return request.build_absolute_uri("/").rstrip("/")


def paginate_rows(request: HttpRequest, rows: Any, size: int = PAGE_SIZE) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))
