"""User actions that several browser tests share."""

from tests.support.factories import PASSWORD


def sign_up(page, name):
    page.get_by_role("banner").get_by_role("link", name="Sign up").click()
    page.get_by_label("Username").fill(name)
    page.get_by_label("E-mail address").fill(f"{name}@example.org")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign up").click()


def sign_in(site, page, name):
    """Sets the first password of a user created on the command line, then signs in."""
    page.goto(site.run_command("user", "link", name).strip())
    for field in page.locator("[type=password]").all():
        field.fill(PASSWORD)
    page.get_by_role("button", name="Change password").click()
    page.goto("/accounts/login/")
    page.locator("[name=login]").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


def open_tab(page, name):
    page.get_by_role("navigation", name="Competition").get_by_role("link", name=name).click()


def drop_file(page, name, content):
    transfer = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [name, list(content)],
    )
    page.wait_for_load_state()
    page.dispatch_event("main", "drop", {"dataTransfer": transfer})


def upload_file(page, name, content):
    drop_file(page, name, content)
    page.get_by_role("button", name="Upload", exact=True).click()
