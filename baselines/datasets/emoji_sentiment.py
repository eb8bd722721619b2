"""The competition: score the 100 most frequent emojis. The next 100 serve for development."""

import random
from pathlib import Path

from baselines.common.files import write_lines
from baselines.datasets.competition_folder import build_subtask_phases, find_file, write_competition
from baselines.datasets.sentiment_lexicon import Lexicon, Post, read_ranking
from scoring.errors import UserError

SPLIT_SIZE = 100
CREDIT = (
    "The gold is the Emoji Sentiment Ranking by Petra Kralj Novak, Jasmina Smailović, Borut Sluban and Igor Mozetič: "
    "*Sentiment of Emojis* (2015), CC BY-SA 4.0. The evaluation is that of Fernández-Gavilanes et al. (2018)."
)
SAMPLE_PHRASES = {
    -1: ["what an awful day", "I hate waiting", "so sad about the game"],
    0: ["on the bus", "meeting at noon", "it is Tuesday"],
    1: ["what a great day", "I love this song", "so happy for you"],
}


def write_competition_folder(output_directory: Path, data_directory: Path | None) -> None:
    """`data_directory` has the Emoji Sentiment Ranking's CSV file as published."""
    downloads = ["trial-emojis.txt", "trial-gold.tsv"]
    if data_directory:
        ranking = read_ranking(find_file(data_directory, "Emoji_Sentiment_Data*.csv"))
    else:
        ranking = Lexicon.from_posts(_generate_posts("gold", 20_000))
        posts = (f"{post.text}\t{post.polarity}" for post in _generate_posts("released", 4_000))
        write_lines(output_directory / "posts.tsv", ["text\tlabel", *posts])
        downloads.append("posts.tsv")
    emojis = ranking.list_most_frequent(2 * SPLIT_SIZE)
    if len(emojis) < 2 * SPLIT_SIZE:
        raise UserError(f"The ranking lists {len(emojis)} emojis, and the task needs {2 * SPLIT_SIZE}.")
    for split, split_emojis in {"test": sorted(emojis[:SPLIT_SIZE]), "trial": sorted(emojis[SPLIT_SIZE:])}.items():
        write_lines(output_directory / f"{split}-emojis.txt", split_emojis)
        write_lines(output_directory / f"{split}-gold.tsv", ranking.format_lines(split_emojis))
    phases = build_subtask_phases(
        trial_gold="trial-gold.tsv", trial_downloads=downloads, test_gold="test-gold.tsv", test_input="test-emojis.txt"
    )
    overview = [
        "Build a sentiment lexicon for emojis, from any posts, with or without labels. "
        "An emoji's gold score is (positive − negative) / (occurrences + 3), over the posts that it occurs in.",
        "Submit one line for each emoji in the phase's list: the emoji, a tab and its score. "
        f"The test list holds the {SPLIT_SIZE} most frequent emojis, and the trial list the next {SPLIT_SIZE}. "
        "Teams are ranked by Pearson correlation, with Spearman beside it.",
        CREDIT if data_directory else "",
    ]
    subtasks = [{"slug": "lexicon", "title": "Lexicon", "type": "regression", "phases": phases}]
    write_competition(
        output_directory,
        slug="emoji-sentiment",
        title="Emoji Sentiment",
        overview=overview,
        generated=not data_directory,
        subtasks=subtasks,
    )


def _generate_posts(seed: str, count: int) -> list[Post]:
    rng = random.Random(seed)
    faces, animals_and_objects = range(0x1F600, 0x1F650), range(0x1F400, 0x1F478)
    posts = []
    for code_point in rng.choices([*faces, *animals_and_objects], k=count):
        positivity = random.Random(code_point).random()
        [polarity] = rng.choices([-1, 0, 1], [1 - positivity, 0.4, positivity])
        posts.append(Post(f"{rng.choice(SAMPLE_PHRASES[polarity])} {chr(code_point)}", polarity))
    return posts
