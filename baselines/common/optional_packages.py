"""The optional packages that some reference systems need."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from scoring.errors import UserError

PYTHON_VERSION = sys.version_info[:2]
INSTALL_COMMAND = "pip install -e '.[baselines]'"  # -e keeps a clone's install editable


@contextmanager
def require_optional_packages() -> Iterator[None]:
    """Convert a `ModuleNotFoundError` to a `UserError` with the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name == "onnxruntime" and PYTHON_VERSION >= (3, 15):  # the marker in pyproject.toml
            raise UserError(
                "This needs the package 'onnxruntime', which has no build for Python 3.15 or later. "
                f"In a clone of Tallyboard with Python 3.14, run: {INSTALL_COMMAND}"
            ) from error
        raise UserError(
            f"This needs the optional package '{error.name}'. In a clone of Tallyboard, run: {INSTALL_COMMAND}"
        ) from error
