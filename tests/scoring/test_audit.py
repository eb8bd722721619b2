import gzip
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring import InvalidFile, Task, read_gold
from scoring.audit import Split, audit, labels_of, read_texts


def generate_split(name="test", item_count=2000, seed=0, weights=(4, 3, 2, 1)):
    """Synthetic posts, some with a word that correlates with their label."""
    rng = random.Random(seed)
    labels = rng.choices(["joy", "love", "fire", "sun"], weights, k=item_count)
    correlated_words = [label if rng.random() < 0.8 else rng.choice(labels) for label in labels]
    words = [[f"w{rng.randrange(500)}" for _ in range(8)] + [word] * (rng.random() < 0.4) for word in correlated_words]
    return Split(name, list(map(" ".join, words)), labels)


def add_leak(split, label, marker):
    pairs = enumerate(zip(split.texts, split.labels, strict=True))
    return Split(
        split.name,
        [text + marker * (item_label == label and row % 2) for row, (text, item_label) in pairs],
        split.labels,
    )


def get_finding(check, *splits):
    (finding,) = [finding for finding in audit(splits) if finding["check"] == check]
    return finding


@pytest.mark.parametrize("seed", range(5))
def test_clean_data_has_only_notes(seed):
    findings = audit([generate_split("train", seed=seed), generate_split(seed=seed + 100)])
    assert {finding["severity"] for finding in findings} == {"note"}
    assert {finding["check"] for finding in findings} == {"giveaway", "balance"}
    assert json.loads(json.dumps(findings)) == findings


@pytest.mark.parametrize("marker", ["\ufe0f", "\u200b", "\xa0", "\t", "\u2028"])
def test_invisible_leak_is_reported_first_by_code_point(marker):
    first, second, *_ = audit([add_leak(generate_split(), "sun", marker)])
    assert (first["severity"], first["details"]["label"]) == ("problem", "sun")
    assert f"U+{ord(marker):04X}" in first["message"]
    assert first["details"]["items"] == first["details"]["with_label"]
    assert (second["severity"], second["check"]) == ("note", "giveaway")


@pytest.mark.parametrize("marker", ["🔥", "#lit", "खुशी"])
def test_frequent_feature_with_perfect_precision_is_warning(marker):
    findings = audit([add_leak(generate_split(), "fire", f" {marker}")])
    assert marker in [finding["details"]["text"] for finding in findings if finding["severity"] == "warning"]


def test_duplicated_text_is_not_reported_as_label_leak():
    split = generate_split()
    split = Split("test", [*split.texts, *["Buy  NOW", "buy now"] * 100], [*split.labels, *["sun"] * 200])
    (warning,) = [finding for finding in audit([split]) if finding["severity"] != "note"]
    assert (warning["check"], warning["details"]["items"]) == ("repeats", 199)


def test_conflicts_overlap_and_empty_texts_are_counted():
    test = Split("test", ["one", "two", "One ", "", " ", "caf\xe9"], [1, 2, 2, 1, 2, 1])
    train = Split("train", ["cafe\u0301", "", "three"])
    assert [example["item"] for example in get_finding("conflicts", test)["details"]["examples"]] == [1, 3]
    assert get_finding("empty", test)["details"]["items"] == 2
    overlap = get_finding("overlap", train, test)
    assert (overlap["severity"], overlap["split"], overlap["details"]["items"]) == ("problem", "test", 1)


def test_balance_and_drift_need_no_texts():
    train, test = Split("train", labels=["a"] * 950 + ["b"] * 50), Split("test", labels=["a", "b"] * 200 + ["c"])
    assert get_finding("balance", train)["severity"] == get_finding("balance", test)["severity"] == "warning"
    assert get_finding("drift", train, test)["severity"] == "warning"
    assert get_finding("unseen labels", train, test)["details"]["labels"] == ["c"]


def test_leak_is_detected_in_multilabel_split():
    split = add_leak(generate_split(), "sun", "\u200d")
    content = "".join(f"{label},extra{row % 3}\n" for row, label in enumerate(split.labels)).encode()
    first = audit([Split("test", split.texts, labels_of(read_gold(content, Task("multilabel"))))])[0]
    assert (first["severity"], first["details"]["label"]) == ("problem", "sun")


def test_regression_split_is_checked_for_duplicates_and_conflicts():
    split = Split("test", ["x", "y", "x"], labels_of(read_gold(b"0.5\n0.1\n0.7\n", Task("regression"))))
    assert {finding["check"] for finding in audit([split])} == {"repeats", "conflicts"}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.text('ab \r\u2028\x85\x0b\ufe0f",', max_size=6).map("x{}x".format), min_size=2, max_size=6),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(0, 3),
)
def test_only_line_feeds_end_a_text(texts, line_end, encoding, trailing_count):
    content = (line_end.join(texts) + line_end * trailing_count).encode(encoding)
    assert read_texts(content) == read_texts(gzip.compress(content)) == texts


def test_an_empty_line_is_an_item_only_if_it_has_a_label():
    assert read_texts(b"x\n\ny\n\n", read_gold(b"a\nb\na\n", Task())) == ["x", "", "y"]
    assert read_texts(b"x\n\ny\n\n", read_gold(b"a\nb\n", Task())) == ["x", "y"]


def test_texts_with_ids_are_matched_by_id():
    gold = read_gold(b"id,label\nt2,a\nt1,b\nt3,a\n", Task())
    content = b'id,text\nt1,"Yes, ""one"""\nt2,two\nt3,three\n'
    assert read_texts(content, gold) == ["two", 'Yes, "one"', "three"]
    assert read_texts(content) == ['Yes, "one"', "two", "three"]
    with pytest.raises(InvalidFile, match="no text for the id 't3'"):
        read_texts(content.replace(b"t3", b"t4"), gold)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"\n", "empty"), ("кафе".encode("cp1251"), "UTF-8"), (b"\0\1", "not a text")]
)
def test_unreadable_texts_are_rejected(content, cause):
    with pytest.raises(InvalidFile, match=cause):
        read_texts(content)
