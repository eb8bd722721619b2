"""`tallyboard run`, which executes a participant's program in the sandbox of a site."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import click

from scoring.task import DEFAULT_CODE_COMMAND, DEFAULT_CODE_SECONDS, MEGABYTE
from tallyboard.cli.shared import OUTPUT_DIRECTORY

SOURCE = click.Path(exists=True, path_type=Path)


@click.command("run")
@click.argument("program", type=SOURCE)
@click.argument("input_path", metavar="INPUT", type=SOURCE)
@click.option("--output", "output_directory", type=OUTPUT_DIRECTORY, default="output", show_default=True)
@click.option("--command", default=DEFAULT_CODE_COMMAND, show_default=True)
@click.option("--seconds", type=click.IntRange(1), default=DEFAULT_CODE_SECONDS, show_default=True)
@click.option("--python", default=sys.executable, help="An interpreter or environment. Default: that of this command.")
def run_program(
    program: Path, input_path: Path, output_directory: Path, command: str, seconds: int, python: str
) -> None:
    """Run a program in the sandbox, as a site would. PROGRAM and INPUT are directories, zips or single files."""
    from scoring.sandbox import find_environment, programs, require_sandbox

    require_sandbox()
    limits, printed_bytes = replace(programs.CodeLimits(), seconds=seconds), 0

    def print_log(log: IO[bytes]) -> None:
        nonlocal printed_bytes
        printed_bytes += sys.stderr.buffer.write(os.pread(log.fileno(), MEGABYTE, printed_bytes))
        sys.stderr.flush()

    with TemporaryDirectory() as program_directory, TemporaryDirectory() as input_directory:
        if program.is_dir():
            working_directory = programs.find_working_directory(program, programs.find_script_name(command))
        else:
            with program.open("rb") as file:
                working_directory = programs.unpack_program(
                    program.name, file, Path(program_directory), command, limits
                )
        if not input_path.is_dir():
            with input_path.open("rb") as file:
                programs.unpack_input(input_path.name, file, Path(input_directory), limits)
            input_path = Path(input_directory)
        result = programs.run_participant_program(
            programs.plan_program_run(command, working_directory, input_path),
            environment=find_environment(python),
            limits=limits,
            on_poll=print_log,
        )
    sys.stderr.buffer.write(result.log[printed_bytes:])
    programs.validate_result(result, limits)
    for name, content in result.files.items():
        (path := output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        click.echo(path)
    click.echo(f"It took {result.seconds:.2f} s and {result.peak_memory_bytes / MEGABYTE:,.0f} MB.", err=True)


COMMANDS = [run_program]
