from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from competition.permissions.viewer import Viewer
from competition.rosters.services import start_roster_import
from competition.setup.views.shared import build_polling_response, get_polled_job, redirect_with_job
from competition.web.pages import bind_form, get_site_url, report_errors_on_form, require_organizer

REPORT_MESSAGE = "Students: {students:,}. New links: {new:,}. Without an e-mail address: {without_address:,}."


class RosterForm(forms.Form):
    file = forms.FileField(label="Roster", help_text="CSV or Excel, with a header row.")
    send_email = forms.BooleanField(label="E-mail each student their link", required=False)


@require_organizer
def import_roster(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if job := get_polled_job(request, "setup.import_roster"):
        if response := build_polling_response(request, job, "rosters/waiting.html"):
            return response
        if not job.detail:
            messages.success(request, REPORT_MESSAGE.format(**job.result["report"]))
            return redirect("invitations", viewer.competition.slug)
        messages.error(request, job.detail)
    form = bind_form(request, RosterForm)
    if not settings.EMAIL_URL:
        del form.fields["send_email"]
    if form.is_valid():
        with report_errors_on_form(form):
            file, send_email = form.cleaned_data["file"], form.cleaned_data.get("send_email", False)
            job = start_roster_import(viewer, file, send_email=send_email, site_url=get_site_url(request))
            return redirect_with_job(job, request.path)
    return TemplateResponse(request, "rosters/import.html", {"form": form})
