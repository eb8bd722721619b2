"""Checksums and permanent errors, on a real S3 server."""

import pytest
from django.core.files.base import ContentFile

from competition.core.errors import StorageRejected, StorageUnavailable
from tallyboard.backends import s3
from tests.support.servers import S3


@pytest.fixture
def storage(servers, monkeypatch):
    for name, value in servers.get_env().items():
        monkeypatch.setenv(name, value)
    return s3.S3Storage(S3.BUCKET)


def test_the_server_verifies_the_checksum_of_each_put(storage, monkeypatch):
    content = bytes(range(256)) * 1000
    with storage.open(storage.save("intact", ContentFile(content))) as file:
        assert file.read() == content
    checksum = s3.compute_content_md5(ContentFile(content))
    monkeypatch.setattr(s3, "compute_content_md5", lambda content: checksum)
    with pytest.raises(StorageUnavailable):
        storage.save("damaged", ContentFile(content[::-1]))
    assert not storage.exists("damaged")


def test_a_denied_request_is_permanent(storage, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(StorageRejected, match="HTTP 403"):
        s3.S3Storage(S3.BUCKET).open("probe")


def test_a_large_file_is_stored_in_parts_and_read_from_any_position(storage, monkeypatch):
    monkeypatch.setattr(s3, "MULTIPART_BYTES", 1 << 20)
    content, checksums = bytes(range(251)) * 40_000, []
    storage.client.meta.events.register(
        "before-send.s3.UploadPart", lambda request, **_: checksums.append(request.headers["Content-MD5"])
    )
    with storage.open(storage.save("parts", ContentFile(content))) as file:
        assert (file.size, file.read(10), len(checksums)) == (len(content), content[:10], 2)
        file.seek(9_000_000)
        assert file.read() == content[9_000_000:]
