"""Scoring offline, with no site."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import scoring
from scoring.errors import InvalidFile, prefix_errors
from scoring.task import TASK_TYPES, Metric, Task, split_names
from tallyboard.cli.shared import FILE

if TYPE_CHECKING:
    from scoring import Evaluation, Gold, Predictions
    from scoring.task_types.base import ReportSection

GOLD_PATH = click.Path(exists=True, path_type=Path)  # a generation gold may be a directory of references
_MAX_PRINTED_ROWS = 30


def _parse_options(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if invalid := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(f"{invalid[0]!r} is not KEY=VALUE, such as lowercase=true.")
    return dict(pair.split("=", 1) for pair in pairs)


def add_task_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the options that describe a task. Pass them on to `load_gold`."""
    options = (
        click.option("--type", type=click.Choice(list(TASK_TYPES)), default="classification", show_default=True),
        click.option("--labels", type=FILE, help="One label a line, with its symbol and name. Default: the gold's."),
        click.option("--average-over", default="", metavar="LABEL,LABEL", help="Average over these labels only."),
        click.option("--id-column", default="", metavar="NAME_OR_NUMBER", help="Default: the first. 'none': no ids."),
        click.option(
            "--value-column",
            default="",
            metavar="NAME_OR_NUMBER",
            help="Needed if several columns could hold the values.",
        ),
        click.option(
            "--value-columns", default="", metavar="NAME,NAME", help="Several targets. Regression default: all numeric."
        ),
        click.option(
            "--slice-columns", default="", metavar="NAME,NAME", help="Also score each value of these columns."
        ),
        click.option("--metrics", default="", metavar="KEY,KEY", help="The first is primary. Default: the type's."),
        click.option(
            "--option",
            "options",
            multiple=True,
            callback=_parse_options,
            metavar="KEY=VALUE",
            help="An option of the type, such as tokenize=zh. Repeatable.",
        ),
        click.option("--item-scorer", type=FILE, help="A Python file with score_item, in place of --type. It is run."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def load_gold(
    path: Path,
    *,
    type: str,
    labels: Path | None,
    average_over: str,
    id_column: str,
    value_column: str,
    value_columns: str,
    slice_columns: str,
    metrics: str,
    options: dict[str, str],
    item_scorer: Path | None,
) -> Gold:
    from scoring.item_scorers.execution import load_local_scorer

    declared_labels: tuple[scoring.Label, ...] = ()
    if labels:
        with open_content(labels) as content:
            declared_labels = scoring.read_labels(content)
    columns = id_column, value_column, split_names(value_columns)
    scorer = load_local_scorer(item_scorer)
    task = Task(type, declared_labels, split_names(average_over), *columns, split_names(metrics), options, scorer)
    task = replace(task, slice_columns=split_names(slice_columns))
    with open_content(path, task) as content:
        try:
            return scoring.read_gold(content, task)
        except InvalidFile as error:
            if task == Task() and (hint := _suggest_type(content)):
                raise InvalidFile(f"{error} {hint}", error.reason) from error
            raise


def _suggest_type(content: bytes) -> str:
    with suppress(InvalidFile):
        key = scoring.detect_task(content).type
        return f"If this is the gold of a {key} task, add --type {key}."
    return ""


def load_predictions(path: Path, gold: Gold) -> Predictions:
    with open_content(path) as content:
        return scoring.read_predictions(content, gold)


@contextmanager
def open_content(path: Path, gold_task: Task | None = None) -> Iterator[bytes]:
    """The file's bytes. An `InvalidFile` gets `path` as a prefix."""
    from scoring.api import read_gold_source, read_source

    with prefix_errors(path):
        yield read_gold_source(path, gold_task) if gold_task else read_source(path)


@click.command()
@click.argument("gold_file", metavar="GOLD", type=GOLD_PATH)
@click.argument("predictions_file", metavar="PREDICTIONS", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print unrounded scores as JSON.")
@click.option("--interval", "with_interval", is_flag=True, help="Add a 95% bootstrap interval of the primary metric.")
@add_task_options
def score(gold_file: Path, predictions_file: Path, as_json: bool, with_interval: bool, **options: Any) -> None:
    """Score predictions against a gold file, as a site would."""
    gold = load_gold(gold_file, **options)
    predictions = load_predictions(predictions_file, gold)
    result = scoring.evaluate(gold, predictions)
    notes = [*(f"Gold: {note}" for note in gold.notes), *result.notes]
    output: dict[str, Any] = {"items": result.items, "scores": result.scores, "labels": result.labels, "notes": notes}
    output["signature"] = result.signature
    if with_interval:
        from scoring.uncertainty import interval

        output["interval"] = interval(gold, predictions)
    if gold.task.slice_columns:
        from scoring.slices import evaluate_slices, read_slices

        with open_content(gold_file, gold.task) as content:
            output["slices"] = evaluate_slices(gold, predictions, read_slices(content, gold))
    if as_json:
        click.echo(json.dumps(output))
    else:
        _print_tables(gold, result, gold.task_type.build_report_sections(gold.values, predictions.values), output)


def _format_score(metric: Metric, value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2%}" if metric.proportion else f"{value:.4f}"


def _print_tables(gold: Gold, result: Evaluation, sections: list[ReportSection], output: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    task, interval, metrics = gold.task, output.get("interval"), gold.task_type.selected_metrics
    console = Console(markup=False, emoji=False, highlight=False)
    scores = Table(f"{result.items:,} items", Column("Score", justify="right"), box=box.SIMPLE_HEAD)
    for metric in gold.task_type.board_metrics:
        if metric.key in result.scores:
            scores.add_row(
                metric.title, _format_score(metric, result.scores[metric.key]), style=None if scores.rows else "bold"
            )
            if interval and len(scores.rows) == 1:
                scores.add_row("  95% interval", " to ".join(_format_score(metric, end) for end in interval))
    console.print(scores)
    target_scores = {
        target: {metric.key: result.scores[f"{metric.key}:{target}"] for metric in metrics} for target in gold.targets
    }
    for title, groups in (("Target", target_scores), ("Slice", output.get("slices"))):
        if groups:
            columns = (Column(metric.title, justify="right") for metric in metrics)
            table = Table(Column(title, no_wrap=True), *columns, box=box.SIMPLE_HEAD)
            for name, values in groups.items():
                table.add_row(name, *(_format_score(metric, values.get(metric.key)) for metric in metrics))
            console.print(table)
    if result.labels:
        score_columns = (Column(title, justify="right") for title in ("Precision", "Recall", "F1", "Support"))
        labels = Table("Label", *score_columns, box=box.SIMPLE_HEAD)
        for label, row in zip(task.labels, result.labels, strict=True):
            name = " ".join(filter(None, (label.id, label.symbol, label.name.strip("_"))))
            labels.add_row(name, *(f"{row[key]:.2%}" for key in ("precision", "recall", "f1")), f"{row['support']:,}")
        console.print(labels)
    for section in sections:
        table = Table(*(title for _, title, _ in section.columns), title=section.title, box=box.SIMPLE_HEAD)
        for cells in section.rows[:_MAX_PRINTED_ROWS]:
            specs = (spec for *_, spec in section.columns)
            table.add_row(
                *("" if cell is None else format(cell, spec) for cell, spec in zip(cells, specs, strict=True))
            )
        if len(section.rows) > _MAX_PRINTED_ROWS:
            table.caption = f"The first {_MAX_PRINTED_ROWS} of {len(section.rows):,} rows. {section.note}"
        console.print(table)
    console.print(f"Signature: {result.signature}", soft_wrap=True)
    for note in output["notes"]:
        console.print(f"Note: {note}")


COMMANDS = [score]
