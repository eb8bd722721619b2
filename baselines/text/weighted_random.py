"""Draws labels without replacement, each in proportion to how often it occurs in training."""

import numpy as np

from baselines.common.arrays import FloatArray
from baselines.text import BaselineInput


def predict_scores(data: BaselineInput) -> FloatArray:
    # Sorting log weights plus Gumbel noise is equivalent to weighted sampling without replacement.
    weights = np.log(np.bincount(data.targets))
    return np.random.default_rng(data.seed).gumbel(loc=weights, size=(len(data.test_texts), len(weights)))
