"""Golds inside structured downloads, files that cannot be searched, sorted golds, and the organizer's confirmations."""

import io
import json
import pickle

import numpy as np
import openpyxl
import pytest
import yaml

from baselines.common.files import encode_lines
from competition.bundles.importer import import_source
from competition.models import Competition
from competition.permissions.gold_visibility import get_effective_visibility, is_gold_released
from scoring.errors import UserError
from tests.competition.gold.test_download_scan import (
    ID_AND_LABEL,
    LABEL_ONLY,
    TEST,
    TRAIN,
    change_labels,
    create_competition,
    encode_rows,
    shuffle_rows,
    sort_by_label,
)
from tests.support.archives import build_zip
from tests.support.binary_formats import build_npy, build_npz, build_parquet, build_tar
from tests.support.factories import (
    PAST,
    CompetitionFixture,
    UserClient,
    build_competition_files,
    build_upload,
    get_phase_api_path,
    run_queued_jobs,
)
from tests.support.setup_pages import SetupClient

PHASE_PAGE = "schedule/english/test/"
COMPETITION_API = "/api/v1/competitions/emoji"
PICKLE = pickle.dumps(["any", "content"])


def select_fields(rows, *fields):
    return [{field: row[field] for field in fields} for row in rows]


def encode_json(value):
    return json.dumps(value).encode()


def build_workbook(rows, state="visible"):
    workbook = openpyxl.Workbook()
    workbook.active.append(["See the next sheet"])
    sheet = workbook.create_sheet("data")
    sheet.sheet_state = state
    for row in rows:
        sheet.append(list(row))
    workbook.save(output := io.BytesIO())
    return output.getvalue()


def build_xml(template, rows):
    return b"<?xml version='1.0'?><corpus><about>Posts</about>" + encode_rows(template, rows) + b"</corpus>"


def group_by_label(rows):
    return {label: [row for row in rows if row["label"] == label] for label in "012"}


FORMATS = {
    "second sheet": lambda rows: build_workbook([("text", "label"), *((row["text"], row["label"]) for row in rows)]),
    "hidden sheet": lambda rows: build_workbook(((row["id"], row["name"]) for row in shuffle_rows(rows)), "veryHidden"),
    "transposed sheet": lambda rows: build_workbook([row[field] for row in rows] for field in ("id", "label")),
    "workbook in a zip": lambda rows: build_zip({"a.xlsx": build_workbook([row["label"]] for row in rows)}),
    "Jupyter checkpoint": lambda rows: build_zip(
        {"a.txt": b"Hi", ".ipynb_checkpoints/a.txt": encode_rows(ID_AND_LABEL, rows)}
    ),
    "JSON key": lambda rows: encode_json({"trial": TRAIN[:3], "test": select_fields(rows, "text", "label")}),
    "JSON array of labels": lambda rows: encode_json({"a": {"b": [{"c": [row["name"] for row in rows]}]}, "n": 1}),
    "JSON map": lambda rows: encode_json({"v": 1, "answers": {row["id"]: row["label"] for row in shuffle_rows(rows)}}),
    "JSON columns": lambda rows: encode_json(
        {"t": {key: [row[key] for row in shuffle_rows(rows)] for key in ("id", "label")}}
    ),
    "JSON pairs": lambda rows: encode_json({"a": [], "b": [[row["id"], row["label"]] for row in shuffle_rows(rows)]}),
    "JSON by label": lambda rows: encode_json(
        {key: [row["id"] for row in group] for key, group in group_by_label(rows).items()}
    ),
    "JSON string": lambda rows: encode_json({"version": 2, "csv": encode_rows("{id},{label}", rows).decode()}),
    "JSON batches": lambda rows: encode_json([{"posts": rows[start : start + 2]} for start in range(0, len(rows), 2)]),
    "nested JSON Lines": lambda rows: encode_lines(
        json.dumps({"id": row["id"], "meta": {"y": row["label"]}}) for row in rows
    ),
    "XML attribute": lambda rows: build_xml('<item label="{label}">{text}</item>', rows),
    "XML child": lambda rows: build_xml('<s id="{id}"><t>{text}</t><a><p>{name}</p></a></s>', shuffle_rows(rows)),
    "XML tag": lambda rows: build_xml("<{name}>{text}</{name}>", rows),
    "XML on one line": lambda rows: build_xml("<label>{label}</label>", rows).replace(b"\n", b""),
    "XML without a root": lambda rows: encode_rows('<doc id="{id}" class="{label}">{text}</doc>', shuffle_rows(rows)),
    "XML by label": lambda rows: (
        b"<a>%b</a>"
        % b"".join(
            b'<class name="%b">%b</class>' % (label.encode(), encode_rows('<post id="{id}"/>', group))
            for label, group in group_by_label(rows).items()
        )
    ),
    "YAML": lambda rows: build_zip(
        {"a.yaml": yaml.safe_dump({"test": select_fields(shuffle_rows(rows), "id", "name")})}
    ),
    "Latin-1": lambda rows: encode_rows("{id}\tcafé\t{label}", shuffle_rows(rows)).decode().encode("latin-1"),
    "Parquet": lambda rows: build_parquet(shuffle_rows(rows)),
    "Parquet in tar.zst": lambda rows: build_tar([("._a", build_parquet(rows))], "w:zst"),
    "npy": lambda rows: build_npy([row["name"] for row in rows]),
    "one-hot npy": lambda rows: build_npy(np.eye(3)[[int(row["label"]) for row in rows]]),
    "npz": lambda rows: build_npz(**{key: [row[key] for row in shuffle_rows(rows)] for key in ("id", "label")}),
}
UNSEARCHABLE = {
    "pickle": PICKLE,
    "pickled array": build_npy([{}]),
    "PDF": b"%PDF-1.7\n1 0 obj",
    "7z": b"7z\xbc\xaf\x27\x1c\0\4",
    "zip member": build_zip({"readme.txt": b"Hello", "train.parquet": b"PAR1\0\0"}),
    "docx": build_zip({"[Content_Types].xml": b"<Types/>"}),
    "damaged zip": build_zip({"a.txt": b"Hello"})[:-9],
    "damaged JSON": b'{"test": [{"label": 1}, ',
    "damaged XML": b"<items><item>a & b</item></items>",
    "deep JSON": b'{"a":' * 5000 + b"1" + b"}" * 5000,
    "deep XML": b"<a>" * 5000 + b"</a>" * 5000,
}


def get_audit_log(competition):
    return " ".join(competition.audit_entries.values_list("action", flat=True))


def post_download(fixture, content, name="extra", **fields):
    job = fixture.organizer.api.post(
        f"{get_phase_api_path('test')}/downloads", {"file": build_upload(content, name), **fields}
    ).json()
    run_queued_jobs()
    return fixture.organizer.api.get(f"/api/v1/setup-jobs/{job['id']}").json()


def patch_json(fixture, path, **body):
    return fixture.organizer.api.patch(path, body, content_type="application/json")


def get_download_step(fixture):
    steps = fixture.organizer.api.get(f"{COMPETITION_API}/checklist").json()["steps"]
    return next(step for step in steps if step["key"] == "downloads")


@pytest.mark.parametrize("name", FORMATS)
def test_structured_download_is_rejected_only_with_the_gold(db, name):
    fixture = create_competition(encode_rows(ID_AND_LABEL), FORMATS[name](TRAIN[:400]))
    assert "which is secret" in post_download(fixture, FORMATS[name](TEST))["detail"]
    assert fixture.get_phase("test").downloads.count() == 1


@pytest.mark.parametrize(
    ("template", "task_type", "create_record"),
    [
        ("{id}\t{labels}", "multilabel", lambda row: {"tags": row["labels"].split(",")}),
        ("{id}\t{labels}", "multilabel", lambda row: dict(zip("abcd", row["flags"].split(), strict=True))),
        ("{id}\t{number}", "regression", lambda row: {"meta": {"intensity": row["number"]}}),
    ],
)
def test_nested_gold_of_another_task_type_is_rejected(db, template, task_type, create_record):
    records = [{"id": row["id"]} | create_record(row) for row in shuffle_rows()]
    with pytest.raises(UserError, match="which is secret"):
        create_competition(encode_rows(template), encode_json({"trial": records[:2], "test": records}), task_type)


@pytest.mark.parametrize("name", ["second sheet", "JSON key", "XML attribute"])
def test_small_gold_is_found_in_a_download_of_another_subtask(db, name):
    subtasks = [{"slug": "english", "phases": {"test": {"gold": "gold"}}}]
    subtasks.append({"slug": "spanish", "phases": {"trial": {"gold": "trial.labels", "downloads": ["data"]}}})
    with pytest.raises(UserError, match="data holds the gold of English"):
        CompetitionFixture(
            subtasks=subtasks, files={"gold": encode_rows(LABEL_ONLY, TEST[:20]), "data": FORMATS[name](TEST[:20])}
        )


@pytest.mark.parametrize("name", UNSEARCHABLE)
def test_unsearchable_download_needs_its_own_confirmation(db, name):
    fixture = create_competition(encode_rows(ID_AND_LABEL))
    assert "extra cannot be checked" in post_download(fixture, UNSEARCHABLE[name], confirm_match=True)["detail"]
    assert "Confirmed" not in get_audit_log(fixture.competition)
    assert post_download(fixture, UNSEARCHABLE[name], confirm_unsearchable=True)["status"] == "done"
    assert "Confirmed that the download extra" in get_audit_log(fixture.competition)


def test_text_that_starts_with_a_bracket_is_searchable(db):
    texts = {"a.txt": b"<user> hello\nbye\n", "b.md": b"[Home](index.md)\n", "c.txt": b"[1] A reference\n"}
    assert create_competition(encode_rows(ID_AND_LABEL), build_zip(texts)).get_phase("test").downloads.count() == 1


def test_page_overrides_a_match_only_with_confirm_match(db):
    fixture = create_competition(encode_rows(ID_AND_LABEL))
    setup_client, content = (
        SetupClient(fixture.organizer),
        build_zip({"gold": encode_rows(ID_AND_LABEL), "model": PICKLE}),
    )
    assert "which is secret" in setup_client.post(
        PHASE_PAGE, "downloads", file=build_upload(content), confirm_unsearchable="on"
    )
    setup_client.post(
        PHASE_PAGE, "downloads", file=build_upload(content), confirm_unsearchable="on", confirm_match="on"
    )
    assert "although it matches the gold of English · Test" in get_audit_log(fixture.competition)
    assert fixture.get_phase("test").downloads.count() == 2
    assert not is_gold_released(fixture.get_phase("test"))


def test_confirmed_match_does_not_cover_a_later_gold(db):
    fixture = create_competition(encode_rows(ID_AND_LABEL))
    post_download(
        fixture, build_zip({"a": encode_rows(ID_AND_LABEL), "b": encode_rows(ID_AND_LABEL, TRAIN)}), confirm_match=True
    )
    fixture.organizer.api.post(
        f"{get_phase_api_path('test')}/correction", {"gold": build_upload(encode_rows(ID_AND_LABEL, TRAIN))}
    )
    run_queued_jobs()
    assert "which is secret" in fixture.organizer.api.get(f"{get_phase_api_path('test')}/correction").json()["detail"]


def test_unsearchable_download_is_confirmed_before_its_phase_turns_blind(db):
    fixture = create_competition(encode_rows(ID_AND_LABEL), PICKLE, results="public")
    setup_client = SetupClient(fixture.organizer)
    assert "data cannot be checked" in setup_client.change_rules("english", "test", results="blind")
    setup_client.post(
        PHASE_PAGE,
        "confirm_download",
        object_id=fixture.get_phase("test").downloads.get().pk,
        confirm_unsearchable="on",
    )
    setup_client.change_rules("english", "test", results="blind")
    assert fixture.get_phase("test").results == "blind"


def test_confirmations_survive_export_and_import(db):
    fixture = create_competition(encode_rows(ID_AND_LABEL))
    post_download(fixture, PICKLE, "model.pkl", confirm_unsearchable=True)
    post_download(fixture, encode_rows(ID_AND_LABEL, change_labels(40)), "baseline.tsv", confirm_match=True)
    content = fixture.organizer.api.get(f"{COMPETITION_API}/exports/competition.zip").getvalue()
    copy, _ = import_source(content, owner=fixture.organizer.user, slug="copy")
    assert list(map(str, copy.subtasks.get().phases.get().team_downloads)) == ["data", "model.pkl", "baseline.tsv"]
    assert copy.audit_entries.filter(action__startswith="Confirmed", actor=fixture.organizer.user).count() == 2


@pytest.mark.parametrize("route", ["api", "page"])
def test_zip_import_takes_confirmations_by_file_name(db, route):
    organizer, content = (
        UserClient("chair", may_organize=True),
        build_zip(build_competition_files(files={"test.text": PICKLE})),
    )
    for name, expected_count in (("trial.labels", 0), ("misspelled", 0), ("test.text", 1)):
        fields = {"file": build_upload(content, "task.zip"), "confirm_unsearchable": name}
        if route == "api":
            organizer.api.post("/api/v1/drafts", fields)
        else:
            organizer.page.post("/new/", fields | {"operation": "zip"})
        run_queued_jobs()
        assert Competition.objects.count() == expected_count
    assert "Confirmed that the download test.text" in get_audit_log(Competition.objects.get())


def create_sorted_rows(prefix):
    return [{"id": f"{prefix}{row}", "text": f"{prefix} post {row}", "label": "ab"[row // 200]} for row in range(400)]


@pytest.mark.parametrize(
    "encode",
    [lambda rows: encode_rows(ID_AND_LABEL, rows), lambda rows: encode_json({"dev": rows, "other": [1]})],
    ids=["TSV", "JSON"],
)
def test_sorted_dev_set_with_other_ids_is_another_test_set(db, encode):
    dev, test = create_sorted_rows("d"), create_sorted_rows("t")
    phases = {"trial": {"gold": "dev", "downloads": ["data"]}, "test": {"gold": "gold"}}
    files = {"dev": encode_rows(ID_AND_LABEL, dev), "data": encode(dev), "gold": encode_rows(ID_AND_LABEL, test)}
    fixture = CompetitionFixture(subtasks=[{"slug": "english", "phases": phases}], files=files)
    assert get_effective_visibility(fixture.get_phase("trial")) == "public"
    assert (is_gold_released(fixture.get_phase("trial")), is_gold_released(fixture.get_phase("test"))) == (True, False)
    assert get_download_step(fixture)["done"]
    indexed = encode_lines(f"{index},{row['id']},{row['label']}" for index, row in enumerate(test))
    for copy in (encode(shuffle_rows(test)), encode_rows(LABEL_ONLY, test), indexed):
        assert "which is secret" in post_download(fixture, copy)["detail"]


def test_sorted_gold_stored_by_the_first_release_stays_protected(db):
    gold = encode_rows(ID_AND_LABEL, create_sorted_rows("t"))
    fixture = create_competition(gold)
    scoring = fixture.get_phase("test").scoring
    (old,) = {part for part in scoring.part_fingerprints if " " not in part} - {scoring.fingerprint}
    scoring.fingerprint, scoring.part_fingerprints = old, {old: "the gold", f"near {old}": "much of the gold"}
    scoring.save()
    assert "holds the gold" in post_download(fixture, gold)["detail"]


SORTED = sort_by_label(TEST)


@pytest.mark.parametrize(
    ("gold", "download", "test_text", "is_leak"),
    [
        (encode_rows(LABEL_ONLY, SORTED), encode_rows("{text}", SORTED), True, True),
        (encode_rows(LABEL_ONLY, SORTED), build_zip({"a.txt": encode_rows("{text}, yes", SORTED)}), False, True),
        (encode_rows(ID_AND_LABEL, SORTED), encode_rows("{id}\t{text}", SORTED), False, True),
        (encode_rows(ID_AND_LABEL, SORTED), encode_rows("{text}", SORTED), False, True),
        (encode_rows(ID_AND_LABEL), encode_json({"test": select_fields(SORTED, "id", "text")}), False, True),
        (encode_rows("{row}\t{label}", SORTED), encode_rows("{row}\t{text}", shuffle_rows(SORTED)), False, True),
        (encode_rows(ID_AND_LABEL, SORTED), encode_rows("{id}\t{text}", shuffle_rows()), False, False),
        (encode_rows(LABEL_ONLY, SORTED), encode_rows("{text}", TRAIN[:400]), True, False),
        (encode_rows(LABEL_ONLY), encode_rows("{text}"), False, False),
    ],
    ids=range(9),
)
def test_checklist_stops_on_a_sorted_blind_gold_whose_text_is_a_download(db, gold, download, test_text, is_leak):
    phase = {"gold": "gold", "downloads": ["data"]} | ({"test_text": "texts"} if test_text else {})
    files = {"gold": gold, "data": download, "texts": encode_rows("{text}", SORTED)}
    step = get_download_step(CompetitionFixture(subtasks=[{"slug": "english", "phases": {"test": phase}}], files=files))
    assert (not step["done"], "sorted by label" in step["detail"]) == (is_leak, is_leak)


@pytest.mark.parametrize("results", ["public", "own"])
def test_near_copy_of_an_open_gold_stops_the_checklist_and_the_opening(db, results):
    phases = {"trial": {"gold": "gold", "downloads": ["data"]}, "test": {"gold": "other"}}
    files = {
        "gold": encode_rows(ID_AND_LABEL),
        "data": encode_rows(ID_AND_LABEL, change_labels(40)),
        "other": encode_rows(ID_AND_LABEL, TRAIN),
    }
    fixture = CompetitionFixture(
        trial={"opens": PAST, "results": results}, subtasks=[{"slug": "english", "phases": phases}], files=files
    )
    Competition.objects.update(visibility="draft")
    step = get_download_step(fixture)
    assert not step["done"] and "data holds much of the gold of English · Trial" in step["detail"]
    assert patch_json(fixture, f"{COMPETITION_API}/settings", visibility="public").status_code == 409
    patch_json(
        fixture, f"{get_phase_api_path()}/downloads/{fixture.get_phase().downloads.get().pk}", confirm_match=True
    )
    assert get_download_step(fixture)["done"]
    assert patch_json(fixture, f"{COMPETITION_API}/settings", visibility="public").status_code == 200


def get_setup_state(fixture):
    subtasks = fixture.competition.subtasks.all()
    phases = ("slug", "phases__scoring", "phases__corrections", "phases__downloads__fingerprints")
    return list(subtasks.values_list("task_fields", *phases)), get_audit_log(fixture.competition)


@pytest.mark.parametrize("page", [PHASE_PAGE, "subtasks/"])
def test_rejected_gold_changes_nothing(fixture, page):
    gold = encode_lines(["0", "secret", "1", "secret", "2", "0", "0"])
    post_download(fixture, gold)
    setup_client, before = SetupClient(fixture.organizer), get_setup_state(fixture)
    setup_client.upload_file(gold, page)
    assert "which is secret" in setup_client.confirm_gold(title="French", primary="macro_f1", phases=["trial", "test"])
    assert get_setup_state(fixture) == before
    assert "secret" not in fixture.visitor.page.get("/competitions/emoji/data/").text
