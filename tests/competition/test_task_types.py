"""Every task type is hosted completely. The data is that of the type's template."""

import io
import random
import zipfile
from html import unescape

import pytest

from baselines.common.files import encode_lines
from baselines.datasets.task_types import generate_items
from competition.bundles.importer import import_source
from competition.evaluation import gold_cache
from competition.models import Result, Submission
from scoring.errors import UserError
from scoring.task import TASK_TYPES
from scoring.task_types import get_task_type
from tests.competition.gold.test_documents import post_download
from tests.leaderboard.corrections.test_corrections import propose_correction
from tests.support.archives import build_zip
from tests.support.factories import (
    CompetitionFixture,
    build_upload,
    get_board_path,
    get_phase_api_path,
    post_json,
    run_queued_jobs,
)
from tests.support.reports import run_due_analyses
from tests.support.setup_pages import SetupClient

pytestmark = pytest.mark.django_db
all_task_types = pytest.mark.parametrize("task_type", TASK_TYPES)
COMPETITION_API = "/api/v1/competitions/emoji"
TEST_API = get_phase_api_path("test")


def build_file(task_type, field, split="test", error_count=0):
    """The `field` of each item. The first `error_count` items have other values for the same ids and tokens."""
    texts = [getattr(item, field) for item in generate_items(task_type, split)]
    for index in range(error_count):
        if texts[index].endswith("\n"):  # CoNLL
            texts[index] = texts[index].replace("B-", "B-X").replace("I-", "I-X")
        else:
            texts[index] = texts[-1 - index].replace(f"{split}-{len(texts) - index}", f"{split}-{index + 1}")
    return encode_lines(texts)


def host_task(task_type, test_rules=None, files=None, **subtask):
    splits = ("trial", "test")
    data = {f"{split}.{field}": build_file(task_type, field, split) for split in splits for field in ("input", "gold")}
    phases = {
        "trial": {"gold": "trial.gold", "downloads": ["trial.input", "trial.gold"]},
        "test": {"gold": "test.gold", "downloads": ["test.input"], "test_text": "test.input"},
        "post": {"gold": "test.gold"},
    }
    subtasks = [{"slug": slug, "type": task_type, "phases": phases} | subtask for slug in ("english", "spanish")]
    return CompetitionFixture(subtasks=subtasks, files=data | (files or {}), test=test_rules)


def submit_file(fixture, user_client, content, phase="test"):
    submission = fixture.upload(user_client, content, phase)
    run_queued_jobs()
    return Submission.objects.get(pk=submission.pk)


def check_file(fixture, content, phase="test"):
    job = fixture.captain.api.post(f"{get_phase_api_path(phase)}/checks", {"file": build_upload(content)}).json()
    run_queued_jobs()
    return fixture.captain.api.get(f"/api/v1/checks/{job['id']}").json()


def get_page(user_client, path):
    user_client.page.get(path)
    run_queued_jobs()
    response = user_client.page.get(path, follow=True)
    assert response.status_code == 200, path
    return unescape(response.text)


def read_kit(fixture):
    fixture.captain.api.get(f"{COMPETITION_API}/subtasks/english/kit")
    run_queued_jobs()
    kit = zipfile.ZipFile(io.BytesIO(fixture.captain.api.get(f"{COMPETITION_API}/subtasks/english/kit").getvalue()))
    return {name.partition("/")[2]: kit.read(name) for name in kit.namelist()}


def import_export(fixture):
    content = fixture.organizer.api.get(f"{COMPETITION_API}/exports/competition.zip").getvalue()
    return import_source(content, owner=fixture.organizer.user, slug="copy")[0].subtasks.get(slug="english")


@all_task_types
def test_invalid_file_is_explained_without_gold_and_costs_no_attempt(task_type):
    fixture = host_task(task_type, {"limit": {"total": 1}})
    lines = read_kit(fixture)["samples/test.txt"].splitlines(keepends=True)
    # Any text is a segment, so a generation file is invalid only by its length.
    invalid = b"".join([*lines[:2], b'{"id": "test-3", x y\tz\t[\n', *lines[2:]])
    check = check_file(fixture, invalid)
    assert check["status"] == "invalid"
    assert "201 lines" in check["detail"] or "line 3" in check["detail"].lower()
    gold_words = set(build_file(task_type, "gold").decode().split()) - set(invalid.decode().split())
    public_labels = {label.id for label in fixture.get_phase().scoring.task.labels}
    assert not {word for word in gold_words - public_labels if len(word) > 3 and word in check["detail"]}
    submission = submit_file(fixture, fixture.captain, invalid)
    assert (submission.status, submission.detail) == ("invalid", check["detail"])
    assert check["detail"] in get_page(fixture.captain, submission.get_absolute_url())
    assert check_file(fixture, b"".join(lines))["status"] == "done"
    assert submit_file(fixture, fixture.captain, b"".join(lines)).status == "scored"


@all_task_types
def test_private_split_correction_and_published_boards(task_type):
    fixture = host_task(task_type, {"private": {"share": 0.5, "seed": 1}})
    submission = submit_file(fixture, fixture.captain, build_file(task_type, "prediction"))
    submit_file(fixture, fixture.rival, build_file(task_type, "prediction", error_count=30))
    assert fixture.get_board(fixture.captain, "test") == {"visible": False, "count": 0, "rows": []}
    public, private = (
        fixture.organizer.api.get(f"{TEST_API}/leaderboard?split={split}").json() for split in ("public", "private")
    )
    assert [row["team"] for row in private["rows"]] == ["Otters", "Wrens"]
    assert public["rows"][1]["scores"] != private["rows"][1]["scores"]

    preview = propose_correction(
        fixture, f"{TEST_API}/correction", gold=build_upload(build_file(task_type, "gold", error_count=30))
    )
    assert preview["changes"][0] == {"team": "Wrens", "rank_before": 2, "rank_after": 1}
    assert post_json(fixture.organizer, f"{TEST_API}/correction/switch").json()["switched"]
    run_queued_jobs()
    assert post_json(fixture.organizer, f"{TEST_API}/publish").status_code == 200
    run_queued_jobs()

    metrics, board_path = get_task_type(task_type).metrics, get_board_path("test")
    run_due_analyses()
    board = fixture.get_board(fixture.visitor, "test")
    (signature,) = board["signatures"]
    assert signature == Result.objects.latest("pk").signature
    assert (board["rows"][0]["team"], bool(board["rows"][1]["interval"])) == ("Wrens", True)
    for path in (board_path, f"{board_path}?sort=-{metrics[-1].key}", f"{board_path}versions/1/"):
        page = get_page(fixture.visitor, path)
        assert all(text in page for text in (*signature.split(), *(metric.title for metric in metrics)))
    header = ",".join(["rank", "team", *(metric.key for metric in metrics)])
    assert header in fixture.visitor.page.get(f"{board_path}csv/").getvalue().decode()
    assert "Wrens" in get_page(fixture.organizer, "/competitions/emoji/overall/test/")
    assert metrics[0].title in get_page(fixture.captain, submission.get_absolute_url())


@all_task_types
def test_blind_gold_is_not_revealed(task_type):
    fixture = host_task(task_type)
    gold = build_file(task_type, "gold")
    near_copy = build_file(task_type, "gold", error_count=3)
    for download in (gold, build_zip({"data/answers.txt": gold}), near_copy):
        assert post_download(fixture, download)["status"] == "invalid"
    assert post_download(fixture, build_file(task_type, "gold", "trial"))["status"] == "done"
    submission = submit_file(fixture, fixture.captain, build_file(task_type, "prediction"), "post")
    assert fixture.captain.api.get(f"/api/v1/submissions/{submission.pk}").json()["scores"] is None
    assert not fixture.get_board(fixture.captain, "post")["visible"]
    propose_correction(fixture, f"{get_phase_api_path('post')}/correction", gold=build_upload(near_copy))
    assert post_json(fixture.organizer, f"{get_phase_api_path('post')}/correction/switch").json()["switched"]
    assert not fixture.get_board(fixture.captain, "post")["visible"]


@all_task_types
def test_checklist_audit_and_export(task_type):
    task_class = get_task_type(task_type)
    keys = [metric.key for metric in reversed((*task_class.metrics, *task_class.optional_metrics))]
    fixture = host_task(task_type, metrics=keys)
    submission = submit_file(fixture, fixture.organizer, build_file(task_type, "prediction", "trial"), "trial")
    assert set(submission.results.get().scores) == set(keys)
    assert "Upload predictions to Spanish." in get_page(fixture.organizer, "/competitions/emoji/manage/setup/")
    checklist = fixture.organizer.api.get(f"{COMPETITION_API}/checklist").json()
    assert {step["key"] for step in checklist["steps"] if step["done"]} >= {"gold", "downloads"}
    assert [(audit["status"], audit["detail"]) for audit in checklist["audits"]] == [("done", "")] * 2
    assert not [finding for finding in checklist["audits"][0]["findings"] if finding["severity"] == "error"]
    assert f"--metrics={','.join(keys)}" in read_kit(fixture)["README.txt"].decode()
    copy = import_export(fixture)
    assert (copy.task, copy.primary) == (fixture.get_phase().subtask.task, keys[0])


@all_task_types
def test_dropped_gold_becomes_a_subtask_of_its_type(fixture, task_type):
    setup_client, task_class = SetupClient(fixture.organizer), get_task_type(task_type)
    page = setup_client.upload_file(build_file(task_type, "gold"))
    if task_type in ("ranking", "probability"):  # their golds are those of a classification
        assert "labels, rankings or probabilities" in page
        page = setup_client.post(setup_client.current_path, "reparse", type=task_type)
    assert f"{task_class.title}." in page
    setup_client.confirm_gold(title="New", primary=task_class.metrics[1].key, phases=["test"])
    scoring = fixture.get_phase("test", "new").scoring
    assert (scoring.task.type, scoring.items, scoring.metrics[0].key) == (task_type, 200, task_class.metrics[1].key)


@pytest.mark.parametrize(
    ("task_type", "transform_lines"),
    [
        ("generation", sorted),
        ("generation", lambda lines: [*["A line of the training data."] * 300, *lines, "Another line."]),
        ("retrieval", lambda lines: lines[:30]),
        ("sequence", lambda lines: ["token,tag", *(line.replace("\t", ",") for line in lines if line)]),
    ],
)
def test_download_with_an_unaligned_copy_is_rejected(task_type, transform_lines):
    gold, unrelated = (
        "\n".join(item.gold for item in generate_items(task_type, split)[:30]).split("\n")
        for split in ("test", "trial")
    )
    fixture = host_task(task_type, files={"test.gold": encode_lines(gold)}, phases={"test": {"gold": "test.gold"}})
    assert "much of the gold" in post_download(fixture, encode_lines(transform_lines(gold)))["detail"]
    assert post_download(fixture, encode_lines(transform_lines(unrelated)))["status"] == "done"


@pytest.mark.parametrize("separator", ["\n", "\n# sent_id = 1\n", "\n-DOCSTART-\tO\n\n"])
def test_download_with_half_of_a_conll_gold_is_rejected(separator):
    fixture = host_task("sequence")
    for split, status in (("test", "invalid"), ("trial", "done")):
        sentences = [item.gold for item in generate_items("sequence", split)[30:130]]
        assert post_download(fixture, separator.join(sentences).encode())["status"] == status


def test_classification_with_several_targets():
    rows = [(f"t{index}", "ab"[index % 3 == 0], "xyz"[index * index % 7 % 3]) for index in range(30)]
    gold = encode_lines(["id,stance,topic", *map(",".join, rows)])
    subtask = {"value_columns": ["stance", "topic"], "metrics": ["accuracy"], "phases": {"trial": {"gold": "targets"}}}
    fixture = host_task("classification", files={"targets": gold}, **subtask)
    submission = submit_file(fixture, fixture.captain, gold.replace(b",b,", b",a,"), "trial")
    expected = {"accuracy": 5 / 6, "accuracy:stance": 2 / 3, "accuracy:topic": 1}
    assert fixture.get_board(fixture.visitor)["rows"][0]["scores"] == pytest.approx(expected)
    assert "83.33" in get_page(fixture.captain, submission.get_absolute_url())
    assert check_file(fixture, read_kit(fixture)["samples/trial.txt"], "trial")["status"] == "done"
    assert import_export(fixture).task == fixture.get_phase().subtask.task


def test_score_of_one_target_is_a_board_column_and_the_primary():
    def build_rows(anger_sign, joy_sign):
        rows = (f"t{index},{anger_sign * index},{joy_sign * (index * index % 11)}" for index in range(30))
        return encode_lines(["id,anger,joy", *rows])

    subtask = {"metrics": ["mae", "pearson:anger"], "primary": "pearson:anger", "phases": {"test": {"gold": "targets"}}}
    fixture = host_task("regression", files={"targets": build_rows(1, 1)}, **subtask)
    submission = submit_file(fixture, fixture.captain, build_rows(1, -100))
    submit_file(fixture, fixture.rival, build_rows(-1, 1))
    assert post_json(fixture.organizer, f"{TEST_API}/publish").status_code == 200
    run_queued_jobs()
    run_due_analyses()
    best, second = fixture.get_board(fixture.visitor, "test")["rows"]
    assert (best["team"], best["interval"], second["interval"]) == (
        "Otters",
        pytest.approx([1, 1]),
        pytest.approx([-1, -1]),
    )
    board_path = get_board_path("test")
    assert "rank,team,pearson:anger,mae," in fixture.visitor.page.get(f"{board_path}csv/").getvalue().decode()
    for path in (f"{board_path}?sort=pearson:anger", f"{board_path}report/", submission.get_absolute_url()):
        assert "Pearson of anger" in get_page(fixture.organizer, path)
    assert import_export(fixture).primary == "pearson:anger"


@pytest.mark.parametrize(("negative", "positive"), [("-1", "+1"), ("class9", "class10")])
def test_import_keeps_the_positive_class(negative, positive):
    files = {"classes": encode_lines([negative, positive, positive, negative])}
    fixture = host_task("probability", files=files, phases={"trial": {"gold": "classes"}})
    submission = submit_file(fixture, fixture.captain, b"0.1\n0.9\n0.8\n0.2\n", "trial")
    assert submission.results.get().scores["roc_auc"] == 1


def test_parametric_metrics_and_options_are_set_corrected_and_exported():
    fixture = host_task(
        "retrieval", metrics=["map", "ndcg_at_20"], primary="ndcg_at_20", options={"relevance_level": 2}
    )
    submit_file(fixture, fixture.captain, build_file("retrieval", "prediction", "trial"), "trial")
    assert "rank,team,ndcg_at_20,map," in fixture.visitor.page.get(f"{get_board_path()}csv/").getvalue().decode()
    assert "Any other cutoff" in propose_correction(fixture, metrics="ndcg_at_0")["detail"]
    assert "relevance_level" in propose_correction(fixture, option_relevance_level="0")["detail"]
    assert "takes no option_strict" in propose_correction(fixture, option_strict="True")["detail"]
    for fields, precision in (({"metrics": "precision_at_2,map"}, 0.5), ({"option_relevance_level": "1"}, 1)):
        propose_correction(fixture, **fields)
        post_json(fixture.organizer, f"{get_phase_api_path()}/correction/switch")
        assert fixture.get_board(fixture.visitor)["rows"][0]["scores"] == {"precision_at_2": precision, "map": 1}
    assert fixture.get_phase().scoring.primary == "precision_at_2"
    for phase in import_export(fixture).phases.all():
        original = fixture.get_phase(phase.slug).scoring
        assert (phase.scoring.task, phase.scoring.primary) == (original.task, original.primary)


def test_correction_keeps_the_pending_options():
    fixture = host_task("generation")
    submit_file(fixture, fixture.captain, build_file("generation", "prediction", "trial"), "trial")
    propose_correction(fixture, option_lowercase="true")
    propose_correction(fixture, metrics="chrf,wer")
    page = get_page(fixture.organizer, "/competitions/emoji/manage/rankings/english/trial/correction/")
    assert "Metrics: chrF, WER. <code>lowercase=True</code>" in page


def test_page_sets_metrics_and_options():
    fixture = host_task("generation")
    setup_client = SetupClient(fixture.organizer)
    assert "no metric 'map'" in setup_client.change_scoring("english", metrics="map")
    fields = {"option_lowercase": "True", "option_tokenize": "", "option_strict": "True"}
    page = setup_client.change_scoring("english", metrics="chrf, wer", primary="wer", **fields)
    scoring = fixture.get_phase().scoring
    assert ([metric.key for metric in scoring.metrics], scoring.task.options) == (["wer", "chrf"], {"lowercase": True})
    assert 'value="chrf, wer"' in page
    assert '<option value="True" selected>' in page


@pytest.mark.parametrize(
    ("subtask", "message"),
    [
        ({"metrics": ["map"]}, "no metric 'map'"),
        ({"metrics": ["chrf"], "primary": "bleu"}, "primary must be one of chrf, or be listed in metrics"),
        ({"options": {"tokenizer": "zh"}}, "Unknown option 'tokenizer'"),
        ({"options": {"lowercase": "maybe"}}, "Option 'lowercase'"),
    ],
)
def test_invalid_metrics_and_options_are_rejected(subtask, message):
    with pytest.raises(UserError, match=message):
        host_task("generation", **subtask)


@pytest.mark.parametrize(("language", "tokenizer"), [("zh", "zh"), ("zh-Hans", "zh"), ("zh-en", "13a")])
def test_directory_of_references_uses_the_subtask_language(language, tokenizer):
    references = {
        f"references/{split}.txt": build_file("generation", "gold", error_count=50 * split) for split in (0, 1)
    }
    fixture = host_task("generation", files=references, language=language, phases={"trial": {"gold": "references"}})
    submit_file(fixture, fixture.captain, references["references/1.txt"], "trial")
    board = fixture.get_board(fixture.visitor)
    assert board["rows"][0]["scores"]["bleu"] == pytest.approx(1)
    assert {"nrefs:2", f"tok:{tokenizer}"} <= set(board["signatures"][0].split("|"))
    assert import_export(fixture).phases.get().scoring.fingerprint == fixture.get_phase().scoring.fingerprint


def test_missing_tokenizer_is_reported_at_setup(fixture, monkeypatch):
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ja_mecab.MeCab", None)
    setup_client = SetupClient(fixture.organizer)
    page = setup_client.upload_file(encode_lines(f"これはとても大切な{number}番目の文です。" for number in range(30)))
    assert "sacrebleu[ja]" in page
    assert '<option value="generation" selected>' in page
    page = setup_client.post(setup_client.current_path, "reparse", type="generation", option_tokenize="char")
    assert "Is this right?" in page


def test_gold_cache_is_bounded_by_size(monkeypatch):
    fixture = host_task("generation")
    trial, test = (fixture.get_phase(slug).scoring for slug in ("trial", "test"))
    gold_cache.cached_golds.clear()
    byte_count = gold_cache.estimate_entry_bytes(gold_cache.load_cached_gold(test)) - gold_cache.ENTRY_OVERHEAD_BYTES
    assert byte_count > 60 * len(build_file("generation", "gold"))
    monkeypatch.setattr(gold_cache, "ENTRY_OVERHEAD_BYTES", 2 * gold_cache.MAX_BYTES)
    entry = gold_cache.load_cached_gold(trial)
    assert list(gold_cache.cached_golds.values()) == [entry]
    assert gold_cache.load_cached_gold(trial) is entry
    gold_cache.cached_golds.clear()


def test_download_with_reordered_conll_sentences_is_rejected():
    def generate_sentences(seed):
        rng = random.Random(seed)
        tags = ["O", "O", "O", "B-PER", "B-LOC"]
        return ["".join(f"word\t{tag}\n" for tag in rng.choices(tags, k=12)) for _ in range(40)]

    gold = "\n".join(generate_sentences(0)).encode()
    fixture = host_task("sequence", files={"test.gold": gold}, phases={"test": {"gold": "test.gold"}})
    for seed, status in ((0, "invalid"), (1, "done")):
        assert post_download(fixture, "\n".join(sorted(generate_sentences(seed))).encode())["status"] == status


@pytest.mark.parametrize(("perfect_count", "status"), [(40, "invalid"), (20, "done")])
def test_download_with_a_perfect_trec_run_is_rejected(perfect_count, status):
    gold = encode_lines(f"q{query} 0 d{query} 1" for query in range(40))
    fixture = host_task("retrieval", files={"test.gold": gold}, phases={"test": {"gold": "test.gold"}})
    run = (
        f"q{query} Q0 {document} {rank} {1 / rank} run"
        for query in range(40)
        for rank, document in enumerate([f"d{query}", "other"][:: 1 if query < perfect_count else -1], 1)
    )
    assert post_download(fixture, encode_lines(run))["status"] == status
