"""Reads raw posts, and turns those with one distinct emoji into examples."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from baselines.common.emojis import list_emojis, remove_emojis
from baselines.common.files import Row, read_records

LINK = re.compile(r"https?://\S+", re.IGNORECASE)
MENTION = re.compile(r"@(?<!\w@)\w+(?:[.@-]\w+)*")
REPOST = re.compile(r"^(?:RT @user:? ?)+")


@dataclass(frozen=True)
class Fields:
    """The field names in the input file. `id` is set only if ids are to be released."""

    text: str = "text"
    time: str = "created_at"
    id: str | None = None


class Example(NamedTuple):
    fingerprint: bytes
    time: float
    emoji: str
    text: str
    id: str


class ExampleReader:
    """Iterates over the examples in a file, and counts the posts that it has read."""

    def __init__(self, path: Path, fields: Fields) -> None:
        self.path, self.fields = path, fields
        self.post_count = 0

    def __iter__(self) -> Iterator[Example]:
        names = [self.fields.text, self.fields.time, *filter(None, [self.fields.id])]
        for row in read_records(self.path, names):
            self.post_count += 1
            raw_text = html.unescape(row.cells[0])
            emojis = set(list_emojis(raw_text))
            if len(emojis) == 1 and (text := clean_text(raw_text)):
                post_id = "".join(row.cells[2:])
                if self.fields.id and len(post_id.split()) != 1:
                    raise row.build_error("the id must be one word or number.")
                yield Example(_hash_text(text), _parse_timestamp(row), emojis.pop(), text, post_id)


def clean_text(text: str) -> str:
    """Remove emojis and links, and replace each mention with @user."""
    text = MENTION.sub("@user", LINK.sub("", remove_emojis(text)))
    return REPOST.sub("", " ".join(text.split()))


def _hash_text(text: str) -> bytes:
    return blake2b(text.casefold().encode(), digest_size=12).digest()


def _parse_timestamp(row: Row) -> float:
    text = row.cells[1]
    if text.replace(".", "", 1).isdecimal():
        seconds = float(text)
        return seconds / 1000 if seconds > 1e11 else seconds
    for parse in (datetime.fromisoformat, _parse_twitter_time):
        try:
            parsed_time = parse(text)
        except ValueError:
            continue
        return parsed_time.replace(tzinfo=parsed_time.tzinfo or UTC).timestamp()
    raise row.build_error(
        f"cannot read the time '{text[:40]}'. Write it like 2018-01-31T09:30:00Z, or in Unix seconds."
    )


def _parse_twitter_time(text: str) -> datetime:
    return datetime.strptime(text, "%a %b %d %H:%M:%S %z %Y")
