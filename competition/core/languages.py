"""Language codes: their English names, from Unicode CLDR, and their occurrences in paths."""

import re
from functools import lru_cache

from babel import Locale
from babel.core import get_global, parse_locale


@lru_cache(maxsize=4096)
def get_language_name(code: str) -> str:
    """Name an ISO 639 code or a tag such as pt-BR or zho_Hant. An unknown `code` is returned unchanged."""
    try:
        language, territory, script, variant, *_ = parse_locale(code.replace("-", "_"))
    except ValueError:
        return code
    english = Locale("en")
    name = english.languages.get(language) or english.languages.get(get_global("language_aliases").get(language))
    qualifiers = [names.get(key) for names, key in ((english.scripts, script), (english.territories, territory)) if key]
    # A lowercase suffix, as in en-de, is more often a second language than a territory.
    if not name or variant or not all(qualifiers) or (qualifiers and code.islower()):
        return code
    return f"{name} ({', '.join(map(str, qualifiers))})" if qualifiers else str(name)


def build_language_regex(code: str) -> re.Pattern[str]:
    """Match `code` where it is not part of a longer word: en matches pred_en.csv, but not entities.csv."""
    return re.compile(f"(?<![A-Za-z0-9]){re.escape(code)}(?![A-Za-z0-9])")
