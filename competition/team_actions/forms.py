from typing import Any

from django import forms

from competition.models import Team, list_phases
from competition.team_actions.services import MAX_REASON_LENGTH


class MergeForm(forms.Form):
    target = forms.ModelChoiceField(Team.objects.none(), label="Merge into", empty_label="")
    reason = forms.CharField(max_length=MAX_REASON_LENGTH, help_text="For the audit log.")

    def __init__(self, *args: Any, team: Team, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        other_teams = team.competition.teams.exclude(pk=team.pk).order_by("folded_name")
        self.fields["target"].queryset = other_teams  # type: ignore[attr-defined]


class TeamUploadForm(forms.Form):
    field_order = ("phase", "file", "division")

    file = forms.FileField(error_messages={"empty": "The file is empty."})
    reason = forms.CharField(
        max_length=MAX_REASON_LENGTH, help_text="The team reads it, and it goes into the audit log."
    )

    def __init__(self, *args: Any, team: Team, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        phases = list_phases(team.competition).filter(scoring__isnull=False, published_at=None)
        self.fields["phase"] = forms.ModelChoiceField(phases, label="Subtask and phase", empty_label="")
        if question := team.competition.upload_question:
            choices = [(choice, choice) for choice in ("", *question["choices"])]
            self.fields["division"] = forms.ChoiceField(label=question["text"], choices=choices)
        self.order_fields(self.field_order)
