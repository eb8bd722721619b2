"""Spells and measures text for print. LaTeX tables and figures share it, so a name is the same in both."""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii
from django.utils.text import Truncator
from emoji import replace_emoji

PAGE_WIDTH, COLUMN_WIDTH = 450, 218  # in points, of the text of a two-column A4 article
MAX_TEXT_LENGTH = 600  # the names of 60 emojis exceed a page

_ACCENTS = {
    **{
        mark: rf"\{command}"
        for mark, command in zip(
            "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
            "`'^~=u.\"rHvdc",
            strict=True,
        )
    },
    "\u0326": r"\textcommabelow",
    "\u0328": r"\UseTextAccent{T1}{\k}",
}
# The ranges of accented letters that the figures' font has too.
_ACCENTED_LETTER = re.compile("[À-žƠơƯưǍ-ǜǦǧǪǫǴǵǸǹȘ-țḌḍḠḡḤḥḲḳḶ-ḹḾ-ṇṘ-ṝṠ-ṣṬṭẀ-ẅẎẏẒẓẠ-ỹ]")
_MARKS_BELOW = "\u0323\u0326\u0327\u0328"
_HORN, _HOOK = "\u031b", "\u0309"
_SYMBOL_NAMES = {
    'ß': 'ss', 'ø': 'o', 'Ø': 'O', 'ł': 'l', 'Ł': 'L', 'æ': 'ae', 'Æ': 'AE', 'œ': 'oe', 'Œ': 'OE', 'ı': 'i',
    '\\': 'textbackslash', '~': 'textasciitilde', '^': 'textasciicircum', '<': 'textless', '>': 'textgreater',
    '|': 'textbar', '`': 'textasciigrave', '¿': 'textquestiondown', '¡': 'textexclamdown', '‘': 'textquoteleft',
    '’': 'textquoteright', '“': 'textquotedblleft', '”': 'textquotedblright', '–': 'textendash', '—': 'textemdash',
    '…': 'dots', '§': 'S', '°': 'textdegree', '×': 'texttimes', '±': 'textpm', '£': 'pounds', '€': 'texteuro',
    '©': 'textcopyright', '®': 'textregistered', '·': 'textperiodcentered', 'ª': 'textordfeminine',
    'º': 'textordmasculine',
}  # fmt: skip
# The default font encoding lacks these, and the table must compile under any preamble.
_T1_SYMBOL_NAMES = {
    'Đ': 'DJ', 'đ': 'dj', 'Ð': 'DH', 'ð': 'dh', 'Þ': 'TH', 'þ': 'th', 'Ŋ': 'NG', 'ŋ': 'ng', '«': 'guillemetleft',
    '»': 'guillemetright', '„': 'quotedblbase', '‚': 'quotesinglbase', '"': 'textquotedbl',
}  # fmt: skip
# Greek is set as mathematics, and Cyrillic in an AMS font, because their text fonts need a preamble.
_GREEK_NAMES = r"""A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P \Sigma T \Upsilon \Phi X \Psi \Omega
\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o \pi \rho \varsigma \sigma
\tau \upsilon \varphi \chi \psi \omega"""
_GREEK_COMMANDS = {
    letter: rf"\mathrm{{{name}}}" if letter.isupper() else name
    for letter, name in zip("ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩαβγδεζηθικλμνξοπρςστυφχψω", _GREEK_NAMES.split(), strict=True)
}
_GREEK_ACCENTS = {"\u0301": r"\acute", "\u0308": r"\ddot"}
CYRILLIC_FONT = r"\usefont{U}{wncy}{m}{n}"
CYRILLIC_DECLARATION = r"\DeclareFontFamily{U}{wncy}{}\DeclareFontShape{U}{wncy}{m}{n}{<->wncyr10}{}"
_CYRILLIC_CODES = {
    **dict(zip("ЊЉЏЭІЄЂЋњљџэієђћЮЖЙЁ", range(20), strict=True)),
    **dict(zip("ЅЯюжйё", range(22, 28), strict=True)),
    **dict(zip("ѕя", range(30, 32), strict=True)),
    **dict(zip("АБЦДЕФГХИЈКЛМНОПЧРСТУВЩШЫЗ", range(65, 91), strict=True)),
    **dict(zip("ЬЪ", range(94, 96), strict=True)),
    **dict(zip("абцдефгхијклмнопчрстувщшыз", range(97, 123), strict=True)),
    **dict(zip("ьъ", range(126, 128), strict=True)),
}
_COMMANDS = {
    **{letter: rf"{{{CYRILLIC_FONT}\symbol{{{code}}}}}" for letter, code in _CYRILLIC_CODES.items()},
    "ї": r"\"{\i}",
    "Ї": r"\"{I}",
    **{character: rf"\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # LaTeX would parse these as arguments of a preceding \\
    **{character: rf"\{name}{{}}" for character, name in _SYMBOL_NAMES.items()},
    **{character: rf"\UseTextSymbol{{T1}}{{\{name}}}" for character, name in _T1_SYMBOL_NAMES.items()},
    "−": "$-$",
}
# Upper bounds in em, for Computer Modern and Times.
_WIDTHS = {
    character: width
    for characters, width in {
        " !'(),.:;[]-fijlI‘’|": 0.37,
        "rstz": 0.46,
        "0123456789aceog": 0.52,
        "bdhknpquvxyJS": 0.58,
        "MW%@—…ÆŒ": 1.06,
        "ЖШЩЮЫМЉЊДФ": 1.25,
    }.items()
    for character in characters
}
_DEFAULT_WIDTH = 0.86


@lru_cache(maxsize=4096)
def get_latex_command(character: str) -> str | None:
    """Return None if pdflatex cannot print `character` without further packages."""
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if "Ά" <= character <= "ώ" and letter in _GREEK_COMMANDS:
        command = _GREEK_COMMANDS[letter]
        for mark in marks:
            command = f"{_GREEK_ACCENTS[mark]}{{{command}}}"
        return rf"\ensuremath{{{command}}}"
    if _ACCENTED_LETTER.match(character) and marks and letter.isascii() and set(marks) <= {*_ACCENTS, _HORN, _HOOK}:
        return _format_accents(letter, marks) + _format_vietnamese_marks(letter, marks)
    return _COMMANDS.get(character, character if character.isascii() else None)


def _format_accents(letter: str, marks: list[str]) -> str:
    upper_marks = [mark for mark in marks if mark in _ACCENTS and mark not in _MARKS_BELOW]
    command = r"\i{}" if letter == "i" and _HOOK in marks else r"\i" if letter == "i" and upper_marks else letter
    for mark in [*upper_marks, *(mark for mark in marks if mark in _MARKS_BELOW)]:
        command = f"{_ACCENTS[mark]}{{{command}}}"
    # An accent can be stacked only on a precomposed glyph, which the default font encoding lacks.
    return rf"{{\fontencoding{{T1}}\selectfont{command}}}" if len(upper_marks) > 1 else command


def _format_vietnamese_marks(letter: str, marks: list[str]) -> str:
    """The default fonts lack the hook and the horn, so an apostrophe is placed above or beside the letter."""
    height, command = 0.55 * letter.isupper(), ""  # in ex
    if _HOOK in marks:
        is_stacked = bool(set(marks) & _ACCENTS.keys())
        offset = -0.08 if is_stacked else 0 if letter in "iI" else 0.12  # in em
        command += rf"\llap{{\raisebox{{{height + 0.4 + 0.2 * is_stacked:.2f}ex}}{{'}}\kern{offset}em}}"
    if _HORN in marks:
        command += rf"\kern-.17em\raisebox{{{height - 0.2:.2f}ex}}{{'}}\kern-.06em{{}}"
    return command


def spell_for_print(text: str, max_length: int = MAX_TEXT_LENGTH) -> str:
    """Collapse whitespace, replace emojis by their names, and transliterate what LaTeX cannot print."""
    if not text.isascii():
        text = replace_emoji(text, _format_emoji_name)
    characters = unicodedata.normalize("NFC", " ".join(text.split()))
    spelled = "".join(character if get_latex_command(character) else anyascii(character) for character in characters)
    return Truncator("".join(filter(str.isprintable, spelled))).chars(max_length, "...")


def _format_emoji_name(emoji: str, names: dict[str, str]) -> str:
    return emoji if emoji in _COMMANDS else f" {names['en'].strip(':').replace('_', ' ')} "


def estimate_width(text: str, font_size: float) -> float:
    """An upper estimate in points."""
    characters = unicodedata.normalize("NFD", text)
    return font_size * sum(
        _WIDTHS.get(character, _DEFAULT_WIDTH) for character in characters if not unicodedata.combining(character)
    )


def wrap_text(text: str, width: float, font_size: float) -> list[str]:
    """Break `text` into lines of at most `width` points: at spaces, and inside a word that exceeds `width`."""
    lines, line_width = [""], 0.0
    for word in re.findall(r" ?[^ ]+", text):
        for segment in [word] if estimate_width(word.lstrip(), font_size) <= width else list(word):
            line_width += estimate_width(segment, font_size)
            if line_width > width and lines[-1]:
                lines.append(segment.lstrip())
                line_width = estimate_width(lines[-1], font_size)
            else:
                lines[-1] += segment
    return lines
