"""Exact match and token F1, as the SQuAD 2.0 scorer defines them."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scoring.metrics.totals import Formula, ItemStatistics, build_mean_formula, build_mean_statistics, format_signature

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_ARTICLE = re.compile(r"\b(?:an?|the)\b")


@dataclass(frozen=True)
class PreparedGold:
    answers: list[set[tuple[str, ...]]]  # the tokens of each question's answers; {()} if it is unanswerable


def tokenize_answer(answer: str) -> tuple[str, ...]:
    return tuple(_ARTICLE.sub(" ", _PUNCTUATION.sub("", answer.lower())).split())


def prepare_gold(answers: Sequence[Sequence[str]]) -> PreparedGold:
    return PreparedGold([set(filter(None, map(tokenize_answer, texts))) or {()} for texts in answers])


def compute_item_statistics(gold: PreparedGold, predictions: Sequence[str]) -> ItemStatistics:
    pairs = list(zip(gold.answers, map(tokenize_answer, predictions), strict=True))
    is_exact = np.array([tokens in answers for answers, tokens in pairs])
    is_unanswerable = np.array([() in answers for answers in gold.answers])
    return build_mean_statistics(
        token_f1=[1 if tokens in answers else _compute_best_f1(answers, tokens) for answers, tokens in pairs],
        exact_match=is_exact,
        unanswerable_count=is_unanswerable,
        unanswerable_matches=is_unanswerable & is_exact,
        empty_prediction_count=[not tokens for _, tokens in pairs],
    )


def _compute_best_f1(answers: set[tuple[str, ...]], tokens: tuple[str, ...]) -> float:
    counts = Counter(tokens)
    return max(
        2 * sum(min(counts[token], answer.count(token)) for token in counts.keys() & answer) / len(answer + tokens)
        for answer in answers
    )


def build_signature() -> str:
    return format_signature(normalization="squad-2.0")


FORMULAS: dict[str, Formula] = {key: build_mean_formula(key) for key in ("token_f1", "exact_match")}
