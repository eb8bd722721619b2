"""Synthetic emoji data: random words, some of which correlate with one label."""

import random
import unicodedata
from collections.abc import Sequence

SYLLABLES = [consonant + vowel for consonant in "bdfklmnprstv" for vowel in "aeiou"]
WORDS_PER_LABEL = 5
WORDS = [start + end for start in SYLLABLES for end in SYLLABLES[:WORDS_PER_LABEL]]


def format_label_list(emojis: str) -> list[str]:
    """Lines of a labels file."""
    return [
        f"{index}\t{emoji}\t{unicodedata.name(emoji).lower().replace(' ', '_')}" for index, emoji in enumerate(emojis)
    ]


def generate_posts(seed: str, label_count: int, count: int) -> tuple[list[str], list[int]]:
    """Texts and their labels. As with real emojis, the first labels are far more frequent than the last."""
    rng = random.Random(seed)
    gold = rng.choices(range(label_count), [1 / (label + 2) for label in range(label_count)], k=count)
    return [generate_post(label, rng) for label in gold], gold


def generate_post(label: int, rng: random.Random) -> str:
    label_words = WORDS[label * WORDS_PER_LABEL : (label + 1) * WORDS_PER_LABEL]
    return " ".join(rng.choices(WORDS + label_words * 10, k=rng.randint(6, 14)))


def generate_run(gold: Sequence[str], accuracy: float, seed: str) -> list[str]:
    """Each prediction is the gold label with probability `accuracy`, and otherwise a random one."""
    rng = random.Random(seed)
    return [label if rng.random() < accuracy else rng.choice(gold) for label in gold]


def generate_rankings(top_labels: Sequence[str], labels: Sequence[str], seed: str) -> list[str]:
    """For each of `top_labels`, a comma-separated ranking with the other labels in random order."""
    rng = random.Random(seed)
    return [",".join(dict.fromkeys([top_label, *rng.sample(labels, len(labels))])) for top_label in top_labels]
