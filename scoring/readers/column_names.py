"""Classification of columns by their names."""

import re

from scoring.readers.label_matching import remove_invisible

_ID = re.compile(r"(.* )?(ids?|idx|index)|(t|u|uu|gu|tweet|doc|item|pair|text)id|id .*|row|key|#|unnamed: 0")
_INDEX = re.compile(r"|idx|index|row|#|unnamed: 0")
_POSITION_WORD = re.compile(r"\b(idx|index|row|unnamed)\b|#")
_MEASURE = re.compile(r".*\w index")
_PREDICTION = re.compile(r"(.* )?(preds?|predicted|predictions?|output|answers?|y ?hat)( .*)?")
_LABEL = re.compile(r"(.* )?(labels?|gold|truth)( ?(\d+|ids?))?")
_VALUE = re.compile(r"(gold |true )?(score|label|value|target)s?|gold|(ground )?truth|y true")
_TEXT = re.compile(r"text|tweet|sentence")
_AUXILIARY = re.compile(
    r"(.* )?(conf|confidence|prob|proba|probs|probability|logits?|std|sd|variance|count|fold)( .*)?"
)
_OTHER = re.compile(
    r"class(es)?|category|target|tags?|emoji|emotions?|sentiment|stance|polarity|ranking|score|value|rating|intensity"
    r"|y|y true"
)


def _normalize_name(name: str) -> str:
    """Convert `tweet_id`, `Tweet.ID` and `tweetId` to `tweet id`."""
    return re.sub(r"[_.-]|(?<=[a-z])(?=[A-Z])", " ", remove_invisible(name[:80])).casefold()


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(_normalize_name(name))) and not is_label_name(name) and not is_prediction_name(name)


def is_index_name(name: str) -> bool:
    """Whether `name` is that of a data frame's index, which is the id only if no other column is."""
    return bool(_INDEX.fullmatch(_normalize_name(name)))


def is_item_id_name(name: str) -> bool:
    """Whether `name` is like an id, and is not one that a tool gives to row positions, such as `row_id`."""
    return is_id_name(name) and not _POSITION_WORD.search(_normalize_name(name))


def is_id_or_measure_name(name: str) -> bool:
    """Whether `name` ends in "index", as both the id `sentence_index` and the target `toxicity_index` do."""
    return bool(_MEASURE.fullmatch(_normalize_name(name)))


def is_prediction_name(name: str) -> bool:
    return bool(_PREDICTION.fullmatch(_normalize_name(name)))


def is_label_name(name: str) -> bool:
    return bool(_LABEL.fullmatch(_normalize_name(name)))


def is_value_name(name: str) -> bool:
    """True for `score` or `label`, and false for `anger_score` or `label_1`, which name one of several targets."""
    return bool(_VALUE.fullmatch(_normalize_name(name)))


def is_auxiliary_name(name: str) -> bool:
    """Whether `name` is that of the input text, or of a statistic such as a confidence."""
    return bool(_TEXT.fullmatch(_normalize_name(name)) or _AUXILIARY.fullmatch(_normalize_name(name)))


def is_column_name(name: str) -> bool:
    normalized = _normalize_name(name)
    return any(pattern.fullmatch(normalized) for pattern in (_ID, _PREDICTION, _LABEL, _TEXT, _OTHER))
