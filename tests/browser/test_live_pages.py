"""Behaviour that depends on the browser: files on disk, polling, time zones and text size."""

import os

from playwright.sync_api import expect

from tests.browser.steps import sign_in
from tests.support.factories import build_competition_files, build_predictions, get_board_path, get_phase_api_path


def test_upload_form_reports_changed_file_and_clears_system_name(site, open_browser, tmp_path):
    site.import_competition(build_competition_files())
    site.add_teams("Otters")
    page = open_browser(viewport={"width": 360, "height": 800})
    sign_in(site, page, "Otters")
    page.goto("/competitions/emoji/submit/")
    path, upload_button = tmp_path / "run.txt", page.get_by_role("button", name="Upload", exact=True)
    path.write_bytes(b"0\n")
    page.locator("[type=file]").set_input_files(path)
    page.get_by_role("button", name="Check my file").click()
    expect(page.locator("#feedback .error")).to_be_visible()
    path.write_bytes(build_predictions())
    os.utime(path, (0, 2**31))
    upload_button.click()
    expect(page.get_by_text("run.txt has changed or moved")).to_be_visible()

    page.locator("[type=file]").set_input_files(path)
    page.get_by_text("Describe the system").click()
    page.get_by_label("System name").fill("BERT")
    page.get_by_label("Links").fill("example.org")
    upload_button.click()
    expect(page.get_by_label("Links")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Links").fill("https://example.org")
    upload_button.click()
    expect(page.locator("#history")).to_contain_text("BERT")
    expect(page.get_by_label("System name")).to_have_value("")

    for visited_page in (page, open_browser(viewport={"width": 360, "height": 800})):
        visited_page.evaluate("document.documentElement.style.fontSize = '200%'")
        assert visited_page.locator("header.site").evaluate("header => header.scrollWidth") == 360


def test_board_keeps_search_during_poll_and_updates_its_state(site, open_browser):
    organizer_headers = site.import_competition(build_competition_files())
    phase_path, teams = get_phase_api_path(), site.add_teams("Otters", "Wrens")
    site.wait_for_submission(site.upload(phase_path, teams["Otters"], build_predictions()), teams["Otters"])
    page, routes = open_browser(get_board_path()), []
    page.route("**/leaderboard/**", lambda route: routes.append(route))
    with page.expect_request("**/leaderboard/**"):  # a poll, which stays pending
        site.wait_for_submission(site.upload(phase_path, teams["Wrens"], build_predictions(1)), teams["Wrens"])
    with page.expect_request("**/*q=wren*"):
        page.get_by_label("Find a team").fill("wren")
    routes[0].fulfill(response=routes[0].fetch())  # the poll's response arrives before that of the search
    expect(page.locator("#board.htmx-request")).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator("#board tbody th")).to_have_text(["Wrens"])
    expect(page.locator("#board-status .badge")).to_have_text("Open")
    site.http.post(f"{phase_path}/publish", headers=organizer_headers).raise_for_status()
    expect(page.locator("#board-status .badge")).to_have_text("Published")
    expect(page.locator("#board tbody th")).to_have_text(["Wrens"])
