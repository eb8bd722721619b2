from playwright.sync_api import expect

from tests.browser.steps import drop_file, open_tab, sign_in, sign_up, upload_file
from tests.support.factories import LABELS, build_competition_files, build_predictions
from tests.support.live_site import wait_until


def open_setup_page(page, name):
    page.get_by_role("navigation", name="Set-up").get_by_role("link", name=name).click()


def add_subtask(page, title):
    expect(page.get_by_role("heading", name="Is this right?")).to_be_visible()
    page.get_by_label("Subtask title").fill(title)
    page.get_by_role("button", name="Add the subtask").click()
    expect(page.get_by_role("region", name="Checklist")).to_contain_text(title)


def test_setup_approval_announcement_and_first_score(site, open_browser):
    site.add_users("chair", "--organizer")
    organizer = open_browser()
    sign_in(site, organizer, "chair")
    organizer.get_by_role("link", name="New competition").click()
    organizer.get_by_label("Title").fill("Emoji")
    organizer.get_by_role("button", name="Create the draft").click()

    expect(organizer.get_by_text("Start with the gold")).to_be_visible()
    drop_file(organizer, "english.labels", build_predictions(0, "trial"))
    organizer.get_by_text("add a labels file").click()
    organizer.get_by_label("Labels file").set_input_files(
        {"name": "labels.txt", "mimeType": "text/plain", "buffer": LABELS}
    )
    organizer.get_by_role("button", name="Read it again").click()
    expect(organizer.get_by_role("region", name="How it was read")).to_contain_text("😂")
    add_subtask(organizer, "English")
    open_setup_page(organizer, "Subtasks")
    expect(organizer.get_by_role("heading", name="Add a subtask")).to_be_visible()
    drop_file(organizer, "spanish.labels", build_predictions(0, "test"))
    add_subtask(organizer, "Spanish")

    open_setup_page(organizer, "Schedule")
    organizer.get_by_role("link", name="Edit English").click()
    organizer.get_by_role("button", name="Close at 23:59 Anywhere on Earth").click()
    organizer.get_by_role("group", name="Closes").get_by_label("Day").fill("2098-06-01")
    organizer.get_by_role("button", name="Save").click()
    open_setup_page(organizer, "Pages")
    organizer.get_by_role("link", name="Add a page").click()
    organizer.get_by_label("Text, in Markdown").fill("Predict the **emoji**.")
    expect(organizer.locator("#preview strong")).to_have_text("emoji")
    organizer.get_by_role("button", name="Save").click()
    open_setup_page(organizer, "Registration")
    organizer.get_by_label("An organizer approves each team").check()
    organizer.get_by_role("button", name="Save", exact=True).click()
    open_setup_page(organizer, "Checklist")
    expect(organizer.get_by_role("region", name="Data audit")).to_contain_text("Warning")  # too few items per label
    organizer.get_by_role("button", name="Open to the public").click()

    participant = open_browser(organizer.get_by_label("Link for your call").input_value(), timezone_id="UTC")
    expect(participant.locator(".timeline li")).to_contain_text(["11:59"])
    sign_up(participant, "ada")
    open_tab(participant, "Register")
    participant.get_by_label("Team name").fill("Otters")
    participant.get_by_label("I accept").check()
    participant.get_by_role("button", name="Create team").click()
    expect(participant.get_by_text("waiting for the organizers' approval")).to_be_visible()

    organizer.get_by_role("navigation", name="Manage").get_by_role("link", name="Teams").click()
    organizer.get_by_role("button", name="Approve Otters").click()
    organizer.goto("/competitions/emoji/manage/announcements/new/")
    organizer.locator("[name=title]").fill("Welcome")
    organizer.locator("[name=body]").fill("Both languages are open.")
    organizer.get_by_role("button", name="Preview").click()
    organizer.get_by_role("button", name="Post announcement").click()

    open_tab(participant, "Submit")
    upload_file(participant, "run.txt", build_predictions(1))
    expect(participant.locator("#history .score strong")).to_have_text("90.48")
    open_tab(participant, "Overview")
    expect(participant.get_by_role("region", name="Announcements")).to_contain_text("Both languages are open.")
    open_tab(organizer, "Results")
    expect(organizer.get_by_role("row", name="Otters")).to_contain_text("90.48")


def test_metrics_and_options_follow_the_task_type(site, open_browser):
    site.import_competition(build_competition_files())
    page = open_browser()
    sign_in(site, page, "chair")
    page.goto("/competitions/emoji/manage/setup/subtasks/english/")
    expect(page.get_by_label("Relevance level")).to_be_hidden()
    page.get_by_label("Type").select_option("retrieval")
    expect(page.get_by_label("Relevance level")).to_be_visible()
    page.get_by_label("Metrics").fill("ndcg_at_20")
    page.get_by_role("button", name="MRR", exact=True).click()
    expect(page.get_by_label("Rank teams by").get_by_role("option")).to_have_text(["ndcg_at_20", "MRR"])
    page.get_by_label("Type").select_option("classification")
    page.get_by_label("Metrics").fill("mcc, accuracy")
    page.get_by_label("Rank teams by").select_option("accuracy")
    page.get_by_role("button", name="Save the scoring").click()
    api_path = "/api/v1/competitions/emoji"
    wait_until(lambda: site.http.get(api_path).json()["subtasks"][0]["primary"] == "accuracy")
