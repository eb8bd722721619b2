import os
import socket
import sys
import uuid
from dataclasses import replace

import psutil
import pytest

from scoring.sandbox import SandboxLimits, SandboxUnavailable, find_environment, run_sandboxed
from scoring.task import MEGABYTE
from tests.support.live_site import wait_until
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox
SMALL_LIMITS = SandboxLimits(seconds=30, memory_bytes=100 * MEGABYTE, processes=6, output_bytes=MEGABYTE)


def run_python(code, files=None, environment=None, hidden_paths=(), **limits):
    return run_sandboxed(
        [["python", "-c", code]],
        files or {},
        environment=environment or find_environment(),
        limits=replace(SMALL_LIMITS, **limits),
        hidden_paths=hidden_paths,
    )


def test_input_files_are_readable_and_only_regular_files_are_returned():
    code = (
        "import os; print(os.getcwd()); open('/app/output/copy', 'w').write(open('/app/input/ref/a b').read());"
        "os.symlink('/app/input/ref/a b', '/app/output/link')"
    )
    result = run_python(code, {"input/ref/a b": b"gold"})
    assert (result.failure, result.log, result.files) == (None, b"/app/program\n", {"copy": b"gold"})


def test_commands_stop_at_first_failure_and_arguments_are_not_expanded():
    commands = [["echo", "$HOME; *"], ["python3", "-c", "exit(3)"], ["echo", "never"]]
    result = run_sandboxed(commands, {}, environment=find_environment(), limits=SMALL_LIMITS)
    assert (result.failure, result.log) == ("error", b"$HOME; *\n")


def test_default_environment_has_scientific_libraries():
    result = run_python("import numpy, scipy, pandas, sklearn, yaml", memory_bytes=1024 * MEGABYTE, seconds=120)
    assert result.failure is None, result.log


def test_host_files_and_environment_variables_are_inaccessible(tmp_path, monkeypatch):
    (tmp_path / "marker").write_text("marker")
    tmp_path.chmod(0o755)
    monkeypatch.setenv("TALLYBOARD_MARKER", "marker")
    result = run_python(f"import os; print(os.environ.get('TALLYBOARD_MARKER')); open('{tmp_path}/marker')")
    assert result.log.startswith(b"None\n")
    assert b"FileNotFoundError" in result.log


def test_hidden_paths_are_masked_and_environment_is_read_only(tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("library", "data/marker"):
        (tmp_path / name).write_text("marker")
    tmp_path.chmod(0o777)
    environment = replace(find_environment(), directories=(*find_environment().directories, str(tmp_path)))
    code = f"import os; os.chdir('{tmp_path}'); print(open('library').read(), os.listdir('data')); open('new', 'w')"
    result = run_python(code, environment=environment, hidden_paths=[tmp_path / "data"])
    assert result.log.startswith(b"marker []\n")
    assert b"Read-only file system" in result.log


def test_loopback_listener_is_unreachable():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_python(f"import socket; socket.create_connection({listener.getsockname()}, 2)")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert b"ConnectionRefusedError" in result.log


def test_nothing_in_an_upload_is_executable_or_importable():
    code = "import os, sys; print(os.access('/app/input/res/team.py', os.X_OK)); sys.path.append('../input/res')"
    result = run_python(f"{code}; import team", {"input/res/team.py": b"print('ran')"})
    assert result.log.startswith(b"False\n")
    assert b"No module named 'team'" in result.log


def test_upload_is_not_importable_through_pythonpath():
    command = ["env", "PYTHONPATH=/app/input/res:/app/program", "python", "-c", "import helper"]
    files = {"input/res/helper.py": b"print('team')", "program/helper.py": b"print('own')"}
    assert run_sandboxed([command], files, environment=find_environment(), limits=SMALL_LIMITS).log == b"own\n"


def test_timeout_kills_process_and_descendants():
    marker = uuid.uuid4().hex
    assert (
        run_python(
            f"import os, time; os.fork(); os.fork() or os.setsid(); time.sleep(20) # {marker}", seconds=1
        ).failure
        == "time"
    )
    wait_until(lambda: not any(marker in str(process.info) for process in psutil.process_iter(["cmdline"])), timeout=5)


@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("b'x' * 150_000_000", "memory"),
        ("import os, time; os.fork(); data = b'x' * 60_000_000; time.sleep(20)", "memory"),
        ("import os, time\nfor _ in range(9): os.fork() or time.sleep(20)\ntime.sleep(20)", "processes"),
        ("print('x' * 2_000_000)", "output"),
        ("open('/app/output/big', 'w').write('x' * 2_000_000)", "output"),
        ("open('/tmp/big', 'w').write('x' * 2_000_000)", "output"),
        ("for n in range(30): open(f'/tmp/{n}', 'wb', 0).write(b'x' * 100_000)", "output"),
        ("for n in range(30): open(f'/app/output/{n}', 'w').write('x' * 100_000)", "output"),
    ],
)
def test_exceeded_limit_is_reported_as_failure(code, failure):
    assert run_python(code).failure == failure


def test_process_limit_applies_when_started_as_root():
    code = (
        "import threading, time\nfor _ in range(30): threading.Thread(target=time.sleep, args=[9], daemon=True).start()"
    )
    assert run_python(code, memory_bytes=1024 * MEGABYTE).failure == "processes"


@pytest.mark.parametrize("directory", ["/tmp", "/dev/shm", "/app/program", "/dev", ""])
def test_every_directory_is_size_limited_or_read_only(directory):
    code = f"for n in range(40):\n with open(f'{directory}/{{n}}', 'w') as file: file.write('x' * 100_000)"
    assert any(cause in run_python(code).log for cause in (b"No space left", b"Read-only file system"))


def test_missing_bubblewrap_raises_without_running_program(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "PATH", str(tmp_path))
    with pytest.raises(SandboxUnavailable, match="install bubblewrap"):
        run_python(f"open('{tmp_path}/ran', 'w')")
    assert not (tmp_path / "ran").exists()


def test_environment_path_is_interpreter_or_directory(tmp_path):
    assert find_environment(sys.prefix).directories == find_environment().directories
    with pytest.raises(SandboxUnavailable, match="no working Python"):
        find_environment(str(tmp_path))
