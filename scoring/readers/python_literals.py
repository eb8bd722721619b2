"""Conversion of lists and dictionaries, as Python, NumPy and PyTorch print them, to JSON."""

import ast
import json
import re
import warnings

from scoring.errors import InvalidFile

_TOKEN = re.compile(
    r"""(?:(?:np\.\w++|tensor)\()?+(?:b?('(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")|([\w.+-]++)|(\]))\)?"""
    r"""(?=(\s++[^\s,:\]}])?)"""  # NumPy puts no commas between its elements
    r"""|(['"].*)"""  # an unclosed quote consumes the rest of its line
)
_MAX_LITERAL_LENGTH = 30_000_000  # characters


def convert_to_json(text: str) -> str:
    """Preserves line numbers. Unrecognized tokens are unchanged, so the JSON parser rejects them."""
    if len(text) > _MAX_LITERAL_LENGTH:
        return text
    with warnings.catch_warnings(action="ignore"):  # invalid escape sequences
        return _TOKEN.sub(_convert_token, text)


def _convert_token(token: re.Match[str]) -> str:
    string, word, bracket, next_element, unclosed = token.groups()
    if word == "...":
        raise InvalidFile("The list was shortened with '...' when it was printed. Write one item a line.", "cut off")
    if string:
        try:
            word = json.dumps(ast.literal_eval(string) if "\\" in string else string[1:-1])
        except SyntaxError, ValueError:
            word = string
    elif word:
        word = "null" if word == "None" else json.dumps(word) if _is_scalar_literal(word) else word
    return unclosed or (word or bracket) + ("," if next_element else "")


def _is_scalar_literal(word: str) -> bool:
    return word in ("True", "False", "nan", "inf") or word.lstrip("-.")[:1].isdigit()
