"""One trained vector per emoji. The sigmoid of its dot product with a phrase vector is the match probability."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.preprocessing import normalize

from baselines.common.arrays import FloatArray
from baselines.datasets.emoji_descriptions import Pair
from baselines.emoji2vec.encoder import Encoder
from scoring.errors import UserError

LEARNING_RATE = 0.01
MAX_EPOCHS = 300
EARLY_STOPPING_EPOCHS = 15


@dataclass(frozen=True)
class EncodedPairs:
    phrases: FloatArray
    rows: NDArray[np.intp]
    """Each pair's index in the emoji vectors. The last vector is zero, for emojis that are not in training."""
    is_match: NDArray[np.bool_]

    def compute_logits(self, vectors: FloatArray) -> FloatArray:
        return np.asarray(np.einsum("pd,pd->p", self.phrases, vectors[self.rows]))


@dataclass(frozen=True)
class Model:
    vectors: FloatArray
    threshold: float

    def predict_matches(self, pairs: EncodedPairs) -> list[bool]:
        return [bool(logit >= self.threshold) for logit in pairs.compute_logits(self.vectors)]


class Emoji2Vec:
    def __init__(self, train: Sequence[Pair], dev: Sequence[Pair], encoder: Encoder) -> None:
        positives = [pair for pair in train if pair.is_match]
        if not positives or len({pair.is_match for pair in dev}) < 2:
            raise UserError("Training needs true pairs, and the development set both true and false ones.")
        self.encoder = encoder
        self.row_indices = {emoji: row for row, emoji in enumerate(sorted({pair.emoji for pair in positives}))}
        self.train, self.dev = self.encode_pairs(positives), self.encode_pairs(dev)

    def encode_pairs(self, pairs: Sequence[Pair]) -> EncodedPairs:
        rows = [self.row_indices.get(pair.emoji, len(self.row_indices)) for pair in pairs]
        phrases = self.encoder([pair.phrase for pair in pairs])
        return EncodedPairs(phrases, np.array(rows), np.array([pair.is_match for pair in pairs]))

    def train_model(self, seed: int) -> Model:
        """Train with early stopping on the development set's ROC AUC."""
        best_vectors, best_auc, best_epoch = self._sum_by_emoji(self.train.phrases), -1.0, 0
        for epoch, vectors in enumerate(islice(self._iter_epochs(seed), MAX_EPOCHS)):
            auc = roc_auc_score(self.dev.is_match, self.dev.compute_logits(vectors))
            if auc > best_auc:
                best_vectors, best_auc, best_epoch = vectors, auc, epoch
            elif epoch - best_epoch >= EARLY_STOPPING_EPOCHS:
                break
        return self._build_model(best_vectors)

    def build_mean_model(self) -> Model:
        """An untrained model: each emoji's vector is the normalized mean of its descriptions."""
        return self._build_model(normalize(self._sum_by_emoji(self.train.phrases)))

    def _iter_epochs(self, seed: int) -> Iterator[FloatArray]:
        """Adam on the logistic loss, with one random phrase as the negative sample for each positive pair."""
        rng = np.random.default_rng(seed)
        positives = self.train.phrases
        vectors = mean = variance = np.zeros((len(self.row_indices) + 1, positives.shape[1]))
        for step in count(1):
            negatives = positives[rng.integers(len(positives), size=len(positives))]
            pair_vectors = vectors[self.train.rows]
            gradient = self._sum_by_emoji(
                (expit((pair_vectors * positives).sum(1, keepdims=True)) - 1) * positives
                + expit((pair_vectors * negatives).sum(1, keepdims=True)) * negatives
            )
            mean = 0.9 * mean + 0.1 * gradient
            variance = 0.999 * variance + 0.001 * gradient**2
            direction = mean / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.999**step)) + 1e-8)
            vectors = vectors - LEARNING_RATE * direction
            yield vectors

    def _sum_by_emoji(self, pair_values: FloatArray) -> FloatArray:
        sums = np.zeros((len(self.row_indices) + 1, pair_values.shape[1]))
        np.add.at(sums, self.train.rows, pair_values)
        return sums

    def _build_model(self, vectors: FloatArray) -> Model:
        """Select the threshold that maximizes accuracy on the development set."""
        is_match = self.dev.is_match
        false_positive_rate, true_positive_rate, thresholds = roc_curve(is_match, self.dev.compute_logits(vectors))
        gain = true_positive_rate * is_match.sum() - false_positive_rate * (~is_match).sum()
        return Model(vectors, float(thresholds[gain.argmax()]))
