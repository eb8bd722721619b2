"""Formatting helpers for messages."""

from collections.abc import Sequence


def quote_text(text: str) -> str:
    """Quote `text`, truncated to 60 characters and with control characters escaped."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_examples(texts: Sequence[str], max_count: int = 3) -> str:
    return ", ".join(map(quote_text, texts[:max_count])) + (", ..." if len(texts) > max_count else "")


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
