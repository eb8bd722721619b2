"""A parsed predictions file, aligned with the gold."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from scoring.errors import InvalidFile
from scoring.gold import Gold
from scoring.messages import format_count
from scoring.readers.alignment import RowIndices, align_by_id, align_by_row_number
from scoring.readers.archives import unpack_file
from scoring.task import DEFAULT_LIMITS, Limits
from scoring.task_types.base import GoldSchema, ParsedPredictions, Values, convert_values


@dataclass(frozen=True, eq=False)
class Predictions:
    values: Values  # in the gold's order
    notes: list[str]


def read_predictions(
    content: bytes,
    gold: Gold,
    *,
    member: str = "",
    other_members: Collection[str] = (),
    limits: Limits = DEFAULT_LIMITS,
) -> Predictions:
    """The reader gets the gold's schema and never its values, so no message can reveal one."""
    notes: list[str] = []
    reduce_arrays = partial(gold.task_type.reduce_arrays, notes=notes)
    content = unpack_file(content, limits, notes, member, other_members, reduce_arrays)
    parsed = gold.task_type.read_predictions(content, gold.schema, limits, notes)
    values, rows = convert_values(parsed.values), _align_rows(parsed, gold.schema, notes)
    return Predictions(values if rows is None else values[rows], notes)


def _align_rows(parsed: ParsedPredictions, schema: GoldSchema, notes: list[str]) -> RowIndices | None:
    """The row index of each gold item, or None if the orders are equal."""
    if parsed.ids is not None:
        if schema.id_index:
            return align_by_id(parsed.ids, 0, schema.id_index, notes)
        return align_by_row_number(parsed.ids, 0, schema.item_count, notes)
    if len(parsed.values) != schema.item_count:
        raise InvalidFile(
            f"The file has {format_count(len(parsed.values), 'prediction')}, but the test data has "
            f"{format_count(schema.item_count, 'item')}. Write one for each item, in the order of the test data.",
            "wrong number of rows",
        )
    return None
