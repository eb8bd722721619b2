import pickle

import numpy as np
import pytest
import pytrec_eval

from scoring.errors import InvalidFile, UserError
from scoring.metrics import retrieval
from scoring.readers import retrieval as reader
from scoring.readers import trec
from tests.scoring.task_type_support import SAVE_VARIANTS, create_context, format_json_lines

GOLD = reader.read_gold(b"q1 0 a 1\nq1 0 b 1\nq2 0 c 1\n", create_context())
CUTOFF_MEASURES = {"ndcg": "ndcg_cut", "map": "map_cut", "precision": "P", "recall": "recall", "success": "success"}
MEASURES = {"ndcg": "ndcg", "map": "map", "mrr": "recip_rank", "r_precision": "Rprec"} | {
    f"{key}_at_{cutoff}": f"{name}_{cutoff}" for key, name in CUTOFF_MEASURES.items() for cutoff in (1, 5, 30)
}


def score_run(content, metrics, gold=GOLD, **options):
    prepared = pickle.loads(pickle.dumps(retrieval.prepare_gold(gold.values, len(gold.ids), **options)))
    statistics = retrieval.compute_item_statistics(
        prepared, reader.read_predictions(content, create_context(gold)), metrics
    )
    return {key: statistics[key].ravel().tolist() for key in metrics}


@pytest.mark.parametrize("seed", range(24))
def test_scores_equal_trec_eval(seed, monkeypatch):
    monkeypatch.setattr(trec, "_BLOCK_BYTES", 500)
    random, level = np.random.default_rng(seed), 1 + seed % 2
    values = [-2.5, -1, -0.0, 0, 1, 1 + 1e-10, 3e5, *random.normal(size=seed)]

    def generate_mapping(queries, choices):
        documents = ([f"d{index}" for index in random.permutation(20)[: random.integers(1, 16)]] for _ in queries)
        return {q: {d: random.choice(choices).item() for d in docs} for q, docs in zip(queries, documents, strict=True)}

    qrels, run = generate_mapping("abcdef", [0, 0, 1, 2, 3]), generate_mapping("bcdefg", values)
    lines = [f"{q} Q0 {d} 0 {score!r} tag" for q, scores in run.items() for d, score in scores.items()]
    judgments = [f"{q} 0 {d} {grade}" for q, grades in qrels.items() for d, grade in grades.items()]
    gold = reader.read_gold("\n".join(judgments).encode(), create_context())
    content = "\n".join(random.permutation(lines) if seed % 3 else lines).encode()
    scores = score_run(content, [*MEASURES, "mrr_at_2"], gold, relevance_level=level)
    expected = pytrec_eval.RelevanceEvaluator(qrels, set(MEASURES.values()), level).evaluate(run)
    for key, name in MEASURES.items():
        assert scores[key] == pytest.approx([0, *(expected[query][name] for query in "bcdef")], abs=1e-7), key
    assert scores["mrr_at_2"] == [value * (value >= 0.5) for value in scores["mrr"]]


@pytest.mark.parametrize("encode", SAVE_VARIANTS)
@pytest.mark.parametrize(
    "text",
    [
        "q1 Q0 x 9 2 run\nq1 Q0 a 1 1 run\nq2 Q0 c 1 1 run\n",
        "# comment\nq1\tQ0\tx\t1\t  +2\trun extra\n\nq2 Q0 c 1 1\nq1 Q0 a 2 1e0 run\n",
        "q1\tx\t1\nq1\ta\t2\nq2\tc\t1\n",
        "q1 x 0.9\nq1 a 0.5\nq2 c 0.1\n",
        "q1\tx a\nq2\tc\n",
        "q1 x 1 0.9\nq1 a 2 0.5\nq2 c 1 0.1\n",
        "qid,doc_id,rank\nq1,a,2\nq1,x,1\nq2,c,1\n",
        'id,ranking\nq1,"x,a"\nq2,c\n',
        '{"q1": ["x", "a"], "q2": ["c"]}',
        '{"q1": {"a": 1, "x": 2}, "q2": {"c": 0}}',
        format_json_lines({"id": "q2", "documents": ["c"]}, {"id": "q1", "documents": [["a", 1], ["x", 2]]}),
    ],
)
def test_run_forms_score_the_same(text, encode):
    assert score_run(encode(text), ["mrr"]) == {"mrr": [0.5, 1]}


@pytest.mark.parametrize(
    "text",
    [
        "query-id\tcorpus-id\tscore\nq1\ta\t1\nq1\tb\t1\nq2\tc\t1\n",
        "q1\ta\t1\nq1\tb\t1\nq2\tc\t1\n",
        "q1\ta\nq1\tb\nq2\tc\n",
        '{"q1": ["a", "b"], "q2": {"c": 1}}',
    ],
)
def test_gold_forms_read_the_same(text):
    assert reader.read_gold(text.encode(), create_context()) == GOLD


def test_missing_query_has_a_note():
    context = create_context(GOLD)
    reader.read_predictions(b"q1 Q0 a 1 1 run", context)
    assert context.notes == ["The file lacks 1 of the 2 queries. Each scores 0."]


def test_empty_rankings_score_zero():
    assert score_run(b'{"q1": [], "q2": []}', ["map", "ndcg"]) == {"map": [0, 0], "ndcg": [0, 0]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q1 Q0 a 1 2 r\nq2 Q0 a 1 2 r\nq1 Q0 a 2 1 r", "Line 3: the document 'a' is listed twice for the query 'q1'"),
        ('{"q1": ["a", "a"]}', "Item 1: the document 'a' is listed twice"),
        ('{"q1": {"a": 1, "a": 2}}', "repeats the key 'a'"),
        ("q1 Q0 a 1 2 r\nq1 Q0 b 1 nan r", "Line 2: the score is NaN"),
        ("q1 Q0 a 1 2 r\nq1 Q0 b 1 high r", "Line 2: 'high' is not a number"),
        ("q1 Q0 a 1 2 r\nq1 Q0 b", "Line 2 has 3 columns"),
        ("q1 a 2\nq1 b 1\nq1 c 3", "ranks or scores"),
        ("q1,a,0.5", "scores or documents"),
        pytest.param("q1\t" + "a " * reader.MAX_RECORD_VALUE_COUNT, "5,000,000 values", id="values"),
        ("q9 Q0 a 1 2 r", "None of the file's queries"),
        pytest.param("q1 Q0 a 1 2 r" + "\n" * (trec.MAX_LINE_COUNT + 1), "10,000,000 lines", id="lines"),
    ],
)
def test_invalid_runs_are_rejected(text, message):
    with pytest.raises(InvalidFile, match=message):
        reader.read_predictions(text.encode(), create_context(GOLD))


def test_fractional_relevance_is_rejected():
    with pytest.raises(InvalidFile, match="Line 1: the relevance"):
        reader.read_gold(b"q1 0 a 0.5", create_context())


@pytest.mark.parametrize("key", ["precision", "ndcg_at_0", "r_precision_at_5"])
def test_unknown_metric_is_rejected(key):
    with pytest.raises(UserError, match=key):
        retrieval.build_formula(key)
