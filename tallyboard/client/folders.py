"""Uploads a competition folder to a site."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from scoring.errors import UserError
from scoring.task import MEGABYTE
from tallyboard.client import Json
from tallyboard.client.display import open_with_progress, sanitize_text
from tallyboard.client.site import ApiClient, compute_file_sha256

LARGE_FILE_BYTES = 10 * MEGABYTE  # a larger file is not compressed, and is omitted if the site has it
UPLOAD_TIMEOUT = httpx2.Timeout(120, connect=10, read=3600)  # the site responds once it has stored the zip


def upload_source(client: ApiClient, path: str, source: Path, fields: Json, downloads: Iterable[Json] = ()) -> Json:
    """Post a zip or a zipped directory, and return the finished job. `downloads` are those that the site has."""
    with TemporaryDirectory() as directory:
        archive = Path(directory, "competition.zip") if source.is_dir() else source
        if source.is_dir() and (omitted_files := write_zip(source, archive, list(downloads))):
            fields = fields | {"omitted_files": json.dumps(omitted_files)}
        with open_with_progress(archive) as stream:
            files = {"file": (archive.name, stream)}
            job = client.request_json("POST", path, files=files, data=fields, timeout=UPLOAD_TIMEOUT)
    return wait_for_setup_job(client, job)


def wait_for_setup_job(client: ApiClient, job: Json) -> Json:
    job = client.wait_for_job(f"setup-jobs/{job['id']}")
    if job["status"] != "done":
        raise UserError(sanitize_text(job["detail"]))
    return job


def write_zip(directory: Path, target: Path, downloads: list[Json]) -> dict[str, str]:
    """Return the checksums, by path, of the files that are omitted because they are among `downloads`."""
    omitted_files = {}
    with zipfile.ZipFile(target, "w", compresslevel=1, strict_timestamps=False) as archive:
        for file in iter_files(directory):
            name, size = file.relative_to(directory).as_posix(), file.stat().st_size
            checksums = [item["sha256"] for item in downloads if item["size"] == size > LARGE_FILE_BYTES]
            if checksums and (sha256 := compute_file_sha256(file)) in checksums:
                omitted_files[name] = sha256
            else:
                archive.write(file, name, zipfile.ZIP_STORED if size > LARGE_FILE_BYTES else zipfile.ZIP_DEFLATED)
    return omitted_files


def iter_files(directory: Path) -> Iterator[Path]:
    """Skip hidden top-level entries, such as .git and .env, and symlinks that leave `directory`."""
    for entry in sorted(directory.glob("[!.]*")):
        for file in sorted(entry.rglob("*")) if entry.is_dir() and not entry.is_symlink() else [entry]:
            if file.is_file() and file.resolve().is_relative_to(directory.resolve()):
                yield file
