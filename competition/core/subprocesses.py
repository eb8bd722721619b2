"""Runs a function in a subprocess, which releases scikit-learn and its memory when it exits."""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from celery.platforms import set_pdeathsig

from baselines.text import ProgressCallback
from scoring.errors import UserError

NICENESS = 10  # scoring uploads has priority


def run_in_subprocess(function: Callable[..., bytes], progress: ProgressCallback) -> bytes:
    """`function` is picklable, takes `progress` and uses no Django. Raises its `UserError`, or `ChildProcessError`."""
    connection, child_connection = multiprocessing.Pipe()
    # A new interpreter, since forking a worker with a lease renewal thread could deadlock.
    # A separate process group shields it from Ctrl-C; it is killed when the worker exits.
    command = [sys.executable, "-P", "-m", __name__, str(child_connection.fileno())]
    with connection, subprocess.Popen(command, pass_fds=[child_connection.fileno()], process_group=0) as child:
        child_connection.close()
        try:
            connection.send(function)
            while isinstance(message := connection.recv(), tuple):
                progress(*message)
        except EOFError, ConnectionError:
            raise ChildProcessError from None
        finally:
            child.kill()
    if isinstance(message, str):
        raise UserError(message)
    return bytes(message)


def run_received_function(connection: Connection) -> None:
    set_pdeathsig("SIGKILL")
    os.nice(NICENESS)
    try:
        function = connection.recv()
    except EOFError, OSError:  # the worker exited first
        return
    with suppress(ConnectionError):
        try:
            connection.send(function(progress=lambda fraction, step: connection.send((fraction, step))))
        except UserError as error:
            connection.send(str(error))


if __name__ == "__main__":
    run_received_function(Connection(int(sys.argv[1])))
