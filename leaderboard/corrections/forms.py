from dataclasses import asdict, replace
from typing import Any

from django import forms

from competition.models import ScoringVersion, StoredFile, list_metrics, parse_item_ids
from competition.setup.forms.tasks import OPTION_PREFIX, MetricsForm, parse_scorer_upload


class ItemListWidget(forms.Textarea):
    def value_from_datadict(self, data: Any, files: Any, name: str) -> str:
        """An API client may repeat the field, or send it as a file."""
        uploaded = [file.read().decode("utf-8-sig", "replace") for file in files.getlist(name)]
        for file in files.getlist(name):
            file.seek(0)  # a form reads a widget's value more than once
        return "\n".join([*data.getlist(name), *uploaded])


class CorrectionForm(MetricsForm):
    """Shared by the page and the API. Omitted fields keep their current values."""

    gold = forms.FileField(
        label="Corrected gold",
        required=False,
        help_text="When you switch to it, it is also proposed to unpublished phases that have the same gold.",
    )
    excluded_items = forms.CharField(
        required=False,
        help_text="One id or, for a gold without ids, one row number from 1, a line. No score counts these items. "
        "They stay in the gold and in teams' files.",
        widget=ItemListWidget({"rows": 3}),
    )
    scorer = forms.FileField(
        label="Corrected scorer",
        required=False,
        help_text="An item scorer's Python file, or a zip of a program's files. A program's command stays the same.",
    )
    primary = forms.CharField(label="Primary metric", required=False, widget=forms.Select)
    private_share = forms.FloatField(
        label="Private share of the items",
        required=False,
        min_value=0,
        max_value=0.99,
        help_text="Such as 0.7, drawn with a secret seed. The final ranking uses these alone. 0 is no split.",
        widget=forms.NumberInput({"step": "any"}),
    )
    private_file = forms.FileField(
        label="Or a list of the private items", required=False, help_text="One id, or one row number from 1, a line."
    )
    note = forms.CharField(required=False, max_length=1000, help_text="Why. After publishing, everyone sees it.")

    def __init__(self, *args: Any, scoring: ScoringVersion, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.scoring, self.program = scoring, scoring.program
        for name in ("private_share", "private_file", "excluded_items", "metrics") if self.program else ():
            del self.fields[name]
        if not (self.program or scoring.task.item_scorer):
            del self.fields["scorer"]
        self.initial = {
            "primary": scoring.primary,
            "private_share": scoring.private_share,
            "excluded_items": "\n".join(scoring.excluded_items),
        }
        self.add_task_fields(scoring.task_fields, [] if self.program else [scoring.task.type])
        self.fields["primary"].widget.choices = [(metric.key, metric.title) for metric in scoring.metrics]

    @property
    def has_excluded_items(self) -> bool:
        return "excluded_items" in self.data or "excluded_items" in self.files

    def clean_scorer(self) -> Any:
        upload = self.cleaned_data["scorer"]
        return upload if self.program else parse_scorer_upload(upload)

    def clean(self) -> None:
        if self.program and self.has_excluded_items:
            raise forms.ValidationError("A custom scorer reads its gold whole, so it takes no excluded_items.")
        names = (name for name in self.data if name == "metrics" or name.startswith(OPTION_PREFIX))
        if unknown := [name for name in names if name not in self.fields]:
            raise forms.ValidationError(f"The scorer of this phase takes no {unknown[0]}.")
        if not self.program:
            self.clean_scoring(self.scoring.task.type)

    def build_task_changes(self) -> dict[str, Any]:
        """Changed metrics and options. If the primary metric is no longer selected, the first becomes primary."""
        task, values = self.scoring.task, self.cleaned_data
        metrics = tuple(values["metrics"]) if "metrics" in self.data else task.metrics
        scorer = task.item_scorer
        if scorer and values["scorer"]:  # it keeps the current `scores` until a worker has run it
            scorer = replace(scorer, name=values["scorer"].name, source=values["scorer"].source)
        if (metrics, values["options"], scorer) == (task.metrics, task.options, task.item_scorer):
            return {}
        task_fields = asdict(replace(task, metrics=metrics, options=values["options"], item_scorer=scorer))
        keys = [metric.key for metric in list_metrics(task_fields)]
        return {"task_fields": task_fields} | ({} if self.scoring.primary in keys else {"primary": keys[0]})

    def build_changes(self) -> dict[str, Any]:
        """Store the uploaded files, and return the keyword arguments of `propose_correction`."""
        values = self.cleaned_data
        changes = {"note": values["note"]} | ({} if self.program else self.build_task_changes())
        if values["gold"]:
            changes |= {"gold": StoredFile.store_file(values["gold"]), "propagate_gold": True}
        if self.has_excluded_items:  # an empty value clears the list
            changes |= {"excluded_items": parse_item_ids(values["excluded_items"]), "propagate_gold": True}
        if values["primary"]:
            changes["primary"] = values["primary"]
        if self.program and values["scorer"]:
            self.program.pk, self.program.archive = None, StoredFile.store_file(values["scorer"])
            self.program.save()
            changes["program"] = self.program
        if values.get("private_file"):
            changes |= {
                "private_file": StoredFile.store_file(values["private_file"]),
                "private_share": None,
                "private_seed": None,
            }
        elif values.get("private_share") is not None:
            changes |= {"private_file": None, "private_share": values["private_share"] or None}
        return changes


class ConfirmationForm(forms.Form):
    confirm_dropped_teams = forms.IntegerField()
