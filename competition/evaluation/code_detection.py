"""Rejects code uploaded to a bundle's scorer, which may score the missing result files as 0 instead of failing."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import PurePosixPath
from typing import IO

from django.conf import settings

from competition.models import CodeProtocol, CodeSetup, Program
from scoring.errors import InvalidFile
from scoring.sandbox.programs import CodeLimits, open_zip

METADATA_NAMES = ("metadata.yaml", "metadata")
MAX_METADATA_BYTES = 64 * 1024
COMMAND_KEY = re.compile(rb"""(?:^|[{,]|\xef\xbb\xbf)[ \t]*["']?command["']?[ \t]*:""", re.MULTILINE)
SOURCE_SUFFIX = re.compile(r"\.(py[cx]?|ipynb|r|rmd|jl|m|sh|pl|rb|lua|js|java|jar|scala|c|cc|cpp|go|rs)", re.IGNORECASE)
UNPACKING_CODE = re.compile(rb"\b(tar|tarfile|untar|tgz|gz|gzip|gunzip|zcat|bz2|xz|lzma|zstd?|unpack_archive)\b")
PROJECT_FILE = re.compile(r"(readme|licen[cs]e|requirements|metadata)\b", re.IGNORECASE)


def is_program_upload(upload: IO[bytes], setup: CodeSetup | None) -> bool:
    """A bundle's phase takes both. Codabench starts an ingestion program for every upload."""
    if setup is None:
        return False
    if not setup.protocol or (setup.protocol == CodeProtocol.CODABENCH and setup.ingestion_program_id):
        return True
    limits = CodeLimits(**settings.CODE_LIMITS)
    with suppress(InvalidFile), open_zip(upload, limits.program_bytes, limits.files) as (archive, entries):
        top_directory, *others = {path.rpartition("/")[0].partition("/")[0] for path in entries} or {""}
        prefix = f"{top_directory}/" if top_directory and not others else ""
        for entry in filter(None, (entries.get(prefix + name) for name in METADATA_NAMES)):
            with archive.open(entry) as file:
                return bool(setup.ingestion_program_id or COMMAND_KEY.search(file.read(MAX_METADATA_BYTES)))
    return False


def validate_result_upload(
    upload: dict[str, bytes], program: Program, program_files: dict[str, bytes], *, runs_code: bool
) -> None:
    """Reject only what cannot be a result upload. Any other file may be a result, under a name the scorer computes."""
    if not is_from_bundle(program, program_files):
        return
    source_paths = [path for path in upload if is_source(path)]
    metadata_paths = [path for path in upload if path in METADATA_NAMES]
    if not (code_paths := source_paths + metadata_paths):
        return
    if any(is_used_by_scorer(path, program, program_files) for path in source_paths):
        return
    has_command = any(COMMAND_KEY.search(upload[path]) for path in metadata_paths)
    has_only_code = all(is_source(path) or PROJECT_FILE.match(PurePosixPath(path).name) for path in upload)
    if runs_code and has_only_code:
        raise InvalidFile(
            "Code needs a file named metadata at the top of the zip, as in the starting kit.", "no program"
        )
    if has_command or (source_paths and metadata_paths) or has_only_code:
        raise InvalidFile(
            f"This is a code submission: it holds {', '.join(code_paths[:3])}. This phase scores result files and runs "
            "no code. Run your code yourself and upload only its predictions, without source files or a metadata file.",
            "code submission",
        )


def is_from_bundle(program: Program, program_files: Collection[str]) -> bool:
    """Bundle conversion stores the image name and the metadata file. A corrected scorer may lack the file."""
    has_metadata = any(name in program_files for name in METADATA_NAMES)
    return "/" in program.environment or (has_metadata and bool(program.environment))


def is_source(path: str) -> bool:
    return bool(SOURCE_SUFFIX.fullmatch(PurePosixPath(path).suffix))


def is_unpacked_by_scorer(program: Program, program_files: dict[str, bytes]) -> bool:
    """Whether the scorer opens tar archives or compressed files itself, and so needs them unchanged."""
    sources = [content for path, content in program_files.items() if is_source(path)]
    return any(map(UNPACKING_CODE.search, [*sources, *map(str.encode, program.command)]))


def is_used_by_scorer(source_path: str, program: Program, program_files: dict[str, bytes]) -> bool:
    """Whether the scorer imports the uploaded file, or contains its name or a pattern such as `*.py`."""
    file = PurePosixPath(source_path)
    if any(file.stem in PurePosixPath(path).with_suffix("").parts for path in program_files):
        return False  # the name refers to one of the scorer's own modules
    literal = rf"""(?:["'/*}}]|%[sd])(?:{re.escape(file.name)}|{re.escape(file.suffix)})(?:["']|$)"""
    statement = rf"^[ \t]*(?:from|import) +{re.escape(source_path.removesuffix('.py'))}\b"
    sources = [content for path, content in program_files.items() if is_source(path)]
    pattern = re.compile(f"{literal}|(?m:{statement})".encode())
    return bool(pattern.search(b"\n".join([*sources, *map(str.encode, program.command)])))
