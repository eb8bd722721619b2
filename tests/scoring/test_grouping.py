"""Voting, and detection of copied runs."""

from collections import Counter

import numpy as np
import pytest

from leaderboard.reports.workers.similar_runs import SimilarRunFinder
from tests.support.generated_runs import GENERATED_TYPES, generate_gold, generate_run


def find_copies(gold, runs):
    loaded_runs = []
    copies = SimilarRunFinder(gold, lambda run: loaded_runs.append(run) or runs[run])
    for run, values in enumerate(runs):
        copies.add_run(run, values)
    return [(*copy["runs"], copy["identical"]) for copy in copies.matches], len(loaded_runs)


@pytest.mark.parametrize("task_type", GENERATED_TYPES)
def test_copies_are_found_without_pairwise_comparison(task_type):
    gold = generate_gold(task_type, 2000)
    runs = [generate_run(gold, 0.5, seed).values for seed in range(100)]
    modified_copy = runs[7].copy()
    modified_copy[::50] = runs[8][::50]
    assert find_copies(gold, [*runs, runs[3], modified_copy]) == ([(3, 100, True), (7, 101, False)], 1)


def test_accurate_independent_runs_are_not_copies():
    gold = generate_gold("multilabel", 10_000)
    assert find_copies(gold, [generate_run(gold, 0.997, seed).values for seed in range(20)])[0] == []


def test_rounded_copy_is_found():
    gold = generate_gold("regression", 2000)
    run = gold.values + np.random.default_rng(1).normal(size=gold.items)
    assert find_copies(gold, [run, run.round(3)])[0] == [(0, 1, False)]


def test_vote_selects_most_frequent_label():
    gold = generate_gold("classification", 500)
    runs = [generate_run(gold, 0.2, seed).values for seed in range(5)]
    counts = [Counter(label for label in labels if label >= 0) for labels in zip(*runs, strict=True)]
    assert gold.task_type.compute_vote(runs).tolist() == [
        count.most_common(1)[0][0] if count else -1 for count in counts
    ]


def test_votes_on_rankings_label_sets_and_numbers():
    rankings = [np.array([order]) for order in ([0, 1, 2], [1, 2, 0], [2, 1, 0], [-1, -1, -1])]
    ranking = generate_gold("ranking", 1).task_type
    assert ranking.compute_vote(rankings, ranking.get_metric("coverage_error")).tolist() == [[1, 2, 0]]
    sets = [np.array([flags], bool) for flags in ([1, 1, 0], [1, 0, 0], [0, 0, 1])]
    assert generate_gold("multilabel", 20).task_type.compute_vote(sets).tolist() == [[True, False, False]]
    assert generate_gold("regression", 2).task_type.compute_vote(
        [np.array([0.0, 1.0]), np.array([1.0, 3.0])]
    ).tolist() == [
        0.5,
        2,
    ]
