"""The backup format, shared by writing and restoring."""

from collections.abc import Iterable
from typing import Any, Literal

from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, Model
from pydantic import BaseModel

MANIFEST_PATH = "tallyboard-backup.json"


class Manifest(BaseModel):
    format: Literal[1] = 1
    version: str
    migrations: list[tuple[str, str]]  # the latest migration of each app
    rows: int = 0
    last_ids: dict[str, int] = {}  # by table
    files: list[str] = []
    missing: list[str] = []

    def __str__(self) -> str:
        return f"{self.rows:,} rows and {len(self.files):,} files"


def list_historical_models(loader: MigrationLoader, migrations: Iterable[tuple[str, str]]) -> list[type[Model]]:
    models = loader.project_state(list(migrations)).apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.managed and not model._meta.proxy]


def list_stored_fields(model: type[Model]) -> list[Field[Any, Any]]:
    return [field for field in model._meta.concrete_fields if not field.generated]


def get_table_path(model: type[Model]) -> str:
    return f"tables/{model._meta.label_lower}.jsonl"


def get_file_path(name: str) -> str:
    return f"files/{name}"
