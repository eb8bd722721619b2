"""Alignment of a file's rows with the gold's items, by position or by id."""

from collections import Counter
from weakref import WeakKeyDictionary

from scoring.errors import InvalidFile
from scoring.lazy_imports import np
from scoring.messages import format_count, format_examples, quote_text
from scoring.readers.column_names import is_index_name, is_item_id_name
from scoring.readers.ids import IdIndex, normalize_id, parse_row_numbers
from scoring.readers.rounded_ids import validate_not_rounded
from scoring.readers.table import Column, Table

type RowIndices = np.typing.NDArray[np.intp]  # the row index of each gold item

_GOLD_HASHES: WeakKeyDictionary[IdIndex, tuple[RowIndices, RowIndices]] = WeakKeyDictionary()


def align_by_position(table: Table, item_count: int, notes: list[str]) -> Table:
    """Return `item_count` rows. Empty lines are kept or dropped, whichever gives that count."""
    cells = table.join_row_cells()
    if len(cells) == item_count and cells[-1]:
        return table
    empty_count = cells.count("")
    start = next(row for row, cell in enumerate(cells) if cell)
    end = len(cells) - next(row for row, cell in enumerate(reversed(cells)) if cell)
    nonempty_count = len(cells) - empty_count
    if nonempty_count == item_count:
        if end > nonempty_count:
            notes.append(f"Skipped {format_count(end - nonempty_count, 'empty line')}.")
        return table.drop_empty_rows()
    if (
        table.skipped_lines
        and item_count in (nonempty_count + len(table.skipped_lines), end + len(table.skipped_lines))
        and end != item_count
    ):
        line, text = table.skipped_lines[0]
        raise InvalidFile(
            f"{table.row_noun} {line}: {quote_text(text)} is no valid prediction, and without such lines the file has "
            f"{format_count(end, 'row')} for {format_count(item_count, 'item')}. "
            "Correct the line, or add the missing rows.",
            "wrong number of rows",
        )
    # Extra trailing empty lines are dropped, unless leading ones could be the extra lines instead.
    has_trailing_padding = end <= item_count < len(cells) and not start and end > nonempty_count
    if len(cells) == item_count or has_trailing_padding:
        return table.take_rows(item_count)
    summary = format_count(nonempty_count, "prediction") + (
        f" and {format_count(empty_count, 'empty line')}" if empty_count else ""
    )
    remedy = "Write one line for each item, in the order of the test data."
    if nonempty_count == item_count + 1:
        remedy += f" If {table.format_location(start).lower()} is a header, remove it or make it 'prediction'."
    raise InvalidFile(
        f"The file has {summary}, but there are {format_count(item_count, 'item')}. {remedy}", "wrong number of rows"
    )


def align_by_row_number(table: Table, column: int, item_count: int, notes: list[str]) -> RowIndices | None:
    """The row index of each item of a gold without ids, or None if the rows are in order."""
    cells = table.columns[column]
    positions = parse_row_numbers(cells)
    if positions is None or len(positions) != item_count:
        start = 0 if "0" in map(normalize_id, cells) else 1
        expected = IdIndex([str(number) for number in range(start, start + item_count)])
        remedy = (
            f"Number the rows 0 to {item_count - 1} or 1 to {item_count}, "
            "or leave the ids out and keep the test data's order."
        )
        return align_by_id(table, column, expected, notes, remedy)
    if positions == list(range(item_count)):
        return None
    notes.append("Put the rows in the order of their numbers.")
    return np.argsort(positions)


def align_by_id(
    table: Table, column: int, ids: IdIndex, notes: list[str], remedy: str = "Give exactly one row for each id."
) -> RowIndices | None:
    """The row index of each item, or None if the rows are in the gold's order."""
    cells = table.columns[column]
    if cells == ids.ids:
        return None
    if ids not in _GOLD_HASHES:
        _GOLD_HASHES[ids] = _sort_hashes(ids.ids)
    # Sorting hashes causes fewer CPU cache misses than a dictionary lookup for each id.
    (order, hashes), (gold_order, gold_hashes) = _sort_hashes(cells), _GOLD_HASHES[ids]
    if np.array_equal(hashes, gold_hashes) and (hashes[1:] != hashes[:-1]).all():
        row_indices = np.empty_like(order)
        row_indices[gold_order] = order
        return row_indices
    item_indices = list(map(ids.index_by_id.get, cells))
    if None in item_indices:
        example = cells[item_indices.index(None)]
        item_indices = list(map(ids.find_index, cells))
        notes.append(f"Read ids such as {quote_text(example)} as {quote_text(normalize_id(example))}.")
    positions = [position for position in item_indices if position is not None]
    if len(cells) == len(set(positions)) == len(ids.ids):
        return np.argsort(positions)
    counts = Counter(positions)
    missing = [text for position, text in enumerate(ids.ids) if position not in counts]
    problems = [f"{format_count(len(missing), 'missing id')} ({format_examples(sorted(missing))})"] if missing else []
    unknown = [row for row, position in enumerate(item_indices) if position is None]
    validate_not_rounded([cells[row] for row in unknown], missing)
    if not positions:
        remedy += " No id matches, so the file may be for another phase or subtask."
    last_rows = {
        position: row for row, position in enumerate(item_indices) if position is not None and counts[position] > 1
    }
    for rows, noun in ((sorted(last_rows.values()), "repeated id"), (unknown, "unknown id")):
        if rows:
            examples = ", ".join(
                f"{quote_text(cells[row])} on {table.format_location(row).lower()}" for row in rows[:3]
            )
            problems.append(f"{format_count(len(rows), noun)} ({examples}{', ...' if len(rows) > 3 else ''})")
    raise InvalidFile(
        f"The file has {format_count(len(cells), 'row')} for {format_count(len(ids.ids), 'item')}, "
        f"with {' and '.join(problems)}. {remedy}",
        "wrong ids",
    )


def _sort_hashes(ids: Column) -> tuple[RowIndices, RowIndices]:
    hashes = np.fromiter(map(hash, ids), np.intp, len(ids))
    order = hashes.argsort()
    return order, hashes[order]


def validate_id_column(table: Table, column: int, gold_id_name: str) -> None:
    """A data frame's index has the same numbers as shuffled ids 0 to N-1, in any order if the frame was sorted."""
    name = "" if table.is_keyed else table.get_name(column)
    is_gold_id_name = name.casefold() == gold_id_name.casefold() and not is_index_name(name)
    if not (is_gold_id_name or is_item_id_name(name)) and parse_row_numbers(table.columns[column]):
        raise InvalidFile(
            f"The {f'column {quote_text(name)}' if name else 'unnamed column'} could hold the items' ids, or a data "
            "frame's index of row positions. Write the test data's ids in a column named 'id'.",
            "ambiguous file",
        )
