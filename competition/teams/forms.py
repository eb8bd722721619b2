from typing import Any

from django import forms

from competition.mail.recipients import Recipient, parse_recipients
from competition.models import Competition, hash_terms
from competition.teams.services.members import MAX_ANSWER_LENGTH, MAX_NAME_LENGTH
from competition.web.pages import convert_to_validation_error


class CompetitionForm(forms.Form):
    def __init__(self, *args: Any, competition: Competition, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.competition = competition


class TermsForm(CompetitionForm):
    accept_terms = forms.BooleanField(label="I accept the competition's terms")

    @property
    def digest(self) -> str:
        """Posted back with the form, so that acceptance is recorded only for the text that was displayed."""
        return hash_terms(self.competition)

    def clean(self) -> None:
        if self.data.get("terms_shown", self.digest) != self.digest:
            raise forms.ValidationError("The terms changed while this page was open. Read them again.")


class NameForm(forms.Form):
    name = forms.CharField(label="Team name", max_length=MAX_NAME_LENGTH, help_text="Shown on the leaderboards.")


class TeamForm(CompetitionForm, NameForm):
    """A team's name and its answers to the registration questions."""

    def __init__(self, *args: Any, answers: dict[str, str] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.questions = {f"answer_{number}": question for number, question in enumerate(self.competition.questions, 1)}
        for name, question in self.questions.items():
            self.fields[name] = build_answer_field(question, (answers or {}).get(question["text"], ""))
        if self.competition.pseudonyms:
            self.fields["name"].help_text = "The leaderboards show a pseudonym in its place."
        self.order_fields(["name", *self.questions])

    @property
    def answers(self) -> dict[str, str]:
        return {question["text"]: self.cleaned_data[name] for name, question in self.questions.items()}


class RegistrationForm(TeamForm, TermsForm): ...


def build_answer_field(question: dict[str, Any], answer: str) -> forms.Field:
    required = bool(question.get("required"))
    options = {"label": question["text"], "required": required, "initial": answer}
    options["help_text"] = "" if required else "Optional."
    if question.get("divisions"):
        options["help_text"] = f"{options['help_text']} The leaderboards rank each answer as a division.".strip()
    if choices := question.get("choices"):
        return forms.ChoiceField(choices=[("", ""), *zip(choices, choices, strict=True)], **options)
    return forms.CharField(max_length=MAX_ANSWER_LENGTH, widget=forms.Textarea({"rows": 2}), **options)


class DecisionForm(forms.Form):
    reason = forms.CharField(max_length=300, required=False)


class InvitationForm(forms.Form):
    recipients = forms.CharField(
        label="Whom to invite",
        widget=forms.Textarea({"rows": 3}),
        help_text="E-mail addresses, with or without names. Or one name a line, for links that you pass on yourself.",
    )

    def clean_recipients(self) -> list[Recipient]:
        with convert_to_validation_error():
            return parse_recipients(self.cleaned_data["recipients"].splitlines())
