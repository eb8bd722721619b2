"""API paths, authentication and pagination. Cookies are ignored, which prevents cross-site request forgery."""

import hashlib
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, Schema
from ninja.security import HttpBearer

from competition.models import User

COMPETITION_PATH = "/competitions/{slug:competition}"
PHASE_PATH = COMPETITION_PATH + "/subtasks/{slug:subtask}/phases/{slug:phase}"
TRACK_PATH = COMPETITION_PATH + "/tracks/{slug:track}/phases/{slug:phase}"


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := User.objects.filter(tokens__digest=hash_token(token), is_active=True).first():
            request.user = user
        return user


def authenticate_anonymous(request: HttpRequest) -> bool:
    request.user = AnonymousUser()
    return not request.headers.get("Authorization")  # an invalid token is an error, not an anonymous request


TOKEN_AUTH = BearerToken()
OPTIONAL_AUTH = [TOKEN_AUTH, authenticate_anonymous]


def hash_token(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()  # 256 random bits need no slow hash


class PageResponse[RowT](Schema):
    count: int
    rows: list[RowT]


class PaginationParams(Schema):
    limit: int = Field(100, ge=0, le=10_000)
    offset: int = Field(0, ge=0, le=10**9)

    @property
    def row_slice(self) -> slice:
        return slice(self.offset, self.offset + self.limit)

    def build_page(self, rows: QuerySet[Any]) -> dict[str, Any]:
        return {"count": rows.count(), "rows": list(rows[self.row_slice])}
