"""Creating a competition, and its checklist, details, pages, terms, registration and organizers."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST

from baselines.datasets import TEMPLATES
from baselines.datasets.competition_folder import DEFAULT_TERMS
from competition.models import Visibility, list_phases
from competition.permissions.viewer import Viewer, require_creator
from competition.setup.forms import competitions as forms
from competition.setup.services import competitions
from competition.setup.services.audits import get_finding_items, get_or_start_audits
from competition.setup.services.checklist import build_checklist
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
from competition.web.pages import bind_form, get_signed_in_user, paginate_rows, report_errors_on_form, require_organizer


@login_required
def create_competition(request: HttpRequest) -> HttpResponse:
    user = get_signed_in_user(request)
    require_creator(user)
    if job := get_polled_job(request):
        if response := build_polling_response(request, job, "setup/importing.html"):
            return response
        if job.competition:
            return redirect("setup", job.competition.slug)
        messages.error(request, job.detail)
    blank_form = bind_action_form(request, "blank", forms.BlankCompetitionForm)
    zip_form = bind_action_form(request, "zip", forms.ZipForm)
    if blank_form.is_valid():
        with report_errors_on_form(blank_form):
            return redirect("setup", competitions.create_blank_competition(user, **blank_form.cleaned_data).slug)
    if zip_form.is_valid():
        with report_errors_on_form(zip_form):
            data = zip_form.cleaned_data
            import_job = competitions.start_zip_import(user, data["file"], data["slug"], zip_form.get_confirmed_files())
            return redirect_with_job(import_job, "new_competition")
    if is_form_action(request, "template"):
        import_job = competitions.start_template_import(user, request.POST.get("template", ""))
        return redirect_with_job(import_job, "new_competition")
    templates = [(name, template[0]) for name, template in TEMPLATES.items()]
    context: dict[str, Any] = {"blank_form": blank_form, "zip_form": zip_form, "templates": templates}
    context["max_files"] = settings.DATA_UPLOAD_MAX_NUMBER_FILES
    return TemplateResponse(request, "setup/new.html", context)


@wait_for_setup_job
def show_checklist(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    competition = viewer.competition
    if is_form_action(request, "visibility"):
        with report_errors_as_messages(request):
            competitions.set_visibility(viewer, visibility := request.POST.get("visibility", ""))
            is_draft = visibility == Visibility.DRAFT
            messages.success(request, "It is a draft." if is_draft else "The competition is open.")
        return redirect(request.path)
    import_job = competition.background_jobs.filter(handler="setup.import_zip").first()
    context: dict[str, Any] = {
        "has_gold": list_phases(competition).filter(scoring__isnull=False).exists(),
        "link": request.build_absolute_uri(competition.get_absolute_url()),
        "report": import_job.result["report"] if import_job else None,
    }
    return TemplateResponse(request, "setup/checklist.html", context | build_checklist_context(viewer))


@require_organizer
def show_audits(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    return TemplateResponse(request, "setup/audit_poll.html", build_checklist_context(viewer))


@require_organizer
def download_finding_items(request: HttpRequest, viewer: Viewer, pk: int, index: int) -> HttpResponse:
    """One item per line, which is the format of a correction's excluded items."""
    content = "".join(f"{item_id}\n" for item_id in get_finding_items(viewer, pk, index))
    headers = {"Content-Disposition": f'attachment; filename="audit-items-{index + 1}.txt"'}
    return HttpResponse(content, "text/plain; charset=utf-8", headers=headers)


def build_checklist_context(viewer: Viewer) -> dict[str, Any]:
    jobs = get_or_start_audits(viewer)
    steps = build_checklist(viewer.competition, jobs)
    findings = [finding for _, audit in jobs for finding in audit.result.get("findings", ())]
    return {
        "steps": steps,
        "done_count": sum(step.done for step in steps),
        "audits": jobs,
        "is_auditing": any(audit.is_unfinished for _, audit in jobs),
        "finding_count": sum(finding["severity"] != "note" for finding in findings),
    }


@require_organizer
def edit_details(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    competition = viewer.competition
    initial = {name: getattr(competition, name) for name in ("title", "summary", "slug")}
    form = bind_action_form(request, "save", forms.DetailsForm, initial=initial)
    if form.is_valid():
        with report_errors_on_form(form), transaction.atomic():
            changed = competitions.change_details(viewer, **{name: form.cleaned_data[name] for name in initial})
            if logo := form.cleaned_data["logo"]:
                competitions.set_logo(viewer, logo)
            return redirect_after_save(request, "setup_details", changed.slug)
    if is_form_action(request, "remove_logo"):
        competitions.set_logo(viewer, None)
        return redirect_after_save(request)
    if is_form_action(request, "delete"):
        with report_errors_as_messages(request):
            competitions.delete_competition(viewer)
            messages.success(request, f"{competition} is deleted.")
            return redirect("home")
    return TemplateResponse(request, "setup/details.html", {"form": form})


@require_organizer
def list_pages(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    page = paginate_rows(request, viewer.competition.pages.all())
    return TemplateResponse(request, "setup/pages.html", {"page": page})


@require_organizer
def edit_page(request: HttpRequest, viewer: Viewer, pk: int | None = None) -> HttpResponse:
    competition = viewer.competition
    edited_page = None if pk is None else get_object_or_404(competition.pages, pk=pk)
    for action, change in (("delete", competitions.delete_page), ("up", competitions.move_page_up)):
        if edited_page and is_form_action(request, action):
            change(viewer, edited_page)
            return redirect("setup_pages", competition.slug)
    default_title = "" if competition.pages.exists() else "Overview"
    initial = {"title": edited_page.title, "body": edited_page.body} if edited_page else {"title": default_title}
    form = bind_form(request, forms.PageForm, initial=initial)
    if form.is_valid():
        with report_errors_on_form(form):
            competitions.create_or_update_page(viewer, edited_page, **form.cleaned_data)
            return redirect_after_save(request, "setup_pages", competition.slug)
    context = {"form": form, "heading": edited_page or "New page", "edited_page": edited_page}
    return TemplateResponse(request, "setup/editor.html", context)


@require_organizer
def edit_terms(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    competition = viewer.competition
    form = bind_form(request, forms.TermsForm, initial={"body": competition.terms or DEFAULT_TERMS})
    if form.is_valid():
        with report_errors_on_form(form):
            competitions.change_details(viewer, terms=form.cleaned_data["body"])
            return redirect_after_save(request, "setup_pages", competition.slug)
    hint = "" if competition.terms else "You have no terms yet. Here are some to start from; they apply once you save."
    return TemplateResponse(request, "setup/editor.html", {"form": form, "heading": "Terms", "hint": hint})


@require_POST
@require_organizer
def preview_markdown(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    return TemplateResponse(request, "setup/preview.html", {"body": request.POST.get("body", "")})


@require_organizer
def edit_registration(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    competition = viewer.competition
    initial = {name: getattr(competition, name) for name in forms.RegistrationForm.base_fields}
    form = bind_action_form(request, "save", forms.RegistrationForm, initial=initial)
    questions = bind_action_form(request, "questions", forms.QuestionFormSet, questions=competition.questions)
    initial = {name: getattr(competition, name) for name in forms.AccessForm.base_fields}
    access_form = bind_action_form(request, "access", forms.AccessForm, initial=initial)
    initial = competition.upload_question or {}
    upload_form = bind_action_form(request, "upload_question", forms.UploadQuestionForm, initial=initial)
    for settings_form in (form, access_form, upload_form):
        if settings_form.is_valid():
            fields = settings_form.cleaned_data
            if settings_form is upload_form:
                fields = {"upload_question": fields if fields["text"] else None}
            with report_errors_on_form(settings_form):
                competitions.change_details(viewer, **fields)
                return redirect_after_save(request)
    if questions.is_valid():
        with report_errors_as_messages(request):
            competitions.set_questions(viewer, questions.get_questions(), questions.get_renames())
            return redirect_after_save(request)
    context = {"form": form, "questions": questions, "access_form": access_form, "upload_form": upload_form}
    return TemplateResponse(request, "setup/registration.html", context)


@require_organizer
def manage_organizers(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    users = viewer.competition.organizers.order_by("username")
    form = bind_action_form(request, "add", forms.OrganizerForm)
    if form.is_valid():
        with report_errors_on_form(form):
            competitions.add_organizer(viewer, form.cleaned_data["username"])
            return redirect_after_save(request)
    if is_form_action(request, "remove"):
        user = get_object_or_404(users, username=request.POST.get("username"))
        with report_errors_as_messages(request):
            competitions.remove_organizer(viewer, user)
            return redirect("home") if user == viewer.user else redirect_after_save(request)
    return TemplateResponse(request, "setup/organizers.html", {"form": form, "page": paginate_rows(request, users)})
