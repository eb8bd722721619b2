"""`python -m tests.released` stores this version's sites. Run it for each release, and commit what it writes."""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.released.jobs import ENV, create_site_with_jobs
from tests.released.sample import fetch_snapshot, get_operation_ids, populate_site
from tests.support.archives import build_zip
from tests.support.live_site import LiveSite

output_directory = Path(__file__).parent / version("tallyboard")
output_directory.mkdir()


def write_json(name, value):
    (output_directory / name).write_text(json.dumps(value, indent=1))


with tempfile.TemporaryDirectory() as directory, LiveSite(directory) as site:
    headers = populate_site(site)
    site.run_command("backup", output_directory / "backup.zip")
    write_json("backup.json", {"headers": headers, "answers": fetch_snapshot(site, headers)})
    write_json("operation-ids.json", get_operation_ids(site.http))

with tempfile.TemporaryDirectory() as directory:
    site, home = LiveSite(directory, **ENV), Path(directory, "home")
    write_json("jobs.json", create_site_with_jobs(site))
    site.run_command("backup", output_directory / "jobs-backup.zip")
    paths = [*home.glob("db.sqlite3*"), *home.glob("files/*/*")]
    files = {str(path.relative_to(home)): path.read_bytes() for path in paths}
    (output_directory / "jobs-home.zip").write_bytes(build_zip(files))
