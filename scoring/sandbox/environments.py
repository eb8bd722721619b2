"""The Python environment in which a program runs."""

import json
import subprocess
import sys
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import distributions
from pathlib import Path

from scoring.sandbox.bubblewrap import SandboxUnavailable

# Must be compatible with Python 2.
PROBE_SCRIPT = (
    "import json, sys; print(json.dumps("
    "[sys.executable, sys.version.split()[0], sys.prefix, getattr(sys, 'base_prefix', sys.prefix)]"
    " + [path for path in sys.path if path.endswith('-packages')]))"
)


@dataclass(frozen=True)
class Environment:
    interpreter: str
    major: int  # Python 2 or 3
    directories: tuple[str, ...]  # the installation and its packages, without the sources of editable installs
    version: str = ""
    devices: tuple[str, ...] = ()  # passed through, such as /dev/nvidia0

    def list_packages(self) -> dict[str, str]:
        packages = {package.name: package.version for package in distributions(path=list(self.directories))}
        return dict(sorted(packages.items(), key=lambda item: item[0].casefold()))


@lru_cache
def find_environment(path: str = sys.executable) -> Environment:
    """`path` is an interpreter, or a virtual or conda environment. It comes from the operator, so it is trusted."""
    python = Path(path, "bin/python") if Path(path).is_dir() else path
    try:
        result = subprocess.run(
            [python, "-E", "-c", PROBE_SCRIPT], capture_output=True, check=True, timeout=60, cwd="/"
        )
        interpreter, version, *directories = json.loads(result.stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise SandboxUnavailable(
            f"The scorer's environment {path} has no working Python. Ask the site's operator."
        ) from error
    return Environment(interpreter, int(version[0]), tuple(sorted(set(directories) - {"/"})), version)
