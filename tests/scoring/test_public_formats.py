"""The layouts of public tasks, and files that resemble them but must not be scored as them."""

import io
import json
import zipfile

import pytest

from scoring.detection import detect_task
from scoring.errors import InvalidFile
from scoring.evaluation import evaluate
from scoring.gold import read_gold
from scoring.predictions import read_predictions
from scoring.task import Task

CONLLU = (
    "# a free comment\n# english text = The cat\n"
    "1\tLe\tle\tDET\tD\t_\t2\tdet\t_\t_\n"
    "2-3\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "2\tde\tde\tADP\tP\t_\t0\troot\t_\t_\n"
    "3\t5 000\tle\tNUM\tN\t_\t2\tnummod\t_\tSpaceAfter=No\n\n"
) * 4
REFERENCES = "The cat sat on the mat today\nWe thank you all for coming\nThis is the end of a story\n"


def score_files(type_key, gold_text, run_text, **fields):
    """Also reads the starter kit's sample, which must be valid for every layout."""
    gold = read_gold(gold_text.encode(), Task(type_key, **fields))
    read_predictions(gold.task_type.write_sample(gold.schema, gold.task_type.get_metric()), gold)
    return evaluate(gold, read_predictions(run_text.encode(), gold))


def format_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(("value_column", "expected"), [("", 2 / 3), ("UPOS", 2 / 3), ("4", 2 / 3), ("xpos", 1)])
def test_conllu_defaults_to_upos_and_has_column_names(value_column, expected):
    result = score_files("sequence", CONLLU, CONLLU.replace("DET", "X"), value_column=value_column)
    assert result.scores["token_accuracy"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "gold",
    [
        "1\tAda\tB-PER\t-\tbo\n2\tin\tO\t-\t-\n\n1\tRome\tB-LOC\t-\tbo\n2\t.\tO\t-\t-\n",
        "B-PER\tAda\nO\tin\n\nB-LOC\tRome\nO\t.\n",
        'word,tag\nAda,B-PER\n",",O\n,\nRome,B-LOC\n.,O\n',
        "Ada,B-PER\nin,O\n\nRome,B-LOC\n.,O\n",
        "Ada;B-PER\n,;O\n;\nRome;B-LOC\n.;O\n",
    ],
    ids=["annotator_last", "tag_first", "csv_with_header", "csv", "semicolons"],
)
def test_entity_tags_are_found_in_other_column_layouts(gold):
    scores = score_files("sequence", gold, gold.replace("B-LOC", "O")).scores
    assert (scores["entity_precision"], scores["entity_recall"]) == (1, 0.5)


def test_semicolon_inside_a_tag_is_not_a_delimiter():
    gold = "cats N;PL\nran V;PST\n\ngo V;PL\n"
    assert score_files("sequence", gold, gold.replace("N;", "V;")).scores["token_accuracy"] == pytest.approx(2 / 3)


def test_run_with_invalid_last_column_is_not_scored_by_another_column():
    with pytest.raises(InvalidFile, match="not a valid tag"):
        score_files("sequence", "a B-X\nb O\n\nc O\n", "a B-NP x\nb O y\n\nc O z\n")


@pytest.mark.parametrize("tags", [("B_PER", "I_PER", "I_PER"), ("B-PER", "M-PER", "E-PER"), ("B", "M", "E")])
def test_underscore_and_bmes_tags_form_one_entity(tags):
    gold = "a {}\nb {}\nc {}\n\nd O\n".format(*tags)
    assert score_files("sequence", gold, f"a {tags[0]}\nb {tags[1]}\nc O\n\nd O\n").scores["entity_f1"] == 0


def test_gold_with_integer_ner_tags_is_refused():
    with pytest.raises(InvalidFile, match="'ner_tags' holds numbers"):
        read_gold(format_json_lines({"id": "a", "ner_tags": [1, 2, 0]}).encode(), Task("sequence"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("type_key", "text"),
    [
        ("sequence", "Ada B-PER\nsings O\n\nRome B-LOC\nburns O\n"),
        ("generation", REFERENCES),
        ("retrieval", "query-id\tcorpus-id\tscore\n1\td1\t1\n1\td2\t2\n"),
        ("qa", format_json_lines({"question": "Who?", "answer": ["Ada"]}, {"question": "Where?", "answer": ["Rome"]})),
    ],
)
def test_detection_does_not_depend_on_the_encoding(type_key, text, encoding):
    assert detect_task(text.replace("\n", "\r\n").encode(encoding)).type == type_key


@pytest.mark.parametrize("key", ["technique", "entity", "entity_type", "category", "labels"])
def test_span_with_wrong_label_does_not_match(key):
    gold, run = (
        format_json_lines({"id": "a", "spans": [{"start": 0, "end": 2, key: [label] if key == "labels" else label}]})
        for label in "XY"
    )
    assert [score_files("span", gold, text).scores["span_f1"] for text in (gold, run)] == [1, 0]


def test_classes_that_start_with_a_column_prefix_have_a_valid_sample():
    gold = "id,target\na,Class_1\nb,Class_2\nc,Class_3\n"
    run = "id,Class_1,Class_2,Class_3\na,1,0,0\nb,0,1,0\nc,0,0,1\n"
    assert score_files("probability", gold, run).scores["roc_auc"] == 1


@pytest.mark.parametrize("name", ["fake_prob", "is_fake"])
def test_probability_of_the_negative_class_is_not_read_as_positive(name):
    with pytest.raises(InvalidFile, match="no column for the classes 'real'"):
        score_files("probability", "id,label\na,fake\nb,real\n", f"id,{name}\na,0.9\nb,0.1\n")


def test_confidence_in_the_predicted_label_is_refused():
    gold = "id,label\na,NEGATIVE\nb,POSITIVE\n"
    run = format_json_lines(
        {"id": "a", "label": "NEGATIVE", "score": 0.9}, {"id": "b", "label": "POSITIVE", "score": 0.8}
    )
    with pytest.raises(InvalidFile, match="probability of the predicted label"):
        score_files("probability", gold, run)
    assert score_files("probability", gold, run.replace("0.9", "0.1")).scores["roc_auc"] == 1


def test_numbered_segments_are_refused_until_they_have_a_header():
    run = "".join(f"{number}\t{text}\n" for number, text in enumerate(REFERENCES.splitlines()))
    with pytest.raises(InvalidFile, match="starts with its number"):
        score_files("generation", REFERENCES, run)
    assert score_files("generation", REFERENCES, "id\ttext\n" + run).scores["chrf"] == 1


def test_references_in_a_table_without_ids_exclude_the_header_and_source():
    gold = "source\ttarget\n" + "".join(f"Quelle\t{text}\n" for text in REFERENCES.splitlines())
    assert score_files("generation", gold, REFERENCES).scores["chrf"] == 1


def test_json_lines_with_unknown_keys_are_read_as_text_with_a_note():
    run = format_json_lines(*({"sortie": text} for text in REFERENCES.splitlines()))
    assert "read as text" in score_files("generation", REFERENCES, run).notes[0]


def test_columns_without_a_header_are_read_as_text_with_a_note():
    gold = read_gold(b"s1\tone two\ns2\tthree four\n", Task("generation"))
    assert (gold.ids, "Every line has a tab" in gold.notes[0]) == (None, True)


def test_reference_file_may_end_with_an_empty_segment():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.txt", "one\ntwo\n\n")
        archive.writestr("b.txt", "eins\n\n")
    assert read_gold(buffer.getvalue(), Task("generation")).values.list_values() == [["one", "eins"], ["two", ""]]


@pytest.mark.parametrize("name", ["relevant", "judgment"])
def test_document_judged_0_is_not_relevant(name):
    gold = f"query_id,doc_id,{name}\n1,d1,0\n1,d2,1\n"
    assert score_files("retrieval", gold, "1 Q0 d1 1 1 tag\n").scores["map"] == 0


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("My run\n1 Q0 d1 1 2 tag\n1 Q0 d2 2 1 tag\n", "Line 2 is a line of a TREC run. Remove the lines above it"),
        ("run of team A\n1 Q0 d1 1 2 tag\n", "Line 2 is a line of a TREC run. Remove the lines above it"),
        ("1,Q0,d1,1,2,tag\n", "Separate the columns"),
    ],
)
def test_trec_run_with_a_title_or_commas_is_refused(run, message):
    with pytest.raises(InvalidFile, match=message):
        score_files("retrieval", "1 0 d1 1\n", run)


def test_lists_of_numeric_documents_are_not_read_as_trec_columns():
    gold, run = "1 0 11 1\n2 0 13 1\n", "1 11 12 14 15 16\n2 13 14 15 16 17\n"
    with pytest.raises(InvalidFile, match="list of documents"):
        score_files("retrieval", gold, run)
    assert score_files("retrieval", gold, "1\t11,12,14\n2\t13,14,15\n").scores["map"] == 1
