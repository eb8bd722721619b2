import gzip
import io
import json
import tarfile
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from baselines.datasets import semeval, write_template
from competition.accounts.services import add_user
from competition.definitions.source import open_source, open_zip
from competition.models import Competition, list_phases
from scoring.errors import UserError
from tests.support.archives import build_zip
from tests.support.factories import PAST, build_competition_files, build_predictions, import_competition


def import_files(files):
    return import_competition(
        open_zip(build_zip({f"wrapper/{name}": content for name, content in files.items()})), owner=add_user("chair")
    )


def build_subtasks(**keys):
    return [{"slug": "english", "phases": {"test": {"gold": "test.labels"}}} | keys]


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"colour": "red"}, "unknown key colour"),
        ({"test": {"limits": 3}}, "unknown key phases.1.limits"),
        ({"test": {"results": "secret"}}, "phases.1.results"),
        ({"test": {"closes": "2019-01-01"}}, "must open before it closes"),
        ({"test": {"slug": "trial"}}, "two phases have the slug trial"),
        ({"subtasks": build_subtasks(phases={"final": {}})}, "final, which is not in the schedule"),
        ({"subtasks": build_subtasks(primary="f2")}, "primary must be one of macro_f1"),
        ({"terms": "../terms.md"}, "no file ../terms.md"),
        ({"files": {"test.labels": b"0\n1\n9\n"}}, "test.labels: .*9"),
        ({"files": {"tallyboard.yaml": b"title: ["}}, "not valid YAML"),
        ({"files": {"test.text": build_predictions(0, "test")}}, "test.text holds the gold"),
        (
            {"files": {"test.text": build_zip({"a.txt": b"hello", "b.txt": build_predictions(0, "test")})}},
            "holds the gold",
        ),
    ],
)
def test_invalid_definition_is_rejected_with_reason(db, changes, expected_message):
    with pytest.raises(UserError, match=expected_message):
        import_files(build_competition_files(**changes))
    assert not Competition.objects.exists()


def build_tar(content, compression=""):
    buffer, entry = io.BytesIO(), tarfile.TarInfo("data/labels")
    entry.size = len(content)
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_secret_gold_is_detected_in_nested_archives(db, compression):
    inner = build_zip({"a.txt": b"hello", "b.txt": build_predictions(0, "test")})
    with pytest.raises(UserError, match="holds the gold"):
        import_files(
            build_competition_files(
                files={"test.text": build_zip({"c.txt": b"hi", "all.tar": build_tar(inner, compression)})}
            )
        )


def test_download_over_unpacked_size_limit_is_rejected(db, settings):
    settings.FILE_LIMITS = replace(settings.FILE_LIMITS, unpacked_bytes=100_000)
    with pytest.raises(UserError, match=r"test\.text cannot be checked .* unpacks to more than"):
        import_files(build_competition_files(files={"test.text": build_zip({"a.gz": gzip.compress(bytes(200_000))})}))


def test_subtask_overrides_schedule_and_keeps_utc_offset(db):
    overrides = {"test": {"gold": "test.labels", "closes": "2027-03-14T23:59:00-12:00", "limit": {"daily": 2}}}
    (phase,) = list_phases(
        import_files(
            build_competition_files(test={"opens": "2027-03-01 08:00"}, subtasks=build_subtasks(phases=overrides))
        )
    )
    assert (phase.opens, phase.closes) == (
        datetime(2027, 3, 1, 8, tzinfo=UTC),
        datetime(2027, 3, 15, 11, 59, tzinfo=UTC),
    )
    assert (phase.results, phase.daily_limit) == ("blind", 2)


def test_inferred_labels_cover_all_phases(db):
    phases = {"trial": {"gold": "a"}, "test": {"gold": "b"}}
    competition = import_files(
        build_competition_files(subtasks=build_subtasks(phases=phases), files={"a": b"2\n10\n", "b": b"1\n2\n"})
    )
    assert {tuple(label.id for label in phase.scoring.task.labels) for phase in list_phases(competition)} == {
        ("1", "2", "10")
    }


def test_path_outside_competition_folder_is_rejected(db, tmp_path):
    (tmp_path / "secret").write_text("0\n")
    (tmp_path / "task").mkdir()
    definition = {"format": 1, "slug": "a", "title": "A", "phases": [{"slug": "test", "opens": PAST}]}
    subtasks = build_subtasks(phases={"test": {"downloads": ["../secret"]}})
    (tmp_path / "task/tallyboard.yaml").write_text(json.dumps(definition | {"subtasks": subtasks}))
    with pytest.raises(UserError, match="has no file"):
        import_competition(open_source(tmp_path / "task"), owner=add_user("chair"))


def test_markdown_is_stripped_of_scripts_and_external_images(db, client):
    overview = b"<script>alert(1)</script>\n\n[x](javascript:alert(1)) ![](https://example.org/a.png) **bold**"
    import_files(build_competition_files(files={"overview.md": overview}))
    page = client.get("/competitions/emoji/").text
    assert "<strong>bold</strong>" in page
    assert not any(part in page for part in ("<script>alert", 'href="javascript', "example.org"))


def test_semeval_template_reads_official_layout_and_hides_test_gold(db, tmp_path):
    files = semeval.generate_sample_files()
    (tmp_path / "dataset").mkdir()
    for archive, part in (("trial_semeval2018task2", "_trial."), ("test_semeval2018task2_gold", "_test.")):
        members = {f"{archive}/{name}": content for name, content in files.items() if part in name}
        (tmp_path / f"dataset/{archive}.zip").write_bytes(build_zip(members))
    for name in ("us_mapping.txt", "es_mapping.txt", "us_train.text", "us_train.labels"):
        (tmp_path / name).write_bytes(files[name])
    write_template("semeval2018-task2", tmp_path / "task", tmp_path)
    phases = list_phases(import_competition(open_source(tmp_path / "task"), owner=add_user("chair")))
    downloads = {phase.slugs[1:]: [str(download) for download in phase.downloads.all()] for phase in phases}
    assert downloads["english", "test"] == ["us_test.text"]
    assert (downloads["english", "train"], downloads["spanish", "train"]) == (["us_train.labels", "us_train.text"], [])
    assert [phase.state for phase in phases if phase.subtask.slug == "english"] == ["open", *["upcoming"] * 3]


def test_template_rejects_nonempty_directory(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(UserError, match="not empty"):
        write_template("semeval2018-task2", tmp_path, None)
