"""Writes the manual's generated example task to a new directory: python docs/example.py emotions"""

import csv
import random
import shutil
import sys
from itertools import product
from pathlib import Path

LANGUAGES = ["de", "es", "sw"]
TRACKS = {"a": ("label", ["anger", "fear", "joy", "sadness"]), "b": ("score", [step / 100 for step in range(101)])}
ITEM_COUNT = 200
DEFINITION = """\
format: 1
slug: emotions
title: Emotions
summary: Detect emotions in three languages. All data is generated.
phases:
  - {slug: evaluation, opens: 2025-01-01}
tracks:
  - slug: a
    type: classification
    file: track_a/pred_{language}.csv
    phases:
      evaluation: {gold: "gold/track_a/{language}.csv", downloads: ["texts/{language}.csv"]}
  - slug: b
    type: regression
    file: track_b/pred_{language}.csv
    phases:
      evaluation: {gold: "gold/track_b/{language}.csv", downloads: ["texts/{language}.csv"]}
"""


def write_column(path: Path, column_name: str, values: list[object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", column_name), *((f"t{index}", value) for index, value in enumerate(values))])


def write_tracks(directory: Path, accuracy: float, file_prefix: str = "pred_") -> None:
    """Writes a file for each track and language. `accuracy` is the share of values copied from the gold."""
    for (track, (column_name, choices)), language in product(TRACKS.items(), LANGUAGES):
        gold = random.Random(f"{track} {language}").choices(choices, k=ITEM_COUNT)
        noise = random.Random(f"{track} {language} {accuracy}")
        values = [value if noise.random() < accuracy else noise.choice(choices) for value in gold]
        write_column(directory / f"track_{track}/{file_prefix}{language}.csv", column_name, values)


def write_example(directory: Path) -> None:
    directory.mkdir(parents=True)
    (directory / "tallyboard.yaml").write_text(DEFINITION)
    for language in LANGUAGES:
        texts = [f"Generated text {index} in {language}" for index in range(ITEM_COUNT)]
        write_column(directory / f"texts/{language}.csv", "text", texts)
    write_tracks(directory / "gold", accuracy=1, file_prefix="")
    write_tracks(directory / "predictions", accuracy=0.7)
    for name in ("gold", "texts", "predictions"):
        shutil.make_archive(str(directory / name), "zip", directory / name)


if __name__ == "__main__":
    write_example(Path(sys.argv[1]))
