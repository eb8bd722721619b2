"""ITAmoji (EVALITA 2018): rank 25 emojis for an Italian tweet."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from baselines.common.files import encode_lines, read_records
from baselines.datasets import generated
from baselines.datasets.competition_folder import build_default_schedule, write_competition
from scoring.errors import UserError
from scoring.readers.label_lists import read_labels

EMOJIS = {
    "red_heart": "❤",
    "face_with_tears_of_joy": "😂",
    "smiling_face_with_heart_eyes": "😍",
    "winking_face": "😉",
    "smiling_face_with_smiling_eyes": "😊",
    "beaming_face_with_smiling_eyes": "😁",
    "grinning_face": "😀",
    "face_blowing_a_kiss": "😘",
    "smiling_face_with_sunglasses": "😎",
    "thumbs_up": "👍",
    "rolling_on_the_floor_laughing": "🤣",
    "thinking_face": "🤔",
    "blue_heart": "💙",
    "winking_face_with_tongue": "😜",
    "face_screaming_in_fear": "😱",
    "flexed_biceps": "💪",
    "face_savoring_food": "😋",
    "grinning_face_with_sweat": "😅",
    "loudly_crying_face": "😭",
    "top_arrow": "🔝",
    "two_hearts": "💕",
    "sun": "☀",
    "kiss_mark": "💋",
    "sparkles": "✨",
    "rose": "🌹",
}
# Matched against lowercased file names. The first matching pattern gives a file's kind.
FILE_PATTERNS = {"labels": r"^labels\.txt$", "gold": "gold|groundtruth", "train": "train", "test": "test"}
SAMPLE_SIZES = {"train": 4400, "test": 1000}
TRIAL_STRIDE = 11
OVERVIEW = """\
## The task

Given an Italian tweet with its emoji removed, predict which of 25 emojis it was.

## What to upload

A line for each tweet, with its id and an emoji's name. To rank all 25, best first, give them as a list or as `label_1`
to `label_25` in JSON Lines.

## Evaluation

Teams are ranked by **macro F1** on their first label. A full ranking also gets accuracy at 5, 10, 15, 20 and 25, and
coverage error.

## Credit

The task is the work of Francesco Ronzano and colleagues: *ITAmoji*, at EVALITA 2018.
"""
PLACEHOLDER_GOLD_NOTICE = "> **The gold here is a generated stand-in.** Its scores say nothing about a system."


class Tweet(NamedTuple):
    id: str
    text: str = ""
    label: str = ""


def write_competition_folder(output_directory: Path, data_directory: Path | None) -> None:
    """`data_directory` has any of labels.txt and the training, test and gold files, as JSON Lines."""
    paths = find_files(data_directory) if data_directory else {}
    files = convert_published_files(paths) if data_directory else generate_sample_files()
    notices = [
        PLACEHOLDER_GOLD_NOTICE if "gold" in paths and "stand-in" in paths["gold"].name.lower() else "",
        "" if "it_test.tsv" in files else "> The tweets are not included. The task's organizers give them on request.",
        "" if "it_test_gold.tsv" in files else "> There is no test gold yet, so the evaluation takes no uploads.",
    ]
    write_competition(
        output_directory,
        slug="itamoji",
        title="Italian Emoji Prediction",
        summary="Given a tweet in Italian, rank the emojis that its author may have chosen.",
        phases=build_default_schedule() if "it_trial.tsv" in files else build_default_schedule(trial_days=0),
        subtasks=[build_subtask(files)],
        overview=[*notices, OVERVIEW],
        generated=data_directory is None,
        files=files,
    )


def find_files(data_directory: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in sorted(data_directory.rglob("[!.]*")):
        kind = next((kind for kind, name in FILE_PATTERNS.items() if re.search(name, path.name.lower())), None)
        # The published zips have a password, and teams' runs may be named anything.
        if (
            kind
            and path.is_file()
            and path.suffix != ".zip"
            and "runs" not in str(path.relative_to(data_directory).parent)
        ):
            if kind in paths:
                raise UserError(f"Both {paths[kind].name} and {path.name} could be the {kind} file. Move one away.")
            paths[kind] = path
    if not paths:
        raise UserError(
            f"{data_directory} has no labels.txt, and no file with train, test or gold in its name. Unpack the zips."
        )
    return paths


def convert_published_files(paths: dict[str, Path]) -> dict[str, bytes]:
    def read_fields(kind: str, *fields: str) -> list[list[str]]:
        return [row.cells for row in read_records(paths[kind], fields)] if kind in paths else []

    labels = [label.id for label in read_labels(paths["labels"].read_bytes())] if "labels" in paths else list(EMOJIS)
    train = [Tweet(*cells) for cells in read_fields("train", "tid", "text_no_emoji", "label")]
    gold = dict(read_fields("gold", "tid", "ground_truth_label"))
    gold_has_texts = "gold" in paths and b"text_no_emoji" in paths["gold"].read_bytes()
    texts = dict(read_fields("gold" if gold_has_texts else "test", "tid", "text_no_emoji"))
    if gold and texts and gold.keys() != texts.keys():
        raise UserError(f"{paths['gold'].name} and {paths['test'].name} do not have the same ids.")
    return build_files(
        labels, train, [Tweet(tweet_id, texts.get(tweet_id, ""), gold.get(tweet_id, "")) for tweet_id in texts or gold]
    )


def generate_sample_files() -> dict[str, bytes]:
    labels = list(EMOJIS)

    def generate_tweets(split: str) -> list[Tweet]:
        posts = zip(*generated.generate_posts(f"it{split}", len(labels), SAMPLE_SIZES[split]), strict=True)
        return [Tweet(f"{split}_{index}", text, labels[label]) for index, (text, label) in enumerate(posts, 1)]

    return build_files(labels, generate_tweets("train"), generate_tweets("test"))


def build_files(labels: list[str], train: list[Tweet], test: list[Tweet]) -> dict[str, bytes]:
    """The task had no trial set, so one is taken from `train`. Files without content are omitted."""
    trial = train[::TRIAL_STRIDE]
    train = [tweet for index, tweet in enumerate(train) if index % TRIAL_STRIDE]
    files = {"it_labels.txt": encode_lines(f"{label}\t{EMOJIS.get(label.lower(), '')}" for label in labels)}
    for split, tweets in {"train": train, "trial": trial, "test": test}.items():
        if any(tweet.text for tweet in tweets):
            files[f"it_{split}.tsv"] = encode_lines(f"{tweet.id}\t{' '.join(tweet.text.split())}" for tweet in tweets)
        if any(tweet.label for tweet in tweets):
            files[f"it_{split}_gold.tsv"] = encode_lines(f"{tweet.id}\t{tweet.label}" for tweet in tweets)
    return files


def build_subtask(files: dict[str, bytes]) -> dict[str, Any]:
    def build_phase(split: str, *downloads: str) -> dict[str, Any]:
        file_names = {"gold": f"it_{split}_gold.tsv", "test_text": f"it_{split}.tsv"}
        existing_files = {key: name for key, name in file_names.items() if name in files}
        return existing_files | {"downloads": [name for name in downloads if name in files]}

    train = {"text": "it_train.tsv", "labels": "it_train_gold.tsv"}
    trial = {"trial": build_phase("trial", "it_labels.txt", *train.values(), "it_trial.tsv", "it_trial_gold.tsv")}
    test = {"test": build_phase("test", "it_labels.txt", "it_test.tsv"), "post-evaluation": build_phase("test")}
    return {
        "slug": "italian",
        "title": "Italian",
        "language": "it",
        "type": "ranking",
        "labels": "it_labels.txt",
        "file": "italian.output.txt",
        **({"train": train} if train["text"] in files else {}),
        "phases": trial | test if "it_trial.tsv" in files else test,
    }
