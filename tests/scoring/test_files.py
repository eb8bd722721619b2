import json

import numpy as np
import pytest

from scoring import InvalidFile, Label, Task, read_gold, read_labels, read_predictions
from tests.support.file_formats import (
    GOLDS,
    ID_FORMATS,
    IDS,
    LABELS,
    POSITIONAL_FORMATS,
    RUNS,
    create_zip,
    encode_content,
    format_with_savetxt,
    join_lines,
)


def parse_gold(content, task_type="classification", labels="", **options):
    labels = labels.split() if isinstance(labels, str) else labels
    return read_gold(encode_content(content), Task(task_type, tuple(map(Label, labels)), **options))


def list_gold_values(gold):
    return [value for _, value in gold.format_preview(gold.items)]


def format_as_json(values, file_format):
    return json.dumps(dict(zip(IDS, values, strict=True)) if file_format in ID_FORMATS else values)


FORMATS = POSITIONAL_FORMATS | ID_FORMATS


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("task_type", RUNS)
def test_run_parses_identically_in_every_format(task_type, file_format):
    gold = parse_gold(format_as_json(GOLDS[task_type], file_format), task_type, LABELS[task_type])
    expected = read_predictions(format_as_json(RUNS[task_type], file_format).encode(), gold).values
    assert (
        read_predictions(encode_content(FORMATS[file_format](RUNS[task_type])), gold).values.tolist()
        == expected.tolist()
    )


@pytest.mark.parametrize(
    "file_format", [file_format for file_format in FORMATS if file_format != "row numbers after an index"]
)
@pytest.mark.parametrize("task_type", GOLDS)
def test_gold_fingerprint_is_independent_of_format_ids_and_label_list(task_type, file_format):
    expected = parse_gold(json.dumps(GOLDS[task_type]), task_type, LABELS[task_type])
    for labels in (LABELS[task_type], []):
        gold = parse_gold(FORMATS[file_format](GOLDS[task_type]), task_type, labels)
        assert gold.fingerprint == expected.fingerprint
        assert sorted(list_gold_values(gold)) == sorted(list_gold_values(expected))


def test_fingerprint_depends_on_values_and_not_label_names():
    named_gold = read_gold(b"joy\nfear\nfear\n", Task(labels=(Label("0", name="fear"), Label("1", name="joy"))))
    assert (
        named_gold.fingerprint
        == parse_gold("joy\nfear\nfear\n").fingerprint
        != parse_gold("fear\njoy\nfear\n").fingerprint
    )
    assert parse_gold("a\nb\nc\n").fingerprint != parse_gold("b\na\nc\n").fingerprint
    assert parse_gold("t10,a\nt9,b\nt8,b\n").fingerprints == {
        parse_gold(content).fingerprint for content in ("b\nb\na", "a\nb\nb")
    }


WORDS = parse_gold("a\nb\nb\n")
DIGITS = parse_gold("0\n1\n1\n")
WITH_IDS = parse_gold("t1,a\nt2,b\nt3,b\n")
WITH_ROW_NUMBERS = parse_gold("1,a\n2,b\n3,b\n")
RANKING = parse_gold("a\nb\nc\n", "ranking")
MULTILABEL = parse_gold("a,b\nc\nb\n", "multilabel")
NUMBERS = parse_gold("1\n2\n3\n", "regression")
FLAGS = [[1, 1, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("gold", "content", "values", "note"),
    [
        (WORDS, "a\n\nb\n", [0, -1, 1], "1 empty prediction"),
        (WORDS, "a\n\nb\n\na\n", [0, 1, 0], "Skipped 2 empty lines"),
        (WORDS, "\nMy run\n\n\na\n\nb\n", [0, -1, 1], "'My run'"),
        (WORDS, "0\nb\na\nb\n", [1, 0, 1], "title or header"),
        (WORDS, '```json\n["b", "a", "b"]\n```\n', [1, 0, 1], ""),
        (WORDS, "b a b", [1, 0, 1], "one line"),
        (WORDS, "\ufeffb\n\ufeffa\nb\n", [1, 0, 1], ""),
        (WORDS, "__label__b 0.9\n__label__a 0.6\n__label__b 0.7\n", [1, 0, 1], "Ignored the columns 2"),
        (WORDS, "gold,pred\na,b\na,a\nb,b\n", [1, 0, 1], "Ignored the columns 'gold'"),
        (WORDS, "label,predictedLabel,pred_prob\na,b,0.6\na,a,0.7\nb,b,0.9\n", [1, 0, 1], "'label', 'pred_prob'"),
        (WORDS, "3,a\n1,b\n2,a\n", [1, 0, 0], "order of their numbers"),
        (WORDS, create_zip(es="b\nb\na", README="Ours"), [1, 1, 0], "ignored the other files"),
        (
            DIGITS,
            json.dumps([{"label": f"LABEL_{digit}", "score": 0.9} for digit in "101"]),
            [1, 0, 1],
            "'LABEL_1' as '1'",
        ),
        (DIGITS, '{"label_ids": [0, 0, 0], "predictions": [1, 0, 1], "metrics": {}}', [1, 0, 1], "'label_ids'"),
        (DIGITS, "True\nFalse\nTrue\n", [1, 0, 1], "'True' as '1'"),
        (DIGITS, "tensor(1)\ntensor(0)\ntensor(1, device='cuda:0')\n", [1, 0, 1], "'tensor(1)' as '1'"),
        (DIGITS, str(list(np.array([1, 0, 1]))), [1, 0, 1], ""),
        (DIGITS, str(np.array([1.0, 0, 1])), [1, 0, 1], ""),
        (WITH_IDS, "b't3',a\nb't1',b\nb't2',\n", [1, -1, 0], "Read ids such as"),
        (WITH_ROW_NUMBERS, "b\na\nb\n", [1, 0, 1], "has no ids"),
        (RANKING, "b\n\na\n", [[1], [-1], [0]], "no answer"),
        (RANKING, "b,a\nc,a\na,b\n", [[1], [2], [0]], "first label alone"),
        (RANKING, "label_2,label_3,label_1\n" + "a,b,c\n" * 3, [[2, 0, 1]] * 3, ""),
        (RANKING, "0,1,2\n" + "c,a,b\n" * 3, [[2, 0, 1]] * 3, ""),
        (RANKING, "__label__c 0.7 __label__a 0.2 __label__b 0.1\n" * 3, [[2, 0, 1]] * 3, ""),
        (MULTILABEL, "c;a;b\nFALSCH;WAHR;WAHR\nFALSCH;FALSCH;FALSCH\nWAHR;FALSCH;FALSCH\n", FLAGS, ""),
        (MULTILABEL, format_with_savetxt(FLAGS), FLAGS, "in the labels' order"),
        (MULTILABEL, str(np.array(FLAGS)), FLAGS, "in the labels' order"),
        (MULTILABEL, "{'a', 'b'}\nset()\n{'c'}\n", FLAGS, "no labels"),
        (MULTILABEL, "__label__a __label__b\n\n__label__c\n", FLAGS, ""),
        (NUMBERS, "0,5\n0,25\n3\n", [0.5, 0.25, 3], "decimal points"),
        (NUMBERS, "score\n0,5\n1,5\n2,5\n", [0.5, 1.5, 2.5], "decimal points"),
        (NUMBERS, ",0\n0,5\n1,5\n2,5\n", [5, 5, 5], "no correlation"),
    ],
)
def test_valid_predictions_are_parsed_with_note(gold, content, values, note):
    predictions = read_predictions(encode_content(content), gold)
    assert predictions.values.tolist() == values
    assert note in " ".join(predictions.notes)


@pytest.mark.parametrize(
    ("gold", "content", "message"),
    [
        (WORDS, " \n", "is empty"),
        (WORDS, b"a\n\xe4\xe0\xed\nb\n", "Line 2 is not UTF-8"),
        (WORDS, "My run\n\na\nb\n", "2 rows for 3 items"),
        (WORDS, "a\nb\nb\na\n", "4 predictions, but there are 3 items"),
        (WORDS, "c\na\nb\n\n", "Line 1: 'c' is no valid prediction"),
        (WORDS, "a\n#N/A\nb\n", "Line 2: unknown label '#N/A'"),
        (WORDS, "0,y\n1,a\n2,b\n", "Line 1: unknown label 'y'"),
        (WORDS, "1,a\n2,b\n2,b\n", r"1 missing id \('3'\) and 1 repeated id \('2' on line 3\)"),
        (WORDS, "t2,a\nt1,b\nt3,b\n", "Number the rows 0 to 2 or 1 to 3"),
        (WORDS, "label,guess\na,b\na,a\nb,b\n", "'label' and 'guess' could each"),
        (WORDS, "['a' ... 'b']", "shortened"),
        (WORDS, '["a", "b", "b"', "not valid JSON"),
        (WORDS, create_zip(one="a", two="b"), "several files: 'one', 'two'"),
        (DIGITS, "0\n0\n1\n1\n", "If line 1 is a header, remove it"),
        (parse_gold("1\n2\n2\n"), "LABEL_1\nLABEL_1\nLABEL_1\n", "unknown label 'LABEL_1'"),
        (WITH_IDS, "a\nb\nb\n", "matches rows by id"),
        (WITH_IDS, "t1,a\nt2,b\n", r"1 missing id \('t3'\)"),
        (WITH_IDS, "t1,a\nt2,b\nt9,b\n", r"1 unknown id \('t9' on line 3\)"),
        (WITH_IDS, '{"t1": "a", "t2": "b", "t3": "b", "t1": "b"}', "repeats the keys 't1'"),
        (WITH_ROW_NUMBERS, "0,a\n1,b\n2,b\n", "unknown id"),
        (parse_gold("2,a\n1,b\n3,b\n"), "a\nb\nb\n", "matches rows by id"),
        (RANKING, "a,b,c\nb\nc\n", "Line 2 ranks 1 of the 3 labels"),
        (RANKING, "a,b,c\nb,b,a\nc,a,b\n", "Line 2 ranks 'b' twice"),
        (RANKING, "label_2,label_3\n" + "a,b\n" * 3, "start in the column 'label_2'"),
        (MULTILABEL, "a,b,c\n0.9,0.1,0\n0.2,1,1\n0.3,0,0\n", "'0.9' is neither 0 nor 1"),
        (MULTILABEL, "a,b\n1,0\n1,1\n0,0\n", "one column of 0 and 1 for 'c'"),
        (NUMBERS, "0.1\nnan\n0.3\n", "Line 2: 'nan' is no usable number"),
        (NUMBERS, "1,234\n1,500\n7\n", "decimal or thousands"),
        (NUMBERS, "0,5\n1,5\n2,5\n", "one number, or an id and a number"),
        (NUMBERS, "id,score\n1,0,5\n2,0,7\n3,1,5\n", "Line 2 has 3 columns, not 2"),
        (
            parse_gold("1\n2\n" * 10, "regression"),
            join_lines(f"{row % 10},4" for row in range(20)),
            "an id and a number",
        ),
    ],
)
def test_invalid_predictions_are_rejected_with_cause(gold, content, message):
    with pytest.raises(InvalidFile, match=message):
        read_predictions(encode_content(content), gold)


@pytest.mark.parametrize("content", ["a\nb\n", "a\nc\nb\n", "t1,a\nt1,b\n", "Run\n\nA\n\nb\n", "t3,a\nt2,B\nt1,\n"])
@pytest.mark.parametrize("gold", ["{}\n{}\n{}\n", "t1,{}\nt2,{}\nt3,{}\n"])
def test_messages_are_independent_of_gold_values(gold, content):
    def get_messages(values):
        try:
            return read_predictions(content.encode(), parse_gold(gold.format(*values), labels="a b")).notes
        except InvalidFile as error:
            return str(error)

    assert get_messages("aaa") == get_messages("bab") == get_messages("bbb")


@pytest.mark.parametrize("labels", ["NA None 007 7 #tag na", "-1 0 1", "0.5 1 1.5", "True False", "y n", "❤ ❤\ufe0f"])
def test_unusual_and_similar_labels_stay_distinct(labels):
    content = join_lines(labels.split())
    gold = parse_gold(content, labels=labels)
    assert list_gold_values(gold) == labels.split()
    assert read_predictions(content.encode(), gold).values.tolist() == list(range(gold.items))


@pytest.mark.parametrize(
    ("content", "options", "ids", "values"),
    [
        ('"x"\n"joy"\n"fear"\n', {}, None, ["joy", "fear"]),
        ("0\njoy\nfear\njoy\n", {}, None, ["joy", "fear", "joy"]),
        ("['joy', 'fear']", {}, None, ["joy", "fear"]),
        ("Nummer;Klasse\nt1;a\nt2;b\nt3;a\n", {}, ["t1", "t2", "t3"], ["a", "b", "a"]),
        ("id,sentiment,text\nNA,a,one\n007,b,two\n", {}, ["NA", "007"], ["a", "b"]),
        ("index,tweet_id,label\n0,77,a\n1,55,b\n", {}, ["77", "55"], ["a", "b"]),
        ("a,x1\nb,x2\n", {"id_column": "2", "value_column": "1"}, ["x1", "x2"], ["a", "b"]),
        ("en,a\nen,b\n", {"id_column": "none"}, None, ["a", "b"]),
        ("t1,a,b\nt2,c,a\n", {"task_type": "multilabel"}, ["t1", "t2"], ["a, b", "a, c"]),
        ("1\ta\n2\tb,c\n", {"task_type": "multilabel"}, ["1", "2"], ["a", "b, c"]),
        ("a,b\nc,d\ne,f\n", {"task_type": "multilabel"}, None, ["a, b", "c, d", "e, f"]),
        ("id,text,a,b\n1,so so,0,1\n2,oh no,1,1\n", {"task_type": "multilabel"}, ["1", "2"], ["b", "a, b"]),
        ("id,score,std\n1,0.5,0.1\n2,0.7,0.2\n", {"task_type": "regression"}, ["1", "2"], ["0.5", "0.7"]),
    ],
)
def test_gold_ids_and_values_are_detected(content, options, ids, values):
    gold = parse_gold(content, **options)
    assert (gold.ids, list_gold_values(gold)) == (ids, values)


@pytest.mark.parametrize(
    ("content", "task_type", "message"),
    [
        ("id,label\n", "classification", "is empty"),
        ("Klasse\n" + "a\nb\n" * 10, "classification", "'Klasse' occurs only there"),
        ("t1,0.5\nt2,1\nTotal,1.5\n", "regression", "'Total' sums the items up"),
        ("t1,a\nt2,\n", "classification", "Line 2 has no label"),
        ("t1,a\nt1,b\n", "classification", "Line 2 repeats the id 't1' of line 1"),
        ("id,label,source\n1,a,web\n2,b,web\n", "classification", "Set the value column"),
        ("id,joy,fear,love\nt1,0.5,0,1\nt2,0.2,1,1\nt3,0.7,1,0\n", "multilabel", "neither 0 nor 1"),
    ],
)
def test_invalid_gold_is_rejected_with_cause(content, task_type, message):
    with pytest.raises(InvalidFile, match=message):
        parse_gold(content, task_type)


PLAIN, NUMBERED = [Label("very good"), Label("bad")], [Label("0", name="good"), Label("1", name="bad")]


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        *((content, PLAIN) for content in ("very good\n\nbad\n", "very good,bad", "['very good', 'bad']")),
        ('"","x"\n"1","very good"\n"2","bad"\n', PLAIN),
        ("label,count\nvery good,5\nbad,7\n", PLAIN),
        *((content, NUMBERED) for content in (",0\n0,good\n1,bad\n", "Our labels\nname;id\ngood;0\nbad;1\n")),
        ('{"model_type": "bert", "id2label": {"0": "good", "1": "bad"}}', NUMBERED),
        ("0\t❤\t_heart_\t\n#1\n", [Label("0", "❤", "_heart_"), Label("#1")]),
    ],
)
def test_label_list_formats_are_parsed(content, labels):
    assert list(read_labels(content.encode())) == labels
