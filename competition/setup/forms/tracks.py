"""The form that confirms the tracks and languages that were found in a set of gold files."""

from typing import Any

from django import forms
from django.forms import BoundField

from competition.core.languages import get_language_name
from competition.models import MissingRule
from scoring.task import TASK_TYPES
from scoring.task_types import get_task_type

TRACK_KEYS = ("title", "type", "file", "missing")


class DetectedTracksForm(forms.Form):
    title = forms.CharField(label="Competition title", max_length=256)

    def __init__(self, *args: Any, tracks: list[dict[str, Any]], **kwargs: Any) -> None:
        """`tracks` are entries of `tracks` in tallyboard.yaml."""
        super().__init__(*args, **kwargs)
        self.tracks = tracks
        self.codes = sorted({code for track in tracks for code in track["languages"]})
        types = [(key, get_task_type(key).title.partition(": ")[0]) for key in TASK_TYPES]
        for track in tracks:
            fields = {
                "include": forms.BooleanField(label="Include this track", required=False, initial=True),
                "title": forms.CharField(label="Track title", max_length=200),
                "type": forms.ChoiceField(label="Task type", choices=types),
                "file": forms.CharField(label="Path in a team's zip", max_length=200),
                "missing": forms.ChoiceField(
                    label="Skipped languages", choices=MissingRule, initial=MissingRule.UNRANKED
                ),
            }
            for key, field in fields.items():
                field.initial = track.get(key, field.initial)
                self.fields[f"track.{track['slug']}.{key}"] = field
        for code in self.codes:
            name = get_language_name(code)
            self.fields[f"language.{code}"] = forms.CharField(
                label=code, max_length=50, required=False, initial="" if name == code else name
            )

    @property
    def track_sections(self) -> list[tuple[dict[str, Any], list[BoundField]]]:
        return [
            (track, [self[f"track.{track['slug']}.{key}"] for key in (*TRACK_KEYS, "include")]) for track in self.tracks
        ]

    @property
    def language_fields(self) -> list[BoundField]:
        return [self[f"language.{code}"] for code in self.codes]

    def clean(self) -> None:
        if not any(self.cleaned_data.get(f"track.{track['slug']}.include") for track in self.tracks):
            raise forms.ValidationError("Include at least one track.")

    def get_tracks(self) -> list[dict[str, Any]]:
        data = self.cleaned_data
        names = {
            code: name for code in self.codes if (name := data[f"language.{code}"]) not in ("", get_language_name(code))
        }
        return [
            track
            | {key: data[f"track.{track['slug']}.{key}"] for key in TRACK_KEYS}
            | {"language_names": {code: name for code, name in names.items() if code in track["languages"]}}
            for track in self.tracks
            if data[f"track.{track['slug']}.include"]
        ]
