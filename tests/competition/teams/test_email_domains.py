import pytest

from competition.accounts.services import mark_email_verified
from tests.support.courses import API, patch_settings
from tests.support.factories import UserClient, post_json


@pytest.mark.parametrize(
    ("email", "is_verified", "status"),
    [
        ("ada@uni.edu", True, 201),
        ("ada@CS.Uni.edu", True, 201),
        ("ada@uni.edu", False, 403),
        ("ada@notuni.edu", True, 403),
        ("ada@alumni.uni.edu", True, 403),
        ("", True, 403),
    ],
)
def test_registration_requires_a_verified_address_in_an_allowed_domain(fixture, settings, email, is_verified, status):
    settings.EMAIL_URL = "memorymail://"
    response = patch_settings(fixture, allowed_domains=["@UNI.edu"], blocked_domains=["alumni.uni.edu"])
    assert response.json()["allowed_domains"] == ["uni.edu"]
    student = UserClient("student")
    student.user.email = email
    student.user.save()
    if is_verified:
        mark_email_verified(student.user)
    join_response = student.page.get(f"/competitions/emoji/join/{fixture.otters.invite_code}/")
    assert ("Join the team" in join_response.text) == (status == 201)
    assert post_json(student, f"{API}/teams", name="Moles", accept_terms=True).status_code == status


def test_invalid_domain_and_site_without_email_are_refused(fixture):
    assert "is not a domain" in patch_settings(fixture, blocked_domains=["a b"]).json()["detail"]
    assert "sends no e-mail" in patch_settings(fixture, blocked_domains=["uni.edu"]).json()["detail"]
    assert fixture.visitor.api.get(API).json()["blocked_domains"] == []
