"""What the tests of the task types' readers and metrics share."""

import json

import numpy as np
import pytest

from scoring.readers.ids import IdIndex
from scoring.readers.table import ParseContext

SAVE_VARIANTS = [
    pytest.param(lambda text: text.encode(), id="utf-8"),
    pytest.param(lambda text: text.encode("utf-8-sig"), id="bom"),
    pytest.param(lambda text: text.replace("\n", "\r\n").encode("utf-16"), id="utf-16-crlf"),
    pytest.param(lambda text: f"{text}\n".encode(), id="final-empty-line"),
    pytest.param(lambda text: text.rstrip("\n").encode(), id="no-final-line-feed"),
]


def create_context(gold=None, **options):
    """For reading a gold or, given its items, predictions."""
    if gold is None:
        return ParseContext(bool, **options)
    return ParseContext(
        bool, item_count=len(gold.ids or gold.values), id_index=gold.ids and IdIndex(gold.ids), **options
    )


def format_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def generate_weights(random, item_count):
    """Every item once, then two bootstrap samples."""
    return np.vstack([np.ones(item_count, int), random.multinomial(item_count, [1 / item_count] * item_count, 2)])


def repeat_items(values, counts):
    return [value for value, count in zip(values, counts, strict=True) for _ in range(count)]


def assert_scores_equal(formulas, statistics, weights, compute_expected):
    """`compute_expected` gives the oracle's scores for one row of `weights`."""
    totals = sum_weighted_statistics(statistics, weights)
    for index, counts in enumerate(weights):
        expected = compute_expected(counts)
        assert {key: formulas[key](totals)[index] for key in expected} == pytest.approx(expected, abs=1e-7)


def sum_weighted_statistics(statistics, weights):
    """`weights` has shape (item_count,) or (batch_size, item_count)."""
    return {name: weights @ values for name, values in statistics.items()}
