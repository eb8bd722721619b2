"""Editing a competition that has teams and uploads."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from baselines.common.files import encode_lines
from competition.models import Team
from competition.setup.services.subtasks import get_schedule
from leaderboard.corrections.services import switch_to_correction
from leaderboard.publication.services import publish_results
from tests.support.archives import build_zip
from tests.support.custom_scorer import CustomScorerFixture
from tests.support.factories import GOLD, build_predictions, build_upload
from tests.support.sandbox import needs_sandbox
from tests.support.setup_pages import SetupClient, build_datetime_fields


@pytest.fixture
def setup_client(fixture):
    return SetupClient(fixture.organizer)


def test_metric_change_is_pending_only_in_phases_with_uploads(fixture, setup_client):
    fixture.submit_run(fixture.captain, 1)
    assert "has not taken effect in Trial" in setup_client.change_scoring("english", primary="accuracy")
    assert [fixture.get_phase(slug).scoring.primary for slug in ("trial", "test")] == ["macro_f1", "accuracy"]
    switch_to_correction(fixture.get_viewer(fixture.organizer), fixture.get_phase())
    assert fixture.get_phase().scoring.primary == "accuracy"


def test_gold_change_is_pending_in_phase_with_uploads(fixture, setup_client):
    fixture.submit_run(fixture.captain)
    setup_client.upload_file(encode_lines(reversed(GOLD["trial"])), "schedule/english/trial/")
    assert "is not applied yet" in setup_client.confirm_gold()
    assert fixture.get_board(fixture.visitor)["rows"][0]["scores"]["macro_f1"] == 1


def test_incompatible_scoring_is_rejected_and_keeps_input(fixture, setup_client):
    before = fixture.get_phase().subtask.task
    page = setup_client.change_scoring("english", label_list="0\tzero\n1\tone")
    assert ".labels:" in page
    assert "0\tzero" in page
    assert fixture.get_phase().subtask.task == before
    assert "is one of pearson" in setup_client.change_scoring("english", type="regression")


def test_published_phase_rules_and_scoring_are_immutable(fixture, setup_client):
    fixture.submit_run(fixture.captain, phase="test")
    publish_results(fixture.get_viewer(fixture.organizer), fixture.get_phase("test"))
    assert "is published" in setup_client.change_rules("english", "test", counts="last")
    assert "cannot be deleted" in setup_client.post("schedule/english/test/", "delete")
    setup_client.change_scoring("english", primary="accuracy")
    assert not fixture.get_phase("test").corrections.exists()
    assert "Saved" in setup_client.change_rules("english", "test", title="Final")
    assert "Saved" in setup_client.upload_file(encode_lines(GOLD["test"]), "schedule/spanish/test/", "text")


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"results": "public"}, "English · Post. This changes who sees their scores"),
        ({"counts": "last"}, "may change ranks"),
        (build_datetime_fields("closes", "2021-01-01", "00:00"), "They will still count"),
    ],
)
def test_rule_change_affecting_uploads_requires_confirmation(fixture, setup_client, change, warning):
    setup_client.change_rules("spanish", "test", results="public")  # it has the same gold
    fixture.submit_run(fixture.captain, phase="test")
    fixture.submit_run(fixture.captain, phase="post")
    revision = fixture.get_phase("test").revision
    assert warning in setup_client.change_rules("english", "test", **change)
    assert fixture.get_phase("test").revision == revision
    assert not fixture.get_board(fixture.visitor, "post")["visible"]

    assert "Saved" in setup_client.change_rules("english", "test", confirmed="", **change)
    assert fixture.get_phase("test").revision > revision
    assert fixture.competition.audit_entries.first().action.startswith("Changed English · Test: ")


def test_later_deadline_and_new_limit_require_no_confirmation(fixture, setup_client):
    fixture.submit_run(fixture.captain)
    assert "Saved" in setup_client.change_rules(
        "english", "trial", total_limit=1, **build_datetime_fields("closes", "2098-01-01", "00:00")
    )
    assert (fixture.get_phase().total_limit, fixture.get_phase(subtask="spanish").total_limit) == (1, None)


def test_objects_with_uploads_cannot_be_deleted_or_hidden(fixture, setup_client):
    fixture.submit_run(fixture.captain, phase="post")
    assert "could reveal the hidden scores" in setup_client.post("schedule/english/test/", "delete")
    assert "cannot be deleted" in setup_client.post("schedule/english/post/", "delete")
    assert "cannot be deleted" in setup_client.post("subtasks/english/", "delete")
    assert "Only a draft" in setup_client.post("details/", "delete")
    assert "lock them out" in setup_client.post("", "visibility", visibility="draft")
    assert "Only a draft's address" in setup_client.post("details/", "save", title="Emoji", slug="moved")
    assert "could not be rescored" in setup_client.post("subtasks/english/", "names", title="English", file="en.txt")
    setup_client.post("subtasks/spanish/", "delete")
    assert list(get_schedule(setup_client.competition)) == ["trial", "test", "post"]
    assert setup_client.competition.subtasks.get().slug == "english"


def test_page_titles_are_unique_and_preview_is_sanitized(setup_client):
    assert "already a page" in setup_client.post("pages/new/", title="overview", body="Again")
    setup_client.post("pages/new/", title="Data", body="Soon")
    setup_client.post(f"pages/{setup_client.competition.pages.last().pk}/", "up")
    assert [page.title for page in setup_client.competition.pages.all()] == ["Data", "Overview"]
    preview = setup_client.post("pages/preview/", body="**Hi** <script>alert(1)</script>")
    assert "<strong>Hi</strong>" in preview
    assert "<script" not in preview


def test_non_image_logo_is_rejected(setup_client):
    page = setup_client.post(
        "details/", "save", title="Renamed", slug="emoji", logo=build_upload(b"0\n1\n", "gold.txt")
    )
    assert "A logo is a PNG" in page
    assert setup_client.competition.title == "Emoji"


def test_answers_are_rekeyed_when_question_is_reworded(fixture, setup_client):
    def post_questions(*texts, initial_count):
        fields = {f"form-{row}-text": text for row, text in enumerate(texts)}
        fields |= {
            f"form-{row}-original_text": question["text"]
            for row, question in enumerate(setup_client.competition.questions)
        }
        return setup_client.post(
            "registration/",
            "questions",
            **fields,
            **{"form-TOTAL_FORMS": len(texts), "form-INITIAL_FORMS": initial_count},
        )

    post_questions("Afiliation", "Country", initial_count=0)
    fixture.competition.teams.update(answers={"Afiliation": "Uni", "Country": "Peru"})
    assert "asked twice" in post_questions("Country", "Country", initial_count=2)
    post_questions("Affiliation", "Country", "", initial_count=2)
    post_questions("Country", "Affiliation", initial_count=2)
    assert fixture.competition.teams.first().answers == {"Affiliation": "Uni", "Country": "Peru"}
    post_questions("", "Affiliation", initial_count=2)
    assert setup_client.competition.questions == [{"text": "Affiliation", "choices": [], "required": False}]


def test_adding_and_removing_organizers(fixture, setup_client):
    assert "needs an organizer" in setup_client.post("organizers/", "remove", username="organizer")
    assert "Nobody here" in setup_client.post("organizers/", "add", username="nobody")
    setup_client.post("organizers/", "add", username="teammate")
    setup_client.post("organizers/", "add", username="Stranger")
    setup_client.upload_file(encode_lines(GOLD["test"]))
    job = setup_client.current_path.split("/")[-2]
    setup_client.post("organizers/", "remove", username="organizer")
    assert [user.username for user in fixture.competition.organizers.all()] == ["stranger"]
    assert fixture.organizer.api.get(f"/api/v1/setup-jobs/{job}").status_code == 403


def test_query_count_is_equal_at_10_and_5000_teams(fixture, setup_client):
    def count_queries(team_count):
        names = [f"team {number}" for number in range(fixture.competition.teams.count(), team_count)]
        Team.objects.bulk_create(Team(competition=fixture.competition, name=name, folded_name=name) for name in names)
        with CaptureQueriesContext(connection) as captured:
            for path in ("/", "", "subtasks/", "schedule/", "schedule/english/trial/", "pages/", "organizers/"):
                setup_client.get(path)
        return len(captured)

    setup_client.get()  # starts the audits
    assert count_queries(10) == count_queries(5000)


def test_new_gold_applies_to_phases_that_shared_old_gold(fixture, setup_client):
    before = fixture.get_phase("test").scoring.fingerprint
    page = setup_client.upload_file(build_predictions(1, "test"), "schedule/english/test/")
    assert re.search(r'name="related_slugs" value="post"[^>]* checked', page)
    setup_client.confirm_gold(related_slugs=["post"])
    assert fixture.get_phase("post").scoring.fingerprint == fixture.get_phase("test").scoring.fingerprint != before


def test_stale_gold_preview_cannot_revert_labels(fixture, setup_client):
    setup_client.upload_file(encode_lines(GOLD["test"]), "schedule/english/test/")
    preview_path = setup_client.current_path
    setup_client.change_scoring("english", labels_file=build_upload(b"0,zero\n1,one\n2,two\n"))
    assert "Drop the file again" in setup_client.post(preview_path, "confirm")
    assert fixture.get_phase("test").scoring.task.labels[2].name == "two"


@needs_sandbox
def test_custom_scorer_subtask_skips_gold_preview(db):
    fixture = CustomScorerFixture()
    setup_client, gold = SetupClient(fixture.organizer), build_zip({"truth.txt": b"d c b a"})
    assert "Data audit" not in setup_client.get()
    assert "a scorer of its own" in setup_client.get("subtasks/english/")
    assert "new.zip" in setup_client.upload_file(gold, "schedule/english/test/", name="new.zip")
    assert fixture.get_phase("test").scoring.program_id
    assert "which is secret" in setup_client.upload_file(b"d c b a", "schedule/english/trial/", "downloads")
