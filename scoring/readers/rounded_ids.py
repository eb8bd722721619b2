"""Recognizes ids that a spreadsheet or pandas has changed by reading them as numbers."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from scoring.errors import InvalidFile
from scoring.messages import quote_text

_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)")
_LONG_INTEGER = re.compile(r"\d{16,40}")
_REMEDY = (
    "Read the ids as text from the original file: in pandas with dtype=str, and in Excel by importing the column "
    "as Text."
)


def validate_not_scientific(ids: Iterable[str]) -> None:
    if rounded_id := next(filter(_SCIENTIFIC.fullmatch, ids), None):
        raise _build_rounding_error(rounded_id)


def validate_not_rounded(unknown_ids: Sequence[str], missing_ids: Sequence[str]) -> None:
    """Raise if `unknown_ids` are what `missing_ids` become as numbers."""
    if any(len(item_id) > 11 and item_id.isdecimal() for item_id in missing_ids):
        validate_not_scientific(unknown_ids)
    rounded_ids = {
        form for item_id in filter(_LONG_INTEGER.fullmatch, missing_ids) for form in _list_roundings(item_id)
    }
    if rounded_id := next((text for text in unknown_ids if re.sub(r"[.,]0*$", "", text) in rounded_ids), None):
        raise _build_rounding_error(rounded_id)
    padded_ids = {item_id.lstrip("0"): item_id for item_id in missing_ids if item_id.isdecimal()}
    if short_id := next(filter(padded_ids.__contains__, filter(None, unknown_ids)), None):
        raise InvalidFile(
            f"The id {quote_text(short_id)} seems to be {quote_text(padded_ids[short_id])} without its leading zeros. "
            f"{_REMEDY}",
            "wrong ids",
        )


def validate_repeated_id(item_id: str) -> None:
    """Raise if a gold repeats `item_id` because distinct ids were rounded to it."""
    if _SCIENTIFIC.fullmatch(item_id) or re.fullmatch(r"\d{15}0+", item_id):
        raise _build_rounding_error(item_id)


def _list_roundings(item_id: str) -> tuple[str, ...]:
    """Excel keeps 15 digits, by truncation or by rounding. A float keeps 53 bits."""
    number, zero_count = int(item_id), len(item_id) - 15
    truncated = item_id[:15] + "0" * zero_count
    shortest = f"{Decimal(repr(float(number))):f}".partition(".")[0]
    return truncated, str(round(number, -zero_count)), str(int(float(number))), shortest


def _build_rounding_error(item_id: str) -> InvalidFile:
    return InvalidFile(
        f"Ids such as {quote_text(item_id)} were rounded: a spreadsheet or pandas read them as numbers, and lost "
        f"their last digits. {_REMEDY}",
        "wrong ids",
    )
