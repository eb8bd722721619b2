"""Forms for competition-level settings."""

from typing import Any

from django import forms

from competition.core.validation import normalize_domain
from competition.models import MembersOnly, Registration
from competition.permissions.gold_visibility import Confirmation, ConfirmedFiles
from competition.schema import Question
from competition.setup.forms.shared import STALE_FORM_MESSAGE, EditForm, compute_digest

SLUG_HELP = "The end of its link: letters, digits and hyphens."
FILE_NAMES_WIDGET = forms.Textarea({"rows": 2, "placeholder": "One file name a line"})


def build_markdown_field(label: str) -> forms.CharField:
    widget = forms.Textarea({"rows": 20, "class": "mono"})
    return forms.CharField(label=label, required=False, strip=False, widget=widget)


class BlankCompetitionForm(forms.Form):
    title = forms.CharField(max_length=256, widget=forms.TextInput({"placeholder": "Sentiment in Product Reviews"}))


class ZipForm(forms.Form):
    file = forms.FileField()
    slug = forms.SlugField(label="Address", max_length=50, required=False, help_text=SLUG_HELP)
    confirm_unsearchable = forms.CharField(
        label="Files that cannot be searched, and hold no secret gold", required=False, widget=FILE_NAMES_WIDGET
    )
    confirm_match = forms.CharField(
        label="Files that teams may have, although they match a gold", required=False, widget=FILE_NAMES_WIDGET
    )

    def get_confirmed_files(self) -> ConfirmedFiles:
        return {confirmation: parse_unique_lines(self.cleaned_data[confirmation]) for confirmation in Confirmation}


class DetailsForm(EditForm):
    title = forms.CharField(max_length=256)
    summary = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 2}), help_text="One or two sentences, shown under the title."
    )
    slug = forms.SlugField(label="Address", max_length=50, help_text=f"{SLUG_HELP} Only a draft's can change.")
    logo = forms.FileField(required=False, widget=forms.FileInput({"accept": "image/*"}), help_text="Square is best.")


class PageForm(EditForm):
    title = forms.CharField(max_length=100)
    body = build_markdown_field("Text, in Markdown")


class TermsForm(EditForm):
    body = build_markdown_field("Terms, in Markdown")


class RegistrationForm(EditForm):
    registration = forms.ChoiceField(label="Who may register", choices=Registration, widget=forms.RadioSelect)
    max_team_size = forms.IntegerField(
        label="Most people in a team",
        required=False,
        min_value=1,
        max_value=1000,
        help_text="Empty is no cap. A team that is already larger keeps its members.",
    )


class LinesField(forms.CharField):
    """A list of distinct strings, one a line."""

    widget = forms.Textarea({"rows": 2, "placeholder": "One a line"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> Any:
        return parse_unique_lines(super().clean(value))


class DomainsField(LinesField):
    def clean(self, value: Any) -> list[str]:
        try:
            return [normalize_domain(word) for line in super().clean(value) for word in line.replace(",", " ").split()]
        except ValueError as error:
            raise forms.ValidationError(f"{error}.") from error


class AccessForm(EditForm):
    members_only = forms.ChoiceField(
        label="What only admitted teams can see", choices=MembersOnly, widget=forms.RadioSelect
    )
    pseudonyms = forms.BooleanField(
        label="Show pseudonyms on the leaderboards",
        required=False,
        help_text="Each team knows only its own. This cannot change once a phase is published.",
    )
    allowed_domains = DomainsField(
        label="Allowed e-mail domains",
        required=False,
        max_length=20_000,
        help_text="Empty allows all. A domain includes its subdomains. People already in a team stay.",
    )
    blocked_domains = DomainsField(label="Blocked e-mail domains", required=False, max_length=20_000)


class UploadQuestionForm(EditForm):
    text = forms.CharField(label="Question", max_length=256, required=False)
    choices = LinesField(label="Answers to choose from", required=False)


class QuestionForm(forms.Form):
    original_text = forms.CharField(required=False, widget=forms.HiddenInput)  # as first rendered
    text = forms.CharField(label="Question", max_length=256, required=False)
    choices = LinesField(label="Answers to choose from", required=False)
    required = forms.BooleanField(label="Teams must answer", required=False)
    divisions = forms.BooleanField(label="Rank each answer as a division", required=False)


def parse_unique_lines(text: str) -> list[str]:
    return list(dict.fromkeys(line.strip() for line in text.splitlines() if line.strip()))


class BaseQuestionFormSet(forms.BaseFormSet):  # type: ignore[type-arg]
    def __init__(self, *args: Any, questions: list[dict[str, Any]], **kwargs: Any) -> None:
        kwargs["initial"] = [question | {"original_text": question["text"]} for question in questions]
        super().__init__(*args, **kwargs)
        self.state_digest = compute_digest(questions)

    def clean(self) -> None:
        if self.data.get("state_digest", self.state_digest) != self.state_digest:
            raise forms.ValidationError(STALE_FORM_MESSAGE.format("the questions"))

    def get_questions(self) -> list[Question]:
        """A question with empty text is dropped."""
        return [
            Question(**{name: row[name] for name in Question.model_fields})
            for row in self.cleaned_data
            if row.get("text")
        ]

    def get_renames(self) -> dict[str, str]:
        """Map old to new text for each reworded question. A text that only changed position is not included."""
        pairs = [(form.cleaned_data.get("original_text"), form.cleaned_data.get("text")) for form in self]
        old_texts, new_texts = {old for old, _ in pairs}, {new for _, new in pairs}
        return {old: new for old, new in pairs if old and new and old not in new_texts and new not in old_texts}


QuestionFormSet: Any = forms.formset_factory(QuestionForm, BaseQuestionFormSet, extra=1, max_num=100, validate_max=True)


class OrganizerForm(forms.Form):
    username = forms.CharField(max_length=150, help_text="They will see every gold, and can change everything.")
