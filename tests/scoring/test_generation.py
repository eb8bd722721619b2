import io
import pickle
import sys
import zipfile

import jiwer
import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF

from scoring.errors import InvalidFile, UserError
from scoring.metrics import generation
from scoring.metrics.tokenization import select_tokenizer
from scoring.readers import generation as reader
from scoring.readers.records import Items
from tests.scoring.task_type_support import (
    SAVE_VARIANTS,
    assert_scores_equal,
    create_context,
    format_json_lines,
    generate_weights,
    repeat_items,
)

WORDS = ["a", "a", "b", "b", "A", "cat.", "(b)", "1,5", "x-y", "&amp;", "!", "", "\t"]
GOLD = Items(["a", "b"], [["x", "y"], ["z"]])


def generate_texts(random, count, words=WORDS):
    return [" ".join(random.choice(words, random.integers(10))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(20))
def test_scores_equal_sacrebleu(seed):
    random, item_count = np.random.default_rng(seed), 2 + seed
    tokenizer, lowercase = ("13a", "intl", "zh", "char", "none")[seed % 5], seed % 2 == 0
    references = [generate_texts(random, random.integers(1, 2 + seed % 3), [*WORDS, "猫é"]) for _ in range(item_count)]
    predictions = generate_texts(random, item_count, [*WORDS, "猫", "😀"])
    oracles = {
        "bleu": BLEU(lowercase=lowercase, tokenize=tokenizer),
        "chrf": CHRF(lowercase=lowercase),
        "chrf_pp": CHRF(lowercase=lowercase, word_order=2),
    }

    def compute_expected(counts):
        streams = list(zip(*([*texts, None, None][:3] for texts in repeat_items(references, counts)), strict=True))
        hypotheses = repeat_items(predictions, counts)
        return {key: oracle.corpus_score(hypotheses, streams).score / 100 for key, oracle in oracles.items()}

    gold = generation.prepare_gold(references, oracles, tokenize=tokenizer, lowercase=lowercase)
    statistics = generation.compute_item_statistics(pickle.loads(pickle.dumps(gold)), predictions)
    assert_scores_equal(generation.FORMULAS, statistics, generate_weights(random, item_count), compute_expected)


@pytest.mark.parametrize("seed", range(8))
def test_scores_equal_rouge_score(seed):
    random, keys = np.random.default_rng(seed), {"rouge_1": "rouge1", "rouge_2": "rouge2", "rouge_l": "rougeL"}
    references, predictions = [generate_texts(random, 1 + seed % 3) for _ in range(20)], generate_texts(random, 20)
    scores = list(map(RougeScorer(list(keys.values())).score_multi, references, predictions, strict=True))
    assert_scores_equal(
        generation.FORMULAS,
        generation.compute_item_statistics(generation.prepare_gold(references, keys), predictions),
        generate_weights(random, 20),
        lambda counts: {key: np.average([s[name].fmeasure for s in scores], 0, counts) for key, name in keys.items()},
    )


@pytest.mark.parametrize("seed", range(8))
def test_scores_equal_jiwer(seed):
    random = np.random.default_rng(seed)
    references, predictions = generate_texts(random, 20), generate_texts(random, 20)
    predictions[:3] = references[:3]

    def compute_expected(counts):
        sides = repeat_items(references, counts), repeat_items(predictions, counts)
        exact_match = np.mean([a.strip() == b.strip() for a, b in zip(*sides, strict=True)])
        return {"wer": jiwer.wer(*sides), "cer": jiwer.cer(*sides), "exact_match": exact_match}

    gold = generation.prepare_gold([[text] for text in references], ["wer", "cer", "exact_match"])
    statistics = generation.compute_item_statistics(gold, predictions)
    assert_scores_equal(generation.FORMULAS, statistics, generate_weights(random, 20), compute_expected)


@pytest.mark.parametrize(
    ("reference", "prediction"), [("Кошка спит", "кошка ест"), ("猫睡。", "猫吃"), ("बिल्ली सोती", "बिल्ली खाती")]
)
def test_rouge_tokenizes_non_latin_text(reference, prediction):
    gold = generation.prepare_gold([[reference]], ["rouge_l"])
    assert generation.compute_item_statistics(gold, [prediction])["rouge_l"].item() == 0.5


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("The cat 猫 sleeps", "", "13a"),
        ("我的iPhone坏了", "", "zh"),
        ("猫が寝ている", "", "ja-mecab"),
        ("고양이가 잔다", "", "ko-mecab"),
        ("แมวนอน", "", "char"),
        ("OK", "zh-Hans", "zh"),
    ],
)
def test_default_tokenizer(text, language, expected):
    assert select_tokenizer([text], language) == expected


def test_missing_tokenizer_extra_is_an_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "sacrebleu.tokenizers.tokenizer_ja_mecab", None)
    with pytest.raises(UserError, match=r"sacrebleu\[ja\]"):
        generation.prepare_gold([["猫が寝ている"]])


def test_signature_and_length_bins():
    gold = generation.prepare_gold([["猫" * 9], ["猫" * 25]])
    assert generation.build_signature(gold, "bleu").startswith("nrefs:1|case:mixed|eff:no|tok:zh|smooth:exp|sacrebleu:")
    assert gold.length_bins.tolist() == [0, 2]


@pytest.mark.parametrize("encode", SAVE_VARIANTS)
@pytest.mark.parametrize("first_line", ["# title", '"Yes, he said', "[1] Note", '{"a": 1}', "text", ""])
def test_lines_are_literal(first_line, encode):
    lines = [first_line, "", "a,b\tc\u2028d", "```"]
    content = encode("\n".join(lines) + "\n")
    gold = reader.read_gold(content, create_context())
    assert gold == Items(None, [[line] for line in lines])
    assert reader.read_predictions(content, create_context(gold)) == lines


def test_zip_has_references_in_name_order():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("B.txt", "b1\nb2\n\n")
        archive.writestr("A.txt", "a1\na2")
    assert reader.read_gold(file.getvalue(), create_context()).values == [["a1", "b1"], ["a2", "b2"]]
    with pytest.raises(InvalidFile, match="'B' has 1 segment, but 'A' has 2"):
        reader.read_reference_files({"A": b"1\n2", "B": b"1"}, create_context())


@pytest.mark.parametrize(
    "text",
    [
        "id,reference\na,x\nb,z\na,y\n",
        '{"a": ["x", "y"], "b": "z"}',
        format_json_lines({"id": "a", "text": "-", "summary": ["x", "y"]}, {"id": "b", "text": "-", "summary": "z"}),
    ],
)
def test_records_have_several_references(text):
    assert reader.read_gold(text.encode(), create_context()) == GOLD


@pytest.mark.parametrize("text", ['id\ttext\nb\t2\na\t"1" x', 'b\t2\na\t"1" x', '"1" x\n2', '["\\"1\\" x", "2"]'])
def test_prediction_formats_parse_to_equal_values(text):
    gold = Items(["0", "1"], []) if text.startswith("[") else GOLD
    assert reader.read_predictions(text.encode(), create_context(gold)) == ['"1" x', "2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("one\n", "1 line, but the test data has 2"),
        ("1\n2\n3\n", "3 lines"),
        ('{"id": "a", "text": "x"}\n{"id": "b", "text": \n', "Line 2 is not valid JSON"),
        pytest.param("x\n" + "x" * 100_001, "Line 2: .* limit is 100,000", id="length"),
    ],
)
def test_invalid_predictions_are_rejected(text, message):
    with pytest.raises(InvalidFile, match=message):
        reader.read_predictions(text.encode(), create_context(GOLD))


def test_column_options_select_a_table_without_header():
    assert reader.read_gold(b"a\tx\nb\tz\na\ty\n", create_context(id_column="1", value_column="2")) == GOLD


def test_total_length_is_limited():
    with pytest.raises(InvalidFile, match="limit is 10,000,000"):
        reader.read_gold((b"x" * 100_000 + b"\n") * 101, create_context())
