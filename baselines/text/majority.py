"""Ranks the labels by how often they occur in training."""

import numpy as np

from baselines.common.arrays import FloatArray
from baselines.text import BaselineInput


def predict_scores(data: BaselineInput) -> FloatArray:
    return np.tile(np.bincount(data.targets).astype(float), (len(data.test_texts), 1))
