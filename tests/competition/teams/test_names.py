import pytest

from competition.community.services import create_question, search_questions
from tests.competition.teams.test_teams import TEAM_PATH, TEAMS_API_PATH, register_team
from tests.support.factories import UserClient, get_board_path


@pytest.mark.parametrize("name", ["نرم\u200cافزار", "צוות\u200f 1", "👩\u200d💻 Lab", "\u200eNLP"])
def test_name_with_joiner_or_direction_mark_is_stored_unchanged(fixture, name):
    assert register_team(UserClient("ada"), name).json()["name"] == name


@pytest.mark.parametrize(("name", "status"), [("Ott\u200ders", 409), ("\u200d \u200f", 400), ("\u202esrettO", 400)])
def test_invisible_or_misleading_name_is_rejected(fixture, name, status):
    assert register_team(UserClient("ada"), name).status_code == status


def test_duplicate_name_error_is_at_its_field(fixture):
    response = UserClient("ada").page.post(TEAM_PATH, {"name": "otters", "accept_terms": "on"})
    assert list(response.context["form"].errors) == ["name"]


@pytest.mark.parametrize(
    ("name", "search"),
    [
        ("Tübingen", "tubingen"),
        ("Tubingen", "TÜBINGEN"),
        ("Łódź (C++)", "lodz (c+"),
        ("Straße", "straße"),
        ("نرم\u200cافزار", "نرمافزار"),
        ("Ёлка", "елка"),
    ],
)
def test_every_search_ignores_case_and_accents(fixture, name, search):
    user_client = fixture.add_team(name)
    fixture.submit_run(user_client)
    fixture.submit_run(fixture.rival)
    question = create_question(fixture.get_viewer(user_client), f"From {name}", "Hello")
    query, organizer = {"q": search}, fixture.organizer
    assert [row["name"] for row in organizer.api.get(TEAMS_API_PATH, query).json()["rows"]] == [name]
    assert [row.team for row in organizer.page.get(get_board_path(), query).context["page"]] == [name]
    submissions = organizer.page.get("/competitions/emoji/manage/submissions/", query).context["page"]
    assert [submission.team.name for submission in submissions] == [name]
    assert list(search_questions(fixture.get_viewer(user_client), search)) == [question]


def test_board_sorts_accented_names_with_their_base_letter(fixture):
    for name in ("Wolves", "Équipe", "Ørsted", "apes"):
        fixture.submit_run(fixture.add_team(name))
    rows = fixture.organizer.page.get(get_board_path(), {"sort": "team"}).context["page"]
    assert [row.team for row in rows] == ["apes", "Équipe", "Ørsted", "Wolves"]
