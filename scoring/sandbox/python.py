"""The files that configure Python inside the sandbox. They must be compatible with Python 2."""

import re
import shlex
from collections.abc import Mapping

from scoring.sandbox.environments import Environment

STARTUP_DIRECTORY = ".python"
# Real scorers put the upload directory on sys.path, where a team's pyarrow.py would be run by `import pandas`.
UPLOAD_IMPORT_BLOCKER = b"""
import os, sys

class EmptyFinder(object):
    find_spec = find_module = invalidate_caches = lambda *arguments: None

def get_finder(path):
    if (os.path.abspath(path) + "/").startswith("/app/input/res/"):
        return EmptyFinder()
    raise ImportError

sys.path_hooks.insert(0, get_finder)
sys.path_importer_cache.clear()

def chdir(path, chdir=os.chdir):
    chdir(path)
    sys.path_importer_cache.clear()

if sys.version_info[0] == 2:  # in Python 2, "." on sys.path follows the working directory
    os.chdir = chdir
"""
# NumPy 1.24 dropped these names. A scorer that catches the error would give a wrong score instead of failing.
NUMPY_ALIAS_PATTERN = re.compile(rb"\b(np|numpy)\.(float|int|bool|object|str)\b")
NUMPY_ALIAS_SHIM = b"""
import numpy
for builtin_type in (float, int, bool, object, str):
    vars(numpy).setdefault(builtin_type.__name__, builtin_type)
"""


def build_startup_files(environment: Environment, files: Mapping[str, bytes]) -> dict[str, bytes]:
    sources = (content for name, content in files.items() if name.startswith("program/") and name.endswith(".py"))
    startup = UPLOAD_IMPORT_BLOCKER + (NUMPY_ALIAS_SHIM if any(map(NUMPY_ALIAS_PATTERN.search, sources)) else b"")
    python_path = (
        f'PYTHONPATH="/app/{STARTUP_DIRECTORY}${{PYTHONPATH:+:$PYTHONPATH}}"'  # also if a script sets PYTHONPATH
    )
    launcher = f'#!/bin/sh\nexport {python_path}\nexec {shlex.quote(environment.interpreter)} "$@"\n'.encode()
    contents = {"python": launcher, f"python{environment.major}": launcher, "sitecustomize.py": startup}
    return {f"{STARTUP_DIRECTORY}/{name}": content for name, content in contents.items()}
