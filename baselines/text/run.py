"""Trains a text baseline on file contents, and returns the content of a submission."""

import json
from dataclasses import replace
from itertools import compress

from baselines.common.files import encode_lines
from baselines.text import ProgressCallback, rank_labels
from scoring import Gold, Limits, Task, UserError, read_gold
from scoring.audit.texts import read_items, read_texts
from scoring.errors import prefix_errors
from scoring.task import DEFAULT_LIMITS
from scoring.task_types import get_task_type


def make_submission(
    name: str,
    *,
    train_text: bytes,
    train_labels: bytes,
    test_text: bytes,
    task: Task,
    gold: Gold | None = None,
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
    progress: ProgressCallback = lambda fraction, step: None,
) -> bytes:
    """Return one label per line, or JSON Lines for a ranking task or for texts with ids.

    A test `gold` determines the items and their order. Its values are not used.
    """
    if train_text == train_labels:
        raise UserError("The training texts and labels are one file, so each text would hold its answer. Split it.")
    with prefix_errors("In the training labels"):
        training_gold = read_gold(train_labels, replace(task, type="classification", average_over=()), limits=limits)
    with prefix_errors("In the training text"):
        texts = read_texts(train_text, training_gold, limits)
    with prefix_errors("In the test text"):
        ids, test_texts = (gold.ids, read_texts(test_text, gold, limits)) if gold else read_items(test_text, limits)
    if gold and gold.items != len(test_texts):
        raise UserError(f"There are {len(test_texts):,} test texts but {gold.items:,} items. Give each item one line.")
    if training_gold.scored_mask is not None and len(texts) == training_gold.items:
        texts = list(compress(texts, training_gold.scored_mask))
    rankings = rank_labels(
        name,
        [text.strip() for text in texts],
        training_gold.task_type.format_items(training_gold.scored_values),
        [text.strip() for text in test_texts],
        all_labels=[label.id for label in task.labels],
        seed=seed,
        progress=progress,
    )
    has_ranked_labels = get_task_type(task.type).has_ranked_labels
    predictions = [ranking if has_ranked_labels else ranking[0] for ranking in rankings]
    rows = (
        [{"id": item_id, "label": prediction} for item_id, prediction in zip(ids, predictions, strict=True)]
        if ids
        else predictions
    )
    return encode_lines(row if isinstance(row, str) else json.dumps(row, ensure_ascii=False) for row in rows)
