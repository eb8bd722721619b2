"""The audit's input."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from scoring.errors import InvalidFile
from scoring.gold import Gold
from scoring.messages import format_count

type ItemValue = str | int | tuple[str, ...] | float | tuple[float, ...]  # labels, or a regression's numbers


@dataclass(frozen=True, eq=False)
class Split:
    """Training, trial or test data. Checks that need omitted `texts` or `labels` are skipped."""

    name: str
    texts: Sequence[str] = field(default=(), repr=False)
    labels: Sequence[ItemValue] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.texts and self.labels and len(self.texts) != len(self.labels):
            raise InvalidFile(
                f"{self.name} has {format_count(len(self.texts), 'text')} "
                f"but {format_count(len(self.labels), 'label')}. "
                "Write one text a line, with no header, in the order of the labels.",
                "wrong number of rows",
            )

    @cached_property
    def normalized_texts(self) -> list[str]:
        """`texts` with letter case, whitespace and Unicode composition normalized."""
        return [" ".join(unicodedata.normalize("NFC", text).casefold().split()) for text in self.texts]

    @cached_property
    def support(self) -> Counter[str]:
        """The number of items with each label. Empty for numeric values."""
        return Counter(chain.from_iterable(map(list_labels, self.labels)))


def list_labels(value: ItemValue) -> tuple[str, ...]:
    if isinstance(value, str | int):
        return (str(value),)
    return tuple(label for label in value if isinstance(label, str)) if isinstance(value, tuple) else ()


def labels_of(gold: Gold) -> list[ItemValue]:
    """A gold's values as `Split.labels`. Each label is its id, with its symbol if it has one."""
    values = gold.task_type.list_audit_values(gold.values)
    return gold.mark_unscored(values) if isinstance(values[0], str) else values
