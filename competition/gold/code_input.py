"""Validates the hidden input of a phase that runs code. Runs only in workers."""

import hashlib
import zipfile
from collections.abc import Iterable

from django.conf import settings

from competition.gold.download_scan import get_gold_source, scan_download
from competition.gold.fingerprints import read_archive_files
from competition.models import ScoringVersion, StoredFile
from competition.permissions.gold_visibility import contains_gold
from scoring.errors import UserError, prefix_errors
from scoring.sandbox.programs import CodeLimits, is_zip_name, open_zip


def validate_code_input(file: StoredFile, scoring: ScoringVersion | None) -> None:
    """Reject an input that cannot be unpacked, or from which programs could read the gold of `scoring`."""
    scoring = None if scoring and scoring.is_collection else scoring
    limits = CodeLimits(**settings.CODE_LIMITS)
    if file.size > limits.input_bytes:
        raise UserError(f"{file} is larger than {limits.input_bytes / 2**20:,g} MB.")
    gold_contents = list_gold_contents(scoring) if scoring else []
    has_gold = file.sha256 in {hashlib.sha256(content).hexdigest() for content in gold_contents}
    if is_zip_name(file.name):
        with (
            prefix_errors(file.name),
            file.open_content() as content,
            open_zip(content, limits.input_bytes, limits.files) as (archive, entries),
        ):
            has_gold |= contains_all_files(archive, entries.values(), gold_contents)
    if scoring and not scoring.program and file.size <= settings.FILE_LIMITS.upload_bytes:
        findings = scan_download(file, {scoring.task}, {get_gold_source(scoring)})
        has_gold |= contains_gold(findings, scoring.fingerprint)
    if has_gold:
        raise UserError(f"The input {file} holds the gold, which programs could read. Remove the answers from it.")


def list_gold_contents(scoring: ScoringVersion) -> list[bytes]:
    """Of a custom scorer's gold, only the whole is compared, since it may share files such as a label list."""
    if not scoring.program:
        return [scoring.gold.read()]
    files = read_archive_files(scoring.gold)
    return [content for name, content in files.items() if name not in scoring.program.not_secret]


def contains_all_files(archive: zipfile.ZipFile, entries: Iterable[zipfile.ZipInfo], contents: list[bytes]) -> bool:
    sizes = set(map(len, contents))
    members = {hashlib.sha256(archive.read(entry)).digest() for entry in entries if entry.file_size in sizes}
    return bool(contents) and all(hashlib.sha256(content).digest() in members for content in contents)
