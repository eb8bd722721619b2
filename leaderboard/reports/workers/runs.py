from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from competition.evaluation.gold_cache import load_cached_gold
from competition.evaluation.runner import get_gold, get_splits, read_stored_predictions
from competition.models import Phase, Result, ScoringVersion, Split, Submission
from leaderboard.standings.cache import get_standings
from leaderboard.standings.rows import Row
from scoring import Gold, InvalidFile, Predictions, UserError
from scoring.audit import read_texts
from scoring.readers.archives import unpack_file
from scoring.slices import build_slice_mask

MAX_CELLS_PER_QUERY = 100_000  # the confusion matrix of 1,000 labels has a million cells


@dataclass
class BoardRuns:
    """The runs of one board, loaded on demand so that memory use is independent of the team count."""

    phase: Phase
    scoring: ScoringVersion
    split: str

    @cached_property
    def rows(self) -> list[Row]:
        return get_standings(self.phase, self.split)

    @property
    def gold(self) -> Gold:
        return get_gold(self.scoring)

    @property
    def subset(self) -> NDArray[np.bool_] | None:
        return get_splits(self.scoring)[Split(self.split)]

    @property
    def split_mask(self) -> NDArray[np.bool_]:
        return np.ones(self.gold.items, bool) if self.subset is None else self.subset

    def iter_slice_masks(self) -> Iterator[NDArray[np.bool_]]:
        return (
            build_slice_mask(self.gold, rows, self.subset) for rows in load_cached_gold(self.scoring).slices.values()
        )

    def read_texts(self) -> list[str]:
        """Return a text for every item, from the gold's file or else the phase's test text, or an empty list."""
        gold, limits, texts = self.gold, settings.FILE_LIMITS, []
        with suppress(UserError):
            if gold.task_type.has_spans:
                texts = gold.task_type.read_item_texts(unpack_file(self.scoring.gold.read(), limits, []), limits)
        with suppress(UserError):
            if len(texts) != gold.items and self.phase.test_text:
                texts = read_texts(self.phase.test_text.read(), gold, limits)
        return texts if len(texts) == gold.items else []

    def load_predictions(self, run: int) -> Predictions:
        return read_stored_predictions(
            Submission.objects.select_related("file").get(pk=run).get_predictions_file(), self.scoring, self.phase
        )

    def load_if_valid(self, run: int) -> Predictions | None:
        """Return None for a scored run whose file the current reader rejects as ambiguous."""
        try:
            return self.load_predictions(run)
        except InvalidFile:
            return None

    def iter_result_field(self, field: str, runs: list[int]) -> Iterator[tuple[int, Any]]:
        """Yield (run id, value of `field` in its result), in the order of `runs`."""
        results = Result.objects.filter(scoring=self.scoring, split=self.split)
        cell_count = len(self.scoring.task.labels) ** (2 if field == "confusion" else 1)
        batch_size = min(50, 1 + MAX_CELLS_PER_QUERY // (cell_count + 1))
        for batch in batched(runs, batch_size, strict=False):
            values = dict(results.filter(submission__in=batch).values_list("submission", field))
            yield from ((run, values[run]) for run in batch)
