"""Lenient parsing of a bundle's YAML. Unknown keys are reported, not rejected."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

from dateutil import parser
from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from competition.core.validation import Timestamp

IGNORED_KEY_HINTS = {
    "admin_names": "add the other organizers in the settings",
    "anonymous_leaderboard": "boards show the teams' names",
    "color": "phases have no colours",
    "column_group": "columns have no shared headings",
    "enable_per_submission_metadata": "every upload can have a system name, a description and links",
    "fact_sheet": "every upload can have a system name, a description and links",
    "max_submission_size": "the site has one limit on the size of uploads",
    "queue": "scorers run on this site",
    "solutions": "upload one as an organizer to try the scorer",
    **dict.fromkeys(("allow_teams", "enable_teams", "require_team_approval"), "everyone takes part in a team"),
}


class BundleSection(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)
    nullable_keys: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {str(key): value for key, value in data.items() if value is not None or key in cls.nullable_keys}


def list_ignored_keys(value: object, prefix: str = "") -> Iterator[str]:
    children: Any = ()
    if isinstance(value, BundleSection):
        for key in value.model_extra or ():
            yield f"{prefix}{key}" + (f": {IGNORED_KEY_HINTS[key]}" if key in IGNORED_KEY_HINTS else "")
        children = ((field, getattr(value, field)) for field in type(value).model_fields)
    elif isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        yield from list_ignored_keys(child, f"{prefix}{key}.")


def require_utc_offset(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(f"write the time zone {name} as an offset, such as -05:00")
    return offset


def parse_month_first_date(value: object) -> object:
    if not isinstance(value, str | int | float):
        return value
    text = re.sub(r"(UTC|GMT) *(?=[+-])", "", str(value)[:100])  # the parser misreads UTC-12 and UTC -12
    try:
        first, second = (
            parser.parse(text, default=datetime(2000 + n, n, n, tzinfo=UTC), tzinfos=require_utc_offset) for n in (1, 3)
        )
    except OverflowError as error:
        raise ValueError(f"{text} is not a valid date") from error
    if first != second:
        raise ValueError(f"{text} needs a year, a month and a day")
    return first


LenientTimestamp = Annotated[Timestamp, BeforeValidator(parse_month_first_date)]
