"""Layout at phone width, with long names and keyboard focus."""

import pytest
from playwright.sync_api import expect

from tests.support.factories import build_competition_files, build_predictions, get_board_path, get_phase_api_path

PHONE_VIEWPORT = {"width": 390, "height": 800}


def submit_run(site, headers, error_count):
    site.wait_for_submission(site.upload(get_phase_api_path(), headers, build_predictions(error_count)), headers)


@pytest.fixture
def teams(site):
    site.import_competition(build_competition_files())
    return list(site.add_teams("Laboratory_of_Multilingual_Language_Processing_2027", "Wrens").values())


def test_score_stays_in_phone_viewport_with_long_team_name(site, open_browser, teams):
    submit_run(site, teams[0], 1)
    for path in (get_board_path(), "/competitions/emoji/overall/trial/"):
        page = open_browser(path, viewport=PHONE_VIEWPORT)
        assert (
            page.evaluate("document.querySelector('td.primary').getBoundingClientRect().right")
            <= PHONE_VIEWPORT["width"]
        )
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]


def test_board_refresh_keeps_focus_and_scroll_position(site, open_browser, teams):
    submit_run(site, teams[0], 1)
    page = open_browser(get_board_path(), viewport=PHONE_VIEWPORT)
    table, heading = page.get_by_role("region", name="Leaderboard"), page.get_by_role("link", name="Accuracy")
    heading.focus()
    table.evaluate("table => table.scrollTo({left: 120})")
    submit_run(site, teams[1], 2)
    expect(page.get_by_role("row", name="Wrens")).to_be_visible()
    expect(heading).to_be_focused()
    expect(table).to_have_js_property("scrollLeft", 120)


def test_active_tab_is_scrolled_into_phone_viewport(open_browser, teams):
    page = open_browser("/competitions/emoji/forum/", viewport=PHONE_VIEWPORT)
    expect(page.locator(".tabs [aria-current=page]")).to_be_in_viewport(ratio=0.9)
