from competition.accounts.services import create_token, grant_administrator_role
from tests.routes.table import EVERYONE, SIGN_IN, SIGNED_IN, RouteCase

ANONYMOUS_ONLY = (200, 302, 302, 302, 302)


def add_token(fixture):
    create_token(fixture.teammate.user, "laptop")
    fixture.token = fixture.teammate.user.tokens.first()


def make_stranger_administrator(fixture):
    grant_administrator_role("stranger")


ROWS = [
    RouteCase("GET", "/account/", SIGNED_IN),
    RouteCase("GET", "/account/username/", SIGNED_IN),
    RouteCase("GET", "/administration/log/", (SIGN_IN, 403, 403, 403, 200), setup=make_stranger_administrator),
    RouteCase("GET", "/administration/outbox/", (SIGN_IN, 403, 403, 403, 200), setup=make_stranger_administrator),
    RouteCase("GET", "/account/teams/", SIGNED_IN),
    RouteCase("POST", "/account/", SIGNED_IN, {"name": "laptop"}),
    RouteCase("POST", "/account/tokens/{fixture.token.pk}/revoke/", (SIGN_IN, 404, 302, 404, 404), setup=add_token),
    RouteCase("GET", "/account/resend/", EVERYONE),
    RouteCase("POST", "/account/resend/", (302,) * 5, {"email": "ada@example.org"}),
    RouteCase("GET", "/account/delete/", SIGNED_IN),
    RouteCase("POST", "/account/delete/", (SIGN_IN, 302, 200, 200, 200), {"username": "rival"}),
    RouteCase("GET", "/administration/", (SIGN_IN, 403, 403, 403, 200), setup=make_stranger_administrator),
    RouteCase(
        "POST",
        "/administration/{fixture.rival.user.pk}/",
        (SIGN_IN, 403, 403, 403, 302),
        {"change": "may_organize-on"},
        make_stranger_administrator,
    ),
    RouteCase("GET", "/accounts/login/", ANONYMOUS_ONLY),
    RouteCase("GET", "/accounts/signup/", ANONYMOUS_ONLY),
    RouteCase("GET", "/accounts/logout/", (302, 200, 200, 200, 200)),
    RouteCase("GET", "/accounts/inactive/", EVERYONE),
    RouteCase("GET", "/accounts/reauthenticate/", SIGNED_IN),
    RouteCase("GET", "/accounts/reauthenticate/code/", (SIGN_IN, 302, 302, 302, 302)),
    RouteCase("GET", "/accounts/reauthenticate/code/confirm/", (SIGN_IN, 302, 302, 302, 302)),
    RouteCase("GET", "/accounts/email/", SIGNED_IN),
    RouteCase("GET", "/accounts/confirm-email/", EVERYONE),
    RouteCase("GET", "/accounts/confirm-email/wrong/", EVERYONE),
    RouteCase("GET", "/accounts/login/code/confirm/", (SIGN_IN, 302, 302, 302, 302)),
    RouteCase("GET", "/accounts/password/change/", SIGNED_IN),
    RouteCase("GET", "/accounts/password/set/", (SIGN_IN, 302, 302, 302, 302)),
    RouteCase("GET", "/accounts/password/reset/", EVERYONE),
    RouteCase("GET", "/accounts/password/reset/done/", EVERYONE),
    RouteCase("GET", "/accounts/password/reset/key/1-wrong/", EVERYONE),
    RouteCase("GET", "/accounts/password/reset/key/done/", EVERYONE),
    RouteCase("GET", "/accounts/3rdparty/", SIGNED_IN),
    RouteCase("GET", "/accounts/3rdparty/signup/", (SIGN_IN,) * 5),
    RouteCase("GET", "/accounts/3rdparty/login/cancelled/", EVERYONE),
    RouteCase("GET", "/accounts/3rdparty/login/error/", (401,) * 5),
    *(
        RouteCase("GET", f"/accounts/social/{moved}/", (301,) * 5)
        for moved in ("connections", "signup", "login/cancelled", "login/error")
    ),
]
