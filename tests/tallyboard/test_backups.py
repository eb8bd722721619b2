import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.apps import apps
from django.contrib.auth.models import Group
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connection

from competition.models import StoredFile, Submission, User, delete_stored_file
from scoring.errors import UserError
from tallyboard.backups import restoring, writing
from tallyboard.backups.restoring import restore_backup
from tallyboard.backups.writing import write_backup
from tests.support.factories import PASSWORD, CompetitionFixture, build_predictions


@pytest.fixture
def fixture(transactional_db):
    fixture = CompetitionFixture()
    fixture.submit_run(fixture.captain, 1)
    return fixture


def dump_rows():
    models = [model for model in apps.get_models(include_auto_created=True) if model._meta.app_label != "sessions"]
    return {model._meta.label: list(model._base_manager.order_by("pk").values()) for model in models}


def clear_site():
    for file in StoredFile.objects.all():
        default_storage.delete(file.content.name)
    call_command("flush", interactive=False)


def test_restore_reproduces_every_row_and_file(fixture, tmp_path):
    fixture.captain.user.groups.add(Group.objects.create(name="many to many"))
    session = fixture.captain.page.session.session_key
    rows, files = dump_rows(), [file.read() for file in StoredFile.objects.order_by("pk")]
    write_backup(tmp_path / "site.zip")
    assert (tmp_path / "site.zip").stat().st_mode & 0o077 == 0
    assert session.encode() not in zipfile.ZipFile(tmp_path / "site.zip").read("tables/sessions.session.jsonl")

    with pytest.raises(UserError, match="would overwrite"):
        restore_backup(tmp_path / "site.zip")
    clear_site()
    restore_backup(tmp_path / "site.zip")
    assert (dump_rows(), [file.read() for file in StoredFile.objects.order_by("pk")]) == (rows, files)
    assert User.objects.get(username="captain").check_password(PASSWORD)
    assert fixture.submit_run(fixture.rival).status == "scored"


def test_backup_is_a_consistent_snapshot_and_blocks_no_upload(fixture, tmp_path, monkeypatch):
    def write_table(archive, model, write=writing.write_table):
        count = write(archive, model)
        if model._meta.model_name in ("storedfile", "submission", "result"):
            with ThreadPoolExecutor() as pool:
                pool.submit(upload_and_score).result(timeout=10)
        return count

    def upload_and_score():
        fixture.submit_run(fixture.rival)
        connection.close()

    rows = dump_rows()
    monkeypatch.setattr(writing, "write_table", write_table)
    write_backup(tmp_path / "site.zip")
    assert Submission.objects.count() == 4
    clear_site()
    restore_backup(tmp_path / "site.zip")
    assert dump_rows() == rows


def test_corrupt_backup_restores_nothing_and_allows_a_retry(fixture, tmp_path):
    write_backup(tmp_path / "site.zip")
    intact = (tmp_path / "site.zip").read_bytes()
    offset = zipfile.ZipFile(tmp_path / "site.zip").getinfo("tables/competition.result.jsonl").header_offset + 100
    clear_site()
    for damaged in (b"", b"not a zip", intact[:-200], intact[:offset] + bytes(20) + intact[offset + 20 :]):
        (tmp_path / "damaged.zip").write_bytes(damaged)
        with pytest.raises(UserError, match="not a whole Tallyboard backup"):
            restore_backup(tmp_path / "damaged.zip")
    restore_backup(tmp_path / "site.zip")
    assert fixture.submit_run(fixture.rival).status == "scored"


def test_backup_overwrites_only_a_backup_and_reports_missing_files(fixture, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="is not a backup"):
        write_backup(tmp_path / "notes.txt")
    assert write_backup(tmp_path / "site.zip").missing == []
    missing_name = fixture.upload(fixture.rival, build_predictions()).file.content.name
    default_storage.delete(missing_name)
    assert write_backup(tmp_path / "site.zip").missing == [missing_name]
    clear_site()
    with pytest.raises(UserError, match="This site is empty"):
        write_backup(tmp_path / "site.zip")


def test_check_file_deleted_during_backup_is_not_reported_missing(fixture, tmp_path, monkeypatch):
    def write_file(archive, name, write=writing.write_file):
        delete_stored_file(check_files.pop())
        check_files.append(StoredFile.store_file(ContentFile(b"0", "check.txt")))
        return write(archive, name)

    check_files = [StoredFile.store_file(ContentFile(b"0", "check.txt"))]
    monkeypatch.setattr(writing, "write_file", write_file)
    assert write_backup(tmp_path / "site.zip").missing == []


def test_id_of_deleted_row_is_not_reused_after_restore(fixture, tmp_path):
    deleted_id = StoredFile.store_file(ContentFile(b"0", "gold.txt")).pk
    delete_stored_file(StoredFile.objects.get(pk=deleted_id))
    write_backup(tmp_path / "site.zip")
    clear_site()
    restore_backup(tmp_path / "site.zip")
    assert StoredFile.store_file(ContentFile(b"1", "another gold.txt")).pk == deleted_id + 1


def test_corrupt_backup_does_not_overwrite_existing_files(fixture, tmp_path):
    file = Submission.objects.get().file
    content, path = file.read(), tmp_path / "site.zip"
    write_backup(path)
    member = zipfile.ZipFile(path).getinfo(f"files/{file.content.name}")
    start, intact = member.header_offset + 30 + len(member.filename) + 20, path.read_bytes()
    path.write_bytes(intact[:start] + bytes(8) + intact[start + 8 :])
    call_command("flush", interactive=False)
    with pytest.raises(UserError, match="not a whole Tallyboard backup"):
        restore_backup(path)
    assert file.read() == content


def test_user_created_during_restore_is_not_overwritten(fixture, tmp_path, monkeypatch):
    write_backup(tmp_path / "site.zip")
    clear_site()
    monkeypatch.setattr(restoring, "restore_files", lambda *_: User.objects.create(username="early"))
    with pytest.raises(UserError, match="would overwrite"):
        restore_backup(tmp_path / "site.zip")
    assert User.objects.get().username == "early"


def test_nul_characters_are_replaced_for_postgres():
    line = json.dumps(["a\0", "\\\0", r"\u0000"]).encode()
    assert json.loads(restoring.replace_nul_characters(line)) == ["a\ufffd", "\\\ufffd", r"\u0000"]
