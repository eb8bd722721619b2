"""The subtask pages, the gold preview, the schedule, and each phase's rules and files."""

from typing import Any

from django.forms import Form
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.utils import timezone

from competition.core.errors import Conflict
from competition.evaluation.versions import find_pending_correction, is_phase_unused, propose_correction
from competition.gold.confirmations import get_pending_confirmations
from competition.models import Phase, Status, StoredFile, build_timeline, list_phases
from competition.permissions.gold_visibility import get_confirmations
from competition.permissions.viewer import Viewer, find_setup_job
from competition.setup.forms import subtasks as forms
from competition.setup.services import phases, subtasks
from competition.setup.services.checklist import list_schedule_warnings
from competition.setup.services.jobs import store_upload
from competition.setup.views.shared import (
    bind_action_form,
    build_polling_response,
    get_polled_job,
    is_form_action,
    redirect_after_save,
    redirect_with_job,
    report_errors_as_messages,
    wait_for_setup_job,
)
from competition.web.pages import paginate_rows, report_errors_on_form, require_organizer
from scoring.errors import UserError
from scoring.task_types import get_task_type


def redirect_to_preview(viewer: Viewer, gold: StoredFile, phase: Phase | None = None, **options: Any) -> HttpResponse:
    job = subtasks.start_gold_preview(viewer, gold, phase, **options)
    return redirect("setup_gold_preview", viewer.competition.slug, job.pk)


@wait_for_setup_job
def list_subtasks(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    upload_form = bind_action_form(request, "gold", forms.FileForm)
    if upload_form.is_valid():
        return redirect_to_preview(viewer, store_upload(upload_form.cleaned_data["file"]))
    schedule = subtasks.get_schedule(viewer.competition)
    judged_form = bind_action_form(request, "judged", forms.JudgedSubtaskForm, task=None, schedule=schedule)
    if judged_form.is_valid():
        with report_errors_on_form(judged_form):
            subtasks.add_judged_subtask(viewer, **judged_form.cleaned_data)
            return redirect_after_save(request, "setup", viewer.competition.slug)
    queryset = viewer.competition.subtasks.filter(track=None).prefetch_related(
        "phases__scoring__gold", "phases__downloads"
    )
    tracks = viewer.competition.tracks.prefetch_related("subtasks")
    track_phases = {(phase.subtask.track_id, phase.slug): phase for phase in viewer.phases if phase.subtask.track_id}
    context = {
        "upload_form": upload_form,
        "judged_form": judged_form,
        "page": paginate_rows(request, queryset),
        "tracks": tracks,
        "track_phases": list(track_phases.values()),
    }
    return TemplateResponse(request, "setup/subtasks.html", context)


@require_organizer
def show_gold_preview(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    job = find_setup_job(viewer.account, pk, subtasks.PREVIEW_HANDLER)
    if job.competition != viewer.competition:
        raise Http404
    if response := build_polling_response(request, job):
        return response
    arguments = job.arguments
    if not (gold := StoredFile.objects.filter(pk=arguments["gold"]).first()):
        raise Conflict("This gold was not in use, and has been erased. Drop the file again.")
    phase = get_object_or_404(list_phases(viewer.competition), pk=arguments["phase"]) if arguments["phase"] else None
    task_fields = job.result.get("task") or (phase.subtask.task_fields if phase else {}) | arguments["options"]
    reparse_form = bind_action_form(request, "reparse", forms.ReparseForm, initial=task_fields | {"labels": None})
    if reparse_form.is_valid():
        upload = reparse_form.cleaned_data.pop("labels")
        labels = store_upload(upload) if upload else StoredFile.objects.filter(pk=arguments["labels"]).first()
        return redirect_to_preview(viewer, gold, phase, labels=labels, **reparse_form.cleaned_data)
    context: dict[str, Any] = {"job": job, "gold": gold, "phase": phase, "reparse_form": reparse_form}
    if job.status == Status.DONE:
        task = subtasks.get_previewed_task(job)
        form: Form
        if phase:
            form = bind_action_form(request, "confirm", forms.UseGoldForm, phase=phase)
        else:
            schedule = subtasks.get_schedule(viewer.competition)
            form = bind_action_form(request, "confirm", forms.NewSubtaskForm, task=task, schedule=schedule)
        if form.is_valid():
            with report_errors_on_form(form):
                if phase:
                    change_job = subtasks.use_gold(viewer, phase, job, **form.cleaned_data)
                    return redirect_with_job(change_job, "setup_phase", *phase.slugs)
                change_job = subtasks.add_subtask(viewer, job, **form.cleaned_data)
                return redirect_with_job(change_job, "setup", viewer.competition.slug)
        label_counts = list(zip(task.labels, job.result["support"], strict=False))
        phases_using_gold = list_phases(viewer.competition).filter(scoring__fingerprint=job.result["fingerprint"])
        type_name, _, type_description = get_task_type(task.type).title.partition(": ")
        context |= {"type_name": type_name, "type_description": type_description}
        context["has_unique_labels"] = len(task.labels) == job.result["items"] > 20
        context |= job.result | {"form": form, "task": task, "labels": label_counts, "used_in": phases_using_gold}
    return TemplateResponse(request, "setup/gold_preview.html", context)


@wait_for_setup_job
def edit_subtask(request: HttpRequest, viewer: Viewer, subtask: str) -> HttpResponse:
    edited_subtask = get_object_or_404(viewer.competition.subtasks, slug=subtask)
    initial = {name: getattr(edited_subtask, name) for name in forms.SubtaskForm.base_fields}
    names_form = bind_action_form(request, "names", forms.SubtaskForm, initial=initial)
    prior_input = get_rejected_scoring_input(request)
    scoring_form = bind_action_form(request, "scoring", forms.ScoringForm, subtask=edited_subtask, initial=prior_input)
    training_form = bind_action_form(request, "training", forms.TrainingForm)
    if names_form.is_valid():
        with report_errors_on_form(names_form):
            subtasks.update_subtask(viewer, edited_subtask, **names_form.cleaned_data)
            return redirect_after_save(request)
    if scoring_form.is_valid():
        with report_errors_on_form(scoring_form):
            job = subtasks.change_scoring(viewer, edited_subtask, **scoring_form.build_change_arguments())
            return redirect_with_job(job, request.path)
    if training_form.is_valid():
        files = training_form.cleaned_data["text"], training_form.cleaned_data["labels"]
        return redirect_with_job(subtasks.set_training_data(viewer, edited_subtask, *files), request.path)
    if is_form_action(request, "remove_training"):
        subtasks.save_training_data(viewer, edited_subtask, None, None)
        return redirect_after_save(request)
    if is_form_action(request, "delete"):
        with report_errors_as_messages(request):
            subtasks.delete_subtask(viewer, edited_subtask)
            return redirect("setup_subtasks", viewer.competition.slug)
    subtask_phases = list_phases(viewer.competition).filter(subtask=edited_subtask)
    context = {
        "subtask": edited_subtask,
        "names_form": names_form,
        "scoring_form": None if subtasks.has_custom_scorer(edited_subtask) else scoring_form,
        "training_form": training_form,
        "pending_phases": subtask_phases.filter(corrections__isnull=False, corrections__switched_at=None),
    }
    return TemplateResponse(request, "setup/subtask.html", context)


def get_rejected_scoring_input(request: HttpRequest) -> dict[str, Any]:
    """Return the form input of the polled job, so that a rejected change can be edited."""
    arguments = job.arguments if (job := get_polled_job(request)) else {}
    if (scorer := arguments.get("task", {}).get("item_scorer")) and not scorer["scores"]:
        return {}  # a rejected item scorer has no scores to rank by
    fields = {name: arguments[name] for name in ("primary", "label_list", "note") if arguments.get(name) is not None}
    return dict(arguments.get("task", {})) | fields


@require_organizer
def show_schedule(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    page = paginate_rows(request, build_timeline(viewer.competition, viewer.get_visibility))
    context = {"page": page, "warnings": list_schedule_warnings(viewer.competition)}
    return TemplateResponse(request, "setup/schedule.html", context)


@require_organizer
def add_phase(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    competition = viewer.competition
    if not (candidates := list(competition.subtasks.all())):
        return redirect("setup_subtasks", competition.slug)
    last_deadline = max((other.closes for other in list_phases(competition) if other.closes), default=timezone.now())
    initial = {"opens": last_deadline, "subtasks": [subtask.pk for subtask in candidates]}
    form = bind_action_form(request, "rules", forms.RulesForm, subtasks=candidates, initial=initial)
    if form.is_valid():
        with report_errors_on_form(form):
            created = phases.add_phase(viewer, form.get_selected_subtasks(), form.get_rules())
            return redirect_after_save(request, "setup_phase", *created[0].slugs)
    return TemplateResponse(request, "setup/new_phase.html", {"form": form})


@wait_for_setup_job
def edit_phase(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    rules = phases.get_phase_rules(phase)
    sibling_phases = phases.list_phases_with_same_slug(phase)
    editable = [phase]
    if not phase.subtask.track_id:  # a track has its own page for all languages
        editable += (other for other in sibling_phases if bool(other.published_at) == bool(phase.published_at))
    initial = rules | {"subtasks": [other.subtask_id for other in editable if phases.get_phase_rules(other) == rules]}
    candidates = [other.subtask for other in editable]
    form = bind_action_form(request, "rules", forms.RulesForm, subtasks=candidates, initial=initial)
    context: dict[str, Any] = {"phase": phase, "form": form, "sibling_phases": sibling_phases}
    if form.is_valid():
        with report_errors_on_form(form):
            try:
                selected = [other for other in editable if other.subtask in form.get_selected_subtasks()]
                phases.change_rules(viewer, selected, form.get_rules(), "confirmed" in request.POST)
                phase.refresh_from_db(fields=["slug"])
                return redirect_after_save(request, "setup_phase", *phase.slugs)
            except phases.UnconfirmedChange as confirmation_warning:
                context["confirmation_warning"] = confirmation_warning
    elif request.method == "POST" and not form.is_bound:
        with report_errors_as_messages(request):
            return change_files(request, viewer, phase)
    other_phases = phase.subtask.phases.exclude(pk=phase.pk).select_related("scoring")
    context |= {
        "pending_correction": find_pending_correction(phase),
        "is_unused": is_phase_unused(phase),
        "downloads": get_pending_confirmations(phase),
        "phases_with_gold": other_phases.filter(scoring__is_collection=False),
    }
    return TemplateResponse(request, "setup/phase.html", context)


def change_files(request: HttpRequest, viewer: Viewer, phase: Phase) -> HttpResponse:
    object_id, confirmations = request.POST.get("object_id", ""), get_confirmations(request.POST)
    match request.POST.get("operation"):
        case "gold":
            return propose_gold(viewer, phase, store_upload(get_uploaded_files(request)[0]))
        case "same_gold":
            source_phase = get_object_or_404(phase.subtask.phases, slug=object_id, scoring__is_collection=False)
            assert source_phase.scoring
            return propose_gold(viewer, phase, source_phase.scoring.gold)
        case "downloads":
            job = phases.add_downloads(viewer, phase, get_uploaded_files(request), confirmations)
            return redirect_with_job(job, request.path)
        case "confirm_download" if object_id.isdecimal():
            phases.confirm_download(viewer, phase, int(object_id), confirmations)
        case "remove_download":
            downloads = {str(download.pk): download for download in phase.downloads.all()}
            if download := downloads.get(object_id):
                phases.remove_download(viewer, download)
        case "text":
            return redirect_with_job(phases.set_test_text(viewer, phase, get_uploaded_files(request)[0]), request.path)
        case "remove_text":
            phases.remove_test_text(viewer, phase)
        case "delete":
            phases.delete_phase(viewer, phase)
            return redirect("setup_schedule", viewer.competition.slug)
        case _:
            raise Http404
    return redirect_after_save(request)


def get_uploaded_files(request: HttpRequest) -> list[Any]:
    files = request.FILES.getlist("file")
    if empty := [file.name for file in files if not file.size]:
        raise UserError(f"{empty[0]} is empty.")
    if not files:
        raise UserError("Choose a file.")
    return files


def propose_gold(viewer: Viewer, phase: Phase, gold: StoredFile) -> HttpResponse:
    if not subtasks.has_custom_scorer(phase.subtask):
        return redirect_to_preview(viewer, gold, phase)
    propose_correction(viewer, phase, gold=gold)
    return redirect("setup_phase", *phase.slugs)
