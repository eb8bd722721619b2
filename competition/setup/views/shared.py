"""Helpers for pages that have several forms or poll a background job."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django_htmx.http import HttpResponseClientRefresh

from competition.models import BackgroundJob
from competition.permissions.viewer import Viewer, find_setup_job
from competition.setup.services.jobs import get_job_outcome
from competition.web.pages import View, get_signed_in_user, require_organizer
from scoring.errors import UserError


def is_form_action(request: HttpRequest, action: str) -> bool:
    return request.POST.get("operation") == action


def bind_action_form[FormT: BaseForm](request: HttpRequest, action: str, form: type[FormT], **options: Any) -> FormT:
    """Bind the form only if the request's `operation` parameter equals `action`."""
    options["auto_id"] = f"{action}_%s"
    return form(request.POST, request.FILES, **options) if is_form_action(request, action) else form(**options)


def redirect_after_save(request: HttpRequest, *target: Any) -> HttpResponse:
    messages.success(request, "Saved.")
    return redirect(*target or [request.path])


@contextmanager
def report_errors_as_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        messages.error(request, str(error))


def redirect_with_job(job: BackgroundJob, *target: Any) -> HttpResponse:
    """Redirect to a view decorated with `wait_for_setup_job`, which polls `job` before rendering."""
    return redirect(f"{redirect(*target).url}?job={job.pk}")


def get_polled_job(request: HttpRequest, handler: str = "setup.") -> BackgroundJob | None:
    pk = request.GET.get("job", "")
    is_polling = request.method == "GET" and pk.isdecimal()
    return find_setup_job(get_signed_in_user(request), int(pk), handler) if is_polling else None


def build_polling_response(
    request: HttpRequest, job: BackgroundJob, template: str = "setup/waiting.html"
) -> HttpResponse | None:
    """Return the waiting page or the response to an htmx poll; None for a page request after the job finished."""
    unfinished = get_job_outcome(job).is_unfinished
    if request.headers.get("HX-Request"):
        return HttpResponse(status=204) if unfinished else HttpResponseClientRefresh()
    return TemplateResponse(request, template) if unfinished else None


def wait_for_setup_job(view: View) -> View:
    """Like `require_organizer`, but first waits for the job in `?job=` and reports its outcome as a message."""

    @wraps(view)
    def wrapper(request: HttpRequest, viewer: Viewer, *args: Any, **path: Any) -> HttpResponseBase:
        if job := get_polled_job(request):
            if response := build_polling_response(request, job):
                return response
            if not (error_message := get_job_outcome(job).detail):
                return redirect_after_save(request)
            messages.error(request, error_message)
        return view(request, viewer, *args, **path)

    return require_organizer(wrapper)
