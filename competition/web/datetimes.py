"""The form field for a date and time in a chosen zone."""

from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.forms.utils import from_current_timezone
from django.utils import timezone
from django.utils.html import format_html_join

from competition.core.times import ANYWHERE_ON_EARTH, END_OF_DAY, get_anywhere_on_earth_day

REGIONS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")


@cache
def list_time_zones() -> list[tuple[str, str]]:
    zone_names = sorted(name for name in available_timezones() if name.startswith(REGIONS))
    titles = {"UTC": "UTC", ANYWHERE_ON_EARTH: "Anywhere on Earth"} | {
        name: name.replace("_", " ") for name in zone_names
    }
    return list(titles.items())


@lru_cache(maxsize=16)
def render_zone_options(selected: str | None) -> str:
    options = ((name, " selected" * (name == selected), title) for name, title in list_time_zones())
    return format_html_join("", '<option value="{}"{}>{}</option>', options)


class ZoneSelect(forms.Widget):
    """Caches its options' HTML, because Django's `Select` renders a template for each of the 500 options."""

    template_name = "forms/zone_select.html"

    def format_value(self, value: Any) -> str:
        return render_zone_options(value)


class ZonedDateTimeInput(forms.MultiWidget):
    template_name = "forms/datetime_input.html"

    def __init__(self) -> None:
        parts: dict[str, Any] = {
            "day": forms.DateInput({"type": "date", "aria-label": "Day"}, "%Y-%m-%d"),
            "time": forms.TimeInput({"type": "time", "aria-label": "Time"}, "%H:%M"),
            "zone": ZoneSelect({"aria-label": "Time zone"}),
        }
        super().__init__(parts)

    def decompress(self, value: datetime | None) -> list[Any]:
        if value is None:
            return [None, None, "UTC"]
        if day := get_anywhere_on_earth_day(value):
            return [day, END_OF_DAY, ANYWHERE_ON_EARTH]
        value = value.astimezone(UTC)
        return [value.date(), value.time().replace(second=0, microsecond=0), "UTC"]


class ZonedDateTimeField(forms.MultiValueField):
    widget = ZonedDateTimeInput

    def __init__(self, **options: Any) -> None:
        day, time_of_day = forms.DateField(required=False), forms.TimeField(required=False)
        zone = forms.ChoiceField(choices=list_time_zones)
        super().__init__([day, time_of_day, zone], require_all_fields=False, **options)

    def compress(self, data_list: list[Any]) -> datetime | None:
        day, time_of_day, zone = data_list or (None, None, None)
        if day is None and not self.required:
            return None
        if day is None or time_of_day is None:
            raise forms.ValidationError("Give a day and a time.")
        if not 1970 < day.year < 3000:
            raise forms.ValidationError("Check the year.")
        with timezone.override(zone):  # rejects a time that is nonexistent or ambiguous because of daylight saving
            value = from_current_timezone(datetime.combine(day, time_of_day))
        second = 59 if time_of_day == END_OF_DAY else 0  # 23:59 includes its last second
        return value.replace(second=second).astimezone(UTC)
