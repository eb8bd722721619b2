"""Clipped n-gram matches of all segments at once, against references that are indexed beforehand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from scoring.metrics.totals import Array

type Segments = Sequence[Sequence[str]]  # lists of words, or strings of characters

_TOKEN_BITS = 32


@dataclass(frozen=True)
class _NgramTable:
    """The n-grams of one length. A key is `prefix << _TOKEN_BITS | last_token`; a unigram's prefix is its item."""

    keys: Array  # sorted, and ending in a sentinel
    items: Array  # the item index of each key
    max_counts: Array  # of each key, over the item's references
    postings: tuple[Array, Array, Array]  # key index, reference index, count


class NgramIndex:
    def __init__(self, references: Segments, item_indices: Array, max_order: int) -> None:
        """`item_indices` has the item of each reference."""
        is_text = isinstance(references[0], str)
        words = () if is_text else dict.fromkeys(chain.from_iterable(references))
        self._vocabulary = None if is_text else {word: index for index, word in enumerate(words, 1)}
        self._orders: list[_NgramTable] = []
        tokens, self.lengths = self._encode_tokens(references)
        positions, segment_indices, remaining = _locate_tokens(self.lengths)
        prefixes = item_indices[segment_indices]
        for offset in range(max_order):
            is_in_bounds = remaining[positions] > offset
            positions = positions[is_in_bounds]
            keys, prefixes = np.unique(
                prefixes[is_in_bounds] << _TOKEN_BITS | tokens[positions + offset], return_inverse=True
            )
            pairs, counts = np.unique(prefixes << _TOKEN_BITS | segment_indices[positions], return_counts=True)
            self._orders.append(_build_order(keys, pairs, counts, item_indices))

    def count_item_matches(self, predictions: Segments) -> Array:
        """Shape (item_count, max_order), clipped by the maximum count in any reference."""
        columns = [
            np.bincount(order.items, np.minimum(counts, order.max_counts), len(predictions))
            for order, counts in self._count_keys(predictions)
        ]
        return np.stack(columns, axis=1)

    def count_reference_matches(self, predictions: Segments) -> Array:
        """Shape (reference_count, max_order)."""
        columns = []
        for order, counts in self._count_keys(predictions):
            key_indices, reference_indices, reference_counts = order.postings
            matches = np.minimum(counts[key_indices], reference_counts)
            columns.append(np.bincount(reference_indices, matches, len(self.lengths)))
        return np.stack(columns, axis=1)

    def _count_keys(self, predictions: Segments) -> Iterator[tuple[_NgramTable, Array]]:
        tokens, lengths = self._encode_tokens(predictions)
        positions, prefixes, remaining = _locate_tokens(lengths)
        for offset, order in enumerate(self._orders):
            is_in_bounds = remaining[positions] > offset
            positions = positions[is_in_bounds]
            keys = prefixes[is_in_bounds] << _TOKEN_BITS | tokens[positions + offset]
            indices = order.keys.searchsorted(keys)
            is_match = order.keys[indices] == keys  # only a match can be the prefix of a longer one
            positions, prefixes = positions[is_match], indices[is_match]
            yield order, np.bincount(prefixes, minlength=len(order.items))

    def _encode_tokens(self, segments: Segments) -> tuple[Array, Array]:
        lengths = np.fromiter(map(len, segments), np.int64, len(segments))
        if self._vocabulary is None:
            return np.frombuffer("".join(map(str, segments)).encode("utf-32-le"), np.uint32), lengths
        indices = map(self._vocabulary.get, chain.from_iterable(segments), repeat(0), strict=False)
        return np.fromiter(indices, np.uint32), lengths


def _build_order(keys: Array, pairs: Array, counts: Array, item_indices: Array) -> _NgramTable:
    """`pairs` are distinct key and reference indices. The result is cached with the gold, so it is kept small."""
    key_indices, reference_indices = map(_downcast_array, np.divmod(pairs, 1 << _TOKEN_BITS))
    keys, counts = np.append(keys, np.iinfo(np.int64).max), _downcast_array(counts)
    if len(item_indices) == item_indices[-1] + 1:  # with one reference per item, each key has one posting
        return _NgramTable(keys, reference_indices, counts, (slice(None), reference_indices, counts))
    starts = key_indices.searchsorted(np.arange(len(keys) - 1))
    items = _downcast_array(item_indices)[reference_indices[starts]]
    return _NgramTable(keys, items, np.maximum.reduceat(counts, starts), (key_indices, reference_indices, counts))


def _downcast_array(values: Array) -> Array:
    return values.astype(np.min_scalar_type(values.max(initial=0)))


def _locate_tokens(lengths: Array) -> tuple[Array, Array, Array]:
    """For each token: its position, its segment, and the count of tokens from it to the segment's end."""
    positions = np.arange(lengths.sum())
    return positions, np.repeat(np.arange(len(lengths)), lengths), np.repeat(lengths.cumsum(), lengths) - positions


def count_ngrams(lengths: Array, max_order: int) -> Array:
    """Shape (segment_count, max_order)."""
    return np.maximum(np.asarray(lengths)[:, None] - np.arange(max_order), 0)
