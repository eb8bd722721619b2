"""The access matrix: the status that each role gets from each route."""

from dataclasses import dataclass, field

ROLES = ("visitor", "rival", "teammate", "organizer", "stranger")  # `stranger` organizes another competition
SIGN_IN = "sign in"  # a redirect to the sign-in page


@dataclass
class RouteCase:
    """`path` is formatted, as in `{fixture.blind.pk}`. `data` is the body or a function of the fixture."""

    method: str
    path: str
    statuses: tuple
    data: object = field(default_factory=dict)
    setup: object = None  # a function of the fixture, which creates the additional objects that the row needs

    @property
    def name(self):
        return f"{self.method} {self.path}"


#           visitor  rival teammate organizer stranger
EVERYONE = (200, 200, 200, 200, 200)
SIGNED_IN = (SIGN_IN, 200, 200, 200, 200)
ORGANIZER_PAGE = (SIGN_IN, 403, 403, 200, 403)
ORGANIZER_FORM = (SIGN_IN, 403, 403, 302, 403)
ORGANIZER_API = (401, 403, 403, 200, 403)

COMPETITION_PATH = "/competitions/emoji"
API = "/api/v1/competitions/emoji"
