import json
import random
from pathlib import Path

import pytest
import yaml

emoji = pytest.importorskip("emoji")
pytest.importorskip("regex")

from baselines.common.emojis import list_emojis, remove_emojis

BUILD_COMMAND = "build-emoji-task posts.jsonl task --language it --emojis 2 --held-out 0.25"
POSTS = [
    "uno ❤️",
    "due 👍🏽👍",
    "RT @anna: UNO ❤ https://example.org/1",
    "misto ❤️👍",
    "senza",
    "raro 🦩",
    "❤️",
    "tre\n❤️ @bruno &amp; io",
    "quattro👍🏿fine",
]


def write_posts(texts, format_time=lambda index: 1_500_000_000 + index):
    rows = [
        json.dumps({"id": 10**18 + index, "created_at": format_time(index), "text": text})
        for index, text in enumerate(texts)
    ]
    random.Random(0).shuffle(rows)
    Path("posts.jsonl").write_text("\n".join(rows))


def read_task_lines(name):
    return Path("task", name).read_text(encoding="utf-8").splitlines()


def test_every_emoji_is_matched_and_removed_completely():
    for symbol, metadata in emoji.EMOJI_DATA.items():
        if metadata["status"] != emoji.STATUS["component"] and symbol not in "©®™":
            assert len(list_emojis(f"a {symbol} b")) == 1, symbol
            assert remove_emojis(f"a {symbol}{symbol}\ufe0f b") == "a b", symbol


def test_non_emoji_symbols_and_joiners_are_preserved():
    text = "#1 © 2018 क्\u200dष 日本語"
    assert (list_emojis(text), remove_emojis(text)) == ([], text)


@pytest.mark.parametrize(
    "format_time",
    [
        lambda index: 1_500_000_000 + index,
        lambda index: str(1_500_000_000_000 + index),
        lambda index: f"2018-01-01T12:00:00-0{index}:00",
        lambda index: f"Mon Jan 01 12:00:0{index} +0000 2018",
    ],
)
def test_posts_are_cleaned_deduplicated_and_split_by_time(tallyboard, format_time):
    write_posts(POSTS, format_time)
    assert "Read 9 posts: 6 with one emoji, 1 of them repeats" in tallyboard(BUILD_COMMAND)
    assert read_task_lines("labels.txt") == ["0\t❤\tred_heart", "1\t👍\tthumbs_up"]
    assert (read_task_lines("train.text"), read_task_lines("train.labels")) == (["uno", "due"], ["0", "1"])
    assert (read_task_lines("trial.text"), read_task_lines("trial.labels")) == (["tre @user & io"], ["0"])
    assert (read_task_lines("test.text"), read_task_lines("test.labels")) == (["quattro fine"], ["1"])


def test_ids_replace_the_training_text(tallyboard):
    write_posts(POSTS)
    tallyboard(f"{BUILD_COMMAND} --ids-only")
    definition = "\n".join(read_task_lines("tallyboard.yaml"))
    assert read_task_lines("train.ids") == [str(10**18), str(10**18 + 1)]
    assert "train.ids" in yaml.safe_load(definition)["subtasks"][0]["phases"]["trial"]["downloads"]
    assert "train.text" not in str(yaml.safe_load(definition)["subtasks"][0]["phases"])


@pytest.mark.parametrize(
    ("options", "message"),
    [("--emojis 5", "too few for 5 labels"), ("--held-out 0.1", "Only 4 posts"), ("--language ../x", "language code")],
)
def test_invalid_options_write_no_files(tallyboard, options, message):
    write_posts(POSTS)
    assert message in tallyboard(f"{BUILD_COMMAND} {options}", exit_code=1)
    assert not Path("task").exists()


def test_ambiguous_date_is_rejected(tallyboard):
    write_posts(POSTS, lambda index: "01/02/2018")
    assert "cannot read the time '01/02/2018'" in tallyboard(BUILD_COMMAND, exit_code=1)


def test_nonempty_output_directory_is_rejected(tallyboard):
    write_posts(POSTS)
    tallyboard(BUILD_COMMAND)
    assert "not empty" in tallyboard(BUILD_COMMAND, exit_code=1)
