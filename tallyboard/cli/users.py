"""Commands that manage a site's users."""

import click

from tallyboard.cli.shared import open_site


@click.group("user")
def user_group() -> None:
    """Add users and administrators, and make password links."""


@user_group.command("add")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--organizer", is_flag=True, help="They may host competitions.")
def add_users(names: tuple[str, ...], organizer: bool) -> None:
    """Add users, and print an API token for each."""
    open_site()
    from django.db import transaction

    from competition.accounts.services import add_user, create_token

    with transaction.atomic():
        tokens = [create_token(add_user(name, may_organize=organizer), "First token") for name in names]
    for name, token in zip(names, tokens, strict=True):
        click.echo(f"{name}\t{token}")


@user_group.command("link")
@click.argument("name")
def print_password_link(name: str) -> None:
    """Print a one-time link with which a user sets a password."""
    open_site()
    from competition.accounts.services import build_password_link, find_user

    click.echo(get_site_url() + build_password_link(find_user(name)))


@user_group.command("admin")
@click.argument("name")
def grant_admin(name: str) -> None:
    """Make a user, new or not, an administrator of the site. Prints a link with which they set a password."""
    open_site()
    from competition.accounts.services import build_password_link, grant_administrator_role

    administrator = grant_administrator_role(name)
    display_name = f"{administrator} ({administrator.email})" if administrator.email else administrator
    click.echo(f"{display_name} is an administrator. This link sets their password, once:", err=True)
    click.echo(get_site_url() + build_password_link(administrator))


def get_site_url() -> str:
    from tallyboard.config import LAST_URL_PATH
    from tallyboard.settings import SITE_URL

    return SITE_URL or (LAST_URL_PATH.read_text() if LAST_URL_PATH.exists() else "http://127.0.0.1:8000")


COMMANDS = [user_group]
