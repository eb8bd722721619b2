"""Unpacks and runs a participant's program. The site and `tallyboard run` share it."""

import re
import shlex
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from scoring.errors import InvalidFile
from scoring.messages import format_examples, quote_text
from scoring.sandbox.bubblewrap import SandboxLimits
from scoring.sandbox.environments import Environment
from scoring.sandbox.runner import PollCallback, SandboxResult, describe_failure, run_sandboxed
from scoring.sandbox.seccomp import build_seccomp_filter
from scoring.task import MEGABYTE

GIGABYTE = 1024 * MEGABYTE
INPUT_PATH, OUTPUT_PATH, PROGRAM_PATH = "/app/input_data", "/app/output", "/app/program"
SCRIPT_NAME = re.compile(r"\w[\w./-]*\.(py|sh|R|jl|js|jar)|\./[\w./-]+")
IGNORED_PATH = re.compile(r"/$|(^|/)(__MACOSX/|\.DS_Store$)")
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
MAX_PATH_DEPTH = 50
SCAN_BYTES = 16 * MEGABYTE


@dataclass(frozen=True)
class CodeLimits(SandboxLimits):
    seconds: float = 6 * 3600  # the most that a phase can allow
    memory_bytes: int = 8 * GIGABYTE
    processes: int = 256
    output_bytes: int = 100 * MEGABYTE
    temporary_bytes: int = GIGABYTE
    program_bytes: int = 4 * GIGABYTE  # both zipped and unpacked
    input_bytes: int = 10 * GIGABYTE  # likewise
    files: int = 200_000  # in a program or an input


@contextmanager
def open_zip(
    archive: IO[bytes], max_bytes: int, max_files: int
) -> Iterator[tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]]:
    """Yield the zip and its files by path, without reading them into memory."""
    if count_zip_entries(archive) > 2 * max_files:  # parsing the entries would exhaust the memory
        raise InvalidFile(f"The zip holds more than {max_files:,} files. Leave some out.", "too large")
    try:
        with zipfile.ZipFile(archive) as zip_file:
            paths = ((entry.filename.replace("\\", "/"), entry) for entry in zip_file.infolist())
            entries = {path: entry for path, entry in paths if not IGNORED_PATH.search(path)}
            validate_entries(entries, max_bytes, max_files)
            yield zip_file, entries
    except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise InvalidFile("The zip has a file and a directory of one name.", "damaged archive") from error
    except ZIP_ERRORS as error:
        raise InvalidFile("The zip is damaged or cut off. Zip the files again.", "damaged archive") from error


def unpack_zip(archive: IO[bytes], directory: Path, max_bytes: int, max_files: int) -> None:
    """Write the members below `directory`, as regular files that the sandbox's user can read and execute."""
    with open_zip(archive, max_bytes, max_files) as (zip_file, entries):
        for path, entry in entries.items():
            (target := directory / path).parent.mkdir(parents=True, exist_ok=True)
            with zip_file.open(entry) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file, MEGABYTE)
    for target in (directory, *directory.rglob("*")):
        target.chmod(0o755)


def is_zip_name(name: str) -> bool:
    return name.casefold().endswith(".zip")


def count_zip_entries(archive: IO[bytes]) -> int:
    """An upper bound: the number of central directory signatures in the file."""
    archive.seek(0)
    return sum(chunk.count(b"PK\x01\x02") for chunk in iter(lambda: archive.read(SCAN_BYTES), b""))


def validate_entries(entries: dict[str, zipfile.ZipInfo], max_bytes: int, max_files: int) -> None:
    directories = set[PurePosixPath]()
    for name, entry in entries.items():
        path = PurePosixPath(name)
        is_too_long = (
            len(path.parts) > MAX_PATH_DEPTH or len(name) > 1000 or any(len(p.encode()) > 255 for p in path.parts)
        )
        if path.is_absolute() or ".." in path.parts or not path.parts or is_too_long:
            raise InvalidFile(f"The path {quote_text(name)} is too long, or leaves the zip.", "wrong file in zip")
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise InvalidFile(f"{quote_text(name)} is a link. Zip the file that it points to.", "wrong file in zip")
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            message = f"{quote_text(name)} has a password or an unusual compression. Zip it with the default settings."
            raise InvalidFile(message, "damaged archive")
        directories.update(path.parents)
        if len(entries) > max_files or len(directories) > max_files:
            raise InvalidFile(f"The zip holds more than {max_files:,} files. Leave some out.", "too large")
    if sum(entry.file_size for entry in entries.values()) > max_bytes:
        raise InvalidFile(f"The zip unpacks to more than {max_bytes / MEGABYTE:,g} MB.", "too large")


def find_script_name(command: str) -> str:
    """Return the first argument that names a script of the program, or an empty string."""
    arguments = (argument.removeprefix("$program/") for argument in shlex.split(command))
    return next(filter(SCRIPT_NAME.fullmatch, arguments), "").removeprefix("./")


def unpack_program(name: str, upload: IO[bytes], directory: Path, command: str, limits: CodeLimits) -> Path:
    """Return the working directory. `upload` is a zip, or the one script that `command` names."""
    script_name = find_script_name(command)
    if name == script_name:
        copy_file(upload, directory / name)
    elif zipfile.is_zipfile(upload):
        unpack_zip(upload, directory, limits.program_bytes, limits.files)
    else:
        raise InvalidFile(f"This phase runs code. Upload a zip with your program, for: {command}", "no program")
    return find_working_directory(directory, script_name)


def unpack_input(name: str, file: IO[bytes], directory: Path, limits: CodeLimits) -> None:
    """A file that is not named like a zip, such as a workbook, becomes the directory's only file."""
    if is_zip_name(name):
        unpack_zip(file, directory, limits.input_bytes, limits.files)
    else:
        copy_file(file, directory / name)


def copy_file(source: IO[bytes], target: Path) -> None:
    source.seek(0)
    with target.open("wb") as file:
        shutil.copyfileobj(source, file, MEGABYTE)
    for path in (target.parent, target):
        path.chmod(0o755)


def find_working_directory(directory: Path, script_name: str) -> Path:
    """Skip enclosing directories, which zipping a directory adds."""
    while not (script_name and (directory / script_name).is_file()):
        children = sorted(directory.iterdir())
        if len(children) == 1 and children[0].is_dir() and script_name:
            directory = children[0]
        elif script_name:
            names = format_examples([child.name for child in children]) or "nothing"
            raise InvalidFile(f"The program has no {script_name} at its top. It holds {names}.", "no program")
        else:
            break
    return directory


class ProgramRun(NamedTuple):
    arguments: list[str]
    mounts: Mapping[str, Path]  # read-only
    files: Mapping[str, bytes] = {}  # writable, below /app


def plan_program_run(command: str, program_directory: Path, input_directory: Path) -> ProgramRun:
    arguments = expand_command(command, {"$input": INPUT_PATH, "$output": OUTPUT_PATH, "$program": PROGRAM_PATH})
    return ProgramRun(arguments, {PROGRAM_PATH: program_directory, INPUT_PATH: input_directory})


def run_participant_program(
    run: ProgramRun,
    *,
    environment: Environment,
    limits: CodeLimits,
    hidden_paths: Iterable[Path] = (),
    on_poll: PollCallback | None = None,
) -> SandboxResult:
    return run_sandboxed(
        [run.arguments],
        run.files,
        environment=environment,
        limits=limits,
        hidden_paths=hidden_paths,
        mounts=run.mounts,
        seccomp_filter=build_seccomp_filter(),
        on_poll=on_poll,
    )


def expand_command(command: str, variables: dict[str, str]) -> list[str]:
    return [expand_variables(argument, variables) for argument in shlex.split(command)]


def expand_variables(text: str, variables: dict[str, str]) -> str:
    return re.sub("|".join(map(re.escape, variables)), lambda match: variables[match[0]], text)


def validate_result(result: SandboxResult, limits: SandboxLimits) -> None:
    """The message names only the kind of failure, so it is safe after a run on hidden input."""
    if result.failure:
        raise InvalidFile(f"The program {describe_failure(result.failure, limits)}.", f"program: {result.failure}")
    if result.has_special_files:
        raise InvalidFile("The program left a link or a special file in its output directory.", "program: link")
    if not any(result.files.values()):
        raise InvalidFile("The program wrote no predictions to its output directory.", "program: no output")
