"""Characters and tokens that predict a label."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from scoring.audit.findings import SEVERITIES, Finding, Severity
from scoring.audit.splits import ItemValue, Split, list_labels
from scoring.messages import format_count, quote_text

_SIGNIFICANCE_LEVEL = 0.001  # the probability of any finding if texts and labels are independent
_MIN_ITEM_COUNT = 5
_MIN_GAIN, _WARNING_GAIN = 0.5, 0.98  # gain = (precision - base rate) / (1 - base rate)
_HIGH_COVERAGE = 0.2  # the share of a label's items that have the feature
_MAX_WARNINGS, _MAX_NOTES = 25, 5
_BLANK = re.compile("[\u034f\u115f\u1160\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U000e0100-\U000e01ef]")

type FeatureExtractor = Callable[[str], set[str]]
type TextsByValue = dict[ItemValue, list[str]]


@dataclass(frozen=True)
class _Leak:
    kind: str
    text: str
    label: str
    item_count: int  # items with the feature
    label_item_count: int  # items with the feature and the label
    severity: Severity
    log_likelihood_ratio: float


class _FeatureCounts:
    """The number of texts with each feature, in total and by label."""

    def __init__(self, texts: TextsByValue, extract_features: FeatureExtractor) -> None:
        self.item_count = sum(map(len, texts.values()))
        self.support: Counter[str] = Counter()
        self.totals: Counter[str] = Counter()
        self.by_label: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for value, group in texts.items():
            counts = Counter(chain.from_iterable(map(extract_features, group)))
            self.totals.update(counts)
            for label in list_labels(value):
                self.by_label[label].update(counts)
                self.support[label] += len(group)


def find_label_leaks(split: Split) -> Iterator[Finding]:
    if not split.texts or len(split.support) < 2:
        return
    distinct, duplicates = _group_texts_by_value(split)
    characters = _FeatureCounts(distinct, set)
    leaks = list(_find_leaks("character", characters, _FeatureCounts(duplicates, set)))
    tokenize, character_leaks = _build_tokenizer(characters.totals), {(leak.text.lower(), leak.label) for leak in leaks}
    token_leaks = _find_leaks("token", _FeatureCounts(distinct, tokenize), _FeatureCounts(duplicates, tokenize))
    leaks += (leak for leak in token_leaks if (leak.text, leak.label) not in character_leaks)
    leaks.sort(key=lambda leak: (SEVERITIES.index(leak.severity), -leak.log_likelihood_ratio, leak.text, leak.label))
    warning_count = sum(leak.severity != "note" for leak in leaks)
    for leak in leaks[:warning_count][:_MAX_WARNINGS] + leaks[warning_count:][:_MAX_NOTES]:
        yield _build_finding(split, leak)


def is_invisible(character: str) -> bool:
    category = unicodedata.category(character)
    return character != " " and (category in ("Cc", "Cf", "Zs", "Zl", "Zp") or bool(_BLANK.match(character)))


def _group_texts_by_value(split: Split) -> tuple[TextsByValue, TextsByValue]:
    """Separates first occurrences from duplicates, which are not independent observations."""
    distinct: TextsByValue = defaultdict(list)
    duplicates: TextsByValue = defaultdict(list)
    seen: defaultdict[ItemValue, set[str]] = defaultdict(set)
    for text, key, value in zip(split.texts, split.normalized_texts, split.labels, strict=True):
        (duplicates if key in seen[value] else distinct)[value].append(text)
        seen[value].add(key)
    return distinct, duplicates


def _build_tokenizer(characters: Iterable[str]) -> FeatureExtractor:
    # \w excludes combining marks, so it would split the words of many scripts.
    marks = "".join(mark for mark in characters if unicodedata.category(mark)[0] == "M" and not is_invisible(mark))
    find_tokens = re.compile(rf"[#@]?[\w{marks}]+").findall
    return lambda text: set(find_tokens(text.lower()))


def _find_leaks(kind: str, feature_counts: _FeatureCounts, duplicate_counts: _FeatureCounts) -> Iterator[_Leak]:
    test_count = sum(item_count >= _MIN_ITEM_COUNT for item_count in feature_counts.totals.values()) * len(
        feature_counts.support
    )
    threshold = math.log(max(1, test_count) / _SIGNIFICANCE_LEVEL)
    for label, counts in feature_counts.by_label.items():
        support = feature_counts.support[label]
        base_rate = support / feature_counts.item_count
        for text, label_item_count in counts.items():
            if label_item_count < _MIN_ITEM_COUNT or base_rate == 1:
                continue
            item_count = feature_counts.totals[text]
            gain = (label_item_count / item_count - base_rate) / (1 - base_rate)
            if (
                gain >= _MIN_GAIN
                and (log_likelihood_ratio := _compute_log_likelihood_ratio(label_item_count, item_count, base_rate))
                > threshold
            ):
                severity = _get_severity(kind == "character" and is_invisible(text), gain, label_item_count / support)
                item_count, label_item_count = (
                    item_count + duplicate_counts.totals[text],
                    label_item_count + duplicate_counts.by_label[label][text],
                )
                yield _Leak(kind, text, label, item_count, label_item_count, severity, log_likelihood_ratio)


def _compute_log_likelihood_ratio(label_item_count: int, item_count: int, base_rate: float) -> float:
    """By the Chernoff bound, an independent feature reaches a ratio r with probability at most exp(-r)."""
    outcomes = ((label_item_count, base_rate), (item_count - label_item_count, 1 - base_rate))
    return sum(count * math.log(count / item_count / share) for count, share in outcomes if count)


def _get_severity(is_hidden: bool, gain: float, coverage: float) -> Severity:
    """Informative words are expected. Invisible characters, and frequent features with perfect precision, are not."""
    if is_hidden:
        return "problem" if coverage >= _HIGH_COVERAGE else "warning"
    return "warning" if gain >= _WARNING_GAIN and coverage >= _HIGH_COVERAGE else "note"


def _build_finding(split: Split, leak: _Leak) -> Finding:
    name, kind = quote_text(leak.text), leak.kind
    if kind == "character":
        code_point = f"U+{ord(leak.text):04X} {unicodedata.name(leak.text, '')}".strip()
        is_hidden = is_invisible(leak.text)
        name, kind = (code_point, "invisible character") if is_hidden else (f"{name} ({code_point})", kind)
    support, is_warning = split.support[leak.label], leak.severity != "note"
    message = (
        f"The {kind} {name} {'gives away' if is_warning else 'points to'} the label {quote_text(leak.label)}: "
        f"{leak.label_item_count:,} of the {format_count(leak.item_count, 'item')} with it have that label "
        f"({leak.label_item_count / leak.item_count:.1%}), "
        f"against {support / len(split.labels):.1%} of all items."
    )
    if is_warning:
        message += " Remove it from the texts, unless systems are meant to use it."
    details = {"kind": kind, "name": name, "text": leak.text[:280], "label": leak.label}
    statistics = {
        "items": leak.item_count,
        "with_label": leak.label_item_count,
        "coverage": leak.label_item_count / support,
    }
    return Finding("giveaway", leak.severity, split.name, message, details | statistics)
