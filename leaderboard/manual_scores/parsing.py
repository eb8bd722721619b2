"""Reads the judges' score sheet: CSV or xlsx, with a row for each run and a column for each manual score."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain

from competition.core.text import fold_name
from scoring.errors import UserError
from scoring.messages import quote_text
from scoring.readers.archives import unpack_file
from scoring.readers.formats import read_table
from scoring.readers.ids import IdIndex
from scoring.readers.label_matching import NUMBER
from scoring.readers.table import ParseContext
from scoring.task import MEGABYTE, Limits, Metric

RUN_CODE = re.compile(r"run-[0-9a-f]{10}")
DECIMAL_COMMA = re.compile(r".*\d,(\d{1,2}|\d{4,})\s*")
NAME_TITLES = ("run", "team")
SHEET_LIMITS = Limits(upload_bytes=5 * MEGABYTE, unpacked_bytes=30 * MEGABYTE)  # the web process reads it


def parse_score(text: str, thousands_separator: str = ",") -> float | None:
    """Accepts a decimal comma. Raises `ValueError`, also if `text` may contain `thousands_separator`."""
    if not (text := text.strip().replace("−", "-")):
        return None
    if (
        re.fullmatch(rf"-?[1-9]\d{{0,2}}[{thousands_separator}]\d{{3}}", text)
        or "_" in text
        or not math.isfinite(score := float(text.replace(",", ".")))
    ):
        raise ValueError(text)
    return score


def read_score_sheet(
    content: bytes, metrics: list[Metric], run_names: Mapping[str, list[str]]
) -> dict[str, dict[str, float]]:
    """`run_names` maps each code to the run's names, and a row may have any of them. Empty cells are left out."""
    context = ParseContext(
        lambda cell: bool(NUMBER.fullmatch(cell)),
        is_numeric=True,
        id_index=IdIndex([*run_names, *dict.fromkeys(chain(*run_names.values()))]),
    )
    table = read_table(unpack_file(content, SHEET_LIMITS, []), context, SHEET_LIMITS).drop_empty_rows()
    keys = {fold_name(name): metric.key for metric in metrics for name in (metric.title, metric.key)}
    titles = list(map(fold_name, table.names))
    score_columns = [(table.columns[index], keys[title]) for index, title in enumerate(titles) if title in keys]
    name_title = next((title for title in NAME_TITLES if title in titles), None)
    if not (name_title and score_columns):
        names = ", ".join(metric.key for metric in metrics)
        raise UserError(f"The sheet needs a header with run or team, and at least one of: {names}.")
    if (
        name_title
        not in fold_name(last_skipped := table.skipped_lines[-1][1] if table.skipped_lines else name_title).split()
    ):
        raise UserError(f"The row {quote_text(last_skipped)} names no run or team on the board.")
    if len({key for _, key in score_columns}) < len(score_columns):
        raise UserError("The sheet has two columns for one score. Keep one of them.")
    codes_by_name = defaultdict(list)
    for code, aliases in run_names.items():
        for name in set(map(fold_name, aliases)):
            codes_by_name[name].append(code)
    has_decimal_comma = any(DECIMAL_COMMA.fullmatch(cell) for cells, _ in score_columns for cell in cells)
    scores: dict[str, dict[str, float]] = {}
    for row, name in enumerate(table.columns[titles.index(name_title)]):
        location = table.format_location(row)
        if (code := find_run_code(location, name, codes_by_name)) in scores:
            raise UserError(f"{location} repeats {quote_text(name)}. Give each run one row, such as its judges' mean.")
        scores[code] = {}
        for cells, key in score_columns:
            try:
                if (score := parse_score(cells[row], "." if has_decimal_comma else ",")) is not None:
                    scores[code][key] = score
            except ValueError:
                raise UserError(
                    f"{location}: {quote_text(cells[row])} in the column {key} is not a plain number."
                ) from None
    return scores


def find_run_code(location: str, cell: str, codes_by_name: Mapping[str, list[str]]) -> str:
    if match := RUN_CODE.fullmatch(fold_name(cell)):
        return match[0]
    codes = codes_by_name.get(fold_name(cell).removeprefix("'"), [])
    if len(codes) != 1:
        problem = "has several runs on the boards. Use the runs' codes" if codes else "is no run or team on the board"
        raise UserError(f"{location}: {quote_text(cell)} {problem}.")
    return codes[0]
