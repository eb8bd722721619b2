"""Form fields for a task's type, columns, metrics and options. They are generated from the task types."""

from collections.abc import Collection, Mapping
from dataclasses import Field, asdict, fields
from typing import Any, Literal, get_args, get_origin

from django import forms
from django.core.files import File
from django.utils.text import capfirst

from competition.models import SandboxedItemScorer, deserialize_item_scorer, list_metrics
from scoring.errors import UserError
from scoring.task import ITEM_SCORER_TYPE, TASK_TYPES, ItemScorer, Task, split_names
from scoring.task_types import create_task_type, get_task_type

OPTION_PREFIX = "option_"


class NameListField(forms.CharField):
    """Comma-separated text, whose value is a list as in the stored JSON."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        return list(split_names(super().clean(value)))


def build_option_field(option: Field[Any]) -> forms.Field:
    """The type converts and validates the text. A flag is a select, so that an omitted field is not read as false."""
    choices: list[tuple[Any, str]] = [("False", "No"), ("True", "Yes")] if option.type is bool else []
    if get_origin(option.type) is Literal:
        choices = [(value, value or "Automatic") for value in get_args(option.type)]
    return forms.CharField(
        label=option.metadata.get("title") or capfirst(option.name.replace("_", " ")),
        help_text=option.metadata.get("description", ""),
        initial=option.default,
        required=False,
        max_length=100,
        widget=forms.Select(choices=choices) if choices else None,
    )


def build_option_fields(type_keys: Collection[str] = TASK_TYPES) -> dict[str, forms.Field]:
    options = (option for key in type_keys for option in fields(get_task_type(key).options_model))
    return {OPTION_PREFIX + option.name: build_option_field(option) for option in options}


def describe_task_type(key: str, scorer: ItemScorer | None) -> dict[str, Any]:
    task_type = get_task_type(key)
    defaults = scorer.scores if scorer and key == ITEM_SCORER_TYPE else task_type.metrics
    return {
        "titles": {metric.key: metric.title for metric in (*defaults, *task_type.optional_metrics)},
        "defaults": [metric.key for metric in defaults],
        "hint": task_type.metric_hint,
        "options": list(build_option_fields([key])),
        "hasLabels": task_type.has_labels,
    }


def parse_scorer_upload(upload: File[Any] | None) -> SandboxedItemScorer | None:
    try:
        return SandboxedItemScorer.read_upload(upload) if upload else None
    except UserError as error:
        raise forms.ValidationError(str(error)) from error


class MetricsForm(forms.Form):
    """Rendered by setup/metric_fields.html, whose script displays the fields of the selected type."""

    metrics = NameListField(max_length=2000, required=False, help_text="Keys in board order, with commas between.")

    def add_task_fields(self, task_fields: Mapping[str, Any], type_keys: Collection[str] = TASK_TYPES) -> None:
        """Add the option fields of `type_keys`. Their initial values, and the metrics', are from `task_fields`."""
        self.type_keys, self.current_options = type_keys, task_fields.get("options", {})
        self.item_scorer = deserialize_item_scorer(task_fields)
        self.fields |= build_option_fields(type_keys)
        self.initial = {**self.initial, "metrics": task_fields.get("metrics", [])}
        self.initial |= {OPTION_PREFIX + name: value for name, value in self.current_options.items()}

    @property
    def task_types(self) -> dict[str, dict[str, Any]]:
        return {key: describe_task_type(key, self.item_scorer) for key in self.type_keys}

    @property
    def option_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.fields if name.startswith(OPTION_PREFIX)]

    def clean_scoring(self, type_key: str) -> None:
        """Validate the metrics, and replace the option fields by `options`. An omitted field keeps its value."""
        data, task_type = self.cleaned_data, get_task_type(type_key)
        texts = {field.name: data.pop(field.name, "") for field in self.option_fields}
        defaults = asdict(task_type.options_model())
        options = {name: value for name, value in self.current_options.items() if name in defaults}
        posted_names = [name for name in defaults if OPTION_PREFIX + name in self.data]
        options |= {name: texts[OPTION_PREFIX + name] or defaults[name] for name in posted_names}
        try:
            data["options"] = task_type.normalize_options(options)
            scorer = self.item_scorer and asdict(self.item_scorer)
            list_metrics({"type": type_key, "metrics": data.get("metrics", ()), "item_scorer": scorer})
        except UserError as error:
            raise forms.ValidationError(str(error)) from error


class TaskForm(MetricsForm):
    type = forms.ChoiceField(choices={key: get_task_type(key).title for key in TASK_TYPES})
    id_column = forms.CharField(max_length=100, required=False, help_text="A name, a number from 1, or “none”.")
    value_column = forms.CharField(
        max_length=100, required=False, help_text="A name, a number from 1, or -1 for the last."
    )
    value_columns = NameListField(
        label="Or value columns",
        max_length=2000,
        required=False,
        help_text="Several targets, with commas between. A regression defaults to every numeric column.",
    )
    slice_columns = NameListField(
        max_length=500, required=False, help_text="Such as language. Each value of these columns gets a leaderboard."
    )

    scorer_file = forms.FileField(
        label="Item scorer",
        required=False,
        help_text="For a metric of your own: a Python file that defines score_item. It replaces the type and metrics.",
    )

    def add_task_fields(self, task_fields: Mapping[str, Any], type_keys: Collection[str] = TASK_TYPES) -> None:
        """The type of an item scorer is selectable only while the task has one."""
        super().add_task_fields(task_fields, type_keys)
        if self.item_scorer:
            self.type_keys = [*type_keys, ITEM_SCORER_TYPE]
            self.fields["type"].choices += [(ITEM_SCORER_TYPE, f"Item scorer: {self.item_scorer.name}")]  # type: ignore[attr-defined]

    def clean_scorer_file(self) -> SandboxedItemScorer | None:
        return parse_scorer_upload(self.cleaned_data["scorer_file"])

    def clean_value_columns(self) -> list[str]:
        data = self.cleaned_data
        names: list[str] = data["value_columns"]
        try:
            if "type" in data:
                task = Task(data["type"], value_column=data.get("value_column", ""), value_columns=tuple(names))
                create_task_type(task)
        except UserError as error:
            raise forms.ValidationError(str(error)) from error
        return names

    def clean_slice_columns(self) -> list[str]:
        columns = {
            name: self.cleaned_data[name] for name in self.cleaned_data if name.endswith(("_column", "_columns"))
        }
        try:
            return list(Task(**columns).slice_columns)
        except UserError as error:
            raise forms.ValidationError(str(error)) from error

    def clean(self) -> None:
        if scorer := self.cleaned_data.pop("scorer_file", None):
            self.item_scorer = scorer
            self.cleaned_data |= {"type": ITEM_SCORER_TYPE, "metrics": [], "value_columns": []}
        elif self.cleaned_data.get("type") != ITEM_SCORER_TYPE and "type" in self.cleaned_data:
            self.item_scorer = None
        if "type" in self.cleaned_data:
            self.clean_scoring(self.cleaned_data["type"])
        super().clean()
