"""The bubblewrap command line, which defines the files and resources that a program can access."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from scoring.errors import UserError
from scoring.task import MEGABYTE

SYSTEM_PATHS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts")
NOBODY_ID = 65534
INSTALL_MESSAGE = (
    "Custom scorers run only in a sandbox, and this site has none that works. Its operator must install bubblewrap "
    "0.8 or later on Linux (apt install bubblewrap) and allow it user namespaces: see docs/sandbox.md."
)


class SandboxUnavailable(UserError):
    """The host cannot run a sandbox. The error is not caused by the program."""


@dataclass(frozen=True)
class SandboxLimits:
    seconds: float = 3600
    memory_bytes: int = 2048 * MEGABYTE
    processes: int = 64  # threads count too
    output_bytes: int = 64 * MEGABYTE  # for each of the log and the output directory
    temporary_bytes: int = 0  # for each of /tmp and /dev/shm, if it exceeds `output_bytes`

    @property
    def file_bytes(self) -> int:
        return max(self.output_bytes, self.temporary_bytes)


def build_bwrap_command(
    directories: Iterable[str],
    hidden_paths: Iterable[Path],
    app_bytes: int,
    limits: SandboxLimits,
    mounts: Mapping[str, Path],
    devices: Sequence[str],
) -> list[str]:
    """Mounts `directories` read-only, except `hidden_paths`. /app is an empty tmpfs of `app_bytes` bytes.

    `mounts` maps further paths in the sandbox to directories of the host, which are also read-only.
    """
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise SandboxUnavailable(INSTALL_MESSAGE)
    mounted_paths = [*SYSTEM_PATHS, *directories]
    binds = [argument for directory in mounted_paths for argument in ("--ro-bind-try", directory, directory)]
    binds += [argument for device in devices for argument in ("--dev-bind", device, device)]
    sources = {target: str(source.resolve()) for target, source in mounts.items()}
    source_binds = [argument for source in sources.values() for argument in ("--ro-bind", source, source)]
    return [
        *(build_privilege_drop_command(bwrap, binds + source_binds) if os.geteuid() == 0 else []),
        *(bwrap, "--unshare-all", "--unshare-user", "--disable-userns", "--hostname", "scorer"),
        *("--die-with-parent", "--new-session", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"),
        *build_tmpfs_arguments("/app", app_bytes),
        *build_tmpfs_arguments("/tmp", limits.file_bytes),
        *build_tmpfs_arguments("/dev/shm", limits.file_bytes),
        *binds,
        *(argument for target, source in sources.items() for argument in ("--ro-bind", source, target)),
        *build_mask_arguments(mounted_paths, hidden_paths),
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/app"),
    ]


def build_tmpfs_arguments(directory: str, size: int) -> list[str]:
    return ["--size", str(size), "--tmpfs", directory]


def build_mask_arguments(mounted_paths: Sequence[str], hidden_paths: Iterable[Path]) -> list[str]:
    """Mask the `hidden_paths` that are below a mounted path, such as a site's data under /usr."""
    mask_paths = {
        str(directory / hidden_path.relative_to(directory.resolve()))
        for hidden_path in (path.resolve() for path in hidden_paths if path.exists())
        for directory in map(Path, mounted_paths)
        if hidden_path.is_relative_to(directory.resolve())
    }
    return [
        argument for path in sorted(mask_paths, reverse=True) for argument in ("--tmpfs", path, "--remount-ro", path)
    ]


def build_privilege_drop_command(bwrap: str, binds: list[str]) -> list[str]:
    """RLIMIT_NPROC does not apply to root, so root only mounts the directories and `nobody` creates the sandbox."""
    parents = sorted({str(parent) for directory in binds[1::3] for parent in Path(directory).parents} | {"/tmp"})
    return [
        *(bwrap, "--unshare-pid", "--die-with-parent", "--dev", "/dev", "--proc", "/proc"),
        *("--bind", "/proc", "/whole-proc"),  # a new /proc mount requires an existing unmasked one
        *(argument for parent in parents for argument in ("--dir", parent)),
        *binds,
        *("--ro-bind", bwrap, bwrap, "--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"),
        *("setpriv", f"--reuid={NOBODY_ID}", f"--regid={NOBODY_ID}", "--clear-groups", "--inh-caps=-all"),
    ]
