"""Requests every route as every role. Each module in `routes` holds one feature's rows of the access matrix."""

import importlib
import io
import pkgutil
import re
import zipfile
from copy import deepcopy

import pytest
from django.core.files import File
from django.db import transaction
from django.urls import URLResolver, get_resolver, resolve

from leaderboard.standings.cache import clear_caches
from tallyboard.api import api
from tests import routes
from tests.routes.table import ROLES, SIGN_IN
from tests.support.factories import CompetitionFixture, build_predictions

MODULES = [
    importlib.import_module(f"{routes.__name__}.{module_info.name}")
    for module_info in pkgutil.iter_modules(routes.__path__)
]
ROWS = [row for module in MODULES for row in getattr(module, "ROWS", [])]


@pytest.fixture(scope="module")
def shared_fixture(request, django_db_setup, django_db_blocker):
    """Module-scoped, because building it takes longer than most tests."""
    with django_db_blocker.unblock(), transaction.atomic():
        yield build_fixture(request.param)
        transaction.set_rollback(True)


@pytest.fixture
def fixture(shared_fixture, db):
    return deepcopy(shared_fixture)


def build_fixture(hidden):
    """The Otters have a score in each phase. `hidden` is how the test score is hidden: "blind" or "private"."""
    test = {"results": "blind"} if hidden == "blind" else {"results": "public", "private": {"share": 0.6, "seed": 1}}
    fixture = CompetitionFixture(
        test=test, logo="logo.svg", files={"logo.svg": b"<svg xmlns='http://www.w3.org/2000/svg'/>"}
    )
    fixture.split = "public" if hidden == "blind" else "private"
    fixture.import_competition(fixture.stranger, slug="other")
    fixture.public = fixture.submit_run(fixture.captain, 0)
    fixture.blind = fixture.submit_run(fixture.captain, 2, "test")
    fixture.submit_run(fixture.captain, 2, "post")
    fixture.page = fixture.competition.pages.get()
    fixture.download = fixture.get_phase("test").downloads.get()
    return fixture


def send_request(fixture, role, row):
    path = row.path.format(fixture=fixture)
    data = row.data(fixture) if callable(row.data) else row.data
    client = getattr(getattr(fixture, role), "api" if path.startswith("/api/") else "page")
    if row.method != "GET" and path.startswith("/api/") and not any(isinstance(value, File) for value in data.values()):
        return getattr(client, row.method.lower())(path, data, content_type="application/json")
    return getattr(client, row.method.lower())(path, data)


def extract_content(content):
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return b"\n".join(extract_content(archive.read(name)) for name in archive.namelist())


CASES = [("blind", row) for row in ROWS] + [
    ("private", row) for row in ROWS if row.method == "GET" and "/account" not in row.path
]


@pytest.mark.parametrize(
    ("shared_fixture", "row"),
    CASES,
    indirect=["shared_fixture"],
    scope="module",
    ids=lambda row: getattr(row, "name", row),
)
def test_each_role_gets_expected_status_and_no_hidden_score(fixture, row):
    score = fixture.blind.results.get(split=fixture.split).scores["macro_f1"]
    secrets = [f"{100 * score:.2f}".encode(), str(score)[:8].encode(), build_predictions(0, "test")]
    if row.setup:
        row.setup(fixture)
    statuses = []
    for role in ROLES:
        with transaction.atomic():
            response = send_request(fixture, role, row)
            body = extract_content(response.getvalue())
            transaction.set_rollback(True)
        clear_caches()
        statuses.append(
            SIGN_IN if response.get("Location", "").startswith("/accounts/login/") else response.status_code
        )
        body = re.sub(rb"\d\d:\d\d:\d\d\.\d+", b"", body)  # seconds can look like a score
        assert role == "organizer" or not [secret for secret in secrets if secret in body], role
    if fixture.split == "public":  # the table gives the statuses for a blind phase
        assert dict(zip(ROLES, statuses, strict=True)) == dict(zip(ROLES, row.statuses, strict=True))


def list_routes(patterns, prefix=""):
    for pattern in patterns:
        route = URLResolver._join_route(prefix, str(pattern.pattern))
        yield from list_routes(pattern.url_patterns, route) if isinstance(pattern, URLResolver) else [route]


def test_every_route_is_in_the_table():
    covered_routes = {(row.method, resolve(re.sub(r"\{.*?\}", "1", row.path).partition("?")[0]).route) for row in ROWS}
    assert set(list_routes(get_resolver().url_patterns)) - {route for _, route in covered_routes} == set()

    operations = {(method.upper(), path) for path, item in api.get_openapi_schema()["paths"].items() for method in item}
    assert (
        operations - {(method, "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route)) for method, route in covered_routes}
        == set()
    )
