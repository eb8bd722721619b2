"""Times in messages, and deadlines Anywhere on Earth."""

import re
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

ANYWHERE_ON_EARTH = "Etc/GMT+12"  # UTC-12: these names have their sign reversed
END_OF_DAY = time(23, 59)
UTC_TIME_PATTERN = re.compile(r"\b\d{1,2} [A-Z][a-z]{2} \d{4}, \d\d:\d\d UTC")


def format_utc(value: datetime) -> str:
    """Pages convert text in this format to the browser's time zone."""
    value = value.astimezone(UTC)
    return f"{value.day} {value:%b %Y, %H:%M} UTC"


def parse_utc(text: str) -> datetime:
    return datetime.strptime(text, "%d %b %Y, %H:%M UTC").replace(tzinfo=UTC)


def get_anywhere_on_earth_day(value: datetime) -> date | None:
    """Return the day whose last minute Anywhere on Earth contains `value`, if there is one."""
    local_value = value.astimezone(ZoneInfo(ANYWHERE_ON_EARTH))
    return local_value.date() if local_value.time().replace(second=0, microsecond=0) == END_OF_DAY else None
