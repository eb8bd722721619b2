"""The shared scorer. Names load on first use, so that importing the package does not import NumPy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scoring.api import score
    from scoring.detection import detect_task
    from scoring.errors import InvalidFile, UserError
    from scoring.evaluation import Evaluation, evaluate
    from scoring.gold import Gold, read_gold
    from scoring.predictions import Predictions, read_predictions
    from scoring.readers.archives import list_member_names, read_members
    from scoring.readers.label_lists import read_labels
    from scoring.task import TASK_TYPES, Label, Limits, Metric, Task

__all__ = [
    "TASK_TYPES",
    "Evaluation",
    "Gold",
    "InvalidFile",
    "Label",
    "Limits",
    "Metric",
    "Predictions",
    "Task",
    "UserError",
    "detect_task",
    "evaluate",
    "list_member_names",
    "read_gold",
    "read_labels",
    "read_members",
    "read_predictions",
    "score",
]

# Searched in order, so the modules that do not import NumPy come first.
_MODULES = (
    "errors",
    "task",
    "readers.archives",
    "readers.label_lists",
    "gold",
    "predictions",
    "evaluation",
    "api",
    "detection",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'scoring' has no attribute {name!r}")
        modules = (import_module(f"scoring.{module}") for module in _MODULES)
        globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
        return globals()[name]
