"""Repairs the rows of a TSV file in which spaces stand in for a tab."""

import re
from collections import Counter

from scoring.messages import format_count
from scoring.readers.column_names import is_column_name, is_id_name
from scoring.readers.label_matching import NUMBER
from scoring.readers.table import ParseContext

_DIGIT = re.compile(r"\d")
_SPACED_FLAGS = re.compile(r"\t[01] +[01](\s|$)")
_WIDE_GAP = re.compile(r" *\t *| {2,}")


def restore_tabs(lines: list[str], context: ParseContext) -> list[str]:
    """A row is changed only if it then has the usual number of cells, and is not a title or part of a quoted cell."""
    tab_counts = [line.count("\t") for line in lines]
    usual_count = next((count for count, _ in Counter(filter(None, tab_counts)).most_common(1)), 0)
    indices = [index for index, count in enumerate(tab_counts) if count < usual_count and " " in lines[index].strip()]
    if not indices or context.is_labels_file or any('\t"' in line and line.count('"') % 2 for line in lines):
        return lines
    first_data_index = tab_counts.index(usual_count)
    last_cells = {line.rpartition("\t")[2].strip() for line in lines[first_data_index:] if "\t" in line}
    ids = [
        line.partition("\t")[0].strip() for line, count in zip(lines, tab_counts, strict=True) if count >= usual_count
    ]
    has_header = is_id_name(ids[0]) or is_column_name(ids[0])
    ids = ids[has_header:]
    has_single_word_ids = not any(" " in item_id for item_id in ids)
    has_numbered_ids = has_single_word_ids and all(map(_DIGIT.search, ids))
    max_id_length = max(map(len, ids), default=0)
    accepts_any_text = context.is_value is bool

    def is_row(cells: list[str], index: int, *, is_unambiguous: bool) -> bool:
        item_id, value = cells[0], cells[-1]
        if len(cells) != usual_count + 1:
            return False
        if context.is_id(item_id) or (not has_header and is_id_name(item_id) and is_column_name(value)):
            return True
        is_value = value in last_cells or (NUMBER.fullmatch(value) if accepts_any_text else context.is_value(value))
        if index < first_data_index:  # a title, such as "Subtask 1", may end in a value too
            is_like_id = _DIGIT.search(item_id) if has_numbered_ids else item_id.islower()
            is_new_id = is_like_id and len(item_id) <= max_id_length + 2 and context.id_index is None
            return bool(is_value and is_new_id and not has_header)
        return bool((is_unambiguous or is_value) and (_DIGIT.search(item_id) or not has_numbered_ids))

    def can_omit_labels(line: str) -> bool:
        """Whether `line` may be complete, since an item with fewer labels, or none, has fewer cells."""
        has_spaced_id = has_single_word_ids and " " in line.partition("\t")[0]
        *texts, label = _WIDE_GAP.split(line.rpartition("\t")[2])
        has_spaced_flags = _SPACED_FLAGS.search(line)
        return not (has_spaced_id or has_spaced_flags or (texts and label in last_cells))

    repaired_lines, repaired_indices = list(lines), []
    for index in indices:
        line = lines[index].strip()
        if line.startswith("#") or context.is_id(line):
            continue
        if context.allows_multi_hot and can_omit_labels(line):
            continue
        readings = [_WIDE_GAP.split(line), line.split(), line.split(None, 1) if "\t" not in line else [line]]
        for cells in readings:
            is_unambiguous = cells is readings[0] or (cells is readings[1] and has_single_word_ids and usual_count == 1)
            if is_row(cells, index, is_unambiguous=is_unambiguous):
                repaired_lines[index] = "\t".join(cells)
                repaired_indices.append(index)
                break
    if repaired_indices:
        count_text = format_count(len(repaired_indices), "line")
        context.notes.append(f"Read spaces as a tab on {count_text}, first on line {repaired_indices[0] + 1}.")
    return repaired_lines
