from tests.routes.table import API, COMPETITION_PATH, EVERYONE, RouteCase


def add_page_image(fixture):
    fixture.competition.page_images.create(name="logo.svg", file=fixture.competition.logo)


ROWS = [
    RouteCase("GET", "/", EVERYONE),
    RouteCase("GET", "/page-images/logo.svg", EVERYONE, setup=add_page_image),
    RouteCase("GET", "/healthz", EVERYONE),
    RouteCase("GET", "/api/v1/", (404,) * 5),
    RouteCase("GET", "/api/v1/docs", EVERYONE),
    RouteCase("GET", "/api/v1/openapi.json", EVERYONE),
    RouteCase("GET", API, EVERYONE),
    RouteCase("GET", f"{COMPETITION_PATH}/", EVERYONE),
    RouteCase("GET", f"{COMPETITION_PATH}/pages/{{fixture.page.pk}}/", EVERYONE),
    RouteCase("GET", f"{COMPETITION_PATH}/terms/", EVERYONE),
    RouteCase("GET", f"{COMPETITION_PATH}/logo/", EVERYONE),
    RouteCase("GET", f"{COMPETITION_PATH}/data/", EVERYONE),
    RouteCase("GET", f"{COMPETITION_PATH}/data/{{fixture.download.pk}}/", (403, 200, 200, 200, 403)),
    RouteCase("GET", "/competitions/other/data/{fixture.download.pk}/", (404,) * 5),
]
