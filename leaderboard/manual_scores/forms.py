from typing import Any

from django import forms

from competition.core.text import build_unique_slug
from competition.models import Phase
from competition.schema import ManualColumn, ManualScoring
from leaderboard.manual_scores.parsing import parse_score
from leaderboard.manual_scores.services import JudgedRun, ManualScores


class NoteForm(forms.Form):
    note = forms.CharField(label="Reason", max_length=1000, help_text="It is shown with the new published version.")

    def __init__(self, *args: Any, phase: Phase, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.phase = phase
        if not phase.published_at:
            del self.fields["note"]

    def get_note(self) -> str:
        return str(self.cleaned_data.get("note", ""))


class ColumnsForm(NoteForm):
    """Adds a column, removes those that are ticked, and chooses the ranking column."""

    field_order = ["title", "lower_is_better", "primary", "removed"]
    title = forms.CharField(label="New column", max_length=100, required=False, help_text="Such as Fluency.")
    lower_is_better = forms.BooleanField(label="A lower score in it is better", required=False)
    primary = forms.ChoiceField(label="Rank teams by", required=False)
    removed = forms.MultipleChoiceField(
        label="Remove, with their scores", required=False, widget=forms.CheckboxSelectMultiple
    )
    NEW_COLUMN = "*"  # no key has this character

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        columns = [(metric.key, metric.title) for metric in self.phase.manual_metrics]
        scoring = self.phase.scoring
        automatic = [("", scoring.metrics[0].title)] if scoring and not scoring.is_collection else []
        self.fields["primary"].choices = [*automatic, *columns, (self.NEW_COLUMN, "The new column")]  # type: ignore[attr-defined]
        self.fields["removed"].choices = columns  # type: ignore[attr-defined]
        self.initial["primary"] = self.phase.manual_primary
        if not columns:
            del self.fields["removed"]

    def get_manual_scoring(self) -> ManualScoring:
        data, primary = self.cleaned_data, self.cleaned_data["primary"]
        columns = [
            ManualColumn(**fields)
            for fields in self.phase.manual_columns
            if fields["key"] not in data.get("removed", ())
        ]
        if data["title"]:
            key = build_unique_slug(data["title"], "score", [metric.key for metric in self.phase.board_metrics])
            columns.append(ManualColumn(key=key, title=data["title"], lower_is_better=data["lower_is_better"]))
            primary = key if primary == self.NEW_COLUMN else primary
        return ManualScoring(columns=columns, primary=primary if primary in {column.key for column in columns} else "")


class SheetForm(NoteForm):
    field_order = ["file"]
    file = forms.FileField(
        label="Score sheet", help_text="The zip's scores.csv, filled in, as CSV or xlsx. An empty cell changes nothing."
    )


class ScoreField(forms.CharField):
    widget = forms.TextInput({"inputmode": "decimal", "size": 6, "autocomplete": "off"})

    def to_python(self, value: Any) -> Any:
        try:
            return parse_score(str("" if value is None else value))
        except ValueError as error:
            raise forms.ValidationError("Enter a plain number, such as 4.5.") from error


class ScoresForm(NoteForm):
    """Saves only the cells that differ from what the page showed, so that judges can work at the same time."""

    def __init__(self, *args: Any, runs: list[JudgedRun], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.runs, self.metrics = runs, self.phase.manual_metrics
        for run in runs:
            for metric in self.metrics:
                field = ScoreField(required=False, initial=run.scores.get(metric.key), show_hidden_initial=True)
                field.widget.attrs["aria-label"] = f"{metric.title} of {run.name}"
                self.fields[f"{run.code}:{metric.key}"] = field

    def list_rows(self) -> list[tuple[JudgedRun, list[forms.BoundField]]]:
        return [(run, [self[f"{run.code}:{metric.key}"] for metric in self.metrics]) for run in self.runs]

    def get_scores(self) -> ManualScores:
        scores: dict[str, dict[str, float | None]] = {}
        for name in (name for name in self.changed_data if name != "note"):
            code, _, key = name.partition(":")
            scores.setdefault(code, {})[key] = self.cleaned_data[name]
        return scores
