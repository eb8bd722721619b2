import httpx2
import pytest
from allauth.socialaccount.models import SocialAccount
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from environ import Env

from competition.models import User
from tallyboard.config import load_oauth_providers
from tests.support.factories import UserClient
from tests.support.live_site import find_free_port
from tests.support.oauth_provider import EMAIL

LOGIN_PATHS = {
    "ORCID": "/accounts/orcid/login/",
    "GitHub": "/accounts/github/login/",
    "Campus": "/accounts/oidc/sso/login/",
}


def complete_oauth_flow(client, provider, query=""):
    authorize_url = client.post(LOGIN_PATHS[provider] + query)["Location"]
    return client.get(httpx2.get(authorize_url, trust_env=False).headers["Location"], follow=True)


@pytest.mark.parametrize("provider", ["GitHub", "Campus"])
def test_provider_sign_up_and_sign_in(providers, client, mailoutbox, provider):
    assert f"Continue with {provider}" in client.get("/accounts/login/").text
    assert f"{provider} has confirmed" in complete_oauth_flow(client, provider).text
    client.post("/accounts/3rdparty/signup/", {"username": "lovelace", "email": EMAIL})
    assert complete_oauth_flow(Client(), provider).context["user"].username == "lovelace"
    assert mailoutbox == []


def test_email_unverified_by_provider_requires_confirmation(providers, client, mailoutbox):
    complete_oauth_flow(client, "ORCID")
    client.post("/accounts/3rdparty/signup/", {"username": "ada", "email": EMAIL})
    assert client.get("/account/").status_code == 302
    assert mailoutbox[0].to == [EMAIL]


def test_matching_email_does_not_link_existing_account(providers, client):
    User.objects.create_user("owner", EMAIL)
    complete_oauth_flow(client, "Campus")
    client.post("/accounts/3rdparty/signup/", {"username": "ada", "email": EMAIL})
    assert client.get("/account/").status_code == 302
    assert not SocialAccount.objects.filter(user__username="owner").exists()


def test_connected_provider_signs_in_until_account_deletion(providers):
    ada = UserClient("ada")
    assert "Disconnect" in complete_oauth_flow(ada.page, "ORCID", "?process=connect").text
    assert complete_oauth_flow(Client(), "ORCID").context["user"] == ada.user
    ada.page.post("/account/delete/", {"username": "ada"})
    assert "Finish signing up" in complete_oauth_flow(Client(), "ORCID").text


def test_unconfigured_providers_are_unavailable(db, client):
    assert "Continue with" not in client.get("/accounts/login/").text
    assert [client.post(path).status_code for path in LOGIN_PATHS.values()] == [404] * 3


def test_missing_secret_raises_error_naming_the_variable(monkeypatch):
    monkeypatch.setenv("TALLYBOARD_GITHUB_CLIENT_ID", "site")
    with pytest.raises(ImproperlyConfigured, match="TALLYBOARD_GITHUB_SECRET"):
        load_oauth_providers(Env())


def test_unreachable_issuer_returns_503(providers, client, settings):
    (app,) = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]
    app["settings"]["server_url"] = f"http://127.0.0.1:{find_free_port()}"
    response = client.post(LOGIN_PATHS["Campus"])
    assert response.status_code == 503
    assert "sign in another way" in response.text
