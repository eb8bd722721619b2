"""Test texts, training data and logos that do not fit are refused."""

import io

import pytest
from PIL import Image

from competition.definitions.exporter import export_competition
from competition.definitions.source import open_zip
from competition.models import Phase
from scoring.errors import UserError
from tests.support.archives import build_zip
from tests.support.factories import UserClient, build_competition_files, build_upload, import_competition
from tests.support.setup_pages import SetupClient


@pytest.fixture
def setup_client(fixture):
    return SetupClient(fixture.organizer)


def build_png():
    output = io.BytesIO()
    Image.new("RGB", (4, 4)).save(output, "PNG")
    return output.getvalue()


@pytest.mark.parametrize(
    ("content", "name", "is_accepted"),
    [
        (build_png(), "logo.png", True),
        (build_png()[:-20], "logo.png", False),
        (build_png(), "logo.svg", False),
        (b"0\n1\n", "logo.png", False),
        (b"<html/>", "logo.svg", False),
    ],
    ids=range(5),
)
def test_logo_must_be_an_image(setup_client, content, name, is_accepted):
    html = setup_client.post("details/", "save", title="Emoji", slug="emoji", logo=build_upload(content, name))
    logo = setup_client.competition.logo
    assert (logo and logo.read(), "is not the image" in html) == ((content, False) if is_accepted else (None, True))


def test_test_text_of_another_length_is_refused(setup_client):
    text_id = setup_client.get_phase("english", "test").test_text_id
    html = setup_client.upload_file(b"one\ntwo\n", "schedule/english/test/", "text", "short.txt")
    assert "short.txt has 2 texts, but test.labels has" in html
    assert setup_client.get_phase("english", "test").test_text_id == text_id


@pytest.mark.parametrize(
    ("text", "labels", "message"),
    [(b"0\n1\n", b"a good day\na bad day\n", "seem to be swapped"), (b"a good day\n", b"0\n1\n", "has 1 text, but")],
)
def test_mismatched_training_data_is_refused(setup_client, text, labels, message):
    text_id = setup_client.competition.subtasks.get(slug="english").train_text_id
    assert message in setup_client.post(
        "subtasks/english/", "training", text=build_upload(text), labels=build_upload(labels)
    )
    assert setup_client.competition.subtasks.get(slug="english").train_text_id == text_id


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"logo": "short.png"}, "short.png is not the image"),
        ({"phases": {"test": {"gold": "test.labels", "test_text": "short.png"}}}, "short.png has 2 texts, but"),
        ({"train": {"text": "test.labels", "labels": "test.text"}}, "seem to be swapped"),
    ],
)
def test_import_refuses_mismatched_files(overrides, message):
    subtask = {"slug": "english", "labels": "labels.txt", "phases": {"test": {"gold": "test.labels"}}}
    fields = overrides if "logo" in overrides else {"subtasks": [subtask | overrides]}
    files = build_competition_files(files={"short.png": b"one\ntwo\n"}, **fields)
    with pytest.raises(UserError, match=message):
        import_competition(open_zip(build_zip(files)), owner=UserClient("owner", may_organize=True).user)


def test_export_with_mismatched_files_is_imported(fixture):
    fixture.competition.logo = text = fixture.get_phase("test").downloads.get().file
    fixture.competition.subtasks.update(train_text=fixture.get_phase("test").scoring.gold, train_labels=text)
    Phase.objects.update(test_text=fixture.get_phase("trial").scoring.gold)
    files = export_competition(fixture.competition)
    contents = {name: file if isinstance(file, bytes) else file.read() for name, file in files.items()}
    copy = import_competition(open_zip(build_zip(contents)), owner=fixture.organizer.user, slug="copy")
    assert copy.logo.sha256 == text.sha256
