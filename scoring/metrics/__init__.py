"""The two forms of built-in metric: a formula on totals of item statistics, and a formula on weighted items.

A formula accepts leading batch axes, and returns NaN where the metric is undefined.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from scoring.task import Metric

type Array = Any  # a NumPy array, or in item statistics also a SciPy sparse array
type ItemStatistics = Mapping[str, Array]  # name -> (item_count, width)
type Totals = Mapping[str, Array]  # name -> (..., width), summed over items


@dataclass(frozen=True, kw_only=True)
class AdditiveMetric(Metric):
    """A metric such as F1 or BLEU, which depends only on the totals."""

    formula: Callable[[Totals], Array] = field(compare=False, repr=False)
    required_statistics: tuple[str, ...] = ()  # a run that lacks one of these has no such score
    has_call_overhead: bool = False  # each call of `formula` starts a process, so all resamples form one batch


@dataclass(frozen=True, kw_only=True)
class ItemMetric(Metric):
    """A metric such as Spearman or ROC AUC. Its `formula` takes item statistics and (..., item_count) weights."""

    formula: Callable[[ItemStatistics, Array], Array] = field(compare=False, repr=False)
    required_statistics: tuple[str, ...] = ()


type BuiltInMetric = AdditiveMetric | ItemMetric


def has_required_statistics(metric: BuiltInMetric, statistics: ItemStatistics | Totals) -> bool:
    return all(name in statistics for name in metric.required_statistics)
