"""Intervals, significance groups, comparisons, error analysis and the organizers' report.

Only `workers` reads predictions or imports NumPy. Pages and the API serve its stored results.
"""
