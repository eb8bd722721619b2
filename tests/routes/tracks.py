from competition.evaluation.versions import propose_correction
from competition.setup.services.tracks import start_track_detection
from tests.routes.table import API, COMPETITION_PATH, ORGANIZER_API, ORGANIZER_PAGE, SIGN_IN, RouteCase
from tests.support.archives import build_zip
from tests.support.factories import build_predictions, build_upload, run_queued_jobs

TRACK_API = f"{API}/tracks/a/phases/test"
TRACK_PAGE = f"{COMPETITION_PATH}/manage/tracks/a/test/"
ENTRANT_API = (401, 202, 202, 202, 403)


def add_track(fixture):
    track = fixture.competition.tracks.create(slug="a", title="Track A", file="{language}.output.txt")
    fixture.competition.subtasks.filter(slug="english").update(track=track, language="english")


def add_correction(fixture):
    add_track(fixture)
    viewer = fixture.get_viewer(fixture.organizer)
    fixture.correction = propose_correction(viewer, fixture.get_phase("test"), primary="accuracy")
    run_queued_jobs()


def add_batch(fixture):
    add_track(fixture)
    response = fixture.organizer.api.post(f"{TRACK_API}/submissions", build_zip_data(fixture))
    fixture.run_id = response.json()["submissions"][0]["id"]
    run_queued_jobs()


def add_detection(fixture):
    fixture.job = start_track_detection(fixture.organizer.user, {"de.txt": build_upload(build_predictions())})
    run_queued_jobs()


def build_zip_data(fixture):
    return {"file": build_upload(build_zip({"english.output.txt": build_predictions(2, "test")}), "upload.zip")}


def build_action_case(method, endpoint, data, setup=add_track):
    return RouteCase(method, f"{TRACK_API}{endpoint}", ORGANIZER_API, data, setup)


ROWS = [
    *(
        RouteCase("POST", f"{path}/{kind}", ENTRANT_API, build_zip_data, add_track)
        for path in (TRACK_API, f"{API}/phases/test")
        for kind in ("submissions", "checks")
    ),
    RouteCase("GET", f"{COMPETITION_PATH}/data/tracks/a.zip", (403, 200, 200, 200, 403), setup=add_track),
    RouteCase("GET", f"{TRACK_PAGE}?action=correction", ORGANIZER_PAGE, setup=add_correction),
    RouteCase("POST", "/new/golds/", (SIGN_IN, 403, 403, 302, 302), build_zip_data),
    RouteCase("GET", "/new/golds/{fixture.job.pk}/", (SIGN_IN, 404, 404, 200, 404), setup=add_detection),
    build_action_case("PATCH", "", {"total_limit": 3}),
    build_action_case("POST", "/extensions", {"team": "Otters", "extra_attempts": 1, "reason": "Outage"}),
    build_action_case("POST", "/rulings", {"team": "Otters", "standing": "unranked", "reason": "Late"}),
    build_action_case("POST", "/baselines", lambda fixture: {"submission": fixture.run_id}, add_batch),
    build_action_case("POST", "/downloads", build_zip_data),
    build_action_case("POST", "/corrections", build_zip_data),
    build_action_case("GET", "/corrections", {}, add_correction),
    build_action_case(
        "POST", "/corrections/switch", lambda fixture: {"corrections": {fixture.correction.pk: 0}}, add_correction
    ),
]
