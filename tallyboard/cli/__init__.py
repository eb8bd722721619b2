"""The `tallyboard` command. Each subcommand imports its dependencies when it runs, so that `--help` is fast."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import click

from scoring.errors import UserError

# Each defines COMMANDS. They are imported in order until one has the requested command, so the most used come first.
COMMAND_MODULES = ("client", "scoring", "analysis", "programs", "site", "users", "competitions", "baselines")


def iter_commands() -> Iterator[click.Command]:
    for name in COMMAND_MODULES:
        yield from import_module(f"{__name__}.{name}").COMMANDS


class MainGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(str(command.name) for command in iter_commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for command in iter_commands():
            self.add_command(command)  # click suggests added commands for a mistyped name
            if command.name == cmd_name:
                return command
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (UserError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=MainGroup)
@click.version_option(package_name="tallyboard")
def main() -> None:
    """Host shared tasks, take part in them, and score predictions offline."""
