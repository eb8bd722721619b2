"""Stored files, and streamed zip responses."""

import hashlib
import re
import uuid
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import PurePath
from typing import IO, Any
from zipfile import ZIP_DEFLATED

from django.core.files import File
from django.db import models
from django.http import FileResponse, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from zipstream import ZipStream

CHUNK_BYTES = 256 << 10
BYTE_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


class StoredFile(models.Model):
    """An immutable file, stored under a random name and served only by views that check permissions."""

    name = models.CharField(max_length=255)
    content = models.FileField()
    size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def write_content(cls, file: File[Any]) -> StoredFile:
        """Write `file` to storage and return an unsaved row, for the caller to save with the rows that refer to it."""
        stored = cls(name=get_stored_name(file), size=file.size, sha256=compute_sha256(file))
        key = uuid.uuid4().hex
        stored.content.save(f"{key[:2]}/{key[2:]}", file, save=False)
        return stored

    @classmethod
    def store_file(cls, file: File[Any]) -> StoredFile:
        stored = cls.write_content(file)
        stored.save()
        return stored

    def open_content(self) -> IO[bytes]:
        return self.content.storage.open(str(self.content))

    def read(self) -> bytes:
        with self.open_content() as file:
            return file.read()

    def build_attachment_response(self, request_headers: Mapping[str, str] | None = None) -> HttpResponseBase:
        """Stream the file, or the one byte range that `request_headers` select."""
        headers, etag = request_headers or {}, f'"{self.sha256}"'
        is_current = headers.get("If-Range", etag) == etag
        byte_range = parse_byte_range(headers.get("Range", ""), self.size) if is_current else None
        if byte_range is not None and not byte_range:
            return HttpResponse(status=416, headers={"Content-Range": f"bytes */{self.size}"})
        content = self.open_content()
        # A fixed content type, so that a browser never executes the file.
        response = FileResponse(
            content, as_attachment=True, filename=self.name, content_type="application/octet-stream"
        )
        response.streaming_content = iter_range(content, byte_range or range(self.size))
        if request_headers is not None:
            response["Accept-Ranges"], response["ETag"] = "bytes", etag
        if byte_range:
            response.status_code, response["Content-Length"] = 206, len(byte_range)
            response["Content-Range"] = f"bytes {byte_range[0]}-{byte_range[-1]}/{self.size}"
        return response


def get_stored_name(file: File[Any]) -> str:
    return PurePath(file.name or "file").name[-255:]


def compute_sha256(file: File[Any]) -> str:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    return digest.hexdigest()


def parse_byte_range(header: str, size: int) -> range | None:
    """Return None unless `header` is one valid range, and an empty range if that is not satisfiable."""
    if not (match := BYTE_RANGE.fullmatch(header)) or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return range(max(size - int(last), 0), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(int(last) + 1, size) if last else size)


def iter_range(content: IO[bytes], byte_range: range) -> Iterator[bytes]:
    content.seek(byte_range.start)
    for offset in byte_range[::CHUNK_BYTES]:
        yield content.read(min(CHUNK_BYTES, byte_range.stop - offset))


def delete_stored_file(file: StoredFile) -> None:
    """Delete the row and the content of an unreferenced file."""
    file.delete()  # first, since it raises `ProtectedError` for a referenced file
    file.content.delete(save=False)


def build_zip_response(name: str, files: Mapping[str, bytes | StoredFile]) -> StreamingHttpResponse:
    """Stream the zip, so that a large one starts immediately and no stored file is in memory as a whole."""

    def iter_content(file: bytes | StoredFile) -> Iterator[bytes]:
        if isinstance(file, bytes):
            yield file
        else:
            with file.open_content() as content:
                yield from iter(partial(content.read, CHUNK_BYTES), b"")

    archive = ZipStream(compress_type=ZIP_DEFLATED, compress_level=1)
    for path, file in files.items():
        archive.add(iter_content(file), path, size=len(file) if isinstance(file, bytes) else file.size)
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.zip") or ""}
    return StreamingHttpResponse(archive, content_type="application/zip", headers=headers)
