"""The fast path for a regular CSV or TSV file: a header, ids in the first column, and numbers in the others."""

from contextlib import suppress

import pyarrow as pa
from pyarrow import csv

from scoring.readers.records import is_id_column_name, split_header
from scoring.readers.table import ParseContext, Table, validate_cell_count


def read_numeric_table(content: bytes, context: ParseContext) -> Table | None:
    """The numeric columns are NumPy arrays. None leaves any irregularity to the general table reader."""
    names, delimiter = split_header(content)
    if not 1 < len(names) == len(set(names)) or not is_id_column_name(names[0], context) or content.startswith(b"{"):
        return None
    line_count = content.count(b"\n")
    context.validate_row_count(line_count)
    validate_cell_count(line_count * len(names))
    with suppress(pa.ArrowInvalid):
        table = csv.read_csv(
            pa.py_buffer(content.rstrip()),
            csv.ReadOptions(column_names=names, skip_rows=1, use_threads=False),
            csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float64()) | {names[0]: pa.string()}),
        )
        if len(table) and not any(column.null_count for column in table.columns):
            ids, *numbers = (column.to_numpy() for column in table.columns)
            return Table([ids.tolist(), *numbers], range(2, len(table) + 2), names)
    return None
