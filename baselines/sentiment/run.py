"""Builds a sentiment lexicon from a file of posts."""

from pathlib import Path

from baselines.common.files import read_headerless_rows, read_records, write_lines
from baselines.datasets.emoji_descriptions import read_pairs
from baselines.datasets.sentiment_lexicon import Lexicon, list_symbols, read_labelled_posts
from scoring.errors import UserError


def build_lexicon(method: str, *, posts: Path, emojis: Path | None, descriptions: Path | None, output: Path) -> None:
    """Write the scores of the listed `emojis`, or of all that occur. `method` is labelled, e1 or e2."""
    if method == "labelled":
        labelled_posts = read_labelled_posts(posts)
    else:
        from baselines.sentiment import unsupervised

        texts = [row.cells[0] for row in read_records(posts, ["text"]) if list_symbols(row.cells[0])]
        if method == "e1":
            labelled_posts = unsupervised.label_by_words(texts)
        else:
            phrases = read_pairs(descriptions) if descriptions else []
            labelled_posts = unsupervised.label_by_words_and_descriptions(texts, phrases)
    lexicon = Lexicon.from_posts(labelled_posts)
    if not lexicon.occurrences:
        raise UserError(f"No post in {posts.name} has an emoji.")
    selected_emojis = (
        [row.cells[0] for row in read_headerless_rows(emojis, ["emoji"])] if emojis else lexicon.list_most_frequent()
    )
    write_lines(output, lexicon.format_lines(selected_emojis))
