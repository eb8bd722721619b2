"""One-vs-rest linear SVMs on word and character n-grams, after Çöltekin and Rama (SemEval-2018)."""

import numpy as np
from sklearn.svm import LinearSVC

from baselines.common.arrays import FloatArray
from baselines.common.ngrams import build_ngram_vectorizer
from baselines.text import BaselineInput

SMALL_SET_SIZE = 1000
LARGE_SET_SIZE = 50_000


def predict_scores(data: BaselineInput) -> FloatArray:
    # N-grams that occur once use most of the memory, but a small training set needs them.
    vectorizer = build_ngram_vectorizer(min_text_count=2 if len(data.texts) > SMALL_SET_SIZE else 1)
    features = vectorizer.fit_transform(data.texts)
    test_features = vectorizer.transform(data.test_texts)
    targets = np.array(data.targets)
    counts = np.bincount(targets)
    cost = 0.02 if len(targets) > LARGE_SET_SIZE else 0.01  # tuned on development data of each size
    columns = []
    for label, count in enumerate(counts):
        data.progress(0.4 + 0.6 * label / len(counts), f"Training label {label + 1} of {len(counts)}")
        # Macro F1 weights all labels equally, so the positive and negative classes are balanced.
        weights = {True: (len(targets) - count) / count, False: 1}
        model = LinearSVC(C=cost, class_weight=weights, dual=True, tol=0.1, random_state=data.seed)
        columns.append(model.fit(features, targets == label).decision_function(test_features))
    return np.column_stack(columns)
