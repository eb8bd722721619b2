"""Pydantic field types, and validation errors that are written for the author of a file."""

import re
import shlex
from datetime import UTC, datetime
from typing import Annotated, Any

from django.core.validators import EmailValidator
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from scoring.errors import UserError


def reject_number(value: object) -> object:
    if re.fullmatch(r"[\d.]+", str(value)):  # pydantic would parse it as a Unix timestamp
        raise ValueError("write a date such as 2027-03-01, or a time such as 2027-03-01T23:59:00Z")
    return value


def default_to_utc(timestamp: datetime) -> datetime:
    if not 1900 < timestamp.year < 9999:
        raise ValueError("the year is out of range")
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


def wrap_in_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def validate_command(command: str) -> str:
    if not shlex.split(command):
        raise ValueError("a command cannot be empty")
    return command


def normalize_domain(text: str) -> str:
    domain = text.strip().lower().removeprefix("@")
    if not EmailValidator().validate_domain_part(domain):
        raise ValueError(f"“{text[:100]}” is not a domain, such as example.edu")
    return domain


Domains = Annotated[
    list[Annotated[str, Field(max_length=253), AfterValidator(normalize_domain)]], Field(max_length=1000)
]
Slug = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,49}$")]
Title = Annotated[str, Field(min_length=1, max_length=256)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Commands = Annotated[
    list[Annotated[str, AfterValidator(validate_command)]], BeforeValidator(wrap_in_list), Field(min_length=1)
]
Timestamp = Annotated[datetime, BeforeValidator(reject_number), AfterValidator(default_to_utc)]


def reject_null_character(text: str) -> str:
    if b"\0" in text.encode():  # encoding also rejects a lone surrogate; PostgreSQL stores neither
        raise ValueError("the text contains a null character")
    return text


def validate_model[ModelT: BaseModel](model: type[ModelT], data: object, file_name: str) -> ModelT:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        errors = [detail for detail in error.errors() if detail["type"] != "default_factory_not_called"]
        raise UserError(f"{file_name}: " + "; ".join(map(format_validation_error, errors[:5]))) from error


def format_validation_error(error: Any) -> str:
    location = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"unknown key {location}"
    if error["type"] == "string_pattern_mismatch":
        return f"{location}: a slug has up to 50 letters from a to z, digits, hyphens and underscores"
    if error["type"] in ("model_type", "dict_type"):
        return f"{location or 'the file'} must hold keys with values"
    return f"{location}: {error['msg'].removeprefix('Value error, ')}".removeprefix(": ")
