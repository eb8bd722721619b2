"""Tf-idf features of short texts."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import FeatureUnion, make_union

TOKEN_PATTERN = r"\w+|[^\w\s]"
"""A word or one punctuation character."""


def build_ngram_vectorizer(*, min_text_count: int = 1) -> FeatureUnion:
    """Token 1-2-grams and character 1-5-grams that occur in at least `min_text_count` texts."""
    return make_union(
        TfidfVectorizer(token_pattern=TOKEN_PATTERN, ngram_range=(1, 2), min_df=min_text_count, sublinear_tf=True),
        TfidfVectorizer(analyzer="char", ngram_range=(1, 5), min_df=min_text_count, sublinear_tf=True),
    )
