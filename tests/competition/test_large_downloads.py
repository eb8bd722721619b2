"""Range requests, and downloads above the upload limit. The limits are lowered, so that the files are small."""

import random
from dataclasses import replace

import pytest
from django.http import StreamingHttpResponse
from django.test import RequestFactory

from competition.bundles.importer import import_source
from competition.models import StoredFile
from scoring.errors import UserError
from tallyboard.processes import buffering
from tests.support.archives import build_zip
from tests.support.factories import build_competition_files, build_upload, get_phase_api_path, run_queued_jobs

LARGE_CONTENT = random.Random(0).randbytes(1_200_000)


@pytest.fixture
def low_limits(settings):
    settings.FILE_LIMITS = replace(settings.FILE_LIMITS, upload_bytes=10_000, unpacked_bytes=2**20)
    settings.MAX_DATA_BYTES = 2**21


@pytest.mark.parametrize(
    ("headers", "status", "content_range", "expected"),
    [
        ({"Range": "bytes=300000-"}, 206, "bytes 300000-1199999/1200000", slice(300_000, None)),
        ({"Range": "bytes=5-600000"}, 206, "bytes 5-600000/1200000", slice(5, 600_001)),
        ({"Range": "bytes=-3"}, 206, "bytes 1199997-1199999/1200000", slice(-3, None)),
        ({"Range": "bytes=0-9999999"}, 206, "bytes 0-1199999/1200000", slice(None)),
        ({"Range": "bytes=1200000-"}, 416, "bytes */1200000", slice(0)),
        ({"Range": "bytes=9-2"}, 200, None, slice(None)),
        ({"Range": "bytes=0-1,4-5"}, 200, None, slice(None)),
        ({"Range": "bytes=5-", "If-Range": '"other"'}, 200, None, slice(None)),
    ],
)
def test_a_range_request_returns_the_selected_bytes(db, headers, status, content_range, expected):
    response = StoredFile.store_file(build_upload(LARGE_CONTENT)).build_attachment_response(headers)
    content = response.getvalue()
    assert (response.status_code, response.get("Content-Range")) == (status, content_range)
    assert content == LARGE_CONTENT[expected]
    assert int(response.get("Content-Length", 0)) == len(content)


def test_a_download_that_is_too_large_to_search_needs_a_confirmation(fixture, low_limits):
    def add_download(user_client, content=LARGE_CONTENT, **fields):
        data = {"file": build_upload(content, "audio.bin"), **fields}
        response = user_client.api.post(f"{get_phase_api_path()}/downloads", data)
        if response.status_code != 202:
            return response.status_code
        run_queued_jobs()
        return user_client.api.get(f"/api/v1/setup-jobs/{response.json()['id']}").json()["detail"]

    assert add_download(fixture.captain) == add_download(fixture.organizer, 2 * LARGE_CONTENT) == 413
    assert "audio.bin cannot be checked for a secret gold. It is larger than 1 MB." in add_download(fixture.organizer)
    assert add_download(fixture.organizer, confirm_unsearchable=True) == ""
    assert fixture.get_phase().downloads.last().file.read() == LARGE_CONTENT


@pytest.mark.parametrize("content", [LARGE_CONTENT, bytes(len(LARGE_CONTENT))], ids=["random", "compressible"])
def test_a_zip_with_a_large_download_is_imported(fixture, low_limits, tmp_path, content):
    phases = {"test": {"gold": "test.labels", "downloads": ["audio.bin"], "confirm_unsearchable": ["audio.bin"]}}
    files = build_competition_files("speech", subtasks=[{"slug": "en", "phases": phases}], files={"audio.bin": content})
    (tmp_path / "speech.zip").write_bytes(build_zip(files))
    competition, _ = import_source(tmp_path / "speech.zip", owner=fixture.organizer.user)
    assert competition.subtasks.get().phases.get().downloads.get().file.read() == content


def test_a_large_gold_is_refused_unread(fixture, low_limits, tmp_path):
    files = build_competition_files("speech", files={"test.labels": LARGE_CONTENT})
    (tmp_path / "speech.zip").write_bytes(build_zip(files))
    with pytest.raises(UserError, match=r"test\.labels is larger than 1 MB, which only a download"):
        import_source(tmp_path / "speech.zip", owner=fixture.organizer.user)


def test_large_responses_past_the_limit_get_503(db, low_limits, monkeypatch):
    def send_request():
        response = application(RequestFactory().get("/api/v1/file").environ, lambda status, _: statuses.append(status))
        next(response)
        return response

    def serve_file(environ, start_response):
        start_response("200 OK", [("Content-Length", str(len(LARGE_CONTENT)))])
        return StreamingHttpResponse([LARGE_CONTENT])

    monkeypatch.setattr(buffering, "MAX_CONCURRENT_LARGE_RESPONSES", 1)
    monkeypatch.setattr(buffering, "disconnect_after_response", iter)
    application, statuses = buffering.BufferedApplication(serve_file), []
    first_response = send_request()
    send_request().close()
    first_response.close()
    send_request().close()
    assert [status[:3] for status in statuses] == ["200", "503", "200"]


@pytest.mark.parametrize(
    ("path", "operation"),
    [
        ("/competitions/emoji/manage/setup/schedule/english/trial/", "downloads"),
        ("/competitions/emoji/manage/setup/update/", "preview"),
        ("/new/", "zip"),
    ],
)
def test_only_an_organizer_may_post_a_large_file_to_a_page(fixture, low_limits, path, operation):
    statuses = [
        user_client.page.post(path, {"operation": operation, "file": build_upload(LARGE_CONTENT, "a.zip")}).status_code
        for user_client in (fixture.organizer, fixture.captain, fixture.visitor)
    ]
    assert statuses == [302, 413, 413]
