"""Tables and progress bars. Text from a site is printed literally, never as markup or terminal codes.

rich is slow to import, so only the functions that use it import it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from scoring.task import MEGABYTE
from tallyboard.client import Json

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def sanitize_text(value: object) -> str:
    return "" if value is None else CONTROL_CHARACTERS.sub(" ", str(value))


def print_text(text: str) -> None:
    click.echo(sanitize_text(text))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], numeric_headings: Sequence[str] = ()
) -> None:
    """`numeric_headings` name further columns, which are right-aligned."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(sanitize_text(heading), overflow="fold") for heading in headings]
    columns += [Column(sanitize_text(heading), justify="right") for heading in numeric_headings]
    # Minimal padding, so that slugs do not wrap at 80 columns.
    table = Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for row in rows:
        table.add_row(*map(sanitize_text, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def create_progress() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn, TransferSpeedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    console = Console(stderr=True)
    return Progress(
        *columns,
        TransferSpeedColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


def set_progress(progress: Progress, task_id: TaskID, byte_count: int) -> None:
    progress.update(task_id, completed=byte_count)


@contextmanager
def open_with_progress(file: Path) -> Iterator[IO[bytes]]:
    """Shows a progress bar for a file of 1 MB or more."""
    if file.stat().st_size < MEGABYTE:
        with file.open("rb") as stream:
            yield stream
    else:
        with create_progress() as progress, progress.open(file, "rb", description=file.name) as stream:
            yield stream


def format_score(scores: Json | None, metric: Json) -> str:
    if (value := (scores or {}).get(metric["key"])) is None:
        return "–"
    value /= MEGABYTE if metric["key"] == "peak_memory_bytes" else 1
    return f"{100 * value:.2f}" if metric["proportion"] else f"{value:.{metric['decimals']}f}"


def format_local_time(timestamp: str | None) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M %Z}" if timestamp else ""
