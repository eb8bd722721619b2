from leaderboard.reports.services.report import load_report, set_report_public
from leaderboard.reports.services.scheduling import start_analysis
from tests.routes.rankings import publish_trial
from tests.routes.table import (
    COMPETITION_PATH,
    EVERYONE,
    ORGANIZER_API,
    ORGANIZER_FORM,
    ORGANIZER_PAGE,
    SIGN_IN,
    RouteCase,
)
from tests.support.factories import get_board_path, get_phase_api_path, run_queued_jobs

ORGANIZER_ONLY = (403, 403, 403, 200, 403)
BLIND_PAIR = "?a={fixture.blind.pk}&b={fixture.blind.pk}"
PUBLIC_PAIR = "?a={fixture.public.pk}&b={fixture.public.pk}"


def compute_analyses(fixture):
    """Stores every analysis, and makes every report public."""
    organizer = fixture.get_viewer(fixture.organizer)
    for slug in ("trial", "test", "post"):
        set_report_public(organizer, fixture.get_phase(slug), True)
        load_report(organizer, fixture.get_phase(slug))
    for run, split in ((fixture.public, "public"), (fixture.blind, "public"), (fixture.blind, fixture.split)):
        start_analysis(run.phase.scoring, f"comparison {split} {run.pk} {run.pk}")
    run_queued_jobs()


def publish_and_analyse(fixture):
    publish_trial(fixture)
    compute_analyses(fixture)


def build_get_row(path, statuses, setup=compute_analyses):
    return RouteCase("GET", path, statuses, setup=setup)


ROWS = [
    build_get_row(f"{COMPETITION_PATH}/manage/reports/", ORGANIZER_PAGE),
    build_get_row(f"{get_board_path('test')}?split=private&analysed", EVERYONE),
    build_get_row(f"{get_board_path('test')}report/", ORGANIZER_ONLY),
    build_get_row(f"{get_board_path('trial')}report/", EVERYONE, publish_and_analyse),
    build_get_row(f"{get_phase_api_path('post')}/report?file=ranking.csv", ORGANIZER_ONLY),
    RouteCase("POST", f"{get_board_path('test')}report/audience/", ORGANIZER_FORM, {"public": "yes"}),
    RouteCase("PUT", f"{get_phase_api_path('test')}/report", ORGANIZER_API, {"public": True}),
    build_get_row(f"{get_board_path('trial')}compare/{PUBLIC_PAIR}", EVERYONE),
    build_get_row(f"{get_board_path('trial')}compare/{BLIND_PAIR}", (404,) * 5),
    build_get_row(f"{get_board_path('test')}compare/{BLIND_PAIR}&split=private", ORGANIZER_ONLY),
    build_get_row(f"{get_phase_api_path('test')}/compare{BLIND_PAIR}&split=private", ORGANIZER_ONLY),
    build_get_row("/submissions/{fixture.public.pk}/analysis/", (SIGN_IN, 404, 200, 200, 404)),
    build_get_row("/submissions/{fixture.blind.pk}/analysis/", (SIGN_IN, 404, 403, 200, 404)),
    build_get_row("/api/v1/submissions/{fixture.blind.pk}/analysis?file=progress.csv", (401, 404, 403, 200, 404)),
]
