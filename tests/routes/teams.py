from competition.teams.services.invitations import create_invitations
from competition.teams.services.members import transfer_captaincy
from tests.routes.table import (
    API,
    COMPETITION_PATH,
    ORGANIZER_API,
    ORGANIZER_FORM,
    ORGANIZER_PAGE,
    SIGN_IN,
    SIGNED_IN,
    RouteCase,
)

JOIN = f"{COMPETITION_PATH}/join/{{fixture.otters.invite_code}}/"
INVITED = f"{COMPETITION_PATH}/team/invited/{{fixture.invitation.code}}/"
MEMBERSHIP = f"{COMPETITION_PATH}/team/members/{{fixture.membership.pk}}"
TEAMS = f"{COMPETITION_PATH}/manage/teams"
NEW_TEAM = {"name": "Moles", "accept_terms": "on"}
CAPTAINS = (SIGN_IN, 302, 403, 403, 403)  # `rival` is a captain, and `teammate` is not


def add_invitation(fixture):
    (fixture.invitation,) = create_invitations(fixture.get_viewer(fixture.organizer), ["ada@example.org"], site_url="")


def make_teammate_captain(fixture):
    fixture.membership = fixture.get_viewer(fixture.captain).membership
    transfer_captaincy(fixture.get_viewer(fixture.captain), fixture.get_viewer(fixture.teammate).membership.pk)


def find_terms(fixture):
    fixture.terms = fixture.competition.accepted_terms.get()


ROWS = [
    RouteCase("GET", f"{COMPETITION_PATH}/team/", SIGNED_IN),
    RouteCase("POST", f"{COMPETITION_PATH}/team/", (SIGN_IN, 200, 200, 200, 302), NEW_TEAM),
    RouteCase("GET", INVITED, SIGNED_IN, setup=add_invitation),
    RouteCase("POST", INVITED, (SIGN_IN, 200, 200, 200, 302), NEW_TEAM, add_invitation),
    RouteCase("GET", f"{COMPETITION_PATH}/team/edit/", (SIGN_IN, 200, 403, 403, 403)),
    RouteCase("POST", f"{COMPETITION_PATH}/team/edit/", CAPTAINS, {"name": "Moles"}),
    RouteCase("POST", f"{COMPETITION_PATH}/team/link/", CAPTAINS),
    RouteCase("POST", f"{COMPETITION_PATH}/team/leave/", (SIGN_IN, 302, 302, 409, 409)),
    RouteCase("POST", f"{MEMBERSHIP}/remove/", (SIGN_IN, 409, 302, 403, 403), setup=make_teammate_captain),
    RouteCase("POST", f"{MEMBERSHIP}/captain/", (SIGN_IN, 409, 302, 403, 403), setup=make_teammate_captain),
    RouteCase("GET", JOIN, (SIGN_IN, 200, 302, 200, 200)),
    RouteCase("POST", JOIN, (SIGN_IN, 200, 302, 200, 302), {"accept_terms": "on"}),
    RouteCase("GET", f"{TEAMS}/", ORGANIZER_PAGE),
    RouteCase("GET", f"{TEAMS}/{{fixture.otters.pk}}/", ORGANIZER_PAGE),
    RouteCase("POST", f"{TEAMS}/{{fixture.otters.pk}}/", ORGANIZER_FORM, {"name": "Moles"}),
    RouteCase("POST", f"{TEAMS}/{{fixture.wrens.pk}}/approve/", ORGANIZER_FORM),
    RouteCase("POST", f"{TEAMS}/{{fixture.wrens.pk}}/reject/", ORGANIZER_FORM),
    RouteCase("GET", f"{TEAMS}/invitations/", ORGANIZER_PAGE, setup=add_invitation),
    RouteCase("POST", f"{TEAMS}/invitations/", ORGANIZER_FORM, {"recipients": "Ada", "send": ""}),
    RouteCase("POST", f"{TEAMS}/invitations/{{fixture.invitation.pk}}/withdraw/", ORGANIZER_FORM, setup=add_invitation),
    RouteCase("GET", f"{TEAMS}/terms/", ORGANIZER_PAGE),
    RouteCase("GET", f"{TEAMS}/terms/{{fixture.terms.pk}}/", ORGANIZER_PAGE, setup=find_terms),
    RouteCase("POST", f"{API}/teams", (401, 409, 409, 403, 201), {"name": "Moles", "accept_terms": True}),
    RouteCase("GET", f"{API}/team", (401, 200, 200, 404, 404)),
    RouteCase("GET", f"{API}/teams", ORGANIZER_API),
    RouteCase("POST", f"{API}/teams/{{fixture.wrens.pk}}/admission", ORGANIZER_API, {"admission": "rejected"}),
    RouteCase("GET", f"{API}/invitations", ORGANIZER_API, setup=add_invitation),
    RouteCase("POST", f"{API}/invitations", (401, 403, 403, 201, 403), {"recipients": ["Ada"]}),
    RouteCase(
        "DELETE", f"{API}/invitations/{{fixture.invitation.pk}}", (401, 403, 403, 204, 403), setup=add_invitation
    ),
    RouteCase("GET", f"{API}/acceptances", ORGANIZER_API),
]
