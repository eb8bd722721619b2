"""Commands for participants, which call a site's HTTP API."""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scoring.errors import UserError
from scoring.messages import format_count
from tallyboard.cli.shared import FILE, OUTPUT_DIRECTORY
from tallyboard.client import Json
from tallyboard.client.display import (
    create_progress,
    format_local_time,
    format_score,
    open_with_progress,
    print_table,
    print_text,
    sanitize_text,
    set_progress,
)
from tallyboard.client.login import Login, load_login, save_login

if TYPE_CHECKING:
    from tallyboard.client.site import ApiClient
    from tallyboard.client.targets import Target

track_option = click.option("--track", metavar="SLUG", help="Needed only if the zip has no directory for each track.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON only.")


def add_target_options[Command: Callable[..., Any]](command: Command) -> Command:
    subtask = click.option("--subtask", metavar="SLUG", help="Needed only where several could be meant.")
    phase = click.option("--phase", metavar="SLUG", help="Likewise.")
    return subtask(phase(json_option(command)))


def create_client(login: Login | None = None) -> ApiClient:
    from tallyboard.client.site import ApiClient

    return ApiClient(login or load_login())


@click.command("login")
@click.argument("url")
@click.option("--token", prompt="API token, from your account page", hide_input=True, envvar="TALLYBOARD_TOKEN")
@json_option
def log_in(url: str, token: str, as_json: bool) -> None:
    """Save a site's address and your API token."""
    credentials = Login(url.rstrip("/"), token.strip())
    account = create_client(credentials).get_json("me")
    save_login(credentials)
    click.echo(json.dumps(account) if as_json else f"Signed in to {credentials.url} as {account['username']}.")


@click.command("list")
@click.argument("competition", required=False)
@json_option
def list_competitions(competition: str | None, as_json: bool) -> None:
    """List the competitions, or one competition's phases."""
    client = create_client()
    response = (
        client.get_json(f"competitions/{competition}")
        if competition
        else client.get_json("competitions", limit=1000)["rows"]
    )
    if as_json:
        return click.echo(json.dumps(response))
    if not competition:
        return print_table(["Competition", "Title"], ([item["slug"], item["title"]] for item in response))
    rows = (
        [
            subtask["slug"],
            phase["slug"],
            phase["state"],
            format_local_time(phase["opens"]),
            format_local_time(phase["closes"]),
            phase["effective_results"],
        ]
        for subtask in response["subtasks"]
        for phase in subtask["phases"]
    )
    return print_table(["Subtask", "Phase", "State", "Opens", "Closes", "Results"], rows)


@click.command("download")
@click.argument("competition")
@click.option("--to", "output_directory", type=OUTPUT_DIRECTORY, help="Default: ./COMPETITION")
@add_target_options
def download_files(
    competition: str, output_directory: Path | None, subtask: str | None, phase: str | None, as_json: bool
) -> None:
    """Fetch the released data into SUBTASK/PHASE folders. It resumes, and skips files that you have."""
    from tallyboard.client.site import compute_file_sha256
    from tallyboard.client.targets import resolve_slugs

    client, output_directory = create_client(), output_directory or Path(competition)
    if subtask or phase:
        subtask, phase = resolve_slugs(client.get_json(f"competitions/{competition}"), subtask, phase)
    available = client.get_json(f"competitions/{competition}/downloads")
    selected = [item for item in available if subtask in (None, item["subtask"]) and phase in (None, item["phase"])]
    if not selected:
        raise UserError("There is nothing to download. Registered teams get a phase's files once it opens.")
    paths = [output_directory.joinpath(item["subtask"], item["phase"], item["name"]) for item in selected]
    with create_progress() as progress:
        for item, path in zip(selected, paths, strict=True):
            if not path.resolve().is_relative_to(output_directory.resolve()):
                raise UserError(f"The site names a file outside {output_directory}.")
            if not path.exists():
                task_id = progress.add_task(sanitize_text(path.name), total=item["size"])
                download_path = f"competitions/{competition}/downloads/{item['id']}"
                client.download_file(
                    download_path, path, item["size"], item["sha256"], partial(set_progress, progress, task_id)
                )
            elif compute_file_sha256(path) != item["sha256"]:
                raise UserError(f"{path} differs from the site's file. Move it away, and download again.")
    if as_json:
        return click.echo(json.dumps(list(map(str, paths))))
    return print_text("\n".join(map(str, paths)))


@click.command("check")
@click.argument("competition")
@click.argument("file", type=FILE)
@track_option
@add_target_options
def check_file(
    competition: str, file: Path, track: str | None, subtask: str | None, phase: str | None, as_json: bool
) -> None:
    """Check a file against the real test items. It costs no attempt and shows no score."""
    from tallyboard.client.targets import build_targets, resolve_batch_path, resolve_upload_targets

    client = create_client()
    details = client.get_json(f"competitions/{competition}")
    if not subtask and (path := resolve_batch_path(file, details, track, phase)):
        check = client.wait_for_job(f"checks/{upload_file(client, f'{path}/checks', file)['id']}")
        if not check["files"]:
            raise UserError(sanitize_text(check["detail"]))
        return print_outcomes(build_targets(details, path, check["files"]), check["files"], as_json, check["skipped"])
    targets = resolve_upload_targets(file, details, subtask, phase)
    return print_outcomes(
        targets,
        [
            client.wait_for_job(
                f"checks/{upload_file(client, f'{target.path}/checks', file)['id']}", create_log_printer()
            )
            for target in targets
        ],
        as_json,
    )


@click.command("submit")
@click.argument("competition")
@click.argument("file", type=FILE)
@click.option("--system", default="", help="The system's name, shown on the board.")
@click.option("--description", default="")
@click.option("--division", default="", help="The answer to the question that is asked with each upload, if any.")
@click.option("--link", "links", multiple=True, help="To its paper or code.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before submitting a zip to several subtasks.")
@track_option
@add_target_options
def submit_file(
    competition: str,
    file: Path,
    track: str | None,
    subtask: str | None,
    phase: str | None,
    as_json: bool,
    yes: bool,
    **system_fields: Any,
) -> None:
    """Upload predictions, wait, and print the score."""
    from tallyboard.client.targets import build_targets, resolve_batch_path, resolve_upload_targets

    client = create_client()
    details, should_confirm = client.get_json(f"competitions/{competition}"), sys.stdin.isatty() and not yes
    if not subtask and (path := resolve_batch_path(file, details, track, phase)):
        if should_confirm:
            confirm_batch(upload_file(client, f"{path}/submissions?preview=true", file))
        batch = upload_file(client, f"{path}/submissions", file, **system_fields)
        outcomes = wait_for_submissions(client, competition, batch["submissions"])
        return print_outcomes(build_targets(details, path, batch["submissions"]), outcomes, as_json, batch["skipped"])
    targets = resolve_upload_targets(file, details, subtask, phase)
    if len(targets) > 1:
        click.echo(f"{file.name} holds predictions for: {'; '.join(map(str, targets))}.", err=True)
        if should_confirm:
            click.confirm("Submit each?", default=True, abort=True, err=True)
    responses = []
    for target in targets:  # send all before waiting, since a deadline may be near
        try:
            responses.append(upload_file(client, f"{target.path}/submissions", file, **system_fields))
        except UserError as error:  # the other targets' outcomes are still reported
            responses.append({"status": "refused", "detail": str(error)})
    return print_outcomes(targets, wait_for_submissions(client, competition, responses), as_json)


def create_log_printer() -> Callable[[Json], None]:
    """Return a function that prints what a program has logged since the previous poll."""
    printed_log = ""

    def print_log(check: Json) -> None:
        nonlocal printed_log
        log = check.get("log", "")
        click.echo(sanitize_text(log.removeprefix(printed_log)), err=True, nl=False)
        printed_log = log

    return print_log


def confirm_batch(preview: Json) -> None:
    lines = [f"{item['file']} goes to {item['subtask']}." for item in preview["submissions"]]
    lines += map(format_skipped_file, preview["skipped"])
    if not preview["submissions"]:
        raise UserError(sanitize_text("\n".join(lines)))
    click.echo(sanitize_text("\n".join(lines)), err=True)
    click.confirm(f"Submit {format_count(len(preview['submissions']), 'file')}?", default=True, abort=True, err=True)


def format_skipped_file(item: Json) -> str:
    return f"{item['file']} is skipped. {item['detail']}"


def wait_for_submissions(client: ApiClient, competition: str, responses: list[Json]) -> list[Json]:
    try:
        return [client.wait_for_job(f"submissions/{item['id']}") if "id" in item else item for item in responses]
    except UserError as error:
        raise UserError(f"{error} The upload was accepted: see `tallyboard submissions {competition}`.") from error


def upload_file(client: ApiClient, path: str, file: Path, **fields: Any) -> Json:
    with open_with_progress(file) as stream:
        return client.upload_file(path, file.name, stream, fields)


def print_outcomes(targets: list[Target], outcomes: list[Json], as_json: bool, skipped: Sequence[Json] = ()) -> None:
    """Raises after printing if a data file was invalid or skipped, so that the exit status is 1."""
    from scoring.readers.archives import is_auxiliary_file

    errors = []
    for item in skipped:
        if is_auxiliary_file(item["file"]):
            click.echo(sanitize_text(format_skipped_file(item)), err=True)
        else:
            errors.append(format_skipped_file(item))
    for target, outcome in zip(targets, outcomes, strict=True):
        if outcome["status"] not in ("scored", "done"):
            errors.append(outcome["detail"] if str(target) in outcome["detail"] else f"{target}: {outcome['detail']}")
        elif not as_json:
            metrics = [metric for metric in target.phase["metrics"] if metric["key"] in (outcome.get("scores") or {})]
            scores = ", ".join(f"{metric['title']} {format_score(outcome['scores'], metric)}" for metric in metrics)
            score_state = "Judges will score it." if outcome.get("scores") == {} else "Its score is hidden for now."
            accepted = "the file fits." if outcome["status"] == "done" else f"accepted. {score_state}"
            print_text("\n".join([f"{target}: {scores or accepted}", *(f"Note: {note}" for note in outcome["notes"])]))
    if as_json:
        click.echo(json.dumps(outcomes + [{"status": "skipped", **item} for item in skipped]))
    if errors:
        raise UserError(sanitize_text("\n".join(errors)))


@click.command("cancel")
@click.argument("submission_id", metavar="ID", type=int)
def cancel_submission(submission_id: int) -> None:
    """Stop a program that waits or runs. If it has started, it still uses an attempt."""
    print_text(create_client().request_json("POST", f"submissions/{submission_id}/cancel")["detail"])


@click.command("submissions")
@click.argument("competition")
@click.option("--limit", default=50, show_default=True, type=click.IntRange(1, 10_000))
@json_option
def list_submissions(competition: str, limit: int, as_json: bool) -> None:
    """List your team's uploads, the latest first."""
    client = create_client()
    submissions = client.get_json(f"competitions/{competition}/submissions", limit=limit)["rows"]
    if as_json:
        return click.echo(json.dumps(submissions))
    subtasks = client.get_json(f"competitions/{competition}")["subtasks"]
    metrics = {(item["slug"], phase["slug"]): phase["metrics"] for item in subtasks for phase in item["phases"]}
    rows = (
        [
            *(
                item["id"],
                format_local_time(item["received_at"]),
                item["subtask"],
                item["phase"],
                item["status"],
                item["system"],
            ),
            format_score(item["scores"], metrics[item["subtask"], item["phase"]][0]),
        ]
        for item in submissions
    )
    return print_table(["Id", "Received", "Subtask", "Phase", "Status", "System"], rows, ["Score"])


@click.command("board")
@click.argument("competition")
@click.option("--limit", default=50, show_default=True, type=click.IntRange(1, 10_000))
@click.option("--division", default="", help="Rank only this division.")
@add_target_options
def show_boards(
    competition: str, limit: int, division: str, subtask: str | None, phase: str | None, as_json: bool
) -> None:
    """Show a phase's leaderboards. The default is the latest phase that has begun."""
    from tallyboard.client.targets import resolve_board_targets

    client = create_client()
    targets = resolve_board_targets(client.get_json(f"competitions/{competition}"), subtask, phase)
    boards = [
        {"subtask": item.subtask["slug"], "phase": item.phase["slug"]}
        | client.get_json(f"{item.path}/leaderboard", limit=limit, division=division)
        for item in targets
    ]
    if as_json:
        return click.echo(json.dumps(boards))
    for target, response in zip(targets, boards, strict=True):
        row_count = format_count(response["count"], "row")
        print_text(f"{target}: {row_count}" if response["visible"] else f"{target}: hidden until it is published.")
        metrics = target.phase["metrics"][:4]
        rows = [
            [row["rank"] or row["kind"], row["team"], *(format_score(row["scores"], metric) for metric in metrics)]
            for row in response["rows"]
        ]
        if rows:
            print_table(["Rank", "Team"], rows, [metric["title"] for metric in metrics])
    return None


COMMANDS = [
    log_in,
    list_competitions,
    download_files,
    check_file,
    submit_file,
    cancel_submission,
    list_submissions,
    show_boards,
]
