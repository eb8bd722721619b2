"""Iterates over the files in nested archives, any of which may contain a gold."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress

from scoring.errors import InvalidFile
from scoring.readers.archives import convert_npz, is_npz, is_tar, open_tar, read_members
from scoring.readers.compression import decompress_stream, find_codec
from scoring.task import MEGABYTE, Limits

MAX_DEPTH = 6  # a .tar.gz is two levels
CHECKPOINT_DIRECTORY = ".ipynb_checkpoints"
CORRUPTION_ERRORS = (OSError, EOFError, ValueError, zlib.error)


def iter_nested_files(
    name: str, content: bytes, limits: Limits, *, with_checkpoints: bool = False
) -> Iterator[tuple[str, bytes]]:
    """Yield (name, content) of each leaf file. All levels together may use three times `limits`."""
    stack, total_bytes, member_count = [(name, content, 0)], 0, 0
    while stack:
        name, content, depth = stack.pop()
        try:
            members = unpack_archive(name, content, limits)
            members += read_checkpoints(content, limits) if with_checkpoints else []
        except InvalidFile as error:
            if depth == 0 or error.reason == "too large":
                raise
            members = []  # such as a zip with a password
        total_bytes += sum(len(member) for _, member in members)
        member_count += len(members)
        is_too_large = total_bytes > 3 * limits.unpacked_bytes or member_count > 3 * limits.members
        if is_too_large or (members and depth == MAX_DEPTH):
            raise build_archive_limit_error(limits)
        stack += [(*member, depth + 1) for member in members]
        if not members:
            yield name, content


def unpack_archive(name: str, content: bytes, limits: Limits) -> list[tuple[str, bytes]]:
    """Return the members, or an empty list if `content` is not an archive."""
    if is_tar(content):
        with open_tar(content, limits) as entries:
            return [(path, read_member()) for path, read_member in entries]
    if find_codec(content):
        return [(name, decompress_stream(content, limits))]
    members = list(read_members(content, limits))
    if len(members) > 1 and is_npz(content, limits):
        with suppress(InvalidFile):  # the arrays are also searched one by one
            members.append((name, convert_npz(content, limits)))  # the ids and the labels may be separate arrays
    return members


def read_checkpoints(content: bytes, limits: Limits) -> list[tuple[str, bytes]]:
    """Return the Jupyter checkpoints in a zip. `read_members` skips them, but they are part of the download."""
    if not content.startswith(b"PK\x03\x04") or CHECKPOINT_DIRECTORY.encode() not in content:
        return []
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = [entry for entry in archive.infolist() if CHECKPOINT_DIRECTORY in entry.filename]
            if sum(entry.file_size for entry in entries) > limits.unpacked_bytes:
                raise build_archive_limit_error(limits)
            # zipfile bounds its output for these two methods only, and only if it is given a size.
            if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
                raise zipfile.BadZipFile
            return [(entry.filename, archive.open(entry).read(entry.file_size + 1)) for entry in entries]
    except (*CORRUPTION_ERRORS, zipfile.BadZipFile, RuntimeError) as error:
        raise InvalidFile(f"Its {CHECKPOINT_DIRECTORY} cannot be unpacked. Leave it out.", "damaged archive") from error


def build_archive_limit_error(limits: Limits) -> InvalidFile:
    return InvalidFile(
        f"It unpacks to more than {limits.unpacked_bytes / MEGABYTE:g} MB, {limits.members:,} files or {MAX_DEPTH} "
        "levels of archives. Leave out what is not needed.",
        "too large",
    )
