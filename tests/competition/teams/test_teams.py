from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from competition.core.errors import Conflict
from competition.models import Invitation, Membership, Team, TermsAcceptance, User
from competition.teams.services.administration import grant_organizer_role, revoke_organizer_role
from competition.teams.services.invitations import create_invitations
from competition.teams.services.members import join_team
from leaderboard.decisions.services import set_withdrawn
from tests.support.factories import (
    CompetitionFixture,
    UserClient,
    build_predictions,
    build_upload,
    get_phase_api_path,
    run_queued_jobs,
)

TEAMS_API_PATH = "/api/v1/competitions/emoji/teams"
TEAM_PATH = "/competitions/emoji/team/"
MANAGE_PATH = "/competitions/emoji/manage/teams/"
QUESTIONS = [
    {"text": "Affiliation", "choices": [], "required": True},
    {"text": "Sector", "choices": ["Academia", "Industry"], "required": False},
]


def register_team(user_client, name, accept_terms=True, **fields):
    return user_client.api.post(
        TEAMS_API_PATH, {"name": name, "accept_terms": accept_terms, **fields}, "application/json"
    )


def update_competition(fixture, **fields):
    type(fixture.competition).objects.filter(pk=fixture.competition.pk).update(**fields)


def post_admission(fixture, team, admission, reason=""):
    body = {"admission": admission, "reason": reason}
    return fixture.organizer.api.post(f"{TEAMS_API_PATH}/{team}/admission", body, "application/json")


def join_by_link(user_client, team):
    team.refresh_from_db()
    return user_client.page.post(f"/competitions/emoji/join/{team.invite_code}/", {"accept_terms": "on"})


def post_leave(fixture, user_client):
    return user_client.page.post(f"{TEAM_PATH}leave/")


def post_removal(fixture, user_client):
    return fixture.captain.page.post(f"{TEAM_PATH}members/{fixture.get_viewer(user_client).membership.pk}/remove/")


def test_team_creator_is_captain(fixture):
    ada = UserClient("ada")
    assert register_team(ada, "  Las   Nutrias ").json()["name"] == "Las Nutrias"
    assert fixture.get_viewer(ada).membership.is_captain


def test_registration_requires_accepting_terms(fixture):
    assert "terms" in register_team(UserClient("ada"), "Moles", accept_terms=False).json()["detail"]
    assert fixture.competition.teams.count() == 2


@pytest.mark.parametrize(("name", "status"), [("OTTERS", 409), (" ", 400), ("x" * 61, 400), ("Ott\u200bers", 400)])
def test_duplicate_or_invalid_team_name_is_rejected(fixture, name, status):
    assert register_team(UserClient("ada"), name).status_code == status


def test_invite_link_works_until_rotated(fixture):
    link = f"/competitions/emoji/join/{fixture.otters.invite_code}/"
    assert link in fixture.teammate.page.get("/competitions/emoji/team/").text
    ada = UserClient("ada")
    ada.page.post(link, {"accept_terms": "on"})
    assert fixture.get_viewer(ada).team == fixture.otters
    fixture.captain.page.post("/competitions/emoji/team/link/")
    assert UserClient("bob").page.post(link, {"accept_terms": "on"}).status_code == 404


def test_user_has_one_team_per_competition(fixture):
    response = fixture.rival.page.post(
        f"/competitions/emoji/join/{fixture.otters.invite_code}/", {"accept_terms": "on"}
    )
    assert "already in the team Wrens" in response.text
    fixture.import_competition(fixture.stranger, slug="other")
    assert (
        fixture.rival.page.post("/competitions/other/team/", {"name": "Wrens", "accept_terms": "on"}).status_code == 302
    )


def test_unapproved_team_cannot_download_or_upload(fixture, settings, mailoutbox):
    settings.EMAIL_URL = "memorymail://"
    update_competition(fixture, registration="approval")
    ada = UserClient("ada")
    User.objects.filter(username="ada").update(email="ada@example.org")
    team = register_team(ada, "Moles").json()
    assert team["admission"] == "pending"
    assert register_team(ada, "Voles").status_code == 409
    assert not fixture.get_viewer(ada).can_download(fixture.get_phase())
    assert (
        ada.api.post(f"{get_phase_api_path()}/submissions", {"file": build_upload(build_predictions())}).status_code
        == 403
    )
    post_admission(fixture, team["id"], "rejected", "Name your university.")
    assert "Name your university." in ada.page.get(TEAM_PATH).text
    assert "did not approve" in join_by_link(UserClient("bob"), Team.objects.get(pk=team["id"])).text
    fixture.organizer.page.post(f"{MANAGE_PATH}{team['id']}/approve/")
    assert fixture.submit_run(ada).status == "scored"
    assert [mail.subject for mail in mailoutbox] == ["[Emoji] Your team is rejected", "[Emoji] Your team is approved"]
    assert fixture.competition.audit_entries.first().action == "Approved the team Moles."


def test_team_with_uploads_cannot_be_rejected(fixture):
    fixture.submit_run(fixture.captain)
    assert post_admission(fixture, fixture.otters.pk, "rejected").status_code == 409
    assert fixture.get_board(fixture.visitor)["count"] == 1


def test_rejecting_team_of_other_competition_returns_404(fixture):
    fixture.import_competition(fixture.stranger, slug="other")
    assert (
        fixture.stranger.page.post(f"/competitions/other/manage/teams/{fixture.otters.pk}/reject/").status_code == 404
    )


@pytest.mark.parametrize("mode", ["invitation", "approval"])
def test_invitation_registers_one_approved_team(fixture, settings, mailoutbox, mode):
    settings.EMAIL_URL = "memorymail://"
    update_competition(fixture, registration=mode)
    body = {"recipients": ["Lovelace, Ada <ada@example.org>", "", "The Moles", "b@example.org; c@example.org"]}
    invitations = fixture.organizer.api.post("/api/v1/competitions/emoji/invitations", body, "application/json").json()
    run_queued_jobs()
    assert [mail.to for mail in mailoutbox] == [["ada@example.org"], ["b@example.org"], ["c@example.org"]]
    assert invitations[0]["link"] in mailoutbox[0].body
    assert (
        register_team(UserClient("ada"), "Moles", invitation=invitations[0]["code"]).json()["admission"] == "approved"
    )
    assert register_team(UserClient("bob"), "Voles", invitation=invitations[0]["code"]).status_code == 403
    fixture.organizer.page.post(f"{MANAGE_PATH}invitations/{invitations[1]['id']}/withdraw/")
    assert register_team(UserClient("cem"), "Voles", invitation=invitations[1]["code"]).status_code == 403
    assert register_team(UserClient("dan"), "Voles").status_code == (403 if mode == "invitation" else 201)


def test_rejected_team_cannot_reuse_invitation(fixture):
    update_competition(fixture, registration="invitation")
    ada, (invitation,) = (
        UserClient("ada"),
        create_invitations(fixture.get_viewer(fixture.organizer), ["Ada"], site_url=""),
    )
    post_admission(fixture, register_team(ada, "Moles", invitation=invitation.code).json()["id"], "rejected")
    post_leave(fixture, ada)
    assert register_team(ada, "Moles", invitation=invitation.code).status_code == 403


@pytest.mark.parametrize(
    ("answers", "expected_message"),
    [
        ({"Affiliation": " "}, "Answer the organizers' question “Affiliation”"),
        ({"Affiliation": "UPF", "Sector": "Other"}, "one of: Academia, Industry"),
        ({"Affiliation": "UPF", "Age": "3"}, "do not ask “Age”"),
        ({"Affiliation": "x" * 2001}, "at most 2,000"),
    ],
)
def test_invalid_answers_are_rejected(fixture, answers, expected_message):
    update_competition(fixture, questions=QUESTIONS)
    assert expected_message in register_team(UserClient("ada"), "Moles", answers=answers).json()["detail"]


def test_organizer_searches_teams_and_sees_answers(fixture):
    update_competition(fixture, questions=QUESTIONS)
    register_team(UserClient("ada"), "Moles", answers={"Affiliation": "<b>UPF</b>", "Sector": "academia"})
    fixture.captain.page.post(f"{TEAM_PATH}edit/", {"name": "Otters", "answer_1": "Turin"})
    rows = fixture.organizer.api.get(TEAMS_API_PATH).json()["rows"]
    assert [row["answers"].get("Affiliation") for row in rows] == ["<b>UPF</b>", None, "Turin"]
    assert [row["name"] for row in fixture.organizer.api.get(TEAMS_API_PATH, {"q": "TEAMM"}).json()["rows"]] == [
        "Otters"
    ]
    page = fixture.organizer.page.get(MANAGE_PATH, {"q": "mol"}).text
    assert page.index("&lt;b&gt;UPF") < page.index("Academia")
    assert "Wrens" not in page


def test_each_acceptance_records_its_terms_text(fixture):
    old_digest = fixture.competition.accepted_terms.get().sha256
    update_competition(fixture, terms="No outside data.")
    assert "terms have changed" in fixture.captain.page.get(TEAM_PATH).text
    assert (
        "while this page was open"
        in fixture.captain.page.post(TEAM_PATH, {"accept_terms": "on", "terms_shown": old_digest}).text
    )
    fixture.captain.page.post(TEAM_PATH, {"accept_terms": "on"})
    post_leave(fixture, fixture.captain)
    record = fixture.captain.user.acceptances.values_list("terms__text", "team")
    assert list(record) == [("No outside data.", "Otters"), ("Play fair.", "Otters")]


def test_concurrent_joins_respect_max_team_size(transactional_db):
    fixture = CompetitionFixture()
    update_competition(fixture, max_team_size=3)

    def try_join(viewer):
        try:
            join_team(viewer, fixture.otters, accept_terms=True)
        except Conflict as error:
            return str(error)
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        errors = list(pool.map(try_join, [fixture.get_viewer(UserClient(f"joiner{number}")) for number in range(6)]))
    assert fixture.otters.memberships.count() == 3
    assert sum("is full" in error for error in errors if error) == 5


def test_removing_member_rotates_invite_link(fixture):
    post_removal(fixture, fixture.teammate)
    assert fixture.teammate.page.get(f"/competitions/emoji/join/{fixture.otters.invite_code}/").status_code == 404


def test_team_always_has_one_captain(fixture):
    fixture.captain.page.post(f"{TEAM_PATH}members/{fixture.get_viewer(fixture.teammate).membership.pk}/captain/")
    assert [membership.user for membership in fixture.otters.memberships.filter(is_captain=True)] == [
        fixture.teammate.user
    ]
    post_leave(fixture, fixture.teammate)
    assert fixture.get_viewer(fixture.captain).membership.is_captain


@pytest.mark.parametrize("limit", [{"total": 2}, {"daily": 2}])
@pytest.mark.parametrize("end_membership", [post_leave, post_removal])
def test_member_cannot_switch_team_after_upload_to_limited_phase(db, end_membership, limit):
    fixture = CompetitionFixture(test={"limit": limit})
    fixture.submit_run(fixture.captain, phase="test")
    end_membership(fixture, fixture.teammate)
    (invitation,) = create_invitations(fixture.get_viewer(fixture.organizer), ["Teammate"], site_url="")
    assert "cannot move" in register_team(fixture.teammate, "Moles").json()["detail"]
    assert "cannot move" in register_team(fixture.teammate, "Moles", invitation=invitation.code).json()["detail"]
    assert "cannot move" in join_by_link(fixture.teammate, fixture.wrens).text
    assert post_leave(fixture, fixture.captain).status_code == 409
    assert register_team(UserClient("ada"), "Moles").status_code == 201
    join_by_link(fixture.teammate, fixture.otters)
    assert fixture.get_viewer(fixture.teammate).team == fixture.otters


def test_limit_added_later_blocks_former_member_from_switching(fixture):
    fixture.submit_run(fixture.captain, phase="test")
    post_leave(fixture, fixture.teammate)
    type(fixture.get_phase()).objects.filter(slug="test").update(total_limit=3)
    assert register_team(fixture.teammate, "Moles").status_code == 403


def test_member_who_left_before_limited_upload_can_switch_team(db):
    fixture = CompetitionFixture(test={"limit": {"total": 2}})
    fixture.submit_run(fixture.captain)
    post_leave(fixture, fixture.teammate)
    fixture.submit_run(fixture.captain, phase="test")
    assert register_team(fixture.teammate, "Moles").status_code == 201


def test_last_member_leaves_only_after_withdrawing_and_team_with_uploads_is_kept(fixture):
    fixture.submit_run(fixture.captain)
    statuses = [
        post_leave(fixture, client).status_code for client in (fixture.captain, fixture.teammate, fixture.rival)
    ]
    assert statuses == [302, 409, 302]
    assert "first withdraw its entries" in fixture.teammate.page.get(TEAM_PATH).text
    set_withdrawn(fixture.get_viewer(fixture.teammate), fixture.get_phase(), True)
    assert "cannot be undone" in fixture.teammate.page.get(TEAM_PATH).text
    post_leave(fixture, fixture.teammate)
    assert list(fixture.competition.teams.all()) == [fixture.otters]
    assert fixture.rival.page.get(f"/competitions/emoji/join/{fixture.otters.invite_code}/").status_code == 404
    register_team(fixture.teammate, "Moles")
    fixture.submit_run(fixture.teammate)
    assert [row["team"] for row in fixture.get_board(fixture.visitor)["rows"]] == ["Moles"]


def test_team_rename_updates_leaderboard_until_published(fixture):
    fixture.submit_run(fixture.captain)
    assert fixture.get_board(fixture.visitor)["rows"][0]["team"] == "Otters"
    fixture.organizer.page.post(f"{MANAGE_PATH}{fixture.otters.pk}/", {"name": "Nutrias"})
    assert fixture.get_board(fixture.visitor)["rows"][0]["team"] == "Nutrias"
    fixture.organizer.api.post(f"{get_phase_api_path()}/publish")
    assert "keeps its name" in fixture.captain.page.post(f"{TEAM_PATH}edit/", {"name": "Lontre"}).text
    assert fixture.get_board(fixture.visitor)["rows"][0]["team"] == "Nutrias"


def test_current_or_former_organizer_and_participant_roles_are_exclusive(fixture):
    fixture.submit_run(fixture.captain)
    post_leave(fixture, fixture.teammate)
    for user_client in (fixture.captain, fixture.teammate, fixture.rival):
        with pytest.raises(Conflict, match="never ranked"):
            grant_organizer_role(fixture.competition, user_client.user)
    grant_organizer_role(fixture.competition, fixture.stranger.user)
    revoke_organizer_role(fixture.competition, fixture.stranger.user)
    assert register_team(fixture.stranger, "Moles").status_code == 403


def test_list_query_count_is_equal_at_10_and_5000_teams(fixture):
    competition, terms = fixture.competition, fixture.competition.accepted_terms.get()
    User.objects.filter(username="organizer").update(is_superuser=True)
    pages = [
        MANAGE_PATH,
        f"{MANAGE_PATH}?q=t",
        f"{MANAGE_PATH}invitations/",
        f"{MANAGE_PATH}terms/",
        "/administration/",
    ]
    endpoints = [f"/api/v1/competitions/emoji/{name}" for name in ("teams", "invitations", "acceptances")]
    calls = [(fixture.organizer.page, path) for path in pages] + [(fixture.organizer.api, path) for path in endpoints]

    def count_queries(team_count):
        names = [f"t{number}" for number in range(competition.teams.count(), team_count)]
        users = User.objects.bulk_create(User(username=name) for name in names)
        teams = Team.objects.bulk_create(Team(competition=competition, name=name, folded_name=name) for name in names)
        Membership.objects.bulk_create(
            Membership(competition=competition, team=team, user=user) for team, user in zip(teams, users, strict=True)
        )
        Invitation.objects.bulk_create(Invitation(competition=competition, team=team) for team in teams)
        TermsAcceptance.objects.bulk_create(TermsAcceptance(terms=terms, user=user) for user in users)
        with CaptureQueriesContext(connection) as queries:
            assert {client.get(path).status_code for client, path in calls} == {200}
        return len(queries)

    assert count_queries(10) == count_queries(5000)


def test_invitation_is_idempotent_and_reusable_after_team_deletion(fixture, settings):
    settings.EMAIL_URL = "memorymail://"
    first, second = (
        create_invitations(fixture.get_viewer(fixture.organizer), ["ada@example.org"], site_url="")[0] for _ in range(2)
    )
    assert first == second
    assert [delivery.outcome for delivery in fixture.competition.deliveries.all()] == ["waiting"]
    ada = UserClient("ada")
    register_team(ada, "Mols", invitation=first.code)
    post_leave(fixture, ada)
    assert register_team(ada, "Moles", invitation=first.code).status_code == 201


def test_team_members_are_paginated(fixture):
    users = User.objects.bulk_create(User(username=f"member{number}") for number in range(50))
    Membership.objects.bulk_create(
        Membership(team=fixture.otters, competition=fixture.competition, user=user) for user in users
    )
    assert "member49" not in fixture.captain.page.get(TEAM_PATH).text
    assert "member49" in fixture.captain.page.get(TEAM_PATH, {"page": 2}).text
