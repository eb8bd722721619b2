from competition.setup.services.subtasks import start_gold_preview
from tests.routes.table import API, COMPETITION_PATH, ORGANIZER_API, ORGANIZER_FORM, ORGANIZER_PAGE, SIGN_IN, RouteCase
from tests.support.factories import build_upload, run_queued_jobs

SETUP = f"{COMPETITION_PATH}/manage/setup"
PHASE_API_PATH = f"{API}/subtasks/english/phases/test"
PHASE_SETUP_PATH = f"{SETUP}/schedule/english/test/"


def create_gold_preview(fixture):
    fixture.gold_preview = start_gold_preview(
        fixture.get_viewer(fixture.organizer), fixture.get_phase("test").scoring.gold
    )
    run_queued_jobs()


def add_audit(fixture):
    result = {"findings": [{"item_ids": ["1"]}]}
    fixture.audit = fixture.competition.background_jobs.create(handler="setup.audit_data", status="done", result=result)


def find_download(fixture):
    fixture.test_download = fixture.get_phase("test").downloads.get()


def build_upload_data(action):
    return lambda fixture: {"operation": action, "file": build_upload(b"0\n1\n")}


PAGES = "", "audit/", "details/", "registration/", "organizers/", "subtasks/", "subtasks/english/"
ROWS = [
    RouteCase("GET", "/new/", (SIGN_IN, 403, 403, 200, 200)),
    RouteCase("POST", "/new/", (SIGN_IN, 403, 403, 302, 302), {"operation": "blank", "title": "Irony"}),
    *(RouteCase("GET", f"{SETUP}/{page}", ORGANIZER_PAGE) for page in PAGES),
    *(
        RouteCase("GET", f"{SETUP}/pages/{page}", ORGANIZER_PAGE)
        for page in ("", "new/", "terms/", "{fixture.page.pk}/")
    ),
    *(RouteCase("GET", f"{SETUP}/schedule/{page}", ORGANIZER_PAGE) for page in ("", "new/", "english/test/")),
    RouteCase("GET", f"{SETUP}/gold/{{fixture.gold_preview.pk}}/", ORGANIZER_PAGE, setup=create_gold_preview),
    RouteCase("GET", f"{SETUP}/audit/{{fixture.audit.pk}}/0/", ORGANIZER_PAGE, setup=add_audit),
    RouteCase("POST", f"{SETUP}/", ORGANIZER_FORM, {"operation": "visibility", "visibility": "unlisted"}),
    RouteCase("POST", f"{SETUP}/pages/preview/", ORGANIZER_PAGE, {"body": "**Hello**"}),
    RouteCase("POST", f"{SETUP}/pages/{{fixture.page.pk}}/", ORGANIZER_FORM, {"operation": "delete"}),
    RouteCase("POST", f"{SETUP}/organizers/", ORGANIZER_FORM, {"operation": "add", "username": "stranger"}),
    RouteCase("POST", f"{SETUP}/subtasks/", ORGANIZER_FORM, build_upload_data("gold")),
    RouteCase("POST", PHASE_SETUP_PATH, ORGANIZER_FORM, build_upload_data("downloads")),
    RouteCase("POST", "/api/v1/drafts", (401, 403, 403, 202, 202), build_upload_data("")),
    RouteCase(
        "GET", "/api/v1/setup-jobs/{fixture.gold_preview.pk}", (401, 404, 404, 200, 404), setup=create_gold_preview
    ),
    RouteCase("PATCH", f"{API}/settings", ORGANIZER_API, {"summary": "New."}),
    RouteCase("GET", f"{API}/checklist", ORGANIZER_API),
    RouteCase("PUT", f"{API}/pages", ORGANIZER_API, {"title": "Data", "body": "Soon."}),
    RouteCase("POST", f"{API}/organizers", ORGANIZER_API, {"username": "stranger"}),
    RouteCase("POST", f"{API}/subtasks/english/item-scorer", (401, 403, 403, 202, 403), build_upload_data("")),
    RouteCase("PATCH", f"{PHASE_API_PATH}/settings", ORGANIZER_API, {"total_limit": 3}),
    RouteCase("POST", f"{PHASE_API_PATH}/downloads", (401, 403, 403, 202, 403), build_upload_data("")),
    RouteCase(
        "PATCH",
        f"{PHASE_API_PATH}/downloads/{{fixture.test_download.pk}}",
        ORGANIZER_API,
        {"confirm_match": True},
        setup=find_download,
    ),
]
