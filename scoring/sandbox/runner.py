"""Runs one program. Files are passed in and out as tar streams, so it can write to no host directory."""

import io
import os
import shlex
import subprocess
import sys
import tarfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Literal

import psutil

from scoring.sandbox.bubblewrap import INSTALL_MESSAGE, SandboxLimits, SandboxUnavailable, build_bwrap_command
from scoring.sandbox.environments import Environment, find_environment
from scoring.sandbox.python import STARTUP_DIRECTORY, build_startup_files
from scoring.task import MEGABYTE

type Failure = Literal["error", "time", "memory", "processes", "output"]
type PollCallback = Callable[[IO[bytes]], None]  # gets the log; an exception stops the program
POLL_SECONDS = 0.1
PAGE_BYTES = 4096
PROCESS_OVERHEAD = 8  # bubblewrap and the shells, plus a margin in which `monitor_process` detects an excess
FAILURE_LOG_PATTERNS: dict[bytes, Failure] = {  # logged by a program that reached a kernel limit
    b"MemoryError": "memory",
    b"No space left on device": "output",
    b"File too large": "output",
    b"can't start new thread": "processes",
    b"BlockingIOError: [Errno 11]": "processes",
    b"Cannot fork": "processes",
}
# Reports the peak memory of its descendants. A direct child of this process would inherit this process's peak.
PEAK_MEMORY_LAUNCHER = """
import ctypes, os, resource, sys
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, SIGKILL = 1, 36, 9
ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, SIGKILL)
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # bubblewrap exits without waiting for its init process
os.set_inheritable(int(sys.argv[1]), False)
_, status = os.waitpid(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
try:
    while os.wait():
        pass
except ChildProcessError:
    os.write(int(sys.argv[1]), b"%d" % (1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
os._exit(bool(status))
"""
APP_DIRECTORIES = "program input/ref input/res output shared"
ENVIRONMENT_VARIABLES = {
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "USER": "scorer",
    "MPLBACKEND": "Agg",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONPATH": f"/app/{STARTUP_DIRECTORY}",
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True)
class SandboxResult:
    failure: Failure | None
    log: bytes  # standard output and standard error
    files: dict[str, bytes] = field(default_factory=dict)  # the regular files in /app/output
    has_special_files: bool = False
    seconds: float = 0
    peak_memory_bytes: int = 0


def run_sandboxed(
    commands: Sequence[Sequence[str]],
    files: Mapping[str, bytes],
    *,
    environment: Environment,
    limits: SandboxLimits,
    directory: str = "/app/program",
    hidden_paths: Iterable[Path] = (),
    mounts: Mapping[str, Path] | None = None,
    seccomp_filter: bytes = b"",
    on_poll: PollCallback | None = None,
) -> SandboxResult:
    """Runs `commands` in order until one fails. `files` are written below /app, and none in input/ is executable."""
    files = {**files, **build_startup_files(environment, files)}
    app_bytes = sum(len(content) + PAGE_BYTES for content in files.values()) + limits.output_bytes + MEGABYTE
    command = build_bwrap_command(
        environment.directories, hidden_paths, app_bytes, limits, mounts or {}, environment.devices
    )
    path = f"/app/{STARTUP_DIRECTORY}:{Path(environment.interpreter).parent}:/usr/local/bin:/usr/bin:/bin"
    with ExitStack() as stack:
        input_tar, output_tar, log, filter_file, peak_file = (stack.enter_context(TemporaryFile()) for _ in range(5))
        write_tar(files, input_tar)
        os.fchmod(log.fileno(), 0o622)  # so that a program can open /dev/stderr
        descriptors = [peak_file.fileno()]
        if seccomp_filter:
            os.pwrite(filter_file.fileno(), seccomp_filter, 0)
            command += ["--seccomp", str(filter_file.fileno())]
            descriptors.append(filter_file.fileno())
        launcher = [sys.executable, "-ISc", PEAK_MEMORY_LAUNCHER, str(descriptors[0])]
        command = [*launcher, *command, "/bin/sh", "-c", build_shell_script(commands, directory, limits)]
        env, started_at = ENVIRONMENT_VARIABLES | {"PATH": path}, time.monotonic()
        with subprocess.Popen(
            command, stdin=input_tar, stdout=output_tar, stderr=log, env=env, pass_fds=descriptors
        ) as child:
            try:
                failure, peak_bytes = monitor_process(child, limits, log, on_poll)
            finally:
                child.kill()
        if child.returncode < 0 and not failure:  # the launcher is outside the program's PID namespace
            raise RuntimeError(f"The sandbox was terminated by the host, with signal {-child.returncode}.")
        seconds = time.monotonic() - started_at
        peak_bytes = max(peak_bytes, int(os.pread(peak_file.fileno(), 100, 0) or 0))
        if max(map(get_file_size, (output_tar, log))) >= limits.output_bytes:
            failure = "output"
        log_content = os.pread(log.fileno(), min(get_file_size(log), limits.output_bytes), 0)
        if not failure and child.returncode:
            failure = next(
                (kind for pattern, kind in FAILURE_LOG_PATTERNS.items() if pattern in log_content[-1000:]), "error"
            )
        output_files, has_special_files = ({}, False) if failure else read_tar(output_tar, limits)
        return SandboxResult(failure, log_content, output_files, has_special_files, seconds, peak_bytes)


def get_file_size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def describe_failure(failure: Failure, limits: SandboxLimits) -> str:
    return {
        "error": "stopped with an error",
        "time": f"was stopped after {limits.seconds:g} seconds, its time limit",
        "memory": f"needed more than {limits.memory_bytes / MEGABYTE:g} MB of memory",
        "processes": f"started more than {limits.processes} processes",
        "output": f"wrote more than {limits.output_bytes / MEGABYTE:g} MB",
    }[failure]


@cache
def require_sandbox() -> None:
    result = run_sandboxed([["true"]], {}, environment=find_environment(), limits=SandboxLimits(seconds=60))
    if result.failure:
        raise SandboxUnavailable(f"{INSTALL_MESSAGE} Sandbox output: {result.log.decode(errors='replace').strip()}")


def build_shell_script(commands: Sequence[Sequence[str]], directory: str, limits: SandboxLimits) -> str:
    steps = " && ".join(map(shlex.join, [["cd", directory], *commands]))
    inner_script = f"({steps}) >&2 </dev/null; status=$?; tar -cf - -C /app/output .; exit $status"
    rlimits = f"--data={limits.memory_bytes} --nproc={limits.processes + PROCESS_OVERHEAD} --fsize={limits.file_bytes}"
    prlimit = f"prlimit {rlimits} --nofile=256 --core=0"
    return f"mkdir -p {APP_DIRECTORIES} && tar -xmf - && exec {prlimit} sh -c {shlex.quote(inner_script)}"


def monitor_process(
    child: subprocess.Popen[bytes], limits: SandboxLimits, log: IO[bytes], on_poll: PollCallback | None
) -> tuple[Failure | None, int]:
    """Enforce the timeout, and the limits summed over all processes. The kernel limits only each single process.

    Also returns the highest memory use that a poll measured.
    """
    deadline, root_process, peak_bytes = time.monotonic() + limits.seconds, psutil.Process(child.pid), 0
    peak_resident_bytes = 0
    waiter = threading.Thread(target=child.wait)  # `wait(timeout)` polls, and would add up to 50 ms to every run
    waiter.start()
    with suppress(psutil.NoSuchProcess):
        while True:
            waiter.join(POLL_SECONDS)
            if not waiter.is_alive():
                break
            descendants = root_process.children(recursive=True)
            resident_bytes = sum_memory(descendants, get_resident_bytes)
            if resident_bytes > min(peak_resident_bytes, limits.memory_bytes):  # the exact measurement is slow
                peak_resident_bytes = resident_bytes
                peak_bytes = max(peak_bytes, sum_memory(descendants, get_proportional_bytes))
            excesses: dict[Failure, bool] = {
                "time": time.monotonic() > deadline,
                "processes": len(descendants) > limits.processes + PROCESS_OVERHEAD // 2,
                "memory": peak_bytes > limits.memory_bytes,
                "output": get_file_size(log) >= limits.output_bytes,
            }
            if failure := next((kind for kind, is_exceeded in excesses.items() if is_exceeded), None):
                return failure, peak_bytes
            if on_poll:
                on_poll(log)
    waiter.join()
    return None, peak_bytes


def get_resident_bytes(process: psutil.Process) -> int:
    return process.memory_info().rss


def get_proportional_bytes(process: psutil.Process) -> int:
    """In a sum of these, the pages that forked processes share count once."""
    try:
        return process.memory_full_info().pss
    except psutil.AccessDenied:
        return get_resident_bytes(process)


def sum_memory(processes: list[psutil.Process], get_bytes: Callable[[psutil.Process], int]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += get_bytes(process)
    return total


def write_tar(files: Mapping[str, bytes], stream: IO[bytes]) -> None:
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o644 if name.startswith("input/") else 0o755
            archive.addfile(entry, io.BytesIO(content))
    stream.seek(0)


def read_tar(stream: IO[bytes], limits: SandboxLimits) -> tuple[dict[str, bytes], bool]:
    """Return the regular files, up to `limits.output_bytes` in total, and whether there are links or special files."""
    stream.seek(0)
    files, remaining_bytes, has_special_files = {}, limits.output_bytes, False
    with suppress(tarfile.TarError), tarfile.open(fileobj=stream, mode="r:") as archive:
        for entry in archive:
            is_regular = entry.isfile() and ".." not in entry.name.split("/") and not entry.name.startswith("/")
            has_special_files |= not (is_regular or entry.isdir())
            if is_regular and entry.size <= remaining_bytes and (file := archive.extractfile(entry)):
                files[entry.name.removeprefix("./")] = file.read()
                remaining_bytes -= entry.size
    return files, has_special_files
