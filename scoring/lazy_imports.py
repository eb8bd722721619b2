"""Modules that load on first attribute access, so that the web process can import the task types without NumPy.

Python 3.15's `lazy import` replaces this once the project's `.python-version` allows it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["LazyModule", "np", "pydantic", "sparse"]


class LazyModule:
    __isabstractmethod__ = False  # `ABCMeta` reads this from each class attribute, which would load the module

    def __init__(self, module_name: str) -> None:
        self._module_name = module_name

    def __getattr__(self, name: str) -> Any:
        value = getattr(import_module(self._module_name), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import numpy as np
    import pydantic
    from scipy import sparse
else:
    np, pydantic, sparse = map(LazyModule, ("numpy", "pydantic", "scipy.sparse"))
