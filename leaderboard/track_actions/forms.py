"""One form for each action on a track. `run_action` previews or applies it."""

from typing import Any, ClassVar

from django import forms
from django.db.models import Min

from baselines.text import BASELINES
from competition.models import MissingRule, Status
from competition.setup.forms.subtasks import RulesForm
from competition.setup.services.phases import get_phase_rules
from leaderboard.decisions.forms import ExtensionForm, RulingForm
from leaderboard.track_actions import services
from leaderboard.track_actions.services import Outcome, TrackAction


class ActionForm(forms.Form):
    heading: ClassVar[str]
    hint: ClassVar[str] = ""
    button: ClassVar[str] = "Preview"

    def __init__(self, *args: Any, action: TrackAction, **kwargs: Any) -> None:
        self.action = action
        super().__init__(*args, **kwargs | self.get_options())
        self.fields["languages"] = forms.CharField(
            label="Only these languages", required=False, help_text="Codes, separated by commas. Empty is all of them."
        )

    def get_options(self) -> dict[str, Any]:
        return {}

    def run_action(self) -> Outcome:
        self.action.select_languages(self.cleaned_data.pop("languages", "").replace(",", " ").split())
        return self.call_service()

    def call_service(self) -> Outcome:
        raise NotImplementedError


class TrackRulesForm(ActionForm, RulesForm):
    heading = "Dates and limits"
    hint = "The form shows the rules that most languages have. Only the fields that you change are applied."

    def get_options(self) -> dict[str, Any]:
        rules = list(map(get_phase_rules, self.action.phases))
        return {"subtasks": [], "initial": max(rules, key=rules.count)}

    def call_service(self) -> Outcome:
        changes = {name: value for name, value in self.get_rules().items() if value != self.initial[name]}
        return services.change_rules(self.action, changes)


class TrackExtensionForm(ActionForm, ExtensionForm):
    heading = "Extension"
    hint = "It replaces the team's present one in each language. To end one, set 0 attempts and no deadline."

    def call_service(self) -> Outcome:
        return services.grant_extension(self.action, **self.cleaned_data)


class TrackRulingForm(ActionForm, RulingForm):
    heading = "Ruling"
    hint = "Unrank, disqualify or reinstate a team. A published board gets a new version, with the reason as its note."

    def call_service(self) -> Outcome:
        return services.set_standing(self.action, **self.cleaned_data)


class TrackBaselinesForm(ActionForm):
    heading = "Baselines"
    hint = "Upload a zip on the Submit page and choose it here, or train a baseline on each language's training data."
    submission = forms.TypedChoiceField(label="An organizer's zip", coerce=int, required=False, empty_value=None)
    name = forms.ChoiceField(
        label="Or a baseline to train", required=False, choices=[("", "None"), *((name, name) for name in BASELINES)]
    )
    note = forms.CharField(max_length=300, required=False, help_text="Needed once the phase is published.")

    def __init__(self, *args: Any, action: TrackAction, **kwargs: Any) -> None:
        super().__init__(*args, action=action, **kwargs)
        batches = action.viewer.competition.upload_batches.filter(
            team=None, submissions__phase__in=action.phases, submissions__status=Status.SCORED
        )
        rows = batches.annotate(run=Min("submissions")).order_by("-pk").values_list("run", "name", "received_at")
        choices = [(run, f"{name}, {received_at:%d %B %Y, %H:%M} UTC") for run, name, received_at in rows]
        self.fields["submission"].choices = [("", "None"), *choices]  # type: ignore[attr-defined]

    def call_service(self) -> Outcome:
        return services.add_baselines(self.action, **self.cleaned_data)


class TrackDownloadsForm(ActionForm):
    heading = "Downloads"
    hint = "Each file goes to the language whose code is in its path, as in train/deu.csv. Any other file goes to all."
    file = forms.FileField(label="A zip of files, or one file")

    def call_service(self) -> Outcome:
        return services.add_downloads(self.action, [self.cleaned_data["file"]])


class TrackCorrectionForm(ActionForm):
    heading = "Gold and corrections"
    hint = (
        "Each gold goes to the language whose code is in its path. You see the new ranks before anything "
        "changes, except in a language to which no team has uploaded."
    )
    button = "Rescore and preview"
    file = forms.FileField(label="A zip of golds, or one gold", required=False)
    primary = forms.ChoiceField(label="Rank teams by", required=False)
    note = forms.CharField(max_length=1000, required=False, help_text="Needed once the phase is published.")

    def __init__(self, *args: Any, action: TrackAction, **kwargs: Any) -> None:
        super().__init__(*args, action=action, **kwargs)
        scoring = next((phase.scoring for phase in action.phases if phase.scoring), None)
        choices = [(metric.key, metric.title) for metric in scoring.metrics] if scoring else []
        self.fields["primary"].choices = [("", "As now"), *choices]  # type: ignore[attr-defined]

    def call_service(self) -> Outcome:
        file = self.cleaned_data.pop("file")
        return services.propose_corrections(self.action, [file] if file else [], **self.cleaned_data)


class TrackDetailsForm(ActionForm):
    heading = "Names"
    hint = "These apply to all phases of the track."
    title = forms.CharField(label="Track title", max_length=200)
    missing = forms.ChoiceField(label="Skipped languages", choices=MissingRule)
    language_names = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text="Where the standard name is wrong or missing: a code and a name on each line, as in chn Chinese.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        del self.fields["languages"]

    def get_options(self) -> dict[str, Any]:
        track = self.action.track
        names = "\n".join(f"{code} {name}" for code, name in track.language_names.items())
        return {"initial": {"title": track.title, "missing": track.missing, "language_names": names}}

    def clean_language_names(self) -> dict[str, str]:
        codes = set(self.action.track.subtasks.values_list("language", flat=True))
        rows = [line.split(maxsplit=1) for line in self.cleaned_data["language_names"].splitlines() if line.strip()]
        for row in rows:
            if len(row) < 2 or row[0] not in codes or len(row[1]) > 50:
                raise forms.ValidationError(
                    f"{' '.join(row)}: Write a code of this track, and a name of up to 50 characters."
                )
        return {code: name.strip() for code, name in rows}

    def call_service(self) -> Outcome:
        return services.change_track(self.action, **self.cleaned_data)


ACTION_FORMS: dict[str, type[ActionForm]] = {
    "rules": TrackRulesForm,
    "downloads": TrackDownloadsForm,
    "extension": TrackExtensionForm,
    "ruling": TrackRulingForm,
    "baselines": TrackBaselinesForm,
    "correction": TrackCorrectionForm,
    "names": TrackDetailsForm,
}
