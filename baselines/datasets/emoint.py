"""The task's files: (id, tweet, emotion, intensity), tab-separated, one file for each emotion."""

import random
from pathlib import Path
from typing import NamedTuple

from baselines.common.files import read_headerless_rows, write_lines
from baselines.datasets.competition_folder import build_subtask_phases, find_file, write_competition

EMOTIONS = ("anger", "fear", "joy", "sadness")
CREDIT = (
    "The data is by Saif M. Mohammad and Felipe Bravo-Marquez: *WASSA-2017 Shared Task on Emotion Intensity* (2017)."
)
SAMPLE_FEELINGS = {
    "anger": ["calm 😌", "annoyed 😒", "angry 😠", "furious 😡"],
    "fear": ["safe 😌", "uneasy 😟", "afraid 😨", "terrified 😱"],
    "joy": ["bored 😐", "pleased 🙂", "happy 😊", "thrilled 😁"],
    "sadness": ["fine 🙂", "low 😕", "sad 😢", "heartbroken 😭"],
}
SAMPLE_TOPICS = ["the match", "my exam", "this weather", "the news", "work today", "that film"]


class Tweet(NamedTuple):
    id: str
    text: str
    intensity: float | None = None


def read_tweets(directory: Path, emotion: str, *, has_intensities: bool = True) -> list[Tweet]:
    """Read the file in `directory` whose name starts with `emotion`."""
    columns = ["id", "tweet", "emotion", "intensity"] if has_intensities else ["id", "tweet"]
    rows = read_headerless_rows(find_file(directory, f"{emotion}*.txt"), columns)
    return [Tweet(row.cells[0], row.cells[1], row.parse_number(3) if has_intensities else None) for row in rows]


def write_competition_folder(directory: Path, data_directory: Path | None) -> None:
    """`data_directory` has the subdirectories train and test, each with the four published files with intensities."""
    tweets = {
        (split, emotion): read_tweets(data_directory / split, emotion)
        if data_directory
        else _generate_tweets(split, emotion)
        for split in ("train", "test")
        for emotion in EMOTIONS
    }
    subtasks = []
    for emotion in EMOTIONS:
        train, test, gold = (f"{kind}/{emotion}-{kind}.txt" for kind in ("train", "test", "gold"))
        write_lines(
            directory / train,
            (f"{tweet.id}\t{tweet.text}\t{emotion}\t{tweet.intensity}" for tweet in tweets["train", emotion]),
        )
        write_lines(
            directory / test, (f"{tweet.id}\t{tweet.text}\t{emotion}\tNONE" for tweet in tweets["test", emotion])
        )
        write_lines(directory / gold, (f"{tweet.id}\t{tweet.intensity}" for tweet in tweets["test", emotion]))
        phases = build_subtask_phases(trial_gold=train, trial_downloads=[train], test_gold=gold, test_input=test)
        subtask = {"slug": emotion, "title": emotion.title(), "language": "en", "type": "regression"}
        subtasks.append({**subtask, "file": f"{emotion}-pred.txt", "phases": phases})
    overview = [
        "Given a tweet and an emotion, say how strongly its author feels that emotion, from 0 to 1.",
        "Submit a file for each emotion, with a tweet's id first on each line and its intensity last, separated by "
        "tabs. One zip may hold all four, named like `anger-pred.txt`. Teams are ranked by Pearson correlation, and "
        "overall by its mean over the four emotions. The trial phase scores the training tweets, to try the format.",
        CREDIT if data_directory else "",
    ]
    write_competition(
        directory,
        slug="emoint",
        title="Emotion Intensity",
        overview=overview,
        generated=not data_directory,
        subtasks=subtasks,
    )


def _generate_tweets(split: str, emotion: str) -> list[Tweet]:
    rng = random.Random(f"{split} {emotion}")
    tweets = []
    for index in range(80):
        level = rng.randrange(4)
        text = f"{rng.choice(SAMPLE_TOPICS)} has me feeling {SAMPLE_FEELINGS[emotion][level]}"
        tweets.append(Tweet(f"{emotion}-{split}-{index}", text, round(0.2 * level + rng.uniform(0, 0.4), 3)))
    return tweets
