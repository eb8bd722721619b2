"""Item scorers on a site, where they run in the sandbox."""

import os

import pytest

from baselines.common.files import encode_lines
from competition.models import BackgroundJob, Queue
from leaderboard.models import Analysis
from scoring.errors import UserError
from tallyboard.monitoring.health import has_custom_scorers
from tests.competition.gold.test_documents import post_download
from tests.competition.test_task_types import (
    COMPETITION_API,
    TEST_API,
    check_file,
    get_page,
    import_export,
    read_kit,
    submit_file,
)
from tests.leaderboard.corrections.test_corrections import propose_correction
from tests.support.factories import CompetitionFixture, build_upload, get_board_path, post_json, run_queued_jobs
from tests.support.reports import run_due_analyses
from tests.support.sandbox import needs_sandbox
from tests.support.setup_pages import SetupClient

pytestmark = [pytest.mark.django_db, needs_sandbox]
SCORER = b"""
import os, socket, time
assert socket.gethostname() == "scorer", "not in the sandbox"
LOWER_IS_BETTER = ["rmse"]

def validate_prediction(prediction):
    assert "question" not in open("/app/input/request.json").read().partition('"arguments"')[2]
    if not prediction["result"].isdigit():
        raise ValueError("result must be an integer")

def score_item(gold, prediction):
    if prediction["result"] == "1000001":
        print("SECRET printed")
        raise ValueError("SECRET " + gold["result"])
    if prediction["result"] == "1000002":
        return {"squared": "SECRET"}
    if prediction["result"] == "1000003":
        time.sleep(60)
    if prediction["result"] == "1000004":
        bytearray(4 * 1024**3)
    error = int(gold["result"]) - int(prediction["result"])
    return {"squared": error**2, "exact": error == 0}

def compute_scores(totals, item_count):
    assert totals["squared"] < 1e16, "SECRET total"
    return {"rmse": (totals["squared"] / item_count) ** 0.5, "exact": totals["exact"] / item_count}
"""
RESULTS = [7000 + index**3 % 997 for index in range(200)]
GOLD = encode_lines(["id,question,result", *(f"t{i},What is {i}?,{result}" for i, result in enumerate(RESULTS))])
INPUT = encode_lines(line.rpartition(",")[0] for line in GOLD.decode().splitlines())


def build_run(offset=0, first=None):
    results = [first or RESULTS[0], *(result + offset * (i % 2) for i, result in enumerate(RESULTS[1:], 1))]
    return encode_lines(["id,result", *(f"t{i},{result}" for i, result in enumerate(results))])


def host_task(test_rules=None, source=SCORER, **subtask):
    phases = {"test": {"gold": "gold.csv", "downloads": ["input.csv"]}}
    subtasks = [{"slug": "english", "item_scorer": "metric.py", "phases": phases} | subtask]
    files = {"metric.py": source, "gold.csv": GOLD, "input.csv": INPUT}
    return CompetitionFixture(subtasks=subtasks, files=files, test=test_rules)


def test_private_split_correction_intervals_and_report():
    fixture = host_task({"private": {"share": 0.5, "seed": 1}})
    assert has_custom_scorers()
    submission = submit_file(fixture, fixture.captain, build_run(2))
    submit_file(fixture, fixture.rival, build_run(20))
    assert (submission.status, submission.queue, submission.results.count()) == ("scored", Queue.CUSTOM, 2)
    assert sorted(result.scores["rmse"] for result in submission.results.all()) == pytest.approx([2**0.5] * 2, abs=0.2)
    corrected = SCORER.replace(b'"rmse"', b'"error"').replace(b"LOWER_IS_BETTER", b"UNUSED")
    assert "SyntaxError" in propose_correction(fixture, f"{TEST_API}/correction", scorer=build_upload(b"("))["detail"]
    preview = propose_correction(fixture, f"{TEST_API}/correction", scorer=build_upload(corrected))
    assert preview["changes"][0] == {"team": "Wrens", "rank_before": 2, "rank_after": 1}
    assert post_json(fixture.organizer, f"{TEST_API}/correction/switch").json()["switched"]
    assert post_json(fixture.organizer, f"{TEST_API}/publish").status_code == 200
    run_due_analyses()
    rows = fixture.get_board(fixture.visitor, "test")["rows"]
    assert all(row["interval"][0] < row["scores"]["error"] < row["interval"][1] for row in rows)
    assert rows[0]["group"] != rows[1]["group"]
    get_page(fixture.organizer, f"{get_board_path('test')}report/")
    get_page(fixture.organizer, submission.get_absolute_url())
    assert set(Analysis.objects.values_list("queue", "status")) == {(Queue.CUSTOM, "done")}
    assert Analysis.objects.count() >= 2


@pytest.mark.parametrize(
    ("first", "log"),
    [
        (1000001, "line 14, in score_item"),
        (1000002, "strings to numbers"),
        (1000003, "cause: time"),
        (1000004, "MemoryError"),
        (10**9, "SECRET total"),
    ],
)
def test_scorer_error_fails_the_upload_and_only_organizers_see_it(settings, mailoutbox, first, log):
    fixture = host_task({"limit": {"total": 1}})
    settings.SCORER_LIMITS = {"seconds": 2 if first == 1000003 else 60}
    submission = submit_file(fixture, fixture.captain, build_run(first=first))
    assert submission.status == "failed"
    assert log in get_page(fixture.organizer, submission.get_absolute_url())
    texts = [get_page(fixture.captain, submission.get_absolute_url()), submission.detail, submission.reason]
    texts += [fixture.captain.api.get(f"/api/v1/submissions/{submission.pk}").text, *(m.body for m in mailoutbox)]
    assert not [text for text in texts if "SECRET" in text or log in text or "metric.py" in text]
    settings.SCORER_LIMITS = {}
    assert submit_file(fixture, fixture.captain, build_run()).status == "scored"


def test_successful_retry_removes_the_traceback(monkeypatch):
    fixture = host_task()
    with monkeypatch.context() as patch:
        patch.setattr("competition.models.item_scorers.send_to_sandbox", lambda *_: b'{"error": "MemoryError"}')
        submission = submit_file(fixture, fixture.captain, build_run())
    assert "MemoryError" in get_page(fixture.organizer, submission.get_absolute_url())
    assert post_json(fixture.organizer, f"/api/v1/submissions/{submission.pk}/retry").status_code == 200
    assert "MemoryError" not in get_page(fixture.organizer, submission.get_absolute_url())
    assert submission.results.exists()


def test_format_check_kit_leak_check_and_export():
    fixture = host_task(primary="exact")
    check = check_file(fixture, build_run(first="x"))
    assert (check["status"], check["detail"]) == ("invalid", "Line 2: result must be an integer")
    assert submit_file(fixture, fixture.captain, build_run(first="x")).detail == check["detail"]
    kit = read_kit(fixture)
    assert kit["samples/test.txt"].splitlines() == [b'{"id": "t%d", "result": "0"}' % i for i in range(200)]
    assert not any(b"score_item" in content for content in kit.values())
    assert set(BackgroundJob.objects.values_list("queue", flat=True)) == {Queue.CUSTOM}
    assert submit_file(fixture, fixture.captain, kit["samples/test.txt"]).status == "scored"
    for download in (GOLD, build_run(), build_run(first=5)):
        assert post_download(fixture, download)["status"] == "invalid"
    fixture.organizer.api.get(f"{COMPETITION_API}/checklist")
    run_queued_jobs()
    assert fixture.organizer.api.get(f"{COMPETITION_API}/checklist").json()["audits"][0]["status"] == "done"
    copy = import_export(fixture)
    assert (copy.task, copy.primary) == (fixture.get_phase("test").scoring.task, "exact")


def test_kit_says_that_there_is_no_sample():
    kit = read_kit(host_task(source=b"score_item = lambda g, p: {'x': 1 / int(p['result'])}"))
    assert "samples/test.txt" not in kit
    assert b"This phase has no sample" in kit["README.txt"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"source": b"import absent_module"}, "No module named 'absent_module'"),
        ({"source": b"\xff"}, "one Python file in UTF-8"),
        ({"primary": "mae"}, "primary must be one of rmse, exact"),
        ({"metrics": ["mae"]}, "no score 'mae'"),
        ({"type": "qa"}, "either type or item_scorer"),
    ],
)
def test_import_rejects_an_unusable_scorer(fields, message):
    with pytest.raises(UserError, match=message):
        host_task(**fields)


def test_import_without_a_sandbox_does_not_run_the_scorer(monkeypatch):
    monkeypatch.setattr("scoring.sandbox.bubblewrap.shutil.which", lambda name: None)
    with pytest.raises(UserError, match="only in a sandbox"):
        host_task(source=b"import os; os.environ['SCORER_RAN'] = '1'")
    assert "SCORER_RAN" not in os.environ


def test_page_and_api_set_and_remove_an_item_scorer(fixture):
    setup_client = SetupClient(fixture.organizer)
    setup_client.upload_file(GOLD)
    page = setup_client.post(setup_client.current_path, "reparse", type="qa", scorer_file=build_upload(SCORER))
    assert "Item scorer" in page
    setup_client.confirm_gold(title="New", primary="rmse", phases=["test"])

    def list_metric_keys():
        return [metric.key for metric in fixture.get_phase("test", "new").scoring.metrics]

    assert list_metric_keys() == ["rmse", "exact"]
    setup_client.change_scoring("new", type="item_scorer", primary="exact")
    assert list_metric_keys() == ["exact", "rmse"]
    setup_client.change_scoring("new", type="regression", primary="mae", value_column="result")
    assert list_metric_keys()[0] == "mae"
    page = setup_client.change_scoring("new", scorer_file=build_upload(b"("))
    assert "SyntaxError" in page
    assert '<option value="regression" selected>' in page
    setup_client.change_scoring("new", scorer_file=build_upload(SCORER))
    assert list_metric_keys() == ["rmse", "exact"]
    source = b"score_item = lambda g, p: {'a': 1, 'b': 2}"
    fields = {"file": build_upload(source), "primary": "b"}
    job = fixture.organizer.api.post(f"{COMPETITION_API}/subtasks/new/item-scorer", fields).json()
    run_queued_jobs()
    assert fixture.organizer.api.get(f"/api/v1/setup-jobs/{job['id']}").json()["detail"] == ""
    assert list_metric_keys() == ["b", "a"]
    jobs = BackgroundJob.objects.filter(arguments__task__type="item_scorer")
    assert set(jobs.values_list("queue", flat=True)) == {Queue.CUSTOM}
