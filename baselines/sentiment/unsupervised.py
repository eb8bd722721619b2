"""Labels posts with VADER, a rule-based analyser of English, so that a lexicon needs no annotators."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from statistics import fmean

from baselines.common.emojis import get_emoji_name, normalize_emoji, remove_emojis
from baselines.common.optional_packages import require_optional_packages
from baselines.datasets.emoji_descriptions import Pair
from baselines.datasets.sentiment_lexicon import Post, list_symbols

with require_optional_packages():
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

NEUTRAL_THRESHOLD = 0.05
DESCRIPTION_WEIGHT = 2

_analyzer = SentimentIntensityAnalyzer()


def label_by_words(texts: Iterable[str]) -> list[Post]:
    """Method E1: the polarity of each text without its emojis."""
    return [Post(text, _get_polarity(_compute_valence(text))) for text in texts]


def label_by_words_and_descriptions(texts: Iterable[str], descriptions: Iterable[Pair]) -> list[Post]:
    """Method E2: each emoji adds the mean valence of its names and `descriptions`."""
    phrases = defaultdict(list)
    for pair in descriptions:
        if pair.is_match:
            phrases[normalize_emoji(pair.emoji)].append(pair.phrase)

    @cache
    def compute_emoji_valence(symbol: str) -> float:
        return fmean(
            map(_compute_valence, [get_emoji_name(symbol), unicodedata.name(symbol, "").lower(), *phrases[symbol]])
        )

    return [
        Post(
            text,
            _get_polarity(
                _compute_valence(text) + DESCRIPTION_WEIGHT * sum(map(compute_emoji_valence, list_symbols(text)))
            ),
        )
        for text in texts
    ]


def _compute_valence(text: str) -> float:
    # VADER would replace the emojis with its own descriptions.
    return float(_analyzer.polarity_scores(remove_emojis(text))["compound"])


def _get_polarity(valence: float) -> int:
    return (valence >= NEUTRAL_THRESHOLD) - (valence <= -NEUTRAL_THRESHOLD)
