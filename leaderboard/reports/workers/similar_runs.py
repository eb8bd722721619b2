"""Finds identical and nearly identical runs without comparing every pair.

Good systems agree wherever they are correct, so runs are compared by their mistakes: the same wrong answer to the same
item. MinHash sketches of the mistakes select a candidate, which is verified against the full predictions.
"""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from scoring import Gold
from scoring.task_types.base import Values

MIN_SHARED_FRACTION = 0.9  # of the mistakes that either run makes
MIN_MISTAKES = 10  # fewer are easily shared by chance
BAND_COUNT, BAND_WIDTH, SAMPLE_SIZE = 24, 8, 1000


class SimilarRunFinder:
    def __init__(self, gold: Gold, load_values: Callable[[int], Values]) -> None:
        self.gold, self.load_values, self.gold_codes = gold, load_values, gold.task_type.encode_items(gold.values)
        rng = np.random.default_rng(0)
        self.salts = rng.integers(2**64, size=gold.items, dtype=np.uint64)
        self.multipliers = rng.integers(2**64, size=BAND_COUNT * BAND_WIDTH, dtype=np.uint64) | 1
        self.originals: dict[bytes, int] = {}
        self.sketches: dict[int, Values] = {}
        self.buckets: dict[int, int] = {}  # band hash to the latest run that has it
        self.matches: list[dict[str, Any]] = []

    def encode_run(self, values: Values) -> Values:
        """An unscored item has no correct answer, so it counts as no mistake."""
        codes, mask = self.gold.task_type.encode_items(self.gold.values, values), self.gold.scored_mask
        return codes if mask is None else np.where(mask, codes, self.gold_codes)

    def add_run(self, run: int, values: Values) -> None:
        original = self.originals.setdefault(
            hashlib.sha256(self.gold.task_type.serialize_predictions(values)).digest(), run
        )
        if original != run:
            self.matches.append({"runs": [original, run], "identical": True, "agreement": 1.0, "shared": 1.0})
            return
        codes = self.encode_run(values)
        if (other := self.find_candidate(run, codes)) is not None:
            other_codes = self.encode_run(self.load_values(other))
            is_equal, is_mistake = codes == other_codes, (codes != self.gold_codes) | (other_codes != self.gold_codes)
            if (shared := is_equal[is_mistake].mean()) >= MIN_SHARED_FRACTION:
                statistics = {"agreement": float(is_equal.mean()), "shared": float(shared)}
                self.matches.append({"runs": [other, run], "identical": False, **statistics})

    def find_candidate(self, run: int, codes: Values) -> int | None:
        mistakes = mix_bits(mix_bits(codes.view(np.uint64)) + self.salts)[codes != self.gold_codes]
        if len(mistakes) < MIN_MISTAKES:
            return None
        sample = np.sort(mistakes)[:SAMPLE_SIZE]
        sketch = self.sketches[run] = (sample[:, None] * self.multipliers).min(0)
        bands = [hash(band.tobytes()) for band in sketch.reshape(BAND_COUNT, BAND_WIDTH)]
        others = sorted({self.buckets[band] for band in bands if band in self.buckets})
        self.buckets |= dict.fromkeys(bands, run)
        similarities = {other: (self.sketches[other] == sketch).mean() for other in others}
        best = max(similarities, key=similarities.__getitem__, default=None)
        return best if best is not None and similarities[best] > MIN_SHARED_FRACTION - 0.15 else None


def mix_bits(numbers: Values) -> Values:
    mixed: Values = (numbers ^ (numbers >> 32)) * 0x9E3779B97F4A7C15
    mixed ^= mixed >> 29
    return mixed
