import pytest
from django.urls import reverse

from competition.models import Submission
from tests.support.factories import FUTURE, CompetitionFixture, build_predictions, build_upload

SUBMIT_PATH = "/competitions/emoji/submit/"


def test_attempts_left_today_do_not_exceed_the_total(db):
    fixture = CompetitionFixture(trial={"limit": {"total": 2, "daily": 3}})
    html = fixture.captain.page.get(SUBMIT_PATH).text
    assert "2 of 2 attempts left" in html and "2 left today" in html


def test_page_names_the_passed_deadline_and_the_next_phase(db):
    fixture = CompetitionFixture(
        trial={"closes": "2020-02-01T00:00Z"}, test={"closes": "2020-03-01T00:00Z"}, post={"opens": FUTURE}
    )
    html = fixture.captain.page.get(SUBMIT_PATH).text
    assert 'Test closed on <time datetime="2020-03-01' in html and 'Post opens on <time datetime="2099' in html


@pytest.mark.parametrize("form_name", ["upload", "run"])
def test_invalid_link_is_reported_at_its_field_with_the_input_kept(fixture, form_name):
    submission, fields = fixture.submit_run(fixture.captain), {"system": "BERT", "links": "example.org/paper"}
    if form_name == "upload":
        path, fields = SUBMIT_PATH, fields | {"phase": submission.phase_id, "file": build_upload(build_predictions(1))}
    else:
        path, fields = reverse("change_run", args=[submission.pk]), fields | {"action": "describe"}
    response = fixture.captain.page.post(path, fields)
    assert list(response.context["system_form"].errors) == ["links"]
    assert all(text in response.text for text in ('value="BERT"', 'value="example.org/paper"', "starts with https://"))
    assert Submission.objects.get().system == ""
