"""Writes a backup while the site runs."""

import base64
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import FileField, Model

from competition.core.errors import StorageRejected
from competition.models import User
from competition.setup.services.jobs import list_orphaned_files
from scoring.errors import UserError
from tallyboard.backends.storage import sync_to_disk
from tallyboard.backups.layout import (
    MANIFEST_PATH,
    Manifest,
    get_file_path,
    get_table_path,
    list_historical_models,
    list_stored_fields,
)
from tallyboard.backups.sequences import get_last_ids

EXCLUDED_TABLES = {"sessions.session"}  # a session key is a credential


def write_backup(path: Path) -> Manifest:
    """The file is written atomically, and is readable only by its owner, since it contains every gold."""
    if not User.objects.exists():  # probably the wrong home directory; it would overwrite a valid backup
        raise UserError("This site is empty. Set TALLYBOARD_HOME or DATABASE_URL to those of the site to back up.")
    if path.exists() and not is_backup(path):
        raise UserError(f"{path} exists, and is not a backup. Choose another name.")
    if not path.parent.is_dir():
        raise UserError(f"There is no directory {path.parent}.")
    with TemporaryDirectory(dir=path.parent, prefix=".backup-") as directory:
        temporary_path = Path(directory, "backup.zip")
        temporary_path.touch(mode=0o600)
        manifest = write_zip(temporary_path)
        if manifest.missing:  # perhaps deleted, with their rows, after the snapshot
            manifest = write_zip(temporary_path)
        sync_to_disk(temporary_path)
        temporary_path.replace(path)
    return manifest


def is_backup(path: Path) -> bool:
    if not is_zipfile(path):
        return path.stat().st_size == 0  # an empty file from mktemp
    with ZipFile(path) as archive:
        return MANIFEST_PATH in archive.namelist()


def write_zip(path: Path) -> Manifest:
    loader = MigrationLoader(connection)
    manifest = Manifest(version=version("tallyboard"), migrations=loader.graph.leaf_nodes())
    names: set[str] = set()
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with open_snapshot():
            for model in list_historical_models(loader, manifest.migrations):
                manifest.rows += write_table(archive, model)
                names.update(list_file_names(model))
            manifest.last_ids = get_last_ids()
            temporary_names = set(
                list_orphaned_files().values_list("content", flat=True)
            )  # temporary files, such as format checks
        for name in sorted(names):  # files never change, and each is stored before its row
            if write_file(archive, name):
                manifest.files.append(name)
            elif name not in temporary_names:
                manifest.missing.append(name)
        archive.writestr(MANIFEST_PATH, manifest.model_dump_json(indent=1))
    return manifest


@contextmanager
def open_snapshot() -> Iterator[None]:
    """A read-only transaction that sees one consistent snapshot and blocks no writer."""
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        connection.transaction_mode = "DEFERRED"  # type: ignore[attr-defined]
    try:
        with transaction.atomic(durable=True), connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    finally:
        connection.close()  # the next connection has the default transaction mode


def write_table(archive: ZipFile, model: type[Model]) -> int:
    rows = model._base_manager.order_by("pk").values(*(field.attname for field in list_stored_fields(model)))
    row_count = 0
    with archive.open(get_table_path(model), "w", force_zip64=True) as member:
        for row in () if model._meta.label_lower in EXCLUDED_TABLES else rows.iterator():
            member.write(json.dumps(row, default=serialize_value).encode() + b"\n")
            row_count += 1
    return row_count


def serialize_value(value: object) -> str:
    """A form that `to_python` restores exactly. Django's encoder drops microseconds, which break ties."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def list_file_names(model: type[Model]) -> Iterator[str]:
    for field in list_stored_fields(model):
        if isinstance(field, FileField):
            yield from filter(None, model._base_manager.values_list(field.attname, flat=True))


def write_file(archive: ZipFile, name: str) -> bool:
    try:
        file = default_storage.open(name)
    except FileNotFoundError, StorageRejected:  # without s3:ListBucket, a missing key is a 403
        return False
    with file, archive.open(get_file_path(name), "w", force_zip64=True) as member:
        shutil.copyfileobj(file, member)
    return True
