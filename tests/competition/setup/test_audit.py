import re

import pytest

from baselines.common.files import encode_lines
from baselines.datasets import TEMPLATES
from competition.models import Download, Phase, StoredFile
from competition.setup.services.competitions import create_blank_competition
from scoring import Task, read_gold
from scoring.audit.downloads import can_contain_items
from scoring.task import DEFAULT_LIMITS
from tests.support.archives import build_zip
from tests.support.factories import UserClient, build_upload, run_queued_jobs
from tests.support.setup_pages import SetupClient

PHASE_PATH = "schedule/english/evaluation/"
LABELS = ["joy", "fire"] * 10
TEXTS = [f"word{row} other{row}" for row in range(20)]


@pytest.fixture
def organizer(db):
    return UserClient("organizer", may_organize=True)


@pytest.fixture
def setup_client(organizer):
    client = SetupClient(organizer, create_blank_competition(organizer.user, "Irony").slug)
    client.add_subtask("English", encode_lines(LABELS))
    return client


def store_lines(lines):
    return StoredFile.store_file(build_upload(encode_lines(lines)))


def fetch_checklist(organizer, slug):
    """Return the downloads step and the findings, once the audits have finished."""
    path = f"/api/v1/competitions/{slug}/checklist"
    organizer.api.get(path)
    run_queued_jobs()
    checklist = organizer.api.get(path).json()
    (step,) = (step for step in checklist["steps"] if step["key"] == "downloads")
    return step, [finding for audit in checklist["audits"] for finding in audit["findings"]]


@pytest.mark.parametrize("template", TEMPLATES)
def test_checklist_reports_generated_files_until_removed(organizer, template):
    organizer.api.post("/api/v1/drafts", {"template": template, "slug": "draft"})
    run_queued_jobs()
    step, findings = fetch_checklist(organizer, "draft")
    assert not step["done"] and "Teams still download the template's generated" in step["detail"]
    assert [finding for finding in findings if finding["check"] == "mismatch"] == []
    Download.objects.all().delete()
    Phase.objects.update(test_text=None)
    organizer.user.organized.get().subtasks.update(train_text=None, train_labels=None)
    assert "generated" not in fetch_checklist(organizer, "draft")[0]["detail"]


def test_checklist_requires_downloads_and_test_text_that_match_the_gold(organizer, setup_client):
    for action, texts, is_done in (
        ("downloads", TEXTS[:15], False),
        ("downloads", TEXTS, True),
        ("text", TEXTS[:15], False),
        ("text", ["unrelated text"] * 20, False),
        ("text", TEXTS, True),
    ):
        if action == "text":  # as after a change of the gold, since the form refuses a mismatched text
            Phase.objects.update(test_text=store_lines(texts))
        else:
            setup_client.upload_file(encode_lines(texts), PHASE_PATH, action, "test.txt")
        assert fetch_checklist(organizer, "irony")[0]["done"] == is_done, (action, texts)


@pytest.mark.parametrize(
    ("gold_content", "download", "expected"),
    [
        (b"a\nb\na\n", b"text\none\ntwo\nthree\n", True),
        (b"a\nb\na\n", b'text\n"one\nline\nmore"\ntwo\nthree\n', True),
        (b"a\nb\na\n", b'["one", "two", "three"]', True),
        (b"a\nb\na\n", build_zip({"a.txt": b"one", "b.txt": b"two"}), True),
        (b"a\nb\na\n", b"one\ntwo\n", False),
        (b"id,label\nt1,a\nt2,b\nt3,a\n", b'[{"id": "t3"}, {"id": "t2"}, {"id": "t1"}]', True),
        (b"id,label\nt1,a\nt2,b\nt3,a\n", b"id,text\nt4,one\nt5,two\nt6,three\n", False),
    ],
    ids=["header", "multi-line CSV", "JSON", "archive", "too short", "equal ids", "other ids"],
)
def test_download_is_compared_with_gold(gold_content, download, expected):
    assert can_contain_items([download], read_gold(gold_content, Task()), [], DEFAULT_LIMITS) == expected


def test_mismatched_file_does_not_hide_findings_and_their_items_are_listed(organizer, setup_client):
    setup_client.competition.subtasks.update(train_text=store_lines(TEXTS[:5]), train_labels=store_lines(LABELS))
    setup_client.upload_file(encode_lines(TEXTS[:10] * 2), PHASE_PATH, "text")
    _, findings = fetch_checklist(organizer, "irony")
    assert [(finding["check"], finding["split"]) for finding in findings[:2]] == [
        ("mismatch", "Training data"),
        ("repeats", "Evaluation"),
    ]
    list_path = re.search(r'href="([^"]*)">Download the list', setup_client.get())[1]
    assert organizer.page.get(list_path).content == encode_lines(range(11, 21))


def test_phase_slug_follows_its_title_only_in_a_draft(setup_client):
    setup_client.change_rules("english", "evaluation", title="Practice")
    assert setup_client.current_path.endswith("/english/practice/")
    setup_client.post("", "visibility", visibility="public")
    setup_client.change_rules("english", "practice", title="Trial")
    assert setup_client.get_phase("english", "practice").title == "Trial"
