"""Entity scores as conlleval and seqeval define them, and token accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from scoring.errors import UserError
from scoring.metrics import entities
from scoring.metrics.entities import Entities
from scoring.metrics.totals import Array, Formula, ItemStatistics, divide_or_nan, format_signature

type Sentences = Sequence[Sequence[str]]

_OUTSIDE, _BEGIN, _INSIDE, _END, _SINGLE = range(5)
_PREFIXES = {"O": _OUTSIDE, "B": _BEGIN, "I": _INSIDE, "M": _INSIDE, "E": _END, "L": _END, "S": _SINGLE, "U": _SINGLE}


@dataclass(frozen=True)
class PreparedGold:
    tags: list[str]
    tag_indices: Array  # of each token
    sentence_indices: Array  # of each token
    sentence_count: int
    labels: list[str]  # the entity types
    entities: Entities
    scheme: str  # "plain", "bio" or "bioes"
    strict: bool


def prepare_gold(sentences: Sentences, *, has_prefixes: bool = True, strict: bool = False) -> PreparedGold:
    tags = sorted(set(chain.from_iterable(sentences)))
    scheme = "plain" if not has_prefixes else "bioes" if any(tag[0] in "ELSU" for tag in tags) else "bio"
    labels = _extend_labels([], tags, scheme)
    tag_indices = _encode_tags(sentences, tags)
    sentence_indices = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))
    arguments = tag_indices, sentence_indices, tags, labels, scheme
    gold_entities = _extract_entities(*arguments, strict)
    if strict and 2 * len(gold_entities.items) < len(_extract_entities(*arguments, False).items):
        raise UserError("With strict=true, most gold entities are invalid: they do not start with B-. Set it to false.")
    return PreparedGold(tags, tag_indices, sentence_indices, len(sentences), labels, gold_entities, scheme, strict)


def list_labels(gold: PreparedGold, predictions: Sentences) -> list[str]:
    """The entity type of each column of the statistics: the gold's types, then those that are only predicted."""
    return _extend_labels(gold.labels, list(set(chain.from_iterable(predictions))), gold.scheme)


def compute_item_statistics(gold: PreparedGold, predictions: Sentences) -> ItemStatistics:
    tags = gold.tags + sorted(set(chain.from_iterable(predictions)) - set(gold.tags))
    labels = _extend_labels(gold.labels, tags, gold.scheme)
    tag_indices = _encode_tags(predictions, tags)
    predicted = _extract_entities(tag_indices, gold.sentence_indices, tags, labels, gold.scheme, gold.strict)
    correct_indices = gold.sentence_indices[tag_indices == gold.tag_indices]
    return entities.compute_entity_statistics(gold.entities, predicted, gold.sentence_count, max(len(labels), 1)) | {
        "correct_tokens": np.bincount(correct_indices, minlength=gold.sentence_count)[:, None],
        "token_count": np.bincount(gold.sentence_indices, minlength=gold.sentence_count)[:, None],
    }


def list_entities(gold: PreparedGold, sentence: list[str]) -> list[tuple[int, int, str]]:
    """The first token, exclusive last token and type of each entity in the tags of one sentence."""
    tags = sorted(set(sentence))
    labels, sentence_indices = _extend_labels([], tags, gold.scheme), np.zeros(len(sentence), np.int64)
    result = _extract_entities(_encode_tags([sentence], tags), sentence_indices, tags, labels, gold.scheme, gold.strict)
    return list(zip(result.starts.tolist(), result.ends.tolist(), [labels[i] for i in result.labels], strict=True))


def _split_tag(tag: str, scheme: str) -> tuple[int, str]:
    if scheme == "plain" and tag != "O":
        return _SINGLE, tag  # as conlleval -r
    return _PREFIXES[tag[0]], tag[2:]


def _extend_labels(labels: list[str], tags: list[str], scheme: str) -> list[str]:
    return labels + sorted({_split_tag(tag, scheme)[1] for tag in tags if tag != "O"} - set(labels))


def _encode_tags(sentences: Sentences, tags: list[str]) -> Array:
    indices = {tag: index for index, tag in enumerate(tags)}
    return np.fromiter(map(indices.__getitem__, chain.from_iterable(sentences)), np.int32)


def _extract_entities(
    tag_indices: Array, sentence_indices: Array, tags: list[str], labels: list[str], scheme: str, strict: bool
) -> Entities:
    label_indices = {label: index for index, label in enumerate(labels)}
    parts = [_split_tag(tag, scheme) for tag in tags]
    prefixes = np.array([prefix for prefix, _ in parts], np.int8)[tag_indices]
    types = np.array([label_indices.get(label, -1) for _, label in parts], np.int64)[tag_indices]
    is_continuation = np.zeros(len(prefixes) + 1, bool)
    is_continuation[1:-1] = (
        np.isin(prefixes[:-1], (_BEGIN, _INSIDE))
        & np.isin(prefixes[1:], (_INSIDE, _END))
        & (types[:-1] == types[1:])
        & (sentence_indices[:-1] == sentence_indices[1:])
    )
    first = np.flatnonzero((prefixes != _OUTSIDE) & ~is_continuation[:-1])
    last = np.flatnonzero((prefixes != _OUTSIDE) & ~is_continuation[1:])
    if strict:
        is_valid = np.isin(prefixes[first], (_BEGIN, _SINGLE))
        if scheme == "bioes":
            is_valid &= np.isin(prefixes[last], (_END, _SINGLE))
        first, last = first[is_valid], last[is_valid]
    return Entities(sentence_indices[first], first, last + 1, types[first])


def build_signature(gold: PreparedGold) -> str:
    return format_signature(scheme=gold.scheme, strict=gold.strict)


FORMULAS: dict[str, Formula] = {
    "entity_f1": entities.compute_micro_f1,
    "entity_precision": entities.compute_precision,
    "entity_recall": entities.compute_recall,
    "entity_macro_f1": entities.compute_macro_f1,
    "token_accuracy": lambda totals: divide_or_nan(totals["correct_tokens"][..., 0], totals["token_count"][..., 0]),
}
