import gzip

import pytest

from competition.bundles.importer import import_source
from competition.definitions import importer
from competition.evaluation import program_runner
from competition.evaluation.program_runner import find_report, parse_scores
from competition.models import Competition, Correction, Program, Queue, ScoringVersion
from leaderboard.decisions.services import carry_entries
from scoring.errors import UserError
from scoring.sandbox import Environment, SandboxUnavailable
from tests.support.archives import build_zip
from tests.support.binary_formats import build_tar
from tests.support.custom_scorer import COLUMNS, SCORER, TEST, TRIAL, CustomScorerFixture
from tests.support.factories import build_upload, get_board_path, get_phase_api_path, post_json, run_queued_jobs
from tests.support.sandbox import needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.django_db]


def get_ranks(fixture, phase="trial"):
    return [(row["team"], row["rank"]) for row in fixture.get_board(fixture.organizer, phase)["rows"]]


def test_board_shows_visible_and_computed_columns():
    fixture = CustomScorerFixture()
    submission = fixture.submit_answer(fixture.captain, "a b c x")
    assert submission.queue == Queue.CUSTOM
    assert fixture.get_board(fixture.visitor)["rows"][0]["scores"] == {
        "right": 0.75,
        "first": 1,
        "last": 0,
        "ends": 0.5,
    }
    assert (
        '<td class="number primary">0.750</td><td class="number">1</td>'
        in fixture.visitor.page.get(get_board_path()).text
    )
    assert "0.987654" in fixture.organizer.page.get(submission.get_absolute_url()).text
    assert "0.987" not in fixture.captain.page.get(submission.get_absolute_url()).text


def test_scorer_gets_files_without_top_directory_and_os_metadata():
    fixture = CustomScorerFixture()
    files = {"run/answer.txt": TRIAL, "run/metadata": b"command: touch /app/input/res/ran", "run/.DS_Store": b"x"}
    submission = fixture.submit_answer(fixture.captain, build_zip(files | {"__MACOSX/run/._answer.txt": b"x"}))
    assert "I got ['answer.txt', 'metadata']" in submission.outputs.get().log


def test_scorer_gets_tar_archives_and_compressed_files_unpacked():
    files = {"gold.tar.gz": build_tar([("gold.txt", TRIAL)], "w:gz")}
    fixture, members = CustomScorerFixture(trial={"gold": "gold.tar.gz"}, files=files), [("./run/answer.txt", TRIAL)]
    for content in (build_tar(members), build_tar(members, "w:xz"), gzip.compress(TRIAL)):
        assert fixture.submit_answer(fixture.captain, content).outputs.get().scores["right"] == 1


def test_scorer_that_opens_archives_gets_them_unchanged():
    scorer = b"import gzip\n" + SCORER.replace(
        b'open("/app/input/" + name)', b'(gzip.open if "res/" in name else open)("/app/input/" + name, "rt")'
    )
    fixture = CustomScorerFixture(files={"scorer/score.py": scorer})
    assert fixture.submit_answer(fixture.captain, gzip.compress(TRIAL)).outputs.get().scores["right"] == 1


@pytest.mark.parametrize(
    ("directory", "expected"),
    [("en", ["en/a"]), ("answer", ["a", "answer/a"]), ("res", ["a"]), ("run-7", ["a"])],
)
def test_expected_top_directory_is_kept(directory, expected):
    code = {"score.py": b"open(os.path.join(given, 'res', 'answer', 'a'))"}
    assert (
        sorted(program_runner.strip_top_directory({f"{directory}/a": b"a"}, ["en/gold", "de/gold"], code)) == expected
    )


def build_scorer_files(text):
    return {"scorer/score.py": f"open('/app/output/scores.txt', 'w').write({text})"}


def test_score_beyond_storage_limit_is_used():
    fixture = CustomScorerFixture(
        files=build_scorer_files("''.join(f'label{n}: 0\\n' for n in range(2000)) + 'right: 1'")
    )
    assert fixture.submit_answer(fixture.captain, TRIAL).results.get().scores["right"] == 1


def test_missing_score_ranks_last_in_its_column():
    by_rank = {"key": "rank", "compute": "mean_rank", "of": ["right", "first"], "lower_is_better": True}
    files = build_scorer_files("open('/app/input/res/answer.txt').read()")
    fixture = CustomScorerFixture(subtask={"columns": [*COLUMNS, by_rank], "primary": "rank"}, files=files)
    fixture.submit_answer(fixture.captain, "first: 1")
    fixture.submit_answer(fixture.rival, "first: 1\nright: 0")
    assert get_ranks(fixture) == [("Wrens", 1), ("Otters", 2)]
    assert fixture.submit_answer(fixture.captain, "last: 1").status == "failed"


def test_python3_command_never_uses_python_2_environment(settings, monkeypatch):
    settings.SCORER_ENVIRONMENTS = {"old": "/old"}
    monkeypatch.setattr(program_runner, "find_environment", lambda path="": Environment(path, 2 if path else 3, ()))
    programs = (Program(environment="old", command=[f"{python} score.py"]) for python in ("python", "python3"))
    assert [program_runner.get_program_environment(program).major for program in programs] == [2, 3]


def test_non_archive_upload_takes_subtask_file_name():
    fixture = CustomScorerFixture(subtask={"file": "answer.txt"})
    fixture.upload(fixture.captain, TRIAL, name="run-7.txt")
    run_queued_jobs()
    assert get_ranks(fixture) == [("Otters", 1)]


@pytest.mark.parametrize(
    ("answer", "status", "cause"),
    [
        ("crash", "failed", "stopped with an error"),
        ("sleep", "failed", "stopped after 2 seconds"),
        ("silent", "failed", "no readable scores.json"),
        ("nan", "failed", "no finite number for right"),
        ("other", "failed", "no finite number for right"),
        (build_zip({"../answer.txt": b"a"}), "invalid", "leads out of the zip"),
        (build_zip({".DS_Store": b"a"}), "invalid", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "zip",
)
def test_scorer_failure_sets_detail_uses_no_attempt_and_adds_no_row(answer, status, cause):
    fixture = CustomScorerFixture(scorer={"seconds": 2 if answer == "sleep" else 60}, trial={"limit": {"total": 1}})
    submission = fixture.submit_answer(fixture.captain, answer)
    assert (submission.status, get_ranks(fixture)) == (status, [])
    assert cause in submission.detail
    assert fixture.upload(fixture.captain, TRIAL).status == "queued"


@pytest.mark.parametrize(
    ("phase", "is_shown", "is_visible_to_team"),
    [("trial", True, True), ("trial", False, False), ("test", True, False), ("post", True, False)],
)
def test_scorer_output_respects_phase_visibility(phase, is_shown, is_visible_to_team):
    fixture = CustomScorerFixture(scorer={"show_log": is_shown, "show_report": is_shown})
    scored, failed = (
        fixture.submit_answer(fixture.captain, "a x", phase),
        fixture.submit_answer(fixture.captain, "crash", phase),
    )
    for user_client, is_visible in (
        (fixture.organizer, True),
        (fixture.captain, is_visible_to_team),
        (fixture.rival, False),
    ):
        for submission in (scored, failed):
            assert ("the gold is" in user_client.page.get(submission.get_absolute_url()).text) == is_visible
        assert user_client.page.get(f"/submissions/{scored.pk}/report/").status_code == (200 if is_visible else 404)


def test_scorer_report_is_served_in_sandboxed_iframe():
    fixture = CustomScorerFixture()
    url = fixture.submit_answer(fixture.captain, TRIAL).get_absolute_url()
    assert "<iframe sandbox src=" in fixture.captain.page.get(url).text
    assert fixture.captain.page.get(f"{url}report/")["Content-Security-Policy"].startswith(
        "sandbox; default-src 'none'"
    )


def test_phase_sharing_blind_gold_is_hidden_until_published():
    fixture = CustomScorerFixture()

    def get_visibilities():
        return [fixture.get_board(fixture.visitor, phase)["visible"] for phase in ("trial", "test", "post")]

    assert get_visibilities() == [True, False, False]
    assert post_json(fixture.organizer, f"{get_phase_api_path('post')}/publish").status_code == 409
    assert post_json(fixture.organizer, f"{get_phase_api_path('test')}/publish").status_code == 200
    assert get_visibilities() == [True, True, True]


@pytest.mark.parametrize(
    "download",
    [TEST, b"\xef\xbb\xbfw\r\nx\r\n\r\ny\r\nz", build_zip({"kit/sample.zip": build_zip({"answer.txt": TEST})})],
    ids=["same", "resaved", "nested"],
)
def test_blind_gold_member_is_rejected_as_download(download):
    with pytest.raises(UserError, match=r"kit holds gold\.txt, from the gold of English · Test"):
        CustomScorerFixture(trial={"downloads": ["kit"]}, files={"kit": download})


def test_non_secret_gold_members_are_accepted_as_downloads():
    downloads = {"downloads": ["trial", "test/input.txt"]}
    fixture = CustomScorerFixture(
        scorer={"not_secret": ["input.txt"]}, test=downloads, files={"test/input.txt": b"posts"}
    )
    assert [str(download) for download in fixture.get_phase("test").downloads.all()] == ["trial.zip", "input.txt"]


def test_correction_reruns_program_on_custom_queue():
    fixture = CustomScorerFixture()
    fixture.submit_answer(fixture.captain, "a b c d")
    fixture.submit_answer(fixture.rival, "a b x x")
    fixture.organizer.api.post(f"{get_phase_api_path()}/correction", {"gold": build_upload(b"a b x x", "gold.txt")})
    run_queued_jobs()
    assert (Correction.objects.get().queue, get_ranks(fixture)[0]) == (Queue.CUSTOM, ("Otters", 1))
    post_json(fixture.organizer, f"{get_phase_api_path()}/correction/switch")
    assert get_ranks(fixture) == [("Wrens", 1), ("Otters", 2)]


def test_carried_entry_is_scored_on_next_gold():
    fixture = CustomScorerFixture()
    fixture.submit_answer(fixture.captain, "a b y z")
    carry_entries(fixture.get_phase("test"), None)
    run_queued_jobs()
    carried = fixture.get_phase("test").submissions.get()
    assert (carried.queue, carried.results.get().scores["ends"]) == (Queue.CUSTOM, 0.5)


def test_mean_rank_depends_on_whole_board():
    by_rank = {"key": "rank", "compute": "mean_rank", "of": ["right", "first"], "lower_is_better": True}
    inverse = {"key": "mrr", "compute": "mean_reciprocal_rank", "of": ["right", "first"]}
    fixture = CustomScorerFixture(subtask={"columns": [*COLUMNS, by_rank, inverse], "primary": "rank"})
    fixture.submit_answer(fixture.captain, "a x x x")
    assert fixture.get_board(fixture.visitor)["rows"][0]["scores"]["rank"] == 1
    fixture.submit_answer(fixture.rival, "x b c d")
    fixture.submit_answer(fixture.add_team("Moles"), "a b c x")
    rows = [
        (row["team"], row["rank"], row["scores"]["rank"], row["scores"]["mrr"])
        for row in fixture.get_board(fixture.visitor)["rows"]
    ]
    assert rows == [("Moles", 1, 1, 1), ("Otters", 2, 1.5, 0.75), ("Wrens", 2, 1.5, 0.75)]


def test_fractional_ranks_of_a_tie_are_the_mean_of_their_positions():
    by_rank = {"key": "rank", "compute": "mean_fractional_rank", "of": ["right"], "lower_is_better": True}
    fixture = CustomScorerFixture(subtask={"columns": [*COLUMNS, by_rank], "primary": "rank"})
    for user_client, answer in (
        (fixture.captain, "a b x x"),
        (fixture.rival, "x x c d"),
        (fixture.add_team("Moles"), "a x x x"),
    ):
        fixture.submit_answer(user_client, answer)
    assert [row["scores"]["rank"] for row in fixture.get_board(fixture.visitor)["rows"]] == [1.5, 1.5, 3]


def test_export_reimports_identically():
    fixture = CustomScorerFixture(
        test={"scorer": {"program": "scorer", "command": ["true", "python3 score.py"], "seconds": 9}}
    )
    exported = fixture.organizer.api.get("/api/v1/competitions/emoji/exports/competition.zip").getvalue()
    import_source(exported, owner=fixture.organizer.user, slug="copy")
    fields = ["columns", "primary", "part_fingerprints", "gold__sha256", "program__archive__sha256"]
    fields += [f"program__{name}" for name in ("command", "seconds", "show_log", "directory")]
    original, copy = (
        list(ScoringVersion.objects.filter(phase__subtask__competition__slug=slug).order_by("pk").values(*fields))
        for slug in ("emoji", "copy")
    )
    assert original == copy
    assert [version["program__seconds"] for version in copy] == [600, 9, 600]


def test_missing_sandbox_rejects_imports_and_fails_uploads(monkeypatch):
    def raise_unavailable():
        raise SandboxUnavailable("Install bubblewrap.")

    fixture = CustomScorerFixture()
    for module in (program_runner, importer):
        monkeypatch.setattr(module, "require_sandbox", raise_unavailable)
    submission = fixture.submit_answer(fixture.captain, TRIAL)
    assert (submission.status, submission.reason) == ("failed", "no sandbox")
    Competition.objects.update(slug="first")
    with pytest.raises(UserError, match="bubblewrap"):
        fixture.import_competition(fixture.organizer)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"subtask": {"columns": []}}, "needs both scorer and columns"),
        ({"subtask": {"primary": "secret"}}, "primary must be one of first, right"),
        ({"subtask": {"labels": "labels.txt"}}, "labels has no effect"),
        ({"subtask": {"columns": [{"key": "right", "compute": "sum", "of": ["gone"]}]}}, "not gone"),
        ({"scorer": {"command": "python 'score.py"}}, "No closing quotation"),
        ({"test": {"opens": 20310301}}, "opens: write a date such as"),
        ({"subtask": {"language": ["en"]}}, "language: Input should be a valid string"),
        (
            {"files": {"tallyboard.yaml": "phases:\n- results: blind\n  results: own"}},
            "results in line 2 is given again",
        ),
        ({"subtask": {"slug": "task a"}}, "slug: a slug has up to 50 letters"),
        ({"files": {"tallyboard.yaml": "phases:\n\t- slug: a"}}, "spaces, not tabs"),
        ({"scorer": {"program": "nowhere"}}, "no file nowhere"),
        ({"test": {"private": {"share": 0.5}}}, "no items can be private"),
    ],
)
def test_invalid_definition_is_rejected_with_cause(changes, cause):
    with pytest.raises(UserError, match=cause):
        CustomScorerFixture(**changes)


@pytest.mark.parametrize(
    ("files", "scores"),
    [
        ({"scores.txt": b"f1:0.5\r\n\r\nloss : 1e-05"}, {"f1": 0.5, "loss": 1e-05}),
        (
            {"scores.txt": b"\xef\xbb\xbf'f1': 0.5 # best\nloss: inf\nname: svm\n"},
            {"f1": 0.5, "loss": None, "name": None},
        ),
        ({"scores.txt": b'{"f1": 0.5}'}, {"f1": 0.5}),
        (
            {"scores.txt": b"f1: 1", "scores.json": b'{"f1": "0.5", "ok": true, "all": [1]}'},
            {"f1": 0.5, "ok": 1, "all": None},
        ),
        ({"scores.txt": b"{f1: 0.5, 'loss': 1e-05, \"n\":2}"}, {"f1": 0.5, "loss": 1e-05, "n": 2}),
        ({"scores.txt": b"f1: 0.5 # of: all\nprivate:\n  f1: 0.9\n"}, {"f1": 0.5, "private": None}),
        ({"scores.txt": b"{'f1': 0.5, 'valid': True, 'late': false}"}, {"f1": 0.5, "valid": 1, "late": 0}),
        ({"scores.txt": b"{f1: 0.5"}, None),
        ({"scores.json": b"[1]"}, None),
        ({"scores.json": b"[" * 100_000}, None),
    ],
)
def test_parse_scores_accepts_every_format(files, scores):
    assert parse_scores(files) == scores


def test_find_report_prefers_named_then_shallowest_page_and_skips_private():
    assert find_report({"a.html": b"a", "detailed_results.html": b"named"}) == b"named"
    assert find_report({"html/a.html": b"deep", "scores.html": b"top"}) == b"top"
    assert find_report({"private/a.html": b"gold"}) == b""


def test_correction_replaces_program():
    fixture = CustomScorerFixture()
    submission = fixture.submit_answer(fixture.captain, "a b c d")
    corrected_scorer = build_zip({"score.py": "open('/app/output/scores.txt', 'w').write('right: 0.25')"})
    fixture.organizer.api.post(
        f"{get_phase_api_path()}/correction", {"scorer": build_upload(corrected_scorer, "scorer.zip")}
    )
    run_queued_jobs()
    post_json(fixture.organizer, f"{get_phase_api_path()}/correction/switch")
    assert fixture.get_board(fixture.visitor)["rows"][0]["scores"]["right"] == 0.25
    assert len({result.scoring.program_id for result in submission.results.all()}) == 2
