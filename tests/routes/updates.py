from leaderboard.updates.services import start_preview
from tests.routes.table import API, COMPETITION_PATH, ORGANIZER_FORM, ORGANIZER_PAGE, RouteCase
from tests.support.archives import build_zip
from tests.support.factories import build_competition_files, build_upload

UPDATE_PATH = f"{COMPETITION_PATH}/manage/setup/update/"
ORGANIZER_JOB = (401, 403, 403, 202, 403)


def build_preview_data(fixture):
    return {"operation": "preview", "file": build_upload(build_zip(build_competition_files(title="New")), "new.zip")}


def create_preview(fixture):
    fixture.preview = start_preview(fixture.get_viewer(fixture.organizer), build_preview_data(fixture)["file"], "", {})
    fixture.preview.status = "done"
    fixture.preview.result = {"report": {"changes": ["A change"], "warnings": [], "is_applied": False}}
    fixture.preview.save()


ROWS = [
    RouteCase("GET", UPDATE_PATH, ORGANIZER_PAGE),
    RouteCase("POST", UPDATE_PATH, ORGANIZER_FORM, build_preview_data),
    RouteCase("GET", UPDATE_PATH + "{fixture.preview.pk}/", ORGANIZER_PAGE, setup=create_preview),
    RouteCase("POST", UPDATE_PATH + "{fixture.preview.pk}/", ORGANIZER_FORM, setup=create_preview),
    RouteCase("POST", f"{API}/updates", ORGANIZER_JOB, build_preview_data),
    RouteCase("POST", API + "/updates/{fixture.preview.pk}/apply", ORGANIZER_JOB, setup=create_preview),
]
