from competition.community.services import build_draft, create_question, post_announcement
from tests.routes.table import (
    API,
    COMPETITION_PATH,
    EVERYONE,
    ORGANIZER_API,
    ORGANIZER_FORM,
    ORGANIZER_PAGE,
    SIGN_IN,
    SIGNED_IN,
    RouteCase,
)

MANAGE = f"{COMPETITION_PATH}/manage"
ANNOUNCEMENT = {"title": "Test data is out", "body": "Good luck.", "audience": "admitted"}
QUESTION = f"{COMPETITION_PATH}/forum/{{fixture.question.pk}}/"
SIGNED_IN_FORM = (SIGN_IN, 302, 302, 302, 302)
ANNOUNCEMENT_PATH = "announcements/{fixture.announcement.pk}"


def add_announcement(fixture):
    viewer = fixture.get_viewer(fixture.organizer)
    fixture.announcement = post_announcement(viewer, build_draft(viewer, **ANNOUNCEMENT))


def add_delivery(fixture):
    fixture.delivery = fixture.competition.deliveries.create(address="ada@example.org", outcome="sent")


def add_question(fixture):
    fixture.question = create_question(fixture.get_viewer(fixture.teammate), "Extra data?", "May we use it?")


ROWS = [
    RouteCase("GET", f"{MANAGE}/", ORGANIZER_PAGE),
    RouteCase("GET", f"{MANAGE}/audit-log/", ORGANIZER_PAGE),
    RouteCase("GET", f"{API}/audit-log", ORGANIZER_API),
    RouteCase("GET", f"{COMPETITION_PATH}/news/", EVERYONE, setup=add_announcement),
    RouteCase("GET", f"{MANAGE}/announcements/", ORGANIZER_PAGE, setup=add_announcement),
    RouteCase("POST", f"{MANAGE}/announcements/new/?preview", ORGANIZER_PAGE, ANNOUNCEMENT),
    RouteCase("POST", f"{MANAGE}/announcements/new/", ORGANIZER_FORM, ANNOUNCEMENT | {"post": ""}),
    RouteCase("GET", f"{MANAGE}/{ANNOUNCEMENT_PATH}/mail/", ORGANIZER_PAGE, setup=add_announcement),
    RouteCase("POST", f"{MANAGE}/{ANNOUNCEMENT_PATH}/retry/", (SIGN_IN, 403, 403, 409, 403), setup=add_announcement),
    RouteCase("POST", f"{MANAGE}/{ANNOUNCEMENT_PATH}/delete/", ORGANIZER_FORM, setup=add_announcement),
    RouteCase("GET", f"{MANAGE}/{ANNOUNCEMENT_PATH}/edit/", ORGANIZER_PAGE, setup=add_announcement),
    RouteCase("POST", f"{MANAGE}/{ANNOUNCEMENT_PATH}/edit/", ORGANIZER_FORM, ANNOUNCEMENT, add_announcement),
    RouteCase("PUT", f"{API}/{ANNOUNCEMENT_PATH}", ORGANIZER_API, {"title": "New", "body": "Text"}, add_announcement),
    RouteCase("GET", f"{MANAGE}/outbox/", ORGANIZER_PAGE, setup=add_delivery),
    RouteCase(
        "POST", f"{MANAGE}/outbox/{{fixture.delivery.pk}}/retry/", (SIGN_IN, 403, 403, 409, 403), setup=add_delivery
    ),
    RouteCase("GET", f"{API}/announcements", EVERYONE, setup=add_announcement),
    RouteCase("POST", f"{API}/announcements", (401, 403, 403, 201, 403), ANNOUNCEMENT),
    RouteCase("GET", f"{API}/announcements/recipients", ORGANIZER_API),
    RouteCase("DELETE", f"{API}/{ANNOUNCEMENT_PATH}", (401, 403, 403, 204, 403), setup=add_announcement),
    RouteCase("GET", f"{API}/{ANNOUNCEMENT_PATH}/mail", ORGANIZER_API, setup=add_announcement),
    RouteCase("POST", f"{API}/{ANNOUNCEMENT_PATH}/mail", (401, 403, 403, 409, 403), setup=add_announcement),
    RouteCase("GET", f"{COMPETITION_PATH}/forum/", EVERYONE, setup=add_question),
    RouteCase("GET", f"{COMPETITION_PATH}/forum/ask/", SIGNED_IN),
    RouteCase("POST", f"{COMPETITION_PATH}/forum/ask/", SIGNED_IN_FORM, {"title": "When?", "body": "And where?"}),
    RouteCase("GET", QUESTION, EVERYONE, setup=add_question),
    RouteCase("POST", QUESTION, SIGNED_IN_FORM, {"body": "Yes."}, add_question),
    RouteCase("POST", f"{QUESTION}erase/", (SIGN_IN, 403, 302, 403, 403), setup=add_question),
    RouteCase("POST", f"{QUESTION}moderate/", ORGANIZER_FORM, {"action": "hide"}, add_question),
]
