"""Checks that the files which teams download contain a gold's items."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from scoring.audit.texts import read_texts
from scoring.errors import InvalidFile
from scoring.gold import Gold
from scoring.readers.formats import read_lines
from scoring.task import Limits

_WORD = re.compile(r"\w+")
_STRUCTURED_PREFIXES = ("{", "[", "<")  # JSON and XML, whose items are not lines
_MIN_SHARED_WORDS = 0.5  # as a proportion of the test text's distinct words


def can_contain_items(downloads: Iterable[bytes], gold: Gold, texts: Sequence[str], limits: Limits) -> bool:
    """False only if every download is text, and none has the ids or the item count of `gold`, with its `texts`."""
    missing_id_words, text_words = _find_words(gold.ids or ()), _find_words(texts)
    for content in downloads:
        try:
            lines = read_lines(content, limits)
        except InvalidFile:  # a binary file or an archive of several files, which may contain the items
            return True
        words = _find_words(lines)
        missing_id_words -= words
        if gold.ids and not missing_id_words:
            return True
        if lines[0].lstrip().startswith(_STRUCTURED_PREFIXES) and not gold.ids:
            return True
        has_texts = len(text_words & words) >= _MIN_SHARED_WORDS * len(text_words)
        if has_texts and _count_items(content, lines, gold, limits) & {gold.items, gold.items + 1}:  # or a header
            return True
    return False


def _find_words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.casefold())}


def _count_items(content: bytes, lines: list[str], gold: Gold, limits: Limits) -> set[int]:
    """The item counts of `content` as one item per line or sentence, and as CSV with multi-line fields."""
    counts = set()
    with suppress(InvalidFile):  # its ids differ from the gold's
        counts.add(len(read_texts(content, gold, limits)))
        with suppress(csv.Error):
            counts.add(sum(map(bool, csv.reader(lines))))
    return counts
