"""The versions that changes to a published ranking create."""

import json

import pytest

from leaderboard.corrections.services import propose_correction, switch_to_correction
from leaderboard.decisions.services import mark_baseline, set_standing
from leaderboard.publication.services import publish_results
from tests.support.factories import run_queued_jobs


@pytest.fixture
def organizer(fixture):
    fixture.add_team("Moles")
    fixture.runs = [fixture.submit_run(fixture.captain, 0), fixture.submit_run(fixture.rival, 2)]
    viewer = fixture.get_viewer(fixture.organizer)
    publish_results(viewer, fixture.get_phase())
    return viewer


def list_notes(fixture):
    publications = fixture.get_phase().publications.order_by("version")
    assert all(json.loads(publication.document)["note"] == publication.note for publication in publications)
    return [publication.note for publication in publications[1:]]


def test_note_names_the_team_and_the_change(fixture, organizer):
    for standing in ("disqualified", "unranked", "ranked"):
        set_standing(organizer, fixture.get_phase(), "Otters", standing, "See the forum.")
    mark_baseline(organizer, fixture.runs[1], is_baseline=True, note="See the forum.")
    assert [note.removesuffix(" Reason: See the forum.") for note in list_notes(fixture)] == [
        "Otters is disqualified (was rank 1). Wrens moves from rank 2 to 1.",
        "Otters is unranked.",
        "Otters enters at rank 1. Wrens moves from rank 1 to 2.",
        "The baseline Baseline is added.",
    ]


def test_ruling_on_team_without_run_creates_no_version(fixture, organizer):
    set_standing(organizer, fixture.get_phase(), "Moles", "disqualified", "Two accounts.")
    assert list_notes(fixture) == []


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"primary": "accuracy"}, ["The ranking is by Accuracy (was Macro F1). Reason: A slip."]),
        ({"excluded_items": ["1"]}, ["Excluded items: 1 (was 0). Wrens has new scores. Reason: A slip."]),
        ({}, []),
    ],
)
def test_correction_creates_version_only_if_ranking_changes(fixture, organizer, changes, expected):
    propose_correction(organizer, fixture.get_phase(), note="A slip.", **changes)
    run_queued_jobs()
    switch_to_correction(organizer, fixture.get_phase())
    assert list_notes(fixture) == expected
