"""Text files with one item per line."""

import re
from collections import Counter
from itertools import groupby

from scoring.errors import InvalidFile
from scoring.gold import Gold
from scoring.messages import format_examples
from scoring.readers.formats import read_lines
from scoring.task import DEFAULT_LIMITS, Limits

_ID_AND_TEXT = re.compile(r' *"?([^\s,;"]+)"? *[\t,;](.*)', re.DOTALL)
_find_digit = re.compile(r"\d").search
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def read_texts(content: bytes, gold: Gold | None = None, limits: Limits = DEFAULT_LIMITS) -> list[str]:
    """The texts in the gold's order. Lines are not normalized, because any character may leak a label."""
    lines = read_lines(content, limits)
    nonempty_lines = [line for line in lines if line.strip()]
    if texts_by_id := _parse_texts_by_id(nonempty_lines, set(gold.ids or ()) if gold else set()):
        ids = (gold and gold.ids) or list(texts_by_id)
        if missing_ids := [id_ for id_ in ids if id_ not in texts_by_id]:
            raise InvalidFile(
                f"There is no text for the id {format_examples(missing_ids)}. Give every item one.", "wrong ids"
            )
        return [texts_by_id[id_] for id_ in ids]
    if not gold or len(nonempty_lines) == gold.items:
        return nonempty_lines
    while len(lines) > gold.items and not lines[-1].strip():
        lines.pop()
    if len(lines) > gold.items and len(sentences := _join_tokens(lines)) == gold.items:
        return sentences
    return lines


def _join_tokens(lines: list[str]) -> list[str]:
    """The sentences of a CoNLL file whose first column has the tokens."""
    blocks = (list(block) for has_text, block in groupby(map(str.split, lines), bool) if has_text)
    sentences = (" ".join(fields[0] for fields in block) for block in blocks)
    return [text for text in sentences if text != "-DOCSTART-"]


def read_items(content: bytes, limits: Limits = DEFAULT_LIMITS) -> tuple[list[str] | None, list[str]]:
    """The ids, if there are any, and the texts to predict. An empty line above the last text is an item too."""
    lines = read_lines(content, limits)
    if texts_by_id := _parse_texts_by_id([line for line in lines if line.strip()], set()):
        return list(texts_by_id), list(texts_by_id.values())
    while not lines[-1].strip():
        lines.pop()
    return None, lines


def _parse_texts_by_id(lines: list[str], gold_ids: set[str]) -> dict[str, str]:
    """Empty unless the lines start with ids. Read as part of the text, ids would hide every duplicate."""
    rows = [
        match for match in map(_ID_AND_TEXT.match, lines) if match and (match[1] in gold_ids or _find_digit(match[1]))
    ]
    texts = {row[1]: _unquote_text(row[2]) for row in rows}
    if 2 * len(texts) <= len(lines) or len(lines) < 2:
        return {}
    if duplicates := [id_ for id_, count in Counter(row[1] for row in rows).items() if count > 1]:
        raise InvalidFile(
            f"The file repeats the id {format_examples(duplicates)}. Give every text its own.", "wrong ids"
        )
    return texts


def _unquote_text(text: str) -> str:
    match = _QUOTED.fullmatch(text)
    return match[1].replace('""', '"') if match else text
