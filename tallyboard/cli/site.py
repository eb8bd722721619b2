"""Commands that run and maintain a site."""

import gc
import re
from functools import partial
from importlib import import_module
from pathlib import Path

import click

from scoring.errors import UserError
from tallyboard.cli.shared import OUTPUT_FILE, open_site

host_option = click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
port_option = click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))


def validate_queues(context: click.Context, parameter: click.Parameter, queues: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch("live|bulk|custom|code(-[a-z0-9-]+)?", queue) for queue in queues):
        raise click.BadParameter("A queue is live, bulk, custom, code, or an environment's code-NAME.")
    return queues


queue_option = partial(click.option, "--queue", "queues", metavar="NAME", multiple=True, callback=validate_queues)


def prepare_server(*, migrate: bool = False) -> None:
    gc.disable()  # until the supervisor forks: imports are faster, and shared memory is less fragmented
    open_site(
        migrate=migrate, during_migration=lambda: import_module("tallyboard.processes.supervisor").preload_modules()
    )


def resolve_bind_address(host: str, port: int) -> tuple[str, str]:
    """Returns the bind address, if the port is free, and the site's URL."""
    import socket

    from django.conf import settings

    from tallyboard.config import LAST_URL_PATH

    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        raise UserError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from error
    bind_host = f"[{host}]" if ":" in host else host
    name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, bind_host)
    settings.ALLOWED_HOSTS.append(name)
    site_url = settings.SITE_URL or f"http://{name}:{port}"
    LAST_URL_PATH.write_text(site_url)
    return f"{bind_host}:{port}", site_url


@click.command("serve")
@host_option
@port_option
@click.option("--demo", is_flag=True, help="Add a competition of generated data, once.")
def run_site(host: str, port: int, demo: bool) -> None:
    """Run the site: web server, workers and sweep."""
    prepare_server(migrate=True)
    from tallyboard.processes import roles
    from tallyboard.processes.supervisor import supervise_processes

    bind, site_url = resolve_bind_address(host, port)
    demo_message = ""
    if demo:
        from tallyboard.demo import ensure_demo
        from tallyboard.startup import run_in_forked_process

        demo_message = run_in_forked_process(ensure_demo)
    click.echo(f"Tallyboard is at {site_url}/\n{demo_message}Ctrl-C stops it.")
    supervise_processes(roles.build_web_role(bind) | roles.build_worker_role() | roles.build_sweep_role())


@click.command("web")
@host_option
@port_option
def run_web(host: str, port: int) -> None:
    """Run only the web server."""
    prepare_server()
    from tallyboard.processes import roles
    from tallyboard.processes.supervisor import supervise_processes

    supervise_processes(roles.build_web_role(resolve_bind_address(host, port)[0]))


@click.command("worker")
@queue_option(help="live, bulk, custom, code or code-NAME. Default: all but code-NAME.")
def run_workers(queues: tuple[str, ...]) -> None:
    """Run only workers."""
    prepare_server()
    from tallyboard.processes import roles
    from tallyboard.processes.supervisor import supervise_processes

    supervise_processes(roles.build_worker_role(queues))


@click.command("sweep")
def run_sweep() -> None:
    """Run only the sweep.

    It resends lost jobs, and sends the outbox's mail.
    """
    prepare_server()
    from tallyboard.processes import roles
    from tallyboard.processes.supervisor import supervise_processes

    supervise_processes(roles.build_sweep_role())


@click.command("migrate")
def migrate_database() -> None:
    """Bring the database up to date."""
    open_site(migrate=True)


@click.command("ready")
@queue_option(help="The queues of this machine's workers. With custom or code, the sandbox must start.")
def check_readiness(queues: tuple[str, ...]) -> None:
    """Check the database, the storage and Redis.

    If the site has custom scorers, also check that their sandbox starts.
    """
    open_site()
    from tallyboard.monitoring.health import has_custom_scorers, run_readiness_checks

    with_sandbox = not {"live", "bulk"}.issuperset(queues) if queues else has_custom_scorers()
    if failed := [name for name, is_ok in run_readiness_checks(with_sandbox=with_sandbox).items() if not is_ok]:
        raise UserError(f"Not ready: {', '.join(failed)}.")
    click.echo("Ready.")


@click.command("backup")
@click.argument("file", type=OUTPUT_FILE)
def back_up_site(file: Path) -> None:
    """Write the whole site to one zip. It may be running."""
    open_site()
    from tallyboard.backups.writing import write_backup

    manifest = write_backup(file)
    click.echo(f"Wrote {manifest} to {file}.")
    if manifest.missing:
        raise UserError(f"The storage has lost these files, so the backup lacks them: {', '.join(manifest.missing)}.")


@click.command("restore")
@click.argument("file", type=OUTPUT_FILE)
def restore_site(file: Path) -> None:
    """Fill an empty site from a backup. It may come from another kind of database or storage."""
    open_site(migrate=True)
    from tallyboard.backups.restoring import restore_backup

    click.echo(f"Restored {restore_backup(file)}.")


COMMANDS = [run_site, run_web, run_workers, run_sweep, migrate_database, check_readiness, back_up_site, restore_site]
