from playwright.sync_api import expect

from tests.browser.steps import open_tab, sign_in
from tests.support.factories import build_competition_files, build_predictions, get_board_path, get_phase_api_path

WORKER_TIMEOUT_MS = 30_000  # milliseconds


def test_intervals_a_comparison_and_the_report_load_without_a_reload(site, open_browser):
    site.import_competition(build_competition_files())
    board_page = open_browser(get_board_path())
    for error_count, headers in enumerate(site.add_teams("otters", "wrens").values(), 1):
        site.upload(get_phase_api_path(), headers, build_predictions(error_count))
    expect(board_page.locator("td.group")).to_have_text(["A", "A"], timeout=WORKER_TIMEOUT_MS)
    board_page.locator(".interval a").last.click()
    expect(board_page.get_by_text("These runs cannot be told apart")).to_be_visible(timeout=WORKER_TIMEOUT_MS)

    page = open_browser()
    sign_in(site, page, "chair")
    page.goto(get_board_path())
    open_tab(page, "Manage")
    page.get_by_role("link", name="Reports").click()
    page.get_by_role("link", name="Trial").first.click()
    with page.expect_download(timeout=WORKER_TIMEOUT_MS) as download:
        page.locator("#labels").get_by_role("link", name="LaTeX").click(timeout=WORKER_TIMEOUT_MS)
    assert download.value.suggested_filename == "emoji-english-trial-public-labels.tex"
    assert "fire & 100.0" in download.value.path().read_text()


def test_team_name_does_not_wrap_on_wide_board(site, open_browser):
    subtask = {"slug": "english", "type": "ranking", "phases": {"trial": {"gold": "trial.labels"}}}
    site.import_competition(build_competition_files(subtasks=[subtask]))
    (headers,) = site.add_teams("tfidf-logreg").values()
    site.wait_for_submission(site.upload(get_phase_api_path(), headers, build_predictions(1)), headers)
    page = open_browser(get_board_path())
    count_lines_script = """() => {
        const name = new Range();
        name.selectNodeContents(document.querySelector("#board tbody th"));
        return name.getClientRects().length;
    }"""
    for width in (1200, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(count_lines_script) == 1
