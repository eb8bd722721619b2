"""Ranking metrics as `trec_eval -c` computes them."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoring.errors import UserError
from scoring.messages import quote_text
from scoring.metrics.totals import (
    Array,
    Formula,
    ItemStatistics,
    build_mean_formula,
    build_mean_statistics,
    divide_or_zero,
    format_signature,
)

DEFAULT_METRICS = ("ndcg_at_10", "map", "mrr", "precision_at_10", "recall_at_100")
_METRIC_KEY = re.compile(r"(ndcg|map|mrr|r_precision)|(ndcg|map|mrr|precision|recall|success)_at_([1-9][0-9]{0,8})")


@dataclass(frozen=True)
class _Ranking:
    """Documents with a positive relevance, sorted by query and rank. Ranks start at 1."""

    queries: Array
    ranks: Array
    grades: Array


@dataclass(frozen=True)
class PreparedGold:
    documents: pa.Array  # the distinct documents with a positive relevance
    keys: Array  # query index and document index, sorted, and ending in a sentinel
    grades: Array  # of each key
    ideal: _Ranking
    relevant_counts: Array  # of each query
    relevance_level: int


def parse_metric_key(key: str) -> tuple[str, float]:
    """The measure and its cutoff."""
    if not (match := _METRIC_KEY.fullmatch(key)):
        raise UserError(f"There is no retrieval metric {quote_text(key)}. Examples: {', '.join(DEFAULT_METRICS)}.")
    return match[1] or match[2], float(match[3] or "inf")


def prepare_gold(judgments: pa.Table, query_count: int, *, relevance_level: int = 1) -> PreparedGold:
    """`judgments` has the columns `query` (an index), `document` and `score` (the relevance)."""
    if relevance_level < 1:
        raise UserError(f"relevance_level must be at least 1, not {relevance_level}.")
    judgments = judgments.filter(pc.greater(judgments["score"], 0))
    queries, grades = judgments["query"].to_numpy().astype(np.int64), judgments["score"].to_numpy()
    documents = judgments["document"].unique()
    keys = queries << 32 | pc.index_in(judgments["document"], documents).to_numpy()
    key_order, ideal_order = keys.argsort(), np.lexsort((-grades, queries))
    return PreparedGold(
        documents,
        np.append(keys[key_order], np.iinfo(np.int64).max),
        grades[key_order],
        _Ranking(queries[ideal_order], _number_within_groups(queries[ideal_order]), grades[ideal_order]),
        np.bincount(queries[grades >= relevance_level], minlength=query_count),
        relevance_level,
    )


def compute_item_statistics(
    gold: PreparedGold, run: pa.Table, metrics: Collection[str] = DEFAULT_METRICS
) -> ItemStatistics:
    """Each query's score, under each metric's key."""
    ranking = _rank_judged_documents(gold, run)
    return build_mean_statistics(**{key: _score_queries(gold, ranking, *parse_metric_key(key)) for key in metrics})


def _number_within_groups(sorted_keys: Array) -> Array:
    return np.arange(1, len(sorted_keys) + 1) - sorted_keys.searchsorted(sorted_keys)


def _build_sort_keys(queries: Array, scores: Array) -> Array:
    """Integers that sort by query, then by descending score. trec_eval compares scores in single precision."""
    with np.errstate(over="ignore"):
        bits = scores.astype(np.float32).view(np.int32)
    keys = queries.astype(np.int64) << 32
    keys -= np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
    return keys


def _rank_judged_documents(gold: PreparedGold, run: pa.Table) -> _Ranking:
    queries = run["query"].to_numpy()
    document_indices = pc.index_in(run["document"], gold.documents).fill_null(-1).to_numpy()
    rows = np.flatnonzero(document_indices >= 0)
    keys = queries[rows].astype(np.int64) << 32 | document_indices[rows]
    indices = gold.keys.searchsorted(keys)
    is_judged = gold.keys[indices] == keys
    rows, grades = rows[is_judged], gold.grades[indices[is_judged]]

    sort_keys = _build_sort_keys(queries, run["score"].to_numpy())
    order = sort_keys.argsort(kind="stable")  # linear for a run that is already in order
    sorted_keys = sort_keys[order]
    positions = sorted_keys.searchsorted(sort_keys[rows])
    ends = sorted_keys.searchsorted(sort_keys[rows], "right")
    if (is_tied := ends - positions > 1).any():
        # Ties go by descending document id. Only those with a judged document need that slow comparison.
        is_selected = np.zeros(len(order) + 1, np.int8)
        is_selected[np.unique(positions[is_tied])] += 1
        is_selected[np.unique(ends[is_tied])] -= 1
        tied_positions = np.flatnonzero(is_selected.cumsum(dtype=np.int8))
        tied_rows = order[tied_positions]
        ties = pa.table({"key": sorted_keys[tied_positions], "document": run["document"].take(tied_rows)})
        tie_order = pc.sort_indices(ties, [("key", "ascending"), ("document", "descending")]).to_numpy()
        row_positions = np.empty(len(order), np.int32)
        row_positions[tied_rows[tie_order]] = tied_positions
        positions[is_tied] = row_positions[rows[is_tied]]
    query_starts = sorted_keys.searchsorted((queries[rows].astype(np.int64) << 32) - (1 << 31))
    by_rank = positions.argsort()
    return _Ranking(queries[rows][by_rank], (positions - query_starts + 1)[by_rank], grades[by_rank])


def _score_queries(gold: PreparedGold, ranking: _Ranking, measure: str, cutoff: float) -> Array:
    query_count = len(gold.relevant_counts)
    if measure == "ndcg":
        gains, ideal_gains = (
            np.bincount(side.queries, (side.ranks <= cutoff) * side.grades / np.log2(side.ranks + 1), query_count)
            for side in (ranking, gold.ideal)
        )
        return divide_or_zero(gains, ideal_gains)
    max_ranks = gold.relevant_counts[ranking.queries] if measure == "r_precision" else cutoff
    is_hit = (ranking.grades >= gold.relevance_level) & (ranking.ranks <= max_ranks)
    queries, ranks = ranking.queries[is_hit], ranking.ranks[is_hit]
    hit_counts = np.bincount(queries, minlength=query_count)
    match measure:
        case "map":
            precisions = np.bincount(queries, _number_within_groups(queries) / ranks, query_count)
            return divide_or_zero(precisions, gold.relevant_counts)
        case "mrr":
            return np.bincount(queries, (_number_within_groups(queries) == 1) / ranks, query_count)
        case "precision":
            return hit_counts / cutoff
        case "success":
            return hit_counts > 0
        case _:  # recall and r_precision
            return divide_or_zero(hit_counts, gold.relevant_counts)


def format_judgments(judgments: pa.Table, query_count: int) -> list[str]:
    """For each query, `document:grade` for its documents with a positive relevance, in the order of their ids."""
    table = judgments.filter(pc.greater(judgments["score"], 0))
    table = table.sort_by([("query", "ascending"), ("document", "ascending")])
    texts = pc.binary_join_element_wise(table["document"], table["score"].cast(pa.string()), ":")
    return _join_by_query(table["query"].to_numpy(), texts, query_count)


def format_rankings(run: pa.Table, query_count: int, max_length: int | None) -> list[str]:
    """For each query, its documents by descending score. Ties keep the file's order."""
    queries = run["query"].to_numpy()
    order = _build_sort_keys(queries, run["score"].to_numpy()).argsort(kind="stable")
    if max_length:
        order = order[_number_within_groups(queries[order]) <= max_length]
    return _join_by_query(queries[order], run["document"].take(order), query_count)


def _join_by_query(sorted_queries: Array, texts: pa.ChunkedArray, query_count: int) -> list[str]:
    offsets = sorted_queries.searchsorted(np.arange(query_count + 1))
    return list(pc.binary_join(pa.ListArray.from_arrays(offsets, texts.combine_chunks()), " ").to_pylist())


def build_formula(key: str) -> Formula:
    parse_metric_key(key)
    return build_mean_formula(key)


def build_signature(gold: PreparedGold) -> str:
    return format_signature(relevance_level=gold.relevance_level, gain="linear", ties="trec_eval")
