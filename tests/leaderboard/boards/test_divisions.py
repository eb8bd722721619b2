import pytest

from competition.core.errors import Conflict
from competition.teams.services.members import edit_team
from leaderboard.decisions.services import carry_entries
from tests.support.courses import (
    TEAM_QUESTION,
    UPLOAD_QUESTION,
    parse_csv_response,
    patch_settings,
    publish_phase,
    submit_to_division,
)
from tests.support.factories import (
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_board_path,
    get_phase_api_path,
    post_json,
    run_queued_jobs,
)
from tests.support.tracks import TrackFixture, build_track_zip, get_track_api_path


def list_ranks(fixture, division, path=None):
    response = fixture.organizer.api.get(f"{path or get_phase_api_path()}/leaderboard", {"division": division})
    return [(row["rank"], row["team"]) for row in response.json()["rows"]]


def list_runs(fixture, division, phase="trial"):
    response = fixture.organizer.api.get(f"{get_phase_api_path(phase)}/leaderboard", {"division": division})
    return [row["run"] for row in response.json()["rows"]]


def set_answer(fixture, user_client, answer):
    viewer = fixture.get_viewer(user_client)
    edit_team(viewer, viewer.team.name, {TEAM_QUESTION["text"]: answer})


def test_team_division_follows_the_answer_until_publishing(db):
    fixture = CompetitionFixture(questions=[TEAM_QUESTION])
    fixture.submit_run(fixture.captain, 0)
    fixture.submit_run(fixture.rival, 2)
    set_answer(fixture, fixture.rival, "Students")
    assert (list_ranks(fixture, "students"), list_ranks(fixture, "Others")) == ([(1, "Wrens")], [])
    set_answer(fixture, fixture.captain, "Students")
    assert list_ranks(fixture, "Students") == [(1, "Otters"), (2, "Wrens")]
    set_answer(fixture, fixture.captain, "Others")
    publish_phase(fixture)
    with pytest.raises(Conflict, match="keeps its division"):
        set_answer(fixture, fixture.captain, "Students")
    assert patch_settings(fixture, questions=[]).status_code == 409
    rows = parse_csv_response(fixture.visitor.page.get(f"{get_board_path()}csv/?division=Students"))
    assert [(row["rank"], row["team"]) for row in rows] == [("1", "Wrens")]
    assert fixture.visitor.page.get(f"{get_board_path()}?division=Nobody").status_code == 404
    response = fixture.visitor.api.get(f"{get_phase_api_path()}/leaderboard?division=Nobody")
    assert (response.status_code, "Choose one of: " in response.json()["detail"]) == (404, True)


@pytest.mark.parametrize(
    ("counts", "expected_indices"), [("best", [0, 1, 0]), ("last", [2, 3, 3]), ("chosen", [0, 1, 1])]
)
def test_team_has_an_entry_in_each_upload_division(db, counts, expected_indices):
    fixture = CompetitionFixture(upload_question=UPLOAD_QUESTION, trial={"counts": counts})
    divisions = UPLOAD_QUESTION["choices"]
    runs = [submit_to_division(fixture.captain, divisions[index % 2].lower(), index)["id"] for index in range(4)]
    for run in runs[:2] if counts == "chosen" else ():
        post_json(fixture.captain, f"/api/v1/submissions/{run}/role", role="primary")
    assert [list_runs(fixture, name) for name in (*divisions, "")] == [[runs[index]] for index in expected_indices]


def test_upload_without_a_valid_division_is_refused(db):
    fixture = CompetitionFixture(upload_question=UPLOAD_QUESTION)
    for division in ("", "Closed"):
        assert "Constrained, Unconstrained" in submit_to_division(fixture.captain, division)["detail"]
    data = {"phase": fixture.get_phase().pk, "file": build_upload(build_predictions()), "division": "Constrained"}
    assert fixture.captain.page.post("/competitions/emoji/submit/", data).status_code == 302
    assert fixture.otters.submissions.get().division == "Constrained"


def test_publishing_seals_divisions_and_a_change_makes_a_version(db):
    fixture = CompetitionFixture(upload_question=UPLOAD_QUESTION)
    best_run = submit_to_division(fixture.captain, "Unconstrained", 0)["id"]
    moved_run = submit_to_division(fixture.captain, "Constrained", 2)["id"]
    publish_phase(fixture)
    path, body = f"/api/v1/submissions/{moved_run}/division", {"division": "Unconstrained", "note": "Extra data"}
    assert [post_json(client, path, **body).status_code for client in (fixture.captain, fixture.organizer)] == [
        409,
        200,
    ]
    documents = [fixture.visitor.api.get(f"{get_phase_api_path()}/versions/{version}").json() for version in (1, 2)]
    sealed_runs = [[[row["submission_id"] for row in rows] for rows in doc["divisions"].values()] for doc in documents]
    assert sealed_runs == [[[moved_run], [best_run]], [[], [best_run]]]
    assert documents[1]["note"] == "Divisions that change: Constrained. Reason: Extra data"
    assert list_runs(fixture, "Constrained") == []
    assert "Otters" in fixture.visitor.page.get(f"{get_board_path()}versions/1/?division=Constrained").text


def test_track_table_ranks_within_a_division_before_and_after_publishing(db):
    fixture, path = TrackFixture(upload_question=UPLOAD_QUESTION), get_track_api_path("b")
    uploads = [
        (fixture.captain, "Unconstrained", 0),
        (fixture.captain, "Constrained", 4),
        (fixture.rival, "Constrained", 2),
    ]
    for user_client, division, error_count in uploads:
        file = build_upload(build_track_zip({"b-deu": error_count, "b-eng": error_count}), "run.zip")
        user_client.api.post(f"{path}/submissions", {"file": file, "division": division})
    run_queued_jobs()
    expected = [[(1, "Otters"), (2, "Wrens")], [(1, "Wrens"), (2, "Otters")], [(1, "Otters")]]
    for _ in range(2):
        assert [list_ranks(fixture, name, path) for name in ("", "Constrained", "Unconstrained")] == expected
        assert fixture.organizer.api.post(f"{path}/publish").status_code == 200
    response = fixture.visitor.page.get(
        "/competitions/emoji/leaderboards/b/trial/?division=Constrained&file=ranking.csv"
    )
    assert [row["team"] for row in parse_csv_response(response)] == ["Wrens", "Otters"]


def test_division_of_a_blind_phase_is_hidden(db):
    fixture = CompetitionFixture(upload_question=UPLOAD_QUESTION)
    submit_to_division(fixture.captain, "Constrained", phase="test")
    response = fixture.captain.api.get(f"{get_phase_api_path('test')}/leaderboard?division=Constrained")
    assert response.json() == {"visible": False, "count": 0, "rows": []}


def test_carry_copies_the_entry_of_each_division(db):
    fixture = CompetitionFixture(upload_question=UPLOAD_QUESTION, test={"counts": "last"})
    for division in UPLOAD_QUESTION["choices"]:
        submit_to_division(fixture.captain, division, phase="test")
    assert carry_entries(fixture.get_phase("post"), None) == 2
    run_queued_jobs()
    assert [len(list_runs(fixture, division, "post")) for division in UPLOAD_QUESTION["choices"]] == [1, 1]


@pytest.mark.parametrize(
    ("choices", "message"), [(["One"], "at least two answers"), (["Others", "Rest"], "would be called Others")]
)
def test_invalid_divisions_are_refused(fixture, choices, message):
    response = patch_settings(
        fixture, questions=[TEAM_QUESTION], upload_question={"text": "Which?", "choices": choices}
    )
    assert message in response.json()["detail"]
