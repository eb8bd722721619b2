from datetime import timedelta

import pytest
from django.utils import timezone

from competition.accounts.services import delete_account
from competition.community import services
from competition.models import Post
from competition.web.pages import PAGE_SIZE
from tests.routes.table import COMPETITION_PATH

FORUM_PATH = f"{COMPETITION_PATH}/forum/"


@pytest.fixture
def question(fixture):
    return services.create_question(fixture.get_viewer(fixture.teammate), "Extra data?", "May we use Wikipedia?")


def post_reply(user_client, question, body):
    return user_client.page.post(question.get_absolute_url(), {"body": body}, follow=True)


def moderate_post(fixture, post, action):
    return fixture.organizer.page.post(f"{FORUM_PATH}{post.pk}/moderate/", {"action": action})


def test_question_is_escaped_searchable_and_marked_when_answered(fixture):
    fields = {"title": "<b>Why</b>?", "body": '<img src=x> https://example.org/a"onclick="b'}
    page = fixture.rival.page.post(f"{FORUM_PATH}ask/", fields, follow=True).text
    assert "&lt;b&gt;Why" in page and 'rel="nofollow"' in page
    assert not [markup for markup in ("<b>Why", "<img src=x", '"onclick') if markup in page]
    assert "Organizers replied" not in fixture.visitor.page.get(FORUM_PATH).text
    post_reply(fixture.organizer, Post.objects.get(), "Because of the rules.")
    assert "Organizers replied" in fixture.visitor.page.get(FORUM_PATH, {"q": "WHY rules"}).text
    assert "No question matches" in fixture.visitor.page.get(FORUM_PATH, {"q": "deadline"}).text


def test_hidden_posts_are_visible_only_to_organizers(fixture, question):
    leak = services.create_reply(fixture.get_viewer(fixture.rival), question, "The gold is 0 1 2")
    moderate_post(fixture, leak, "hide")
    assert "The gold is" in fixture.organizer.page.get(question.get_absolute_url()).text
    assert "The gold is" not in fixture.captain.page.get(question.get_absolute_url()).text
    assert "0 replies" in fixture.captain.page.get(FORUM_PATH).text
    assert "No question matches" in fixture.captain.page.get(FORUM_PATH, {"q": "gold"}).text
    moderate_post(fixture, leak, "restore")
    assert "The gold is" in fixture.captain.page.get(question.get_absolute_url()).text
    moderate_post(fixture, question, "hide")
    assert "Extra data?" not in fixture.captain.page.get(FORUM_PATH).text
    assert post_reply(fixture.captain, question, "Hello?").status_code == 404
    assert [entry.action.split()[0] for entry in fixture.competition.audit_entries.all()[:3]] == [
        "Hid",
        "Restored",
        "Hid",
    ]


@pytest.mark.parametrize(("action", "message"), [("lock", "have locked"), ("mute", "have muted")])
def test_lock_and_mute_block_replies_until_reverted(fixture, question, action, message):
    moderate_post(fixture, question, action)
    page = post_reply(fixture.teammate, question, "My long text").text
    assert message in page and "My long text" in page
    post_reply(fixture.organizer, question, "Enough.")
    moderate_post(fixture, question, f"un{action}")
    post_reply(fixture.teammate, question, "Thanks.")
    assert [post.body for post in question.replies.all()] == ["Enough.", "Thanks."]


def test_questions_are_ordered_by_pin_then_latest_post(fixture, question):
    second, third = (services.create_question(fixture.get_viewer(fixture.rival), title, "?") for title in "ab")
    post_reply(fixture.captain, second, "!")
    moderate_post(fixture, question, "pin")
    assert list(services.search_questions(fixture.get_viewer(fixture.rival))) == [question, second, third]


def test_moderating_post_of_other_competition_returns_404(fixture, question):
    fixture.import_competition(fixture.stranger, slug="other")
    other_forum_path = f"/competitions/other/forum/{question.pk}/"
    assert fixture.stranger.page.get(other_forum_path).status_code == 404
    assert fixture.stranger.page.post(f"{other_forum_path}moderate/", {"action": "hide"}).status_code == 404


def test_posts_remain_after_author_deletes_account(fixture, question):
    delete_account(fixture.teammate.user)
    for path in (FORUM_PATH, question.get_absolute_url()):
        page = fixture.visitor.page.get(path).text
        assert "Extra data?" in page and "Deleted account" in page and "teammate" not in page
    assert moderate_post(fixture, question, "mute").status_code == 409


def test_erased_question_is_listed_only_if_it_has_replies(fixture, question):
    fixture.teammate.page.post(f"{FORUM_PATH}{question.pk}/erase/")
    assert "Nobody has asked" in fixture.visitor.page.get(FORUM_PATH).text
    page = post_reply(fixture.rival, question, "Yes, you may.").text
    assert "Yes, you may." in page and "Wikipedia" not in page and "Extra data?" not in page
    assert "Erased question" in fixture.visitor.page.get(FORUM_PATH).text


def test_length_limit_counts_crlf_as_one_character(fixture, question):
    assert "The limit is 10,000" in post_reply(fixture.rival, question, "x" * 10_001).text
    post_reply(fixture.rival, question, "x\r\n" * 5000)
    assert len(question.replies.get().body) == 9999


def test_hourly_limit_counts_erased_posts_but_not_duplicates(fixture, question):
    viewer = fixture.get_viewer(fixture.rival)
    for number in range(services.MAX_POSTS_PER_HOUR):
        post = services.create_reply(viewer, question, str(number))
        assert services.create_reply(viewer, question, str(number)) == post
        services.erase_post(viewer, post.pk)
    assert "You can write 20 posts an hour" in post_reply(fixture.rival, question, "More").text
    Post.objects.update(created_at=timezone.now() - timedelta(minutes=61))
    post_reply(fixture.rival, question, "More")
    assert question.replies.filter(body="More").count() == 1


def test_reply_redirects_to_its_page(fixture, question):
    Post.objects.bulk_create(
        Post(competition=fixture.competition, question=question, body="+1") for _ in range(PAGE_SIZE - 1)
    )
    assert "The last word" in post_reply(fixture.rival, question, "The last word").text


def test_invitation_only_forum_returns_403_to_outsiders(fixture, question):
    fixture.competition.registration = "invitation"
    fixture.competition.save()
    for path in (FORUM_PATH, question.get_absolute_url()):
        user_clients = (fixture.visitor, fixture.stranger, fixture.rival, fixture.organizer)
        assert [user_client.page.get(path).status_code for user_client in user_clients] == [403, 403, 200, 200]
    fixture.stranger.page.post(f"{FORUM_PATH}ask/", {"title": "Hello", "body": "May I?"})
    post_reply(fixture.stranger, question, "Me too")
    assert Post.objects.count() == 1
