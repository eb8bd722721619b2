"""Sentiment scores for emojis, from the polarity of the posts that they occur in."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from baselines.common.files import Row, read_records
from scoring.errors import InvalidFile

POLARITIES = {"negative": -1, "neutral": 0, "positive": 1, "-1": -1, "0": 0, "1": 1}


class Post(NamedTuple):
    text: str
    polarity: int


@dataclass
class Lexicon:
    occurrences: Counter[str] = field(default_factory=Counter)
    polarity_sums: Counter[str] = field(default_factory=Counter)
    """Positive minus negative occurrences."""

    @classmethod
    def from_posts(cls, posts: Iterable[Post]) -> Lexicon:
        lexicon = cls()
        for post in posts:
            for symbol in list_symbols(post.text):
                lexicon.occurrences[symbol] += 1
                lexicon.polarity_sums[symbol] += post.polarity
        return lexicon

    def compute_score(self, emoji: str) -> float:
        """Laplace smoothing, with one occurrence of each polarity, moves a rare emoji's score toward 0."""
        symbol = emoji.removesuffix("\ufe0f")
        return self.polarity_sums[symbol] / (self.occurrences[symbol] + 3)

    def list_most_frequent(self, count: int | None = None) -> list[str]:
        return [emoji for emoji, _ in self.occurrences.most_common(count)]

    def format_lines(self, emojis: Collection[str]) -> list[str]:
        return [f"{emoji}\t{self.compute_score(emoji):.6f}" for emoji in emojis]


def list_symbols(text: str) -> list[str]:
    """The Emoji Sentiment Ranking counts single pictographic characters, such as ★ and ♫ too. Each counts once."""
    return [character for character in dict.fromkeys(text) if unicodedata.category(character) == "So"]


def parse_polarity(row: Row, column: int) -> int:
    try:
        return POLARITIES[row.cells[column].lower().removesuffix(".0")]
    except KeyError:
        raise row.build_error(f"expected negative, neutral or positive, not '{row.cells[column][:40]}'.") from None


def read_labelled_posts(path: Path) -> list[Post]:
    posts = [Post(row.cells[0], parse_polarity(row, 1)) for row in read_records(path, ["text", "label"])]
    if not posts:
        raise InvalidFile(f"{path.name} holds no posts.")
    return posts


def read_ranking(path: Path) -> Lexicon:
    """The Emoji Sentiment Ranking's CSV file."""
    ranking = Lexicon()
    for row in read_records(path, ["Emoji", "Occurrences", "Negative", "Positive"]):
        if row.cells[0].isascii():  # a total or a note
            continue
        if not all(cell.isdecimal() for cell in row.cells[1:]):
            raise row.build_error("write the counts as whole numbers, without separators.")
        occurrences, negative, positive = map(int, row.cells[1:])
        ranking.occurrences[row.cells[0]] += occurrences
        ranking.polarity_sums[row.cells[0]] += positive - negative
    return ranking
