from competition.submissions.services import start_check
from tests.routes.table import API, COMPETITION_PATH, EVERYONE, SIGN_IN, RouteCase
from tests.support.factories import build_predictions, build_upload, get_phase_api_path, run_queued_jobs

TEAM_AND_ORGANIZER = (SIGN_IN, 404, 200, 200, 404)


def build_upload_data(fixture):
    return {"phase": fixture.get_phase("test").pk, "file": build_upload(build_predictions(0, "test"))}


def add_check(fixture):
    fixture.check = start_check(
        fixture.get_viewer(fixture.teammate), fixture.get_phase("test"), build_upload(build_predictions(2, "test"))
    )
    run_queued_jobs()


ROWS = [
    RouteCase("POST", f"{get_phase_api_path('test')}/checks", (401, 202, 202, 202, 403), build_upload_data),
    RouteCase("GET", "/api/v1/checks/{fixture.check.pk}", (401, 404, 200, 404, 404), setup=add_check),
    RouteCase("GET", "/checks/{fixture.check.pk}/", (SIGN_IN, 404, 200, 404, 404), setup=add_check),
    RouteCase("GET", f"{API}/submissions", (401, 200, 200, 200, 200)),
    RouteCase("GET", "/api/v1/submissions/{fixture.blind.pk}/file", (401, 404, 200, 200, 404)),
    RouteCase("GET", "/api/v1/me", (401, 200, 200, 200, 200)),
    RouteCase("GET", "/api/v1/competitions", EVERYONE),
    RouteCase("GET", f"{API}/downloads", EVERYONE),
    RouteCase("GET", f"{API}/downloads/{{fixture.download.pk}}", (401, 200, 200, 200, 403)),
    RouteCase("GET", f"{COMPETITION_PATH}/submit/", EVERYONE),
    RouteCase("POST", f"{COMPETITION_PATH}/submit/", (403, 302, 302, 302, 403), build_upload_data),
    RouteCase("GET", "/submissions/{fixture.blind.pk}/", TEAM_AND_ORGANIZER),
    RouteCase("GET", "/submissions/{fixture.blind.pk}/file/", TEAM_AND_ORGANIZER),
    RouteCase("POST", f"{get_phase_api_path('test')}/submissions", (401, 202, 202, 202, 403), build_upload_data),
    RouteCase("GET", "/api/v1/submissions/{fixture.blind.pk}", (401, 404, 200, 200, 404)),
]
