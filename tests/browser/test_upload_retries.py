from playwright.sync_api import expect

from tests.browser.steps import open_tab, sign_in, upload_file
from tests.support.factories import build_competition_files, build_predictions


def test_retry_and_duplicate_file_cost_no_attempt_without_confirmation(site, open_browser):
    site.import_competition(build_competition_files(trial={"limit": {"total": 5}}))
    site.add_teams("Otters")
    page = open_browser()
    sign_in(site, page, "Otters")
    page.goto("/competitions/emoji/")
    open_tab(page, "Submit")
    choice = page.locator(".choice", has_text="English · Trial")
    button = page.get_by_role("button", name="Upload", exact=True)

    def lose_response(route):
        # Playwright does not expose a request's file, so the page sends the form again itself.
        page.evaluate("async () => void await fetch(location, {method: 'POST', body: new FormData(upload)})")
        route.abort()

    page.route("**/submit/", lose_response, times=1)
    upload_file(page, "run.txt", build_predictions(1))
    expect(page.get_by_text("The connection failed")).to_be_visible()
    assert "4 of 5 attempts left" in page.request.get(page.url).text()
    button.click()
    expect(choice).to_contain_text("4 of 5 attempts left")
    expect(page.locator("#feedback")).to_be_empty()

    upload_file(page, "run.txt", build_predictions(1))
    expect(page.get_by_text("identical to your team's last upload")).to_be_visible()
    expect(choice).to_contain_text("4 of 5 attempts left")
    page.get_by_label("Use an attempt on the same file").check()
    button.click()
    expect(choice).to_contain_text("3 of 5 attempts left")
