"""A parsed gold file and its fingerprints."""

import hashlib
import posixpath
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from scoring.errors import InvalidFile
from scoring.metrics import Array
from scoring.readers.archives import is_npz, list_member_names, unpack_file
from scoring.readers.ids import get_natural_sort_key
from scoring.readers.layout import Layout
from scoring.readers.rounded_ids import validate_not_scientific
from scoring.task import DEFAULT_LIMITS, Limits, Task
from scoring.task_types import create_task_type
from scoring.task_types.base import GoldSchema, TaskType, Values, convert_values


@dataclass(frozen=True, eq=False)
class Gold:
    task_type: TaskType = field(repr=False)
    schema: GoldSchema = field(repr=False)
    values: Values = field(repr=False)
    notes: list[str]  # for organizers only, because they may quote gold values
    scored_mask: Array | None = field(default=None, repr=False)  # false where `values` has a placeholder

    @property
    def task(self) -> Task:
        return self.schema.task

    @property
    def items(self) -> int:
        return self.schema.item_count

    @property
    def ids(self) -> list[str] | None:
        return self.schema.ids

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of the value columns. Empty if there is one, and `value_columns` is not set."""
        return self.schema.targets

    @property
    def values_by_target(self) -> list[Values]:
        return self.task_type.split_targets(self.values)

    @cached_property
    def values_sorted_by_id(self) -> Values:
        if not self.ids:
            return self.values
        keys = list(map(get_natural_sort_key, self.ids))
        return self.values[np.array(sorted(range(self.items), key=keys.__getitem__))]

    @cached_property
    def fingerprint(self) -> str:
        """Independent of the file format, the label list and the row order. A copy without ids has the same
        fingerprint if it is sorted by id."""
        return self._hash_values(self.values_sorted_by_id)

    @property
    def fingerprints(self) -> set[str]:
        """`fingerprint`, and that of the same file without its ids."""
        return {self.fingerprint, self._hash_values(self.values)}

    def _hash_values(self, values: Values) -> str:
        return hashlib.sha256(b"%d " % self.items + self.task_type.serialize_gold(values)).hexdigest()

    @property
    def scored_values(self) -> Values:
        return self.values if self.scored_mask is None else self.values[self.scored_mask]

    def mark_unscored[Value](self, values: list[Value]) -> list[Value | str]:
        """`values` are derived from the first items. Those of unscored items become the `unscored_label`."""
        if self.scored_mask is None:
            return [*values]
        label = self.task_type.options.unscored_label
        return [value if is_scored else label for value, is_scored in zip(values, self.scored_mask, strict=False)]

    def validate_target(self, target: str) -> None:
        """An empty `target` stands for the mean over all targets."""
        if target and target not in self.targets:
            names = ", ".join(self.targets) or "none"
            raise InvalidFile(f"The gold has no target {target!r}. Its targets are: {names}.", "wrong columns")

    def format_preview(self, row_count: int = 10) -> list[tuple[str, str]]:
        """The first ids, or row numbers, with their values as text."""
        texts = self.mark_unscored(self.task_type.format_items(self.values[:row_count]))
        return list(zip(self.ids or map(str, range(1, row_count + 1)), texts, strict=False))


def read_gold(
    content: bytes, task: Task, *, member: str = "", limits: Limits = DEFAULT_LIMITS, allow_ambiguous: bool = False
) -> Gold:
    """`allow_ambiguous` is for a gold that an earlier release accepted, which must keep its values."""
    gold = parse_gold(content, task, limits, member, allow_ambiguous)
    gold.task_type.validate_gold(gold.values)
    for key in task.metrics:
        gold.validate_target(gold.task_type.split_score_key(key)[1])
    return gold


def parse_gold(content: bytes, task: Task, limits: Limits, member: str = "", allow_ambiguous: bool = False) -> Gold:
    """`read_gold` without the validation of the task's options against the gold."""
    task_type = create_task_type(task)
    notes: list[str] = []
    names = list_member_names(content, limits) if task_type.has_multifile_gold and not is_npz(content, limits) else []
    if len(names) < 2 or member in map(posixpath.basename, names) or len(content) > limits.upload_bytes:
        content = unpack_file(content, limits, notes, member)
    schema, values, scored_mask = task_type.read_gold(content, limits, notes)
    if isinstance(schema.layout, Layout) and schema.layout.ambiguities and not allow_ambiguous:
        raise InvalidFile(schema.layout.ambiguities[0], "ambiguous file")
    if schema.ids and not allow_ambiguous:
        validate_not_scientific(schema.ids)
    if isinstance(values := convert_values(values), np.ndarray):
        values.flags.writeable = False  # a cached gold is shared by all uploads
    return Gold(task_type if schema.task is task else create_task_type(schema.task), schema, values, notes, scored_mask)
