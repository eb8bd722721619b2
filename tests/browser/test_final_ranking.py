import zipfile
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.browser.steps import open_tab, sign_in, upload_file
from tests.support.archives import build_zip
from tests.support.factories import build_competition_files, build_predictions, get_board_path, get_phase_api_path


def test_two_language_task_from_trial_to_export(site, open_browser):
    """The Spanish test phase has already closed, so a late team needs an extension there."""
    phases = {"trial": {"gold": "trial.labels"}, "test": {"gold": "test.labels"}}
    closed_phases = phases | {"test": {"gold": "test.labels", "closes": "2020-02-01T00:00:00Z"}}
    subtasks = [
        {"slug": slug, "labels": "labels.txt", "file": f"{slug}.output.txt", "phases": subtask_phases}
        for slug, subtask_phases in (("english", phases), ("spanish", closed_phases))
    ]
    site.import_competition(build_competition_files(test={"counts": "chosen"}, subtasks=subtasks))
    rival = site.add_teams("Otters", "Wrens")["Wrens"]
    site.wait_for_submission(site.upload(get_phase_api_path("test"), rival, build_predictions(0, "test")), rival)
    team, organizer = open_browser(), open_browser()
    sign_in(site, team, "Otters")
    sign_in(site, organizer, "chair")

    team.goto("/competitions/emoji/submit/")
    upload_file(
        team,
        "both.zip",
        build_zip({"english.output.txt": build_predictions(0), "spanish.output.txt": build_predictions(1)}),
    )
    expect(team.get_by_label("spanish.output.txt")).to_be_checked()
    team.get_by_role("button", name="Upload", exact=True).click()
    expect(team.locator("#history .score strong")).to_have_text(["90.48", "100.00"])

    team.get_by_role("radio", name="English · Test").check()
    for count, error_count in enumerate((2, 5), 1):
        upload_file(team, f"run{count}.txt", build_predictions(error_count, "test"))
        expect(team.get_by_text("Score hidden")).to_have_count(count)
    team.locator("#history li", has_text="run1.txt").get_by_role("link", name="English · Test").click()
    team.get_by_role("button", name="Make it primary").click()
    expect(team.get_by_text("Primary", exact=True)).to_be_visible()

    def open_ranking_page(name):
        organizer.goto("/competitions/emoji/manage/rankings/")
        organizer.get_by_role("link", name=name).click()

    def set_extension(day):
        form = organizer.get_by_role("form", name="Extension")
        form.get_by_label("Team").fill("Otters")
        form.get_by_label("Day").fill(day)
        form.get_by_label("Time", exact=True).fill("23:59")
        form.get_by_label("Reason").fill("A power cut.")
        form.get_by_role("button").click()

    open_ranking_page("Spanish · Test")
    set_extension(f"{datetime.now(UTC) + timedelta(days=1):%Y-%m-%d}")
    expect(organizer.get_by_role("button", name="Publish results")).to_be_disabled()
    open_tab(team, "Submit")
    team.get_by_role("radio", name="Spanish · Test").check()
    upload_file(team, "late.txt", build_predictions(0, "test"))
    expect(team.get_by_text("Score hidden")).to_have_count(3)
    set_extension("")
    organizer.get_by_role("button", name="Publish results").click()

    open_ranking_page("English · Test")
    organizer.get_by_role("link", name="Correct gold or metric").click()
    organizer.get_by_label("Corrected gold").set_input_files(
        {"name": "fixed.txt", "mimeType": "text/plain", "buffer": build_predictions(2, "test")}
    )
    organizer.get_by_role("button", name="Rescore and preview").click()
    expect(organizer.get_by_text("2 teams would change rank")).to_be_visible()
    organizer.get_by_role("button", name="Switch to the correction").click()
    team.goto(get_board_path("test"))
    expect(team.get_by_text("This leaderboard is hidden")).to_be_visible()
    open_ranking_page("English · Test")
    organizer.get_by_role("button", name="Publish results").click()

    expect(team.locator("#board tbody tr").first).to_contain_text("Otters")
    expect(team.get_by_role("link", name="Version 1")).to_be_visible()
    team.get_by_role("link", name="Overall").click()
    expect(team.get_by_role("row", name="Otters").locator(".primary")).to_have_text("100.00")

    organizer.goto("/competitions/emoji/manage/exports/")
    with organizer.expect_download() as download:
        organizer.get_by_role("link", name="Archive").click()
    names = zipfile.ZipFile(download.value.path()).namelist()
    assert {"tallyboard.yaml", "data/fixed.txt", "results/spanish/test/version-1.json"} <= set(names)
    assert sum(name.endswith("otters/run1.txt") for name in names) == 1
