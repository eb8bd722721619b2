"""Reading and scoring a run with the gold prepared, against the usual library reading both files.

An interval is compared with a bootstrap loop over the library's primary metric on parsed values. The loop's time is
that of one call, multiplied by the number of resamples.

python -m benchmarks.task_types [TYPE ...] [--large-run]
"""

import ast
import io
import json
import re
import resource
import string
import sys
import time
import warnings
from collections import Counter
from functools import cache, partial

import numpy as np
from threadpoolctl import threadpool_limits

from scoring import Task, evaluate, read_gold, read_predictions
from scoring.task import MEGABYTE, Limits
from scoring.uncertainty import interval
from scoring.uncertainty.bootstrap import RESAMPLES

RANDOM = np.random.default_rng(0)
WORDS = np.array(["".join(RANDOM.choice(list(string.ascii_lowercase), size)) for size in RANDOM.integers(2, 9, 20_000)])


def build_scorer(task_type, gold_content, run_content, metrics=()):
    gold, limits = read_gold(gold_content, Task(task_type, metrics=metrics)), Limits(upload_bytes=500 * MEGABYTE)
    sample = gold.task_type.write_sample(gold.schema, gold.task_type.get_metric())
    evaluate(gold, read_predictions(sample, gold))  # the first evaluation prepares the gold

    def read_run():
        return read_predictions(run_content, gold, limits=limits)

    return lambda: list(evaluate(gold, read_run()).scores.values()), lambda: interval(gold, read_run())


def encode_lines(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def generate_words(count):
    return WORDS[RANDOM.zipf(1.2, count) % len(WORDS)]


def perturb_values(values, replacements, rate=0.3):
    return np.where(RANDOM.random(len(values)) < rate, replacements, values)


def prepare_sequence(scale):
    from seqeval.metrics import accuracy_score, classification_report, f1_score

    count = 24_000 * scale
    tags = RANDOM.choice(["O"] * 30 + [f"{p}-{name}" for p in "BI" for name in ("PER", "LOC", "ORG")], (2, count))
    gold, run = (
        encode_lines(
            f"{word}\t{tag}" + "\n" * (index % 20 == 19)
            for index, (word, tag) in enumerate(zip(generate_words(count), column, strict=True))
        )
        for column in (tags[0], perturb_values(*tags))
    )
    score_run, compute_interval = build_scorer("sequence", gold, run)

    def parse_tags(content):
        return [[line.split()[-1] for line in block.split("\n")] for block in content.decode().strip().split("\n\n")]

    def score_with_library():
        sides = parse_tags(gold), parse_tags(run)
        report = classification_report(*sides, output_dict=True)
        micro = [report["micro avg"][name] for name in ("f1-score", "precision", "recall")]
        return [*micro, report["macro avg"]["f1-score"], accuracy_score(*sides)]

    score_resample = partial(f1_score, parse_tags(gold), parse_tags(run))
    return score_run, score_with_library, compute_interval, score_resample


def prepare_span(scale):
    """No library scores spans: the baseline is the usual script, with `literal_eval` and sets."""
    count = 2000 * scale
    gold, run = (
        encode_lines(
            f"{index}\t{list(range(start, start + length))}"
            for index, (start, length) in enumerate(RANDOM.integers(0, 20, (count, 2)).tolist())
        )
        for _ in range(2)
    )
    score_run, compute_interval = build_scorer("span", gold, run, ("character_f1", "character_iou"))

    def parse_offsets(content):
        return [set(ast.literal_eval(line.split("\t")[1])) for line in content.decode().splitlines()]

    def score_offsets(*sides):
        scores = [
            (2 * len(a & b) / (len(a) + len(b)), len(a & b) / len(a | b)) if a or b else (1, 1)
            for a, b in zip(*sides, strict=True)
        ]
        return np.mean(scores, axis=0)

    def score_with_library():
        return score_offsets(parse_offsets(gold), parse_offsets(run))

    score_resample = partial(score_offsets, parse_offsets(gold), parse_offsets(run))
    return score_run, score_with_library, compute_interval, score_resample


def prepare_generation(scale):
    from sacrebleu import corpus_bleu, corpus_chrf

    words = generate_words(2000 * scale * 18)
    gold, run = (
        encode_lines(" ".join(row) + "." for row in side.reshape(-1, 18))
        for side in (words, perturb_values(words, generate_words(len(words))))
    )
    score_run, compute_interval = build_scorer("generation", gold, run)

    def score_with_library():
        arguments = run.decode().splitlines(), [gold.decode().splitlines()]
        return [corpus_bleu(*arguments).score / 100, corpus_chrf(*arguments).score / 100]

    score_resample = partial(corpus_bleu, run.decode().splitlines(), [gold.decode().splitlines()])
    return score_run, score_with_library, compute_interval, score_resample


def prepare_retrieval(scale):
    import pytrec_eval

    judgments, run_file = [], io.BytesIO()
    for query in range(1_000_000, 1_000_000 + 50 * scale):
        documents = RANDOM.choice(8_800_000, 1000, replace=False).tolist()
        pairs = enumerate(zip(documents, np.sort(RANDOM.random(1000))[::-1].tolist(), strict=True), 1)
        run_file.write(encode_lines(f"{query} Q0 {doc} {rank} {20 * score:.6f} bm25" for rank, (doc, score) in pairs))
        judgments += [f"{query} 0 {doc} {RANDOM.integers(4)}" for doc in documents[query % 5 : 500 : 5]]
    gold, run = encode_lines(judgments), run_file.getvalue()
    score_run, compute_interval = build_scorer("retrieval", gold, run)

    def score_with_library():
        measures = ["ndcg_cut_10", "map", "recip_rank", "P_10", "recall_100"]
        evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(io.StringIO(gold.decode())), measures)
        results = evaluator.evaluate(pytrec_eval.parse_run(io.StringIO(run.decode())))
        return [np.mean([result[name] for result in results.values()]) for name in measures]

    evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(io.StringIO(gold.decode())), ["ndcg_cut_10"])
    parse_run = cache(lambda: pytrec_eval.parse_run(io.StringIO(run.decode())))
    return score_run, score_with_library, compute_interval, lambda: evaluator.evaluate(parse_run())


def score_answer(reference, prediction):
    """Token F1 and exact match, from the definition in the SQuAD paper."""
    expected, actual = (
        re.sub(r"\b(a|an|the)\b", " ", "".join(c for c in text.lower() if c not in string.punctuation)).split()
        for text in (reference, prediction)
    )
    overlap = (Counter(expected) & Counter(actual)).total()
    return 2 * overlap / len(expected + actual) if expected or actual else 1, expected == actual


def prepare_qa(scale):
    words = generate_words(10_000 * scale * 3)
    *references, answers = (
        [" ".join(row) for row in perturb_values(words, generate_words(len(words)), 0.1).reshape(-1, 3)]
        for _ in range(4)
    )
    questions = [
        {"id": f"q{index}", "answers": [{"text": text} for text in texts]}
        for index, texts in enumerate(zip(*references, strict=True))
    ]
    gold = json.dumps({"data": [{"paragraphs": [{"qas": questions}]}]}).encode()
    run = json.dumps({f"q{index}": answer for index, answer in enumerate(answers)}).encode()
    score_run, compute_interval = build_scorer("qa", gold, run)

    def score_with_library():
        predictions = json.loads(run)
        scores = [
            max(score_answer(answer["text"], predictions[question["id"]])[::-1] for answer in question["answers"])
            for question in json.loads(gold)["data"][0]["paragraphs"][0]["qas"]
        ]
        return np.mean(scores, axis=0)[::-1]

    pairs = list(zip(zip(*references, strict=True), answers, strict=True))

    def score_pairs():
        return np.mean([max(score_answer(text, answer)[0] for text in texts) for texts, answer in pairs])

    return score_run, score_with_library, compute_interval, score_pairs


def prepare_probability(scale):
    import pandas as pd
    from sklearn import metrics

    count = 15_000 * scale
    gold = encode_lines(["id,label", *(f"t{i},{label}" for i, label in enumerate(RANDOM.integers(2, size=count)))])
    run = encode_lines(["id,probability", *(f"t{i},{value:.6f}" for i, value in enumerate(RANDOM.random(count)))])
    score_run, compute_interval = build_scorer("probability", gold, run)

    def score_with_library():
        frame = pd.read_csv(io.BytesIO(gold)).merge(pd.read_csv(io.BytesIO(run)), on="id")
        functions = metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss, metrics.brier_score_loss
        return [function(frame["label"], frame["probability"]) for function in functions]

    labels, probabilities = (pd.read_csv(io.BytesIO(content)).iloc[:, 1].to_numpy() for content in (gold, run))
    score_resample = partial(metrics.roc_auc_score, labels, probabilities)
    return score_run, score_with_library, compute_interval, score_resample


def measure_seconds(function):
    """Processor time, which other processes disturb less than they do wall time."""
    start = time.process_time()
    return function(), time.process_time() - start


BENCHMARKS = {
    "sequence": prepare_sequence,
    "span": prepare_span,
    "generation": prepare_generation,
    "retrieval": prepare_retrieval,
    "qa": prepare_qa,
    "probability": prepare_probability,
}


def main():
    if "--large-run" in sys.argv:
        _, seconds = measure_seconds(prepare_retrieval(140)[0])
        peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"7,000,000 lines: {seconds:.1f} s, {peak_mib:,.0f} MiB at the peak")
        return
    for name in sys.argv[1:] or BENCHMARKS:
        for scale, repeat_count in ((1, 3), (10, 2)):
            functions = BENCHMARKS[name](scale)
            rounds = [list(map(measure_seconds, functions)) for _ in range(repeat_count)]
            np.testing.assert_allclose(*(scores for scores, _ in rounds[0][:2]), rtol=0, atol=1e-7)
            durations = np.min([[seconds for _, seconds in results] for results in rounds], axis=0)
            score_seconds, library_seconds, interval_seconds, resample_seconds = durations
            print(
                f"{name:12} x{scale:<3} score {score_seconds * 1000:5.0f} ms, "
                f"{library_seconds / score_seconds:.1f} times faster; interval {interval_seconds:5.2f} s, "
                f"{RESAMPLES * resample_seconds / interval_seconds:,.0f} times faster"
            )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="seqeval")
    with threadpool_limits(1):  # idle BLAS threads would count as processor time
        main()
