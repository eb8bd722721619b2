"""Reliability checks for sentiment annotations."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from pathlib import Path

import numpy as np

from baselines.common.files import read_records
from baselines.common.optional_packages import require_optional_packages
from baselines.datasets.sentiment_lexicon import Lexicon, Post, parse_polarity
from scoring.errors import UserError

MAX_EMOJI_COUNT = 100
MIN_EMOJI_COUNT = 5
MIN_PEARSON = 0.6
"""About halfway between the paper's correlations for reliable sets (0.9) and unreliable ones (0.35)."""


@dataclass(frozen=True)
class LanguageCheck:
    language: str
    emoji_count: int
    pearson: float | None
    """None if there are too few emojis, or they all have one score."""
    is_flagged: bool


def check_languages(languages: Mapping[str, Sequence[Post]], pooled: Lexicon | None = None) -> list[LanguageCheck]:
    """Emoji sentiment is similar across languages, so a low correlation with `pooled` indicates poor labels."""
    if pooled is None:
        if len(languages) < 3:
            raise UserError("One or two languages always agree with their own pool. Give three, or a pooled ranking.")
        pooled = Lexicon.from_posts(chain.from_iterable(languages.values()))
    checks = []
    for language, posts in languages.items():
        language_lexicon = Lexicon.from_posts(posts)
        emojis = [
            emoji for emoji in pooled.list_most_frequent(MAX_EMOJI_COUNT) if emoji in language_lexicon.occurrences
        ]
        scores = np.array(
            [[lexicon.compute_score(emoji) for emoji in emojis] for lexicon in (language_lexicon, pooled)]
        )
        is_comparable = len(emojis) >= MIN_EMOJI_COUNT and np.ptp(scores, axis=1).all()
        pearson = float(np.corrcoef(scores[0], scores[1])[0, 1]) if is_comparable else None
        checks.append(
            LanguageCheck(language, len(emojis), pearson, is_flagged=pearson is None or pearson < MIN_PEARSON)
        )
    return checks


@dataclass(frozen=True)
class Agreement:
    pair_count: int
    alpha: float | None
    """Krippendorff's alpha on the interval scale. None without two different labels."""


def compute_annotator_agreement(path: Path) -> dict[str, Agreement]:
    """Agreement on posts labelled twice, by the same annotator ("within") or by two ("between")."""
    labels_by_post = defaultdict(list)
    for row in read_records(path, ["TweetID", "AnnotatorID", "HandLabel"]):
        labels_by_post[row.cells[0]].append((row.cells[1], parse_polarity(row, 2)))
    pairs: dict[str, list[tuple[int, int]]] = {"within": [], "between": []}
    for labels in labels_by_post.values():
        for (annotator, label), (other, other_label) in combinations(labels, 2):
            pairs["within" if annotator == other else "between"].append((label, other_label))
    return {kind: Agreement(len(kind_pairs), _compute_alpha(kind_pairs)) for kind, kind_pairs in pairs.items()}


def _compute_alpha(pairs: Sequence[tuple[int, int]]) -> float | None:
    with require_optional_packages():
        import krippendorff
    if len(np.unique(pairs)) < 2:
        return None
    return float(krippendorff.alpha(np.transpose(pairs), level_of_measurement="interval"))
