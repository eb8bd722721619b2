"""Excluding items from a gold, and confirming changes that remove teams from a ranking."""

import pytest
from sklearn.metrics import accuracy_score, f1_score

from baselines.common.files import encode_lines
from competition.definitions.source import open_zip
from competition.evaluation.runner import get_splits
from leaderboard.reports.workers.board import analyse_board
from leaderboard.reports.workers.report import build_report
from leaderboard.reports.workers.runs import BoardRuns
from tests.support.factories import (
    GOLD,
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_board_path,
    get_phase_api_path,
    import_competition,
    post_json,
    run_queued_jobs,
)

PHASE_URL = get_phase_api_path("test")
CORRECTION_URL = f"{PHASE_URL}/correction"
RANKING_PAGE = "/competitions/emoji/manage/rankings/english/test/"
SHORTER_GOLD = encode_lines(GOLD["test"][1:])


def propose_correction(fixture, **fields):
    response = fixture.organizer.api.post(CORRECTION_URL, fields)
    assert response.status_code == 202, response.text
    run_queued_jobs()
    return fixture.organizer.api.get(CORRECTION_URL).json()


def switch_to_correction(fixture, query=""):
    return post_json(fixture.organizer, f"{CORRECTION_URL}/switch{query}")


def exclude_items(fixture, items, **fields):
    assert propose_correction(fixture, excluded_items=items, **fields)["dropped_teams"] == 0
    assert switch_to_correction(fixture).json()["switched"]
    run_queued_jobs()


def get_accuracies(fixture):
    return {row["team"]: row["scores"]["accuracy"] for row in fixture.get_board(fixture.organizer, "test")["rows"]}


def add_ids(content):
    return b"id,label\n" + encode_lines(f"t{row},{label}" for row, label in enumerate(content.decode().split()))


@pytest.fixture
def two_team_board(fixture):
    """The Otters' first prediction is wrong, and the Wrens' first three."""
    fixture.submit_run(fixture.captain, 1, "test")
    fixture.submit_run(fixture.rival, 3, "test")
    return fixture


def test_existing_and_future_runs_are_scored_without_the_excluded_rows(two_team_board):
    exclude_items(two_team_board, "2\r\n1\r\n\r\n2")
    two_team_board.submit_run(two_team_board.add_team("Moles"), 4, "test")
    assert two_team_board.get_phase("test").scoring.excluded_items == ["1", "2"]
    assert get_accuracies(two_team_board) == pytest.approx({"Otters": 1, "Wrens": 8 / 9, "Moles": 7 / 9})
    expected, predicted = GOLD["test"][2:], build_predictions(3, "test").decode().split()[2:]
    scores = two_team_board.get_board(two_team_board.organizer, "test")["rows"][1]["scores"]
    assert scores["macro_f1"] == pytest.approx(f1_score(expected, predicted, average="macro"))
    assert scores["accuracy"] == pytest.approx(accuracy_score(expected, predicted))


def test_items_are_excluded_by_id(db):
    fixture = CompetitionFixture(files={"test.labels": add_ids(build_predictions(0, "test"))})
    fixture.upload(fixture.captain, add_ids(build_predictions(2, "test")), "test")
    run_queued_jobs()
    assert "one of its ids" in propose_correction(fixture, excluded_items="1")["detail"]
    exclude_items(fixture, "t1")
    assert get_accuracies(fixture) == pytest.approx({"Otters": 9 / 10})


@pytest.mark.parametrize("create_value", [lambda: ["1", "3"], lambda: build_upload(b"\xef\xbb\xbf1\n3\n")])
def test_the_api_accepts_a_repeated_field_or_a_file(two_team_board, create_value):
    assert propose_correction(two_team_board, excluded_items=create_value())["excluded_items"] == ["1", "3"]


@pytest.mark.parametrize(
    ("items", "expected"),
    [("0", "from 1 to 11"), ("12", "from 1 to 11"), ("1, 2", "'1, 2'"), (list(range(1, 12)), "no item to score")],
)
def test_invalid_exclusion_is_rejected(two_team_board, items, expected):
    assert expected in propose_correction(two_team_board, excluded_items=items)["detail"]
    assert switch_to_correction(two_team_board).status_code == 409
    assert two_team_board.get_phase("test").scoring.excluded_items == []


def test_exclusions_persist_across_corrections_until_cleared(two_team_board):
    exclude_items(two_team_board, "1")
    assert propose_correction(two_team_board, primary="accuracy", gold=build_upload(build_predictions(2, "test")))[
        "excluded_items"
    ] == ["1"]
    two_team_board.organizer.api.delete(CORRECTION_URL)
    exclude_items(two_team_board, "")
    assert get_accuracies(two_team_board)["Otters"] == pytest.approx(10 / 11)


def test_excluded_rows_are_rejected_if_gold_length_changes(two_team_board):
    exclude_items(two_team_board, "1")
    assert "may name other items" in propose_correction(two_team_board, gold=build_upload(SHORTER_GOLD))["detail"]


def test_an_exclusion_keeps_the_private_split_and_cannot_empty_it(db):
    fixture = CompetitionFixture(test={"private": {"share": 0.5, "seed": 1}})
    fixture.submit_run(fixture.captain, 1, "test")
    before = get_splits(fixture.get_phase("test").scoring)
    private_rows = (before["private"].nonzero()[0] + 1).tolist()
    assert "no private item" in propose_correction(fixture, excluded_items=private_rows)["detail"]
    exclude_items(fixture, "1")
    for split, mask in get_splits(fixture.get_phase("test").scoring).items():
        assert mask.tolist() == [False, *before[split][1:]]
        assert (
            fixture.organizer.api.get(f"{PHASE_URL}/leaderboard?split={split}").json()["rows"][0]["scores"]["accuracy"]
            == 1
        )


def test_intervals_and_reports_ignore_excluded_items(two_team_board):
    exclude_items(two_team_board, "1")
    phase = two_team_board.get_phase("test")
    runs = BoardRuns(phase, phase.scoring, "public")
    assert analyse_board(runs, {})["intervals"][str(two_team_board.otters.submissions.get().pk)] == [1, 1]
    report = build_report(runs)
    assert (report["items"], report["unsolved"]["count"]) == (10, 0)


def test_exclusion_propagates_to_other_phases_publication_and_export(two_team_board):
    exclude_items(two_team_board, "1")
    assert two_team_board.get_phase("post").scoring.excluded_items == ["1"]
    assert post_json(two_team_board.organizer, f"{PHASE_URL}/publish").status_code == 200
    assert two_team_board.visitor.api.get(f"{PHASE_URL}/versions/1").json()["excluded_items"] == ["1"]
    assert (
        "excluded 1 item"
        in two_team_board.captain.page.get(two_team_board.otters.submissions.get().get_absolute_url()).text
    )
    export = two_team_board.organizer.api.get("/api/v1/competitions/emoji/exports/competition.zip").getvalue()
    copy = import_competition(open_zip(export), owner=two_team_board.organizer.user, slug="copy")
    phases = copy.subtasks.get(slug="english").phases.all()
    assert [phase.scoring.excluded_items for phase in phases] == [[], ["1"], ["1"]]


def test_dropping_teams_is_explained_and_needs_confirmation(two_team_board):
    preview = propose_correction(two_team_board, gold=build_upload(SHORTER_GOLD))
    assert preview["dropped_teams"] == 2
    assert all("11 predictions" in preview["drop_reasons"][team] for team in ("Otters", "Wrens"))
    for query in ("", "?confirm_dropped_teams=1"):
        response = switch_to_correction(two_team_board, query)
        assert response.status_code == 409
        assert all(part in response.json()["detail"] for part in ("2 of 2 teams", "11 predictions", "excluded items"))
    assert len(get_accuracies(two_team_board)) == 2
    assert switch_to_correction(two_team_board, "?confirm_dropped_teams=2").json()["switched"]
    assert get_accuracies(two_team_board) == {}
    assert two_team_board.competition.audit_entries.filter(action__contains="leave the ranking: 2").exists()


def test_the_page_needs_confirmation_to_drop_teams(two_team_board):
    decision, page = (
        {"switch": propose_correction(two_team_board, gold=build_upload(SHORTER_GOLD))["id"]},
        two_team_board.organizer.page,
    )
    assert "Remove 2 teams from the ranking" in page.get(f"{RANKING_PAGE}correction/").text
    assert page.post(f"{RANKING_PAGE}correction/decide/", decision).status_code == 409
    page.post(f"{RANKING_PAGE}correction/decide/", decision | {"confirm_dropped_teams": 2})
    assert get_accuracies(two_team_board) == {}


def test_a_team_that_uploads_after_the_preview_is_not_dropped_without_confirmation(two_team_board):
    propose_correction(two_team_board, gold=build_upload(SHORTER_GOLD))
    two_team_board.submit_run(two_team_board.add_team("Moles"), 0, "test")
    assert not switch_to_correction(two_team_board, "?confirm_dropped_teams=2").json()["switched"]
    run_queued_jobs()
    preview = two_team_board.organizer.api.get(CORRECTION_URL).json()
    assert (preview["switched"], preview["dropped_teams"], len(get_accuracies(two_team_board))) == (False, 3, 3)
    assert switch_to_correction(two_team_board, "?confirm_dropped_teams=3").json()["switched"]


def test_a_stale_discard_keeps_the_newer_correction(two_team_board):
    stale_id = propose_correction(two_team_board, primary="accuracy")["id"]
    current_id = propose_correction(two_team_board, excluded_items="1")["id"]
    decide_url = f"{RANKING_PAGE}correction/decide/"
    for data in ({"discard": stale_id}, {"discard": ""}, {}):
        assert two_team_board.organizer.page.post(decide_url, data).status_code == 409
    assert two_team_board.organizer.api.delete(f"{CORRECTION_URL}?id={stale_id}").status_code == 409
    assert switch_to_correction(two_team_board, f"?id={stale_id}").status_code == 409
    assert two_team_board.get_phase("test").corrections.get().pk == current_id
    two_team_board.organizer.page.post(decide_url, {"discard": current_id})
    assert not two_team_board.get_phase("test").corrections.exists()


def test_publishing_an_emptied_ranking_needs_confirmation(two_team_board):
    propose_correction(two_team_board, gold=build_upload(SHORTER_GOLD))
    switch_to_correction(two_team_board, "?confirm_dropped_teams=2")
    run_queued_jobs()
    response = post_json(two_team_board.organizer, f"{PHASE_URL}/publish")
    assert (response.status_code, "ranking is empty" in response.json()["detail"]) == (409, True)
    assert (
        "Publish this ranking anyway"
        in two_team_board.organizer.page.post(f"{get_board_path('test')}publish/", follow=True).text
    )
    assert not two_team_board.get_phase("test").published_at
    two_team_board.organizer.page.post(f"{get_board_path('test')}publish/", {"confirm": "on"})
    assert two_team_board.get_phase("test").published_at


def test_publishing_after_dropping_teams_needs_confirmation(two_team_board):
    propose_correction(two_team_board, gold=build_upload(SHORTER_GOLD))
    switch_to_correction(two_team_board, "?confirm_dropped_teams=2")
    two_team_board.upload(two_team_board.captain, SHORTER_GOLD, "test")
    run_queued_jobs()
    assert "after a correction: 1." in post_json(two_team_board.organizer, f"{PHASE_URL}/publish").json()["detail"]
    assert post_json(two_team_board.organizer, f"{PHASE_URL}/publish?confirm=true").status_code == 200


def test_fully_excluded_label_is_omitted_from_macro_average(two_team_board):
    exclude_items(two_team_board, [row for row, label in enumerate(GOLD["test"], 1) if label == "0"])
    assert two_team_board.get_board(two_team_board.organizer, "test")["rows"][0]["scores"]["macro_f1"] == 1


def test_gold_with_missing_id_suggests_exclusion(db):
    fixture = CompetitionFixture(files={"test.labels": add_ids(build_predictions(0, "test"))})
    fixture.upload(fixture.captain, add_ids(build_predictions(2, "test")), "test")
    run_queued_jobs()
    preview = propose_correction(
        fixture, gold=build_upload(add_ids(build_predictions(0, "test")).replace(b"t3,0\n", b""))
    )
    assert (preview["dropped_teams"], "excluded items" in preview["warning"]) == (1, True)
