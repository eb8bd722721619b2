"""Forms for subtasks, phases and their files."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from django import forms

from competition.models import Phase, ResultVisibility, SelectionRule, Subtask, list_metrics
from competition.permissions.gold_visibility import get_effective_visibility, list_unpublished_phases_sharing_test_set
from competition.setup.forms.shared import EditForm, normalize_value
from competition.setup.forms.tasks import TaskForm
from competition.setup.services.jobs import store_upload
from competition.setup.services.phases import RULE_FIELDS
from competition.web.datetimes import ZonedDateTimeField
from scoring.task import Label, Task

LABELS_HELP = "One label a line, optionally followed by its symbol and name, with tabs between."
LimitField = partial(forms.IntegerField, required=False, min_value=0)


def set_choices(form: forms.Form, name: str, choices: Iterable[tuple[Any, str]]) -> None:
    """Set the choices of the field `name`, or remove the field if there are none."""
    if choices := list(choices):
        form.fields[name].choices = choices  # type: ignore[attr-defined]
    else:
        del form.fields[name]


def list_metric_choices(task: Task) -> list[tuple[str, str]]:
    return [(metric.key, metric.title) for metric in list_metrics(asdict(task))]


def format_label_list(labels: Iterable[Label]) -> str:
    return "\n".join("\t".join((label.id, label.symbol, label.name)).rstrip("\t") for label in labels)


class FileForm(forms.Form):
    file = forms.FileField(error_messages={"empty": "The file is empty.", "required": "Choose a file."})


class ReparseForm(TaskForm):
    labels = forms.FileField(label="Labels file", required=False, help_text=LABELS_HELP)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.add_task_fields(self.initial)

    def clean(self) -> None:
        super().clean()
        self.cleaned_data["item_scorer"] = self.item_scorer and asdict(self.item_scorer)


class NewSubtaskForm(forms.Form):
    title = forms.CharField(label="Subtask title", max_length=256, help_text="Such as English, or Main task.")
    primary = forms.ChoiceField(label="Rank teams by")
    phases = forms.MultipleChoiceField(label="This gold is for", widget=forms.CheckboxSelectMultiple)
    results = forms.ChoiceField(choices=ResultVisibility, initial=ResultVisibility.PUBLIC, widget=forms.RadioSelect)

    def __init__(self, *args: Any, task: Task | None, schedule: dict[str, Phase], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        set_choices(self, "primary", list_metric_choices(task) if task else ())
        titles = {slug: f"{phase.title} ({get_effective_visibility(phase).label})" for slug, phase in schedule.items()}
        set_choices(self, "phases", titles.items())
        if schedule:
            del self.fields["results"]
        if len(schedule) == 1:
            self.initial["phases"] = list(schedule)


class JudgedSubtaskForm(NewSubtaskForm):
    prefix, field_order = "judged", ["title", "criterion"]
    criterion = forms.CharField(
        label="Judges give a score for", max_length=100, help_text="Such as Fluency. You can add more columns later."
    )
    phases = forms.MultipleChoiceField(label="Collect files in", widget=forms.CheckboxSelectMultiple)


class UseGoldForm(forms.Form):
    related_slugs = forms.MultipleChoiceField(
        label="Also use it in",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="They have the gold that this one replaces.",
    )
    note = forms.CharField(max_length=1000, help_text="The phase is published. Everyone will see this reason.")

    def __init__(self, *args: Any, phase: Phase, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Selected by default, since those phases would otherwise keep the outdated gold.
        related_phases = list_unpublished_phases_sharing_test_set(phase)
        set_choices(self, "related_slugs", ((related.slug, related.title) for related in related_phases))
        self.initial["related_slugs"] = [related.slug for related in related_phases]
        if not phase.published_at:
            del self.fields["note"]


class SubtaskForm(EditForm):
    title = forms.CharField(max_length=256)
    language = forms.CharField(max_length=35, required=False, help_text="A code, such as en.")
    file = forms.CharField(
        label="File name in a zip",
        max_length=255,
        required=False,
        help_text="Such as english.txt. With these, one zip can enter several subtasks.",
    )


class ScoringForm(TaskForm, EditForm):
    primary = forms.CharField(label="Rank teams by", widget=forms.Select)  # the service validates it
    label_list = forms.CharField(
        label="Labels",
        required=False,
        widget=forms.Textarea({"rows": 6, "class": "mono", "wrap": "off"}),
        help_text=f"{LABELS_HELP} The list is public.",
    )
    labels_file = forms.FileField(label="Or a labels file", required=False)
    average_over = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked, macro averages use all that occur in the gold.",
    )
    note = forms.CharField(
        max_length=1000, required=False, help_text="Published phases stay as they are, unless you give a public reason."
    )

    def __init__(self, *args: Any, subtask: Subtask, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.current_task = task = subtask.task
        displayed = {"primary": subtask.primary, "label_list": format_label_list(task.labels)}
        self.stored = {"metrics": [], "options": {}} | subtask.task_fields | displayed
        self.initial = {**self.stored, **self.initial}
        self.add_task_fields(self.initial)
        self.fields["primary"].widget.choices = list_metric_choices(task)
        set_choices(self, "average_over", ((label.id, f"{label.id} {label.symbol}") for label in task.labels))
        if not subtask.phases.exclude(published_at=None).exists():
            del self.fields["note"]

    def build_change_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments for `change_scoring`."""
        data = self.cleaned_data
        options = {name: data[name] for name in (*TaskForm.base_fields, "options") if name != "scorer_file"}
        options["item_scorer"] = self.item_scorer
        options["value_columns"] = tuple(options["value_columns"])
        label_list = data["label_list"].replace("\r\n", "\n")
        return {
            "task": replace(self.current_task, average_over=tuple(data.get("average_over", ())), **options),
            "primary": data["primary"],
            "label_list": None if label_list == format_label_list(self.current_task.labels) else label_list,
            "labels_file": store_upload(data["labels_file"]) if data["labels_file"] else None,
            "note": data.get("note", ""),
        }


class TrainingForm(forms.Form):
    text = forms.FileField(label="Training text", help_text="One item a line.")
    labels = forms.FileField(label="Training labels", help_text="In the form of a gold file.")


class RulesForm(EditForm):
    title = forms.CharField(max_length=256)
    opens = ZonedDateTimeField()
    closes = ZonedDateTimeField(required=False, help_text="Without a day, there is no deadline.")
    results = forms.ChoiceField(choices=ResultVisibility, initial=ResultVisibility.PUBLIC, widget=forms.RadioSelect)
    counts = forms.ChoiceField(
        label="Which run counts", choices=SelectionRule, initial=SelectionRule.BEST, widget=forms.RadioSelect
    )
    total_limit = LimitField(label="Uploads in all", help_text="Empty is no limit.")
    daily_limit = LimitField(label="Uploads a day", help_text="Resets at 00:00 UTC.")
    carry = forms.BooleanField(label="When it opens, score each team's entry from the phase before", required=False)
    subtasks = forms.TypedMultipleChoiceField(label="Apply to", coerce=int, widget=forms.CheckboxSelectMultiple)

    def __init__(self, *args: Any, subtasks: list[Subtask], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.candidates = subtasks
        set_choices(self, "subtasks", ((subtask.pk, subtask.title) for subtask in subtasks if len(subtasks) > 1))

    def get_selected_subtasks(self) -> list[Subtask]:
        return [subtask for subtask in self.candidates if subtask.pk in self.cleaned_data.get("subtasks", [subtask.pk])]

    def get_rules(self) -> dict[str, Any]:
        """The form has no seconds field, so a time whose minute is unchanged keeps its stored seconds."""
        pairs = ((name, self.initial.get(name), self.cleaned_data[name]) for name in RULE_FIELDS)
        return {name: old if normalize_value(old) == normalize_value(new) else new for name, old, new in pairs}
