"""Follows docs/tutorial.md in Chromium, and rewrites docs/images/: python -m tests.docs.screenshots"""

import io
import json
import os
import shutil
import tempfile
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from docs.example import write_example, write_tracks
from tests.browser.steps import open_tab, upload_file
from tests.support.live_site import LiveSite

IMAGE_DIRECTORY = Path(__file__).parents[2] / "docs/images"
OTHER_TEAMS = {"Wrens": 0.82, "Moles": 0.76, "Lynxes": 0.66, "Herons": 0.61, "Geckos": 0.5}


def save_screenshot(page, name, height):
    page.mouse.move(0, 0)
    content = page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": 1100, "height": height})
    Image.open(io.BytesIO(content)).convert("RGB").save(IMAGE_DIRECTORY / f"{name}.webp", quality=70, method=6)


def open_demo_session(site, browser, username):
    passwords = json.loads((site.directory / "home/demo/logins.json").read_text())["passwords"]
    page = browser.new_context(base_url=site.url, viewport={"width": 1100, "height": 800}).new_page()
    page.set_default_timeout(300_000)  # set-up jobs wait for the demo's baselines on the bulk queue
    page.goto("/accounts/login/")
    page.locator("[name=login]").fill(username)
    page.get_by_label("Password").fill(passwords[username])
    page.get_by_role("button", name="Sign in").click()
    return page


def create_competition(page, directory):
    page.get_by_role("link", name="New competition").click()
    page.locator("[data-send-on-drop] [type=file]").set_input_files(directory / "gold.zip")
    page.get_by_label("Competition title").fill("Emotions")
    save_screenshot(page, "tracks", 740)
    page.get_by_role("button", name="Create the draft").click()
    for track in ("A", "B"):
        page.get_by_role("navigation", name="Set-up").get_by_role("link", name="Schedule").click()
        page.get_by_role("link", name=f"Edit all of Track {track}").click()
        page.get_by_role("link", name="Downloads", exact=True).click()
        page.locator("[type=file]").set_input_files(directory / "texts.zip")
        page.get_by_role("button", name="Preview").click()
        page.get_by_role("button", name="Confirm").click()
        expect(page.get_by_text("Saved.")).to_be_visible()
        page.get_by_role("navigation", name="Manage").get_by_role("link", name="Set-up").click()
    expect(page.get_by_text("3 of 6 done", exact=True)).to_be_visible()
    save_screenshot(page, "checklist", 700)
    page.get_by_role("button", name="Open to the public").click()


def submit_predictions(page, directory):
    page.goto("/")
    page.get_by_role("link", name="Emotions").click()
    open_tab(page, "Register")
    page.get_by_label("Team name").fill("Otters")
    page.get_by_label("I accept").check()
    page.get_by_role("button", name="Create team").click()
    open_tab(page, "Submit")
    upload_file(page, "predictions.zip", (directory / "predictions.zip").read_bytes())
    expect(page.get_by_text("pred_sw.csv").first).to_be_visible()
    save_screenshot(page, "upload", 1180)
    page.get_by_role("button", name="Upload").click()


def add_other_teams(site, directory):
    for name, headers in site.add_teams(*OTHER_TEAMS, competition="emotions").items():
        write_tracks(directory / name, OTHER_TEAMS[name])
        content = Path(shutil.make_archive(directory / name, "zip", directory / name)).read_bytes()
        path = "/api/v1/competitions/emotions/phases/evaluation/submissions"
        for submission in site.http.post(path, files={"file": content}, headers=headers).json()["submissions"]:
            site.wait_for_submission(submission["id"], headers)


def capture_screenshots():
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as root, LiveSite(root, "--demo") as site, sync_playwright() as playwright:
        write_example(directory := Path(root, "emotions"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        create_competition(open_demo_session(site, browser, "demo-organizer"), directory)
        page = open_demo_session(site, browser, "demo-participant")
        submit_predictions(page, directory)
        add_other_teams(site, directory)
        open_tab(page, "Results")
        expect(page.get_by_role("row", name="Otters")).to_be_visible()
        save_screenshot(page, "track-table", 800)
        page.goto("/competitions/demo/leaderboard/english/trial/")
        page.get_by_role("cell", name="A", exact=True).first.wait_for()  # the groups are computed
        save_screenshot(page, "leaderboard", 1000)


if __name__ == "__main__":
    capture_screenshots()
