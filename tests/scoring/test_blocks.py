"""Parsing is independent of block boundaries."""

from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from scoring import Task, evaluate, read_gold, read_predictions
from scoring.readers import blocks
from scoring.readers.table import sample_cells

CELLS = st.text("ab é", max_size=200)


@given(st.lists(st.sampled_from(["", "a", "b,c", "é"]), max_size=300).map("\n".join), st.integers(1, 1000))
def test_block_sample_equals_sample_of_all_lines(text, block_size):
    with patch.object(blocks, "_BLOCK_SIZE", block_size):
        assert blocks.sample_lines(text, len(text.splitlines())) == sample_cells(text.splitlines())


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.sampled_from(["", "\n"]))
def test_block_columns_equal_columns_of_all_lines(rows, line_end):
    text = "\n".join(map(",".join, rows)) + line_end
    with patch.object(blocks, "_BLOCK_SIZE", 1):
        columns = blocks.split_uniform_columns(text, ",", 2, is_padded=True)
        assert blocks.split_uniform_columns(f"{text}\na\nb,c,d", ",", 2, is_padded=True) is None
    assert columns == [[cell.strip() for cell in column] for column in zip(*rows, strict=True)]


def test_a_file_of_many_blocks_is_matched_by_id():
    rows = [f"item{row},label{row * row % 7}" for row in range(20_000)]
    gold = read_gold("\n".join(rows).encode(), Task())
    assert evaluate(gold, read_predictions("\n".join(reversed(rows)).encode(), gold)).scores["accuracy"] == 1
