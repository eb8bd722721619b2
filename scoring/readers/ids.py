"""The ids of a gold's items."""

import re
from collections.abc import Sequence
from functools import cached_property

from scoring.readers.label_matching import strip_quotes

_INTEGRAL_FLOAT = re.compile(r"\d+\.0+|\d\.\d{18}e\+0\d")


def normalize_id(text: str) -> str:
    """Convert `b'7'` and `7.0` to `7`. `007` is unchanged."""
    text = strip_quotes(text)
    if not _INTEGRAL_FLOAT.fullmatch(text):
        return text
    if "e" not in text:
        return text.partition(".")[0]
    return str(int(float(text))) if float(text).is_integer() else text


def parse_row_numbers(cells: Sequence[str]) -> list[int] | None:
    """The zero-based row indices, or None unless `cells` are a permutation of 0..N-1 or 1..N."""
    if cells and not normalize_id(cells[0]).isdecimal():
        return None
    normalized = cells if all(map(str.isdecimal, cells)) else list(map(normalize_id, cells))
    if not normalized or not all(map(str.isdecimal, normalized)) or max(map(len, normalized)) > 18:
        return None
    numbers = list(map(int, normalized))
    minimum = min(numbers)
    if minimum > 1 or max(numbers) != minimum + len(numbers) - 1 or len(set(numbers)) < len(numbers):
        return None
    return [number - minimum for number in numbers]


def get_natural_sort_key(text: str) -> str:
    """A key that sorts `t2` before `t10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), normalize_id(text))


class IdIndex:
    """Maps an item's id to its index in the gold."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = list(ids)
        self.index_by_id = dict(zip(ids, range(len(ids)), strict=True))
        self._index_by_normalized_id = {
            normalized: row for row, text in enumerate(ids) if (normalized := normalize_id(text)) != text
        }

    @cached_property
    def is_row_sequence(self) -> bool:
        """Whether the ids are 0..N-1 or 1..N in ascending order."""
        return parse_row_numbers(self.ids) == list(range(len(self.ids)))

    def find_index(self, text: str) -> int | None:
        if text in self.index_by_id:
            return self.index_by_id[text]
        normalized = normalize_id(text)
        return self.index_by_id.get(normalized, self._index_by_normalized_id.get(normalized))
