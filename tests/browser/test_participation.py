from playwright.sync_api import expect

from tests.browser.steps import drop_file, open_tab, sign_in, sign_up, upload_file
from tests.support.archives import build_zip
from tests.support.factories import build_competition_files, build_predictions, get_board_path


def test_from_sign_up_through_team_and_upload_to_the_board(site, open_browser):
    site.import_competition(build_competition_files(trial={"closes": "2098-06-01T12:00:00Z", "limit": {"total": 5}}))
    board_page = open_browser(get_board_path())
    expect(board_page.get_by_text("No entries yet")).to_be_visible()

    page = open_browser(timezone_id="Asia/Tokyo")
    page.get_by_role("link", name="Emoji").click()
    sign_up(page, "ada")
    open_tab(page, "Register")
    page.get_by_label("Team name").fill("Otters")
    page.get_by_label("I accept").check()
    page.get_by_role("button", name="Create team").click()

    teammate_page = open_browser(page.get_by_label("Anyone with this link").input_value())
    teammate_page.get_by_role("main").get_by_role("link", name="sign up").click()
    teammate_page.get_by_label("Username").fill("bob")
    teammate_page.get_by_label("E-mail address").fill("bob@example.org")
    teammate_page.get_by_label("Password").fill("another long password")
    teammate_page.keyboard.press("Enter")
    teammate_page.get_by_label("I accept").check()
    teammate_page.get_by_role("button", name="Join the team").click()
    expect(teammate_page.get_by_text("You have joined Otters")).to_be_visible()

    open_tab(page, "Submit")
    english = page.locator(".choice", has_text="English · Trial")
    expect(english).to_contain_text("21:00")
    expect(english.locator(".countdown")).to_contain_text(" d ")
    drop_file(page, "run.txt", build_predictions(1))
    page.get_by_role("button", name="Check my file").click()
    expect(page.get_by_text("The file fits English · Trial: 9 items")).to_be_visible()
    expect(page.get_by_text("Nothing yet")).to_be_visible()
    upload_file(page, "short.txt", b"0\n1\n")
    expect(page.locator("#history .invalid")).to_be_visible()
    expect(english).to_contain_text("5 of 5 attempts left")

    upload_file(
        page,
        "both.zip",
        build_zip({"english.output.txt": build_predictions(1), "spanish.output.txt": build_predictions(0)}),
    )
    expect(page.get_by_label("spanish.output.txt")).to_be_checked()
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#history .score strong")).to_have_text(["100.00", "90.48"])
    expect(english).to_contain_text("4 of 5 attempts left")

    expect(board_page.get_by_role("row", name="Otters")).to_contain_text("90.48")
    open_tab(page, "Results")
    expect(page.get_by_role("row", name="Otters")).to_contain_text("Your team")
    page.get_by_role("link", name="Otters").click()
    expect(page.get_by_role("img", name="red heart")).to_be_visible()


def test_one_button_publishes_a_blind_phase(site, open_browser):
    site.import_competition(build_competition_files())
    team = site.add_teams("Wrens")["Wrens"]
    site.wait_for_submission(
        site.upload("/api/v1/competitions/emoji/subtasks/english/phases/test", team, build_predictions(0, "test")), team
    )
    board_page = open_browser(get_board_path("test"))
    expect(board_page.get_by_text("This leaderboard is hidden")).to_be_visible()

    page = open_browser()
    sign_in(site, page, "chair")
    page.goto(get_board_path("test"))
    page.get_by_role("button", name="Publish results").click()
    expect(board_page.get_by_role("row", name="Wrens")).to_contain_text("100.00")


def test_api_reference_renders_from_local_assets(open_browser):
    expect(open_browser("/api/v1/docs").get_by_text("Get Leaderboard")).to_be_visible()
