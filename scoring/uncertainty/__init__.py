"""Bootstrap intervals, paired tests, and groups of runs with no significant difference."""

from scoring.uncertainty.bootstrap import Comparison, compare, interval, interval_from_confusion
from scoring.uncertainty.grouping import GROUPS_EXPLANATION, groups

__all__ = ["GROUPS_EXPLANATION", "Comparison", "compare", "groups", "interval", "interval_from_confusion"]
