"""The storage server accepts connections and never responds."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.config import Config

from competition.core.errors import StorageUnavailable
from tallyboard.backends import s3


def test_after_a_timeout_only_one_thread_calls_the_storage(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.getsockname()[1]}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
            monkeypatch.setenv(name, "none")
        monkeypatch.setattr(s3, "CONFIG", s3.CONFIG.merge(Config(read_timeout=1)))
        server.settimeout(10)
        storage, urls = s3.S3Storage("bucket"), []
        storage.client.meta.events.register("before-send.s3", lambda request, **_: urls.append(request.url))

        with pytest.raises(StorageUnavailable):
            storage.delete("first")
        server.accept()[0].close()
        pending_delete = pool.submit(storage.delete, "second")
        with server.accept()[0] as connection:
            with pytest.raises(StorageUnavailable):
                storage.delete("third")
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
            pending_delete.result()
        assert [url.rpartition("/")[2] for url in urls] == ["first", "second"]
        assert not storage.is_timing_out
