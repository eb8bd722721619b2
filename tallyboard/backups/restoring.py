"""Restores a backup into an empty site."""

import json
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import DateField, Model
from pydantic import ValidationError

from competition.models import Competition, User
from scoring.errors import UserError
from tallyboard.backups.layout import (
    MANIFEST_PATH,
    Manifest,
    get_file_path,
    get_table_path,
    list_historical_models,
    list_stored_fields,
)
from tallyboard.backups.sequences import set_last_id

BATCH_SIZE = 1000


def restore_backup(path: Path) -> Manifest:
    """Rows are inserted last, in one transaction, so a failed restore leaves the site empty."""
    require_empty_site()
    try:
        with ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read(MANIFEST_PATH))
            if corrupt_name := archive.testzip():  # checked first, since the storage may hold intact copies
                raise BadZipFile(f"{corrupt_name} is damaged.")
            try:
                models = migrate_to_backup_schema(manifest)
                restore_files(archive, manifest)
                restore_rows(archive, models, manifest.last_ids)
            finally:
                call_command("migrate", verbosity=0)
    except (BadZipFile, KeyError, ValidationError, zlib.error, EOFError, IntegrityError, DataError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{path} is not a whole Tallyboard backup, and nothing was restored: {cause}") from error
    return manifest


def require_empty_site() -> None:
    if User.objects.exists() or Competition.objects.exists():
        raise UserError(
            "This site has users or competitions, and restoring would overwrite them. Restore to a new site."
        )


def migrate_to_backup_schema(manifest: Manifest) -> list[type[Model]]:
    """Migrates the empty database to the schema of the backup's version."""
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    if not all(migration in graph.nodes for migration in manifest.migrations):
        raise UserError(
            f"This backup is from a version that this one does not know. Install {manifest.version} or later."
        )
    newer_apps = {app for app, _ in graph.leaf_nodes()} - {app for app, _ in manifest.migrations}
    executor.migrate([*manifest.migrations, *((app, None) for app in newer_apps)])
    return list_historical_models(executor.loader, manifest.migrations)


def restore_files(archive: ZipFile, manifest: Manifest) -> None:
    for name in manifest.files:
        default_storage.delete(name)  # from a failed restore
        with archive.open(get_file_path(name)) as member:
            content = File(member)
            content.size = archive.getinfo(get_file_path(name)).file_size
            default_storage.save(name, content)


@transaction.atomic
def restore_rows(archive: ZipFile, models: list[type[Model]], last_ids: dict[str, int]) -> None:
    """The order of `models` does not matter, since foreign keys are checked at commit."""
    require_empty_site()  # someone may have signed up while the files were copied
    connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), [model._meta.db_table for model in models]))
    for model in models:
        rows = read_rows(archive, model)
        while batch := list(islice(rows, BATCH_SIZE)):
            model._base_manager.bulk_create(batch)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    for table in last_ids.keys() & {model._meta.db_table for model in models}:
        set_last_id(table, last_ids[table])


def read_rows(archive: ZipFile, model: type[Model]) -> Iterator[Model]:
    fields = list_stored_fields(model)
    for field in fields:
        if isinstance(field, DateField):
            field.auto_now = field.auto_now_add = False  # a historical model, so no other code sees this change
    with archive.open(get_table_path(model)) as member:
        for row in map(
            json.loads, map(replace_nul_characters, member) if connection.vendor == "postgresql" else member
        ):
            yield model(**{field.attname: field.to_python(row[field.attname]) for field in fields})


def replace_nul_characters(line: bytes) -> bytes:
    """SQLite stores NUL and PostgreSQL does not. Escaped backslashes are rewritten first, so they cannot match."""
    return line.replace(rb"\\", rb"\u005c").replace(rb"\u0000", rb"\ufffd")
