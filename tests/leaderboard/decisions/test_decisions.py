"""Run selection, standings, extensions, carrying entries, splits and publishing."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from baselines.common.files import encode_lines
from competition.models import AuditEntry, Phase, Submission
from leaderboard.decisions.services import carry_due_entries
from leaderboard.standings.cache import clear_caches
from scoring.errors import UserError
from tests.support.factories import (
    FUTURE,
    GOLD,
    CompetitionFixture,
    build_predictions,
    build_upload,
    get_board_path,
    get_phase_api_path,
    post_json,
    run_queued_jobs,
)

CLOSED = {"closes": "2020-02-01T00:00:00Z"}


def get_rows(fixture, phase="trial"):
    return [(row["rank"], row["team"], row["kind"]) for row in fixture.get_board(fixture.visitor, phase)["rows"]]


def get_accuracies(fixture, phase="trial", user_client=None):
    return [row["scores"]["accuracy"] for row in fixture.get_board(user_client or fixture.visitor, phase)["rows"]]


def test_chosen_rule_uses_primary_run_and_defaults_to_last(db):
    fixture = CompetitionFixture(trial={"counts": "chosen"})
    best, middle, _ = (fixture.submit_run(fixture.captain, mistakes) for mistakes in (0, 1, 2))
    assert get_accuracies(fixture) == pytest.approx([7 / 9])
    post_json(fixture.teammate, f"/api/v1/submissions/{middle.pk}/role", role="primary")
    post_json(fixture.teammate, f"/api/v1/submissions/{best.pk}/role", role="contrastive")
    assert get_rows(fixture) == [(None, "Otters", "contrastive"), (1, "Otters", "ranked")]
    assert get_accuracies(fixture) == pytest.approx([1, 8 / 9])
    post_json(fixture.organizer, f"{get_phase_api_path()}/publish")
    assert post_json(fixture.teammate, f"/api/v1/submissions/{best.pk}/role", role="primary").status_code == 409


def test_extension_reopens_phase_for_one_team_and_blocks_publishing(db):
    fixture = CompetitionFixture(trial=CLOSED)
    deadline = (timezone.now() + timedelta(hours=1)).isoformat()
    assert (
        post_json(
            fixture.organizer, f"{get_phase_api_path()}/extensions", team="otters", deadline=deadline, reason=" "
        ).status_code
        == 400
    )
    post_json(
        fixture.organizer, f"{get_phase_api_path()}/extensions", team="otters", deadline=deadline, reason="A power cut."
    )
    assert "Your team's deadline" in fixture.captain.page.get("/competitions/emoji/submit/").text
    assert fixture.submit_run(fixture.captain).status == "scored"
    with pytest.raises(UserError, match="closed"):
        fixture.submit_run(fixture.rival)
    assert "Otters has an extension" in post_json(fixture.organizer, f"{get_phase_api_path()}/publish").json()["detail"]
    assert "A power cut." in AuditEntry.objects.first().action


@pytest.mark.parametrize("limit", [{"total": 1}, {"daily": 1}, {"total": 1, "daily": 1}])
def test_extra_attempt_allows_exactly_one_upload(db, limit):
    fixture = CompetitionFixture(trial={"limit": limit})
    fixture.submit_run(fixture.captain)
    post_json(
        fixture.organizer, f"{get_phase_api_path()}/extensions", team="Otters", extra_attempts=1, reason="Wrong file."
    )
    fixture.submit_run(fixture.captain)
    with pytest.raises(UserError, match="no attempts"):
        fixture.submit_run(fixture.captain)
    Submission.objects.update(received_at=timezone.now() - timedelta(days=1))
    with pytest.raises(UserError, match="no attempts"):
        for _ in range(2):
            fixture.submit_run(fixture.captain)


def test_withdrawal_and_reinstatement_preserve_standing(fixture):
    fixture.submit_run(fixture.captain, 0)
    fixture.submit_run(fixture.rival, 1)
    post_json(
        fixture.organizer,
        f"{get_phase_api_path()}/rulings",
        team="Otters",
        standing="unranked",
        reason="Used extra data.",
    )
    assert get_rows(fixture) == [(None, "Otters", "unranked"), (1, "Wrens", "ranked")]
    assert "Used extra data." in fixture.visitor.page.get(get_board_path()).text
    post_json(fixture.captain, f"{get_phase_api_path()}/withdrawal", withdrawn=True)
    assert get_rows(fixture) == [(1, "Wrens", "ranked")]
    post_json(fixture.captain, f"{get_phase_api_path()}/withdrawal", withdrawn=False)
    assert get_rows(fixture)[0] == (None, "Otters", "unranked")
    post_json(
        fixture.organizer,
        f"{get_phase_api_path()}/rulings",
        team="Otters",
        standing="disqualified",
        reason="Two accounts.",
    )
    post_json(fixture.captain, f"{get_phase_api_path()}/withdrawal", withdrawn=False)
    assert "Otters in English · Trial: returned" in AuditEntry.objects.first().action
    assert get_rows(fixture) == [(1, "Wrens", "ranked")]


def test_baseline_row_has_no_rank(fixture):
    fixture.submit_run(fixture.captain, 0)
    fixture.submit_run(fixture.rival, 4)
    baseline = fixture.submit_run(fixture.organizer, 2)
    post_json(fixture.organizer, f"/api/v1/submissions/{baseline.pk}/system", system="fastText")
    post_json(fixture.organizer, f"/api/v1/submissions/{baseline.pk}/baseline")
    assert get_rows(fixture) == [(1, "Otters", "ranked"), (None, "fastText", "baseline"), (2, "Wrens", "ranked")]


def test_upload_stores_system_description_and_validates_links(fixture):
    def post_submission(links):
        fields = {"file": build_upload(build_predictions()), "system": "SVM", "description": "N-grams.", "links": links}
        return fixture.captain.api.post(f"{get_phase_api_path()}/submissions", fields)

    assert post_submission("javascript:alert(1)").status_code == 422
    assert post_submission("https://example.org/a https://example.org/b").json()["links"] == [
        f"https://example.org/{n}" for n in "ab"
    ]
    run_queued_jobs()
    assert fixture.get_board(fixture.visitor)["rows"][0]["system"] == "SVM"


def test_upload_with_same_idempotency_key_uses_one_attempt(db):
    fixture = CompetitionFixture(trial={"limit": {"total": 1}})
    url, key = f"{get_phase_api_path()}/submissions", {"Idempotency-Key": "abc"}
    first, retry = (
        fixture.captain.api.post(url, {"file": build_upload(build_predictions())}, headers=key) for _ in range(2)
    )
    assert (retry.status_code, retry.json()["id"]) == (202, first.json()["id"])
    assert fixture.captain.api.post(url, {"file": build_upload(build_predictions(1))}, headers=key).status_code == 429


def test_carry_is_idempotent_uses_no_attempt_and_is_superseded_by_upload(db):
    fixture = CompetitionFixture(test={"counts": "last"}, post={"carry": True, "counts": "last", "limit": {"total": 1}})
    fixture.submit_run(fixture.captain, 1, "test")
    fixture.submit_run(fixture.rival, 2, "test")
    post_json(fixture.rival, f"{get_phase_api_path('test')}/withdrawal")
    carry_due_entries()
    assert post_json(fixture.organizer, f"{get_phase_api_path('post')}/carry").json() == {"carried": 0}
    run_queued_jobs()
    assert get_accuracies(fixture, "post", fixture.organizer) == pytest.approx([10 / 11])
    carried = fixture.otters.submissions.get(phase__slug="post")
    assert fixture.captain.api.get(f"/api/v1/submissions/{carried.pk}").json()["scores"] is None
    fixture.submit_run(fixture.captain, 3, "post")
    assert get_accuracies(fixture, "post", fixture.organizer) == pytest.approx([8 / 11])


def test_carry_source_is_previous_phase_of_same_subtask(db):
    fixture = CompetitionFixture(
        test={"opens": "2021-01-01T00:00:00Z", "counts": "last"}, post={"opens": "2022-01-01T00:00:00Z"}
    )
    fixture.submit_run(fixture.captain)
    expected = fixture.submit_run(fixture.captain, 1, "test")
    early = {"opens": "2019-01-01T00:00:00Z"}
    response = fixture.organizer.api.patch(
        f"{get_phase_api_path('test', 'spanish')}/settings", early, "application/json"
    )
    assert response.status_code == 200
    post_json(fixture.organizer, f"{get_phase_api_path('post')}/carry")
    assert fixture.otters.submissions.get(phase__slug="post").carried_from == expected


def test_withdrawal_accepts_empty_body(fixture):
    fixture.submit_run(fixture.captain)
    assert fixture.captain.api.generic("POST", f"{get_phase_api_path()}/withdrawal").status_code == 200
    assert get_rows(fixture) == []


def test_carry_from_blind_phase_with_best_rule_returns_409(fixture):
    fixture.submit_run(fixture.captain, 1, "test")
    assert post_json(fixture.organizer, f"{get_phase_api_path('post')}/carry").status_code == 409


def test_overall_board_counts_missing_subtask_as_zero(fixture):
    fixture.submit_run(fixture.rival, 0)
    submissions = [fixture.submit_run(fixture.captain, 2, subtask=subtask) for subtask in ("english", "spanish")]
    board = fixture.visitor.api.get("/api/v1/competitions/emoji/overall/trial").json()["rows"]
    assert [(row["team"], row["scores"]["mean"]) for row in board] == [
        ("Otters", submissions[0].results.get().scores["macro_f1"]),
        ("Wrens", 0.5),
    ]
    post_json(fixture.organizer, f"{get_phase_api_path('test')}/publish")
    assert not fixture.visitor.api.get("/api/v1/competitions/emoji/overall/test").json()["visible"]


def test_incremental_overall_board_equals_full_recomputation(fixture):
    rng, clients = (
        random.Random(0),
        {"Otters": fixture.captain, "Wrens": fixture.rival, "Moles": fixture.add_team("Moles")},
    )

    def get_board():
        return fixture.visitor.api.get("/api/v1/competitions/emoji/overall/trial").json()

    def upload_run(team, subtask):
        fixture.submit_run(clients[team], rng.randrange(4), subtask=subtask)

    def add_baseline(team, subtask):
        post_json(
            fixture.organizer,
            f"/api/v1/submissions/{fixture.submit_run(fixture.organizer, 3, subtask=subtask).pk}/baseline",
        )

    def set_standing(team, subtask):
        standing = rng.choice(["ranked", "unranked"])
        post_json(
            fixture.organizer,
            f"{get_phase_api_path('trial', subtask)}/rulings",
            team=team,
            standing=standing,
            reason="Late.",
        )

    for step in rng.choices([upload_run, add_baseline, set_standing], [5, 1, 2], k=30):
        get_board()
        step(rng.choice(list(clients)), rng.choice(["english", "spanish"]))
        incremental = get_board()
        clear_caches()
        assert incremental == get_board()
    assert {row["kind"] for row in get_board()["rows"]} == {"ranked", "baseline"}


def test_missing_subtask_leaves_team_unranked_if_lower_is_better(db):
    subtask = {"type": "regression", "primary": "rmse", "phases": {"trial": {"gold": "trial.labels"}}}
    fixture = CompetitionFixture(subtasks=[subtask | {"slug": slug} for slug in ("english", "spanish")])
    fixture.submit_run(fixture.rival, 0)
    for slug in ("english", "spanish"):
        fixture.submit_run(fixture.captain, 2, subtask=slug)
    assert [team for _, team, _ in get_rows(fixture)] == ["Wrens", "Otters"]
    board = fixture.visitor.api.get("/api/v1/competitions/emoji/overall/trial").json()["rows"]
    assert [(row["rank"], row["team"]) for row in board] == [(1, "Otters"), (None, "Wrens")]


def test_undefined_score_sorts_last_without_rank(db):
    fixture = CompetitionFixture(
        subtasks=[{"slug": "english", "type": "regression", "phases": {"trial": {"gold": "trial.labels"}}}]
    )
    fixture.upload(fixture.captain, encode_lines([0.5] * 9))
    fixture.upload(fixture.rival, encode_lines(-int(value) for value in GOLD["trial"]))
    run_queued_jobs()
    assert get_rows(fixture) == [(1, "Wrens", "ranked"), (None, "Otters", "ranked")]
    assert "-1.0000" in fixture.visitor.page.get(get_board_path()).text


PRIVATE_SPLIT = {"results": "public", "private": {"file": "private.txt"}}
PRIVATE_ROWS_FILE = {"private.txt": b"row\r\n1\r\n2\r\n3\r\n4\r\n"}


def test_live_board_uses_public_split_and_published_board_private_split(db):
    fixture = CompetitionFixture(test=PRIVATE_SPLIT, files=PRIVATE_ROWS_FILE)
    submission = fixture.submit_run(fixture.captain, 2, "test")
    private_url = f"{get_phase_api_path('test')}/leaderboard?split=private"
    assert fixture.captain.api.get(private_url).json()["rows"][0]["scores"]["accuracy"] == 1
    assert fixture.organizer.api.get(private_url).json()["rows"][0]["scores"]["accuracy"] == 0.5
    assert not fixture.get_board(fixture.visitor, "post")[
        "visible"
    ]  # its scores and the public ones would reveal the private ones
    post_json(fixture.organizer, f"{get_phase_api_path('test')}/publish")
    assert get_accuracies(fixture, "test") == [0.5]
    assert fixture.captain.api.get(f"/api/v1/submissions/{submission.pk}").json()["scores"]["accuracy"] == 0.5


@pytest.mark.parametrize("private_ids", [b"0\n1\n2\n", b"1\n2\n99\n", encode_lines(range(1, 12))])
def test_invalid_private_item_list_is_rejected(db, private_ids):
    with pytest.raises(UserError, match=r"not in the gold|at least one public"):
        CompetitionFixture(test=PRIVATE_SPLIT, files={"private.txt": private_ids})


def test_seeded_split_is_deterministic(db):
    fixture = CompetitionFixture(test={"private": {"share": 0.45, "seed": 7}})
    english, spanish = (fixture.submit_run(fixture.captain, 4, "test", subtask) for subtask in ("english", "spanish"))
    assert english.results.get(split="private").confusion == spanish.results.get(split="private").confusion
    assert sum(map(sum, english.results.get(split="private").confusion)) == 5


def test_blind_phases_sharing_gold_are_hidden_until_both_are_published(db):
    fixture = CompetitionFixture(post={"results": "blind"})
    post_json(fixture.organizer, f"{get_phase_api_path('test')}/publish")
    assert not fixture.get_board(fixture.visitor, "test")["visible"]
    assert fixture.visitor.api.get(f"{get_phase_api_path('test')}/versions/1").status_code == 404
    post_json(fixture.organizer, f"{get_phase_api_path('post')}/publish")
    assert fixture.get_board(fixture.visitor, "test")["visible"]


def test_failed_upload_blocks_publishing_until_retried_or_waived(fixture):
    first, second = (
        fixture.upload(fixture.captain, build_predictions()),
        fixture.upload(fixture.rival, build_predictions()),
    )
    Submission.objects.update(status="failed")
    post_json(fixture.organizer, f"/api/v1/submissions/{first.pk}/retry")
    run_queued_jobs()
    assert post_json(fixture.organizer, f"{get_phase_api_path()}/publish").status_code == 409
    post_json(fixture.organizer, f"/api/v1/submissions/{second.pk}/waive")
    assert post_json(fixture.organizer, f"{get_phase_api_path()}/publish").status_code == 200
    assert get_rows(fixture) == [(1, "Otters", "ranked")]


def test_published_ranking_ignores_later_phase_changes(fixture):
    fixture.submit_run(fixture.captain, 0)
    fixture.submit_run(fixture.captain, 3)
    post_json(fixture.organizer, f"{get_phase_api_path()}/publish")
    Phase.objects.update(counts="last")
    fixture.get_phase().increment_revision()
    assert get_accuracies(fixture) == [1]


def test_extension_preselects_phase_and_delays_carry(db):
    fixture = CompetitionFixture(trial=CLOSED, test=CLOSED | {"counts": "last"}, post={"carry": True})
    deadline = (timezone.now() + timedelta(hours=1)).isoformat()
    post_json(
        fixture.organizer,
        f"{get_phase_api_path('test')}/extensions",
        team="Otters",
        deadline=deadline,
        reason="A power cut.",
    )
    for user_client, state in ((fixture.captain, "open"), (fixture.rival, "closed")):
        assert user_client.api.get("/api/v1/competitions/emoji").json()["subtasks"][0]["phases"][1]["state"] == state
    assert (
        f'value="{fixture.get_phase("test").pk}" required checked'
        in fixture.captain.page.get("/competitions/emoji/submit/").text
    )
    carry_due_entries()
    assert fixture.get_phase("post").carried_at is None


def test_carry_preserves_unranked_standing(fixture):
    fixture.submit_run(fixture.captain)
    post_json(
        fixture.organizer,
        f"{get_phase_api_path()}/rulings",
        team="Otters",
        standing="unranked",
        reason="Used extra data.",
    )
    post_json(fixture.organizer, f"{get_phase_api_path('test')}/carry")
    assert fixture.otters.entries.get(phase=fixture.get_phase("test")).standing == "unranked"


def test_publishing_freezes_system_name_and_duplicate_ruling_adds_no_version(fixture):
    submission = fixture.submit_run(fixture.captain)
    post_json(fixture.organizer, f"{get_phase_api_path()}/publish")
    assert (
        post_json(fixture.captain, f"/api/v1/submissions/{submission.pk}/system", system="The winner").status_code
        == 409
    )
    assert (
        post_json(
            fixture.captain, f"/api/v1/submissions/{submission.pk}/system", links=["https://example.org"]
        ).status_code
        == 200
    )
    for _ in range(2):
        post_json(
            fixture.organizer,
            f"{get_phase_api_path()}/rulings",
            team="Otters",
            standing="unranked",
            reason="Used extra data.",
        )
    assert fixture.get_phase().publications.count() == 2


def test_publishing_upcoming_phase_returns_409(db):
    assert (
        post_json(CompetitionFixture(trial={"opens": FUTURE}).organizer, f"{get_phase_api_path()}/publish").status_code
        == 409
    )
