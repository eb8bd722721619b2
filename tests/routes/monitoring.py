from tests.routes.table import RouteCase

ROWS = [RouteCase("GET", "/readyz", (404,) * 5), RouteCase("GET", "/metrics", (404,) * 5)]
