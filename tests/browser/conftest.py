import os
import shutil
from uuid import uuid4

import pytest

from tests.support.live_site import LiveSite
from tests.support.servers import run_servers


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    return browser_type_launch_args | {"executable_path": shutil.which("chromium")}


@pytest.fixture(scope="session")
def migrated_servers(tmp_path_factory):
    with run_servers() as servers:
        servers.postgres.create_database("migrated")
        env = servers.get_env("migrated") | {"TALLYBOARD_SECRET_KEY": uuid4().hex * 2}
        LiveSite(tmp_path_factory.mktemp("migrated"), **env).run_command("migrate")
        yield servers


@pytest.fixture(scope="session")
def migrated_home(tmp_path_factory):
    site = LiveSite(tmp_path_factory.mktemp("migrated"))
    site.run_command("migrate")
    return site.directory / "home"


@pytest.fixture
def site(tmp_path, request):
    """With ON_SERVICES=1 in the environment, the site uses temporary PostgreSQL, Redis and S3 servers.

    Its database is a copy of a migrated one, which saves seconds per test.
    """
    env = {}
    if os.environ.get("ON_SERVICES"):
        servers, database = request.getfixturevalue("migrated_servers"), f"site_{uuid4().hex}"
        servers.postgres.create_database(database, template="migrated")
        servers.redis.client.flushall()
        env = servers.get_env(database) | {"TALLYBOARD_SECRET_KEY": uuid4().hex * 2}
    else:
        shutil.copytree(request.getfixturevalue("migrated_home"), tmp_path / "home")
    with LiveSite(tmp_path, **env) as site:
        yield site


@pytest.fixture
def open_browser(site, new_context):
    """Opens a page in a new browser context. The test fails on a script error or a request to another origin."""
    errors = []

    def open_page(path="/", **options):
        page = new_context(base_url=site.url, **options).new_page()
        page.on("pageerror", errors.append)
        page.on("request", lambda request: request.url.startswith((site.url, "data:")) or errors.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(path)
        return page

    yield open_page
    assert errors == []
