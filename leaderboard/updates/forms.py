from django import forms

from competition.setup.forms.competitions import ZipForm


class UpdateForm(ZipForm):
    slug = None  # type: ignore[assignment]
    note = forms.CharField(required=False, help_text="Needed to correct a published phase, and shown with its results.")
