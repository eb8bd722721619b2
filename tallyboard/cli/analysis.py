"""Comparing runs and auditing data offline, with no site."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scoring.messages import format_count
from tallyboard.cli.scoring import GOLD_PATH, add_task_options, load_gold, load_predictions, open_content
from tallyboard.cli.shared import FILE

if TYPE_CHECKING:
    from scoring import Metric
    from scoring.audit import Split
    from scoring.uncertainty import Comparison

_COLOURS = {"problem": "red", "warning": "yellow", "note": None}


@click.command()
@click.argument("gold_file", metavar="GOLD", type=GOLD_PATH)
@click.argument("first", metavar="A", type=FILE)
@click.argument("second", metavar="B", type=FILE)
@click.option("--metric", default="", metavar="KEY", help="Such as accuracy or pearson:anger. Default: the primary.")
@click.option("--json", "as_json", is_flag=True, help="Print unrounded figures as JSON.")
@add_task_options
def compare(gold_file: Path, first: Path, second: Path, metric: str, as_json: bool, **options: Any) -> None:
    """Test whether two runs differ by more than chance."""
    from scoring import uncertainty

    gold = load_gold(gold_file, **options)
    a, b = load_predictions(first, gold), load_predictions(second, gold)
    result = uncertainty.compare(gold, a, b, metric)
    notes = [f"{name}: {note}" for name, parsed in (("Gold", gold), ("A", a), ("B", b)) for note in parsed.notes]
    if as_json:
        click.echo(json.dumps(asdict(result) | {"notes": notes}))
        return
    key, _, target = result.metric.partition(":")
    selected_metric = gold.task_type.get_metric(key)
    click.echo(f"{selected_metric.title}{target and f' of {target}'} on {format_count(gold.items, 'item')}")
    for name, path, score in zip("AB", (first, second), result.scores, strict=True):
        click.echo(f"  {name}  {score:{'7.2%' if selected_metric.proportion else '7.4f'}}  {path}")
    click.echo("\n".join((_format_comparison(selected_metric, result), *(f"Note: {note}" for note in notes))))


def _format_comparison(metric: Metric, result: Comparison) -> str:
    difference, low, high = (
        f"{100 * value:+.2f}" if metric.proportion else f"{value:+.4f}"
        for value in (result.difference, *result.interval)
    )
    p_value = "p < 0.001" if result.p_value < 0.001 else f"p = {result.p_value:.3f}"
    summary = f"A minus B: {difference}{' points' * metric.proportion} (95% interval {low} to {high}), {p_value}."
    if not result.significant:
        return f"{summary}\nThese items cannot tell A and B apart."
    better = "A" if (result.difference < 0) == metric.lower_is_better else "B"
    return f"{summary}\n{better} is better by more than chance explains."


@click.command()
@click.argument("text_file", metavar="TEXT", type=FILE)
@click.argument("labels_file", metavar="LABELS", type=FILE)
@click.option("--against", type=FILE, metavar="TEXT", help="Another split, such as the training data.")
@click.option("--against-labels", type=FILE, metavar="LABELS", help="That split's labels, to look for drift.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@add_task_options
def audit(
    text_file: Path, labels_file: Path, against: Path | None, against_labels: Path | None, as_json: bool, **options: Any
) -> None:
    """Look for leaks, repeats and imbalance in a data set. TEXT has one item a line."""
    import scoring.audit

    if against_labels and not against:
        raise click.UsageError("--against-labels needs --against, for the texts.")
    splits = [_load_split(against, against_labels, options)] if against else []
    findings = scoring.audit.audit([*splits, _load_split(text_file, labels_file, options)])
    if as_json:
        click.echo(json.dumps({"findings": findings}))
        return
    for finding in findings:
        severity = click.style(finding["severity"].title(), fg=_COLOURS[finding["severity"]], bold=True)
        click.echo(f"{severity}{' in ' + finding['split'] if against else ''}: {finding['message']}\n")
    severities = [finding["severity"] for finding in findings]
    click.echo(", ".join(format_count(severities.count(name), name) for name in scoring.audit.SEVERITIES) + ".")


def _load_split(text_file: Path, labels_file: Path | None, options: dict[str, Any]) -> Split:
    from scoring.audit import Split, labels_of, read_texts

    gold = load_gold(labels_file, **options) if labels_file else None
    with open_content(text_file) as content:
        texts = read_texts(content, gold)
    return Split(str(text_file), texts, labels_of(gold) if gold else ())


COMMANDS: list[click.Command] = [compare, audit]
