"""The only settings module. docs/settings.md lists its environment variables."""

import os
import ssl
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import environ
from django.utils.csp import CSP
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from scoring.task import Limits
from tallyboard.config import (
    HOME,
    CodeLimits,
    Environments,
    IntegersByQueue,
    LogLevel,
    ScorerLimits,
    build_url_type,
    get_or_create_secret_key,
    load_oauth_providers,
    parse_email_url,
    read_setting,
)

env = environ.Env()
PACKAGE = Path(__file__).resolve().parent

# Site

DEBUG = read_setting("TALLYBOARD_DEBUG", bool, False)
SECRET_KEY = env.str("TALLYBOARD_SECRET_KEY", "") or get_or_create_secret_key()
SITE_URL = read_setting("TALLYBOARD_SITE_URL", build_url_type("https", "http"), "").rstrip("/")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *([urlsplit(SITE_URL).hostname] if SITE_URL else [])]
ALLOWED_HOSTS += env.list("TALLYBOARD_OTHER_HOSTS", default=[])
CSRF_TRUSTED_ORIGINS = [SITE_URL] if SITE_URL else []
ROOT_URLCONF = "tallyboard.urls"
WSGI_APPLICATION = "tallyboard.wsgi.application"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "tallyboard",
    "leaderboard",
    "competition",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "django_htmx",
    "ninja",  # listed so that the API's docs page loads its scripts from this site
]

MIDDLEWARE = [
    "leaderboard.boards.middleware.VisitorCacheMiddleware",  # first, so that a cache hit skips the others
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "tallyboard.middleware.logs.log_requests",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "tallyboard.middleware.errors.UserErrorMiddleware",
    "tallyboard.middleware.rate_limit.limit_request_rate",
    "django.middleware.csrf.CsrfViewMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [PACKAGE.parent / "templates"]
        if not (PACKAGE / "templates").exists()
        else [],  # a wheel includes them in the package
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["competition.templatetags.display", "django.contrib.humanize.templatetags.humanize"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
FORM_RENDERER = "tallyboard.backends.forms.SiteFormRenderer"

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # no collectstatic step

# Security

HTTPS = SITE_URL.startswith("https://")
PROXIES = read_setting("TALLYBOARD_PROXIES", NonNegativeInt, int(HTTPS))  # with 0, forwarded headers are ignored
ALLAUTH_TRUSTED_PROXY_COUNT = NINJA_NUM_PROXIES = PROXIES
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if PROXIES else None
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_HSTS_INCLUDE_SUBDOMAINS = HTTPS
SECURE_REDIRECT_EXEMPT = ["^(healthz|readyz|metrics)$"]  # requested without the proxy
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if HTTPS else 0
SECURE_CSP = {  # no form-action: browsers apply it to the redirect that leads to a sign-in provider
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "style-src-attr": [CSP.UNSAFE_INLINE],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
}
SILENCED_SYSTEM_CHECKS = ["security.W021"]  # HSTS preloading is the domain owner's decision
METRICS_TOKEN = env.str("TALLYBOARD_METRICS_TOKEN", "")
REQUESTS_PER_SECOND = read_setting(
    "TALLYBOARD_REQUESTS_PER_SECOND", NonNegativeInt, 100
)  # per token or session; 0 is unlimited
# A classroom shares one IP address, so per-address limits are high. Per-account limits stop guessing.
ACCOUNT_RATE_LIMITS = {
    "signup": "300/10m/ip",
    "login": "600/m/ip",
    "login_failed": "200/m/ip,10/5m/key",
    "reset_password": "100/m/ip,5/m/key",
    "reset_password_from_key": "300/m/ip",
}

# Data

database_url = read_setting(
    "DATABASE_URL", build_url_type("postgres", "postgresql"), f"sqlite:///{HOME / 'db.sqlite3'}"
)
DATABASES = {"default": env.db_url_config(database_url)}
DATABASES["default"] |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
EMBEDDED_DATABASE = DATABASES["default"]["ENGINE"].endswith("sqlite3")
if EMBEDDED_DATABASE:
    # Several processes write: without these, one in three transactions fails with "database is locked".
    DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
    }
else:
    # Prepared statements, since planning takes longer than most queries. They allow 65,535 parameters.
    prepared = {"server_side_binding": True, "prepare_threshold": 2}
    DATABASES["default"]["OPTIONS"] = {"connect_timeout": 5} | prepared | DATABASES["default"].get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

S3_BUCKET = env.str("TALLYBOARD_S3_BUCKET", "")
STORAGES = {
    "default": {"BACKEND": "tallyboard.backends.s3.S3Storage", "OPTIONS": {"bucket": S3_BUCKET}}
    if S3_BUCKET
    else {"BACKEND": "tallyboard.backends.storage.DurableStorage", "OPTIONS": {"location": HOME / "files"}},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

DATA_UPLOAD_MAX_NUMBER_FILES = 300  # a directory of golds; each file of a large request holds a file descriptor
FILE_LIMITS = Limits(
    upload_bytes=read_setting("TALLYBOARD_MAX_UPLOAD_BYTES", PositiveInt, Limits.upload_bytes),
    unpacked_bytes=read_setting("TALLYBOARD_MAX_UNPACKED_BYTES", PositiveInt, Limits.unpacked_bytes),
    members=read_setting("TALLYBOARD_MAX_ARCHIVE_MEMBERS", PositiveInt, Limits.members),
)
MAX_DATA_BYTES = read_setting("TALLYBOARD_MAX_DATA_BYTES", PositiveInt, 20 << 30)  # a download, or a competition's zip
UPLOADS_PER_MINUTE = read_setting("TALLYBOARD_UPLOADS_PER_MINUTE", PositiveInt, 120)
ENVIRONMENT_OPTIONS = read_setting("TALLYBOARD_SCORER_ENVIRONMENTS", Environments, dict[str, dict[str, Any]]())
SCORER_ENVIRONMENTS = {name: options["path"] for name, options in ENVIRONMENT_OPTIONS.items()}
SCORER_LIMITS = read_setting("TALLYBOARD_SCORER_LIMITS", ScorerLimits, dict[str, int]())
ALLOW_CODE = read_setting("TALLYBOARD_ALLOW_CODE", bool, False)
CODE_LIMITS = read_setting("TALLYBOARD_CODE_LIMITS", CodeLimits, dict[str, int]())

# Queue

CPU_COUNT = min(max(os.cpu_count() or 1, 2), 4)
WEB_PROCESSES = read_setting("TALLYBOARD_WEB_PROCESSES", PositiveInt, CPU_COUNT)
# A team occupies at most one process of a queue, so with two or more, one remains for other teams.
WORKERS = {"live": CPU_COUNT + 1, "bulk": 1, "custom": 2, "code": 2} | read_setting(
    "TALLYBOARD_WORKERS", IntegersByQueue, dict[str, int]()
)
JOB_SECONDS = {"live": 300, "bulk": 86400, "custom": 86400, "code": 86400} | read_setting(
    "TALLYBOARD_JOB_SECONDS", IntegersByQueue, dict[str, int]()
)
LEASE_SECONDS = read_setting("TALLYBOARD_LEASE_SECONDS", PositiveFloat, 10.0)

REDIS_URL = read_setting("REDIS_URL", build_url_type("redis", "rediss"), "")
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any]
local_cache = {
    "BACKEND": "django.core.cache.backends.filebased.FileBasedCache",  # shared by this machine's processes
    "LOCATION": HOME / "cache",
    "OPTIONS": {"MAX_ENTRIES": 10_000},
}
if REDIS_URL:
    timeouts = {
        "socket_timeout": 1,
        "socket_connect_timeout": 1,
    }  # otherwise a frozen Redis blocks a request indefinitely
    CACHES = {
        "default": {"BACKEND": "tallyboard.backends.cache.FallbackCache"},
        "redis": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL, "OPTIONS": timeouts},
        "local": local_cache,
    }
    CELERY_BROKER_URL = REDIS_URL
    if REDIS_URL.startswith("rediss://"):  # by default, Celery accepts any certificate
        CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    # The sweep redelivers, so Redis need not. A failed acknowledgement would leave its worker idle.
    CELERY_BROKER_TRANSPORT_OPTIONS = timeouts | {"max_retries": 0, "ack_emulation": False}
else:
    CACHES = {"default": local_cache}
    CELERY_BROKER_URL = "embedded://localhost"
    CELERY_BROKER_TRANSPORT = "tallyboard.backends.embedded_queue:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"directory": HOME / "queue"}
CELERY_BROKER_CONNECTION_MAX_RETRIES = 2  # then the worker restarts; back-off would grow to 30 s
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False  # the sweep resends
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True  # has no effect on our tasks, but silences a warning
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_REDIRECT_STDOUTS = False

# Accounts

AUTH_USER_MODEL = "competition.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_LOGIN_METHODS = {"username", "email"}
ACCOUNT_SIGNUP_FIELDS = ["username*", "email*", "password1*"]
ACCOUNT_EMAIL_SUBJECT_PREFIX = "[Tallyboard] "
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_CHANGE_EMAIL = True  # one e-mail address per account
ACCOUNT_LOGIN_ON_EMAIL_CONFIRMATION = True
ACCOUNT_ADAPTER = "competition.accounts.adapters.AccountAdapter"
ACCOUNT_FORMS = {
    "login": "competition.accounts.forms.LoginForm",
    "signup": "competition.accounts.forms.SignupForm",
    "add_email": "competition.accounts.forms.AddEmailForm",
    "change_password": "competition.accounts.forms.ChangePasswordForm",
    "set_password": "competition.accounts.forms.SetPasswordForm",
    "reset_password": "competition.accounts.forms.ResetPasswordForm",
    "reset_password_from_key": "competition.accounts.forms.ResetPasswordKeyForm",
}
SOCIALACCOUNT_ADAPTER = "competition.accounts.adapters.ProviderAdapter"
SOCIALACCOUNT_FORMS = {"signup": "competition.accounts.forms.ProviderSignupForm"}
SOCIALACCOUNT_AUTO_SIGNUP = False  # users choose their own username
SOCIALACCOUNT_PROVIDERS = load_oauth_providers(env)
INSTALLED_APPS += [f"allauth.socialaccount.providers.{name}" for name in SOCIALACCOUNT_PROVIDERS]

EMAIL_URL = read_setting("EMAIL_URL", build_url_type(*env.EMAIL_SCHEMES), "")
MAILERS = {
    "default": parse_email_url(EMAIL_URL or "dummymail://")
}  # discards mail, so that no reset link is written to disk
SILENCED_SYSTEM_CHECKS += [] if EMAIL_URL else ["mail.E001"]  # a site may run without mail
ACCOUNT_EMAIL_VERIFICATION = "mandatory" if EMAIL_URL else "none"
DEFAULT_FROM_EMAIL = env.str("TALLYBOARD_EMAIL_FROM", "tallyboard@localhost")

# Logs

log_format = read_setting("TALLYBOARD_LOG_FORMAT", Literal["text", "json"], "text")
log_level = read_setting("TALLYBOARD_LOG_LEVEL", LogLevel, "WARNING")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "tallyboard.middleware.logs.TextFormatter"},
        "json": {"()": "tallyboard.middleware.logs.JsonFormatter"},
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": log_format}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        **{app: {"level": log_level} for app in ("tallyboard", "leaderboard", "competition")},
    },
}
