"""Fault injection tests, with real processes and servers."""
