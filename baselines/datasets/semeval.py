"""SemEval-2018 Task 2, multilingual emoji prediction."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

from baselines.common.files import encode_lines
from baselines.datasets import generated
from baselines.datasets.competition_folder import (
    BLIND_PHASE_RULES,
    build_date_range,
    get_date_from_today,
    write_competition,
)
from scoring.errors import UserError
from scoring.readers.archives import read_members

LANGUAGES = {"english": ("us", "en"), "spanish": ("es", "es")}  # the prefix of its files, and its code
DATA_FILE = re.compile(r"(us|es)_(mapping\.txt|(trial|train|test)\.(text|labels|ids))")
REQUIRED_SUFFIXES = ("mapping.txt", "trial.text", "trial.labels", "test.text", "test.labels")
SAMPLE_EMOJIS = {"us": "❤😍😂💕🔥😊😎✨💙😘📷🎉☀💜😉💯😁🎄📸😜", "es": "❤😍😂💕😊😘💪😉👌🌞😎💙💜😜💞✨🎶💘😁"}
SAMPLE_SIZES = {"trial": 1000, "train": 3000, "test": 1000}

OVERVIEW = """\
## The task

Given a tweet with its emoji removed, predict the emoji. There is one subtask for **English** and one for
**Spanish**. A team may enter either or both.

## What to upload

A text file with one label a line, in the order of the tweets. An empty line means "no answer", and counts as a miss.
To enter both subtasks at once, upload one zip with `english.output.txt` and `spanish.output.txt`.

## Evaluation

Teams are ranked by **macro F1**, so that a rare emoji weighs as much as a frequent one. The average runs over the
labels that occur in the gold. Macro precision, macro recall and accuracy stand beside it.

## Credit

The task is the work of Francesco Barbieri and colleagues: *SemEval 2018 Task 2: Multilingual Emoji Prediction*.
"""


def write_competition_folder(output_directory: Path, data_directory: Path | None) -> None:
    files = read_published_files(data_directory) if data_directory else generate_sample_files()
    write_competition(
        output_directory, **build_definition(files), overview=[OVERVIEW], generated=data_directory is None, files=files
    )


def read_published_files(data_directory: Path) -> dict[str, bytes]:
    """Return individual files, because one official zip contains both the test text and its gold."""
    contents: dict[str, bytes] = {}
    for archive in sorted(data_directory.rglob("*semeval2018task2*.zip")):
        contents |= {PurePosixPath(name).name: content for name, content in read_members(archive.read_bytes())}
    contents |= {
        path.name: path.read_bytes() for path in sorted(data_directory.rglob("*")) if DATA_FILE.fullmatch(path.name)
    }
    required_names = [f"{prefix}_{kind}" for prefix, _ in LANGUAGES.values() for kind in REQUIRED_SUFFIXES]
    if missing := [name for name in required_names if name not in contents]:
        raise UserError(f"{data_directory} lacks {', '.join(missing)}. Point --data at the organizers' repository.")
    return {name: content for name, content in contents.items() if DATA_FILE.fullmatch(name)}


def generate_sample_files() -> dict[str, bytes]:
    files = {}
    for prefix, emojis in SAMPLE_EMOJIS.items():
        files[f"{prefix}_mapping.txt"] = encode_lines(generated.format_label_list(emojis))
        for split, count in SAMPLE_SIZES.items():
            texts, labels = generated.generate_posts(prefix + split, len(emojis), count)
            files |= {f"{prefix}_{split}.text": encode_lines(texts), f"{prefix}_{split}.labels": encode_lines(labels)}
    return files


def build_definition(files: dict[str, bytes]) -> dict[str, Any]:
    return {
        "slug": "semeval2018-task2",
        "title": "Multilingual Emoji Prediction",
        "summary": "Given a tweet in English or Spanish, predict the emoji that its author chose.",
        "phases": [
            {"slug": "trial", **build_date_range(0, 14)},
            {"slug": "train", **build_date_range(14, 42)},
            {"slug": "test", **build_date_range(56, 14), **BLIND_PHASE_RULES},
            {"slug": "post-evaluation", "opens": get_date_from_today(70).isoformat()},
        ],
        "subtasks": [build_subtask(language, files) for language in LANGUAGES],
    }


def build_subtask(language: str, files: dict[str, bytes]) -> dict[str, Any]:
    prefix, code = LANGUAGES[language]

    def build_phase(split: str, downloads: list[str]) -> dict[str, Any]:
        return {"gold": f"{prefix}_{split}.labels", "test_text": f"{prefix}_{split}.text", "downloads": downloads}

    training_files = sorted(name for name in files if name.startswith(f"{prefix}_train."))
    train = {"text": f"{prefix}_train.text", "labels": f"{prefix}_train.labels"}
    return {
        "slug": language,
        "title": language.title(),
        "language": code,
        "labels": f"{prefix}_mapping.txt",
        "file": f"{language}.output.txt",
        **({"train": train} if set(train.values()) <= files.keys() else {}),
        "phases": {
            "trial": build_phase("trial", [f"{prefix}_trial.text", f"{prefix}_trial.labels", f"{prefix}_mapping.txt"]),
            "train": build_phase("trial", training_files),
            "test": build_phase("test", [f"{prefix}_test.text"]),
            "post-evaluation": build_phase("test", []),
        },
    }
