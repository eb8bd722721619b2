"""Reads the configuration from the environment. The settings import it, so it imports no models."""

import os
import secrets
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from environ import Env
from filelock import FileLock
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    Json,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    with_config,
)


def read_setting[T](name: str, value_type: Any, default: T) -> T:
    if not (text := os.environ.get(name, "").strip()):
        return default
    try:
        return TypeAdapter[T](value_type).validate_python(text)
    except ValidationError as error:  # pydantic's message would show the value, which may contain a password
        raise ImproperlyConfigured(f"{name}: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def build_url_type(*schemes: str) -> Any:
    prefixes = tuple(f"{scheme}://" for scheme in schemes)

    def validate_url(text: str) -> str:
        if not text.startswith(prefixes):
            raise ValueError(f"It should start with {' or '.join(prefixes)}")
        try:
            _ = urlsplit(text).port
        except ValueError:
            raise ValueError("Its host and port cannot be read. Percent-encode any password in it") from None
        return text

    return Annotated[str, AfterValidator(validate_url)]


def parse_pairs(text: str) -> dict[str, str]:
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in text.split(","))}


IntegersByQueue = Annotated[dict[Literal["live", "bulk", "custom", "code"], PositiveInt], BeforeValidator(parse_pairs)]
LogLevel = Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], BeforeValidator(str.upper)]
ScorerLimits = Json[dict[Literal["seconds", "memory_bytes", "processes", "output_bytes"], PositiveInt]]
CodeLimitName = Literal[
    "seconds", "memory_bytes", "processes", "output_bytes", "temporary_bytes", "program_bytes", "input_bytes", "files"
]
CodeLimits = Json[dict[CodeLimitName, PositiveInt]]


@with_config(extra="forbid")
class EnvironmentOptions(TypedDict):
    path: str
    devices: NotRequired[list[Annotated[str, Field(pattern="^/dev/.")]]]
    queue: NotRequired[Annotated[str, Field(pattern="^code(-[a-z0-9-]{1,25})?$")]]
    competitions: NotRequired[list[str]]  # the slugs of those that may use it for code; by default, all


def wrap_path(value: object) -> object:
    return {"path": value} if isinstance(value, str) else value


Environments = Json[dict[str, Annotated[EnvironmentOptions, BeforeValidator(wrap_path)]]]

HOME = Path(os.environ.get("TALLYBOARD_HOME") or "tallyboard-data").resolve()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
LAST_URL_PATH = HOME / "address"  # written by `serve`, so that other commands print links that work


def get_or_create_secret_key() -> str:
    path = HOME / "secret-key"
    with FileLock(HOME / "secret-key.lock"):
        if not path.exists():
            temporary_path = path.with_suffix(".new")
            temporary_path.touch(mode=0o600)
            temporary_path.write_text(secrets.token_urlsafe(50))
            temporary_path.rename(path)
    return path.read_text()


SMTP_TIMEOUT_SECONDS = 10


def parse_email_url(url: str) -> dict[str, Any]:
    config, scheme = Env.email_url_config(url), urlsplit(url).scheme
    options = {"file_path": config["EMAIL_FILE_PATH"]} if scheme == "filemail" else {}
    if scheme.startswith("smtp"):
        implicit_tls = scheme == "smtps" or bool(config.get("EMAIL_USE_SSL"))  # django-environ reads smtps as STARTTLS
        options = {
            "host": config["EMAIL_HOST"],
            "port": config["EMAIL_PORT"],
            "username": config["EMAIL_HOST_USER"],
            "password": config["EMAIL_HOST_PASSWORD"],
            "use_ssl": implicit_tls,
            "use_tls": not implicit_tls and bool(config.get("EMAIL_USE_TLS")),
            "timeout": SMTP_TIMEOUT_SECONDS,
        }
    return {"BACKEND": config["EMAIL_BACKEND"], "OPTIONS": options}


def load_oauth_providers(env: Env) -> dict[str, Any]:
    """Keyed by allauth's provider id. A client id without its other variables stops start-up."""
    providers = {}
    for provider, prefix in (("orcid", "ORCID"), ("github", "GITHUB"), ("openid_connect", "OIDC")):
        if client_id := env.str(f"TALLYBOARD_{prefix}_CLIENT_ID", ""):
            app = {"client_id": client_id, "secret": env.str(f"TALLYBOARD_{prefix}_SECRET")}
            providers[provider] = {"APPS": [app | get_provider_options(provider, env)]}
    return providers


def get_provider_options(provider: str, env: Env) -> dict[str, Any]:
    if provider != "openid_connect":
        return {"name": {"orcid": "ORCID", "github": "GitHub"}[provider]}
    return {
        "provider_id": "sso",
        "name": env.str("TALLYBOARD_OIDC_NAME", "") or "single sign-on",
        "settings": {"server_url": env.str("TALLYBOARD_OIDC_URL").rstrip("/"), "oauth_pkce_enabled": True},
    }
