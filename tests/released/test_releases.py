"""This version opens the data that each release stored."""

import json
import shutil
from pathlib import Path

import pytest
from django.utils.module_loading import import_string

from competition.jobs.registry import HANDLERS
from tests.released.jobs import ENV, assert_jobs_finish
from tests.released.sample import assert_restored, get_operation_ids
from tests.support.live_site import LiveSite

RELEASES = sorted(Path(__file__).parent.glob("*.*.*/"))
for_each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@for_each_release
def test_backup_is_restored_and_migrated(release, tmp_path):
    site = LiveSite(tmp_path)
    site.run_command("restore", release / "backup.zip")
    with site:
        assert_restored(site, **json.loads((release / "backup.json").read_text()))


@for_each_release
@pytest.mark.parametrize("source", ["home", "backup"])
def test_finished_and_queued_jobs_survive_the_upgrade(release, source, tmp_path):
    site = LiveSite(tmp_path, **ENV)
    if source == "home":
        shutil.unpack_archive(release / "jobs-home.zip", tmp_path / "home")
    else:
        site.run_command("restore", release / "jobs-backup.zip")
    with site:
        assert_jobs_finish(site, **json.loads((release / "jobs.json").read_text()))


@for_each_release
def test_operation_ids_are_unchanged(release, client, db):
    assert json.loads((release / "operation-ids.json").read_text()).items() <= get_operation_ids(client).items()


def test_every_handler_key_resolves():
    assert all(callable(import_string(path)) for path in HANDLERS.values())
