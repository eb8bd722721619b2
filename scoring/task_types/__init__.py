"""The task types. Importing one loads no NumPy, so the web process can list its metrics and options."""

from pkgutil import resolve_name

from scoring.task import ALL_TASK_TYPES, Task
from scoring.task_types.base import TaskType


def get_task_type(key: str) -> type[TaskType]:
    task_type: type[TaskType] = resolve_name(ALL_TASK_TYPES[key])
    return task_type


def create_task_type(task: Task) -> TaskType:
    """Raises `UserError` if `task` has settings that its type does not support."""
    task_type = get_task_type(task.type)
    if len(task.value_columns) > 1 and task_type.has_targets and task_type.multi_target_class:
        task_type = resolve_name(task_type.multi_target_class)
    return task_type(task)
