from tests.routes.table import COMPETITION_PATH, ORGANIZER_API, ORGANIZER_FORM, ORGANIZER_PAGE, RouteCase
from tests.support.factories import build_upload, get_phase_api_path

PAGE, MANUAL = f"{COMPETITION_PATH}/manage/rankings/english/test/manual/", f"{get_phase_api_path('test')}/manual"
COLUMN = {"key": "fluency", "title": "Fluency"}


def add_column(fixture):
    fixture.competition.subtasks.first().phases.update(manual_columns=[COLUMN])


ROWS = [
    RouteCase("GET", PAGE, ORGANIZER_PAGE, setup=add_column),
    RouteCase("POST", PAGE, ORGANIZER_FORM, {"operation": "columns", "title": "Fluency"}),
    RouteCase("GET", f"{PAGE}runs/", ORGANIZER_PAGE, setup=add_column),
    RouteCase("GET", MANUAL, ORGANIZER_API),
    RouteCase("PUT", MANUAL, ORGANIZER_API, {"columns": [COLUMN]}),
    RouteCase("GET", f"{MANUAL}/runs", ORGANIZER_API),
    RouteCase("PATCH", f"{MANUAL}/scores", ORGANIZER_API, {"scores": {}}),
    RouteCase(
        "POST",
        f"{MANUAL}/scores",
        ORGANIZER_API,
        lambda fixture: {"file": build_upload(b"team,fluency\nOtters,3\n")},
        add_column,
    ),
]
