"""Validation, sorting and searching of names and text in any script."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import cache, lru_cache
from itertools import chain

import regex
from anyascii import anyascii
from django.db.models import Q
from django.utils.text import slugify

# Joiners, direction marks and the tags of flag emojis. Direction overrides are excluded: they reorder adjacent text.
FORMAT_CHARACTERS = "\u061c\u200c-\u200f\U000e0020-\U000e007f"
IGNORED_CHARACTERS = f"[{FORMAT_CHARACTERS}\u0300-\u036f\u05b0-\u05bd\u064b-\u0652]"  # also accents and vowel points
MAX_SEARCH_LENGTH = 200


def strip_format_characters(text: str) -> str:
    return re.sub(f"[{FORMAT_CHARACTERS}]", "", text)


def is_displayable(text: str) -> bool:
    """Whether `text` has a visible character, and no control character other than `FORMAT_CHARACTERS`."""
    visible_text = strip_format_characters(text).strip()
    return bool(visible_text) and visible_text.isprintable()


def fold_name(name: str) -> str:
    """Return the key under which a team name is unique. It ignores letter case and invisible characters."""
    return " ".join(unicodedata.normalize("NFKC", strip_format_characters(name)).split()).casefold()


@lru_cache(maxsize=50_000)
def fold_accents(text: str) -> str:
    """Return a key for sorting and searching, which ignores letter case, accents and invisible characters."""
    unaccented = re.sub(IGNORED_CHARACTERS, "", unicodedata.normalize("NFKD", text))
    transliterated = regex.sub(r"\p{Latin}+", lambda match: anyascii(match[0]), unaccented)  # ø and ł do not decompose
    return unicodedata.normalize("NFC", transliterated).casefold()


@cache
def get_letter_variants() -> dict[str, str]:
    """Map each result of `fold_accents` to the Latin, Greek and Cyrillic letters that produce it."""
    variants = defaultdict[str, str](str)
    for letter in filter(str.isalpha, map(chr, chain(range(0x530), range(0x1E00, 0x2000)))):
        variants[fold_accents(letter)] += letter
    return dict(variants)


def build_search_filter(search: str, *fields: str) -> Q:
    """Match rows in which one of `fields` contains `search`, ignoring letter case and accents.

    It uses a regular expression, since SQLite has no `unaccent` and PostgreSQL's needs an extension.
    """
    characters = re.sub(IGNORED_CHARACTERS, "", unicodedata.normalize("NFC", search))[:MAX_SEARCH_LENGTH]
    pattern = f"{IGNORED_CHARACTERS}*".join(map(build_character_pattern, characters))
    return Q(*((f"{field}__iregex", pattern) for field in fields), _connector=Q.OR)


def build_character_pattern(character: str) -> str:
    folded = fold_accents(character)
    letters = f"[{re.escape(character)}{get_letter_variants().get(folded, '')}]"
    return letters if len(folded) <= 1 else f"(?:{letters}|{re.escape(folded)})"


def build_unique_slug(title: str, fallback: str, existing: Collection[str]) -> str:
    return make_unique_name(slugify(title)[:44].strip("-_") or fallback, existing, "-")


def make_unique_name(name: str, existing: Collection[str], separator: str) -> str:
    names = (name, *(f"{name}{separator}{number}" for number in range(2, len(existing) + 2)))
    return next(candidate for candidate in names if candidate not in existing)
