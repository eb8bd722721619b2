"""Uses of emoji vectors: word2vec export, a t-SNE plot and sentiment classification."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import minmax_scale, normalize

from baselines.common.arrays import FloatArray
from baselines.common.emojis import list_emojis, normalize_emoji, remove_emojis
from baselines.datasets.sentiment_lexicon import Post
from baselines.emoji2vec.encoder import Encoder
from scoring.errors import UserError

MAP_SIZE = 1600
MARGIN = 30
FOLD_COUNT = 5


def format_word2vec(vectors: Mapping[str, FloatArray]) -> Iterator[str]:
    yield f"{len(vectors)} {len(next(iter(vectors.values())))}"
    for emoji, vector in vectors.items():
        yield " ".join(["".join(emoji.split()), *(f"{value:.6f}" for value in vector)])


def render_tsne_svg(vectors: Mapping[str, FloatArray], seed: int) -> Iterator[str]:
    """The lines of an SVG t-SNE plot. Emojis are text elements, rendered with the viewer's font."""
    tsne = TSNE(perplexity=min(30, len(vectors) / 3), metric="cosine", init="random", random_state=seed)
    points = minmax_scale(tsne.fit_transform(np.array(list(vectors.values()))), (MARGIN, MAP_SIZE - MARGIN))
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {MAP_SIZE} {MAP_SIZE}" text-anchor="middle">'
    yield "<title>Emojis with similar descriptions are close together</title>"
    for emoji, (x, y) in zip(vectors, points, strict=True):
        yield f'<text x="{x:.0f}" y="{y:.0f}" font-size="18">{escape(emoji)}</text>'
    yield "</svg>"


def compute_sentiment_accuracy(
    posts: Sequence[Post], vectors: Mapping[str, FloatArray], encoder: Encoder, seed: int
) -> dict[str, float]:
    """Cross-validated accuracy of logistic regression on a post's words, without and with its emojis' vectors."""
    labels = np.array([post.polarity for post in posts])
    counts = np.unique_counts(labels).counts
    if len(counts) < 2 or counts.min() < FOLD_COUNT:
        raise UserError(f"Measuring sentiment accuracy needs two or more labels, with {FOLD_COUNT} posts each.")
    text_vectors = encoder([remove_emojis(post.text) for post in posts])
    # Sorted so that the shortest variant, which has no skin tone, overwrites the others.
    vectors_by_emoji = {normalize_emoji(emoji): vectors[emoji] for emoji in sorted(vectors, key=len, reverse=True)}
    emoji_vectors = np.zeros_like(text_vectors)
    for row, post in zip(emoji_vectors, posts, strict=True):
        row += sum(vectors_by_emoji[emoji] for emoji in list_emojis(post.text) if emoji in vectors_by_emoji)
    has_emojis = emoji_vectors.any(axis=1)

    accuracy = {}
    folds = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=seed)
    for name, features in {
        "without": text_vectors,
        "with": np.hstack([text_vectors, normalize(emoji_vectors)]),
    }.items():
        is_correct = cross_val_predict(LogisticRegression(max_iter=1000), features, labels, cv=folds) == labels
        accuracy[f"all {len(posts):,} posts, {name} emoji vectors"] = is_correct.mean()
        if has_emojis.any():
            accuracy[f"{has_emojis.sum():,} posts with emojis, {name} emoji vectors"] = is_correct[has_emojis].mean()
    return dict(sorted(accuracy.items()))
