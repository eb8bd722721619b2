"""BLEU and chrF as in sacrebleu, ROUGE as in rouge-score, and error rates as in jiwer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from scoring.errors import InvalidFile, UserError
from scoring.metrics import tokenization
from scoring.metrics.ngrams import NgramIndex, Segments, count_ngrams
from scoring.metrics.totals import (
    Array,
    Formula,
    ItemStatistics,
    Totals,
    build_mean_formula,
    divide_or_zero,
    format_signature,
)

DEFAULT_METRICS = ("bleu", "chrf")
LENGTH_BIN_EDGES = (10, 20, 30, 40, 60)  # in words, or in characters for scripts without spaces
_MAX_ORDERS = {"bleu": 4, "characters": 6, "chrf_words": 2, "rouge_words": 2}
_TOKEN_TYPES = {
    "bleu": ("bleu",),
    "chrf": ("characters",),
    "chrf_pp": ("characters", "chrf_words"),
    "rouge_1": ("rouge_words",),
    "rouge_2": ("rouge_words",),
    "rouge_l": ("rouge_sequence",),
    "wer": ("wer",),
    "cer": ("stripped",),
    "exact_match": ("stripped",),
}


@dataclass(frozen=True)
class PreparedGold:
    metrics: tuple[str, ...]
    tokenizer: str
    lowercase: bool
    item_indices: Array  # of each reference, ascending
    indexes: dict[str, NgramIndex]  # by token type
    tokens: dict[str, Segments]  # by token type, for the metrics without n-grams
    length_bins: Array  # of each item's first reference; an item mask gives the scores of one bin


def prepare_gold(
    references: Sequence[Sequence[str]],
    metrics: Collection[str] = DEFAULT_METRICS,
    *,
    tokenize: str = "",
    lowercase: bool = False,
    language: str = "",
) -> PreparedGold:
    texts = [text for item_texts in references for text in item_texts]
    tokenizer = tokenize or tokenization.select_tokenizer(texts, language)
    item_indices = np.repeat(np.arange(len(references)), list(map(len, references)))
    tokens = _tokenize_texts(texts, metrics, tokenizer, lowercase)
    indexes = {
        name: NgramIndex(tokens.pop(name), item_indices, order) for name, order in _MAX_ORDERS.items() if name in tokens
    }
    lengths = [len(tokenization.split_rouge_words(item_texts[0])) for item_texts in references]
    length_bins = np.digitize(lengths, LENGTH_BIN_EDGES)
    return PreparedGold(tuple(metrics), tokenizer, lowercase, item_indices, indexes, tokens, length_bins)


def validate_tokenizer(references: Sequence[Sequence[str]], tokenize: str, language: str) -> None:
    """Raises `InvalidFile` if BLEU's tokenizer for `references` is not installed."""
    texts = [text for item_texts in references for text in item_texts]
    try:
        tokenization.create_bleu(tokenize or tokenization.select_tokenizer(texts, language))
    except UserError as error:
        raise InvalidFile(str(error), "missing tokenizer") from error


def _tokenize_texts(
    texts: Sequence[str], metrics: Collection[str], tokenizer: str, lowercase: bool
) -> dict[str, Segments]:
    texts = [text.lower() for text in texts] if lowercase else texts
    splitters: dict[str, Callable[[str], Sequence[str]]] = {
        "characters": lambda text: "".join(text.split()),
        "chrf_words": tokenization.split_chrf_words,
        "rouge_words": tokenization.split_rouge_words,
        "rouge_sequence": tokenization.split_rouge_words,
        "wer": tokenization.split_wer_words,
        "stripped": str.strip,
    }
    return {
        name: tokenization.split_bleu_words(texts, tokenizer) if name == "bleu" else list(map(splitters[name], texts))
        for name in {name for key in metrics for name in _TOKEN_TYPES[key]}
    }


def compute_item_statistics(gold: PreparedGold, predictions: Sequence[str]) -> ItemStatistics:
    """One statistic for each metric, under the metric's key. Except for BLEU, it is that of the best reference."""
    tokens = _tokenize_texts(predictions, gold.metrics, gold.tokenizer, gold.lowercase)
    overlaps = {name: _count_overlaps(gold, name, tokens[name]) for name in gold.indexes if name != "bleu"}
    statistics = {"item_count": np.ones((len(predictions), 1))}
    for key in gold.metrics:
        name = _TOKEN_TYPES[key][0]
        if key == "bleu":
            statistics[key] = _compute_bleu_statistics(gold, tokens[name])
            continue
        if key in ("chrf", "chrf_pp"):
            matches, predicted, expected = np.concatenate([overlaps[name] for name in _TOKEN_TYPES[key]], axis=2)
            rows = np.hstack([matches, predicted * (expected > 0), expected])
            costs = -_compute_chrf_percentage(rows)
        elif key in ("rouge_1", "rouge_2"):
            matches, predicted, expected = overlaps[name][:, :, int(key[-1]) - 1]
            costs = -divide_or_zero(2 * matches, predicted + expected)
            rows = -costs[:, None]
        else:
            pairs = zip(gold.tokens[name], map(tokens[name].__getitem__, gold.item_indices.tolist()), strict=True)
            rows = np.array([_compare_pair(key, *pair) for pair in pairs], float)
            costs = rows[:, 0] if key in ("wer", "cer") else -rows[:, 0]
        statistics[key] = rows[_select_references(gold, costs)]
    return statistics


def _compare_pair(key: str, reference: Sequence[str], prediction: Sequence[str]) -> tuple[float, ...]:
    if key == "exact_match":
        return (reference == prediction,)
    if key == "rouge_l":
        return (2 * LCSseq.similarity(reference, prediction) / (len(reference) + len(prediction) or 1),)
    return Levenshtein.distance(reference, prediction), len(reference)


def _select_references(gold: PreparedGold, *costs: Array) -> Array:
    """The index of each item's first reference with the lowest `costs`, compared in order."""
    order = np.lexsort((*reversed(costs), gold.item_indices))
    return order[np.flatnonzero(np.diff(gold.item_indices, prepend=-1))]


def _count_overlaps(gold: PreparedGold, name: str, segments: Segments) -> Array:
    """Matching, predicted and reference n-grams, with shape (3, reference_count, max_order)."""
    index, max_order = gold.indexes[name], _MAX_ORDERS[name]
    predicted = count_ngrams(list(map(len, segments)), max_order)[gold.item_indices]
    return np.stack([index.count_reference_matches(segments), predicted, count_ngrams(index.lengths, max_order)])


def _compute_bleu_statistics(gold: PreparedGold, segments: Segments) -> Array:
    """Columns: four match counts, four n-gram counts, and the closest reference length."""
    index, lengths = gold.indexes["bleu"], np.array(list(map(len, segments)))
    closest = _select_references(gold, abs(index.lengths - lengths[gold.item_indices]), index.lengths)
    return np.column_stack([index.count_item_matches(segments), count_ngrams(lengths, 4), index.lengths[closest]])


def compute_bleu(totals: Totals) -> Array:
    matches, counts, reference_length = totals["bleu"][..., :4], totals["bleu"][..., 4:8], totals["bleu"][..., 8]
    smoothed = np.where(matches > 0, matches, 0.5 ** (matches == 0).cumsum(-1))  # sacrebleu's "exp" smoothing
    brevity_penalty = np.exp(np.minimum(1 - divide_or_zero(reference_length, counts[..., 0]), 0))
    return brevity_penalty * divide_or_zero(smoothed, counts).prod(-1) ** 0.25 * matches.any(-1)


def _compute_chrf_percentage(counts: Array) -> Array:
    """Rounding decides between tied references, so the operations have sacrebleu's order and scale."""
    matches, predicted, expected = np.split(counts, 3, axis=-1)
    order_count = ((predicted > 0) & (expected > 0)).sum(-1)
    precision = divide_or_zero(divide_or_zero(matches, predicted).cumsum(-1)[..., -1], order_count)
    recall = divide_or_zero(divide_or_zero(matches, expected).cumsum(-1)[..., -1], order_count)
    return 100 * divide_or_zero(5 * precision * recall, 4 * precision + recall)


def compute_chrf(key: str, totals: Totals) -> Array:
    return _compute_chrf_percentage(totals[key]) / 100


def compute_error_rate(key: str, totals: Totals) -> Array:
    return totals[key][..., 0] / np.maximum(totals[key][..., 1], 1)


def build_signature(gold: PreparedGold, key: str) -> str:
    counts = set(np.bincount(gold.item_indices).tolist())
    case = "lc" if gold.lowercase or key.startswith("rouge") else "mixed"
    format_fields = partial(format_signature, nrefs=counts.pop() if len(counts) == 1 else "var", case=case)
    if key == "bleu":
        tokenizer = tokenization.create_bleu(gold.tokenizer).tokenizer_signature
        return format_fields("sacrebleu", eff=False, tok=tokenizer, smooth="exp")
    if key.startswith("chrf"):
        return format_fields(eff=True, nc=6, nw=2 if key == "chrf_pp" else 0, space=False)
    if key.startswith("rouge"):
        return format_fields("regex", "rapidfuzz", tok="unicode", stem=False)
    return format_fields() if key == "exact_match" else format_fields("rapidfuzz")


FORMULAS: dict[str, Formula] = {
    "bleu": compute_bleu,
    **{key: partial(compute_chrf, key) for key in ("chrf", "chrf_pp")},
    **{key: build_mean_formula(key) for key in ("rouge_1", "rouge_2", "rouge_l", "exact_match")},
    **{key: partial(compute_error_rate, key) for key in ("wer", "cer")},
}
