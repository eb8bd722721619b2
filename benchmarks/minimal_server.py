"""The reference F: a minimal Django view with one query and a fixed body, on the site's server and database."""

import json
import sys

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import HttpResponse
from django.urls import path

from tallyboard import wsgi  # noqa: F401  sets Django up, which `roles` needs

# isort: split
from tallyboard.processes import roles

BODY = json.dumps([{"rank": rank, "team": f"team {rank}", "scores": {"macro_f1": 1 / rank}} for rank in range(1, 101)])


def serve_body(request):
    with connection.cursor() as cursor:
        cursor.execute("SELECT revision FROM competition_phase WHERE id = 1")
        cursor.fetchone()
    return HttpResponse(BODY, "application/json")


urlpatterns = [path("healthz", serve_body)]

if __name__ == "__main__":
    settings.MIDDLEWARE, settings.ROOT_URLCONF = [], __name__
    roles.application = get_wsgi_application()
    roles.run_web_server(f"127.0.0.1:{sys.argv[1]}")
