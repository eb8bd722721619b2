"""Zip and tar archives and compressed files, unpacked within limits."""

import hashlib
import io
import re
import struct
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import PurePosixPath

from scoring.errors import InvalidFile
from scoring.messages import format_examples, quote_text
from scoring.readers.binary_tables import ArrayReducer, convert_arrays, convert_binary_table
from scoring.readers.compression import decompress_stream, find_codec, format_size, validate_unpacked_size
from scoring.readers.decoding import convert_to_utf8
from scoring.readers.routing import list_path_suffixes
from scoring.task import DEFAULT_LIMITS, MEGABYTE, Limits

_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_TAR_HEADER = re.compile(rb".{257}ustar(\0|  \0)", re.DOTALL)
_OTHER_ARCHIVE = re.compile(rb"7z\xbc\xaf|Rar!\x1a")
_IGNORED_PATH = re.compile(r"(^|/)(__MACOSX/|\.ipynb_checkpoints/|\._|(\.DS_Store|Thumbs\.db|desktop\.ini)$)|/$|^$")
_AUXILIARY_FILE = re.compile(r"(readme|licen[cs]e|description)(\..*)?|metadata|\..*|.*\.(md|pdf|docx|py|ipynb)")
_ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    OverflowError,
    RuntimeError,
    struct.error,
)


type Members = dict[str, Callable[[], bytes]]  # each file's path, and a function that reads it


def list_member_names(content: bytes, limits: Limits = DEFAULT_LIMITS) -> list[str]:
    """The paths of an archive's files, without system metadata. Empty for a workbook or any other file."""
    if not _has_members(content, limits):
        return []
    with _open_archive(content, limits) as members:
        return list(members)


def read_members(content: bytes, limits: Limits = DEFAULT_LIMITS) -> Iterator[tuple[str, bytes]]:
    """The path and content of each file in an archive. Absolute paths and `..` are rejected."""
    if not _has_members(content, limits):
        return
    with _open_archive(content, limits) as members:
        for name in members:
            if name.startswith("/") or ".." in name.split("/"):
                raise InvalidFile(
                    f"The path {quote_text(name)} leads out of the zip. Zip the files again.", "damaged archive"
                )
        for name, read_member in members.items():
            yield name, read_member()


def is_workbook(content: bytes, limits: Limits = DEFAULT_LIMITS) -> bool:
    if not content.startswith(_ZIP_SIGNATURES):
        return False
    with _open_zip(content, limits) as (_, files):
        return "xl/workbook.xml" in files


def is_npz(content: bytes, limits: Limits) -> bool:
    if not content.startswith(_ZIP_SIGNATURES):
        return False
    with _open_zip(content, limits) as (_, files):
        return bool(files) and all(name.endswith(".npy") and "/" not in name for name in files)


def is_tar(content: bytes) -> bool:
    return bool(_TAR_HEADER.match(content))


def iter_member_chunks(content: bytes, limits: Limits) -> Iterator[bytes]:
    """The decompressed content of all members of a zip, in chunks of 1 MB."""
    with _open_zip(content, limits) as (archive, files):
        for entry in files.values():
            with archive.open(entry) as file:
                while chunk := file.read(MEGABYTE):
                    yield chunk


def unpack_file(
    content: bytes,
    limits: Limits,
    notes: list[str],
    member: str = "",
    other_members: Collection[str] = (),
    reduce_arrays: ArrayReducer = dict,
) -> bytes:
    """Return the one data file in `content`, as UTF-8 text or as a workbook. A binary table becomes JSON."""
    content = extract_file(content, limits, notes, member, other_members)
    if is_workbook(content, limits):
        return content
    if is_npz(content, limits):
        return convert_npz(content, limits, reduce_arrays)
    return convert_to_utf8(convert_binary_table(content, limits, reduce_arrays), notes)


def convert_npz(content: bytes, limits: Limits, reduce_arrays: ArrayReducer = dict) -> bytes:
    return convert_arrays(dict(read_members(content, limits)), limits, reduce_arrays)


def extract_file(
    content: bytes, limits: Limits, notes: list[str], member: str = "", other_members: Collection[str] = ()
) -> bytes:
    """Return `content` itself, or the one data file in it if it is compressed or an archive."""
    if len(content) > limits.upload_bytes:
        raise InvalidFile(f"The file is larger than {format_size(limits.upload_bytes)}. Try zipping it.", "too large")
    if _OTHER_ARCHIVE.match(content):
        raise InvalidFile("This kind of archive is not supported. Send a zip, or the file itself.", "unreadable file")
    if not _has_members(content, limits):
        content = decompress_stream(content, limits)
    else:
        with _open_archive(content, limits) as members:
            subtask_files = set(map(_normalize_file_name, (member, *other_members)))
            if is_npz(content, limits) and subtask_files.isdisjoint(map(_normalize_file_name, members)):
                return content
            name = _select_member(list(members), member, other_members)
            content = members[name]()
        if len(members) > 1 and _normalize_file_name(name) != _normalize_file_name(member):
            notes.append(f"Read {quote_text(name)} and ignored the other files in the zip.")
    is_archive = find_codec(content) or _OTHER_ARCHIVE.match(content) or _has_members(content, limits)
    if is_archive and not is_npz(content, limits):
        raise InvalidFile("The archive holds another archive. Send a plain zip, or the file itself.", "nested archive")
    return content


def _has_members(content: bytes, limits: Limits) -> bool:
    if content.startswith(_ZIP_SIGNATURES):
        return not is_workbook(content, limits)
    return is_tar(decompress_stream(content, limits, tarfile.BLOCKSIZE))


def _normalize_file_name(path: str) -> str:
    return PurePosixPath(path).name.casefold()


def is_auxiliary_file(path: str) -> bool:
    """Whether `path` names documentation or code, and no data."""
    return bool(_AUXILIARY_FILE.fullmatch(_normalize_file_name(path)))


def _select_member(names: list[str], member: str, other_members: Collection[str]) -> str:
    other_paths = {path.casefold() for path in other_members if "/" in path}
    exact_matches = [name for name in names if member and member.casefold() in list_path_suffixes(name)]
    if "/" in member and len(exact_matches) == 1:
        return exact_matches[0]
    if "/" in member and any("/" in name and other_paths.intersection(list_path_suffixes(name)) for name in names):
        raise InvalidFile(
            f"The zip holds other subtasks' files, but no single {quote_text(member)}.", "wrong file in zip"
        )
    candidates = (
        [name for name in names if _normalize_file_name(name) == _normalize_file_name(member)]
        or [name for name in names if not is_auxiliary_file(name)]
        or names
    )
    if not candidates:
        raise InvalidFile("The zip is empty. Zip the file again.", "empty file")
    if len(candidates) > 1:
        remedy = f"Name exactly one {quote_text(member)}, or send it alone." if member else "Send only one."
        raise InvalidFile(
            f"The zip holds several files: {format_examples(candidates, 6)}. {remedy}", "wrong file in zip"
        )
    if _normalize_file_name(candidates[0]) in set(map(_normalize_file_name, other_members)) - {
        _normalize_file_name(member)
    }:
        remedy = f"This subtask needs {quote_text(member)}." if member else "Send it to that subtask."
        raise InvalidFile(
            f"The zip holds only {quote_text(candidates[0])}, which is another subtask's file. {remedy}",
            "wrong file in zip",
        )
    return candidates[0]


@contextmanager
def _open_archive(content: bytes, limits: Limits) -> Iterator[Members]:
    if content.startswith(_ZIP_SIGNATURES):
        with _open_zip(content, limits) as (archive, files):
            yield {path: partial(_read_member, archive, entry) for path, entry in files.items()}
    else:
        with open_tar(decompress_stream(content, limits), limits) as entries:
            paths = ((path.removeprefix("./"), read) for path, read in entries)
            members = [(path, read) for path, read in paths if not _IGNORED_PATH.search(path)]
            _validate_member_count(len(members), limits.members, limits)
            yield _merge_duplicates(members, lambda read: read())


@contextmanager
def open_tar(content: bytes, limits: Limits) -> Iterator[list[tuple[str, Callable[[], bytes]]]]:
    """Yield the path and reader of each regular file, system metadata included. Links are never followed."""
    try:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            entries = list(islice(archive, _get_entry_limit(limits) + 1))
            _validate_member_count(len(entries), _get_entry_limit(limits), limits)
            validate_unpacked_size(sum(abs(entry.size) for entry in entries), limits)
            yield [(entry.name, partial(_read_tar_member, archive, entry)) for entry in entries if entry.isfile()]
    except _ARCHIVE_ERRORS as error:
        raise InvalidFile("The tar archive is damaged or cut off. Pack it again.", "damaged archive") from error


def _read_tar_member(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
    file = archive.extractfile(entry)
    return file.read() if file else b""


def _get_entry_limit(limits: Limits) -> int:
    """The margin allows for directories and system metadata."""
    return 20 * limits.members + 1000


def _validate_member_count(count: int, maximum: int, limits: Limits) -> None:
    if count > maximum:
        raise InvalidFile(f"The archive holds more than {limits.members:,} files. Leave some out.", "too large")


def _merge_duplicates[Entry](entries: list[tuple[str, Entry]], read: Callable[[Entry], bytes]) -> dict[str, Entry]:
    """Entries with one path must have the same content."""
    counts, digests = Counter(path for path, _ in entries), dict[str, bytes]()
    for path, entry in entries:
        if counts[path] > 1 and digests.setdefault(path, digest := hashlib.sha256(read(entry)).digest()) != digest:
            raise InvalidFile(
                f"The archive holds two different files named {quote_text(path)}. Pack only the right one.",
                "wrong file in zip",
            )
    return dict(entries)


@contextmanager
def _open_zip(content: bytes, limits: Limits) -> Iterator[tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]]:
    _validate_member_count(content.count(b"PK\x01\x02"), _get_entry_limit(limits), limits)  # faster than parsing
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            paths = ((entry.filename.replace("\\", "/"), entry) for entry in archive.infolist())
            files = [(path, entry) for path, entry in paths if not _IGNORED_PATH.search(path)]
            _validate_member_count(len(files), limits.members, limits)
            validate_unpacked_size(sum(entry.file_size for _, entry in files), limits)
            for path, entry in files:
                # zipfile bounds its output for these two methods only.
                if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InvalidFile(
                        f"{quote_text(path)} has a password or an unusual compression. "
                        "Zip it with the default settings.",
                        "damaged archive",
                    )
            yield archive, _merge_duplicates(files, partial(_read_member, archive))
    except _ARCHIVE_ERRORS as error:
        raise InvalidFile("The zip is damaged or cut off. Zip the file again.", "damaged archive") from error


def _read_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)  # bounded, because the entry may understate its size


def list_file_names(name: str, content: bytes, limits: Limits = DEFAULT_LIMITS) -> set[str]:
    """The casefolded file names in a zip, or `name` for any other file."""
    names = []
    with suppress(InvalidFile):  # the error is reported when the file is parsed
        if not content.startswith(_ZIP_SIGNATURES):  # a tar is decompressed whole, and this runs in the web process
            limits = replace(limits, unpacked_bytes=min(limits.unpacked_bytes, limits.upload_bytes))
        names = list_member_names(content, limits)
    return {PurePosixPath(path).name.casefold() for path in names or [name]}
