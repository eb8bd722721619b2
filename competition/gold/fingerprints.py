"""Reads organizers' archives, and fingerprints the gold files of custom scorers."""

import codecs
import hashlib
import io
import posixpath
import re
from dataclasses import replace
from itertools import chain, islice

from django.conf import settings

from competition.gold.nested_archives import iter_nested_files
from competition.models import ScoringVersion, StoredFile
from scoring.errors import prefix_errors
from scoring.readers.archives import is_workbook, read_members
from scoring.task import Limits

MAX_ORGANIZER_FILES = 50_000
ZIP_BASED_SUFFIXES = (".npz", ".pt", ".pth", ".keras", ".docx", ".ods", ".jar")
NON_GOLD_FILE_NAME = re.compile(r"(readme|licen[cs]e)(\..*)?|metadata(\.yaml)?", re.IGNORECASE)


def get_organizer_limits() -> Limits:
    """Allow more archive members, since organizers' data may have one file per item."""
    return replace(settings.FILE_LIMITS, members=max(settings.FILE_LIMITS.members, MAX_ORGANIZER_FILES))


def is_archive(name: str, content: bytes, limits: Limits) -> bool:
    is_zip = content.startswith((b"PK\x03\x04", b"PK\x05\x06"))
    return is_zip and not name.lower().endswith(ZIP_BASED_SUFFIXES) and not is_workbook(content, limits)


def read_archive_files(file: StoredFile) -> dict[str, bytes]:
    """Return the members of `file` if it is a zip, and otherwise the file itself."""
    content, limits = file.read(), get_organizer_limits()
    with prefix_errors(file.name):
        return dict(read_members(content, limits)) if is_archive(file.name, content, limits) else {file.name: content}


def compute_file_fingerprint(content: bytes) -> str:
    """The hash ignores line endings and cell separators, and also row order if the rows start with ids."""
    cells = content.removeprefix(codecs.BOM_UTF8).translate(bytes.maketrans(b",;\r", b"  \n"))
    rows = filter(None, map(bytes.split, io.BytesIO(cells)))
    first_rows = list(islice(rows, 1000))
    lines = (b" ".join(row) + b"\n" for row in chain(first_rows, rows))
    digest = hashlib.sha256()
    if len({row[0] for row in first_rows if len(row) > 1}) == len(first_rows):
        digest.update(b"%d" % sum(int.from_bytes(hashlib.sha256(line).digest()) for line in lines))
    else:
        for line in lines:
            digest.update(line)
    return digest.hexdigest()[:32]


def compute_part_fingerprints(scoring: ScoringVersion) -> dict[str, str]:
    """Map fingerprints to the names of files that may contain answers: the gold's, or else the program's."""
    assert scoring.program
    for file in (scoring.gold, scoring.program.archive):
        members = iter_nested_files(file.name, file.read(), get_organizer_limits()) if read_archive_files(file) else ()
        parts = {
            compute_file_fingerprint(content): name
            for name, content in members
            if content.strip() and not NON_GOLD_FILE_NAME.fullmatch(posixpath.basename(name))
        }
        if parts:
            return {part: name for part, name in parts.items() if name not in scoring.program.not_secret} or parts
    return {}
