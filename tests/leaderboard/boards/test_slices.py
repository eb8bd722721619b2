import json

import pytest

from competition.teams.services.members import edit_team
from leaderboard.models import BOARD, Publication
from leaderboard.reports.services.scheduling import start_analysis
from tests.support.courses import TEAM_QUESTION, patch_settings
from tests.support.factories import CompetitionFixture, get_board_path, get_phase_api_path, post_json, run_queued_jobs

pytestmark = pytest.mark.django_db
LANGUAGES = ["de"] * 90 + ["fr"] * 80 + ["es"] * 40 + ["sw"] * 4
GOLD = "id,language,label\n" + "".join(f"t{i},{language},{'ab'[i % 2]}\n" for i, language in enumerate(LANGUAGES))


def host_sliced_task(**rules):
    subtask = {"slug": "english", "slice_columns": ["language"], "phases": {"trial": {"gold": "sliced.csv"} | rules}}
    return CompetitionFixture(subtasks=[subtask], files={"sliced.csv": GOLD.encode()})


def submit_run(fixture, user_client, *correct_languages):
    labels = ("ab"[index % 2] if language in correct_languages else "a" for index, language in enumerate(LANGUAGES))
    submission = fixture.upload(user_client, "".join(f"t{i},{label}\n" for i, label in enumerate(labels)).encode())
    run_queued_jobs()
    return submission


def get_slice(user_client, name, query=""):
    return user_client.api.get(f"{get_phase_api_path()}/leaderboard?slice={name}{query}")


def test_slice_ranks_the_counted_runs_with_intervals():
    fixture = host_sliced_task()
    submit_run(fixture, fixture.captain, "de", "es")
    submit_run(fixture, fixture.captain, "fr")  # better on French, but not the counted run
    submit_run(fixture, fixture.rival, "fr")
    start_analysis(fixture.get_phase().scoring, BOARD)
    run_queued_jobs()
    wrens, otters = get_slice(fixture.visitor, "language:FR").json()["rows"]
    assert [(row["rank"], row["team"], row["scores"]["accuracy"]) for row in (wrens, otters)] == [
        (1, "Wrens", 1),
        (2, "Otters", 0.5),
    ]
    assert wrens["interval"] == [1, 1]
    assert otters["interval"][0] < otters["scores"]["macro_f1"] < otters["interval"][1] < 0.5
    html = fixture.visitor.page.get(f"{get_board_path()}?slice=language:fr").text
    assert "on the 80 items" in html
    assert "95% interval" in html
    assert "1,Wrens,1.0" in fixture.visitor.page.get(f"{get_board_path()}csv/?slice=language:fr").text


def test_small_slice_and_its_complement_are_hidden_until_publishing():
    fixture = host_sliced_task()
    submission = submit_run(fixture, fixture.captain, "sw")
    assert fixture.get_board(fixture.captain)["slices"] == ["language:de", "language:fr"]
    for name in ("language:sw", "language:es", "language:unknown"):
        assert get_slice(fixture.captain, name).status_code == 404
        assert fixture.captain.page.get(f"{get_board_path()}csv/?slice={name}").status_code == 404
    html = fixture.captain.page.get(submission.get_absolute_url()).text
    assert "French" in html
    assert "Swahili" not in html
    assert get_slice(fixture.organizer, "language:sw").status_code == 200
    post_json(fixture.organizer, f"{get_phase_api_path()}/publish")
    assert get_slice(fixture.visitor, "language:sw").json()["rows"][0]["scores"]["accuracy"] == 1
    assert json.loads(Publication.objects.get().document)["rows"][0]["slices"]["language:de"]["accuracy"] == 0.5


def test_blind_phase_hides_slices():
    fixture = host_sliced_task(results="blind")
    submission = submit_run(fixture, fixture.captain, "de")
    assert get_slice(fixture.captain, "language:de").json() == {"visible": False, "count": 0, "rows": []}
    assert "German" not in fixture.captain.page.get(submission.get_absolute_url()).text


def test_slice_of_the_public_split_excludes_private_items():
    private_ids = "".join(f"t{index}\n" for index in range(1, 90, 2))  # every German item with the label b
    subtask = {"slug": "english", "slice_columns": ["language"]}
    subtask["phases"] = {"trial": {"gold": "sliced.csv", "private": {"file": "private.txt"}}}
    fixture = CompetitionFixture(
        subtasks=[subtask], files={"sliced.csv": GOLD.encode(), "private.txt": private_ids.encode()}
    )
    submit_run(fixture, fixture.captain)
    accuracies = [
        get_slice(user_client, "language:de", "&split=private").json()["rows"][0]["scores"]["accuracy"]
        for user_client in (fixture.captain, fixture.organizer)
    ]
    assert accuracies == [1, 0]


def test_item_with_empty_slice_cell_is_not_isolated_by_subtraction():
    subtask = {"slug": "english", "slice_columns": ["language"], "phases": {"trial": {"gold": "sliced.csv"}}}
    fixture = CompetitionFixture(subtasks=[subtask], files={"sliced.csv": GOLD.replace(",sw,", ",,").encode()})
    assert fixture.get_board(fixture.captain)["slices"] == ["language:de", "language:fr"]


def test_slice_applies_division_pseudonyms_and_members_only():
    fixture = host_sliced_task()
    submit_run(fixture, fixture.captain, "de")
    submit_run(fixture, fixture.rival, "fr")
    assert get_slice(fixture.visitor, "language:fr").json()["count"] == 2
    patch_settings(fixture, questions=[TEAM_QUESTION], pseudonyms=True, members_only="boards")
    edit_team(fixture.get_viewer(fixture.captain), "Otters", {TEAM_QUESTION["text"]: "Students"})
    fixture.otters.refresh_from_db()
    (row,) = get_slice(fixture.rival, "language:fr", "&division=Students").json()["rows"]
    assert (row["rank"], row["team"], row["scores"]["accuracy"]) == (1, fixture.otters.pseudonym, 0.5)
    assert "Otters" not in get_slice(fixture.rival, "language:fr").text
    assert get_slice(fixture.visitor, "language:fr").json() == {"visible": False, "count": 0, "rows": []}
