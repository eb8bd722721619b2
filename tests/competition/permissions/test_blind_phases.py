"""Indirect leaks of blind scores. tests/routes checks every route for the score itself."""

import random

import pytest

from baselines.common.files import encode_lines
from scoring.errors import UserError
from tests.support.factories import GOLD, CompetitionFixture, build_predictions, get_board_path, get_phase_api_path

HIDDEN = {"visible": False, "count": 0, "rows": []}


def get_visible_scores(user_client, submission):
    return user_client.api.get(f"/api/v1/submissions/{submission.pk}").json()["scores"]


def publish_phase(fixture, phase):
    return fixture.organizer.api.post(f"{get_phase_api_path(phase)}/publish")


def test_publishing_reveals_board_and_closes_phase(fixture):
    submission = fixture.submit_run(fixture.captain, 2, "test")
    assert fixture.get_board(fixture.organizer, "test")["count"] == 1
    assert (fixture.get_board(fixture.captain, "test"), get_visible_scores(fixture.captain, submission)) == (
        HIDDEN,
        None,
    )
    assert publish_phase(fixture, "test").status_code == 200
    assert fixture.get_board(fixture.visitor, "test")["rows"][0]["scores"] == get_visible_scores(
        fixture.captain, submission
    )
    assert fixture.get_board(fixture.visitor, "test", "spanish") == HIDDEN
    assert fixture.get_phase("test").state == "published"


def test_unfinished_upload_blocks_publishing(fixture):
    fixture.upload(fixture.captain, build_predictions(0, "test"), "test")
    assert publish_phase(fixture, "test").status_code == 409


def test_best_blind_run_is_not_marked_until_published(fixture):
    fixture.submit_run(fixture.captain, 0, "test")
    fixture.submit_run(fixture.captain, 2, "test")
    assert "Counts" not in fixture.captain.page.get("/competitions/emoji/submit/").text
    publish_phase(fixture, "test")
    assert fixture.captain.page.get("/competitions/emoji/submit/").text.count("Counts") == 1


def test_phase_with_same_gold_in_other_format_is_hidden(db):
    phases = {"test": {"gold": "test.labels"}, "post": {"gold": "copy.csv"}}
    copy = encode_lines(["label", *GOLD["test"]]).replace(b"\n", b"\r\n")
    fixture = CompetitionFixture(
        subtasks=[{"slug": "english", "labels": "labels.txt", "phases": phases}], files={"copy.csv": copy}
    )
    submission = fixture.submit_run(fixture.captain, 2, "post")
    assert (fixture.get_board(fixture.visitor, "post"), get_visible_scores(fixture.captain, submission)) == (
        HIDDEN,
        None,
    )
    assert publish_phase(fixture, "post").status_code == 409
    publish_phase(fixture, "test")
    assert fixture.get_board(fixture.visitor, "post")["count"] == 1


def test_own_visibility_shows_scores_only_to_team(db):
    fixture = CompetitionFixture(test={"results": "own"})
    assert get_visible_scores(fixture.teammate, fixture.submit_run(fixture.captain, 0, "test"))["macro_f1"] == 1
    assert fixture.get_board(fixture.captain, "test") == fixture.get_board(fixture.rival, "test") == HIDDEN


def test_label_statistics_require_released_gold_or_publishing(db):
    fixture = CompetitionFixture(test={"results": "public"})
    released, secret = fixture.submit_run(fixture.captain, 1), fixture.submit_run(fixture.captain, 1, "test")

    def can_see_label_statistics(user_client, submission):
        return "😂" in user_client.page.get(submission.get_absolute_url()).text

    assert can_see_label_statistics(fixture.captain, released)
    assert can_see_label_statistics(fixture.organizer, secret)
    assert not can_see_label_statistics(fixture.captain, secret)
    publish_phase(fixture, "test")
    assert can_see_label_statistics(fixture.captain, secret)


def test_organizer_responses_have_private_cache_control(fixture):
    for response in (
        fixture.organizer.page.get(get_board_path("test")),
        fixture.organizer.api.get(f"{get_phase_api_path('test')}/leaderboard"),
    ):
        assert set(response["Cache-Control"].split(", ")) == {"private", "no-cache"}


def generate_gold(seed):
    return random.Random(seed).choices("012", [6, 3, 1], k=400)


@pytest.mark.parametrize(
    ("other", "hidden"),
    [
        (["2"] * 20 + generate_gold(1)[20:], True),
        ([*generate_gold(1)[:200], "1", *generate_gold(1)[200:]], True),
        (generate_gold(2), False),
    ],
    ids=["corrected", "one more row", "unrelated"],
)
def test_phase_with_near_duplicate_gold_is_hidden(db, other, hidden):
    phases = {"test": {"gold": "a"}, "post": {"gold": "b"}}
    fixture = CompetitionFixture(
        subtasks=[{"slug": "english", "phases": phases}],
        files={"a": encode_lines(generate_gold(1)), "b": encode_lines(other)},
    )
    assert fixture.get_board(fixture.visitor, "post")["visible"] != hidden


def test_secret_gold_without_ids_is_rejected_as_download(db):
    with_ids = encode_lines(f"id{row * 7 % 11}\t{label}" for row, label in enumerate(GOLD["test"]))
    phases = {"test": {"gold": "with-ids.tsv", "downloads": ["test.labels"]}}
    with pytest.raises(UserError, match="holds the gold"):
        CompetitionFixture(subtasks=[{"slug": "english", "phases": phases}], files={"with-ids.tsv": with_ids})


def test_published_phase_is_hidden_while_it_reveals_private_scores(db):
    fixture = CompetitionFixture(post={"private": {"share": 0.5}})
    assert publish_phase(fixture, "test").status_code == 200
    assert fixture.get_board(fixture.visitor, "test") == HIDDEN
    publish_phase(fixture, "post")
    assert fixture.get_board(fixture.visitor, "test")["visible"]


def test_public_phase_is_hidden_if_other_subtask_has_same_blind_gold(db):
    tracks = {"english": "test", "spanish": "trial"}
    fixture = CompetitionFixture(
        subtasks=[{"slug": slug, "phases": {phase: {"gold": "test.labels"}}} for slug, phase in tracks.items()]
    )
    assert fixture.get_board(fixture.visitor, "trial", "spanish") == HIDDEN
    publish_phase(fixture, "test")
    assert fixture.get_board(fixture.visitor, "trial", "spanish")["visible"]
