"""The HTTP API: each feature's router under one root, with one error format."""

import json
from pathlib import Path
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, ValidationError
from ninja.openapi.schema import OpenAPISchema

from competition.core.errors import get_http_status
from competition.web.api import TOKEN_AUTH
from scoring.errors import UserError
from tallyboard.middleware.errors import build_error_response, handle_not_found


class TallyboardAPI(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        """Generated clients name their methods by operation id, so ids are pinned and not derived from Python names."""
        schema = super().get_openapi_schema(**options)
        operation_ids = json.loads(Path(__file__).with_name("operation_ids.json").read_text())
        for path, operations in schema["paths"].items():
            for method, operation in operations.items():
                operation["operationId"] = operation_ids[f"{method.upper()} {path}"]
        return schema


api = TallyboardAPI(
    title="Tallyboard",
    version="1",
    description="Send `Authorization: Bearer TOKEN`, with a token from your account page.",
    urls_namespace="api",
    auth=TOKEN_AUTH,
)
for feature in (
    "competition.overview",
    "competition.setup",
    "leaderboard.updates",
    "competition.teams",
    "competition.team_actions",
    "competition.rosters",
    "competition.community",
    "competition.submissions",
    "competition.starter_kits",
    "leaderboard.boards",
    "leaderboard.publication",
    "leaderboard.decisions",
    "leaderboard.manual_scores",
    "leaderboard.corrections",
    "leaderboard.track_actions",
    "leaderboard.exports",
    "leaderboard.reports",
):
    api.add_router("", f"{feature}.api.router")

api.add_exception_handler(Http404, handle_not_found)  # type: ignore[arg-type]


@api.exception_handler(UserError)
def handle_user_error(request: HttpRequest, error: UserError) -> HttpResponse:
    return build_error_response(request, str(error), get_http_status(error))


@api.exception_handler(AuthenticationError)
def handle_authentication_error(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return build_error_response(
        request, "Send a valid API token as 'Authorization: Bearer TOKEN'. Your account page makes one.", 401
    )


@api.exception_handler(ValidationError)
def handle_validation_error(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return build_error_response(
        request, " ".join(f"{detail['loc'][-1]}: {detail['msg']}." for detail in error.errors), 422
    )
