"""Sets up Django and checks the database schema for a command."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import OperationalError, connection, connections
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from scoring.errors import UserError
from tallyboard.config import HOME


def open_site(*, migrate: bool = False, during_migration: Callable[[], object] = lambda: None) -> None:
    """Always migrates an embedded database, and a shared one only with `migrate`.

    `during_migration` runs concurrently with any migration, and must not use the database.
    """
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tallyboard.settings")
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise UserError(str(error)) from error
    with FileLock(HOME / "migrate.lock"):
        try:
            executor = MigrationExecutor(connection)
        except OperationalError as error:
            raise UserError(f"The database cannot be opened: {error}") from error
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if not (migrate or settings.EMBEDDED_DATABASE):
            raise UserError("The database is not up to date. Run `tallyboard migrate`.")
        run_in_forked_process(partial(call_command, "migrate", verbosity=0), during_migration)


def run_in_forked_process[T](function: Callable[[], T], during_migration: Callable[[], object] = lambda: None) -> T:
    """Keeps `function` from fragmenting the memory that workers share. The caller has no threads yet."""
    connections.close_all()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        future = pool.submit(function)
        during_migration()
        return future.result()
