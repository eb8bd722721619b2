"""fastText with its default settings: the SemEval-2018 Task 2 baseline. `floret` is a build of it that has wheels."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from baselines.common.arrays import FloatArray
from baselines.common.optional_packages import require_optional_packages
from baselines.text import BaselineInput

with require_optional_packages():
    import floret

LABEL_PREFIX = "__label__"


def predict_scores(data: BaselineInput) -> FloatArray:
    with TemporaryDirectory() as directory:
        training_path = Path(directory, "train.txt")
        with training_path.open("w", encoding="utf-8") as file:
            # fastText trains in file order, so a file sorted by label would bias it to the last label.
            for row in np.random.default_rng(data.seed).permutation(len(data.texts)).tolist():
                file.write(f"{LABEL_PREFIX}{data.targets[row]} {_escape_text(data.texts[row])}\n")
        data.progress(0.1, "Training")
        # Training is deterministic only with one thread.
        model = floret.train_supervised(str(training_path), thread=1, seed=data.seed, verbose=0)
    data.progress(0.8, "Predicting")
    rankings, _ = model.predict([_escape_text(text) for text in data.test_texts], k=-1)
    scores = np.full((len(rankings), max(data.targets) + 1), -np.inf)
    for row, ranking in enumerate(rankings):
        scores[row, [int(label.removeprefix(LABEL_PREFIX)) for label in ranking]] = -np.arange(len(ranking))
    return scores


def _escape_text(text: str) -> str:
    """Collapse whitespace, and replace fastText's label prefix and end-of-sentence token."""
    return " ".join(text.replace(LABEL_PREFIX, "label_").replace("</s>", "<s>").split())
