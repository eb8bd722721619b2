"""Files that have two plausible readings get the right score, or are rejected with the cause."""

import json
import pickle

import pytest
from sklearn.metrics import f1_score

from scoring import InvalidFile, Label, Task, detect_task, evaluate, read_gold, read_predictions, score
from scoring.readers.json_records import MAX_DEPTH
from scoring.readers.label_matching import merge_labels

GOLD = b"id,label\nt1,pos\nt2,neg\nt3,pos\n"
FLAG_GOLD = b"id,joy,anger\nt1,1,0\nt2,0,1\nt3,1,0\nt4,1,1\n"
VECTORS = {"t1": [1, 0], "t2": [0, 1], "t3": [1, 0], "t4": [1, 1]}


def get_label_ids(content, task_type="classification"):
    return [label.id for label in read_gold(content.encode(), Task(task_type)).task.labels]


def test_several_label_columns_are_rejected_until_one_is_selected():
    gold = b"id,topic,sentiment\nt1,sport,pos\nt2,news,neg\nt3,sport,neg\n"
    with pytest.raises(InvalidFile, match="'topic' and 'sentiment'"):
        read_gold(gold, Task())
    assert read_gold(gold, Task(value_column="topic")).format_preview(1) == [("t1", "sport")]
    assert read_gold(gold, Task(value_column="-1")).format_preview(1) == [("t1", "pos")]


@pytest.mark.parametrize("task_type", ["classification", "ranking", "multilabel"])
@pytest.mark.parametrize(
    "run",
    [
        b"id,prediction\nt1,\nt2,\nt3,\n",
        b"id,label,prediction\nt1,pos,\nt2,pos,\nt3,pos,\n",
        json.dumps([{"id": f"t{index}", "prediction": None} for index in (1, 2, 3)]).encode(),
    ],
)
def test_empty_prediction_column_is_rejected_by_name(task_type, run):
    with pytest.raises(InvalidFile, match="column 'prediction' is empty or null"):
        score(GOLD, run, type=task_type)


def test_empty_label_lists_are_predictions():
    assert score(GOLD, {"t1": [], "t2": [], "t3": []}, type="multilabel").scores["macro_f1"] == 0


def test_vectors_follow_the_gold_column_order():
    assert score(FLAG_GOLD, VECTORS, type="multilabel").scores["macro_f1"] == 1
    with pytest.raises(InvalidFile, match=r"gold's columns \('joy', 'anger'\) or the label list \('anger', 'joy'\)"):
        score(FLAG_GOLD, VECTORS, type="multilabel", labels=["anger", "joy"])


@pytest.mark.parametrize(
    ("first_id", "run"),
    [
        (0, b",label\n0,pos\n1,neg\n2,neu\n"),
        (0, b"0,pos\n1,neg\n2,neu\n"),
        (0, b'{"0": "pos", "1": "neg", "2": "neu"}'),
        (0, b",0\n0,pos\n1,neg\n2,neu\n"),
        (0, b"Unnamed: 0,label\n0,pos\n1,neg\n2,neu\n"),
        (0, b'{"label": {"0": "pos", "1": "neg", "2": "neu"}}'),
        (0, b"1,neg\n2,neu\n0,pos\n"),  # sorted by label
        (0, b'{"1": "neg", "2": "neu", "0": "pos"}'),
        (0, b",Unnamed: 0.1,label\n0,0,pos\n1,1,neg\n2,2,neu\n"),
        *(
            (1, f"{name},label\n1,pos\n2,neg\n3,neu\n".encode())
            for name in ("X", "...1", "V1", "rowname", "rn", "Row.names", "row_id", "level_0", "_c0", "Column1")
        ),
        (1, b'"","x"\n"1","pos"\n"2","neg"\n"3","neu"\n'),
        (1, b'"label"\n"1" "pos"\n"2" "neg"\n"3" "neu"\n'),
    ],
)
def test_data_frame_index_is_rejected_against_shuffled_ids(first_id, run):
    gold = {first_id + 2: "pos", first_id: "neg", first_id + 1: "neu"}
    with pytest.raises(InvalidFile, match="ids, or a data frame's index"):
        score(gold, run)


@pytest.mark.parametrize(
    "run",
    [b",id,label\n0,2,pos\n1,0,neg\n2,1,neu\n", b"id,label\n0,neg\n1,neu\n2,pos\n", b"2,pos\n0,neg\n1,neu\n"],
)
def test_ids_with_header_or_in_gold_order_are_matched(run):
    assert score({2: "pos", 0: "neg", 1: "neu"}, run).scores["accuracy"] == 1


@pytest.mark.parametrize(
    "mark", [*"\u200b\u200c\u200d\u200e\u200f\u202b\u2060\u2066\u061c\xad\u0640\U000e0001", "\x1b[0m"]
)
def test_invisible_character_creates_no_label(mark):
    marked, plain = f"pos\n{mark}neg\npos{mark}\nneg\n", "pos\nneg\npos\nneg\n"
    assert get_label_ids(marked) == ["neg", "pos"]
    assert score(plain.encode(), marked.encode()).scores["macro_f1"] == 1


def test_index_column_is_rejected_even_if_the_gold_has_that_name():
    gold = b"index,label\n2,pos\n0,neg\n1,neu\n"
    with pytest.raises(InvalidFile, match="ids, or a data frame's index"):
        score(gold, b"index,label\n0,pos\n1,neg\n2,neu\n")
    assert score(gold, b"id,label\n0,neg\n1,neu\n2,pos\n").scores["accuracy"] == 1


def test_regional_flags_stay_distinct():
    flags = [
        "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"
        for region in ("gbeng", "gbsct")
    ]
    assert get_label_ids("\n".join(flags * 2)) == flags


def test_numpy_array_is_a_list_of_labels():
    gold = "id,label\nt1,['joy' 'love']\nt2,['very sad' 'joy']\nt3,['love']\n"
    assert get_label_ids(gold, "multilabel") == ["joy", "love", "very sad"]
    with pytest.raises(InvalidFile, match="one label or a list"):
        get_label_ids(gold)


@pytest.mark.parametrize("labels", [["-1", "1"], [".5", "5"], ["A", "A+", "A-"], ["C", "C#"], ["да", "нет", "no"]])
def test_significant_punctuation_and_scripts_keep_labels_distinct(labels):
    assert set(get_label_ids("\n".join(labels * 2))) == set(labels)


@pytest.mark.parametrize("spelling", ["p\u043es", "P\u041eS", "p\u03bfs", "\u0440\u043e\u0455"])
def test_label_with_homoglyph_is_rejected(spelling):
    with pytest.raises(InvalidFile, match=r"one label or two\. One has the letter (CYRILLIC|GREEK)"):
        get_label_ids(f"pos\nneg\n{spelling}\nneg\npos\n")


@pytest.mark.parametrize("separator", "，、،+/ ")
def test_list_with_unknown_separator_is_rejected(separator):
    with pytest.raises(InvalidFile, match="one label or several"):
        get_label_ids(f"id\tlabel\nt1\tjoy{separator}love\nt2\tjoy\nt3\tlove\n", "multilabel")


@pytest.mark.parametrize(
    "titles",
    ["Emotions\n", "Gold labels\n\n", "Emotions,,\n,,\n", "Task 1\nTest set\n", "Task 1, test set\n", "2027\n"],
)
@pytest.mark.parametrize("labels", [(), (Label("joy"), Label("anger"))])
def test_titles_above_flag_header_are_skipped(titles, labels):
    gold = read_gold(titles.encode() + FLAG_GOLD, Task("multilabel", labels))
    assert [label.id for label in gold.task.labels] == ["joy", "anger"]
    assert dict(zip(gold.ids, gold.values.tolist(), strict=True)) == VECTORS


@pytest.mark.parametrize("task_type", ["classification", "multilabel"])
@pytest.mark.parametrize(("template", "repeat_count"), [("t{}:{}", 2), ("t{}:{}", 10), ("t{}.{}", 3)])
def test_repeated_lines_of_id_and_label_are_rejected(task_type, template, repeat_count):
    rows = [template.format(index, ("pos", "neg")[index % 2]) for index in range(40)] * repeat_count
    with pytest.raises(InvalidFile, match="a label, or an id and a label"):
        get_label_ids("\n".join(rows), task_type)


@pytest.mark.parametrize("labels", [(), (Label("joy"), Label("love"))])
def test_first_label_joined_to_id_is_rejected(labels):
    with pytest.raises(InvalidFile, match="'t1:joy' could be an id, or an id and a label"):
        read_gold(b"t1:joy,love\nt2:love,joy\nt3:joy,love\n", Task("multilabel", labels))


def test_decimal_comma_in_last_column_is_rejected_unless_already_accepted():
    content, task = b"t1,0,25\nt2,0,5\nt3,1,75\n", Task("regression", value_column="-1")
    with pytest.raises(InvalidFile, match="two numbers, or one with a decimal comma"):
        read_gold(content, task)
    accepted_gold = read_gold(content, task, allow_ambiguous=True)
    assert accepted_gold.values.tolist() == [25, 5, 75]
    assert accepted_gold.fingerprint == read_gold(content, Task("regression", value_column="3")).fingerprint


def test_nested_json_flags_are_oriented_by_the_label_list():
    flags = {"joy": {"t1": 1, "t2": 0, "t3": 1, "t4": 1}, "anger": {"t1": 0, "t2": 1, "t3": 0, "t4": 1}}
    content = json.dumps(flags).encode()
    assert score(content, FLAG_GOLD, type="multilabel", labels=["joy", "anger"]).scores["macro_f1"] == 1
    assert score(FLAG_GOLD, content, type="multilabel").scores["macro_f1"] == 1
    with pytest.raises(InvalidFile, match="could be ids or column names"):
        read_gold(content, Task("multilabel"))


@pytest.mark.parametrize(
    "spelling",
    [
        "positive.",
        "Positive!",
        "positive。",
        "*positive*",
        "(positive)",
        "positive'",
        ".positive",
        "positive-",
        "positive\\",
    ],
)
def test_label_with_stray_punctuation_is_rejected(spelling):
    with pytest.raises(InvalidFile, match="one label or two"):
        get_label_ids(f"positive\nnegative\n{spelling}\nnegative\npositive\n")


@pytest.mark.parametrize("labels", [["pos", "pos\u200f"], ["pos", "pos."], [f"t{index}:pos" for index in range(40)]])
def test_declared_labels_stay_distinct(labels):
    gold = read_gold("\n".join(labels).encode(), Task(labels=tuple(map(Label, labels))))
    assert gold.values.tolist() == list(range(len(labels)))


def test_merging_labels_drops_spellings_and_keeps_codes():
    merged = merge_labels([Label("pos"), Label("1.1")], map(Label, ["POS", "1.1", "1.10", "neg"]))
    assert [label.id for label in merged] == ["pos", "1.1", "1.10", "neg"]


def test_unquoted_decimal_comma_is_rejected():
    commas, points = b"t1,0,25\nt2,0,5\nt3,1,75\n", b"t1,en,0.25\nt2,en,0.5\nt3,en,1.75\n"
    for gold, run in ((points, commas), (commas, points)):
        with pytest.raises(InvalidFile, match="two numbers, or one with a decimal comma"):
            score(gold, run, type="regression")


@pytest.mark.parametrize("task_type", ["classification", "ranking", "multilabel"])
@pytest.mark.parametrize("misread_count", [400, 100])
def test_nearly_distinct_labels_are_rejected(task_type, misread_count):
    rows = [f"t{index}:" * (index < misread_count) + ("pos", "neg")[index % 2] for index in range(400)]
    with pytest.raises(InvalidFile, match="nearly all distinct"):
        get_label_ids("\n".join(rows), task_type)


def test_long_tail_of_labels_is_accepted():
    rows = [f"class{rank}" for rank in range(1, 101) for _ in range(100 // rank)]
    assert len(get_label_ids("\n".join(rows))) == 100


def test_distinct_integers_are_proposed_as_regression():
    assert detect_task("\n".join(map(str, range(5, 155, 3))).encode()).type == "regression"


def test_micro_f1_counts_labels_that_the_gold_lacks():
    gold, run = list("aabb"), list("acbb")
    assert score(gold, run, labels=list("abc")).scores["micro_f1"] == f1_score(gold, run, average="micro") == 0.75
    assert score(gold, run, labels=list("abc"), average_over="a,b").scores["micro_f1"] == pytest.approx(6 / 7)
    scores = score([["a"], ["b"]], [["a", "c"], ["b"]], type="multilabel", labels=list("abc")).scores
    assert (scores["micro_f1"], scores["macro_f1"]) == (0.8, 1)


@pytest.mark.parametrize(("template", "outer_depth"), [("[@]", 2), ("@\n@\n", 1)])
def test_json_nesting_has_a_fixed_limit(template, outer_depth):
    def build_json(depth):
        nested = "[" * (depth - outer_depth) + "]" * (depth - outer_depth)
        return template.replace("@", f'{{"label": "a", "text": "{"[" * 200}", "logits": {nested}}}').encode()

    assert read_gold(build_json(MAX_DEPTH), Task(id_column="none")).format_preview(1) == [("1", "a")]
    with pytest.raises(InvalidFile, match="nested too deeply: the limit is 100 levels"):
        read_gold(build_json(MAX_DEPTH + 1), Task())


def test_gold_is_picklable():
    gold = pickle.loads(pickle.dumps(read_gold(GOLD, Task())))
    assert evaluate(gold, read_predictions(b"t3,POS\nt1,pos\nt2,neg\n", gold)).scores["accuracy"] == 1


@pytest.mark.parametrize(
    ("task_type", "name", "values"),
    [("qa", "answer", "xyz"), ("probability", "label", "101"), ("span", "spans", ["[1]", "[2]", "[3]"])],
)
def test_data_frame_index_is_not_matched_to_shuffled_ids_in_any_type(task_type, name, values):
    def build_file(id_name, ids):
        return (f"{id_name},{name}\n" + "".join(map("{},{}\n".format, ids, values, strict=True))).encode()

    gold = build_file("id", "120")
    with pytest.raises(InvalidFile, match="data frame's index"):
        score(gold, build_file("", "012"), type=task_type)
    assert next(iter(score(gold, gold, type=task_type).scores.values())) == 1


@pytest.mark.parametrize(("task_type", "name"), [("sequence", "tags"), ("retrieval", "documents")])
def test_gold_with_an_unknown_id_column_is_not_matched_by_position(task_type, name):
    gold = [{"n": "x1", name: ["B-PER"]}, {"n": "x2", name: ["B-LOC"]}]
    with pytest.raises(InvalidFile, match="'n' could hold the items' ids"):
        score(gold, gold[::-1], type=task_type)
    assert next(iter(score(gold, gold[::-1], type=task_type, id_column="n").scores.values())) == 1
