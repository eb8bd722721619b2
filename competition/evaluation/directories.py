"""The directories into which a code worker unpacks programs and inputs. A directory in use is locked with `flock`."""

import fcntl
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from filelock import FileLock, Timeout

from competition.models import StoredFile
from scoring.errors import InvalidFile
from scoring.sandbox.programs import CodeLimits, unpack_input

INPUT_RETENTION_SECONDS = 24 * 3600
TEMPORARY_PREFIX = "temporary-"
MIN_TEMPORARY_SECONDS = 10  # a new directory is not locked yet


def get_root_directory() -> Path:
    (root := Path(settings.HOME, "unpacked")).mkdir(mode=0o700, exist_ok=True)
    return root


@contextmanager
def lock_directory(directory: Path, operation: int = fcntl.LOCK_SH) -> Iterator[Path]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield directory
    finally:
        os.close(descriptor)


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    with TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=get_root_directory()) as name, lock_directory(Path(name)):
        yield Path(name)


@contextmanager
def open_input_directory(file: StoredFile, limits: CodeLimits) -> Iterator[Path]:
    """Each machine unpacks an input once. It appears by a rename, so a killed worker leaves no partial input."""
    directory = get_root_directory() / f"input-{file.pk}-{file.sha256}"
    with ExitStack() as stack:
        with FileLock(directory.with_suffix(".lock")):
            if not directory.exists():
                with create_temporary_directory() as temporary_directory, file.open_content() as content:
                    (unpacked_directory := temporary_directory / "input").mkdir()
                    try:
                        unpack_input(file.name, content, unpacked_directory, limits)
                    except InvalidFile as error:  # not an error in the upload, and the message may name hidden files
                        raise RuntimeError(f"The input file {file.pk} cannot be unpacked.") from error
                    unpacked_directory.rename(directory)
            os.utime(directory)
            stack.enter_context(lock_directory(directory))
        yield directory


def delete_unused_directories() -> None:
    """Delete what killed workers left, and the inputs that were not used for `INPUT_RETENTION_SECONDS`."""
    for directory in filter(Path.is_dir, get_root_directory().iterdir()):
        is_temporary = directory.name.startswith(TEMPORARY_PREFIX)
        # BlockingIOError and Timeout mean that it is in use, and FileNotFoundError that another worker deleted it.
        with suppress(BlockingIOError, Timeout, FileNotFoundError), ExitStack() as stack:
            if time.time() - directory.stat().st_mtime > (
                MIN_TEMPORARY_SECONDS if is_temporary else INPUT_RETENTION_SECONDS
            ):
                if not is_temporary:
                    stack.enter_context(FileLock(directory.with_suffix(".lock"), blocking=False))
                stack.enter_context(lock_directory(directory, fcntl.LOCK_EX | fcntl.LOCK_NB))
                shutil.rmtree(directory.rename(directory.with_name(f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}")))
