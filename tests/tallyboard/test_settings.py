import subprocess

import pytest
from django.core.exceptions import ImproperlyConfigured
from pydantic import PositiveInt

from tallyboard.config import IntegersByQueue, LogLevel, ScorerLimits, build_url_type, read_setting
from tests.support.live_site import COMMAND, LiveSite


@pytest.mark.parametrize(
    ("setting_type", "text", "value"),
    [
        (IntegersByQueue, "live=8, bulk=2", {"live": 8, "bulk": 2}),
        (LogLevel, "info", "INFO"),
        (ScorerLimits, '{"seconds": 60}', {"seconds": 60}),
        (PositiveInt, "", None),
    ],
)
def test_the_documented_forms_are_read(monkeypatch, setting_type, text, value):
    monkeypatch.setenv("TALLYBOARD_EXAMPLE", text)
    assert read_setting("TALLYBOARD_EXAMPLE", setting_type, None) == value


@pytest.mark.parametrize(
    ("setting_type", "text", "hint"),
    [
        (IntegersByQueue, "fast=8", "'live', 'bulk', 'custom' or 'code'"),
        (IntegersByQueue, "live=0", "greater than 0"),
        (PositiveInt, "100 MB", "integer"),
        (ScorerLimits, '{"second": 1}', "'seconds'"),
        (build_url_type("postgres"), "postgres://ada:hun/ter22@db/site", "Percent-encode"),
        (build_url_type("https"), "tasks.example.org", "https://"),
    ],
)
def test_invalid_value_names_the_variable_and_the_cause(monkeypatch, setting_type, text, hint):
    monkeypatch.setenv("TALLYBOARD_EXAMPLE", text)
    with pytest.raises(ImproperlyConfigured, match=f"TALLYBOARD_EXAMPLE: .*{hint}"):
        read_setting("TALLYBOARD_EXAMPLE", setting_type, None)


def test_invalid_setting_exits_with_one_line_without_password(tmp_path):
    site = LiveSite(tmp_path, DATABASE_URL="pg://ada:hunter22@127.0.0.1/site")
    result = subprocess.run([COMMAND, "migrate"], env=site.env, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr == "Error: DATABASE_URL: It should start with postgres:// or postgresql://.\n"
