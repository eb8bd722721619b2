"""The upload page, submission details, format check results and custom scorer reports."""

import uuid
from collections import Counter
from datetime import timedelta
from typing import Any, NamedTuple

from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.http import require_POST

from competition.core.errors import ConfirmationRequired
from competition.models import Entry, Phase, Submission
from competition.permissions.code import find_execution_output
from competition.permissions.submissions import get_program_output, require_entrant
from competition.permissions.viewer import Viewer, find_submission
from competition.submissions import batches, services
from competition.submissions.batches import UploadPlan
from competition.submissions.forms import SystemForm, UploadForm
from competition.submissions.services import RemainingAttempts, SystemDescription, UploadDetails
from competition.web.pages import (
    add_competition_context,
    bind_form,
    paginate_rows,
    report_errors_on_form,
    resolve_competition,
)

HISTORY_PAGE_SIZE = 10
MAX_LISTED_BATCHES = 100


@resolve_competition
def show_submit_page(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if request.method == "POST":
        require_entrant(viewer)
    phases = [phase for phase in viewer.phases if phase.scoring_id]
    form = bind_form(request, UploadForm, phases=phases)
    # The key changes only with the response to an accepted upload, so a retry after a lost response repeats it.
    context: dict[str, Any] = {"form": form, "idempotency_key": request.POST.get("idempotency_key") or uuid.uuid4()}
    context["system_form"] = system_form = bind_form(request, SystemForm)
    if form.is_valid() and not system_form.is_valid():
        form.add_error(None, "Nothing was uploaded. Correct the description of the system.")
    if form.is_valid():
        with report_errors_on_form(form):
            system = UploadDetails(**dict(system_form.system_description), division=form.cleaned_data["division"])
            plan = plan_track_upload(viewer, form)
            feedback = handle_routed_upload(viewer, form, system, plan) if plan else handle_upload(viewer, form, system)
            if not feedback and "HX-Request" not in request.headers:  # redirect, so that a reload does not upload again
                query = {"phase": form.selected_phase.pk}
                return redirect(reverse("submit", args=[viewer.competition.slug], query=query))
            context |= feedback or {"idempotency_key": uuid.uuid4(), "system_form": SystemForm()}
    # Read the history first: polling stops when it shows no unfinished upload, so the attempts must be no older.
    context |= build_history_context(request, viewer)
    context |= build_phase_context(request, viewer, phases)
    return TemplateResponse(request, "submissions/submit.html", context)


def plan_track_upload(viewer: Viewer, form: UploadForm) -> UploadPlan | None:
    """Return None if the upload is for one named language, or concerns no track."""
    selected = form.selected_phase
    if selected.code_id or form.cleaned_data["language"] or not any(phase.subtask.track_id for phase in viewer.phases):
        return None
    plan = batches.plan_upload(viewer, selected.slug, form.cleaned_data["file"], selected.subtask.track, any_track=True)
    return (
        plan if any(phase.subtask.track_id for phase in (selected, *(route.phase for route in plan.routes))) else None
    )


def handle_routed_upload(
    viewer: Viewer, form: UploadForm, system: SystemDescription, plan: UploadPlan
) -> dict[str, Any]:
    """Return the context of the feedback, which is empty if the upload was accepted."""
    if "check" in form.data:
        return {"checks": [batches.start_batch_check(viewer, plan)]}
    if not form.cleaned_data["confirmed"]:
        routes = batches.preview_upload(viewer, plan)
        plan.require_routes()
        has_limits = viewer.team and any(services.has_attempt_limit(route.phase) for route in plan.routes)
        return {"plan": plan, "previewed_routes": routes, "has_limits": has_limits}
    plan.keep_phases(form.cleaned_data["confirmed"])
    key, allow_duplicate = form.cleaned_data["idempotency_key"], form.cleaned_data["allow_duplicate"]
    batches.submit_batch(viewer, plan, system, key, allow_duplicate=allow_duplicate)
    return {}


def handle_upload(viewer: Viewer, form: UploadForm, system: SystemDescription) -> dict[str, Any]:
    """Like `handle_routed_upload`, for a file that each target phase receives whole."""
    services.validate_upload_size(form.cleaned_data["file"], [form.selected_phase])
    file, key, allow_duplicate = (form.cleaned_data[name] for name in ("file", "idempotency_key", "allow_duplicate"))
    targets = form.get_target_phases()
    if "check" in form.data:
        return {
            "checks": [
                services.start_check(viewer, phase, file) for phase in (targets[:1] if targets[0].code_id else targets)
            ]
        }
    if form.is_confirmation_required(targets):
        return {"detected_phases": targets, "unmatched_names": form.list_unmatched_names(targets)}
    try:
        submissions = services.submit_predictions(viewer, targets, file, system, key, allow_duplicate=allow_duplicate)
    except ConfirmationRequired as warning:
        return {"duplicate_warning": warning, "detected_phases": form.cleaned_data["confirmed"] and targets}
    for submission in submissions:
        services.wait_for_result(submission)
    return {}


class Target(NamedTuple):
    """A phase that the viewer can upload to. Organizers have no entry and no attempt limit."""

    phase: Phase
    entry: Entry | None = None
    remaining: RemainingAttempts | None = None


def build_phase_context(request: HttpRequest, viewer: Viewer, phases: list[Phase]) -> dict[str, Any]:
    """Each choice is a radio button: one subtask's phase, or the same phase of all languages of a track."""
    entries = Entry.list_for_team(viewer.team, phases) if viewer.team else []
    now = timezone.now()
    if viewer.is_organizer:
        targets = list(map(Target, phases))
    else:
        open_entries = [entry for entry in entries if entry.get_state_at(now) == "open"]
        attempts = zip(open_entries, services.list_remaining_attempts(open_entries, now), strict=True)
        targets = [Target(entry.phase, entry, remaining) for entry, remaining in attempts]
    groups: dict[object, list[Target]] = {}
    for target in targets:
        track_id = target.phase.subtask.track_id
        groups.setdefault((track_id, target.phase.slug) if track_id else target.phase, []).append(target)
    choices = list(groups.values())
    if requested_id := request.POST.get("phase") or request.GET.get("phase"):  # no match if that phase has closed
        candidates = [choice for choice in choices if any(str(target.phase.pk) == requested_id for target in choice)]
    else:
        candidates = [
            choice for choice in choices if choice[0].phase.state == "open" or not viewer.is_organizer
        ] or choices
    closed_entries = [entry for entry in entries if entry.get_state_at(now) in ("closed", "published")]
    upcoming_phases = [phase for phase in viewer.phases if phase.state == "upcoming"]
    subtasks = [target.phase.subtask for target in targets]
    return {
        "choices": choices,
        "can_check": any(
            phase.code_id or (phase.scoring and phase.scoring.has_built_in_scorer) for phase, _, _ in targets
        ),
        "max_upload_bytes": max(map(services.get_max_upload_bytes, phases), default=0),
        "selected_phase": candidates[0][0].phase if candidates else None,
        # Polling replaces only each choice's label, so the selected radio button does not change.
        "choice_ids": ",".join(f"#choice-{choice[0].phase.pk}" for choice in choices),
        "languages": sorted({(subtask.language_name, subtask.language) for subtask in subtasks if subtask.track_id}),
        "entries": [entry for entry in entries if entry.pk],
        "last_closed_entry": max(
            closed_entries, key=lambda entry: min(entry.closes or now, entry.phase.published_at or now), default=None
        ),
        "next_phase": min(upcoming_phases, key=lambda phase: phase.opens, default=None),
    }


def build_history_context(request: HttpRequest, viewer: Viewer) -> dict[str, Any]:
    """The submissions of one batch, the latest by default, are listed apart from the single uploads."""
    submissions = viewer.list_submissions().filter(team=None) if viewer.is_organizer else viewer.list_submissions()
    submissions = submissions.select_related("file", "uploader")
    page = paginate_rows(request, submissions.filter(batch=None), HISTORY_PAGE_SIZE)
    team_batches = viewer.competition.upload_batches.filter(team=viewer.team).select_related("uploader")
    recent_batches = list(team_batches[:MAX_LISTED_BATCHES]) if viewer.team or viewer.is_organizer else []
    requested_batches = [batch for batch in recent_batches if str(batch.pk) == request.GET.get("batch")]
    batch = next(iter(requested_batches or recent_batches), None)
    batch_rows = viewer.attach_results(submissions.filter(batch=batch)) if batch else []
    batch_rows.sort(key=lambda row: (not row[0].detail, row[0].pk))
    rows = viewer.attach_results(page)
    ages = [timezone.now() - submission.received_at for submission, _ in rows + batch_rows if submission.is_unfinished]
    # Backs off with the upload's age.
    poll_ms = min(1000, 10 + min(ages) // timedelta(milliseconds=4)) if ages else None
    batch_counts = Counter(submission.status for submission, _ in batch_rows).most_common()
    batch_context = {"batches": recent_batches, "batch": batch, "batch_rows": batch_rows, "batch_counts": batch_counts}
    return {"page": page, "rows": rows, "poll_ms": poll_ms} | batch_context


@login_required
def show_submission(request: HttpRequest, pk: int) -> HttpResponseBase:
    viewer, submission = find_submission(request.user, pk)
    initial = {"system": submission.system, "description": submission.description, "links": " ".join(submission.links)}
    return render_submission_page(request, viewer, submission, SystemForm(initial=initial))


def render_submission_page(
    request: HttpRequest, viewer: Viewer, submission: Submission, system_form: SystemForm
) -> HttpResponseBase:
    result = viewer.get_result(submission, request.GET.get("split"))
    context: dict[str, Any] = {"submission": submission, "phase": submission.phase, "result": result}
    context["system_form"] = system_form
    if submission.team:
        context["entry"] = Entry.get_for_team(submission.team, submission.phase)
    if result and viewer.can_view_details(submission.phase):
        labels = {label.id: label for label in result.scoring.task.labels}
        context["labels"] = [(labels[row["label"]], row) for row in result.labels]
    return add_competition_context(TemplateResponse(request, "submissions/submission.html", context), viewer)


@login_required
def serve_submission_file(request: HttpRequest, pk: int) -> HttpResponseBase:
    viewer, submission = find_submission(request.user, pk)
    return add_competition_context(submission.file.build_attachment_response(), viewer)


@login_required
def serve_submission_output(request: HttpRequest, pk: int) -> HttpResponseBase:
    viewer, submission = find_submission(request.user, pk)
    return add_competition_context(find_execution_output(viewer, submission).build_attachment_response(), viewer)


@require_POST
@login_required
def cancel_submission(request: HttpRequest, pk: int) -> HttpResponse:
    viewer, submission = find_submission(request.user, pk)
    services.cancel_submission(viewer, submission)
    return redirect(submission)


@never_cache
@login_required
def show_check(request: HttpRequest, pk: int) -> HttpResponse:
    return TemplateResponse(request, "submissions/check.html", {"check": services.find_check(request.user, pk)})


# The CSP gives the report a unique origin, even outside the iframe, and blocks scripts and requests.
REPORT_CSP = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; frame-ancestors 'self'"
)


@login_required
@xframe_options_sameorigin
def show_program_report(request: HttpRequest, pk: int) -> HttpResponseBase:
    viewer, submission = find_submission(request.user, pk)
    output = get_program_output(viewer, submission)
    if not (output and output.has_report):
        raise Http404
    html = bytes(submission.outputs.get(scoring=submission.phase.scoring).report)
    return add_competition_context(HttpResponse(html, headers={"Content-Security-Policy": REPORT_CSP}), viewer)
