"""The contract of `TaskType`, for every registered type and for a minimal type with ragged values."""

import json
import random
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from competition.gold.documents import parse_document
from competition.gold.scanner import Scanner
from scoring import TASK_TYPES, InvalidFile, Limits, Task, UserError, detect_task, evaluate, read_gold, read_predictions
from scoring.audit import Split, audit, labels_of
from scoring.evaluation import sum_statistics
from scoring.leakage.gold_search import GoldMatcher
from scoring.leakage.gold_similarity import is_same_test_set
from scoring.metrics import AdditiveMetric
from scoring.readers.ids import IdIndex
from scoring.readers.table import Table
from scoring.task_types.base import (
    Confidence,
    GoldSchema,
    Options,
    ParsedGold,
    ParsedPredictions,
    ReportSection,
    TaskType,
)
from scoring.task_types.classification import encode_one_hot
from scoring.uncertainty import compare, groups, interval
from tests.support.factories import CompetitionFixture, get_phase_api_path, run_queued_jobs

ITEM_COUNT = 200
LABELS = ["joy", "fear", "love", "anger", "trust"]


@dataclass(frozen=True)
class WordOptions(Options):
    lowercase: bool = False


def build_prefix_metric(k):
    return AdditiveMetric(
        f"prefix_at_{k}",
        f"Prefix at {k}",
        formula=lambda totals: totals["prefix_lengths"][..., k:].sum(-1) / totals["prefix_lengths"].sum(-1),
    )


class WordLists(TaskType):
    """Lines such as `t1 | two words`. It overrides none of the defaults for grouping, leak detection or voting."""

    title = "Word lists"
    metrics = (build_prefix_metric(1),)
    options_model = WordOptions

    @classmethod
    def find_metric(cls, key):
        k = key.removeprefix("prefix_at_")
        return build_prefix_metric(int(k)) if k.isdecimal() else super().find_metric(key)

    @classmethod
    def detect_gold(cls, content, read_as):
        return Confidence.CERTAIN if read_as("words") else Confidence.NONE

    def parse_lines(self, content):
        rows = [line.split(" | ") for line in content.decode().splitlines()]
        if any(len(row) != 2 for row in rows):
            raise InvalidFile("Write 'id | words' on each line.")
        return [item_id for item_id, _ in rows], [text.split() for _, text in rows]

    def read_gold(self, content, limits, notes):
        ids, values = self.parse_lines(content)
        return ParsedGold(GoldSchema(self.task, len(ids), IdIndex(ids)), values)

    def read_predictions(self, content, schema, limits, notes):
        ids, values = self.parse_lines(content)
        return ParsedPredictions(values, Table([ids], range(1, len(ids) + 1)))

    def write_sample(self, schema, metric, seed=0):
        return "".join(f"{item_id} | word\n" for item_id in sorted(schema.ids)).encode()

    def format_items(self, gold):
        return list(map(" ".join, gold))

    def compute_item_statistics(self, gold, predictions, metrics):
        lengths = [sum(a[:k] == b[:k] for k in (1, 2, 3)) for a, b in zip(gold, predictions, strict=True)]
        return {"prefix_lengths": encode_one_hot(np.array(lengths), 4)}

    def build_report_sections(self, gold, predictions):
        return [ReportSection("words", "Words", "", [("count", "Count", ",")], [[sum(map(len, gold))]])]


def generate_ranking(rng):
    return rng.sample(LABELS, len(LABELS))


def generate_labels(rng):
    return rng.sample(LABELS, rng.randint(1, 3))


def generate_tags(rng):
    return [rng.choice(["O", "O", "B-PER", "I-PER", "B-LOC"]) for _ in range(8)]


def generate_spans(rng):
    return [[start := rng.randrange(50), start + rng.randint(1, 9), rng.choice(LABELS)]]


def generate_sentence(rng):
    return " ".join(f"word{rng.randrange(500)}" for _ in range(rng.randint(5, 25)))


def generate_documents(rng):
    return [f"d{number}" for number in rng.sample(range(1000), 10)]


def format_qrels(query_id, documents):
    return "".join(f"{query_id} 0 {document} 1\n" for document in documents)


def build_json_format(name):
    return lambda item_id, value: json.dumps({"id": item_id, name: value}) + "\n"


@dataclass(frozen=True)
class Example:
    type: str
    generate_value: object
    format_prediction: object
    format_gold: object = None  # by default `format_prediction`
    format_line: object = "{}\t{}\n".format
    format_gold_line: object = None  # by default `format_line`
    header: str = ""
    detected_type: str = ""
    value_columns: tuple = ()

    def build_file(self, *, seed=0, accuracy=1.0, is_gold=False, order=range(ITEM_COUNT)):
        """The gold of `seed`, with a share of `accuracy` of its values and random values for the other items."""
        gold_rng, rng = random.Random(seed), random.Random(accuracy)
        values = [self.generate_value(gold_rng) for _ in range(ITEM_COUNT)]
        values = [value if rng.random() < accuracy else self.generate_value(rng) for value in values]
        format_value = (is_gold and self.format_gold) or self.format_prediction
        format_line = (is_gold and self.format_gold_line) or self.format_line
        lines = [format_line(f"t{index * 7}", format_value(values[index])) for index in order]
        return (self.header + "".join(lines)).encode()

    def read_gold(self, **options):
        return read_gold(self.build_file(is_gold=True, **options), Task(self.type, value_columns=self.value_columns))


EXAMPLES = {
    "classification": Example("classification", lambda rng: rng.choice(LABELS), str),
    "ranking": Example("ranking", generate_ranking, ",".join, lambda labels: labels[0], detected_type="classification"),
    "multilabel": Example("multilabel", generate_labels, ",".join),
    "regression": Example("regression", random.Random.random, "{:.3f}".format),
    "several targets": Example(
        "regression", lambda rng: f"{rng.random():.3f}\t{rng.random():.3f}", str, header="id\tanger\tjoy\n"
    ),
    "several label targets": Example(
        "classification",
        lambda rng: "\t".join(rng.choices(LABELS, k=2)),
        str,
        header="id\tcause\teffect\n",
        value_columns=("cause", "effect"),
    ),
    "words": Example("words", generate_labels, " ".join, format_line="{} | {}\n".format),
    "sequence": Example("sequence", generate_tags, list, format_line=build_json_format("tags")),
    "span": Example("span", generate_spans, json.dumps),
    "generation": Example("generation", generate_sentence, str, format_line=build_json_format("reference")),
    "retrieval": Example("retrieval", generate_documents, list, None, build_json_format("documents"), format_qrels),
    "qa": Example("qa", generate_sentence, str, format_line=build_json_format("answers")),
    "probability": Example(
        "probability", lambda rng: rng.choice([0.1, 0.3, 0.8]), str, round, detected_type="classification"
    ),
}
REVERSED = range(ITEM_COUNT)[::-1]


@pytest.fixture(params=EXAMPLES)
def example(request, monkeypatch):
    if request.param == "words":
        monkeypatch.setitem(TASK_TYPES, "words", f"{__name__}:WordLists")
    return EXAMPLES[request.param]


def test_every_registered_type_has_an_example():
    assert set(TASK_TYPES) <= {example.type for example in EXAMPLES.values()}


def test_listing_types_metrics_and_options_does_not_import_numpy():
    script = """
import sys
from dataclasses import fields
from scoring import TASK_TYPES, Task
from scoring.task_types import create_task_type
for task_type in (create_task_type(Task(key)) for key in TASK_TYPES):
    print(task_type.title, fields(task_type.options), task_type.describe_vote(task_type.get_metric()))
sys.exit("numpy" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_type_is_detected_from_gold(example):
    if example.value_columns:
        with pytest.raises(InvalidFile, match=r"'cause'.*'effect'"):
            read_gold(example.build_file(is_gold=True), Task(example.type))
    else:
        assert detect_task(example.build_file(is_gold=True)).type == (example.detected_type or example.type)


def test_predictions_are_aligned_by_id(example):
    gold = example.read_gold()
    ordered, reordered = (
        evaluate(gold, read_predictions(example.build_file(order=order), gold))
        for order in (range(ITEM_COUNT), REVERSED)
    )
    assert ordered == reordered
    assert ordered.scores[gold.task_type.get_metric().key] == pytest.approx(1)
    incomplete = example.build_file(order=range(1, ITEM_COUNT))
    if example.type == "retrieval":
        assert read_predictions(incomplete, gold).notes == ["The file lacks 1 of the 200 queries. Each scores 0."]
    else:
        with pytest.raises(InvalidFile, match="'t0'"):
            read_predictions(incomplete, gold)


def test_subset_scores_equal_those_of_a_smaller_gold(example):
    gold, smaller_gold = example.read_gold(), example.read_gold(order=range(80))
    run = read_predictions(example.build_file(accuracy=0.5), gold)
    smaller_run = read_predictions(example.build_file(accuracy=0.5, order=range(80)), smaller_gold)
    expected = evaluate(smaller_gold, smaller_run).scores
    assert evaluate(gold, run, np.arange(ITEM_COUNT) < 80).scores == pytest.approx(expected)


def test_item_statistics_have_a_row_for_each_item_and_sum_to_the_totals(example):
    gold = example.read_gold()
    task_type, run = gold.task_type, read_predictions(example.build_file(accuracy=0.5), gold)
    arguments = gold.values_by_target[0], task_type.split_targets(run.values)[0], task_type.metrics
    statistics = task_type.compute_item_statistics(*arguments)
    assert {(values.ndim, values.shape[0]) for values in statistics.values()} == {(2, ITEM_COUNT)}
    if (totals := task_type.compute_totals(*arguments)) is not None:
        np.testing.assert_equal(sum_statistics(statistics), totals)


def test_every_metric_has_an_interval_and_a_paired_test(example):
    gold = example.read_gold()
    runs = [read_predictions(example.build_file(accuracy=accuracy), gold) for accuracy in (0.9, 0.9, 0.2)]
    keys = [metric.key for metric in (*gold.task_type.metrics, *gold.task_type.optional_metrics)]
    for key, score in evaluate(gold, runs[0], metrics=keys).scores.items():
        low, high = interval(gold, runs[0], key, resamples=100)
        assert score - 0.3 < low <= score <= high < score + 0.3
        result = compare(gold, runs[0], runs[1], key, resamples=100)
        assert (result.scores, result.p_value) == ((score, score), 1)
    assert compare(gold, runs[0], runs[2]).significant
    assert groups(gold, range(3), runs.__getitem__) == [[0, 1], [2]]


def test_fingerprint_depends_on_values_and_not_on_row_order(example):
    gold, unrelated = example.read_gold(), example.read_gold(seed=1)
    assert gold.fingerprint == example.read_gold(order=REVERSED).fingerprint != unrelated.fingerprint
    assert is_same_test_set(gold, example.read_gold(accuracy=0.95))
    assert not is_same_test_set(gold, unrelated)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("classification", "9aa72e94327a97c9"),
        ("ranking", "c0c83579f9e2e94a"),
        ("multilabel", "2a9df285ac560d5b"),
        ("regression", "601004b2414da093"),
        ("several targets", "1aef5eb69a9ca9b8"),
    ],
)
def test_stored_fingerprints_are_unchanged(name, expected):
    assert EXAMPLES[name].read_gold().fingerprint[:16] == expected


@pytest.mark.parametrize(
    ("options", "is_leak"),
    [({}, True), ({"accuracy": 0.97, "order": REVERSED}, True), ({"order": range(120)}, True), ({"seed": 1}, False)],
)
def test_download_scan_finds_exact_corrected_and_partial_copies(example, options, is_leak):
    gold = example.read_gold()
    scanner = Scanner([], {GoldMatcher(gold): gold.fingerprint}, Limits())
    scanner.scan_document(parse_document("data.txt", example.build_file(is_gold=True, **options), Limits()))
    assert any(finding.endswith(gold.fingerprint) for finding in scanner.get_findings()) == is_leak


def test_audit_finds_duplicate_texts(example):
    texts = [f"text {index // 2}" for index in range(ITEM_COUNT)]
    findings = audit([Split("test", texts, labels_of(example.read_gold()))])
    assert "conflicts" in [finding["check"] for finding in findings]


def test_sample_is_valid_and_independent_of_gold_values(example):
    gold, other = example.read_gold(), example.read_gold(seed=1, order=REVERSED)
    for metric in gold.task_type.metrics:
        sample = gold.task_type.write_sample(gold.schema, metric)
        assert sample == other.task_type.write_sample(other.schema, metric)
        assert evaluate(gold, read_predictions(sample, gold)).scores[metric.key] is not None


def test_site_scores_uploads_and_builds_a_report(example, db):
    subtask = {"slug": "english", "type": example.type, "phases": {"trial": {"gold": "gold.txt"}}}
    subtask["value_columns"] = list(example.value_columns)
    fixture = CompetitionFixture(subtasks=[subtask], files={"gold.txt": example.build_file(is_gold=True)})
    for user, accuracy in ((fixture.captain, 0.8), (fixture.rival, 0.2), (fixture.add_team("Moles"), 0.2)):
        fixture.upload(user, example.build_file(accuracy=accuracy))
    run_queued_jobs()
    path = f"{get_phase_api_path()}/report"
    fixture.organizer.api.get(path)
    run_queued_jobs()
    tables = fixture.organizer.api.get(path).json()["tables"]
    assert [(row["rank"], row["group"]) for row in tables["ranking"]["rows"]] == [(1, "A"), (2, "B"), (2, "B")]
    assert [row["predictions"] for row in tables["similar-files"]["rows"]] == ["identical"]
    assert tables["unsolved"]["rows"]
    gold = example.read_gold()
    run = read_predictions(example.build_file(accuracy=0.8), gold).values
    assert ("vote" in tables) == (gold.task_type.compute_vote([run]) is not None)
    for section in gold.task_type.build_report_sections(gold.values, run):
        assert [list(row.values()) for row in tables[section.key]["rows"]] == section.rows


def test_parametric_metric_is_found_by_key(monkeypatch):
    monkeypatch.setitem(TASK_TYPES, "words", f"{__name__}:WordLists")
    gold = read_gold(b"a | x y z\nb | x\n", Task("words"))
    run = read_predictions(b"b | x\na | x w\n", gold)
    assert evaluate(gold, run, metrics=["prefix_at_1", "prefix_at_2"]).scores == {"prefix_at_1": 1, "prefix_at_2": 0.5}
    with pytest.raises(UserError, match="no metric 'bleu'"):
        evaluate(gold, run, metrics=["bleu"])


def test_options_are_converted_and_validated():
    assert WordLists.parse_options({"lowercase": "true"}) == WordOptions(lowercase=True)
    with pytest.raises(UserError, match="Unknown option 'strict'"):
        WordLists.parse_options({"strict": True})
    with pytest.raises(UserError, match="Option 'lowercase'"):
        WordLists.parse_options({"lowercase": "maybe"})


def test_task_selects_metrics_and_their_order():
    task = Task("regression", metrics=["mae", "pearson"])
    gold = read_gold(b"1.5\n2\n4\n", task)
    run = read_predictions(b"2.5\n3\n5\n", gold)
    assert list(evaluate(gold, run).scores) == ["mae", "pearson"]
    assert (interval(gold, run), compare(gold, run, run).metric) == ((1, 1), "mae")
    assert {task} == {Task("regression", metrics=("mae", "pearson"))}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"metrics": ["bleu"]}, "no metric 'bleu'"),
        ({"metrics": ["mae", "mae"]}, "listed twice"),
        ({"options": {"strict": True}}, "Unknown option 'strict'"),
    ],
)
def test_invalid_metrics_and_options_are_rejected(fields, message):
    with pytest.raises(UserError, match=message):
        read_gold(b"1\n2\n", Task("regression", **fields))
