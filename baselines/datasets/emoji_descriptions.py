"""The task's files: (phrase, emoji, True or False), tab-separated."""

import random
from pathlib import Path
from typing import NamedTuple

from baselines.common.files import read_headerless_rows, write_lines
from baselines.datasets.competition_folder import build_subtask_phases, find_file, write_competition

SPLITS = ("train", "dev", "test")
CREDIT = (
    "The data is by Ben Eisner, Tim Rocktäschel, Isabelle Augenstein, Matko Bošnjak and Sebastian Riedel: "
    "*emoji2vec: Learning Emoji Representations from their Description* (2016), MIT licence."
)
SAMPLE_EMOJIS = {
    "🐶": "dog puppy hound",
    "🐱": "cat kitten tabby",
    "🍕": "pizza slice pepperoni",
    "🚗": "car automobile sedan",
    "🌧": "rain drizzle shower",
    "🎸": "guitar strings riff",
    "🌹": "rose flower blossom",
    "⚽": "football soccer goal",
}


class Pair(NamedTuple):
    phrase: str
    emoji: str
    is_match: bool = False


def read_pairs(path: Path, *, has_labels: bool = True) -> list[Pair]:
    if not has_labels:
        return [Pair(row.cells[0], row.cells[1]) for row in read_headerless_rows(path, ["phrase", "emoji"])]
    pairs = []
    for row in read_headerless_rows(path, ["phrase", "emoji", "True or False"]):
        phrase, emoji, label = row.cells
        if label.lower() not in ("true", "false"):
            raise row.build_error(f"expected True or False, not '{label[:40]}'.")
        pairs.append(Pair(phrase, emoji, label.lower() == "true"))
    return pairs


def write_competition_folder(output_directory: Path, data_directory: Path | None) -> None:
    """`data_directory` has train.txt, dev.txt and test.txt as published."""
    splits = {
        split: read_pairs(find_file(data_directory, f"{split}.txt")) if data_directory else _generate_pairs(split)
        for split in SPLITS
    }
    for split in ("train", "dev"):
        write_lines(output_directory / f"{split}.txt", ("\t".join(map(str, pair)) for pair in splits[split]))
    # The published test file lists the true pairs first, so the row order would leak the labels.
    test = sorted(splits["test"])
    write_lines(output_directory / "test.txt", (f"{pair.phrase}\t{pair.emoji}" for pair in test))
    write_lines(output_directory / "test.labels", (str(pair.is_match) for pair in test))
    write_lines(output_directory / "dev.labels", (str(pair.is_match) for pair in splits["dev"]))
    write_lines(output_directory / "labels.txt", ["False", "True"])
    phases = build_subtask_phases(
        trial_gold="dev.labels",
        trial_downloads=["train.txt", "dev.txt", "dev.labels"],
        test_gold="test.labels",
        test_input="test.txt",
    )
    subtask = {"slug": "english", "title": "English", "language": "en", "labels": "labels.txt"}
    overview = [
        "Does this phrase describe this emoji? Each line of the data holds a phrase and an emoji.",
        "Submit `True` or `False` for each line: of `dev.txt` in the trial phase, and of `test.txt` after it. "
        "Teams are ranked by accuracy. The F1 beside it is that of `True`.",
        CREDIT if data_directory else "",
    ]
    subtasks = [{**subtask, "primary": "accuracy", "average_over": ["True"], "phases": phases}]
    write_competition(
        output_directory,
        slug="emoji-descriptions",
        title="Emoji Descriptions",
        overview=overview,
        generated=not data_directory,
        subtasks=subtasks,
    )


def _generate_pairs(split: str) -> list[Pair]:
    rng = random.Random(split)
    modifiers = {"train": ["a", "the", "big", "my"], "dev": ["little"], "test": ["lovely", "old"]}[split]
    pairs = []
    for emoji, words in SAMPLE_EMOJIS.items():
        for phrase in (f"{modifier} {word}" for modifier in modifiers for word in words.split()):
            pairs.append(Pair(phrase, emoji, True))
            if split != "train":
                pairs.append(Pair(phrase, rng.choice([other for other in SAMPLE_EMOJIS if other != emoji]), False))
    return pairs
