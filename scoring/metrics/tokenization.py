"""The tokens of each generation metric, and BLEU's default tokenizer."""

import re
import string
from collections.abc import Sequence

import regex
from sacrebleu.metrics.bleu import BLEU

from scoring.errors import UserError
from scoring.messages import quote_text

# sacrebleu's SentencePiece tokenizers are left out: they download a model when they are first used.
TOKENIZERS = ("13a", "intl", "zh", "char", "none", "ja-mecab", "ko-mecab")
_LANGUAGE_TOKENIZERS = {
    **dict.fromkeys(("zh", "zho", "cmn", "yue"), "zh"),
    **dict.fromkeys(("ja", "jpn"), "ja-mecab"),
    **dict.fromkeys(("ko", "kor"), "ko-mecab"),
    **dict.fromkeys(("th", "tha", "lo", "lao", "km", "khm", "my", "mya"), "char"),
}
_KANA = r"\p{Hiragana}\p{Katakana}"
_SOUTHEAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED = rf"[\p{{Han}}{_KANA}{_SOUTHEAST_ASIAN}]"
_ROUGE_TOKEN = regex.compile(rf"(?V1)[{_UNSPACED}--\p{{P}}]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]+")
_ASCII_ROUGE_TOKEN = re.compile(r"[a-z0-9]+")
_REPEATED_WHITESPACE = re.compile(r"\s{2,}")


def select_tokenizer(references: Sequence[str], language: str = "") -> str:
    """From the language code, or else from the script of the references."""
    code = re.split("[-_]", language.lower())[0]
    if code in _LANGUAGE_TOKENIZERS:
        return _LANGUAGE_TOKENIZERS[code]
    if len(code) in (2, 3):
        return "13a"
    sample = "".join(text[:500] for text in references[:: len(references) // 500 + 1])
    letters, han, kana, hangul, southeast_asian = (
        len(regex.findall(f"[{script}]", sample))
        for script in (r"\p{L}", r"\p{Han}", _KANA, r"\p{Hangul}", _SOUTHEAST_ASIAN)
    )
    counts = {"ja-mecab" if 10 * kana > han else "zh": han + kana, "ko-mecab": hangul, "char": southeast_asian}
    best = max(counts, key=counts.__getitem__)
    return best if 4 * counts[best] > letters else "13a"  # one such character stands for several Latin letters


def create_bleu(tokenizer: str) -> BLEU:
    if tokenizer not in TOKENIZERS:
        raise UserError(f"There is no tokenizer {quote_text(tokenizer)}. Choose one of: {', '.join(TOKENIZERS)}.")
    try:
        return BLEU(tokenize=tokenizer)
    except (ImportError, RuntimeError) as error:
        raise UserError(
            f"BLEU needs the tokenizer {tokenizer!r}, which is not installed. Run "
            f"pip install 'sacrebleu[{tokenizer[:2]}]', or set the option tokenize to another, such as 'char'."
        ) from error


def split_bleu_words(texts: Sequence[str], tokenizer: str) -> list[list[str]]:
    tokenize = create_bleu(tokenizer).tokenizer
    return [tokenize(text.rstrip()).split() for text in texts]


def split_chrf_words(text: str) -> list[str]:
    """chrF++ detaches one punctuation mark from a word: the last character, or else the first."""
    words: list[str] = []
    for word in text.split():
        index = -1 if word[-1] in string.punctuation else int(word[0] in string.punctuation)
        words += filter(None, (word[:index], word[index:]))
    return words


def split_rouge_words(text: str) -> list[str]:
    """On ASCII, as rouge-score. In scripts without spaces, each character is a token."""
    return (_ASCII_ROUGE_TOKEN if text.isascii() else _ROUGE_TOKEN).findall(text.lower())


def split_wer_words(text: str) -> list[str]:
    """As jiwer: a single tab or no-break space does not separate words."""
    return text.split(" ") if (text := _REPEATED_WHITESPACE.sub(" ", text).strip()) else []
