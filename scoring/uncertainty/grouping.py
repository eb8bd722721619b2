"""Groups of runs with no significant difference, from one test for each run."""

import math
from collections.abc import Callable, Sequence

from numpy.typing import ArrayLike
from scipy.special import stdtr

from scoring.gold import Gold
from scoring.predictions import Predictions
from scoring.uncertainty.bootstrap import LEVEL, Bootstrap, Run, compute_min_p_value

GROUPS_EXPLANATION = (
    "Teams in a group cannot be told apart from its best team on these test items; a new group starts at the first "
    "team that is behind by more than chance explains, allowing for how many teams are compared."
)

_RESAMPLES = 200  # enough for a standard error


def groups[Key](
    gold: Gold,
    ranked: Sequence[Key],
    load: Callable[[Key], Predictions | None],
    metric: str = "",
    *,
    subset: ArrayLike | None = None,
    seed: int = 0,
) -> list[list[Key]]:
    """Partition `ranked`, which has the best run first. Runs without predictions or that score are omitted.

    Each run is loaded once, and only the current group's best run stays in memory.
    """
    bootstrap = Bootstrap(gold, metric, subset, _RESAMPLES, seed)
    # The scores determine which pairs are tested, so the Bonferroni correction counts all pairs.
    level = LEVEL / max(1, math.comb(len(ranked), 2))
    partition: list[list[Key]] = []
    leader, previous_score = None, None
    for key in ranked:
        if (predictions := load(key)) is None or (run := bootstrap.prepare_run(predictions)) is None:
            continue
        if leader is None or (run.score != previous_score and _compute_p_value(bootstrap, leader, run) < level):
            leader = run
            partition.append([])
        partition[-1].append(key)
        previous_score = run.score
    return partition


def _compute_p_value(bootstrap: Bootstrap, leader: Run, run: Run) -> float:
    """From the bootstrap's standard error: counting resamples could never reach the corrected level."""
    differences = bootstrap.resample_differences(leader, run)
    if len(differences) < 2 or not differences.any():
        return 1.0
    standard_error = float(differences.std(ddof=1))
    tail_probability = (
        stdtr(len(differences) - 1, -abs(leader.score - run.score) / standard_error) if standard_error else 0.0
    )
    return max(2 * float(tail_probability), compute_min_p_value(leader, run))
