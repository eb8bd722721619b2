"""Baselines for text classification. This module imports neither NumPy nor scikit-learn.

To add one, write a module with a `predict_scores(data: BaselineInput)` function, and list it in `BASELINES`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

from scoring.errors import UserError

type ProgressCallback = Callable[[float, str], None]
"""Called with the completed fraction, from 0 to 1, and a description of the next step."""


@dataclass(frozen=True)
class Baseline:
    module: str
    description: str
    package: str = "sklearn"

    @property
    def is_installed(self) -> bool:
        return find_spec(self.package) is not None


BASELINES = {
    "majority": Baseline("majority", "Always the most frequent training label"),
    "weighted-random": Baseline("weighted_random", "Labels drawn as often as they occur in training"),
    "tfidf-logreg": Baseline("tfidf_logreg", "Logistic regression on tf-idf of words and punctuation"),
    "fasttext": Baseline("fasttext", "fastText with its default settings", package="floret"),
    "ngram-svm": Baseline("ngram_svm", "Linear SVM on word and character n-grams"),
}


@dataclass(frozen=True)
class BaselineInput:
    """`targets` are label indices from 0, and every index occurs."""

    texts: Sequence[str]
    targets: list[int]
    test_texts: Sequence[str]
    seed: int
    progress: ProgressCallback


def rank_labels(
    name: str,
    texts: Sequence[str],
    labels: Sequence[str],
    test_texts: Sequence[str],
    *,
    all_labels: Sequence[str] = (),
    seed: int = 0,
    progress: ProgressCallback = lambda fraction, step: None,
) -> list[list[str]]:
    """Train a baseline, and rank the labels for each test text, best first.

    Labels in `all_labels` that do not occur in training are appended, so that each ranking is complete.
    """
    if name not in BASELINES:
        raise UserError(f"There is no baseline '{name}'. Choose one of: {', '.join(BASELINES)}.")
    if len(texts) != len(labels):
        raise UserError(
            f"There are {len(texts):,} training texts but {len(labels):,} labels. Give each text one label."
        )
    label_indices = {label: index for index, label in enumerate(sorted(set(labels)))}
    if len(label_indices) < 2:
        raise UserError("The training data needs at least two different labels.")
    if not any(map(str.strip, texts)):
        raise UserError("Every training text is empty.")
    if not test_texts:
        raise UserError("There are no test texts to predict.")

    progress(0, "Reading the texts")
    module = import_module(f"{__name__}.{BASELINES[name].module}")
    scores = module.predict_scores(
        BaselineInput(texts, [label_indices[label] for label in labels], test_texts, seed, progress)
    )
    training_labels = list(label_indices)
    unseen_labels = [label for label in all_labels if label not in label_indices]
    rankings = [
        [training_labels[index] for index in row] + unseen_labels for row in (-scores).argsort(kind="stable").tolist()
    ]
    progress(1, "Done")
    return rankings
