"""Ridge regression on n-grams and VADER's scores, with or without the emoji vectors."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import hstack
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from baselines.common.arrays import FloatArray
from baselines.common.ngrams import build_ngram_vectorizer
from baselines.common.optional_packages import require_optional_packages
from baselines.datasets.emoint import Tweet
from baselines.emotag.vectors import EmojiSpace

with require_optional_packages():
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

RIDGE_ALPHA = 1.0
VADER_WEIGHT = 0.3
EMOJI_WEIGHT = 0.5


def predict_intensities(train: Sequence[Tweet], test: Sequence[Tweet], space: EmojiSpace | None) -> FloatArray:
    texts = [tweet.text for tweet in [*train, *test]]
    analyzer = SentimentIntensityAnalyzer()
    # VADER's lexicon has no hashtags such as "#angry", by which these tweets were collected.
    valences = np.array([list(analyzer.polarity_scores(text.replace("#", " ")).values()) for text in texts])
    blocks = [
        build_ngram_vectorizer().fit(texts[: len(train)]).transform(texts),
        _scale_features(valences, len(train), VADER_WEIGHT),
    ]
    if space:
        blocks.append(_scale_features(space.embed_tweets(texts), len(train), EMOJI_WEIGHT))
    features = hstack(blocks, format="csr")
    model = Ridge(alpha=RIDGE_ALPHA).fit(features[: len(train)], [tweet.intensity for tweet in train])
    return np.asarray(model.predict(features[len(train) :]).clip(0, 1))


def _scale_features(block: FloatArray, training_row_count: int, row_norm: float) -> FloatArray:
    """Standardize `block`, and scale it so that a typical row has norm `row_norm` for any column count."""
    return np.asarray(
        StandardScaler().fit(block[:training_row_count]).transform(block) * row_norm / block.shape[1] ** 0.5
    )
