"""Detects the task from its gold, for an organizer to confirm."""

from contextlib import suppress
from functools import cache

from scoring.errors import InvalidFile
from scoring.gold import parse_gold, read_gold
from scoring.readers.archives import unpack_file
from scoring.readers.records import normalize_content
from scoring.task import DEFAULT_LIMITS, TASK_TYPES, Limits, Task
from scoring.task_types import get_task_type
from scoring.task_types.base import ParsedGold


def detect_task(content: bytes, limits: Limits = DEFAULT_LIMITS) -> Task:
    """If no type matches, raises the `InvalidFile` of the default type."""

    @cache
    def read_as(key: str) -> ParsedGold | None:
        with suppress(InvalidFile):
            gold = parse_gold(content, Task(key), limits)
            return ParsedGold(gold.schema, gold.values)
        return None

    unpacked = content
    with suppress(InvalidFile):  # a zip of several files stays zipped
        unpacked = unpack_file(content, limits, [])
        unpacked = normalize_content(unpacked, limits)
    key = max(TASK_TYPES, key=lambda key: get_task_type(key).detect_gold(unpacked, read_as))
    return (read_as(key) or read_gold(content, Task(key), limits=limits)).schema.task
