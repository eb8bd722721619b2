"""Files as spreadsheets, pandas and classifiers write them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoring import InvalidFile, Task, read_gold, score
from scoring.readers.decoding import convert_to_utf8
from tests.scoring.test_properties import fast_settings
from tests.support.binary_formats import build_npy, build_npz, build_parquet

LABELS = ["anger", "fear", "joy"]
IDS = ["t5", "t3", "t9", "t4"]
GOLD = dict(zip(IDS, ["anger", "joy", "fear", "joy"], strict=True))
LONG_IDS = [str(1290000000000000001 + 7919 * index) for index in range(4)]
ROWS = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]


def encode_table(header, *rows, separator=",", encoding="utf-8"):
    return "".join(separator.join(map(str, row)) + "\n" for row in (header, *rows) if row).encode(encoding)


def add_ids(rows):
    return [[item_id, *row] for item_id, row in zip(IDS, rows, strict=True)]


def list_label_scores(row):
    return [{"label": label, "score": value} for label, value in zip(LABELS, row, strict=True)]


def build_records(name, values):
    return [{"id": item_id, name: value} for item_id, value in zip(IDS, values, strict=True)]


SCORE_FORMS = {
    "named": lambda rows: encode_table(["id", *LABELS], *add_ids(rows)),
    "reordered": lambda rows: encode_table([*LABELS[::-1], "id"], *(row[::-1] for row in add_ids(rows))),
    "prefixed": lambda rows: encode_table(["id", *(f"prob_{label}" for label in LABELS)], *add_ids(rows)),
    "unnamed": lambda rows: encode_table([], *add_ids(rows), separator="\t"),
    "decimal commas": lambda rows: encode_table(["id", *LABELS], *add_ids(rows), separator=";").replace(b".", b","),
    "npz": lambda rows: build_npz(logits=rows, id=IDS),
    "lists": lambda rows: build_parquet(build_records("logits", rows)),
    "printed lists": lambda rows: encode_table(["id", "probs"], *add_ids([row] for row in rows), separator="\t"),
    "objects": lambda rows: build_records("scores", [dict(zip(LABELS, row, strict=True)) for row in rows]),
    "pipeline": lambda rows: build_records("prediction", map(list_label_scores, rows)),
}


@pytest.mark.parametrize("form", SCORE_FORMS)
@pytest.mark.parametrize("task_type", ["classification", "ranking"])
def test_class_scores_read_as_their_highest_label(form, task_type):
    rng = np.random.default_rng(0)
    for rows in (np.array(ROWS), rng.normal(size=(4, 3)), np.eye(3, dtype=int)[[0, 1, 1, 2]]):
        expected = score(GOLD, dict(zip(IDS, np.array(LABELS)[rows.argmax(1)], strict=True)))
        actual = score(GOLD, SCORE_FORMS[form](rows.tolist()), type=task_type)
        assert actual.confusion == expected.confusion
        assert any("highest" in note for note in actual.notes)


@pytest.mark.parametrize("form", SCORE_FORMS)
def test_tied_class_scores_are_refused(form):
    with pytest.raises(InvalidFile, match="tie for the highest"):
        score(GOLD, SCORE_FORMS[form]([*ROWS[:3], [0.4, 0.4, 0.2]]))


@pytest.mark.parametrize(
    "run",
    [
        build_npy(ROWS),
        encode_table([0, 1, 2], *ROWS),
        encode_table(["", 0, 1, 2], *([index, *row] for index, row in enumerate(ROWS))),
        encode_table(["LABEL_0", "LABEL_1", "LABEL_2"], *ROWS),
        [[{"label": f"LABEL_{index}", "score": value} for index, value in enumerate(row)] for row in ROWS],
        b"\n".join(b"\"{'label': 'LABEL_%d', 'score': 0.9}\"" % index for index in (0, 2, 1, 0)),
    ],
    ids=range(6),
)
def test_class_scores_of_numbered_labels(run):
    assert score([0, 2, 1, 0], run).scores["accuracy"] == 1


def test_log_probabilities_may_be_infinite():
    assert score([0, 1, 2], build_npy(np.where(np.eye(3), -0.1, -np.inf))).scores["accuracy"] == 1


def test_array_named_predictions_takes_precedence_over_other_arrays():
    assert score([0, 2, 1, 1], build_npz(predictions=ROWS, label_ids=[0, 2, 1, 1])).scores["accuracy"] == 0.75


@pytest.mark.parametrize("offset", [0, -3])
def test_highest_score_of_the_unscored_label_is_no_answer(offset):
    rows = np.array([[0.2, 0.1, 0.7], [0.5, 0.4, 0.1], [0.1, 0.8, 0.1], [0.1, 0.8, 0.1]]) + offset
    run = encode_table(["id", "a", "b", "tie"], *add_ids(rows.tolist()))
    gold = dict(zip(IDS, ["a", "tie", "b", "b"], strict=True))
    assert score(gold, run, options={"unscored_label": "tie"}).scores["accuracy"] == pytest.approx(2 / 3)


def test_highest_probability_of_an_unknown_class_is_refused():
    with pytest.raises(InvalidFile, match="unknown label 'joy'"):
        score(dict(zip(IDS, ["anger", "fear"] * 2, strict=True)), SCORE_FORMS["named"](ROWS))


def test_binary_one_hot_columns_are_not_read_as_a_reversed_ranking():
    run = encode_table(["id", "class_0", "class_1"], *add_ids([[1, 0], [0, 1]] * 2))
    assert score(dict(zip(IDS, "0101", strict=True)), run, type="ranking").scores["accuracy"] == 1
    with pytest.raises(InvalidFile, match="could hold a ranking or a 0 or 1 for each class"):
        score(dict(zip(IDS, "0101", strict=True)), run.replace(b"class_", b""), type="ranking")


@pytest.mark.parametrize(("name", "index"), [("id", range(100, 104)), (None, range(3, -1, -1))])
def test_parquet_range_index_holds_the_ids(name, index):
    content = pd.DataFrame({"label": list("aabc")}, pd.RangeIndex.from_range(index, name)).to_parquet()
    labels_by_id = dict(sorted(zip(map(str, index), "aabc", strict=True)))
    assert score(labels_by_id, content).scores["accuracy"] == 1
    assert score(content, dict(reversed(labels_by_id.items()))).scores["accuracy"] == 1


def test_class_scores_give_a_full_ranking():
    assert score(GOLD, SCORE_FORMS["named"](ROWS), type="ranking").scores["coverage_error"] == 1.25


def test_one_hot_gold_reads_as_its_labels():
    gold = SCORE_FORMS["named"](np.eye(3, dtype=int)[[0, 2, 1, 2]].tolist())
    assert score(gold, GOLD).scores["accuracy"] == 1


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [
        (SCORE_FORMS["unnamed"](ROWS), {"labels": LABELS[::-1]}, "label list .* or the sorted labels"),
        (encode_table(["id", "anger", "joy"], *add_ids(row[:2] for row in ROWS)), {}, "no column for 'fear'"),
        (SCORE_FORMS["named"]([*ROWS[:3], [0.1, "nan", 0.2]]), {}, "Line 5: 'nan' is not a number"),
        (SCORE_FORMS["pipeline"](ROWS), {"type": "multilabel"}, "unknown label"),
    ],
    ids=range(4),
)
def test_ambiguous_class_scores_are_refused(run, options, message):
    with pytest.raises(InvalidFile, match=message):
        score(GOLD, run, **options)


@pytest.mark.parametrize("task_type", ["classification", "ranking", "multilabel"])
def test_label_with_score_reads_as_its_label(task_type):
    records = build_records("label", ({"label": label, "score": 0.9} for label in GOLD.values()))
    content = "\n".join(map(json.dumps, records)).encode()
    assert score(content, GOLD, type=task_type).scores["macro_f1"] == 1
    assert score(GOLD, content, type=task_type).scores["macro_f1"] == 1


@pytest.mark.parametrize("has_plain_labels", [False, True])
def test_plain_gold_labels_take_precedence_over_a_label_with_score(has_plain_labels):
    labels = [*GOLD.values()]
    records = build_records(
        "model", ({"label": label, "score": 0.9} for label in labels[:: -1 if has_plain_labels else 1])
    )
    if has_plain_labels:
        records = [record | {"emotion": label} for record, label in zip(records, labels, strict=True)]
    assert score(records, GOLD).scores["accuracy"] == 1


@pytest.mark.parametrize("task_type", ["classification", "regression", "probability", "qa", "retrieval"])
@pytest.mark.parametrize(
    "round_id",
    [
        lambda text: f"{int(text):.2E}",
        lambda text: f"{int(text):.5E}".replace(".", ","),
        lambda text: text[:15] + "0000",
        lambda text: repr(float(text)),
        lambda text: f"{float(text):.1f}",
    ],
    ids=range(5),
)
def test_rounded_ids_name_the_cause(task_type, round_id):
    name = {"qa": "answer", "retrieval": "documents"}.get(task_type, "label")
    gold, run = (
        encode_table(["id", name], *zip(ids, "0101", strict=True), separator=";")
        for ids in (LONG_IDS, map(round_id, LONG_IDS))
    )
    with pytest.raises(InvalidFile, match=r"were rounded.*dtype=str"):
        score(gold, run, type=task_type)


@pytest.mark.parametrize("ids", [["1.29E+18"] * 2, ["1.2900001e+18", "1.2900002e+18"], ["1290000000000000000"] * 2])
def test_gold_with_rounded_ids_is_refused(ids):
    with pytest.raises(InvalidFile, match="were rounded"):
        score(encode_table(["id", "label"], *zip(ids, "ab", strict=True)), b"")


def test_lost_leading_zeros_name_the_cause():
    with pytest.raises(InvalidFile, match="'7' seems to be '007' without its leading zeros"):
        score({"007": "a", "012": "b"}, {"7": "a", "12": "b"})


@fast_settings
@given(st.lists(st.sampled_from(["niño", "alegría", "é", "Ärger", "ação", "d’été", "œuf", "5€"]), min_size=1))
def test_windows_1252_text_equals_utf_8(words):
    gold, run = (("\n".join(words) + "\n").encode(encoding) for encoding in ("utf-8", "cp1252"))
    result = score(gold, run, type="generation", metrics="exact_match")
    assert (result.scores["exact_match"], "Windows-1252" in result.notes[0]) == (1, True)


@fast_settings
@given(st.text(), st.sampled_from(["utf-8", "utf-16", "utf-32"]))
def test_unicode_text_is_never_read_as_windows_1252(text, encoding):
    text = f"a{text}😂❤️"
    assert convert_to_utf8(text.encode(encoding), []) == text.encode()


@pytest.mark.parametrize("run", ["гнев\nстрах\n".encode("cp1251"), "año\nniño".encode() + b"\xc3\n"])
def test_text_that_windows_1252_would_garble_is_refused(run):
    with pytest.raises(InvalidFile, match="is not UTF-8"):
        score(b"a\nb\n", run, type="generation")


@pytest.mark.parametrize("task_type", ["classification", "multilabel", "regression", "probability", "qa", "generation"])
@fast_settings
@given(st.integers(0, 5), st.integers(1, 4))
def test_spaces_in_one_row_read_as_a_tab(task_type, index, space_count):
    name = {"qa": "answer", "generation": "reference"}.get(task_type, "label")
    values = "abbaab" if task_type == "multilabel" else "011001"
    clean = encode_table(["id", name], *((f"t{7 * row}", value) for row, value in enumerate(values)), separator="\t")
    spaced = clean.replace(b"t%d\t" % (7 * index), b"t%d" % (7 * index) + b" " * space_count)
    expected = score(clean, clean, type=task_type).scores
    assert score(spaced, clean, type=task_type).scores == score(clean, spaced, type=task_type).scores == expected


@pytest.mark.parametrize("gold", [b"id label\nt1\ta\nt2\tb\nt5\tc\n", b"t1\ta\nt2 b\nt5\tc\n"])
def test_spaces_in_the_header_or_before_a_rare_label_read_as_a_tab(gold):
    assert score(gold, {"t1": "a", "t2": "b", "t5": "c"}).scores["accuracy"] == 1


@pytest.mark.parametrize(
    ("task_type", "gold", "expected"),
    [
        ("multilabel", b"t 1\ta,b\nt 2\nt 3\ta\n", {"t 1": "a, b", "t 2": "", "t 3": "a"}),
        (
            "multilabel",
            b"id\ttext\tlabels\n1\ta day\tjoy,fear\n2\tno joy\n3\tx\tjoy\n",
            {"1": "fear, joy", "2": "", "3": "joy"},
        ),
        (
            "multilabel",
            b"t1\tso sad\tmad\nt2\tso sad\nt3\tmad\tsad\n",
            {"t1": "mad, so sad", "t2": "so sad", "t3": "mad, sad"},
        ),
        ("regression", b"Subtask 1\nt1\t1.5\nt2\t0.2\n", {"t1": "1.5", "t2": "0.2"}),
        ("classification", b"Task1 1\nid\tlabel\nitem1\t1\nitem2\t0\n", {"item1": "1", "item2": "0"}),
    ],
    ids=range(5),
)
def test_titles_and_items_with_fewer_labels_are_not_split(task_type, gold, expected):
    assert dict(read_gold(gold, Task(task_type), allow_ambiguous=True).format_preview()) == expected


@pytest.mark.parametrize(
    ("task_type", "gold", "run"),
    [
        ("classification", b"t100 a\nt2\tb\nt3\ta\n", {"t100": "a", "t2": "b", "t3": "a"}),
        ("classification", b"happy a\nsad\tb\nangry\ta\n", {"happy": "a", "sad": "b", "angry": "a"}),
        ("multilabel", b"id\tx\ty\nt1\t1\t1\nt2\t0 1\nt3\t1\t0\n", {"t1": "x,y", "t2": "y", "t3": "x"}),
        (
            "multilabel",
            b"id\ttext\tlabels\nt1\ta day\tx,y\nt2\tno   x\nt3\tso\tx\n",
            {"t1": "x,y", "t2": "x", "t3": "x"},
        ),
    ],
    ids=range(4),
)
def test_spaces_in_a_first_row_or_a_multilabel_row_read_as_a_tab(task_type, gold, run):
    assert score(gold, run, type=task_type).scores["macro_f1"] == 1


def test_row_without_its_label_is_not_split_inside_its_text():
    with pytest.raises(InvalidFile, match="Line 3 has 2 columns"):
        score(b"id\ttext\tlabel\nt1\ta b\tx\nt2\tgood day\nt3\tc d\ty\n", b"")


@pytest.mark.parametrize("prefix", ["", "{}\t"])
def test_test_text_is_recognized(prefix):
    texts = ["What a day it was", "I do not know, really", "This is the third one", "And so on and on"]
    run = "".join(f"{prefix.format(item_id)}{text}\n" for item_id, text in zip(IDS, texts, strict=True))
    with pytest.raises(InvalidFile, match="seems to hold texts"):
        score(GOLD, run.encode())
