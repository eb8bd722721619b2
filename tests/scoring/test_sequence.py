import pickle

import numpy as np
import pytest
from seqeval import metrics as seqeval
from seqeval.scheme import BILOU, IOB2, IOBES

from scoring.errors import InvalidFile, UserError
from scoring.metrics import sequence
from scoring.readers import sequence as reader
from tests.scoring.task_type_support import (
    SAVE_VARIANTS,
    assert_scores_equal,
    create_context,
    format_json_lines,
    generate_weights,
    repeat_items,
)

TAGS = [["B-PER", "I-PER", "O"], ["O", "B-LOC"]]
CONLL = "Ada\tB-PER\nKing\tI-PER\n.\tO\n\n#\tO\nRome\tB-LOC\n"
FORMS = [
    CONLL,
    "-DOCSTART- -X- O\n\nAda NNP B-PER\nKing NNP I-PER\n. . O\n\n# # O\nRome NNP B-LOC\n",
    "# id 1\tdomain=en\nAda _ _ B-PER\nKing _ _ I-PER\n. _ _ O\n\n\n# id 2\n# _ _ O\nRome _ _ B-LOC\n",
    "token\ttag\n" + CONLL,
    CONLL.replace("Ada", "[1]"),
    "B-PER\nI-PER\nO\n\nO\nB-LOC\n",
    "B-PER I-PER O\nO B-LOC\n",
    "id,tags\n1,B-PER I-PER O\n2,O B-LOC\n",
    "1\tB-PER I-PER O\n2\tO B-LOC\n",
    "sentence_id,token,tag\n1,a,B-PER\n1,b,I-PER\n1,c,O\n2,d,O\n2,e,B-LOC\n",
    f"{TAGS}\n",
    format_json_lines(*TAGS),
    format_json_lines({"id": 1, "tokens": [], "ner_tags": TAGS[0]}, {"id": 2, "tokens": [], "ner_tags": TAGS[1]}),
]


def read_predictions(content):
    gold, schema = reader.read_gold(CONLL.encode(), create_context())
    return reader.read_predictions(content, schema, create_context(gold))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("prefixes", "scheme"), [("BI", None), ("BIES", None), ("BBI", IOB2), ("BIESSS", IOBES), ("BILUUU", BILOU)]
)
def test_scores_equal_seqeval(seed, prefixes, scheme):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 9, 30)
    gold, predictions = (
        [random.choice(["O", *(f"{p}-{name}" for p in prefixes for name in names)], n).tolist() for n in lengths]
        for names in (["a", "b-c"], ["a", "b-c", "d"])
    )
    gold = [[*tags[:-1], f"{prefixes[-1]}-a"] for tags in gold] if scheme in (IOBES, BILOU) else gold
    options = {"mode": "strict", "scheme": scheme} if scheme else {}

    def compute_expected(counts):
        sides = repeat_items(gold, counts), repeat_items(predictions, counts)
        return {
            "entity_f1": seqeval.f1_score(*sides, **options),
            "entity_precision": seqeval.precision_score(*sides, **options),
            "entity_recall": seqeval.recall_score(*sides, **options),
            "entity_macro_f1": seqeval.f1_score(*sides, average="macro", **options),
            "token_accuracy": seqeval.accuracy_score(*sides),
        }

    prepared = pickle.loads(pickle.dumps(sequence.prepare_gold(gold, strict=bool(scheme))))
    statistics = sequence.compute_item_statistics(prepared, predictions)
    assert_scores_equal(sequence.FORMULAS, statistics, generate_weights(random, 30), compute_expected)


def test_errors_are_counted_by_category():
    gold = sequence.prepare_gold([["B-a", "I-a", "O"]] * 5)
    predictions = [tags.split() for tags in ("B-a I-a O", "B-b I-b O", "B-a O O", "O B-b I-b", "O O B-a")]
    statistics = sequence.compute_item_statistics(gold, predictions)
    names = "true_positives", "type_errors", "boundary_errors", "boundary_and_type_errors", "missed", "spurious"
    assert [statistics[name].nonzero()[0].tolist() for name in names] == [[0], [1], [2], [3], [4], [4]]
    assert sequence.list_labels(gold, predictions) == ["a", "b"]
    assert sequence.build_signature(gold).startswith("scheme:bio|strict:no|tallyboard:")


def test_strict_rejects_iob1_gold():
    with pytest.raises(UserError, match="strict"):
        sequence.prepare_gold([["I-a", "O", "I-a"]], strict=True)


@pytest.mark.parametrize("encode", SAVE_VARIANTS)
@pytest.mark.parametrize("text", FORMS)
def test_forms_read_the_same(text, encode):
    assert reader.read_gold(encode(text), create_context())[0].values == TAGS
    assert read_predictions(encode(text)) == TAGS


def test_gold_sentence_breaks_apply():
    assert read_predictions(CONLL.replace("\n\n", "\n").encode()) == TAGS


def test_conllu_has_plain_tags_in_value_column():
    rows = [("1-2", "_"), ("1", "ADP"), ("2", "DET"), ("3", "DET")]
    text = "# text = del\n" + "".join(f"{number}\tx\tx\t{tag}" + "\t_" * 6 + "\n" for number, tag in rows)
    gold, schema = reader.read_gold(text.encode(), create_context(value_column="4"))
    assert (gold.values, schema.has_prefixes) == ([["ADP", "DET", "DET"]], False)
    assert len(sequence.prepare_gold(gold.values, has_prefixes=False).entities.items) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONLL.replace("#\tO\n", ""), "Line 5: the sentence has 1 tag for 2 tokens"),
        (CONLL + "\nx\tO\n", "6 tags in 3 sentences"),
        (CONLL.replace("I-PER", "PER"), "Line 2: 'PER' is not a valid tag"),
        (CONLL.replace("\tI-PER", ""), "Line 2 has 1 column"),
        ('["O", "O", "O"]\n["O", null]', "Line 2: expected a list of tags"),
        ("\n", "empty"),
        pytest.param("O\n" * (reader.MAX_LINE_COUNT + 1), "10,000,000 lines", id="lines"),
        pytest.param("".join(f"x B-{index}\n" for index in range(2001)), "2,000 different tags", id="tags"),
    ],
)
def test_invalid_predictions_are_rejected(text, message):
    with pytest.raises(InvalidFile, match=message):
        read_predictions(text.encode())
