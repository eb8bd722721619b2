"""Matches emoji sequences in text, by the grammar of Unicode Technical Standard 51."""

import unicodedata
from functools import cache

from baselines.common.optional_packages import require_optional_packages

with require_optional_packages():
    import emoji
    import regex

_MODIFIER = r"[\ufe0e\ufe0f\p{Emoji_Modifier}]"
_PICTOGRAPH = rf"\p{{Extended_Pictographic}}(?:{_MODIFIER}|[\U000e0020-\U000e007f])*"

EMOJI = regex.compile(
    r"(?=[#*0-9\xa9-\U0010ffff])"  # Fast rejection of most characters.
    r"(?:\p{Regional_Indicator}{1,2}"
    r"|[#*0-9]\ufe0f?\u20e3"
    # ©, ® and ™ are emojis only with the variation selector U+FE0F.
    rf"|(?![©®™](?!\ufe0f)){_PICTOGRAPH}(?:\u200d{_PICTOGRAPH})*\u200d?)"
)
_MODIFIER_PATTERN = regex.compile(_MODIFIER)
_ORPHANED_MODIFIER_PATTERN = regex.compile(rf"(?:{_MODIFIER}|\u20e3)\u200d?")


@cache
def normalize_emoji(symbol: str) -> str:
    """Remove skin tones and variation selectors, so that all variants of an emoji are equal."""
    return _MODIFIER_PATTERN.sub("", symbol).rstrip("\u200d")


def list_emojis(text: str) -> list[str]:
    return [] if text.isascii() else [normalize_emoji(symbol) for symbol in EMOJI.findall(text)]


def remove_emojis(text: str) -> str:
    """Remove emojis with their selectors, skin tones and joiners, and collapse all whitespace."""
    if not text.isascii():
        text = _ORPHANED_MODIFIER_PATTERN.sub("", EMOJI.sub(" ", text))
    return " ".join(text.split())


def get_emoji_name(symbol: str) -> str:
    """The English short name of an emoji, or else the Unicode names of its characters."""
    if entry := emoji.EMOJI_DATA.get(symbol):
        return str(entry["en"]).strip(":").replace("_", " ").lower()
    return " ".join(unicodedata.name(character, f"U+{ord(character):04X}") for character in symbol).lower()
