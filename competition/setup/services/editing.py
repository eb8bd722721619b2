"""Validation and persistence helpers for the setup services."""

from collections.abc import Collection, Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model

from competition.core.errors import Conflict, assign_errors_to_field
from scoring.errors import UserError


def normalize_line_endings(value: object) -> object:
    """Browsers send every line ending as CRLF."""
    return value.replace("\r\n", "\n") if isinstance(value, str) else value


def get_changed_fields(row: Model, fields: Mapping[str, Any]) -> dict[str, Any]:
    normalized = {name: normalize_line_endings(value) for name, value in fields.items()}
    return {name: value for name, value in normalized.items() if getattr(row, name) != value}


def save_fields(row: Model, **fields: Any) -> list[str]:
    """Validate and save the fields that differ from `row`, and return their names."""
    changes = get_changed_fields(row, fields)
    for name, value in changes.items():
        if isinstance(value, str) and "\0" in value:
            raise UserError(f"{name}: The text contains a null character.")
        setattr(row, name, value)
    fields_to_validate = changes if row.pk else fields
    try:
        row.clean_fields(exclude=[field.name for field in row._meta.fields if field.name not in fields_to_validate])
    except ValidationError as error:
        raise UserError(" ".join(f"{name}: {errors[0]}" for name, errors in error.message_dict.items())) from error
    row.save(update_fields=list(changes) if row.pk else None)
    return list(changes)


@assign_errors_to_field("title")
def validate_unique_title(title: str, existing_titles: Collection[str], noun: str) -> None:
    if title.casefold() in {other.casefold() for other in existing_titles}:
        raise Conflict(f"There is already a {noun} called {title}. Choose another title.")
