import pytest

from competition.accounts.services import delete_account
from competition.teams.services.invitations import create_invitations
from tests.competition.teams.test_teams import MANAGE_PATH, TEAM_PATH, post_admission, post_leave, register_team


def create_invitation(fixture):
    return create_invitations(fixture.get_viewer(fixture.organizer), ["Rival"], site_url="")[0]


@pytest.mark.parametrize("admission", ["pending", "rejected"])
@pytest.mark.parametrize("interface", ["page", "api"])
def test_invitation_approves_existing_team(fixture, admission, interface):
    fixture.competition.teams.filter(name="Wrens").update(admission=admission)
    invitation = create_invitation(fixture)
    assert "already approved" in fixture.captain.page.post(invitation.get_absolute_url()).text
    assert "Use the invitation" in fixture.rival.page.get(invitation.get_absolute_url()).text
    if interface == "page":
        fixture.rival.page.post(invitation.get_absolute_url())
    else:
        register_team(fixture.rival, "Wrens", invitation=invitation.code)
    invitation.refresh_from_db()
    assert fixture.get_viewer(fixture.rival).team == invitation.team == fixture.wrens


def test_rejection_persists_after_leaving_until_invitation(fixture):
    post_admission(fixture, fixture.wrens.pk, "rejected", "Name your university.")
    post_leave(fixture, fixture.rival)
    assert "Name your university." in register_team(fixture.rival, "Wrens 2").json()["detail"]
    assert "Name your university." in fixture.rival.page.get(TEAM_PATH).text
    assert fixture.competition.teams.get(name="Wrens").admission == "rejected"
    assert register_team(fixture.rival, "Wrens 2", invitation=create_invitation(fixture).code).status_code == 201


def test_rejection_does_not_bind_member_who_left_earlier(fixture):
    post_leave(fixture, fixture.teammate)
    post_admission(fixture, fixture.otters.pk, "rejected")
    assert register_team(fixture.teammate, "Moles").status_code == 201


def test_account_deletion_erases_empty_rejected_team(fixture):
    post_admission(fixture, fixture.wrens.pk, "rejected")
    delete_account(fixture.rival.user)
    assert list(fixture.competition.teams.all()) == [fixture.otters]


def test_not_found_pages_name_the_cause(fixture):
    fixture.captain.page.post(f"{TEAM_PATH}link/")
    post_leave(fixture, fixture.rival)
    responses = {
        "has replaced it": fixture.rival.page.get(f"/competitions/emoji/join/{fixture.otters.invite_code}/"),
        "last member leaves": fixture.organizer.page.post(f"{MANAGE_PATH}{fixture.wrens.pk}/approve/"),
        "no such team": fixture.organizer.page.get(f"{MANAGE_PATH}{fixture.wrens.pk}/"),
        "have hidden this post": fixture.rival.page.get("/competitions/emoji/forum/1/"),
    }
    for expected_text, response in responses.items():
        assert response.status_code == 404 and expected_text in response.text
