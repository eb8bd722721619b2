"""Trains EmoTag on input files and writes its outputs."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from baselines.common.files import read_lines, read_records, write_lines
from baselines.datasets.emoint import EMOTIONS, read_tweets
from baselines.emotag.regressor import predict_intensities
from baselines.emotag.vectors import EmojiSpace, compute_correlations, read_lexicon, read_ratings


def run_emotag(
    *,
    train: Path,
    test: Path,
    tweets: Sequence[Path],
    lexicon: Path | None,
    ratings: Path | None,
    output: Path,
    seed: int,
) -> dict[str, float]:
    """Write the submissions and, with a `lexicon`, the emojis' scores. Return how those agree with `ratings`."""
    train_tweets = {emotion: read_tweets(train, emotion) for emotion in EMOTIONS}
    test_tweets = {emotion: read_tweets(test, emotion, has_intensities=False) for emotion in EMOTIONS}
    word_weights = read_lexicon(lexicon) if lexicon else None
    human_ratings = read_ratings(ratings) if ratings else None
    train_texts = (tweet.text for tweet in chain.from_iterable(train_tweets.values()))
    space = EmojiSpace(dict.fromkeys(chain(*map(_read_texts, tweets), train_texts)), seed)

    for name, emoji_space in {"submission": space, "submission-without-emojis": None}.items():
        files = [output / name / f"{emotion}-pred.txt" for emotion in EMOTIONS]
        for emotion, file in zip(EMOTIONS, files, strict=True):
            values = predict_intensities(train_tweets[emotion], test_tweets[emotion], emoji_space)
            write_lines(
                file, (f"{tweet.id}\t{value:.4f}" for tweet, value in zip(test_tweets[emotion], values, strict=True))
            )
        with ZipFile(output / f"{name}.zip", "w", ZIP_DEFLATED) as archive:
            for file in files:
                archive.write(file, file.name)

    if word_weights is None:
        return {}
    scores = space.score_emojis(word_weights)
    if {"positive", "negative"} <= scores.keys():
        scores["sentiment"] = {emoji: scores["positive"][emoji] - scores["negative"][emoji] for emoji in space.emojis}
    rows = ([emoji, *(f"{column[emoji]:.4f}" for column in scores.values())] for emoji in space.emojis)
    write_lines(output / "emoji-scores.tsv", map("\t".join, [["emoji", *scores], *rows]))
    return compute_correlations(scores, human_ratings) if human_ratings else {}


def _read_texts(path: Path) -> Iterator[str]:
    if {".jsonl", ".json", ".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes}:
        return (row.cells[0] for row in read_records(path, ["text"]))
    return read_lines(path)
