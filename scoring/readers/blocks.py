"""Splitting a large text in blocks, so that temporary strings stay in the CPU cache."""

from collections.abc import Iterator

from scoring.readers.table import MAX_ROWS, SAMPLE_SIZE, Column, sample_cells

_BLOCK_SIZE = 65_536
_MAX_INTERNED_VALUES = 2000


def split_text(text: str) -> list[str]:
    lines = text.split("\n", MAX_ROWS + 1)
    if not lines[-1]:
        lines.pop()
    return lines


def sample_lines(text: str, line_count: int) -> list[str]:
    """Equivalent to `sample_cells(split_text(text))`."""
    step, offset, sample = line_count // SAMPLE_SIZE + 1, 0, []
    for block in _iter_blocks(text, _BLOCK_SIZE // 32):  # small blocks, so that most need no splitting
        if offset < (block_line_count := block.count("\n")):
            sample += split_text(block)[offset::step]
        offset = (offset - block_line_count) % step
    return list(filter(None, sample)) or sample_cells(split_text(text))


def split_uniform_columns(text: str, separator: str, width: int, *, is_padded: bool) -> list[Column] | None:
    """The columns, or None unless every line has `width` cells."""
    row_delimiters = f"{separator * (width - 1)}\n".encode()
    other_bytes = bytes(set(range(256)) - set(f"{separator}\n".encode()))
    columns: list[list[str]] = [[] for _ in range(width)]
    interned: list[dict[str, str]] = [{} for _ in range(width)]
    for block in _iter_blocks(text, _BLOCK_SIZE + 100 * width):
        delimiters = block.encode(errors="replace").translate(None, other_bytes)
        if delimiters.count(row_delimiters) * width != len(delimiters):
            return None
        cells = block[:-1].replace("\n", separator).split(separator)
        if is_padded:
            cells = list(map(str.strip, cells))
        for index, (column, values) in enumerate(zip(columns, interned, strict=True)):
            part = cells[index::width]
            # Interning repeated labels halves the memory that later steps read.
            column += map(values.setdefault, part, part, strict=False) if len(values) < _MAX_INTERNED_VALUES else part
    return list(columns)


def _iter_blocks(text: str, size: int) -> Iterator[str]:
    """Blocks of about `size` characters, each ending in a line feed."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + size) + 1 or len(text)
        yield text[start:end] if text[end - 1] == "\n" else text[start:] + "\n"
        start = end
