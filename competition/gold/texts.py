"""Validates a test text against its gold, and a training text against its labels."""

from contextlib import suppress
from dataclasses import replace

from django.conf import settings

from competition.gold.inspection import read_stored_gold
from competition.models import ScoringVersion, StoredFile
from scoring import Gold, Task
from scoring.audit import read_texts
from scoring.errors import InvalidFile, UserError, prefix_errors
from scoring.messages import format_count


def validate_test_text(text: StoredFile, scoring: ScoringVersion | None, gold: Gold | None = None) -> None:
    """`gold` is the version's gold, if the caller has already parsed it."""
    if scoring and scoring.has_built_in_scorer:
        gold = gold or read_stored_gold(scoring.gold, scoring.task, allow_ambiguous=True)
        validate_text_count(text, gold, scoring.gold)


def validate_training_data(text: StoredFile, labels: StoredFile, task: Task) -> None:
    """No score depends on these files, so labels in a format of the organizers' own are accepted."""
    if task.item_scorer:
        return
    task = replace(task, slice_columns=())
    gold = read_if_valid(labels, task)
    if gold is None and read_if_valid(text, task):
        raise UserError(f"The files seem to be swapped: {text} holds labels, and {labels} does not. Exchange them.")
    if gold and text.sha256 != labels.sha256:
        validate_text_count(text, gold, labels)


def read_if_valid(file: StoredFile, task: Task) -> Gold | None:
    with suppress(UserError):
        return read_stored_gold(file, task, allow_ambiguous=True)
    return None


def validate_text_count(text: StoredFile, gold: Gold, gold_file: StoredFile) -> None:
    with prefix_errors(text):
        text_count = len(read_texts(text.read(), gold, settings.FILE_LIMITS))
    if text_count != gold.items:
        raise InvalidFile(
            f"{text} has {format_count(text_count, 'text')}, but {gold_file} has {format_count(gold.items, 'item')}. "
            "Give one text a line, in the same order or after its id. A file in another form can be a download.",
            "wrong number of rows",
        )
