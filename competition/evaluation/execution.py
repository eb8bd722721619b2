"""Runs participants' programs. No function here reads a gold."""

import copy
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from django.conf import settings
from django.core.files.base import ContentFile
from django.db import Error as DatabaseError
from django.db import transaction

from competition.core.zips import build_zip
from competition.evaluation.bundle_protocols import plan_bundle_run
from competition.evaluation.directories import (
    create_temporary_directory,
    delete_unused_directories,
    open_input_directory,
)
from competition.evaluation.program_runner import build_failure_fields, truncate_log
from competition.jobs.dispatch import dispatch_job
from competition.jobs.leases import LeaseLost, filter_leased_job, finish_job
from competition.models import (
    BackgroundJob,
    CodeSetup,
    EnvironmentInfo,
    Execution,
    Job,
    Phase,
    Queue,
    Status,
    StoredFile,
    Submission,
    compute_lease_expiry,
)
from scoring.errors import InvalidFile, UserError
from scoring.messages import format_count
from scoring.readers.archives import extract_file
from scoring.sandbox import Environment, SandboxResult, SandboxUnavailable, find_environment, require_sandbox
from scoring.sandbox.programs import (
    CodeLimits,
    plan_program_run,
    run_participant_program,
    unpack_input,
    unpack_program,
    validate_result,
)
from scoring.sandbox.runner import get_file_size
from scoring.sandbox.seccomp import build_seccomp_filter
from scoring.task import MEGABYTE

HEARTBEAT_SECONDS = 0.5  # between checks for a cancellation, and updates of a live log
CHECK_LOG_EDGE_BYTES = MEGABYTE // 2  # of a longer log, a check keeps this much from each end
SIGNIFICANT_DIGITS = 2  # of the time and the memory, through which a program could signal what it read
log = logging.getLogger(__name__)

type LogCallback = Callable[[IO[bytes]], dict[str, object]]  # returns fields to update in the job


def execute_submission(submission: Submission) -> None:
    """Store the program's output, and pass the submission on to the queue of its scorer."""
    phase = submission.phase
    if phase.code is None:
        raise UserError(f"{phase} no longer runs code. Upload your predictions.")
    try:
        with prepare_run(submission, submission.file, phase.code, phase.code.input) as run_program:
            with transaction.atomic():
                require_lease(submission)
                execution, _ = Execution.objects.get_or_create(submission=submission)  # this uses the attempt
            result = run_program()
    except SandboxUnavailable as error:
        finish_job(submission, status=Status.FAILED, **build_failure_fields(error))
        return
    execution.log = truncate_log(result.log)
    execution.save(update_fields=["log"])
    validate_result(result, get_code_limits(phase.code))
    execution.predictions = StoredFile.store_file(build_predictions_file(result.files, phase))
    execution.scores = {
        "runtime_seconds": round_resource(result.seconds),
        "peak_memory_bytes": round_resource(result.peak_memory_bytes),
    }
    with transaction.atomic():
        queue_for_scoring(submission)
        execution.save()


def queue_for_scoring(submission: Submission) -> None:
    queued = copy.copy(submission)  # the caller's object keeps its queue, whose next job is dispatched after this one
    queued.queue = submission.phase.scoring.get_queue(Queue.LIVE) if submission.phase.scoring else Queue.LIVE
    require_lease(submission, status=Status.QUEUED, queue=queued.queue, due=compute_lease_expiry())
    dispatch_job(queued)


def check_program(job: BackgroundJob) -> None:
    """Run the upload on the public sample input. Its log is shown while it runs."""
    file = StoredFile.objects.get(pk=job.arguments["file"])
    phase = Phase.objects.select_related("code").get(pk=job.arguments["phase"])
    if phase.code is None:
        raise UserError(f"{phase} no longer runs code.")
    sample = phase.downloads.filter(is_sample_input=True, is_withheld=False).first()

    def report_log(log_file: IO[bytes]) -> dict[str, object]:
        offset = max(0, get_file_size(log_file) - CHECK_LOG_EDGE_BYTES)
        return {
            "result": {
                "log": truncate_log(os.pread(log_file.fileno(), CHECK_LOG_EDGE_BYTES, offset), CHECK_LOG_EDGE_BYTES)
            }
        }

    with prepare_run(job, file, phase.code, sample.file if sample else None, report_log) as run_program:
        if sample is None:
            finish_job(job, result={"notes": ["The phase has no sample input, so the program was not run."]})
            return
        result = run_program()
    outcome = {"log": truncate_log(result.log, CHECK_LOG_EDGE_BYTES)}
    require_lease(job, result=outcome)
    validate_result(result, get_code_limits(phase.code))
    build_predictions_file(result.files, phase)  # rejects ambiguous output, as after a run on the hidden input
    finish_job(job, result=outcome | {"notes": [describe_result(result)]})


def describe_result(result: SandboxResult) -> str:
    line_counts = ((name, len(content.splitlines())) for name, content in islice(result.files.items(), 10))
    outputs = ", ".join(f"{name!a} ({format_count(line_count, 'line')})" for name, line_count in line_counts)
    usage = f"{result.seconds:.2f} s and {result.peak_memory_bytes / MEGABYTE:,.0f} MB"
    return f"On the sample input, the program took {usage}, and wrote {outputs}."


@contextmanager
def prepare_run(
    job: Job,
    program: StoredFile,
    setup: CodeSetup,
    input_file: StoredFile | None,
    report_log: LogCallback | None = None,
) -> Iterator[Callable[[], SandboxResult]]:
    """Unpack the files, and yield a function that runs the program. Errors up to the yield concern only the upload."""
    if not settings.ALLOW_CODE:
        raise SandboxUnavailable("This site's operator has turned code submissions off.")
    require_sandbox()
    build_seccomp_filter()
    environment, limits, checked_at = get_code_environment(setup.environment), get_code_limits(setup), time.monotonic()

    def check_job(log_file: IO[bytes]) -> None:
        nonlocal checked_at
        if time.monotonic() > checked_at + HEARTBEAT_SECONDS:
            checked_at = time.monotonic()
            with suppress(DatabaseError):  # an outage must not stop a long run
                require_lease(job, **(report_log(log_file) if report_log else {}))

    delete_unused_directories()
    with ExitStack() as stack:
        directory = stack.enter_context(create_temporary_directory())
        with program.open_content() as content:
            if not setup.protocol:
                directory = unpack_program(program.name, content, directory, setup.command, limits)
            else:
                unpack_input(program.name, content, directory, replace(limits, input_bytes=limits.program_bytes))
        input_directory = stack.enter_context(open_input_directory(input_file, limits)) if input_file else directory
        plan_run = partial(plan_bundle_run, setup) if setup.protocol else partial(plan_program_run, setup.command)
        yield partial(
            run_participant_program,
            plan_run(directory, input_directory),
            environment=environment,
            limits=limits,
            hidden_paths=[Path(settings.HOME), Path(settings.PACKAGE)],
            on_poll=check_job,
        )


def require_lease(job: Job, **fields: object) -> None:
    """Update `fields`, or raise `LeaseLost` if the job was cancelled or claimed by another worker."""
    if not filter_leased_job(job).update(claim_count=job.claim_count, **fields):
        raise LeaseLost


def get_code_limits(setup: CodeSetup) -> CodeLimits:
    limits = CodeLimits(**settings.CODE_LIMITS)
    return replace(limits, seconds=min(limits.seconds, setup.seconds))


def get_code_environment(name: str) -> Environment:
    path = settings.SCORER_ENVIRONMENTS.get(name)
    devices = tuple(settings.ENVIRONMENT_OPTIONS.get(name, {}).get("devices", ()))
    if missing_devices := [device for device in devices if not Path(device).exists()]:
        raise SandboxUnavailable(f"The worker has no device {missing_devices[0]}. Ask the site's operator.")
    return replace(find_environment(path) if path else find_environment(), devices=devices)


def record_environments(queue: str) -> None:
    """Store the Python and the packages of each environment whose jobs use `queue`."""
    require_sandbox()
    build_seccomp_filter()
    for name in ("", *settings.SCORER_ENVIRONMENTS):
        if CodeSetup(environment=name).queue == queue:
            try:
                environment = get_code_environment(name)
            except SandboxUnavailable as error:
                log.warning("The environment %r is unavailable: %s", name, error)
                continue
            fields = {"python_version": environment.version, "packages": list(environment.list_packages().items())}
            EnvironmentInfo.objects.update_or_create(name=name, defaults=fields)


def build_predictions_file(files: dict[str, bytes], phase: Phase) -> ContentFile[bytes]:
    """Several files, and those for a custom scorer, which needs their names, are zipped."""
    assert phase.scoring
    contents = list(filter(None, files.values()))
    if len(contents) == 1 and not phase.scoring.program_id:
        return ContentFile(contents[0], name="predictions")
    archive = build_zip({name.encode(errors="replace").decode(): content for name, content in files.items()})
    if not (phase.scoring.program_id or phase.scoring.is_collection):
        require_single_predictions_file(archive, phase.subtask.file)
    return ContentFile(archive, name="predictions.zip")


def require_single_predictions_file(archive: bytes, expected_name: str) -> None:
    try:
        extract_file(archive, settings.FILE_LIMITS, [], expected_name)
    except InvalidFile as error:  # its message quotes file names, and the scorer reports the other reasons
        if error.reason == "wrong file in zip":
            alternative = f", or name it {expected_name}" if expected_name else ""
            message = f"The program wrote several files. Write only the predictions file{alternative}."
            raise InvalidFile(message, "program: several files") from error


def round_resource(value: float) -> float:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}")
