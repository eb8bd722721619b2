"""Commands for the reference systems and the data set builder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from baselines.text import BASELINES
from tallyboard.cli.shared import DIRECTORY, FILE, OUTPUT_DIRECTORY, OUTPUT_FILE

seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="The same seed gives the same output."
)


@click.command(
    "baseline", epilog="\b\n" + "\n".join(f"{name:17}{baseline.description}" for name, baseline in BASELINES.items())
)
@click.argument("name", type=click.Choice(list(BASELINES)), metavar="NAME")
@click.option("--train", type=(FILE, FILE), required=True, metavar="TEXT LABELS", help="One text, or label, a line.")
@click.option("--test", type=FILE, required=True, metavar="TEXT", help="The texts to predict, one a line.")
@click.option("--output", type=OUTPUT_FILE, required=True, help="Where to write the predictions.")
@click.option("--labels", type=FILE, help="The task's label list, if training may lack some labels.")
@click.option("--ranking", is_flag=True, help="Rank every label for each text, best first.")
@click.option("--id-column", default="", metavar="NAME_OR_NUMBER", help="Of the training labels. Default: the first.")
@click.option("--value-column", default="", metavar="NAME_OR_NUMBER", help="Likewise. Default: the last.")
@seed_option
def train_baseline(
    name: str,
    train: tuple[Path, Path],
    test: Path,
    output: Path,
    labels: Path | None,
    ranking: bool,
    seed: int,
    **columns: Any,
) -> None:
    """Train a text classifier, and write its predictions."""
    from rich.console import Console
    from rich.progress import Progress

    from baselines.text.run import make_submission
    from scoring import Task, read_labels

    label_list = read_labels(labels.read_bytes()) if labels else ()
    output.parent.mkdir(parents=True, exist_ok=True)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress_bar:
        task = progress_bar.add_task("Starting", total=1)
        submission = make_submission(
            name,
            train_text=train[0].read_bytes(),
            train_labels=train[1].read_bytes(),
            test_text=test.read_bytes(),
            task=Task("ranking" if ranking else "classification", label_list, **columns),
            seed=seed,
            progress=lambda fraction, step: progress_bar.update(task, completed=fraction, description=step),
        )
    output.write_bytes(submission)
    click.echo(f"Wrote {output}")


@click.command("build-emoji-task", context_settings={"show_default": True})
@click.argument("posts", type=FILE)
@click.argument("output_directory", metavar="FOLDER", type=OUTPUT_DIRECTORY)
@click.option("--language", required=True, help="The posts' language code, such as it.")
@click.option("--title", default="Emoji Prediction", help="The competition's title.")
@click.option("--emojis", type=click.IntRange(2), default=20, help="How many of the most frequent become labels.")
@click.option(
    "--held-out",
    type=click.FloatRange(0, 0.5, min_open=True, max_open=True),
    default=0.1,
    help="The share of posts for the trial set, and again for the test set.",
)
@click.option("--ids-only", is_flag=True, help="Release the training posts' ids in place of their text.")
@click.option("--text-field", default="text")
@click.option("--time-field", default="created_at")
@click.option("--id-field", default="id")
def build_emoji_task(
    posts: Path,
    output_directory: Path,
    language: str,
    title: str,
    emojis: int,
    held_out: float,
    ids_only: bool,
    text_field: str,
    time_field: str,
    id_field: str,
) -> None:
    """Make a competition folder from raw posts. POSTS is JSON Lines, CSV or TSV, gzipped or not."""
    from baselines.datasets.builder.posts import Fields
    from baselines.datasets.builder.task import TaskConfig, build_task

    fields = Fields(text_field, time_field, id_field if ids_only else None)
    summary = build_task(posts, output_directory, TaskConfig(language, title, emojis, held_out), fields)
    click.echo(
        f"Read {summary.post_count:,} posts: {summary.example_count:,} with one emoji, "
        f"{summary.duplicate_count:,} of them repeats"
    )
    click.echo(f"Labels: {' '.join(summary.emojis)}")
    click.echo(f"Wrote {output_directory}: " + ", ".join(f"{size:,} {split}" for split, size in summary.sizes.items()))


@click.group("reference")
def reference_group() -> None:
    """Run the reference systems of the related emoji tasks."""


@reference_group.command("emoji2vec")
@click.option("--train", type=FILE, required=True, help="Phrase, emoji and True, tab-separated.")
@click.option("--dev", type=FILE, required=True, help="True and false pairs, for early stopping and the threshold.")
@click.option("--test", type=FILE, required=True, help="The pairs to predict.")
@click.option("--output", type=OUTPUT_DIRECTORY, required=True, help="Folder for the submissions, vectors and map.")
@click.option("--posts", type=FILE, help="Posts with text and label: measure sentiment accuracy on them.")
@click.option("--encoder", default="Xenova/all-MiniLM-L6-v2", show_default=True, help="An ONNX model's name or folder.")
@seed_option
def train_emoji2vec(encoder: str, **options: Any) -> None:
    """Learn emoji vectors, for emoji-descriptions."""
    from baselines.emoji2vec.encoder import load_encoder
    from baselines.emoji2vec.run import run_emoji2vec

    _print_metrics("Sentiment accuracy", run_emoji2vec(encoder=load_encoder(encoder), **options), options["output"])


@reference_group.command("lexicon")
@click.argument("method", type=click.Choice(["labelled", "e1", "e2"]))
@click.option("--posts", type=FILE, required=True, help="JSON Lines or CSV with text and, for labelled, label.")
@click.option("--emojis", type=FILE, help="The emojis to score, one a line. Without it, all that occur.")
@click.option("--descriptions", type=FILE, help="For e2, phrases beyond the emojis' names, as in emoji-descriptions.")
@click.option("--output", type=OUTPUT_FILE, required=True, help="Where to write the lexicon.")
def build_sentiment_lexicon(method: str, **options: Any) -> None:
    """Build a sentiment lexicon, for emoji-sentiment.

    The posts' polarity comes from their labels (labelled), from an analyser of their words (e1), or from their words
    and their emojis' descriptions (e2).
    """
    from baselines.sentiment.run import build_lexicon

    build_lexicon(method, **options)
    click.echo(f"Wrote {options['output']}")


@reference_group.command("check-annotations")
@click.argument("posts", type=FILE, nargs=-1, required=True)
@click.option("--pooled", type=FILE, help="The Emoji Sentiment Ranking's CSV. Without it, the POSTS are pooled.")
@click.option("--annotations", type=FILE, multiple=True, help="A table of TweetID, HandLabel and AnnotatorID.")
def check_annotations(posts: tuple[Path, ...], pooled: Path | None, annotations: tuple[Path, ...]) -> None:
    """Flag languages with unsound sentiment labels. Each file of POSTS is a language, with text and label."""
    from baselines.datasets.sentiment_lexicon import read_labelled_posts, read_ranking
    from baselines.sentiment.quality import check_languages, compute_annotator_agreement

    languages = {str(path): read_labelled_posts(path) for path in posts}
    for check in check_languages(languages, read_ranking(pooled) if pooled else None):
        verdict = "FLAGGED" if check.is_flagged else "sound"
        pearson = _format_value(check.pearson)
        click.echo(f"{check.language}: {verdict}, Pearson {pearson} over {check.emoji_count} emojis")
    for path in annotations:
        for kind, agreement in compute_annotator_agreement(path).items():
            click.echo(
                f"{path}: alpha {kind} annotators {_format_value(agreement.alpha)} over {agreement.pair_count:,} pairs"
            )


@reference_group.command("emotag")
@click.option("--train", type=DIRECTORY, required=True, help="Folder with a training file for each emotion.")
@click.option("--test", type=DIRECTORY, required=True, help="Folder with a test file for each emotion.")
@click.option("--tweets", type=FILE, multiple=True, help="Tweets with emojis: one a line, or records with text.")
@click.option("--lexicon", type=FILE, help="Word, emotion and weight, tab-separated: score the emojis by it.")
@click.option("--ratings", type=FILE, help="EmoTag1200's CSV: compare the emojis' scores with it.")
@click.option(
    "--output", type=OUTPUT_DIRECTORY, required=True, help="Folder for the submissions and the emojis' scores."
)
@seed_option
def train_emotag(**options: Any) -> None:
    """Predict emotion intensity, for emoint. It uses words' similarity to emojis."""
    if options["ratings"] and not options["lexicon"]:
        raise click.UsageError("--ratings needs --lexicon, from which the emojis get their scores.")
    from baselines.emotag.run import run_emotag

    _print_metrics("Pearson with the ratings", run_emotag(**options), options["output"])


def _print_metrics(metric_name: str, values: Mapping[str, float], output: Path) -> None:
    for subject, value in values.items():
        click.echo(f"{metric_name}, {subject}: {_format_value(value)}")
    click.echo(f"Wrote {output}")


def _format_value(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


COMMANDS: list[click.Command] = [train_baseline, build_emoji_task, reference_group]
