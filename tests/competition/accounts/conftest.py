import importlib

import allauth.urls
import pytest
from allauth.socialaccount.providers import registry
from django.urls import clear_url_caches
from environ import Env

import tallyboard.urls
from tallyboard.config import load_oauth_providers
from tests.support.oauth_provider import run_provider


def reload_urls():
    importlib.reload(allauth.urls)
    importlib.reload(tallyboard.urls)
    clear_url_caches()


@pytest.fixture
def providers(db, settings, monkeypatch):
    """Configure ORCID, GitHub and OIDC to use the local mock provider."""
    with run_provider() as url, monkeypatch.context() as patch:
        variables = {"OIDC_URL": url, "OIDC_NAME": "Campus"}
        for prefix in ("ORCID", "GITHUB", "OIDC"):
            variables |= {f"{prefix}_CLIENT_ID": "site", f"{prefix}_SECRET": "secret"}
        for name, value in variables.items():
            patch.setenv(f"TALLYBOARD_{name}", value)
        settings.SOCIALACCOUNT_PROVIDERS = load_oauth_providers(Env())
        settings.INSTALLED_APPS = settings.INSTALLED_APPS + [
            f"allauth.socialaccount.providers.{name}" for name in settings.SOCIALACCOUNT_PROVIDERS
        ]
        settings.EMAIL_URL, settings.ACCOUNT_EMAIL_VERIFICATION = "memorymail://", "mandatory"
        patch.setattr(registry, "provider_map", {})
        patch.setattr(registry, "loaded", False)
        reload_urls()
        github, orcid = (registry.get_class(name).oauth2_adapter_class for name in ("github", "orcid"))
        for adapter, profile in ((github, "github"), (orcid, "orcid/%s")):
            patch.setattr(adapter, "authorize_url", f"{url}/authorize")
            patch.setattr(adapter, "access_token_url", f"{url}/token")
            patch.setattr(adapter, "profile_url", f"{url}/{profile}")
        patch.setattr(github, "emails_url", f"{url}/github/emails")
        yield
    reload_urls()
