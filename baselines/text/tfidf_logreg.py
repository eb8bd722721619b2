"""L2 logistic regression on tf-idf of tokens, punctuation included: the ITAmoji 2018 baseline."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from baselines.common.arrays import FloatArray
from baselines.common.ngrams import TOKEN_PATTERN
from baselines.text import BaselineInput


def predict_scores(data: BaselineInput) -> FloatArray:
    vectorizer = TfidfVectorizer(token_pattern=TOKEN_PATTERN)
    features = vectorizer.fit_transform(data.texts)
    data.progress(0.15, "Training")
    model = LogisticRegression(solver="saga", tol=1e-2, max_iter=1000, random_state=data.seed)
    model.fit(features, data.targets)
    data.progress(0.9, "Predicting")
    return np.asarray(model.predict_proba(vectorizer.transform(data.test_texts)))
