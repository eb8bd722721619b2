"""Trains emoji2vec on input files and writes its outputs."""

from pathlib import Path

from baselines.common.files import write_lines
from baselines.datasets.emoji_descriptions import read_pairs
from baselines.datasets.sentiment_lexicon import read_labelled_posts
from baselines.emoji2vec import applications
from baselines.emoji2vec.encoder import Encoder
from baselines.emoji2vec.model import Emoji2Vec


def run_emoji2vec(
    *, train: Path, dev: Path, test: Path, posts: Path | None, output: Path, encoder: Encoder, seed: int
) -> dict[str, float]:
    """Write the submissions, the vectors and their map. With labelled `posts`, return their sentiment accuracy."""
    test_pairs = read_pairs(test, has_labels=False)
    labelled_posts = read_labelled_posts(posts) if posts else None
    system = Emoji2Vec(read_pairs(train), read_pairs(dev), encoder)
    encoded_pairs = system.encode_pairs(test_pairs)
    model = system.train_model(seed)
    write_lines(output / "submission.txt", map(str, model.predict_matches(encoded_pairs)))
    write_lines(output / "submission-averaged.txt", map(str, system.build_mean_model().predict_matches(encoded_pairs)))
    vectors = {emoji: model.vectors[row] for emoji, row in system.row_indices.items()}
    write_lines(output / "vectors.txt", applications.format_word2vec(vectors))
    write_lines(output / "map.svg", applications.render_tsne_svg(vectors, seed))
    return applications.compute_sentiment_accuracy(labelled_posts, vectors, encoder, seed) if labelled_posts else {}
