"""A Celery transport that needs no server: a named pipe for each queue.

A message only wakes a worker, and the sweep resends whatever is overdue. So messages need not be stored,
and one that finds its pipe full is dropped. In return a worker wakes at once and never polls.
"""

import fcntl
import os
import select
import zlib
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils import json

RECORD_BYTES = 512  # POSIX guarantees atomic pipe writes up to this size
PIPE_BYTES = 1 << 20


class Pipe:
    """Safe for many writers and readers: records have a fixed size, so each read returns exactly one."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)  # O_RDWR, so that opening does not block
        with suppress(AttributeError, OSError):  # only Linux can resize a pipe
            fcntl.fcntl(self.descriptor, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def fileno(self) -> int:
        return self.descriptor

    def write_record(self, record: bytes) -> None:
        if len(record) > RECORD_BYTES:
            raise ValueError(f"A message of {len(record)} bytes does not fit the embedded queue.")
        with suppress(BlockingIOError):
            os.write(self.descriptor, record.ljust(RECORD_BYTES))

    def read_record(self) -> bytes:
        try:
            return os.read(self.descriptor, RECORD_BYTES)
        except BlockingIOError:
            raise Empty from None


class Channel(virtual.Channel):  # type: ignore[misc]
    def _put(self, queue: str, message: dict[str, Any], **kwargs: Any) -> None:
        headers = {
            name: message["headers"][name] for name in ("task", "id")
        }  # the other headers are unused, and too large
        self.connection.get_pipe(queue).write_record(zlib.compress(json.dumps(message | {"headers": headers}).encode()))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        return json.loads(
            zlib.decompress(self.connection.get_pipe(queue).read_record())
        )  # zlib stops before the padding


class Transport(virtual.Transport):  # type: ignore[misc]
    Channel = Channel
    driver_type = driver_name = "pipe"

    def __init__(self, client: Any, **kwargs: Any) -> None:
        super().__init__(client, **kwargs)
        self.pipes: dict[str, Pipe] = {}

    def get_pipe(self, queue: str) -> Pipe:
        if queue not in self.pipes:
            self.pipes[queue] = Pipe(self.client.transport_options["directory"] / queue)
        return self.pipes[queue]

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        while True:
            with suppress(Empty):
                self.cycle.get(self._deliver)
                return
            if not select.select(self.pipes.values(), [], [], timeout)[0]:
                raise TimeoutError

    def close_connection(self, connection: Any) -> None:
        super().close_connection(connection)
        while self.pipes:
            os.close(self.pipes.popitem()[1].descriptor)
