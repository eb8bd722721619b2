"""Files in an S3 bucket. boto3 takes the endpoint, region and keys from the standard AWS_ variables."""

import base64
import hashlib
import io
import os
import threading
from collections.abc import Buffer, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import boto3
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    ConnectTimeoutError,
    HTTPClientError,
    IncompleteReadError,
    ReadTimeoutError,
    ResponseStreamingError,
)
from django.core.files import File
from django.core.files.storage import Storage

from competition.core.errors import StorageRejected, StorageUnavailable

READ_BUFFER_BYTES = 256 << 10
MULTIPART_BYTES = 128 << 20  # a larger file is sent in parts, since a single PUT is limited to 5 GB
TRANSFER_CONFIG = TransferConfig(max_concurrency=4)
CONFIG = Config(
    connect_timeout=2,
    read_timeout=5,  # between two reads, not for the whole transfer
    retries={"mode": "standard", "total_max_attempts": 2},  # few retries: a request is waiting, and jobs retry anyway
    request_checksum_calculation="when_required",  # many compatible servers know only the older checksums
    response_checksum_validation="when_required",
)
TRANSIENT_STATUSES = {408, 429, *range(500, 600)} - {501}
TRANSIENT_CODES = {  # sent with a 4xx status, although the same request can succeed later
    "BadDigest",
    "ConditionalRequestConflict",
    "ExpiredToken",
    "IncompleteBody",
    "KMS.ThrottlingException",
    "OperationAborted",
    "RequestTimeout",
    "RequestTimeTooSkewed",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
    "TokenRefreshRequired",
}


class S3Storage(Storage):
    """Files are streamed in both directions. It issues no URLs: only views that check permissions serve files."""

    def __init__(self, bucket: str) -> None:
        self.bucket = bucket
        self.client = boto3.Session().client("s3", config=CONFIG)
        self.client.meta.events.register_first("needs-retry.s3", disable_retry_on_timeout)
        self.client.meta.events.register("provide-client-params.s3.UploadPart", add_part_checksum)
        os.register_at_fork(after_in_child=self.client.close)  # a forked child must not share connections
        self.is_timing_out = False
        self.probe_lock = threading.Lock()

    @contextmanager
    def guard_request(self) -> Iterator[None]:
        """After a timeout, one thread probes the server and the others fail at once, so that pages are served."""
        with ExitStack() as stack, translate_errors():
            if self.is_timing_out:
                if not self.probe_lock.acquire(blocking=False):
                    raise TimeoutError("The storage is still timing out.")
                stack.callback(self.probe_lock.release)
            try:
                yield
            except Exception as error:
                self.is_timing_out = isinstance(error, HTTPClientError | ConnectTimeoutError)
                raise
            self.is_timing_out = False

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name  # names are random

    def _save(self, name: str, content: File[Any]) -> str:
        if content.size > MULTIPART_BYTES:
            content.seek(0)
            with self.guard_request():
                self.client.upload_fileobj(content, self.bucket, name, Config=TRANSFER_CONFIG)
            return name
        checksum = compute_content_md5(content)
        content.seek(0)
        with self.guard_request():
            self.client.put_object(
                Bucket=self.bucket, Key=name, Body=content, ContentLength=content.size, ContentMD5=checksum
            )
        return name

    def _open(self, name: str, mode: str = "rb") -> File[Any]:
        return File(io.BufferedReader(ObjectReader(self, name), READ_BUFFER_BYTES), name)

    def exists(self, name: str) -> bool:
        with self.guard_request():
            response = self.client.list_objects_v2(Bucket=self.bucket, Prefix=name, MaxKeys=1)
        return any(entry["Key"] == name for entry in response.get("Contents", []))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), self.guard_request():
            self.client.delete_object(Bucket=self.bucket, Key=name)


class ObjectReader(io.RawIOBase):
    """A seekable stream of an object. A read after a seek starts a range request."""

    def __init__(self, storage: S3Storage, key: str) -> None:
        self.storage, self.key, self.position = storage, key, 0
        self.body: Any = None
        with storage.guard_request():
            response = storage.client.get_object(Bucket=storage.bucket, Key=key)
        self.body, self.body_position, self.size = response["Body"], 0, int(response["ContentLength"])

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.size}[whence]
        if position < 0:
            raise OSError(f"The position {position} is negative.")
        self.position = position
        return position

    def readinto(self, buffer: Buffer) -> int:
        if self.position >= self.size:
            return 0
        view, chunk = memoryview(buffer), b""
        with self.storage.guard_request():
            if self.body_position == self.position:
                # The server may close a connection that a slow reader leaves idle.
                with suppress(ResponseStreamingError, IncompleteReadError):
                    chunk = self.body.read(len(view))
            if not chunk:
                self.body.close()
                options = {"Bucket": self.storage.bucket, "Key": self.key, "Range": f"bytes={self.position}-"}
                self.body = self.storage.client.get_object(**options)["Body"]
                chunk = self.body.read(len(view))
        view[: len(chunk)] = chunk
        self.position = self.body_position = self.position + len(chunk)
        return len(chunk)

    def close(self) -> None:
        if self.body:
            self.body.close()
        super().close()


def add_part_checksum(params: dict[str, Any], **event: Any) -> None:
    params["ContentMD5"] = compute_content_md5(File(params["Body"]))
    params["Body"].seek(0)


def compute_content_md5(content: File[Any]) -> str:
    """The checksum that every compatible server verifies, so that none stores a body damaged in transit."""
    digest = hashlib.md5(usedforsecurity=False)
    for chunk in content.chunks():
        digest.update(chunk)
    return base64.b64encode(digest.digest()).decode()


def disable_retry_on_timeout(caught_exception: Exception | None, **request: Any) -> None:
    if isinstance(caught_exception, ReadTimeoutError):
        raise caught_exception


@contextmanager
def translate_errors() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        if code == "NoSuchKey":
            raise FileNotFoundError("The bucket has no such file.") from error
        if status in TRANSIENT_STATUSES or code in TRANSIENT_CODES:
            raise StorageUnavailable from error
        raise StorageRejected(f"{error.operation_name} returned {code} (HTTP {status})") from error
    except (BotoCoreError, OSError) as error:
        raise StorageUnavailable from error
