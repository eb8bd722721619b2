from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from competition.models import Phase
from competition.permissions.viewer import Viewer
from competition.setup.forms.code import CodeForm
from competition.setup.services import code
from competition.setup.views.shared import (
    bind_action_form,
    is_form_action,
    redirect_after_save,
    redirect_with_job,
    report_errors_as_messages,
    wait_for_setup_job,
)
from competition.web.pages import report_errors_on_form


@wait_for_setup_job
def edit_code_setup(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    if is_form_action(request, "remove"):
        with report_errors_as_messages(request):
            code.remove_code_setup(viewer, phase)
            return redirect_after_save(request, "setup_phase", *phase.slugs)
    form = bind_action_form(request, "code", CodeForm, phase=phase, environments=code.list_environments(viewer))
    if form.is_valid():
        with report_errors_on_form(form):
            files = form.cleaned_data["input"], form.cleaned_data["sample_input"]
            return redirect_with_job(code.start_code_setup(viewer, phase, form.get_options(), *files), request.path)
    context = {"phase": phase, "form": form, "is_allowed": settings.ALLOW_CODE}
    return TemplateResponse(request, "setup/code.html", context)
