"""The files of a competition folder, on disk or in a zip. No path can resolve outside it."""

import io
import posixpath
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

from django.conf import settings
from django.core.files import File

from competition.core.zips import build_zip
from competition.gold.fingerprints import get_organizer_limits
from competition.models import StoredFile
from scoring.errors import InvalidFile, UserError
from scoring.readers.archives import read_members
from scoring.sandbox.programs import CodeLimits, unpack_zip
from scoring.task import MEGABYTE

type Entry = bytes | Path | StoredFile


@dataclass
class SourceFiles:
    entries: dict[str, Entry | None]  # None marks a symlink that is not followed

    def read_bytes(self, name: str) -> bytes:
        """Read a file by its path in the definition."""
        self.validate_size(name)
        with self.open_entry(name) as file:
            return file.read()

    def get_size(self, name: str) -> int:
        """Return the size of a file, or the total size of a directory's files."""
        if name not in self:
            directory = self.get_subdirectory(name)
            return sum(map(directory.get_size, directory.entries))
        if isinstance(entry := self.get_entry(name), StoredFile):
            return entry.size
        return entry.stat().st_size if isinstance(entry, Path) else len(entry)

    def validate_size(self, name: str) -> None:
        if self.get_size(name) > (max_bytes := settings.FILE_LIMITS.unpacked_bytes):
            raise UserError(
                f"{name} is larger than {max_bytes / MEGABYTE:g} MB, which only a download or a code input may be."
            )

    def open_entry(self, name: str) -> IO[bytes]:
        if isinstance(entry := self.get_entry(name), StoredFile):
            return entry.open_content()
        return entry.open("rb") if isinstance(entry, Path) else io.BytesIO(entry)

    def get_entry(self, name: str) -> Entry:
        if name not in self:
            raise build_missing_file_error(name)
        if (entry := self.entries[posixpath.normpath(name)]) is None:
            raise UserError(
                f"{name} is a symlink, but not to a file in the competition folder. Replace it with a copy."
            )
        return entry

    def __contains__(self, name: str) -> bool:
        return posixpath.normpath(name) in self.entries

    def read_text(self, name: str) -> str:
        try:
            return self.read_bytes(name).decode("utf-8-sig").replace("\0", "")
        except UnicodeDecodeError as error:
            raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error

    def get_subdirectory(self, name: str) -> SourceFiles:
        prefix = f"{posixpath.normpath(name)}/".removeprefix("./")
        entries = {path.removeprefix(prefix): entry for path, entry in self.entries.items() if path.startswith(prefix)}
        return SourceFiles(entries)

    def read_all(self) -> dict[str, bytes]:
        return {name: self.read_bytes(name) for name in self.entries}

    def read_or_zip(self, name: str) -> tuple[str, bytes]:
        """Return a file's name and content. A directory is returned as a zip."""
        if name in self:
            return name, self.read_bytes(name)
        self.validate_size(name)
        if not (files := self.get_subdirectory(name).read_all()):
            raise build_missing_file_error(name)
        return f"{posixpath.normpath(name)}.zip", build_zip(files)

    def open_large_file(self, name: str) -> File[Any]:
        """Like `read_or_zip`, without reading a file into memory or compressing it."""
        if name in self:
            return File(self.open_entry(name), name)
        if not (directory := self.get_subdirectory(name)).entries:
            raise build_missing_file_error(name)
        file = File(TemporaryFile(), f"{posixpath.normpath(name)}.zip")  # noqa: SIM115  the caller closes it
        with zipfile.ZipFile(file, "w") as archive:
            for path in sorted(directory.entries):
                with (
                    directory.open_entry(path) as source,
                    archive.open(zipfile.ZipInfo(path), "w", force_zip64=True) as target,
                ):
                    shutil.copyfileobj(source, target)
        return file

    def find_shallowest(self, *names: str) -> str | None:
        """Return the least nested path whose base name is in `names`. At equal depth, the earlier name wins."""
        paths = [path for name in names for path in self.entries if posixpath.basename(path) == name]
        return min(paths, key=lambda path: path.count("/"), default=None)

    def get_directory_containing(self, name: str) -> SourceFiles:
        """Return the directory that contains the file `name`, stripping its parent directories."""
        return self.get_subdirectory(posixpath.dirname(self.find_shallowest(name) or ""))


def open_source(path: Path) -> SourceFiles:
    root = path.resolve()
    entries: dict[str, Entry | None] = {}
    for file in root.rglob("*"):
        if (file.is_file() or file.is_symlink()) and not file.name.startswith(("._", ".DS_Store")):
            is_inside = file.is_file() and file.resolve().is_relative_to(root)
            entries[file.relative_to(root).as_posix()] = file if is_inside else None
    return SourceFiles(entries)


@contextmanager
def open_directory_or_archive(path: Path) -> Iterator[SourceFiles]:
    if path.is_dir():
        yield open_source(path)
    else:
        with path.open("rb") as file, open_archive(file, path.stat().st_size) as source:
            yield source


@contextmanager
def open_archive(file: IO[bytes], size: int) -> Iterator[SourceFiles]:
    """An archive within the upload limits is read into memory. A larger one must be a zip, and is unpacked to disk."""
    source = None
    if size <= settings.FILE_LIMITS.upload_bytes:
        try:
            source = open_zip(file.read())
        except InvalidFile as error:
            if error.reason != "too large" or not zipfile.is_zipfile(file):
                raise
    if source:
        yield source
        return
    with TemporaryDirectory() as name:
        unpack_zip(file, Path(name), settings.MAX_DATA_BYTES, CodeLimits(**settings.CODE_LIMITS).files)
        yield open_source(Path(name))


def open_zip(content: bytes) -> SourceFiles:
    return SourceFiles({posixpath.normpath(name): file for name, file in read_members(content, get_organizer_limits())})


def build_missing_file_error(name: str) -> UserError:
    return UserError(f"The competition folder has no file {name}.")
