"""Commands for competition folders."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from scoring.errors import UserError
from tallyboard.cli.client import create_client
from tallyboard.cli.shared import DIRECTORY, OUTPUT_DIRECTORY, open_site
from tallyboard.client import Json
from tallyboard.client.display import print_text


class InitCommand(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from baselines.datasets import TEMPLATES

        with formatter.section("Templates"):
            formatter.write_dl([(name, description) for name, (description, _) in TEMPLATES.items()])


@click.command("init", cls=InitCommand)
@click.argument("template")
@click.argument("directory", metavar="FOLDER", type=OUTPUT_DIRECTORY)
@click.option(
    "--data",
    type=DIRECTORY,
    help="The task's data as its organizers published it. Without it, sample data is generated.",
)
def init_competition(template: str, directory: Path, data: Path | None) -> None:
    """Write a competition folder from a template."""
    from baselines.datasets import write_template

    write_template(template, directory, data)
    click.echo(
        f"Wrote {directory}. Check the dates in tallyboard.yaml, then: tallyboard import {directory} --owner NAME"
    )


@click.command("import")
@click.argument("source", metavar="FOLDER_OR_ZIP", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--owner", help="Its organizer, on this machine's site. Without it, the site of `tallyboard login` is used."
)
@click.option("--update", is_flag=True, help="Show what would change in the existing competition, ask, and apply it.")
@click.option("--dry-run", is_flag=True, help="With --update: only show the changes.")
@click.option("--yes", "-y", is_flag=True, help="With --update: do not ask.")
@click.option("--note", default="", help="With --update: shown with the correction of a published phase.")
@click.option("--slug", help="Its name in URLs, in place of the one in the folder.")
@click.option(
    "--confirm-unsearchable",
    metavar="FILE_NAME",
    multiple=True,
    help="A download that cannot be searched, and holds no secret gold.",
)
@click.option(
    "--confirm-match",
    metavar="FILE_NAME",
    multiple=True,
    help="A download that teams may have, although it matches a gold.",
)
def import_competition(
    source: Path,
    owner: str | None,
    slug: str | None,
    update: bool,
    dry_run: bool,
    yes: bool,
    note: str,
    **confirmed: Any,
) -> None:
    """Create or update a competition from a folder. A CodaLab or Codabench bundle creates one. Prints its slug last."""
    if not update and (dry_run or note):
        raise click.UsageError("--dry-run and --note need --update.")
    if not update:
        slug = import_locally(source, owner, slug, confirmed) if owner else import_remotely(source, slug, confirmed)
    elif owner:
        update_locally(source, owner, slug := slug or read_slug(source), note, confirmed, dry_run, yes)
    else:
        update_remotely(source, slug := slug or read_slug(source), note, confirmed, dry_run, yes)
    print_text(f"\n{slug}")


def import_locally(source: Path, owner: str, slug: str | None, confirmed: Any) -> str:
    open_site()
    from competition.accounts.services import find_user
    from competition.bundles.importer import import_source

    competition, report = import_source(source, owner=find_user(owner), slug=slug, confirmed=confirmed)
    print_import_report(asdict(report))
    return competition.slug


def import_remotely(source: Path, slug: str | None, confirmed: Json) -> str:
    from tallyboard.client.folders import upload_source

    try:
        client = create_client()
    except UserError as error:
        raise UserError(f"{error} For this machine's site, give --owner NAME.") from error
    client.get_json("me")  # an invalid token fails before the upload
    job = upload_source(client, "drafts", source, confirmed | ({"slug": slug} if slug else {}))
    print_import_report(job["report"])
    try:
        client.request_json("PATCH", f"competitions/{job['competition']}/settings", json={"visibility": "public"})
    except UserError as error:
        print_text(f"\nIt stays a draft. {error}")
    return str(job["competition"])


def update_locally(source: Path, owner: str, slug: str, note: str, confirmed: Any, dry_run: bool, yes: bool) -> None:
    open_site()
    from competition.accounts.services import find_user
    from competition.definitions.source import open_directory_or_archive
    from competition.models import Competition
    from competition.permissions.viewer import Viewer
    from leaderboard.updates.updater import update_competition

    if (competition := Competition.objects.filter(slug=slug).first()) is None:
        raise UserError(f"There is no competition with the slug {slug}. Import it without --update.")
    viewer = Viewer(find_user(owner), competition)
    with open_directory_or_archive(source) as files:
        preview = update_competition(viewer, files, note, confirmed)
        if confirm_update(asdict(preview), dry_run, yes):
            update_competition(viewer, files, note, confirmed, preview)
            click.echo("Updated.")


def update_remotely(source: Path, slug: str, note: str, confirmed: Json, dry_run: bool, yes: bool) -> None:
    from tallyboard.client.folders import upload_source, wait_for_setup_job

    client, path = create_client(), f"competitions/{slug}"
    try:
        downloads = client.get_json(f"{path}/downloads")
    except UserError as error:
        raise UserError(f"{slug} cannot be updated on {client.url}. {error}") from error
    preview = upload_source(client, f"{path}/updates", source, confirmed | {"note": note}, downloads)
    if confirm_update(preview["report"], dry_run, yes):
        wait_for_setup_job(client, client.request_json("POST", f"{path}/updates/{preview['id']}/apply"))
        click.echo("Updated.")


def read_slug(source: Path) -> str:
    import zipfile

    from competition.core.safe_yaml import load_yaml

    root = zipfile.Path(source) if zipfile.is_zipfile(source) else source
    if not (path := root / "tallyboard.yaml").is_file():
        raise UserError(f"{source} has no tallyboard.yaml at its top level. Name the competition with --slug.")
    definition = load_yaml(path.read_bytes(), path.name)
    if not (isinstance(definition, dict) and definition.get("slug")):
        raise UserError(f"{path} has no slug.")
    return str(definition["slug"])


def confirm_update(report: Json, dry_run: bool, yes: bool) -> bool:
    """Print the preview, and return whether to apply it."""
    click.echo("The folder differs from the competition." if report["changes"] else "Nothing to change.")
    print_sections({"Changes": report["changes"], "Warnings": report["warnings"]})
    if dry_run or not report["changes"]:
        return False
    return yes or click.confirm("\nApply these changes?", abort=True, err=True)


def print_import_report(report: Json) -> None:
    print_text(f"Imported from a {report['format']}.")
    print_sections(
        {"Understood": report["understood"], "Changed in meaning": report["changed"], "Ignored": report["ignored"]}
    )


def print_sections(sections: Mapping[str, Sequence[str]]) -> None:
    for title, lines in sections.items():
        if lines:
            print_text("\n- ".join([f"\n{title}:", *lines]))


COMMANDS = [init_competition, import_competition]
