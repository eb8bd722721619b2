import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from baselines.text import BASELINES, rank_labels
from baselines.text.run import make_submission
from scoring import Task, UserError, read_gold, score
from scoring.audit.texts import read_items

WORDS = {"sun": "beach hot summer", "snow": "ski cold winter", "cake": "party candles birthday"}
TRAINED_BASELINES = ["tfidf-logreg", "fasttext", "ngram-svm"]


def generate_posts(count, seed, label_pool=("sun", "sun", "snow", "cake")):
    rng = random.Random(seed)
    labels = sorted(rng.choices(label_pool, k=count))
    return [" ".join(rng.choices([*WORDS[label].split(), "the"], k=6)) for label in labels], labels


def require_baseline_package(name):
    pytest.importorskip(BASELINES[name].package)


@pytest.mark.parametrize("label_pool", [("sun", "snow"), tuple(WORDS)])
@pytest.mark.parametrize("name", TRAINED_BASELINES)
def test_trained_baseline_predicts_separable_labels(name, label_pool):
    require_baseline_package(name)
    texts, labels = generate_posts(50, 1, label_pool)
    rankings = rank_labels(name, *generate_posts(600, 0, label_pool), texts)
    assert [ranking[0] for ranking in rankings] == labels


@pytest.mark.parametrize("name", BASELINES)
def test_rankings_are_complete_and_deterministic_and_progress_is_monotonic(name):
    require_baseline_package(name)
    fractions = []
    arguments = (name, *generate_posts(200, 0), ["", "__label__9 </s>", "two\nlines", *generate_posts(20, 1)[0]])
    options = {"all_labels": ["rain", *WORDS], "seed": 3}
    rankings = rank_labels(*arguments, **options, progress=lambda fraction, step: fractions.append(fraction))
    assert rankings == rank_labels(*arguments, **options)
    assert all(sorted(ranking[:3]) == sorted(WORDS) and ranking[3:] == ["rain"] for ranking in rankings)
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


def test_majority_ranks_by_frequency():
    assert rank_labels("majority", "xxxxxx", "abbccc", ["x"]) == [["c", "b", "a"]]


def test_weighted_random_follows_the_training_shares_and_the_seed():
    arguments = ("weighted-random", "xxxx", "aaab", "x" * 4000)
    assert Counter(ranking[0] for ranking in rank_labels(*arguments))["a"] == pytest.approx(3000, abs=100)
    assert rank_labels(*arguments, seed=1) != rank_labels(*arguments, seed=2)


def test_punctuation_is_a_feature():
    assert rank_labels("tfidf-logreg", ["so !", "so ?"], ["glad", "unsure"], ["well?"])[0][0] == "unsure"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("svm", "ab", "xy", "a"), "no baseline 'svm'"),
        (("majority", "abc", "xy", "a"), "3 training texts but 2 labels"),
        (("ngram-svm", "ab", "xx", "a"), "two different labels"),
        (("ngram-svm", "  ", "xy", "a"), "text is empty"),
        (("ngram-svm", "ab", "xy", []), "no test texts"),
    ],
)
def test_invalid_training_data_is_rejected(arguments, message):
    with pytest.raises(UserError, match=message):
        rank_labels(*arguments)


@pytest.fixture
def files(tallyboard):
    for split, (texts, labels) in {"train": generate_posts(100, 0), "test": generate_posts(20, 1)}.items():
        Path(f"{split}.text").write_text("\n".join(texts))
        Path(f"{split}.labels").write_text("\n".join(labels))
    Path("labels.txt").write_text("\n".join([*WORDS, "rain"]))
    return "--train train.text train.labels --test test.text --output run.txt"


def test_command_writes_valid_predictions(tallyboard, scores, files):
    tallyboard(f"baseline ngram-svm {files}")
    assert scores("test.labels run.txt")["macro_f1"] == 1


def test_command_writes_valid_rankings(tallyboard, scores, files):
    tallyboard(f"baseline ngram-svm {files} --ranking --labels labels.txt")
    assert scores("test.labels run.txt --type ranking --labels labels.txt")["coverage_error"] == 1


def test_a_missing_extra_names_the_install_command(tallyboard, files, monkeypatch):
    monkeypatch.setitem(sys.modules, "floret", None)
    monkeypatch.delitem(sys.modules, "baselines.text.fasttext", raising=False)
    assert "pip install -e '.[baselines]'" in tallyboard(f"baseline fasttext {files}", exit_code=1)


def test_listing_baselines_imports_no_numpy_sklearn_or_django():
    code = "import sys, baselines.text; print({'numpy', 'sklearn', 'django'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("task_type", ["classification", "ranking"])
def test_submission_uses_gold_ids(task_type):
    files = {"train_text": b"hot\ncold", "train_labels": b"sun\nsnow", "test_text": b"cold\nhot"}
    run = make_submission("ngram-svm", **files, task=Task(task_type), gold=read_gold(b"b\tsun\na\tsnow", Task()))
    assert score({"a": "sun", "b": "snow"}, run, type=task_type).scores["accuracy"] == 1


def test_only_line_ends_separate_texts():
    content = "one\u2028still\x85one\rand on\r\n\r\nthree\n\n".encode()
    assert read_items(content) == (None, ["one\u2028still\x85one\rand on", "", "three"])


def test_texts_with_ids_are_aligned_and_predicted_by_id():
    files = {"train_text": b"a1\thot\na2\tcold", "train_labels": b"a2\tsnow\na1\tsun"}
    run = make_submission("ngram-svm", **files, test_text=b"t2\tcold\nt1\thot", task=Task())
    assert score({"t1": "sun", "t2": "snow"}, run).scores["accuracy"] == 1
