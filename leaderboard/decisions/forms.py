from django import forms

from competition.models import RankingStatus
from competition.web.datetimes import ZonedDateTimeField


def build_team_field() -> forms.CharField:
    """The page includes partials/team_names.html, which provides the suggestions."""
    widget = forms.TextInput({"list": "team-names", "autocomplete": "off", "placeholder": "Type a part of the name"})
    return forms.CharField(max_length=60, widget=widget)


class ExtensionForm(forms.Form):
    prefix = "extension"
    team = build_team_field()
    extra_attempts = forms.IntegerField(min_value=0, max_value=1000, initial=0)
    deadline = ZonedDateTimeField(label="Later deadline", required=False)
    reason = forms.CharField(label="Reason for the extension", max_length=300)


class RulingForm(forms.Form):
    prefix = "ruling"
    team = build_team_field()
    standing = forms.ChoiceField(choices=RankingStatus.choices, initial=RankingStatus.UNRANKED)
    reason = forms.CharField(label="Reason for the ruling", max_length=300, help_text="The team and the board show it.")
