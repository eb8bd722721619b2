"""Files on the local disk."""

import errno
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage

from competition.core.errors import StorageRejected, StorageUnavailable

PERMANENT_ERRNOS = {errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.ENAMETOOLONG}


class DurableStorage(FileSystemStorage):
    """Calls fsync on each saved file, so an accepted upload survives a power failure as its row does."""

    def _save(self, name: str, content: File[Any]) -> str:
        try:
            name = str(super()._save(name, content))  # type: ignore[misc]
            path = Path(self.path(name))
            for entry in (path, path.parent):
                sync_to_disk(entry)
        except OSError as error:
            with suppress(OSError):
                self.delete(name)  # a partial file would only use more space
            if error.errno in PERMANENT_ERRNOS:
                raise StorageRejected(os.strerror(error.errno)) from error
            raise StorageUnavailable from error
        return name


def sync_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
