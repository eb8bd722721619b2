"""Downloads that reveal a blind gold without being identical to it, and similar ones that do not."""

import json
import random

import pytest

from baselines.common.files import encode_lines
from competition.gold.fingerprints import compute_file_fingerprint
from competition.permissions.gold_visibility import is_gold_released
from competition.setup.services.phases import remove_test_text
from scoring.errors import UserError
from tests.support.archives import build_zip
from tests.support.factories import PAST, CompetitionFixture, build_upload, get_phase_api_path, run_queued_jobs
from tests.support.setup_pages import SetupClient

NAMES = {"0": "negative", "1": "neutral", "2": "positive"}


def generate_items(split_name, size):
    rng = random.Random(split_name)
    return [
        {
            "id": f"{split_name}{rng.randrange(10**9)}",
            "row": row,
            "text": f"{split_name} post "
            + " ".join(rng.choices(["so", "very", "good", "bad", "day", "lol"], k=row % 5))
            + f" x{row}",
            "label": (label := rng.choices("012", [6, 3, 1])[0]),
            "name": NAMES[label],
            "labels": ",".join(sorted(tags := rng.sample("abcd", rng.randint(1, 2)))),
            "flags": "\t".join(str(int(tag in tags)) for tag in "abcd"),
            "number": rng.random(),
        }
        for row in range(size)
    ]


TEST, TRAIN = generate_items("test", 400), generate_items("train", 1000)
ID_AND_LABEL, LABEL_ONLY, ROW_AND_LABEL = "{id}\t{label}", "{label}", "{row}\t{label}"


def encode_rows(template, rows=TEST, header=None):
    return encode_lines([*([header] if header else []), *(template.format(**row) for row in rows)])


def shuffle_rows(rows=TEST):
    return random.Random(0).sample(rows, len(rows))


def change_labels(period, rows=TEST):
    replacement = {"label": "2", "labels": "a,b,c", "number": 0.5}
    return [row if index % period else row | replacement for index, row in enumerate(rows)]


def sort_by_label(rows):
    return [row | {"row": index} for index, row in enumerate(sorted(rows, key=lambda row: row["label"]))]


def create_competition(gold, download=None, type_="classification", results="blind"):
    files = {"gold": gold, "texts": encode_rows("{text}"), "data": download or b"Hello"}
    phases = {"test": {"gold": "gold", "test_text": "texts", "downloads": ["data"]}}
    subtasks = [{"slug": "english", "type": type_, "phases": phases}]
    return CompetitionFixture(
        phases=[{"slug": "test", "opens": PAST, "results": results}], subtasks=subtasks, files=files
    )


LEAKS = {
    "other order": (encode_rows(ID_AND_LABEL), encode_rows(ID_AND_LABEL, shuffle_rows())),
    "other order, label in the middle": (
        encode_rows(ID_AND_LABEL),
        encode_rows("{text}\ten\t{label}\t{id}\tweb", shuffle_rows()),
    ),
    "other order, known by the texts": (encode_rows(LABEL_ONLY), encode_rows("{text}\t{label}", shuffle_rows())),
    "other order, as JSON": (encode_rows(ID_AND_LABEL), encode_lines(map(json.dumps, shuffle_rows()[:-1]))),
    "last line missing": (encode_rows(LABEL_ONLY), encode_rows(LABEL_ONLY, TEST[:-1])),
    "first line missing": (encode_rows(LABEL_ONLY), encode_rows(LABEL_ONLY, TEST[1:])),
    "middle line missing": (encode_rows(LABEL_ONLY), encode_rows(LABEL_ONLY, TEST[:200] + TEST[201:])),
    "first third": (encode_rows(LABEL_ONLY), encode_rows(LABEL_ONLY, TEST[:133], header="sentiment_2027")),
    "any third, by id": (encode_rows(ID_AND_LABEL), encode_rows(ID_AND_LABEL, shuffle_rows()[:133])),
    "half left blank": (
        encode_rows(ID_AND_LABEL),
        encode_rows(ID_AND_LABEL, TEST[::2]) + encode_rows("{id}\t", TEST[1::2]),
    ),
    "corrected": (encode_rows(LABEL_ONLY), encode_rows(LABEL_ONLY, change_labels(40))),
    "corrected, by id": (encode_rows(ID_AND_LABEL), encode_rows(ID_AND_LABEL, shuffle_rows(change_labels(40)))),
    "corrected, sorted by label": (
        encode_rows(ID_AND_LABEL, sort_by_label(TEST)),
        encode_rows(ID_AND_LABEL, change_labels(40)),
    ),
    "labels by other names": (encode_rows(LABEL_ONLY), encode_rows("{name}\t{text}", TEST[:-1])),
    "after the training data": (encode_rows(LABEL_ONLY), encode_rows(LABEL_ONLY, TRAIN + TEST)),
    "among the training data": (
        encode_rows(ID_AND_LABEL),
        encode_rows("{id},{text},{label}", shuffle_rows(TRAIN + TEST)),
    ),
    "fastText": (encode_rows(LABEL_ONLY), encode_rows("__label__{label} {text}")),
    "a stray tab": (
        encode_rows(ID_AND_LABEL),
        encode_rows("{id}\t{text}\t{label}", shuffle_rows()).replace(b" x7\t", b"\tx7\t"),
    ),
    "in a zip": (
        encode_rows(LABEL_ONLY),
        build_zip({"train": encode_rows(LABEL_ONLY, TRAIN), "test": encode_rows(LABEL_ONLY, TEST[:-1])}),
    ),
    "numbers, rounded": (
        encode_rows("{id}\t{number}"),
        encode_rows("{id}\t{number:.2f}", shuffle_rows()),
        "regression",
    ),
    "numbers, corrected": (encode_rows("{number}"), encode_rows("{number}\t{text}", change_labels(40)), "regression"),
    "lists, corrected": (
        encode_rows("{id}\t{labels}"),
        encode_rows("{id}\t{labels}", shuffle_rows(change_labels(40))),
        "multilabel",
    ),
    "lists, as columns": (
        encode_rows("{id}\t{labels}"),
        encode_rows("{id}\t{flags}", TEST[:-1], header="id\ta\tb\tc\td"),
        "multilabel",
    ),
}
RARE = [row | {"label": "1" if index % 19 == index % 23 else "0"} for index, row in enumerate(TEST)]
NON_LEAKS = {
    "training labels": (encode_rows(LABEL_ONLY), encode_rows(LABEL_ONLY, TRAIN)),
    "training labels, numbered alike": (encode_rows(ROW_AND_LABEL), encode_rows(ROW_AND_LABEL, TRAIN)),
    "training labels, sorted alike": (
        encode_rows(ROW_AND_LABEL, sort_by_label(TEST)),
        encode_rows(ROW_AND_LABEL, sort_by_label(TEST[:-3])),
    ),
    "training labels, same label cycle": (
        encode_lines(f"t{n},{n % 3}" for n in range(400)),
        encode_lines(f"t{n},{n % 3}" for n in range(900)),
    ),
    "test text": (encode_rows(ID_AND_LABEL), encode_rows("{id}\t{text}")),
    "test text, labels masked": (encode_rows(ID_AND_LABEL), encode_rows("{id}\t{text}\t?")),
    "test text, with authors": (
        encode_rows(ID_AND_LABEL),
        encode_lines(f"{row['id']}\t{row['label']}{row['row'] % 9}" for row in TEST),
    ),
    "a constant sample": (encode_rows(ID_AND_LABEL, RARE), encode_rows("{id}\t0")),
    "a random sample": (encode_rows(LABEL_ONLY), encode_rows(LABEL_ONLY, shuffle_rows())),
    "a good baseline": (encode_rows(ID_AND_LABEL), encode_rows(ID_AND_LABEL, change_labels(8))),
    "a few examples": (encode_rows(ID_AND_LABEL), encode_rows(ID_AND_LABEL, TEST[:40])),
    "training numbers": (encode_rows("{row}\t{number}"), encode_rows("{row}\t{number}", TRAIN), "regression"),
    "constant numbers": (encode_rows("{id}\t{number}"), encode_rows("{id}\t0.5"), "regression"),
    "training lists": (encode_rows("{row}\t{labels}"), encode_rows("{row}\t{labels}", TRAIN), "multilabel"),
    "a picture": (encode_rows(LABEL_ONLY), b"\x89PNG\r\n\x1a\n\0\0"),
    "only separators": (encode_rows(LABEL_ONLY), b",\n;\n" * 300),
}


@pytest.mark.parametrize("case", LEAKS)
def test_near_copy_is_rejected(db, case):
    with pytest.raises(UserError, match="which is secret"):
        create_competition(*LEAKS[case])


@pytest.mark.parametrize("case", NON_LEAKS)
def test_download_without_gold_is_accepted(db, case):
    assert create_competition(*NON_LEAKS[case]).get_phase("test").downloads.count() == 1


def test_near_copy_is_rejected_in_either_upload_order(db):
    fixture = create_competition(encode_rows(LABEL_ONLY), encode_rows(LABEL_ONLY, TRAIN[:399]))
    page = SetupClient(fixture.organizer).upload_file(
        encode_rows(LABEL_ONLY, TEST[:-1]), "schedule/english/test/", "downloads"
    )
    assert "holds much of the gold" in page
    fixture.organizer.api.post(
        f"{get_phase_api_path('test')}/correction", {"gold": build_upload(encode_rows(LABEL_ONLY, TRAIN[:400]))}
    )
    run_queued_jobs()
    assert (
        "data holds much of the gold"
        in fixture.organizer.api.get(f"{get_phase_api_path('test')}/correction").json()["detail"]
    )


def test_partial_gold_download_is_not_release_but_prevents_blind_results(db):
    fixture = create_competition(encode_rows(LABEL_ONLY), encode_rows(LABEL_ONLY, TEST[:200]), results="public")
    assert not is_gold_released(fixture.get_phase("test"))
    assert "which is secret" in SetupClient(fixture.organizer).change_rules("english", "test", results="blind")


def test_file_fingerprint_ignores_row_order_only_with_ids():
    assert compute_file_fingerprint(encode_rows(ID_AND_LABEL)) == compute_file_fingerprint(
        encode_rows("{id},{label}", shuffle_rows())
    )
    assert compute_file_fingerprint(encode_rows(ID_AND_LABEL)) != compute_file_fingerprint(
        encode_rows(ID_AND_LABEL, change_labels(2))
    )
    assert compute_file_fingerprint(encode_rows("{id}")) != compute_file_fingerprint(
        encode_rows("{id}", shuffle_rows())
    )  # the order may be the answer


def test_smaller_training_set_with_same_ids_and_cyclic_labels_is_accepted(db):
    gold, training = (encode_lines(f"t{n},{n % 3}" for n in range(size)) for size in (400, 300))
    assert create_competition(gold, training).get_phase("test").downloads.count() == 1


def test_labelled_copy_is_detected_when_test_text_is_added_later(db):
    fixture = create_competition(encode_rows(LABEL_ONLY))
    remove_test_text(fixture.get_viewer(fixture.organizer), fixture.get_phase("test"))
    setup_client = SetupClient(fixture.organizer)
    setup_client.upload_file(encode_rows("{text}\t{label}", shuffle_rows()), "schedule/english/test/", "downloads")
    assert "much of the gold" in setup_client.upload_file(encode_rows("{text}"), "schedule/english/test/", "text")
    fixture.get_phase("test").downloads.last().delete()
    setup_client.upload_file(encode_rows("{text}"), "schedule/english/test/", "text")
    assert fixture.get_phase("test").test_text.read() == encode_rows("{text}")
