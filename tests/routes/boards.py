from tests.routes.table import COMPETITION_PATH, EVERYONE, ORGANIZER_API, ORGANIZER_FORM, RouteCase
from tests.support.factories import get_board_path, get_phase_api_path

ROWS = [
    RouteCase("GET", f"{COMPETITION_PATH}/leaderboard/", (302,) * 5),
    RouteCase("GET", get_board_path("trial"), EVERYONE),
    RouteCase("GET", get_board_path("test"), EVERYONE),
    RouteCase("GET", get_board_path("post"), EVERYONE),
    RouteCase("GET", f"{get_board_path('trial')}csv/", EVERYONE),
    RouteCase("GET", f"{get_board_path('test')}csv/", (403, 403, 403, 200, 403)),
    RouteCase("GET", f"{get_phase_api_path('test')}/leaderboard", EVERYONE),
    RouteCase("GET", f"{get_phase_api_path('post')}/leaderboard", EVERYONE),
    RouteCase("POST", f"{get_board_path('test')}publish/", ORGANIZER_FORM),
    RouteCase("POST", f"{get_phase_api_path('test')}/publish", ORGANIZER_API),
]
