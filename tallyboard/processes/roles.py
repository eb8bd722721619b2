"""A site's long-running processes. A role is a set of named processes for the supervisor to run."""

import logging
import os
import socket
import struct
import time
import warnings
from collections.abc import Callable, Collection
from functools import partial
from importlib import import_module
from typing import Any

from celery.exceptions import SecurityWarning
from celery.platforms import set_pdeathsig
from celery.signals import setup_logging, task_prerun
from django.conf import settings
from django.db import close_old_connections, connection
from django.db.backends.signals import connection_created
from gunicorn.app.base import BaseApplication

from competition.jobs.dispatch import SWEEP_SECONDS, resend_overdue_jobs, resend_queued_jobs
from competition.mail.services import send_due_emails
from competition.models import Queue, is_code_queue
from competition.setup.services.jobs import schedule_file_cleanup
from leaderboard.decisions.services import carry_due_entries
from leaderboard.reports.services.scheduling import schedule_due_analyses
from scoring.errors import UserError
from scoring.sandbox import require_sandbox
from tallyboard.celery import app
from tallyboard.monitoring.health import run_check
from tallyboard.processes.buffering import IO_THREADS, BufferedApplication
from tallyboard.wsgi import application

type Processes = dict[str, Callable[[], None]]
PERIODIC_TASKS = [
    resend_overdue_jobs,
    carry_due_entries,
    schedule_due_analyses,
    schedule_file_cleanup,
]  # run by the sweep process
CLIENT_TIMEOUT_SECONDS = 60
WEB_IDLE_TRANSACTION_SECONDS = 20  # PostgreSQL ends a transaction that is idle for longer
BULK_IDLE_TRANSACTION_SECONDS = 600  # likewise, in the bulk and custom queues
log = logging.getLogger(__name__)


def build_web_role(bind: str) -> Processes:
    return {"web": partial(run_web_server, bind)}


def build_worker_role(queues: Collection[str] = ()) -> Processes:
    """By default, serve every queue but those of the environments that have their own machines."""
    queues = queues or [queue for queue in Queue.values if settings.ALLOW_CODE or queue != Queue.CODE]
    if any(map(is_code_queue, queues)) and not settings.ALLOW_CODE:
        raise UserError("A worker runs participants' code only with TALLYBOARD_ALLOW_CODE=1.")
    import_module("competition.evaluation.runner")  # before the fork, so that workers share it
    return {
        f"{queue} worker {index + 1}": partial(run_worker, queue)
        for queue in queues
        for index in range(settings.WORKERS[Queue.CODE if is_code_queue(queue) else queue])
    }


def build_sweep_role() -> Processes:
    return {"sweep": run_periodic_tasks} | ({"outbox": run_outbox} if settings.EMAIL_URL else {})


class GunicornServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for key, value in self.options.items():
            self.cfg.set(key, value)

    def load(self) -> Any:
        return BufferedApplication(application)


def set_idle_transaction_timeout(seconds: float) -> None:
    """A frozen or disconnected process that holds a phase's lock would otherwise block all uploads to it."""

    def set_timeout(connection: Any, **signal: Any) -> None:
        if connection.vendor == "postgresql":
            connection.cursor().execute(f"SET idle_in_transaction_session_timeout = {round(1000 * seconds)}")

    connection_created.connect(set_timeout, weak=False, dispatch_uid="idle transactions")


def set_socket_timeouts(worker: Any) -> None:
    """Accepted sockets inherit them, so a stalled client releases its I/O thread."""
    for listener in worker.sockets:
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            listener.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", CLIENT_TIMEOUT_SECONDS, 0))


def run_web_server(bind: str) -> None:
    set_idle_transaction_timeout(WEB_IDLE_TRANSACTION_SECONDS)

    def use_site_log_handlers(server: Any) -> None:
        server.log.error_log.handlers = logging.getLogger().handlers[:]

    GunicornServer(
        bind=bind,
        reuse_port=True,  # one socket per process: on a shared one, a single process accepts a whole burst
        workers=settings.WEB_PROCESSES,
        threads=IO_THREADS,
        sendfile=False,  # it ignores the socket's timeouts
        post_worker_init=set_socket_timeouts,
        graceful_timeout=5,
        keepalive=75,  # longer than the proxy's idle timeout, so the proxy closes first
        control_socket_disable=True,
        forwarded_allow_ips="",  # the settings define the trusted proxies
        loglevel="warning",
        on_starting=use_site_log_handlers,
        post_fork=lambda server, worker: set_pdeathsig("SIGKILL"),  # an orphaned worker would keep the port bound
    ).run()


def run_worker(queue: str) -> None:
    """Runs one job at a time without a pool, so that only an idle process takes a message."""
    warnings.simplefilter("ignore", SecurityWarning)  # the warning about root concerns pickle; messages are JSON
    if is_code_queue(queue):
        run_check(lambda: import_module("competition.evaluation.execution").record_environments(queue))
    if queue == Queue.BULK or is_code_queue(queue):
        os.nice(10)  # live jobs and requests have priority
    if queue == Queue.CUSTOM:
        run_check(require_sandbox)  # logs the cause at start-up, before an upload fails
    if queue == Queue.LIVE and settings.EMBEDDED_DATABASE:
        # Skips fsync: a score lost in a power failure is recomputed. Accepting an upload still syncs.
        connection.settings_dict["OPTIONS"]["init_command"] += "; PRAGMA synchronous=NORMAL"
    set_idle_transaction_timeout(settings.LEASE_SECONDS if queue == Queue.LIVE else BULK_IDLE_TRANSACTION_SECONDS)
    setup_logging.connect(lambda **signal: None, weak=False)  # Django has configured logging
    task_prerun.connect(lambda **signal: close_old_connections(), weak=False)
    app.Worker(
        hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue],
        pool="solo",
        concurrency=1,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


def run_periodic_tasks() -> None:
    tasks = [resend_queued_jobs]
    while True:
        for task in tasks:
            close_old_connections()
            try:
                task()
            except Exception:  # one failing task must not stop the others
                log.exception("The periodic task %s failed.", task.__name__)
        tasks = PERIODIC_TASKS
        time.sleep(SWEEP_SECONDS)


def run_outbox() -> None:
    """A separate process, so that a slow mail server delays no job, and a long job delays no email."""
    while True:
        close_old_connections()
        try:
            if send_due_emails():
                continue
        except Exception:  # such as a database outage
            log.exception("The outbox failed.")
        time.sleep(SWEEP_SECONDS)
