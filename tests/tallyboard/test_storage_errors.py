"""A permanent storage error fails one job. A transient one fails none."""

import errno
import io
from unittest.mock import Mock
from zipfile import ZipFile

import pytest
from botocore.stub import Stubber
from django.core.files.base import ContentFile

from competition.core.errors import StorageRejected, StorageUnavailable
from competition.jobs.leases import run_job
from competition.models import StoredFile
from tallyboard.backends import storage
from tallyboard.backends.s3 import S3Storage
from tallyboard.backups import writing
from tests.support.factories import (
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_phase_api_path,
    post_json,
    run_queued_jobs,
)


@pytest.fixture
def create_failing_storage(monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
        monkeypatch.setenv(name, "none")

    def create(operation, code, status):
        bucket = S3Storage("bucket")
        stubber = Stubber(bucket.client)
        stubber.add_client_error(operation, code, http_status_code=status)
        stubber.activate()
        return bucket

    return create


@pytest.mark.parametrize(
    ("code", "status"),
    [("AccessDenied", 403), ("InvalidObjectState", 403), ("NoSuchBucket", 404), ("NotImplemented", 501)],
)
def test_a_permanent_error_fails_the_job_with_its_cause(db, create_failing_storage, monkeypatch, code, status):
    fixture = CompetitionFixture(trial={"limit": {"total": 1}})
    submission = fixture.upload(fixture.captain, build_predictions())
    bucket = create_failing_storage("get_object", code, status)
    with monkeypatch.context() as patch:
        patch.setattr(StoredFile, "read", lambda file: bucket.open("key"))
        run_job(submission)
    submission.refresh_from_db()
    assert submission.status == "failed"
    assert f"GetObject returned {code} (HTTP {status})" in submission.detail
    assert fixture.submit_run(fixture.captain).status == "scored"


def test_a_rejected_upload_is_scored_on_retry(fixture, monkeypatch):
    submission = fixture.upload(fixture.captain, build_predictions())
    with monkeypatch.context() as patch:
        patch.setattr(StoredFile, "read", Mock(side_effect=StorageRejected("AccessDenied")))
        run_queued_jobs()
    assert post_json(fixture.organizer, f"/api/v1/submissions/{submission.pk}/retry").status_code < 300
    run_queued_jobs()
    submission.refresh_from_db()
    assert submission.status == "scored"


@pytest.mark.parametrize(
    ("code", "status"),
    [("SlowDown", 503), ("InternalError", 500), ("RequestTimeout", 400), ("BadDigest", 400), ("429", 429)],
)
def test_a_transient_error_is_an_outage(create_failing_storage, code, status):
    with pytest.raises(StorageUnavailable):
        create_failing_storage("put_object", code, status).save("key", ContentFile(b"content"))


def test_a_denied_put_names_its_cause_and_stores_no_submission(fixture, create_failing_storage, monkeypatch):
    bucket = create_failing_storage("put_object", "AccessDenied", 403)
    monkeypatch.setattr(StoredFile, "write_content", lambda file: bucket.save("key", file))
    response = fixture.captain.api.post(
        f"{get_phase_api_path()}/submissions", {"file": build_upload(build_predictions())}
    )
    assert (response.status_code, "PutObject returned AccessDenied" in response.json()["detail"]) == (503, True)
    assert not fixture.otters.submissions.exists()


def test_a_backup_reports_a_rejected_file_as_missing(create_failing_storage, monkeypatch):
    monkeypatch.setattr(writing, "default_storage", create_failing_storage("get_object", "AccessDenied", 403))
    with ZipFile(io.BytesIO(), "w") as archive:
        assert writing.write_file(archive, "key") is False


@pytest.mark.parametrize(("number", "expected"), [(errno.EACCES, StorageRejected), (errno.ENOSPC, StorageUnavailable)])
def test_disk_errors_are_classified_too(tmp_path, monkeypatch, number, expected):
    monkeypatch.setattr(storage, "sync_to_disk", Mock(side_effect=OSError(number, "failed")))
    with pytest.raises(expected):
        storage.DurableStorage(tmp_path).save("key", ContentFile(b"content"))
