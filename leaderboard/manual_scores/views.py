from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from competition.models import Phase
from competition.permissions.viewer import Viewer
from competition.setup.views.shared import bind_action_form
from competition.web.pages import paginate_rows, report_errors_on_form, require_organizer
from leaderboard.manual_scores import services
from leaderboard.manual_scores.forms import ColumnsForm, ScoresForm, SheetForm
from scoring.messages import format_count

RUNS_PER_PAGE = 20  # with `MAX_MANUAL_COLUMNS`, a page stays below Django's limit of 1,000 form fields


@require_organizer
def manage_manual_scores(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    runs = services.list_judged_runs(viewer, phase)
    page = paginate_rows(request, runs, RUNS_PER_PAGE)
    # The board may have changed since the page was shown, so a POST names its own runs.
    posted_codes = {name.partition(":")[0] for name in request.POST if name.startswith("run-")}
    form_runs = services.find_runs(viewer, phase, posted_codes) if posted_codes else list(page)
    columns_form = bind_action_form(request, "columns", ColumnsForm, phase=phase)
    sheet_form = bind_action_form(request, "sheet", SheetForm, phase=phase)
    scores_form = bind_action_form(request, "scores", ScoresForm, phase=phase, runs=form_runs)
    if columns_form.is_valid():
        with report_errors_on_form(columns_form):
            services.set_manual_columns(viewer, phase, columns_form.get_manual_scoring(), columns_form.get_note())
            return redirect_with_message(request, "Saved.")
    if sheet_form.is_valid():
        with report_errors_on_form(sheet_form):
            count = services.import_score_sheet(viewer, phase, sheet_form.cleaned_data["file"], sheet_form.get_note())
            return redirect_with_message(request, f"Changed {format_count(count, 'score')}.")
    if scores_form.is_valid():
        with report_errors_on_form(scores_form):
            count = services.save_manual_scores(viewer, phase, scores_form.get_scores(), scores_form.get_note())
            return redirect_with_message(request, f"Changed {format_count(count, 'score')}.")
    context = {
        "phase": phase,
        "page": page,
        "columns_form": columns_form,
        "sheet_form": sheet_form,
        "scores_form": scores_form,
    }
    return TemplateResponse(request, "manual_scores/manage.html", context)


def redirect_with_message(request: HttpRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect(request.get_full_path())


@require_organizer
def download_runs(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponseBase:
    return services.build_runs_zip(viewer, phase, is_anonymous="anonymous" in request.GET)
