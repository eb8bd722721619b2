"""Runs processes as children of this one, and restarts any that dies."""

import gc
import logging
import multiprocessing
import signal
import time
from collections.abc import Callable
from importlib import import_module
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from celery.platforms import set_pdeathsig
from django.core.cache import caches
from django.core.files.storage import storages
from django.db import connections
from django.urls import reverse
from kombu.transport import get_transport_cls

from tallyboard.celery import app
from tallyboard.processes.roles import Processes

CELERY_MODULES = ["celery.app.amqp", "celery.apps.worker", "celery.worker.consumer", "kombu.transport.virtual"]
RESTART_SECONDS = 0.5
STOP_SECONDS = 6
log = logging.getLogger(__name__)


def preload_modules() -> None:
    """Modules imported before the fork are loaded once, and their memory is shared."""
    reverse("home")
    storages["default"]
    caches.all()
    app.finalize()
    get_transport_cls(app.conf.broker_transport or "redis")
    for module in CELERY_MODULES:
        import_module(module)


def supervise_processes(processes: Processes) -> None:
    preload_modules()
    connections.close_all()  # children must not share a database connection
    gc.freeze()
    gc.enable()

    children: dict[str, BaseProcess] = {}
    set_stop_handler(signal.default_int_handler)
    try:
        while True:
            for name in processes.keys() - children.keys():
                children[name] = start_process(processes[name])
            # A grandchild may keep a dead child's sentinel open, hence the timeout.
            wait([child.sentinel for child in children.values()], timeout=1)
            time.sleep(RESTART_SECONDS)
            for name in [name for name, child in children.items() if not child.is_alive()]:
                log.warning("The %s stopped with status %s. Starting it again.", name, children.pop(name).exitcode)
    except KeyboardInterrupt:
        set_stop_handler(signal.SIG_IGN)
        stop_processes(list(children.values()))


def set_stop_handler(handler: Any) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, handler)


def start_process(process: Callable[[], None]) -> BaseProcess:
    def run_child() -> None:
        set_stop_handler(signal.SIG_DFL)
        set_pdeathsig("SIGKILL")  # otherwise orphans keep the port bound after a kill -9
        process()

    child = multiprocessing.get_context("fork").Process(target=run_child)
    child.start()
    return child


def stop_processes(children: list[BaseProcess]) -> None:
    for child in children:
        child.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    for child in children:
        child.join(max(0, deadline - time.monotonic()))
        child.kill()  # the sweep resends its job after the next start
