from typing import Any

from django import forms

from competition.core.validation import validate_command
from competition.models import RESOURCE_METRICS, CodeSetup, Phase
from competition.schema import CodeOptions
from competition.setup.forms.subtasks import set_choices


class CodeForm(forms.Form):
    input = forms.FileField(
        label="Hidden input",
        required=False,
        help_text="A zip, or one file, without the answers. Programs find it in the directory $input.",
    )
    command = forms.CharField(
        max_length=1000, help_text="It runs in the team's zip, and writes one predictions file to $output."
    )
    sample_input = forms.TypedChoiceField(
        coerce=int,
        empty_value=None,
        required=False,
        help_text="One of the phase's downloads. A team's format check runs on it, and shows the log.",
    )
    seconds = forms.IntegerField(label="Time limit in seconds", min_value=1, max_value=2**31 - 1)
    environment = forms.ChoiceField(required=False)
    columns = forms.MultipleChoiceField(
        label="Add to the leaderboard",
        required=False,
        choices={key: metric.title for key, metric in RESOURCE_METRICS.items()},
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, *args: Any, phase: Phase, environments: list[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        setup, downloads = phase.code or CodeSetup(), list(phase.downloads.select_related("file"))
        self.initial = {name: getattr(setup, name) for name in CodeOptions.model_fields}
        self.initial["sample_input"] = next((download.pk for download in downloads if download.is_sample_input), "")
        names = dict.fromkeys(["", *environments, setup.environment])
        set_choices(self, "environment", ((name, name or "This site's Python") for name in names))
        set_choices(self, "sample_input", [("", "None"), *((download.pk, str(download)) for download in downloads)])
        self.fields["input"].required = phase.code is None

    def clean_command(self) -> str:
        try:
            return validate_command(self.cleaned_data["command"])
        except ValueError as error:
            raise forms.ValidationError(f"{str(error).capitalize()}.") from error

    def get_options(self) -> CodeOptions:
        return CodeOptions(**{name: self.cleaned_data[name] for name in CodeOptions.model_fields})
