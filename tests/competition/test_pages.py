"""Rules that hold on every page."""

import re
from pathlib import Path

import pytest
from django.conf import settings

from competition.templatetags.display import mark_times, render_markdown
from tests.support.factories import CompetitionFixture, get_board_path

TEMPLATE_DIRECTORY = Path(settings.PACKAGE).parent / "templates"
# Pressing Enter in such a field activates the form's first submit button.
FIELD_PATTERN = re.compile(r'<input(?![^>]*type="hidden")|{{ \w*form[ .]')
BUTTON_PATTERN = re.compile(r'<button(?![^>]*type="button")[^>]*>|no_default_button')


def test_no_form_has_a_destructive_default_button():
    forms = [
        form
        for path in TEMPLATE_DIRECTORY.rglob("*.html")
        for form in re.findall("(?s)<form.*?</form>", path.read_text())
    ]
    buttons = [match[0] for form in forms if FIELD_PATTERN.search(form) and (match := BUTTON_PATTERN.search(form))]
    assert len(buttons) > 30
    assert [button for button in buttons if "danger" in button] == []


def test_times_in_messages_are_marked_for_localization_and_other_text_is_escaped():
    assert mark_times("<b> closed on 2 Feb 2020, 11:59 UTC, not 99 Feb 2020, 11:59 UTC.") == (
        '&lt;b&gt; closed on <time datetime="2020-02-02T11:59:00+00:00">2 Feb 2020, 11:59 UTC</time>, '
        "not 99 Feb 2020, 11:59 UTC."
    )


def test_deadline_anywhere_on_earth_is_shown_back(db):
    fixture = CompetitionFixture(trial={"closes": "2098-03-01T23:59:59-12:00"})
    for path in (get_board_path(), "/competitions/emoji/manage/setup/schedule/"):
        assert "(1 Mar, 23:59 Anywhere on Earth)" in fixture.organizer.page.get(path).text


@pytest.mark.parametrize("path", ["", "manage/setup/schedule/", "manage/rankings/"])
def test_phase_that_shares_a_blind_gold_is_not_labelled_public(fixture, path):
    html = fixture.organizer.page.get(f"/competitions/emoji/{path}").text
    assert html.count("Public leaderboard") == html.count("Scores are hidden until another phase") > 0


def test_api_reports_configured_and_effective_visibility(fixture):
    subtasks = fixture.visitor.api.get("/api/v1/competitions/emoji").json()["subtasks"]
    pairs = {(phase["results"], phase["effective_results"]) for subtask in subtasks for phase in subtask["phases"]}
    assert pairs == {("public", "public"), ("blind", "blind"), ("public", "blind")}


def test_markdown_keeps_data_urls_only_in_images():
    html = render_markdown('<img src="data:image/png;base64,AA"> <a href=" da&#9;ta:text/html,x">link</a>')
    assert 'src="data:image/png;base64,AA"' in html and "href" not in html
