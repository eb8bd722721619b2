from competition.models import Execution, Submission
from tests.routes.table import COMPETITION_PATH, ORGANIZER_PAGE, SIGN_IN, RouteCase
from tests.support.factories import get_phase_api_path

RUN = "/submissions/{fixture.blind.pk}"


def queue_program(fixture):
    Submission.objects.filter(pk=fixture.blind.pk).update(is_program=True, status="queued", queue="code")


def store_output(fixture):
    Submission.objects.filter(pk=fixture.blind.pk).update(is_program=True)
    Execution.objects.create(submission=fixture.blind, predictions=fixture.blind.file)


ROWS = [
    RouteCase("GET", f"{COMPETITION_PATH}/manage/setup/schedule/english/test/code/", ORGANIZER_PAGE),
    RouteCase("POST", f"{get_phase_api_path('test')}/code", (401, 403, 403, 403, 403)),  # code is not allowed
    RouteCase("DELETE", f"{get_phase_api_path('test')}/code", (401, 403, 403, 204, 403)),
    RouteCase("POST", f"{RUN}/cancel/", (SIGN_IN, 404, 302, 302, 404), setup=queue_program),
    RouteCase("POST", f"/api/v1{RUN}/cancel", (401, 404, 200, 200, 404), setup=queue_program),
    RouteCase("GET", f"{RUN}/output/", (SIGN_IN, 404, 404, 200, 404), setup=store_output),
    RouteCase("GET", f"/api/v1{RUN}/output", (401, 404, 404, 200, 404), setup=store_output),
]
