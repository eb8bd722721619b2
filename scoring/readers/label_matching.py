"""Matching the spellings of a label, and inferring labels from a gold."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from difflib import get_close_matches
from functools import lru_cache

from scoring.errors import InvalidFile
from scoring.messages import format_examples, quote_text
from scoring.task import Label

NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,3})?")
_QUOTED = re.compile(r"""b?(['"])(.*)\1|[“‘](.*)[”’]""")
_SCALAR_REPR = re.compile(r"(?:np\.\w+|tensor)\(([^(),]+)(?:, [^()]*)?\)")  # np.int64(3)
# Control and default-ignorable characters, and the Arabic tatweel.
_INVISIBLE = re.compile(
    r"\x1b\[[0-9;]*m|"  # ANSI colour codes
    "(?<![\U0001f3f4\U000e0000-\U000e007f])[\U000e0000-\U000e007f]+|"  # tags that are not part of a regional flag
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u0640\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0100-\U000e01ef]"
)
_JOINERS = "\u200c\u200d"
_PUNCTUATION = r"""[\s.,;:!?…。、，；：！？،؛؟।¡¿()\[\]{}'"`*“”‘’«»\\/–—-]+"""
_STRAY_PUNCTUATION = re.compile(f"^{_PUNCTUATION}|{_PUNCTUATION}$")
_SIGNIFICANT_PUNCTUATION = re.compile(r"-?[.,]\d+|-\d+([.,]\d+)?|[A-Z]-")  # numbers, and grades such as "A-"
# Casefolded Cyrillic, Greek, Armenian and Persian letters, mapped to the letters that they resemble in either case.
_HOMOGLYPHS = str.maketrans("авекмнорстухіјѕԁԛԝһαβεζηικμνορτυχօոսیک", "abekmhopctyxijsdqwhabezhikmnoptyxonuيك")
_ID_AND_LABEL = re.compile(r"(.*\d.*?)[:=>/-]+\s*([^:=>/-]+)")
_LIST_SYNTAX = re.compile(r"""[\[({]['"]|['"][\])}]|['"],? +['"]|\x1f""")


def remove_invisible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def _clean_spelling(text: str) -> str:
    """Remove invisible characters, except inner joiners and U+FE0F, which change how words and emojis render."""
    cleaned = _INVISIBLE.sub(lambda match: match[0] if match[0] in f"{_JOINERS}\ufe0f" else "", text)
    return cleaned.strip(_JOINERS).strip()


def strip_quotes(text: str) -> str:
    """Convert `"x"`, `'x'` and `b'x'` to `x`."""
    match = _QUOTED.fullmatch(text)
    return (match[2] or match[3] or "").strip() if match else text


def split_id_and_label(text: str) -> tuple[str, ...]:
    """Split `t1:pos` into `t1` and `pos`. Empty if `text` does not have that form."""
    match = _ID_AND_LABEL.fullmatch(text) if len(text) < 100 else None
    return match.groups() if match else ()


def _unwrap_label(text: str) -> str:
    if match := _SCALAR_REPR.fullmatch(text):
        text = match[1]
    return unicodedata.normalize("NFC", strip_quotes(text).removeprefix("__label__"))


def _normalize_number(text: str) -> str:
    ascii_text = text.replace("−", "-")
    if len(ascii_text) > 28 or not NUMBER.fullmatch(ascii_text):
        return text
    return f"{Decimal(ascii_text.replace(',', '.')).normalize() + 0:f}"


# Applied cumulatively. The first form that matches a label is used, so that similar labels stay distinct.
_NORMALIZERS: tuple[Callable[[str], str], ...] = (
    str,
    _unwrap_label,
    _normalize_number,
    lambda text: text.replace("\ufe0f", "") or text,
    lambda text: "_".join(text.split()).strip("_") or text,
    lambda text: unicodedata.normalize("NFKC", text).casefold(),
)


def _list_normal_forms(text: str) -> list[str]:
    return [text := normalize(text) for normalize in _NORMALIZERS]


def _get_aliases(ids: set[str]) -> dict[str, str]:
    """Hugging Face's `LABEL_0`, `true` and `false` are unambiguous only if `ids` are 0..N-1."""
    if ids != set(map(str, range(len(ids)))):
        return {}
    return {f"label_{id_}": id_ for id_ in ids} | ({"false": "0", "true": "1"} if len(ids) == 2 else {})


class LabelMatcher:
    """Finds a label by any of its spellings."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self.labels = labels
        self.index_by_id = {label.id: index for index, label in enumerate(labels)}
        self._indices_by_form: list[dict[str, set[int]]] = [{} for _ in _NORMALIZERS]
        self._indices_by_visible_form: dict[str, set[int]] = {}
        for index, label in enumerate(labels):
            for spelling in filter(None, (label.id, label.symbol, label.name)):
                for indices, form in zip(self._indices_by_form, _list_normal_forms(spelling), strict=True):
                    indices.setdefault(form, set()).add(index)
                self._indices_by_visible_form.setdefault(
                    _list_normal_forms(remove_invisible(spelling).strip())[-1], set()
                ).add(index)
        for alias, id_ in _get_aliases(set(self.index_by_id)).items():
            self._indices_by_form[-1].setdefault(alias, {self.index_by_id[id_]})
        self._find_cached = lru_cache(maxsize=1024)(self._find_normalized_matches)

    def __reduce__(self) -> tuple[type[LabelMatcher], tuple[Sequence[Label]]]:
        """The cache cannot be pickled, so a copy is rebuilt from `labels`."""
        return LabelMatcher, (self.labels,)

    def find_matches(self, text: str) -> set[int]:
        """The indices of the labels that `text` matches."""
        if text in self.index_by_id:
            return {self.index_by_id[text]}
        return self._indices_by_form[0].get(text) or (self._find_cached(text) if len(text) < 500 else set())

    def is_ambiguous(self, text: str) -> bool:
        """Whether `text` is one label's id and another's symbol or name."""
        return text in self.index_by_id and len(self._indices_by_form[0].get(text, ())) > 1

    def format_hint(self, text: str) -> str:
        if matches := self.find_matches(text):
            ids = [self.labels[index].id for index in sorted(matches)]
            return f"It could mean {format_examples(ids)}: write the label exactly."
        suggestions = get_close_matches(text[:100].casefold(), self._indices_by_form[-1], n=1, cutoff=0.75)
        if suggestions and not NUMBER.fullmatch(text):
            return f"Did you mean {quote_text(suggestions[0])}?"
        return f"The labels are {format_examples(list(self.index_by_id), 25)}."

    def _find_normalized_matches(self, text: str) -> set[int]:
        matches_by_form = (
            indices.get(form) for indices, form in zip(self._indices_by_form, _list_normal_forms(text), strict=True)
        )
        if matches := next(filter(None, matches_by_form), None):
            return matches
        # Last, so that declared labels that differ only in invisible characters stay distinct.
        visible = remove_invisible(text).strip()
        if not visible:
            return set()
        return (
            self.find_matches(visible)
            if visible != text
            else self._indices_by_visible_form.get(_list_normal_forms(text)[-1], set())
        )


def normalize_label(text: str) -> str:
    """The form that all spellings of an undeclared label share. Codes such as `007` and `1.10` are unchanged."""
    return (
        _list_normal_forms(text)[-1]
        if _normalize_integral_float(text) != _unwrap_label(text) or not _is_number(text)
        else _unwrap_label(text)
    )


def infer_labels_from_texts(texts: Iterable[str], *, keep_order: bool = False) -> tuple[Label, ...]:
    """The distinct labels in `texts`, each in its most frequent spelling."""
    spellings: dict[str, str] = {}
    for text, _ in Counter(texts).most_common():
        if _normalize_integral_float(visible := remove_invisible(text).strip() or _clean_spelling(text)):
            spellings.setdefault(
                normalize_label(visible), _clean_spelling(_normalize_integral_float(_clean_spelling(text)))
            )
    ids = list(dict.fromkeys(spellings.values()))
    return tuple(map(Label, ids if keep_order else sorted(ids, key=_get_label_sort_key)))


def merge_labels(existing: Sequence[Label], inferred: Iterable[Label]) -> tuple[Label, ...]:
    """Append the `inferred` labels that are not spellings of `existing` ones. `1.10` is a code, distinct from `1.1`."""
    matcher = LabelMatcher(existing)
    added = [
        label
        for label in inferred
        if label.id not in matcher.index_by_id and (_is_number(label.id) or not matcher.find_matches(label.id))
    ]
    validate_inferred_labels(added, existing)
    return (*existing, *added)


def validate_inferred_labels(inferred: Sequence[Label], existing: Sequence[Label] = ()) -> None:
    """Refuse a label that is more likely an unparsed list, or another label with stray punctuation or a homoglyph."""
    by_stem = {_get_stem(label.id): label.id for label in existing}
    for label in inferred:
        if _LIST_SYNTAX.search(label.id):
            raise InvalidFile(
                f"{quote_text(label.id)} could be one label or a list of labels. For lists, use the type multilabel "
                "and separate the labels with commas. Otherwise give a label list.",
                "ambiguous file",
            )
        if (other := by_stem.setdefault(_get_stem(label.id), label.id)) != label.id:
            differing_letters = set(other.casefold()) ^ set(label.id.casefold())
            homoglyphs = sorted(letter for letter in differing_letters if ord(letter) in _HOMOGLYPHS)
            hint = f" One has the letter {unicodedata.name(homoglyphs[0])}." if homoglyphs else ""
            raise InvalidFile(
                f"{quote_text(other)} and {quote_text(label.id)} could be one label or two.{hint} "
                "Correct the spelling, or give a label list that has both.",
                "ambiguous file",
            )


def _get_stem(text: str) -> str:
    """The normalized label without outer punctuation and homoglyphs."""
    stem = text if len(text) >= 500 or _SIGNIFICANT_PUNCTUATION.fullmatch(text) else _STRAY_PUNCTUATION.sub("", text)
    stem = normalize_label(stem if any(map(str.isalnum, stem)) else text)
    return stem.translate(_HOMOGLYPHS) if len(stem) > 1 else stem


def _is_number(text: str) -> bool:
    return bool(NUMBER.fullmatch(_unwrap_label(text)))


def _normalize_integral_float(text: str) -> str:
    text = _unwrap_label(text)
    return _normalize_number(text) if re.fullmatch(r"-?\d+\.(0+|\d+e[+-]\d+)", text) else text


def _get_label_sort_key(text: str) -> tuple[float, list[str], str]:
    number = float(text.replace(",", ".")) if NUMBER.fullmatch(text) else float("inf")
    return number, [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", text.casefold())], text
