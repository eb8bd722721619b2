import random
import sys
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from baselines.datasets import emoint
from baselines.datasets import emoji_descriptions as descriptions
from baselines.datasets import emoji_sentiment as sentiment
from baselines.datasets.sentiment_lexicon import Lexicon, Post
from baselines.emoji2vec.encoder import load_encoder
from baselines.sentiment.quality import check_languages, compute_annotator_agreement
from scoring.errors import UserError


def require_packages(*packages):
    for package in ("emoji", "regex", *packages):
        pytest.importorskip(package)


def write_text(name, content):
    Path(name).write_text(content, encoding="utf-8")


def read_text(name):
    return Path(name).read_text(encoding="utf-8")


@pytest.mark.parametrize("task", [descriptions, sentiment, emoint])
def test_sample_competition_releases_trial_gold_but_not_test_gold(task, tmp_path):
    task.write_competition_folder(tmp_path, None)
    assert "data here is generated" in read_text(tmp_path / "overview.md")
    for subtask in yaml.safe_load(read_text(tmp_path / "tallyboard.yaml"))["subtasks"]:
        phases = subtask["phases"]
        downloads = {read_text(tmp_path / name) for phase in phases.values() for name in phase["downloads"]}
        assert read_text(tmp_path / phases["test"]["gold"]) not in downloads
        assert read_text(tmp_path / phases["trial"]["gold"]) in downloads


@pytest.mark.parametrize("task", [descriptions, sentiment, emoint])
def test_missing_data_file_is_reported(task, tmp_path):
    with pytest.raises(UserError, match="Expected one file named like"):
        task.write_competition_folder(tmp_path / "task", tmp_path)
    assert not (tmp_path / "task").exists()


def test_published_test_pairs_are_unlabelled_and_sorted(tmp_path):
    for split in descriptions.SPLITS:
        write_text(tmp_path / f"{split}.txt", "b\t🐶\tTrue\nd\t🐶\tTrue\na\t🐶\tFalse\nc\t🐶\tFalse")
    descriptions.write_competition_folder(tmp_path / "task", tmp_path)
    assert read_text(tmp_path / "task/test.txt") == "a\t🐶\nb\t🐶\nc\t🐶\nd\t🐶\n"
    assert read_text(tmp_path / "task/test.labels").split() == ["False", "True", "False", "True"]
    assert "Eisner" in read_text(tmp_path / "task/overview.md")


def encode_last_word(phrases):
    seeds = [zlib.crc32(phrase.split()[-1].encode()) for phrase in phrases]
    return np.array([np.random.default_rng(seed).normal(size=256) / 16 for seed in seeds])


def test_emoji2vec_writes_predictions_vectors_and_plot(tallyboard, scores, monkeypatch):
    require_packages()
    monkeypatch.setattr("baselines.emoji2vec.encoder.load_encoder", lambda name: encode_last_word)
    descriptions.write_competition_folder(Path("task"), None)
    write_text("posts.csv", "text,label\n" + "look 🌹,positive\nlook 🌧️,negative\n" * 10)
    files = "--train task/train.txt --dev task/dev.txt --test task/test.txt"
    output = tallyboard(f"reference emoji2vec {files} --posts posts.csv --output out")
    for run in ("submission", "submission-averaged"):
        assert scores(f"task/test.labels out/{run}.txt")["accuracy"] > 0.95
    assert "all 20 posts, with emoji vectors: 1.000" in output
    assert "all 20 posts, without emoji vectors: 0.500" in output
    header, *rows = (line.split(" ") for line in read_text("out/vectors.txt").splitlines())  # word2vec's text format
    assert {row[0] for row in rows} == set(descriptions.SAMPLE_EMOJIS)
    assert np.array([row[1:] for row in rows], float).shape == tuple(map(int, header))
    text_elements = ElementTree.parse("out/map.svg").findall("{*}text")
    assert {element.text for element in text_elements} == set(descriptions.SAMPLE_EMOJIS)


@pytest.mark.parametrize(("version", "hint"), [((3, 14), "pip install"), ((3, 15), "has no build for Python 3.15")])
def test_emoji2vec_explains_missing_onnxruntime(monkeypatch, version, hint):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr("baselines.common.optional_packages.PYTHON_VERSION", version)
    with pytest.raises(UserError, match=f"onnxruntime.*{hint}"):
        load_encoder("unused")


def test_sentiment_score_is_smoothed_mean_polarity():
    lexicon = Lexicon.from_posts([Post("❤️❤️", 1), Post("a ❤", 1), Post("❤ ★", 0), Post("★", -1)])
    assert [lexicon.compute_score(symbol) for symbol in ("❤️", "★", "🐶")] == [2 / 6, -1 / 5, 0]


@pytest.mark.parametrize(("method", "min_pearson"), [("labelled", 0.7), ("e1", 0.7), ("e2", 0.4)])
def test_lexicon_correlates_with_gold(tallyboard, scores, method, min_pearson):
    require_packages("vaderSentiment")
    sentiment.write_competition_folder(Path("task"), None)
    tallyboard(f"reference lexicon {method} --posts task/posts.tsv --emojis task/test-emojis.txt --output run.tsv")
    assert scores("task/test-gold.tsv run.tsv --type regression")["pearson"] > min_pearson


def test_only_e2_reads_the_emojis_descriptions():
    require_packages("vaderSentiment")
    from baselines.sentiment.unsupervised import label_by_words, label_by_words_and_descriptions

    texts = ["on the bus 😭", "on the bus 🐧"]
    e2_posts = label_by_words_and_descriptions(texts, [descriptions.Pair("lovely", "🐧", True)])
    assert [post.polarity for post in label_by_words(texts)] == [0, 0]
    assert [post.polarity for post in e2_posts] == [-1, 1]


def test_a_language_with_random_labels_is_flagged():
    rng = random.Random(0)
    reliable_posts = [Post(chr(0x1F600 + index), index % 3 - 1) for index in range(60)] * 5
    random_posts = [Post(post.text, rng.choice([-1, 0, 1])) for post in reliable_posts]
    checks = check_languages(
        {"en": reliable_posts, "it": reliable_posts, "es": random_posts, "tiny": reliable_posts[:2]}
    )
    assert [check.language for check in checks if check.is_flagged] == ["es", "tiny"]
    with pytest.raises(UserError, match="their own pool"):
        check_languages({"es": random_posts})


def test_agreement_within_and_between_annotators(tmp_path):
    require_packages("krippendorff")
    agreeing_rows = "1,Positive,a\n1,Positive,a\n2,Negative,b\n2,Negative,b\n"
    disagreeing_rows = "3,Positive,a\n3,Negative,b\n4,Negative,a\n4,Positive,b\n"
    write_text(tmp_path / "labels.csv", f"TweetID,HandLabel,AnnotatorID\n{agreeing_rows}{disagreeing_rows}5,Neutral,a")
    agreements = compute_annotator_agreement(tmp_path / "labels.csv")
    assert [(agreements[kind].pair_count, agreements[kind].alpha) for kind in ("within", "between")] == [
        (2, 1),
        (2, -0.5),
    ]


def test_emotag_predicts_intensities_and_emoji_sentiment(tallyboard, scores):
    require_packages("floret", "vaderSentiment")
    emoint.write_competition_folder(Path("task"), None)
    write_text(
        "tweets.txt", "".join(f"furious livid 😡 {index}\nthrilled elated 😁 {index}\n" for index in range(1000))
    )
    write_text("lexicon.txt", "livid\tnegative\t1\nelated\tnegative\t0\nelated\tpositive\t1\n")
    files = "--train task/train --test task/test --tweets tweets.txt --lexicon lexicon.txt"
    tallyboard(f"reference emotag {files} --output out")
    for run in ("submission", "submission-without-emojis"):
        assert scores(f"task/gold/joy-gold.txt out/{run}/joy-pred.txt --type regression")["pearson"] > 0.7
    header, *rows = (line.split("\t") for line in read_text("out/emoji-scores.tsv").splitlines())
    sentiment = {row[0]: float(row[-1]) for row in rows}
    assert header == ["emoji", "negative", "positive", "sentiment"]
    assert sentiment["😡"] < 0 < sentiment["😁"]
