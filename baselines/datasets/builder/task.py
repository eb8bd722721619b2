"""Chooses the labels, splits the examples by time, and writes the competition folder.

The examples are stored in a temporary SQLite database, which sorts them on disk: memory does not grow with the input.
"""

import re
import sqlite3
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from baselines.common.emojis import get_emoji_name
from baselines.common.files import write_lines
from baselines.datasets.builder.posts import ExampleReader, Fields
from baselines.datasets.competition_folder import build_subtask_phases, require_empty_directory, write_competition
from scoring.errors import UserError


@dataclass(frozen=True)
class TaskConfig:
    language: str
    title: str = "Emoji Prediction"
    label_count: int = 20
    held_out_share: float = 0.1
    """The share of the examples in the trial set, and again in the test set."""


@dataclass(frozen=True)
class Summary:
    post_count: int
    example_count: int  # posts with exactly one distinct emoji
    duplicate_count: int
    emojis: list[str]
    sizes: dict[str, int]


def build_task(source: Path, output_directory: Path, config: TaskConfig, fields: Fields) -> Summary:
    """With `fields.id`, participants get the ids of the training posts in place of their text."""
    require_empty_directory(output_directory)
    if not re.fullmatch(r"[a-z]{2,3}(-[A-Za-z0-9]{2,8})*", config.language):
        raise UserError(f"'{config.language}' is not a language code such as it or pt-BR.")
    posts = ExampleReader(source, fields)
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE examples (fingerprint, time, emoji, text, id)")
        example_count = database.executemany("INSERT INTO examples VALUES (?, ?, ?, ?, ?)", posts).rowcount
        # With MIN, SQLite takes the other columns from the earliest row of each group.
        database.execute(
            "CREATE TABLE unique_examples AS "
            "SELECT MIN(time) AS time, emoji, text, id FROM examples GROUP BY fingerprint"
        )
        counts = database.execute(
            "SELECT emoji, COUNT(*) FROM unique_examples GROUP BY emoji ORDER BY 2 DESC, 1"
        ).fetchall()
        if len(counts) < config.label_count:
            raise UserError(
                f"Of {posts.post_count:,} posts, {example_count:,} have exactly one distinct emoji, "
                f"and they use {len(counts)} "
                f"emojis: too few for {config.label_count} labels. Add more posts, or ask for fewer labels."
            )
        labels_by_emoji = {emoji: label for label, (emoji, _) in enumerate(counts[: config.label_count])}
        sizes = _compute_split_sizes(sum(count for _, count in counts[: config.label_count]), config.held_out_share)
        rows_by_time = database.execute("SELECT emoji, text, id FROM unique_examples ORDER BY time, rowid")
        examples = (
            (labels_by_emoji[emoji], text, post_id) for emoji, text, post_id in rows_by_time if emoji in labels_by_emoji
        )
        for split, size in sizes.items():
            _write_split(
                output_directory / split, islice(examples, size), with_ids=split == "train" and bool(fields.id)
            )

    names = {emoji: re.sub(r"\W+", "_", get_emoji_name(emoji)) for emoji in labels_by_emoji}
    write_lines(
        output_directory / "labels.txt",
        (f"{label}\t{emoji}\t{names[emoji]}" for emoji, label in labels_by_emoji.items()),
    )
    summary = Summary(
        posts.post_count, example_count, example_count - sum(count for _, count in counts), list(labels_by_emoji), sizes
    )
    _write_definition(output_directory, config, summary, ids_only=bool(fields.id))
    return summary


def _compute_split_sizes(example_count: int, share: float) -> dict[str, int]:
    held_out_count = int(example_count * share)
    if not 0 < 2 * held_out_count < example_count:
        raise UserError(f"Only {example_count:,} posts are left, too few to hold out {share:.0%} twice. Add more.")
    return {"train": example_count - 2 * held_out_count, "trial": held_out_count, "test": held_out_count}


def _write_split(stem: Path, examples: Iterable[tuple[int, str, str]], *, with_ids: bool) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    suffixes = [".labels", ".text", ".ids"] if with_ids else [".labels", ".text"]
    with ExitStack() as stack:
        files = [
            stack.enter_context(stem.with_suffix(suffix).open("w", encoding="utf-8", newline="\n"))
            for suffix in suffixes
        ]
        for example in examples:
            for file, value in zip(files, example, strict=False):
                file.write(f"{value}\n")


def _write_definition(output_directory: Path, config: TaskConfig, summary: Summary, *, ids_only: bool) -> None:
    downloads = ["labels.txt", "train.ids" if ids_only else "train.text", "train.labels", "trial.text", "trial.labels"]
    phases = build_subtask_phases(
        trial_gold="trial.labels", trial_downloads=downloads, test_gold="test.labels", test_input="test.text"
    )
    for slug, phase in phases.items():
        phase["test_text"] = "trial.text" if slug == "trial" else "test.text"
    train = {"text": "train.text", "labels": "train.labels"}  # for audits and baselines: teams get only downloads
    slug = config.language.lower()
    subtask = {"slug": slug, "title": config.title, "language": config.language, "labels": "labels.txt"}
    overview = [
        f"Given a post whose emoji was removed, predict which of these it was: {' '.join(summary.emojis)}",
        "Submit one label a line, in the order of the posts. Teams are ranked by macro F1.",
        "There are {train:,} training, {trial:,} trial and {test:,} test posts, in that order of time. ".format(
            **summary.sizes
        )
        + "Each had exactly one distinct emoji. Links, user names and repeated posts were removed.",
        *(["The training posts are released as ids."] if ids_only else []),
        "The recipe is that of SemEval-2018 Task 2 (Barbieri et al. 2018).",
    ]
    subtasks = [{**subtask, "train": train, "phases": phases}]
    write_competition(output_directory, slug=f"emoji-{slug}", title=config.title, overview=overview, subtasks=subtasks)
