from functools import cached_property
from typing import Any

from django import forms
from django.conf import settings
from pydantic import ValidationError

from competition.models import Phase
from competition.submissions.services import SystemDescription
from scoring.readers.archives import list_file_names

SYSTEM_ERRORS = {
    "system": "A system's name is one line of up to 80 characters.",
    "description": "A description has up to 5,000 characters.",
    "links": "Give up to five links, separated by spaces. Each starts with https:// or http://.",
}


class SystemForm(forms.Form):
    """Validated by `SystemDescription`, which the API also uses."""

    system = forms.CharField(label="System name", required=False, widget=forms.TextInput({"maxlength": 80}))
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 3, "maxlength": 5000}))
    links = forms.CharField(
        label="Links to its paper or code", required=False, widget=forms.TextInput({"placeholder": "https://"})
    )

    def clean(self) -> None:
        try:
            self.system_description = SystemDescription(**self.cleaned_data)
        except ValidationError as error:
            for name in {str(detail["loc"][0]) for detail in error.errors()}:
                self.add_error(name, SYSTEM_ERRORS[name])


class UploadForm(forms.Form):
    phase = forms.TypedChoiceField(coerce=int, error_messages={"invalid_choice": "That phase is not open now."})
    file = forms.FileField(error_messages={"empty": "The file is empty.", "required": "Choose a file to upload."})
    language = forms.CharField(required=False)
    division = forms.CharField(required=False)
    confirmed = forms.TypedMultipleChoiceField(coerce=int, required=False)
    allow_duplicate = forms.BooleanField(required=False)
    idempotency_key = forms.CharField(required=False)

    def __init__(self, *args: Any, phases: list[Phase], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.phases = {phase.pk: phase for phase in phases}
        for name in ("phase", "confirmed"):
            self.fields[name].choices = [(pk, pk) for pk in self.phases]  # type: ignore[attr-defined]

    def clean(self) -> None:
        """A track's radio button carries one of its phases, and `language` selects the phase of a single language."""
        selected, language = self.phases.get(self.cleaned_data.get("phase", 0)), self.cleaned_data.get("language", "")
        if not (selected and selected.subtask.track and language):
            self.cleaned_data["language"] = ""
            return
        for phase in self.phases.values():
            names = phase.subtask.language.casefold(), phase.subtask.language_name.casefold()
            if (phase.subtask.track, phase.slug) == (
                selected.subtask.track,
                selected.slug,
            ) and language.casefold() in names:
                self.cleaned_data["phase"] = phase.pk
                return
        self.add_error("language", f"{selected.subtask.track} has no language {language}.")

    @property
    def selected_phase(self) -> Phase:
        return self.phases[self.cleaned_data["phase"]]

    @cached_property
    def file_names(self) -> set[str]:
        if self.selected_phase.code_id:  # a program is not routed, and may be too large for the memory
            return set()
        file = self.cleaned_data["file"]
        file.seek(0)
        return list_file_names(file.name, file.read(), settings.FILE_LIMITS)

    def list_unmatched_names(self, targets: list[Phase]) -> list[str]:
        return sorted(self.file_names - {phase.subtask.file.casefold() for phase in targets})

    def get_target_phases(self) -> list[Phase]:
        """Return the phases whose subtask's file name matches the upload or a zip member, else the selected phase."""
        if self.cleaned_data["language"]:
            return [self.selected_phase]
        if confirmed := self.cleaned_data["confirmed"]:
            return [phase for pk, phase in self.phases.items() if pk in confirmed]
        selected, names = self.selected_phase, self.file_names
        if selected.code_id and (track := selected.subtask.track):  # one program runs on every language
            track_phases = (phase for phase in self.phases.values() if phase.subtask.track == track and phase.code_id)
            return [phase for phase in track_phases if phase.slug == selected.slug]
        sibling_phases = [
            phase for phase in self.phases.values() if phase.slug == selected.slug and not phase.subtask.track_id
        ]
        return [phase for phase in sibling_phases if phase.subtask.file.casefold() in names] or [selected]

    def is_confirmation_required(self, targets: list[Phase]) -> bool:
        return not self.cleaned_data["confirmed"] and [phase.pk for phase in targets] != [self.cleaned_data["phase"]]
