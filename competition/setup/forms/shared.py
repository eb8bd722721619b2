"""A form with optimistic locking."""

import hashlib
import json
from datetime import datetime
from typing import Any

from django import forms

from competition.setup.services.editing import normalize_line_endings

STALE_FORM_MESSAGE = (
    "This was changed while your page was open. Saving again would replace: {}. To see the change, open it anew."
)


def compute_digest(stored: object) -> str:
    return hashlib.sha256(json.dumps(stored, sort_keys=True, default=str).encode()).hexdigest()


def normalize_value(value: object) -> object:
    """Drop the differences that a form cannot represent: seconds and CRLF line endings."""
    if isinstance(value, datetime):
        return value.replace(second=0, microsecond=0)
    return normalize_line_endings(value)


class EditForm(forms.Form):
    """Stops a stale form from overwriting a later change. Its template includes `setup/state_digest.html`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.stored: dict[str, Any] = dict(self.initial)

    @property
    def state_digest(self) -> str:
        return compute_digest(self.stored)

    def clean(self) -> None:
        if self.data.get("state_digest", self.state_digest) == self.state_digest:
            return
        values = {name: normalize_value(value) for name, value in self.cleaned_data.items() if name in self.stored}
        names = [name for name, value in values.items() if value != normalize_value(self.stored[name])]
        if names:  # a repeated submit has no differences, and is accepted
            raise forms.ValidationError(STALE_FORM_MESSAGE.format(", ".join(str(self[name].label) for name in names)))
