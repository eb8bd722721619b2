"""How Codabench and CodaLab run an upload and an ingestion program. Neither gets the gold here."""

import shlex
from pathlib import Path

from competition.core.safe_yaml import load_yaml
from competition.core.validation import validate_model
from competition.evaluation.code_detection import COMMAND_KEY, MAX_METADATA_BYTES, METADATA_NAMES
from competition.gold.fingerprints import read_archive_files
from competition.models import CodeProtocol, CodeSetup
from competition.schema import ProgramMetadata
from scoring.errors import InvalidFile
from scoring.sandbox.programs import INPUT_PATH, OUTPUT_PATH, ProgramRun, expand_command
from scoring.task import MEGABYTE

MAX_WRITABLE_BYTES = 100 * MEGABYTE  # a larger upload is mounted read-only instead of being copied


def plan_bundle_run(setup: CodeSetup, upload_directory: Path, input_directory: Path) -> ProgramRun:
    """The ingestion program and the upload's own command run concurrently. As there, exit codes are ignored."""
    if len(children := list(upload_directory.iterdir())) == 1 and find_metadata(children[0]):
        upload_directory = children[0]
    is_codalab, metadata_path = setup.protocol == CodeProtocol.CODALAB, find_metadata(upload_directory)
    ingestion_name = "ingestion_program" if is_codalab else "program"
    upload_name = "ingested_program" if setup.ingestion_program and not is_codalab else "program"
    variables = {
        "$input": INPUT_PATH,
        "$output": OUTPUT_PATH,
        "$predictions": OUTPUT_PATH,
        "$shared": "/app/shared",
        "$tmp": "/tmp" if is_codalab else OUTPUT_PATH,
        "$ingestion_program": f"/app/{ingestion_name}",
        "$submission_program": f"/app/{upload_name}",
    }

    def build_step(name: str, commands: list[str], *prefix: str) -> str:
        arguments = (expand_command(command, variables | {"$program": f"/app/{name}"}) for command in commands)
        steps = [["cd", "/app" if is_codalab else f"/app/{name}"], *([*prefix, *words] for words in arguments)]
        return f"({' && '.join(map(shlex.join, steps))}) &"

    files, mounts, steps = dict[str, bytes](), {INPUT_PATH: input_directory}, []
    paths = [path for path in upload_directory.rglob("*") if path.is_file()]
    if sum(path.stat().st_size for path in paths) > MAX_WRITABLE_BYTES:
        mounts[f"/app/{upload_name}"] = upload_directory
    else:
        files |= {f"{upload_name}/{path.relative_to(upload_directory)}": path.read_bytes() for path in paths}
        if not (metadata_path or is_codalab):  # this is how Codabench passes results on
            steps.append(f"cp -r /app/{upload_name}/. {OUTPUT_PATH};")
    if upload_commands := read_commands(metadata_path):
        steps.append(build_step(upload_name, upload_commands))
    if setup.ingestion_program:
        ingestion_files = read_archive_files(setup.ingestion_program)
        files |= {f"{ingestion_name}/{path}": content for path, content in ingestion_files.items()}
        prefix = ["env", f"PYTHONPATH=/app/{upload_name}"] if is_codalab else []
        steps.append(build_step(ingestion_name, [setup.command], *prefix))
    elif not upload_commands:
        raise InvalidFile("The upload's metadata file has no command, so there is nothing to run.", "no program")
    return ProgramRun(["sh", "-c", " ".join([*steps, "wait"])], mounts, files)


def find_metadata(directory: Path) -> Path | None:
    return next((path for name in METADATA_NAMES if (path := directory / name).is_file()), None)


def read_commands(metadata_path: Path | None) -> list[str]:
    """Sample uploads have metadata files of free text, which hold no command."""
    if metadata_path is None:
        return []
    with metadata_path.open("rb") as file:
        content = file.read(MAX_METADATA_BYTES)
    if not COMMAND_KEY.search(content):
        return []
    return validate_model(ProgramMetadata, load_yaml(content, metadata_path.name), metadata_path.name).command
