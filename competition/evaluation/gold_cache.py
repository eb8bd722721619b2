"""A worker's parsed golds. The least recently used are evicted when their total size exceeds `MAX_BYTES`."""

import threading
from datetime import datetime
from typing import NamedTuple

from cachetools import LRUCache, cached

from competition.gold.inspection import read_stored_gold
from competition.gold.splits import Splits, compute_splits, read_stored_slices
from competition.models import ScoringVersion
from scoring import Gold
from scoring.errors import UserError
from scoring.slices import Slices
from scoring.task import MEGABYTE

MAX_BYTES = 512 * MEGABYTE
ENTRY_OVERHEAD_BYTES = 100_000  # the task and the schema; it also bounds the number of tiny golds


class CachedGold(NamedTuple):
    gold: Gold
    splits: Splits
    slices: Slices


def estimate_entry_bytes(entry: CachedGold) -> int:
    """At most `MAX_BYTES`, so that a larger gold is still cached: every upload needs it."""
    return min(entry.gold.task_type.estimate_gold_bytes(entry.gold.values) + ENTRY_OVERHEAD_BYTES, MAX_BYTES)


cached_golds: LRUCache[tuple[int, datetime], CachedGold] = LRUCache(MAX_BYTES, getsizeof=estimate_entry_bytes)


# The primary key of a deleted row may be reused.
@cached(cached_golds, key=lambda scoring: (scoring.pk, scoring.created_at), lock=threading.Lock())
def load_cached_gold(scoring: ScoringVersion) -> CachedGold:
    try:
        gold = read_stored_gold(scoring.gold, scoring.task, allow_ambiguous=True)
        return CachedGold(gold, compute_splits(scoring, gold), read_stored_slices(scoring.gold, gold))
    except UserError as error:  # not an error in the upload, and the message may quote the gold
        raise RuntimeError(f"The gold of scoring version {scoring.pk} cannot be read.") from error
