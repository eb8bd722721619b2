from typing import Any

from django import forms
from django.conf import settings

from competition.community.services import MAX_POSTS_PER_HOUR
from competition.mail.services import NO_EMAIL_MESSAGE
from competition.models import MAX_BODY_LENGTH, MAX_TITLE_LENGTH, Audience, Competition, list_phases


def build_body_field(label: str, help_text: str, rows: int) -> forms.CharField:
    """No `max_length`: `clean_body` validates the length after normalizing line endings."""
    widget = forms.Textarea({"rows": rows, "maxlength": MAX_BODY_LENGTH})
    return forms.CharField(label=label, widget=widget, help_text=f"Up to {MAX_BODY_LENGTH:,} characters. {help_text}")


class AnnouncementTextForm(forms.Form):
    title = forms.CharField(max_length=MAX_TITLE_LENGTH)
    body = build_body_field("Text", "The page shows it as Markdown, and a mail as you type it.", rows=8)


class AnnouncementForm(AnnouncementTextForm):
    audience = forms.ChoiceField(choices=Audience.choices, help_text="Only they see it on the page.")

    def __init__(self, *args: Any, competition: Competition, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["phase"] = forms.ModelChoiceField(
            list_phases(competition),
            required=False,
            empty_label="Any phase",
            help_text="For teams with or without a valid upload: the phase to look at.",
        )
        self.fields["by_email"] = forms.BooleanField(
            label="Also send it by e-mail",
            required=False,
            disabled=not settings.EMAIL_URL,
            help_text="Each person gets a mail of their own." if settings.EMAIL_URL else NO_EMAIL_MESSAGE,
        )


FORUM_HELP_TEXT = f"Plain text, and {MAX_POSTS_PER_HOUR} posts an hour. Everyone who sees this competition can read it."


class QuestionForm(forms.Form):
    title = forms.CharField(label="Question", max_length=MAX_TITLE_LENGTH)
    body = build_body_field("Details", FORUM_HELP_TEXT, rows=8)


class ReplyForm(forms.Form):
    body = build_body_field("Your reply", FORUM_HELP_TEXT, rows=4)
