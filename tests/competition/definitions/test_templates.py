"""Each competition template can be imported, and the ITAmoji template adapts to the available data."""

import json

import pytest

from baselines.datasets import TEMPLATES, itamoji, write_template
from baselines.datasets.competition_folder import GENERATED_NOTICE
from competition.definitions.source import open_source
from scoring.errors import UserError
from tests.support.factories import UserClient, import_competition

pytestmark = pytest.mark.django_db
GOLD = [{"tid": f"t{index}", "ground_truth_label": label} for index, label in enumerate(["rose", "TOP_arrow", "sun"])]
TEXTS = [{"tid": row["tid"], "text_no_emoji": "ciao\na tutti"} for row in GOLD]
TRAIN = [{"tid": f"a{index}", "text_no_emoji": "che bello", "label": "sun"} for index in range(30)]


def import_template(name, directory, data=None):
    write_template(name, directory, data)
    return import_competition(open_source(directory), owner=UserClient("chair", may_organize=True).user)


@pytest.mark.parametrize("name", TEMPLATES)
def test_sample_data_is_marked_as_generated(name, tmp_path):
    competition = import_template(name, tmp_path)
    assert competition.slug == name
    assert competition.pages.get().body.startswith(GENERATED_NOTICE)


@pytest.mark.parametrize(
    ("files", "phase_count", "has_texts"),
    [
        ({"stand-in-gold.jsonl": GOLD}, 2, False),
        ({"gold.jsonl": GOLD, "ITAmoji_TESTdataset.list": TEXTS}, 2, True),
        (
            {
                "TEST_withGroundTruth.list": [
                    gold_row | text_row for gold_row, text_row in zip(GOLD, TEXTS, strict=True)
                ],
                "TRAIN": TRAIN,
            },
            3,
            True,
        ),
    ],
)
def test_itamoji_template_uses_available_files(tmp_path, files, phase_count, has_texts):
    for name, rows in files.items():
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
    competition = import_template("itamoji", tmp_path / "task", tmp_path)
    subtask = competition.subtasks.get()
    test = subtask.phases.get(slug="test")
    assert (subtask.task.type, len(subtask.task.labels), test.scoring.items) == ("ranking", 25, 3)
    assert (subtask.phases.count(), bool(subtask.train_text), bool(test.test_text)) == (
        phase_count,
        phase_count == 3,
        has_texts,
    )
    assert (itamoji.PLACEHOLDER_GOLD_NOTICE in competition.pages.get().body) == ("stand-in-gold.jsonl" in files)
    assert not any(b"t1\tTOP" in download.file.read() for download in test.downloads.all())


def test_itamoji_template_rejects_directory_without_data(tmp_path):
    with pytest.raises(UserError, match="Unpack the zips"):
        write_template("itamoji", tmp_path / "task", tmp_path)
