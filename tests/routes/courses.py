from competition.models import Competition
from tests.routes.table import API, COMPETITION_PATH, ORGANIZER_API, ORGANIZER_FORM, ORGANIZER_PAGE, RouteCase
from tests.support.factories import build_predictions, build_upload

TEAMS = f"{COMPETITION_PATH}/manage/teams"
WRENS = f"{TEAMS}/{{fixture.wrens.pk}}"
SUBMISSION = "/api/v1/submissions/{fixture.blind.pk}"
ORGANIZER_JOB = (401, 403, 403, 202, 403)


def build_roster_data(fixture):
    return {"file": build_upload(b"Name,Email\nAda,ada@example.org\n", "roster.csv")}


def build_upload_data(fixture):
    return {"file": build_upload(build_predictions()), "phase": fixture.public.phase_id, "reason": "Sent by e-mail"}


def build_merge_data(fixture):
    return {"target": fixture.otters.pk, "into": fixture.otters.pk, "reason": "They asked"}


def add_upload_question(fixture):
    Competition.objects.update(upload_question={"text": "Which data?", "choices": ["Closed", "Open"]})


ROWS = [
    RouteCase("GET", f"{TEAMS}/invitations/roster/", ORGANIZER_PAGE),
    RouteCase("POST", f"{TEAMS}/invitations/roster/", ORGANIZER_FORM, build_roster_data),
    RouteCase("GET", f"{WRENS}/merge/", ORGANIZER_PAGE),
    RouteCase("POST", f"{WRENS}/merge/", ORGANIZER_FORM, build_merge_data),
    RouteCase("GET", f"{WRENS}/upload/", ORGANIZER_PAGE),
    RouteCase("POST", f"{WRENS}/upload/", ORGANIZER_FORM, build_upload_data),
    RouteCase("GET", f"{API}/exports/grades.xlsx", ORGANIZER_API),
    RouteCase("GET", f"{API}/exports/invitations.csv", ORGANIZER_API),
    RouteCase("POST", f"{API}/roster", ORGANIZER_JOB, build_roster_data),
    RouteCase("POST", f"{API}/teams/{{fixture.wrens.pk}}/merge", ORGANIZER_API, build_merge_data),
    RouteCase(
        "POST",
        f"{API}/subtasks/english/phases/trial/teams/{{fixture.wrens.pk}}/submissions",
        ORGANIZER_JOB,
        build_upload_data,
    ),
    RouteCase("POST", f"{SUBMISSION}/retraction", (401, 404, 200, 403, 404)),
    RouteCase("POST", f"{SUBMISSION}/division", (401, 404, 200, 200, 404), {"division": "Open"}, add_upload_question),
]
