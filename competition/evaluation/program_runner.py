"""Scores a submission with a custom scorer in the sandbox. Runs only in workers."""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice
from math import isfinite
from pathlib import Path

import yaml
from django.conf import settings
from yaml import SafeLoader

from competition.core.safe_yaml import load_yaml
from competition.evaluation.code_detection import is_unpacked_by_scorer, validate_result_upload
from competition.gold.fingerprints import get_organizer_limits, is_archive, read_archive_files
from competition.models import Output, Program, Result, ScoringVersion, Submission, compute_sort_score
from scoring.errors import InvalidFile, UserError
from scoring.metrics.columns import compute_column_values
from scoring.readers.archives import is_tar, read_members
from scoring.readers.compression import decompress_stream, find_codec
from scoring.sandbox import Environment, SandboxLimits, SandboxResult, find_environment, require_sandbox, run_sandboxed
from scoring.sandbox.programs import expand_command, expand_variables
from scoring.sandbox.runner import describe_failure

PATH_VARIABLES = {
    "$program": "/app/program",
    "$input": "/app/input",
    "$output": "/app/output",
    "$predictions": "/app/input/res",
    "$hidden": "/app/input/ref",
    "$shared": "/app/shared",
    "$tmp": "/tmp",
}
TAR_NAME = re.compile(r"\.(tar(\.\w+)?|tgz)$", re.IGNORECASE)
COMPRESSED_NAME = re.compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)
RUN_METADATA = "exitCode: 0\ningestionExitCode: 0\nelapsedTime: {0}\ningestionElapsedTime: {0}\n"
LOG_EDGE_BYTES = 64 * 1024  # kept from each end
CRASH_ADVICE = " Check that the upload holds the files that they ask for, in the right form."
MAX_NAME_BYTES = 255
MAX_STORED_SCORES = 1000  # shown only to organizers


class ScorerFailed(InvalidFile):
    """The custom scorer produced no score. The message never quotes the scorer's output."""


def build_failure_fields(error: UserError) -> dict[str, str]:
    """Return the `detail` and `reason` fields of the failed job."""
    detail = f"{error} This costs you no attempt, and the organizers can see it."
    return {"detail": detail, "reason": getattr(error, "reason", "no sandbox")}


def score_with_program(submission: Submission, scoring: ScoringVersion) -> Result:
    """Return an unsaved result. The program's `Output` is saved even if it fails."""
    assert scoring.program
    result, limits = run_program(submission, scoring, scoring.program), get_program_limits(scoring.program)
    raw_scores = parse_scores(result.files)
    stored_scores = dict(islice((raw_scores or {}).items(), MAX_STORED_SCORES))
    output_fields = {"log": truncate_log(result.log), "report": find_report(result.files), "scores": stored_scores}
    Output.objects.update_or_create(submission=submission, scoring=scoring, defaults=output_fields)
    if result.failure:
        advice = CRASH_ADVICE if result.failure == "error" else ""
        message = f"The organizers' scorer {describe_failure(result.failure, limits)}.{advice}"
        raise ScorerFailed(message, f"scorer: {result.failure}")
    if raw_scores is None:
        raise ScorerFailed("The organizers' scorer wrote no readable scores.json or scores.txt.", "scorer: no score")
    columns = {column.key: column for column in scoring.program_columns}
    scores = compute_column_values([column for column in columns.values() if not column.hidden], raw_scores)
    primary = columns[scoring.primary]
    required_keys = primary.of if primary.needs_board else [primary.key]
    if all(scores[key] is None for key in required_keys):
        raise ScorerFailed(f"The organizers' scorer gave no finite number for {required_keys[0]}.", "scorer: no score")
    key = required_keys[0]  # selects a team's best run
    sort_score = compute_sort_score(scores[key], columns[key].metric)
    return Result(submission=submission, scoring=scoring, scores=scores, sort_score=sort_score)


def run_program(submission: Submission, scoring: ScoringVersion, program: Program) -> SandboxResult:
    require_sandbox()
    try:
        program_files, gold = read_archive_files(program.archive), read_archive_files(scoring.gold)
        should_unpack = not is_unpacked_by_scorer(program, program_files)
        if should_unpack and TAR_NAME.search(scoring.gold.name):
            gold = dict(read_members(scoring.gold.read(), get_organizer_limits())) or gold
    except InvalidFile as error:  # not an error in the upload, and the message may name gold files
        raise RuntimeError(f"The files of scoring version {scoring.pk} cannot be read.") from error
    upload = strip_top_directory(read_uploaded_files(submission, should_unpack=should_unpack), gold, program_files)
    if not submission.is_program:
        validate_result_upload(upload, program, program_files, runs_code=submission.phase.code_id is not None)
    if program.run_metadata and submission.is_program:  # it replaces any that the program wrote
        upload["metadata"] = RUN_METADATA.format(submission.execution.scores["runtime_seconds"]).encode()
    elif program.run_metadata:
        upload.setdefault("metadata", RUN_METADATA.format(0.0).encode())
    directories = {"program": program_files, "input/ref": gold, "input/res": upload}
    files = {f"{path}/{name}": content for path, members in directories.items() for name, content in members.items()}
    return run_sandboxed(
        [expand_command(command, PATH_VARIABLES) for command in program.command],
        files | {"input/metadata": build_submission_metadata(submission, program)},
        directory=expand_variables(program.directory, PATH_VARIABLES),
        environment=get_program_environment(program),
        limits=get_program_limits(program),
        hidden_paths=[Path(settings.HOME), Path(settings.PACKAGE)],
    )


def read_uploaded_files(submission: Submission, *, should_unpack: bool) -> dict[str, bytes]:
    """Return the files without OS metadata. A non-archive upload takes the subtask's `file` name, if set.

    A zip is always unpacked. A tar or a compressed file is unpacked if `should_unpack`.
    """
    name, content = (file := submission.get_predictions_file()).name, file.read()
    if should_unpack and find_codec(content) and not COMPRESSED_NAME.search(submission.phase.subtask.file):
        name, content = COMPRESSED_NAME.sub("", name), decompress_stream(content, settings.FILE_LIMITS)
    if not (is_archive(name, content, settings.FILE_LIMITS) or (should_unpack and is_tar(content))):
        files = {posixpath.basename(submission.phase.subtask.file) or name: content}
    else:
        files = {posixpath.normpath(path): member for path, member in read_members(content, settings.FILE_LIMITS)}
    if not any(files.values()):
        raise InvalidFile("The upload is empty. Send the file again.", "empty file")
    if any(len(path.encode()) > MAX_NAME_BYTES or path in (".", "..") for path in files):
        raise InvalidFile("A file's name is too long, or is no name. Rename it.", "wrong file in zip")
    return files


def strip_top_directory(
    upload: dict[str, bytes], gold: Collection[str], program_files: dict[str, bytes]
) -> dict[str, bytes]:
    """Remove a single top-level directory, unless the task expects it, as with one directory per language."""
    directory, *others = {path.partition("/")[0] for path in upload}
    if others or directory in upload or any(path.startswith(f"{directory}/") for path in gold):
        return upload
    contents = {path.partition("/")[2]: content for path, content in upload.items()}
    directory_pattern = re.compile(rb"[\"'/]%b[\"'/]" % re.escape(directory.encode()))
    is_reserved = directory in ("app", "input", "output", "program", "ref", "res") or directory in contents
    sources = (content for name, content in program_files.items() if name.endswith(".py"))
    if not is_reserved and any(map(directory_pattern.search, sources)):
        return contents | upload  # the match may be coincidental, so provide both paths
    return contents


def build_submission_metadata(submission: Submission, program: Program) -> bytes:
    phase_number = submission.phase.position + 1 if program.phase_number is None else program.phase_number
    metadata = {
        "submitted-by": submission.team.name if submission.team else "organizers",
        "submitted-at": submission.received_at.isoformat(timespec="seconds"),
        "competition-submission": submission.pk,
        "competition-phase": phase_number,
        "automatic-submission": submission.carried_from_id is not None,
    }
    return yaml.safe_dump(metadata).encode()


def get_program_environment(program: Program) -> Environment:
    path = settings.SCORER_ENVIRONMENTS.get(program.environment)
    environment = find_environment(path) if path else find_environment()
    needs_python_3 = any("python3" in shlex.split(command) for command in program.command)
    return find_environment() if needs_python_3 and environment.major == 2 else environment  # where 3 / 4 is 0


def get_site_limits() -> SandboxLimits:
    return SandboxLimits(**settings.SCORER_LIMITS)


def get_program_limits(program: Program) -> SandboxLimits:
    return replace(get_site_limits(), seconds=min(get_site_limits().seconds, program.seconds))


def truncate_log(log: bytes, edge_bytes: int = LOG_EDGE_BYTES) -> str:
    if len(log) > 2 * edge_bytes:
        log = log[:edge_bytes] + b"\n[...]\n" + log[-edge_bytes:]
    return log.decode(errors="replace").replace("\0", "")


def parse_scores(files: Mapping[str, bytes]) -> dict[str, float | None] | None:
    """Return None if there is no parsable scores file. A score that is not a finite number becomes None."""
    try:
        if "scores.json" in files:
            scores = json.loads(files["scores.json"], parse_int=float)
        else:
            scores = parse_scores_text(files["scores.txt"].decode("utf-8-sig", "replace"))
        return {sanitize_name(str(name)): parse_finite_number(value) for name, value in scores.items()}
    except KeyError, ValueError, AttributeError, RecursionError, UserError:
        return None


def parse_scores_text(text: str) -> object:
    """Parse line by line, since `f1:0.5` is not YAML. Of duplicate names, the least indented one applies."""
    if text.lstrip().startswith("{"):
        scores = load_yaml(text.encode(), "scores.txt")  # returns booleans as text
        return {name: SafeLoader.bool_values.get(str(value).lower(), value) for name, value in scores.items()}
    lines = sorted(text.splitlines(), key=lambda line: len(line.lstrip()) - len(line))
    pairs = (line.partition(" # ")[0].rpartition(":") for line in lines)
    return {name.strip(" \t\"'"): value.partition("#")[0].strip(" \t\"'") for name, colon, value in pairs if colon}


def parse_finite_number(value: object) -> float | None:
    try:
        return number if isfinite(number := float(value)) else None  # type: ignore[arg-type]
    except TypeError, ValueError:
        return None


def sanitize_name(name: str) -> str:
    return "".join(filter(str.isprintable, name[:200]))


def find_report(files: Mapping[str, bytes]) -> bytes:
    pages = [name for name in files if name.endswith(".html") and not name.startswith("private/")]
    report_name = min(pages, key=lambda name: (name != "detailed_results.html", name.count("/"), name), default=None)
    return files[report_name] if report_name else b""
