"""What the metrics share: item statistics, their totals and signatures."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import metadata
from typing import Any

from scoring.lazy_imports import np, sparse

type Array = Any  # a NumPy array, or in item statistics a SciPy sparse array
type ItemStatistics = dict[str, Array]  # name -> (item_count, width)
type Totals = Mapping[str, Array]  # name -> (..., width)
type Formula = Callable[[Totals], Array]


def divide_or_zero(numerator: Array, denominator: Array) -> Array:
    return numerator / np.where(denominator == 0, np.inf, denominator)


def divide_or_nan(numerator: Array, denominator: Array) -> Array:
    return numerator / np.where(denominator == 0, np.nan, denominator)


def build_mean_formula(name: str) -> Formula:
    return lambda totals: divide_or_nan(totals[name][..., 0], totals["item_count"][..., 0])


def build_mean_statistics(**values: Array) -> ItemStatistics:
    """One column for each vector of item scores, and the `item_count` that their means need."""
    columns = {name: np.asarray(vector, float)[:, None] for name, vector in values.items()}
    return columns | {"item_count": np.ones_like(next(iter(columns.values())))}


def count_pairs(rows: Array, columns: Array, shape: tuple[int, int]) -> Array:
    """A sparse matrix of how often each (row, column) occurs."""
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)


@cache
def _get_version(library: str) -> str:
    return metadata.version(library)


def format_signature(*libraries: str, **options: object) -> str:
    """As sacrebleu formats it: `strict:no|tallyboard:0.1.0`."""
    fields = {name: ("yes" if value else "no") if isinstance(value, bool) else value for name, value in options.items()}
    fields |= {library: _get_version(library) for library in (*libraries, "tallyboard")}
    return "|".join(f"{name}:{value}" for name, value in fields.items())
