from competition.evaluation.versions import propose_correction
from competition.models import Submission
from leaderboard.publication.services import publish_results
from tests.routes.table import (
    API,
    COMPETITION_PATH,
    EVERYONE,
    ORGANIZER_API,
    ORGANIZER_FORM,
    ORGANIZER_PAGE,
    SIGN_IN,
    RouteCase,
)
from tests.support.factories import build_predictions, build_upload, get_board_path, get_phase_api_path, run_queued_jobs

CONTROL = f"{COMPETITION_PATH}/manage/rankings/english/test"
PHASE = get_phase_api_path("test")
RUN = "/api/v1/submissions/{fixture.blind.pk}"
ORGANIZER_RUN_API = (401, 404, 403, 200, 404)
DECISION = {"team": "Otters", "reason": "As agreed."}


def enable_primary_choice(fixture):
    fixture.competition.subtasks.first().phases.update(counts="chosen")


def mark_submission_failed(fixture):
    Submission.objects.filter(pk=fixture.blind.pk).update(status="failed")


def add_correction(fixture):
    propose_correction(fixture.get_viewer(fixture.organizer), fixture.get_phase("test"), primary="accuracy")
    run_queued_jobs()


def get_switch_data(fixture):
    return {"switch": fixture.get_phase("test").corrections.get().pk}


def publish_trial(fixture):
    publish_results(fixture.get_viewer(fixture.organizer), fixture.get_phase("trial"))


def build_change_row(action, statuses, setup=None):
    return RouteCase("POST", f"/submissions/{{fixture.blind.pk}}/change/?{action}", statuses, {"action": action}, setup)


ROWS = [
    RouteCase("GET", f"{COMPETITION_PATH}/overall/trial/", EVERYONE),
    RouteCase("GET", f"{COMPETITION_PATH}/overall/test/", EVERYONE),
    RouteCase("GET", f"{API}/overall/test", EVERYONE),
    RouteCase("GET", f"{get_board_path('test')}?split=private", EVERYONE),
    RouteCase("GET", f"{get_board_path('trial')}versions/1/", EVERYONE, setup=publish_trial),
    RouteCase("GET", f"{get_phase_api_path('trial')}/versions/1", EVERYONE, setup=publish_trial),
    RouteCase("GET", f"{get_board_path('test')}versions/1/", (404,) * 5),
    RouteCase("GET", f"{COMPETITION_PATH}/manage/rankings/", ORGANIZER_PAGE),
    RouteCase("GET", f"{COMPETITION_PATH}/manage/submissions/", ORGANIZER_PAGE),
    RouteCase("GET", f"{CONTROL}/", ORGANIZER_PAGE),
    RouteCase(
        "POST",
        f"{CONTROL}/",
        ORGANIZER_FORM,
        {"rule": "", "ruling-team": "Otters", "ruling-standing": "unranked", "ruling-reason": "Late."},
    ),
    RouteCase("POST", f"{CONTROL}/carry/", ORGANIZER_FORM),
    RouteCase("POST", f"{get_board_path('test')}withdraw/", (SIGN_IN, 302, 302, 403, 403)),
    build_change_row("describe", (SIGN_IN, 404, 302, 302, 404)),
    build_change_row("primary", (SIGN_IN, 404, 302, 403, 404), enable_primary_choice),
    build_change_row("baseline", (SIGN_IN, 404, 403, 302, 404)),
    build_change_row("retry", (SIGN_IN, 404, 403, 302, 404), mark_submission_failed),
    build_change_row("waive", (SIGN_IN, 404, 403, 302, 404), mark_submission_failed),
    RouteCase("POST", f"{RUN}/role", (401, 404, 200, 403, 404), {"role": "primary"}, enable_primary_choice),
    RouteCase("POST", f"{RUN}/system", (401, 404, 200, 200, 404), {"system": "SVM"}),
    RouteCase("POST", f"{RUN}/baseline", ORGANIZER_RUN_API, {"is_baseline": True}),
    RouteCase("POST", f"{RUN}/retry", ORGANIZER_RUN_API, setup=mark_submission_failed),
    RouteCase("POST", f"{RUN}/waive", ORGANIZER_RUN_API, setup=mark_submission_failed),
    RouteCase("POST", f"{PHASE}/withdrawal", (401, 200, 200, 403, 403), {"withdrawn": True}),
    RouteCase("POST", f"{PHASE}/extensions", ORGANIZER_API, DECISION | {"extra_attempts": 1}),
    RouteCase("POST", f"{PHASE}/rulings", ORGANIZER_API, DECISION | {"standing": "disqualified"}),
    RouteCase("POST", f"{PHASE}/carry", ORGANIZER_API),
    RouteCase("GET", f"{CONTROL}/correction/", ORGANIZER_PAGE, setup=add_correction),
    RouteCase("POST", f"{CONTROL}/correction/", ORGANIZER_FORM, {"primary": "accuracy"}),
    RouteCase("POST", f"{CONTROL}/correction/decide/", ORGANIZER_FORM, get_switch_data, add_correction),
    RouteCase(
        "POST",
        f"{PHASE}/correction",
        (401, 403, 403, 202, 403),
        lambda fixture: {"gold": build_upload(build_predictions(1, "test"))},
    ),
    RouteCase("GET", f"{PHASE}/correction", ORGANIZER_API, setup=add_correction),
    RouteCase("DELETE", f"{PHASE}/correction", (401, 403, 403, 204, 403), setup=add_correction),
    RouteCase("POST", f"{PHASE}/correction/switch", ORGANIZER_API, setup=add_correction),
    RouteCase("GET", f"{COMPETITION_PATH}/manage/exports/", ORGANIZER_PAGE),
    *(
        RouteCase("GET", f"{COMPETITION_PATH}/manage/exports/{name}", ORGANIZER_PAGE)
        for name in ("submissions.xlsx", "archive.zip")
    ),
    *(RouteCase("GET", f"{API}/exports/{name}", ORGANIZER_API) for name in ("participants.csv", "competition.zip")),
]


def create_track(fixture):
    track = fixture.competition.tracks.create(slug="a", title="Track A")
    fixture.competition.subtasks.update(track=track)


TRACK_PAGE, TRACK_API = f"{COMPETITION_PATH}/leaderboards/a/test/", f"{API}/tracks/a/phases/test"
ORGANIZER_ONLY = (403, 403, 403, 200, 403)
ROWS += [
    RouteCase("GET", TRACK_PAGE, EVERYONE, setup=create_track),
    RouteCase("GET", f"{TRACK_PAGE}?file=ranking.csv&split=private", ORGANIZER_ONLY, setup=create_track),
    RouteCase("GET", f"{TRACK_PAGE}report/", ORGANIZER_ONLY, setup=create_track),
    RouteCase("GET", f"{TRACK_PAGE}publish/", ORGANIZER_PAGE, setup=create_track),
    RouteCase("POST", f"{TRACK_PAGE}publish/", ORGANIZER_FORM, setup=create_track),
    RouteCase("GET", f"{TRACK_API}/leaderboard?split=private", EVERYONE, setup=create_track),
    RouteCase("GET", f"{TRACK_API}/report", ORGANIZER_ONLY, setup=create_track),
    RouteCase("POST", f"{TRACK_API}/publish", ORGANIZER_API, setup=create_track),
]
