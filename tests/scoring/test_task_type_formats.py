"""The task types on their fields' own file formats: detection, leaks, options, signatures and report sections."""

import io
import json
import random
import zipfile
from importlib.metadata import version

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import kendalltau
from sklearn import metrics

from competition.gold.documents import parse_document
from competition.gold.scanner import Scanner
from scoring import InvalidFile, Limits, Task, UserError, detect_task, evaluate, read_gold, read_predictions, score
from scoring.leakage.gold_search import GoldMatcher
from scoring.uncertainty import compare, interval, interval_from_confusion
from tallyboard.cli.scoring import score as score_command


def generate_sentences(seed):
    rng = random.Random(seed)
    return [" ".join(f"word{rng.randrange(900)}" for _ in range(rng.randint(4, 12))) + "." for _ in range(120)]


def format_conll(sentences):
    tags = ["O", "O", "B-PER", "I-PER", "B-LOC"]
    return "\n".join("".join(f"{word} {tags[sum(word.encode()) % 5]}\n" for word in s.split()) for s in sentences)


def format_qrels(sentences):
    return "".join(f"q{i * 3} 0 {word} 1\n" for i, text in enumerate(sentences) for word in sorted(set(text.split())))


def format_squad(sentences):
    questions = [{"id": f"q{i * 3}", "answers": [{"text": text}]} for i, text in enumerate(sentences)]
    return json.dumps({"data": [{"paragraphs": [{"qas": questions}]}]})


def format_offsets(sentences):
    return "spans,text\n" + "".join(f'"{list(range(text.count("1"), len(text)))}",{text}\n' for text in sentences)


FORMATS = {
    "sequence": format_conll,
    "span": format_offsets,
    "generation": "\n".join,
    "retrieval": format_qrels,
    "qa": format_squad,
}


def zip_files(**files):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, lines in files.items():
            archive.writestr(name, "\n".join(lines))
    return output.getvalue()


def has_leak(gold, text):
    scanner = Scanner([], {GoldMatcher(gold): gold.fingerprint}, Limits())
    scanner.scan_document(parse_document("data.txt", text.encode(), Limits()))
    return any(finding.endswith(gold.fingerprint) for finding in scanner.get_findings())


def build_section_rows(task, gold_text, run_text, subset=slice(None)):
    gold = read_gold(gold_text.encode(), task)
    run = read_predictions(run_text.encode(), gold)
    sections = gold.task_type.build_report_sections(gold.values[subset], run.values[subset])
    return {section.key: section.rows for section in sections}


@pytest.mark.parametrize("key", FORMATS)
def test_native_format_is_detected_and_its_sample_is_valid(key):
    content = FORMATS[key](generate_sentences(0)).encode()
    gold = read_gold(content, detect_task(content))
    assert gold.task.type == key
    sample = gold.task_type.write_sample(gold.schema, gold.task_type.get_metric())
    assert evaluate(gold, read_predictions(sample, gold)).items == 120


@pytest.mark.parametrize("key", FORMATS)
def test_exact_corrected_and_partial_copies_in_native_format_are_leaks(key):
    sentences, unrelated = generate_sentences(0), generate_sentences(1)
    gold = read_gold(FORMATS[key](sentences).encode(), Task(key))
    copies = sentences, unrelated[:3] + sentences[3:], sentences[:80], unrelated
    assert [has_leak(gold, FORMATS[key](copy)) for copy in copies] == [True, True, True, False]


def test_any_one_of_several_references_is_a_leak():
    first, second, unrelated = map(generate_sentences, range(3))
    content = zip_files(a=first, b=second)
    gold = read_gold(content, detect_task(content))
    assert [has_leak(gold, "\n".join(lines)) for lines in (first, second, unrelated)] == [True, True, False]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([f"t{i},{text},{i % 3}" for i, text in enumerate(generate_sentences(0))], "classification"),
        (["not at all offensive", "very much in favour"] * 20, "classification"),
        ([f"t{i}\t{'BIO'[i % 3]}" for i in range(30)], "classification"),
        ([f"Well, {text}" for text in generate_sentences(0)], "generation"),
        ([f"今天的天气非常好我们第{i}次去公园。" for i in range(30)], "generation"),
    ],
)
def test_only_prose_is_detected_as_generation(lines, expected):
    assert detect_task("\n".join(lines).encode()).type == expected


def test_directory_of_references_is_scored_with_a_signature(tmp_path):
    (references := tmp_path / "references").mkdir()
    for name, text in {"A.txt": "The cat sat down.\n", "B.txt": "A cat sat.\n", ".hidden": "x\ny\n"}.items():
        (references / name).write_text(text)
    (run := tmp_path / "run.txt").write_text("a cat sat.\n")
    expected = score(references, run, type="generation", metrics=["bleu"], options={"lowercase": True})
    assert expected.scores == {"bleu": 1}
    assert f"nrefs:2|case:lc|eff:no|tok:13a|smooth:exp|sacrebleu:{version('sacrebleu')}" in expected.signature
    arguments = [str(references), str(run), "--type", "generation", "--metrics", "bleu", "--option", "lowercase=true"]
    output = json.loads(CliRunner().invoke(score_command, [*arguments, "--json"]).output)
    assert (output["scores"], output["signature"]) == (expected.scores, expected.signature)
    with pytest.raises(InvalidFile, match="one file, not a directory"):
        score(references, run)


def test_command_suggests_the_type_of_a_rejected_gold(tmp_path):
    (path := tmp_path / "gold.txt").write_text("\n".join(generate_sentences(0)))
    assert "add --type generation" in str(CliRunner().invoke(score_command, [str(path), str(path)]).exception)


def test_missing_tokenizer_is_reported_when_the_gold_is_read(monkeypatch):
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ja_mecab.MeCab", None)
    content = "これはとても良い天気ですね。\n".encode()
    assert detect_task(content).type == "generation"
    with pytest.raises(InvalidFile, match=r"sacrebleu\[ja\]"):
        read_gold(content, Task("generation"))
    assert read_gold(content, Task("generation", metrics=("chrf",))).items == 1


def test_retrieval_accepts_mappings_any_cutoff_and_a_relevance_level():
    arguments = {"q1": {"a": 2, "b": 1}}, {"q1": {"a": 0.1, "b": 0.9}}
    assert score(*arguments, type="retrieval", metrics="mrr_at_3").scores == {"mrr_at_3": 1}
    assert score(*arguments, type="retrieval", metrics="mrr", options={"relevance_level": 2}).scores == {"mrr": 0.5}
    with pytest.raises(UserError, match="relevance_level"):
        score(*arguments, type="retrieval", options={"relevance_level": 0})


def test_boolean_probability_gold_is_read_again_with_its_inferred_task():
    content = b'{"id": "a", "label": true}\n{"id": "b", "label": false}\n'
    assert read_gold(content, read_gold(content, Task("probability")).task).values.tolist() == [1, 0]


def test_runs_with_different_predicted_types_are_compared():
    gold = read_gold(b"a B-PER\nb O\n\n" * 30, Task("sequence"))
    first, second = (read_predictions(run * 30, gold) for run in (b"a B-PER\nb O\n\n", b"a B-PER\nb B-LOC\n\n"))
    result = compare(gold, first, second, "entity_macro_f1")
    assert (result.scores, result.significant) == ((1, 0.5), True)


def test_entity_sections_count_errors_and_omit_types_of_other_items():
    gold = "a B-PER\nb I-PER\nc O\nd B-PER\ne O\nf B-PER\n\ng B-HIDDEN\n"
    run = "a B-PER\nb O\nc O\nd B-LOC\ne O\nf B-PER\n\ng O\n"
    rows = build_section_rows(Task("sequence"), gold, run, np.array([True, False]))
    assert rows["entity-types"] == [["PER", 3, 0.5, 1 / 3, 0.4], ["LOC", 0, 0, 0, 0]]
    assert rows["entity-errors"] == [["PER", 1, 1, 0, 0, 0], ["LOC", 0, 0, 0, 0, 0]]


def test_generation_section_groups_segments_by_length():
    rows = build_section_rows(Task("generation", metrics=("exact_match",)), f"a b\n{'c ' * 12}\n", "a b\nd\n")
    assert rows == {"segment-lengths": [["0 to 9", 1, 1], ["10 to 19", 1, 0]]}


def test_retrieval_section_lists_the_lowest_score_first():
    rows = build_section_rows(Task("retrieval", metrics=("mrr",)), "q 0 a 1\nr 0 a 1\n", '{"q":["a"],"r":["b","a"]}')
    assert rows == {"queries": [["r", 0.5], ["q", 1]]}


def test_qa_section_separates_unanswerable_questions():
    rows = build_section_rows(Task("qa"), '{"a": ["Rome"], "b": [], "c": []}', '{"a": "rome", "b": "", "c": "x"}')
    assert rows == {"answerability": [["Answerable", 1, 1, 1, 0], ["Unanswerable", 2, 0.5, 0.5, 1]]}


def test_probability_sections_have_roc_and_calibration_points():
    rows = build_section_rows(Task("probability"), "0\n1\n0\n1\n", "0.25\n0.25\n0.05\n0.75\n")
    assert [rows["roc"][index] for index in (0, 5, 10)] == [[0, 0.5], [0.25, 0.75], [0.5, 1]]
    assert rows["calibration"] == [["0.0 to 0.1", 1, 0.05, 0], ["0.2 to 0.3", 2, 0.25, 0.5], ["0.7 to 0.8", 1, 0.75, 1]]


def test_optional_metrics_equal_scikit_learn():
    gold, run = np.random.default_rng(0).integers(-2, 10, (2, 300))
    assert score(gold, run, metrics="mcc,cohen_kappa,quadratic_kappa").scores == pytest.approx(
        {
            "mcc": metrics.matthews_corrcoef(gold, run),
            "cohen_kappa": metrics.cohen_kappa_score(gold, run),
            "quadratic_kappa": metrics.cohen_kappa_score(gold, run, weights="quadratic"),
        }
    )
    assert score(gold, run, type="regression", metrics="kendall,r2").scores == pytest.approx(
        {"kendall": kendalltau(gold, run).statistic, "r2": metrics.r2_score(gold, run)}
    )
    scores = score([["a", "b"], ["b"]], [["a"], ["b"]], type="multilabel", metrics="sample_f1,exact_match").scores
    assert scores == pytest.approx({"sample_f1": 5 / 6, "exact_match": 0.5})


def test_quadratic_kappa_counts_no_answer_as_the_farthest_label():
    gold = read_gold(b"[0, 1, 2, 2]", Task(metrics=("quadratic_kappa",)))
    run = read_predictions(b"[[0], [1], [2], []]", gold)
    result = evaluate(gold, run)
    assert result.scores == score([0, 1, 2, 2], [0, 1, 2, 0], metrics=["quadratic_kappa"]).scores
    assert interval_from_confusion(gold.task, result.confusion) == interval(gold, run)


def test_classification_targets_are_matched_by_name_and_averaged():
    gold, run = b"id,anger,joy\na,0,1\nb,1,2\nc,1,0\nd,0,0\n", b"id,Joy,Anger\nd,0,1\nc,0,0\nb,2,1\na,1,0\n"
    scores = score(gold, run, value_columns="anger,joy", metrics="accuracy").scores
    assert scores == {"accuracy": 0.75, "accuracy:anger": 0.5, "accuracy:joy": 1}
    with pytest.raises(InvalidFile, match="0 columns named 'joy'"):
        score(gold, b"id,anger\na,0\nb,1\nc,1\nd,0\n", value_columns="anger,joy")


def test_retrieval_table_is_ranked_by_its_score_column_or_has_a_note():
    gold, rows = b"q 0 a 1\n", b"q,b,0.2\n  \nq,a,0.7\n"
    assert score(gold, b"Query_ID,Doc_ID,Score\n" + rows, type="retrieval").scores["mrr"] == 1
    result = score(gold, b"query_id,doc_id,other\n" + rows, type="retrieval")
    assert (result.scores["mrr"], "ranked in the file's order" in result.notes[0]) == (0.5, True)
    with pytest.raises(InvalidFile, match="Line 2 is a header"):
        score(gold, b"sep=,\nquery_id,doc_id,score\n" + rows, type="retrieval")


def test_run_of_only_empty_answers_has_a_note():
    assert "Every answer is empty" in score({"a": "x", "b": "y"}, b"id,answer\na,\nb,\n", type="qa").notes[0]
