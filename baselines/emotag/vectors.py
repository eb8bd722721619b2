"""Interpretable word vectors: a word is its cosine similarity to each emoji."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from baselines.common.arrays import FloatArray
from baselines.common.emojis import EMOJI, list_emojis, normalize_emoji, remove_emojis
from baselines.common.files import read_headerless_rows, read_records, write_lines
from baselines.common.optional_packages import require_optional_packages
from scoring.errors import UserError

with require_optional_packages():
    import floret

MIN_TOKEN_COUNT = 5
NEAREST_WORD_COUNT = 3
EMOTAG_EMOTIONS = ("anger", "anticipation", "disgust", "fear", "joy", "sadness", "surprise", "trust")

type Scores = dict[str, dict[str, float]]
"""By emotion, then by word or emoji."""


def tokenize_tweet(tweet: str) -> list[str]:
    """Words and emojis in order, without links and user names."""
    text = re.sub(r"https?://\S+|@\w+", " ", html.unescape(tweet))
    tokens, position = [], 0
    for match in EMOJI.finditer(text):
        tokens += [*_tokenize_words(text[position : match.start()]), normalize_emoji(match.group())]
        position = match.end()
    return tokens + _tokenize_words(text[position:])


def _tokenize_words(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)?|[!?]", remove_emojis(text).lower().replace("’", "'"))


def train_word_vectors(corpus: list[list[str]], vocabulary: list[str], seed: int) -> FloatArray:
    """word2vec's skip-gram model, which is fastText's without character n-grams."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "corpus.txt")
        # floret takes no seed for this model, so `seed` sets the order of the tweets.
        write_lines(path, (" ".join(corpus[row]) for row in np.random.default_rng(seed).permutation(len(corpus))))
        options = {"dim": 100, "ws": 10, "epoch": 10, "lr": 0.025, "t": 0.001, "minCount": MIN_TOKEN_COUNT}
        # Training is deterministic only with one thread.
        model = floret.train_unsupervised(str(path), minn=0, maxn=0, thread=1, verbose=0, **options)
    return np.array([model.get_word_vector(token) for token in vocabulary])


class EmojiSpace:
    def __init__(self, tweets: Iterable[str], seed: int) -> None:
        corpus = [tokenize_tweet(tweet) for tweet in tweets]
        counts = Counter(token for tokens in corpus for token in tokens)
        vocabulary = [token for token, count in counts.most_common() if count >= MIN_TOKEN_COUNT]
        self.emojis = [token for token in vocabulary if list_emojis(token)]
        if len(self.emojis) < 2:
            raise UserError(
                f"Fewer than two emojis occur {MIN_TOKEN_COUNT} times in the tweets. Add more tweets with emojis."
            )
        self.row_indices = {token: row for row, token in enumerate(vocabulary)}
        words = normalize(train_word_vectors(corpus, vocabulary, seed))
        emojis = words[[self.row_indices[emoji] for emoji in self.emojis]]
        # In a small corpus all vectors share a dominant direction, which centring removes.
        self.similarities: FloatArray = cosine_similarity(words - words.mean(axis=0), emojis - emojis.mean(axis=0))

    def embed_tweets(self, tweets: Iterable[str]) -> FloatArray:
        """For each emoji, the mean and the highest similarity of a tweet's tokens to it."""
        vectors = []
        for tweet in tweets:
            rows = [self.row_indices[token] for token in tokenize_tweet(tweet) if token in self.row_indices]
            similarities = self.similarities[rows] if rows else self.similarities.mean(axis=0, keepdims=True)
            vectors.append(np.concatenate([similarities.mean(axis=0), similarities.max(axis=0)]))
        return np.array(vectors)

    def score_emojis(self, lexicon: Scores) -> Scores:
        """For each emotion, the weighted similarity of an emoji's nearest words, minus its mean over the emotions."""
        emotion_similarities = {}
        for emotion, word_weights in lexicon.items():
            if words := [word for word in word_weights if word in self.row_indices]:
                similarities = self.similarities[[self.row_indices[word] for word in words]]
                nearest = np.argsort(-similarities, axis=0)[:NEAREST_WORD_COUNT]
                weights = np.array([word_weights[word] for word in words])[nearest]
                emotion_similarities[emotion] = (np.take_along_axis(similarities, nearest, axis=0) * weights).mean(
                    axis=0
                )
        if len(emotion_similarities) < 2:
            raise UserError(
                f"The lexicon needs two or more emotions with a word that the tweets use {MIN_TOKEN_COUNT} times."
            )
        # Subtract the mean, because a rare emoji is similar to the rare words of every emotion.
        mean_similarities = np.mean(list(emotion_similarities.values()), axis=0)
        return {
            emotion: dict(zip(self.emojis, (values - mean_similarities).tolist(), strict=True))
            for emotion, values in emotion_similarities.items()
        }


def read_lexicon(path: Path) -> Scores:
    """Read the format of the NRC lexicons, which list `positive` and `negative` like emotions."""
    lexicon: Scores = defaultdict(dict)
    for row in read_headerless_rows(path, ["word", "emotion", "weight"]):
        if (weight := row.parse_number(2)) and row.cells[1]:
            lexicon[row.cells[1].lower()][row.cells[0].lower()] = weight
    return lexicon


def read_ratings(path: Path) -> Scores:
    """Read EmoTag1200's human ratings of emojis."""
    rows = list(read_records(path, ["emoji", *EMOTAG_EMOTIONS]))
    return {
        emotion: {normalize_emoji(row.cells[0]): row.parse_number(column) for row in rows}
        for column, emotion in enumerate(EMOTAG_EMOTIONS, 1)
    }


def compute_correlations(scores: Scores, ratings: Scores) -> dict[str, float]:
    """Pearson for each emotion, over the emojis that have both a score and a rating."""
    correlations = {}
    for emotion in sorted(scores.keys() & ratings.keys()):
        emojis = [emoji for emoji in scores[emotion] if emoji in ratings[emotion]]
        pairs = [(scores[emotion][emoji], ratings[emotion][emoji]) for emoji in emojis]
        if len(pairs) > 2:
            correlations[f"{emotion}, {len(pairs)} emojis"] = float(np.corrcoef(np.transpose(pairs))[0, 1])
    if not correlations:
        raise UserError("The lexicon, the tweets and the ratings have too few emotions and emojis in common.")
    return correlations
